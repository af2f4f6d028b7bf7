from tilewise.authoring import Case, Mistake, choice, normal

CASES = [
    Case("a single element", src=normal(1, 1), BLOCK_N=4, BLOCK_M=32),
    Case("huge, tiny and tied", src=choice([0, 1e-30, -1e30], 19, 300), BLOCK_N=8, BLOCK_M=64),
    Case("tall tiles on a tall matrix", src=normal(513, 33), BLOCK_N=64, BLOCK_M=32),
    Case("one long row", src=normal(1, 1100), BLOCK_N=4, BLOCK_M=32),
]

MISTAKES = [
    Mistake("rounds the columns down", "unwritten", {"T.ceildiv(M, BLOCK_M)": "M // BLOCK_M"}),
    Mistake("swaps the block numbers", "unwritten", {"(down, across)": "(across, down)"}),
    Mistake(
        "steps across by the tile's height", "unwritten", {"across * BLOCK_M": "across * BLOCK_N"}
    ),
    Mistake("reads from column 0", "missing-offset", {"src[row, col]": "src[row, 0]"}),
    Mistake("puts the column first", "swapped-axes", {"src[row, col]": "src[col, row]"}),
    Mistake(
        "leaves the brackets off the block numbers", "unpacking", {"(down, across)": "down, across"}
    ),
    Mistake("indexes an axis at a time", "index-count", {"src[row, col]": "src[row][col]"}),
    Mistake(
        "gives the grid as a tuple",
        "arguments",
        {"Kernel(T": "Kernel((T", "BLOCK_M), threads": "BLOCK_M)), threads"},
    ),
]
