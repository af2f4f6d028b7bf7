import numpy as np

from tilewise.authoring import Case, Mistake, choice, float32, normal, rows

HIGHEST = float(np.finfo(float32).max)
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
            choice([-HIGHEST, 1, HIGHEST] + [-np.inf] * 50, 4, 300),
            choice([-HIGHEST], 1, 300),
            choice([-np.inf], 1, 300),
            normal(1, 300, scale=5e37),
        ),
    ),
]

STRIKE = "tile[e] = -T.infinity(T.float32)  #"
NO_RECORD = {"tickets[e], width)": "e, width)"}
MISTAKES = [
    Mistake("keeps no record", "repeated-expert", NO_RECORD),
    Mistake("strikes out with -1e30", "finite-strike", NO_RECORD | {STRIKE: "tile[e] = -1e30  #"}),
    Mistake("leaves the winner's score", "taken-sets-top", {STRIKE: "#"}),
    Mistake(
        "raises masked scores to -1e30",
        "finite-mask",
        NO_RECORD | {"scores[token, e]": "T.max(scores[token, e], -1e30)"},
    ),
    Mistake(
        "writes -1 for a masked expert",
        "empty-slots",
        {"cast(winner[0],": "cast(T.if_then_else(top[0] > -T.infinity(T.float32), winner[0], -1),"},
    ),
    Mistake("never sets up the record", "uninitialised", {"                tickets[e] = e\n": ""}),
    Mistake(
        "takes a number for a condition",
        "python-on-kernel-value",
        {"== top[0],": "== top[0] and not tickets[e],"},
    ),
]
