import numpy as np

from tilewise.authoring import Case, Suspect, exact, float32, normal


def oracle(src, BLOCK_N):
    return exact(src, float32)  # a copy rounds nothing


CASES = [
    Case("three small tiles", src=np.arange(1, 97, dtype=float32), BLOCK_N=32),
    Case("eight tiles", src=normal(2048), BLOCK_N=256),
    Case("more tiles than a tile has elements", src=normal(150 * 32), BLOCK_N=32),
]


def tiles_a_step_apart(src, BLOCK_N):
    return np.concatenate([src[block : block + BLOCK_N] for block in range(len(src) // BLOCK_N)])


SUSPECTS = [
    Suspect(
        "missing-offset",
        lambda src, BLOCK_N: np.resize(src[:BLOCK_N], len(src)),
        "Every block copies the first tile of `src`, not its own.",
        "All blocks run the same code, so the place to read must depend on the block's number.",
        line=r"src\[",
    ),
    Suspect(
        "unscaled-block",
        tiles_a_step_apart,
        "Block 1 reads from `src[1]`, where its tile starts at `src[BLOCK_N]`.",
        "A block's number counts tiles, and an index counts elements. Convert one to the other.",
        line=r"src\[",
    ),
]
