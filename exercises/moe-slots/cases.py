import numpy as np

from tilewise.authoring import Case, Suspect, normal
from tilewise.grading.moe.authoring import Drawn, InEngine
from tilewise.grading.moe.experts import (
    experts,
    layer_suspects,
    mixture,
    nearly,
    outputs,
    picks,
    shares,
)


def layer(x, slots, scores, weights, group_size, bits, **how):
    return mixture(x, slots, scores, weights, bits, **how)


def oracle(**arguments):
    return nearly(layer(**arguments))


def play(answer, **arguments):
    out = answer.call(**arguments, lazy=True, returns=np.ndarray)
    products = answer.operations.count("GatherQMM")
    answer.require(
        products,
        "copies-experts",
        "The result's graph has no `gather_qmm`, so the experts are copied before they are used.",
        "Pass the pool's arrays whole, with the slots as `rhs_indices`.",
        line=r"\[\w*slots|take\(|quantized_matmul",
    )
    for name, consumers in zip(arguments["weights"], answer.consumers[3:], strict=False):
        answer.require(
            not {"Gather", "GatherAxis", "Concatenate"} & set(consumers),
            "copies-experts",
            f"Rows of `{name}` are copied before they are used.",
            "Pass the pool's arrays whole, with the slots as `rhs_indices`.",
            line=r"\]\[|take\(|concat|stack",
        )
    answer.require(
        products <= 3,
        "one-by-one",
        f"The result's graph has {products} calls of `gather_qmm`, where three would do.",
        "`rhs_indices` may have any shape, so one call can serve every token and expert.",
        line=r"\bfor\b",
    )
    return {"out": out}


def pooled(name, tokens, top_k, rows, hidden=128, inner=64, group_size=32, bits=4):
    return Case(
        f"{name} (T={tokens}, K={top_k}, D={hidden}, I={inner}, {rows} rows)",
        x=normal(tokens, hidden),
        slots=picks(tokens, top_k, rows),
        scores=shares(tokens, top_k),
        weights=experts(rows, hidden, inner, group_size, bits),
        group_size=group_size,
        bits=bits,
    )


def with_unfilled_rows(rng):
    arguments = pooled("", 2, 2, 8).arguments()
    for name in ("gate_proj.scales", "down_proj.biases"):
        arguments["weights"][name][np.setdiff1d(range(8), arguments["slots"])] = np.nan
    return arguments


CASES = [
    pooled("one token", 1, 2, 5),
    pooled("as many tokens as picks", 2, 2, 5),
    pooled("tokens that share experts", 5, 3, 4),
    pooled("one pick for each token", 3, 1, 4),
    pooled("eight bits in groups of 64", 3, 2, 6, 128, 256, 64, 8),
    Drawn("a pool whose other rows hold NaN", with_unfilled_rows),
    InEngine("a small model in the engine", rows=[1, 8, 24]),
]


def tokens_along_the_picks(x, slots, scores, weights, group_size, bits):
    if slots.shape[0] != slots.shape[1]:
        return None
    return np.einsum("tk,ktd->td", scores, outputs(x, slots.T, weights, bits))


def summed_over_tokens(x, slots, scores, weights, group_size, bits):
    if slots.shape[1] != 1:
        return None
    return scores * outputs(x, slots, weights, bits).sum(axis=0)


SUSPECTS = [
    *layer_suspects(layer),
    Suspect(
        "lost-axis",
        summed_over_tokens,
        "With K = 1 the axis of picks is lost, so the sum runs over the tokens instead.",
        "A bare `squeeze()` drops every axis of length 1. Say which one you mean.",
        line="squeeze",
    ),
    Suspect(
        "too-few-axes",
        tokens_along_the_picks,
        "Every token's first expert is given token 0, its second token 1, and so on.",
        "The input's batch is broadcast against `slots` from the right, so it must be `(T, 1)`.",
        line=r"\bx\[|expand_dims|x\.reshape",
    ),
]
