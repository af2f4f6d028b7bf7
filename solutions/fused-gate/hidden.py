import numpy as np

from tilewise.authoring import Case, Mistake, choice, normal, rows

GRANITE = {"num_experts": 32, "num_topk": 8}
RAGGED = {"num_experts": 300, "num_topk": 32}
CASES = [
    Case("zeros of both signs", **GRANITE, scores=choice([0.0, -0.0, -np.inf], 5, 32)),
    Case("close scores", **GRANITE, scores=normal(5, 32, scale=1e-6, shift=1)),
    Case("a single token of tiny scores", **GRANITE, scores=normal(1, 32, scale=1e-30)),
    Case(
        "long ragged rows",
        **RAGGED,
        scores=rows(
            lambda rng: np.sort(normal(2, 300, shift=-300)(rng), axis=1),
            choice([-1, 0.5, 2] + [-np.inf] * 50, 3, 300),
            choice([-10_000] + [-np.inf] * 20, 1, 300),
            choice([-np.inf], 1, 300),
            normal(2, 300, scale=3),
        ),
    ),
    Case("the lowest scores allowed", **GRANITE, scores=normal(5, 32, shift=-10_000)),
]

GUARD = "best[0] > -T.infinity(T.float32), chosen[slot] / total[0], 0.0"
MISTAKES = [
    Mistake(
        "sums over all the experts",
        "softmax-of-all",
        {
            "T.reduce_sum(chosen,": (
                "for e in T.Parallel(width):\n"
                "                tile[e] = T.if_then_else(\n"
                "                    e < num_experts, T.exp(scores[token, e] - best[0]), 0.0\n"
                "                )\n"
                "            T.reduce_sum(tile,"
            )
        },
    ),
    Mistake(
        "clears the unused slots",
        "zero-slots",
        {"T.fill(chosen, -T.infinity(T.float32))": "T.clear(chosen)"},
    ),
    Mistake(
        "never fills the unused slots",
        "uninitialised",
        {"T.fill(chosen, -T.infinity(T.float32))": ""},
    ),
    Mistake(
        "forgets wholly masked tokens", "all-masked", {GUARD: "True, chosen[slot] / total[0], 0.0"}
    ),
    Mistake("subtracts no maximum", "unstable-softmax", {"chosen[slot] - best[0]": "chosen[slot]"}),
    Mistake("keeps no record", "repeated-expert", {"tickets[e], width)": "e, width)"}),
    Mistake(
        "sizes the slots with num_topk",
        "layout",
        {"(32,)": "(num_topk,)", "Parallel(32)": "Parallel(num_topk)"},
    ),
    Mistake("subtracts the first slot", "ownership", {"- best[0]": "- chosen[0]"}),
]
