from tilewise.authoring import Case, Mistake, choice, normal, rows

CASES = [
    Case(
        "one of Granite's tokens",
        src=normal(1, 1024),
        weight=normal(1024),
        BLOCK_N=2,
        BLOCK_M=1024,
        eps=1e-6,
    ),
    Case(
        "huge, tiny, tied and zero rows",
        src=rows(
            normal(2, 400, scale=1e14),
            normal(2, 400, scale=1e-3),
            normal(2, 400, scale=1e-25),
            choice([-300], 2, 400),
            choice([0], 1, 400),
        ),
        weight=normal(400),
        BLOCK_N=2,
        BLOCK_M=512,
        eps=1e-5,
    ),
]

MISTAKES = [
    Mistake("forgets the weight", "no-weight", {" * weight[j]": ""}),
    Mistake("divides by the tile's width", "mean-of-padding", {"/ M": "/ BLOCK_M"}),
    Mistake("forgets the mean", "sum-for-mean", {" / M": ""}),
    Mistake("leaves eps out", "no-eps", {" + eps": ""}),
    Mistake(
        "adds eps after the root",
        "misplaced-eps",
        {"T.rsqrt(total[i] / M + eps)": "1 / (T.sqrt(total[i] / M) + eps)"},
    ),
    Mistake("multiplies by the root", "inverted-scale", {"T.rsqrt": "T.sqrt"}),
    Mistake(
        "squares the tile in place",
        "squared-in-place",
        {"squares[i, j] =": "tile[i, j] =", "(squares,": "(tile,"},
    ),
    Mistake("weights the rows", "weight-by-row", {"weight[j]": "weight[i]"}),
    Mistake(
        "names the scale in one loop and uses it in another",
        "rebinding",
        {"scale[i] = ": "size = ", "* scale[i]": "* size"},
    ),
    Mistake(
        "loops over M columns",
        "uninitialised",
        {"Parallel(BLOCK_N, BLOCK_M)": "Parallel(BLOCK_N, M)"},
    ),
    Mistake(
        "makes the scale in the loop over elements",
        "repeated-update",
        {
            "out[row + i, j] =": (
                "total[i] = T.rsqrt(total[i] / M + eps)\n            out[row + i, j] ="
            ),
            "* scale[i]": "* total[i]",
        },
    ),
]
