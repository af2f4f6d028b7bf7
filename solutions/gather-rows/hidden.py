import numpy as np

from tilewise.authoring import Case, Mistake, normal


def drawn(count, below):
    return lambda rng: rng.integers(below, size=count, dtype=np.int32)


CASES = [
    Case("one element, wanted often", src=normal(1, 1), index=drawn(7, 1), BLOCK_M=32),
    Case("long rows", src=normal(2, 1100), index=drawn(2, 2), BLOCK_M=32),
    Case("huge values", src=normal(20, 300, scale=1e30), index=drawn(160, 20), BLOCK_M=128),
    Case("one token of many", src=normal(20, 300), index=drawn(1, 20), BLOCK_M=128),
    Case("hundreds of tokens", src=normal(700, 40), index=drawn(333, 700), BLOCK_M=64),
]

MISTAKES = [
    Mistake("ignores the index", "index-unused", {"index[row]": "row"}),
    Mistake("scatters", "scatter", {"src[token,": "src[row,", "out[row,": "out[token,"}),
    Mistake("lays the grid over src", "unwritten", {"T.Kernel(R,": "T.Kernel(N,"}),
    Mistake("reads from column 0", "missing-offset", {"src[token, col]": "src[token, 0]"}),
    Mistake("drops the ragged columns", "unwritten", {"T.ceildiv(M, BLOCK_M)": "M // BLOCK_M"}),
    Mistake("sizes the tile with R", "dynamic-tile", {"(BLOCK_M,)": "(R,)"}),
    Mistake(
        "turns the index into a Python int",
        "python-on-kernel-value",
        {"index[row]": "int(index[row])"},
    ),
    Mistake("gives the corner no column", "index-count", {"src[token, col]": "src[token]"}),
]
