import numpy as np

from tilewise.authoring import Case, Mistake, choice, float32, normal, rows

HIGHEST = float(np.finfo(float32).max)
GRANITE = {"num_experts": 32, "num_topk": 8}
RAGGED = {"num_experts": 300, "num_topk": 32}
CASES = [
    Case("a single expert", num_experts=1, num_topk=1, scores=normal(3, 1, shift=-5)),
    Case("a single token", **GRANITE, scores=normal(1, 32)),
    Case("zeros of both signs", **GRANITE, scores=choice([0.0, -0.0, -1], 5, 32)),
    Case("tiny scores", **GRANITE, scores=normal(5, 32, scale=1e-30)),
    Case(
        "the best come last, tie far apart, or are extreme",
        **RAGGED,
        scores=rows(
            lambda rng: np.sort(normal(2, 300)(rng), axis=1),
            choice([1] + [0] * 20, 3, 300),
            choice([-HIGHEST], 1, 300),
            choice([-HIGHEST, 0, HIGHEST], 1, 300),
            normal(2, 300, scale=5e37),
        ),
    ),
]

LOAD = "T.if_then_else(e < num_experts, scores[token, e], -T.infinity(T.float32))"
STRIKE = "T.if_then_else(e == winner[0], -T.infinity(T.float32), tile[e])"
STRIKE_LOOP = f"for e in T.Parallel(width):\n                    tile[e] = {STRIKE}"
MISTAKES = [
    Mistake("never strikes out", "never-struck", {STRIKE_LOOP: ""}),
    Mistake("strikes out by score", "struck-by-score", {"e == winner[0]": "tile[e] == top[0]"}),
    Mistake(
        "strikes out with 0", "finite-strike", {"-T.infinity(T.float32), tile[e]": "0.0, tile[e]"}
    ),
    Mistake(
        "strikes out with -1e30",
        "finite-strike",
        {"-T.infinity(T.float32), tile[e]": "-1e30, tile[e]"},
    ),
    Mistake(
        "ties go to the last", "last-of-ties", {"e, width)": "e, -1)", "reduce_min": "reduce_max"}
    ),
    Mistake("pads with zeros", "padding", {LOAD: "scores[token, e]"}),
    Mistake(
        "indexes the fragment with the winner",
        "ownership",
        {STRIKE_LOOP: "tile[winner[0]] = -T.infinity(T.float32)"},
    ),
    Mistake("runs the rounds in parallel", "nested-parallel", {"T.serial": "T.Parallel"}),
    Mistake(
        "returns the output",
        "wrong-return",
        {"\n    return kernel": "        return topk_idx\n\n    return kernel"},
    ),
    Mistake(
        "strikes out in the input",
        "input-changed",
        {"tile[e] = T.if_then_else(e ==": "scores[token, e] = T.if_then_else(e =="},
    ),
]
