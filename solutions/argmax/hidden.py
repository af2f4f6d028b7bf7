import numpy as np

from tilewise.authoring import Case, Mistake, choice, float32, normal, rows

HIGHEST = float(np.finfo(float32).max)
CASES = [
    Case("a single expert", scores=normal(1, 1, shift=-5), width=32),
    Case("each expert wins once", scores=np.eye(32, dtype=float32), width=32),
    Case("zeros of both signs", scores=choice([0.0, -0.0, -1], 32, 32), width=32),
    Case("tiny scores", scores=normal(32, 32, scale=1e-30), width=32),
    Case("ties far apart", scores=choice([1] + [0] * 70, 6, 300), width=512),
    Case(
        "extreme scores",
        scores=rows(choice([-HIGHEST], 3, 300), normal(3, 300, scale=5e37)),
        width=512,
    ),
]

LOAD = "T.if_then_else(e < num_experts, scores[token, e], -T.infinity(T.float32))"
MISTAKES = [
    Mistake("losers bid 0", "losers-win", {"e, width)": "e, 0)"}),
    Mistake("losers bid 32", "losers-win", {"e, width)": "e, 32)"}),
    Mistake("takes the largest bid", "losers-win", {"reduce_min": "reduce_max"}),
    Mistake(
        "ties go to the last", "last-of-ties", {"e, width)": "e, -1)", "reduce_min": "reduce_max"}
    ),
    Mistake("sums the bids", "summed-ties", {"e, width)": "e, 0)", "reduce_min": "reduce_sum"}),
    Mistake("pads with zeros", "padding", {LOAD: "scores[token, e]"}),
    Mistake("pads with -1e30", "padding", {"-T.infinity(T.float32)": "-1e30"}),
    Mistake(
        "lets every best expert write",
        "race",
        {
            "bids[e] = T.if_then_else(tile[e] == top[0], e, width)": (
                "if tile[e] == top[0]:\n                best_idx[token] = e"
            ),
            "        T.reduce_min(bids, winner, dim=0)\n": "",
            "        best_idx[token] = T.cast(winner[0], T.int64)\n": "",
        },
    ),
    Mistake("compares with the whole fragment", "tile-arithmetic", {"top[0]": "top"}),
    Mistake("reduces axis 1 of a vector", "reduce-shape", {"dim=0": "dim=1"}),
    Mistake(
        "lets only the best bid",
        "uninitialised",
        {
            "bids[e] = T.if_then_else(tile[e] == top[0], e, width)": (
                "if tile[e] == top[0]:\n                bids[e] = e"
            )
        },
    ),
    Mistake("loops over the experts only", "layout", {"Parallel(width)": "Parallel(num_experts)"}),
]
