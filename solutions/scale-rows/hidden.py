from tilewise.authoring import Case, Mistake, choice, normal

CASES = [
    Case("a single element", src=normal(1, 1), weights=normal(1), BLOCK_N=4, BLOCK_M=32),
    Case(
        "huge values, with zero, tiny and tied weights",
        src=normal(19, 300, scale=1e30),
        weights=choice([0, 1e-30, -1, 0.125], 19),
        BLOCK_N=8,
        BLOCK_M=64,
    ),
    Case("a tall matrix", src=normal(513, 33), weights=normal(513), BLOCK_N=64, BLOCK_M=32),
    Case("one long row", src=normal(1, 1100), weights=normal(1), BLOCK_N=4, BLOCK_M=32),
]

MISTAKES = [
    Mistake("weights the columns", "wrong-axis", {"weights[row + i]": "weights[col + j]"}),
    Mistake("uses the first tile's weights", "missing-offset", {"weights[row + i]": "weights[i]"}),
    Mistake("uses one weight a tile", "one-weight-a-tile", {"weights[row + i]": "weights[row]"}),
    Mistake("expects broadcasting", "tile-arithmetic", {"weights[row + i]": "weights"}),
    Mistake("rounds the rows down", "unwritten", {"T.ceildiv(N, BLOCK_N)": "N // BLOCK_N"}),
    Mistake(
        "adds an axis with None", "index-count", {"weights[row + i]": "weights[row + i, None]"}
    ),
    Mistake(
        "gives the loop a tuple",
        "arguments",
        {"Parallel(BLOCK_N, BLOCK_M)": "Parallel((BLOCK_N, BLOCK_M))"},
    ),
]
