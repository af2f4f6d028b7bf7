from tilewise.authoring import Case, Mistake, choice, normal, rows

CASES = [
    Case("one long row", src=normal(1, 1024, scale=3), BLOCK_N=2),
    Case(
        "high, low and tied rows",
        src=rows(
            normal(5, 128, shift=24),
            normal(5, 128, shift=-24),
            choice([-30, 0, 30], 5, 128),
            choice([0], 4, 128),
        ),
        BLOCK_N=8,
    ),
]

LOOP = "for i, j in T.Parallel(BLOCK_N, M):\n            tile[i, j] = T.exp(tile[i, j])"
SHARE = "tile[i, j] / total[i]"
MISTAKES = [
    Mistake("takes exp of a whole tile", "tile-arithmetic", {LOOP: "tile = T.exp(tile)"}),
    Mistake(
        "sums the scores",
        "sum-of-scores",
        {f"        {LOOP}\n": "", SHARE: "T.exp(tile[i, j]) / total[i]"},
    ),
    Mistake("divides the scores", "scores-on-top", {SHARE: "src[row + i, j] / total[i]"}),
    Mistake("takes exp twice", "exp-twice", {SHARE: "T.exp(tile[i, j]) / total[i]"}),
    Mistake("uses exp2 alone", "base-two", {"T.exp(": "T.exp2("}),
    Mistake("never divides", "not-normalised", {SHARE: "tile[i, j]"}),
    Mistake("drops the last block", "unwritten", {"T.ceildiv(N, BLOCK_N)": "N // BLOCK_N"}),
    Mistake("throws the exponentials away", "no-exp", {"tile[i, j] = T.exp": "T.exp"}),
    Mistake("indexes the sums by column", "layout", {"total[i]": "total[j]"}),
]
