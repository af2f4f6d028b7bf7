import numpy as np

from tilewise.authoring import Case, Suspect, exact, float32, normal


def oracle(src, index, BLOCK_M):
    return exact(src[index], float32)  # a copy rounds nothing


def picks(*rows):
    return np.array(rows, np.int32)


CASES = [
    Case("every token, shuffled", src=normal(5, 64), index=picks(3, 0, 4, 2, 1), BLOCK_M=32),
    Case("repeated tokens", src=normal(5, 64), index=picks(4, 4, 0, 2, 0, 4, 1, 2), BLOCK_M=32),
    Case("no tokens", src=normal(5, 64), index=picks(), BLOCK_M=32),
    Case("a few ragged rows", src=normal(20, 300), index=picks(19, 2, 7), BLOCK_M=128),
    Case("every token twice", src=normal(20, 300), index=picks(*range(20)).repeat(2), BLOCK_M=128),
]


def scattered(src, index, BLOCK_M):
    if sorted(index) != list(range(len(src))):
        return None
    return src[np.argsort(index)]


SUSPECTS = [
    Suspect(
        "index-unused",
        lambda src, index, BLOCK_M: src[: len(index)],
        "Row `r` of `out` is row `r` of `src`, whatever `index` says.",
        "The block's number says which row to write. Look up in `index` which row to read.",
        line=r"src\[",
    ),
    Suspect(
        "scatter",
        scattered,
        "This does `out[index[r]] = src[r]`, a scatter, which is the opposite of a gather.",
        "`index` holds row numbers of `src`. Use it where you read, not where you write.",
    ),
    Suspect(
        "missing-offset",
        lambda src, index, BLOCK_M: src[index][:, np.arange(src.shape[1]) % BLOCK_M],
        "Every block reads its token's row from column 0.",
        "A row may be longer than a tile. Read from the same column that you write to.",
        line=r"src\[",
    ),
]
