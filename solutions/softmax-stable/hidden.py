from tilewise.authoring import Case, Mistake, choice, normal, rows

CASES = [
    Case("one long row", src=normal(1, 1024, scale=3, shift=100), BLOCK_N=2),
    Case(
        "extreme and tied rows side by side",
        src=rows(
            normal(3, 128, shift=9990),
            normal(4, 128, shift=-9990),
            choice([-10_000, 0, 10_000], 4, 128),
            choice([88], 4, 128),
            normal(4, 128, shift=-95),
        ),
        BLOCK_N=4,
    ),
]

MAXIMUM = "T.reduce_max(scores, top, dim=1)"
MISTAKES = [
    Mistake("finds the maximum and never uses it", "not-finite", {" - top[i]": ""}),
    Mistake("clamps the scores", "clamped", {"scores[i, j] - top[i]": "T.min(scores[i, j], 80)"}),
    Mistake("shifts only the sum", "half-shifted", {"weights[i, j] /": "T.exp(scores[i, j]) /"}),
    Mistake(
        "starts the maximum at 0",
        "underflow",
        {MAXIMUM: "T.clear(top)\n        T.reduce_max(scores, top, dim=1, clear=False)"},
    ),
    Mistake("takes the largest absolute value", "underflow", {"reduce_max": "reduce_absmax"}),
    Mistake(
        "subtracts the mean",
        "shifted-by-mean",
        {"reduce_max": "reduce_sum", "- top[i]": "- top[i] / M"},
    ),
    Mistake("reduces the wrong fragment", "uninitialised", {"(scores, top": "(weights, top"}),
    Mistake("leaves the maximum's index out", "tile-arithmetic", {"top[i]": "top"}),
]
