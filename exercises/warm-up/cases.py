import numpy as np

from tilewise.authoring import Case, Suspect, exact, float32, normal


def oracle(x, BLOCK_N):
    return exact(2 * x, float32)


CASES = [
    Case("two small tiles", x=np.arange(1, 65, dtype=float32), BLOCK_N=32),
    Case("eight tiles", x=normal(1024), BLOCK_N=128),
]

SUSPECTS = [
    Suspect(
        "missing-offset",
        lambda x, BLOCK_N: np.resize(2 * x[:BLOCK_N], len(x)),
        "Every block doubles the first tile of `x`, not its own.",
        "`i` counts from 0 in every block. Add the block's `start` when you index `x`.",
    ),
    Suspect(
        "not-doubled",
        lambda x, BLOCK_N: x,
        "The output is a copy of `x`.",
        "The right element arrives; now double it on the way.",
    ),
    Suspect(
        "unscaled-block",
        lambda x, BLOCK_N: 2 * x[sum(np.divmod(np.arange(len(x)), BLOCK_N))],
        "Block 1 reads from `x[1]`, where its tile starts at `x[BLOCK_N]`.",
        "`block` counts tiles, and an index counts elements. `start` has converted it for you.",
    ),
]
