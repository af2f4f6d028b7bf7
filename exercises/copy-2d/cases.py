import numpy as np

from tilewise.authoring import Case, Suspect, exact, float32, normal


def oracle(src, BLOCK_N, BLOCK_M):
    return exact(src, float32)  # a copy rounds nothing


CASES = [
    Case("whole tiles", src=normal(20, 64), BLOCK_N=4, BLOCK_M=32),
    Case("ragged rows and columns", src=normal(19, 300), BLOCK_N=8, BLOCK_M=64),
]


def transposed_corner(src, BLOCK_N, BLOCK_M):
    i, j = np.indices(src.shape)
    padded = np.pad(src, (0, max(src.shape) + BLOCK_N + BLOCK_M))
    return padded[j - j % BLOCK_M + i % BLOCK_N, i - i % BLOCK_N + j % BLOCK_M]


SUSPECTS = [
    Suspect(
        "missing-offset",
        lambda src, BLOCK_N, BLOCK_M: src[:, np.arange(src.shape[1]) % BLOCK_M],
        "Every block reads from column 0, wherever its tile is.",
        "The corner in `src` needs this block's column as well as its row.",
        line=r"src\[",
    ),
    Suspect(
        "swapped-axes",
        transposed_corner,
        "The corner in `src` has its row and its column the wrong way round.",
        "The row comes first, as in NumPy.",
        line=r"src\[",
    ),
]
