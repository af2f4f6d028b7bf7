from tilewise.authoring import Case, Mistake, choice, normal, rows

LARGE = {"BLOCK_N": 2, "BLOCK_M": 512}
CASES = [
    Case("a single element", src=normal(1, 1), **LARGE),
    Case("tied values", src=rows(choice([7], 4, 1200), choice([-2, 0, 3], 5, 1200)), **LARGE),
    Case("a wide spread of values", src=normal(9, 1200, scale=2000), **LARGE),
    Case("the lowest values allowed", src=normal(9, 1200, shift=-10_000), **LARGE),
    Case("rows of many tiles", src=normal(5, 1100, scale=3), BLOCK_N=4, BLOCK_M=32),
]

MISTAKES = [
    Mistake("never rescales the sum", "stale-sum", {" * T.exp(top[i] - new_top[i])": ""}),
    Mistake(
        "pads with zeros",
        "padding",
        {
            "T.if_then_else(col + j < M, src[row + i, col + j], -T.infinity(dtype))": (
                "src[row + i, col + j]"
            )
        },
    ),
    Mistake(
        "starts the maximum at 0",
        "starts-at-zero",
        {"T.fill(top, -T.infinity(dtype))": "T.clear(top)"},
    ),
    Mistake("lets the maximum fall", "falling-maximum", {", clear=False": ""}),
    Mistake(
        "keeps only the last tile's sum",
        "last-tile-only",
        {"total[i] * T.exp(top[i] - new_top[i]) + ": ""},
    ),
    Mistake(
        "does not load the tiles again",
        "stale-tile",
        {"T.exp(src[row + i, col + j] - top[i])": "tile[i, j]"},
    ),
    Mistake("never clears the sum", "uninitialised", {"        T.clear(total)\n": ""}),
    Mistake("drops the last tile", "unwritten", {"T.ceildiv(M, BLOCK_M)": "M // BLOCK_M"}),
    Mistake(
        "never keeps the new maximum",
        "maximum-not-kept",
        {"                top[i] = new_top[i]\n": ""},
    ),
    Mistake(
        "renames the maximum",
        "rebinding",
        {"                top[i] = new_top[i]\n": "            top = new_top\n"},
    ),
    Mistake(
        "rescales in the loop over elements",
        "repeated-update",
        {
            "total[i] * T.exp(top[i] - new_top[i]) +": "total[i] +",
            "tile[i, j] = T.exp": (
                "total[i] *= T.exp(top[i] - new_top[i])\n                tile[i, j] = T.exp"
            ),
        },
    ),
]
