import numpy as np

from tilewise.authoring import Case, Mistake, bfloat16, choice, float16, float32, normal

CASES = [
    Case(
        "one huge element", src=normal(1, dtype=bfloat16, scale=1e30), BLOCK_N=1024, dtype=bfloat16
    ),
    Case(
        "zeros, infinities and tiny values",
        src=choice([0, np.inf, -np.inf, 1e-30], 100),
        BLOCK_N=32,
        dtype=float32,
    ),
    Case("one element too many", src=normal(66049, dtype=float16), BLOCK_N=256, dtype=float16),
]

MISTAKES = [
    Mistake("rounds the block count down", "unwritten", {"T.ceildiv(N, BLOCK_N)": "N // BLOCK_N"}),
    Mistake("keeps a float32 tile", "tile-type", {"(BLOCK_N,), dtype": "(BLOCK_N,), T.float32"}),
    Mistake("reads block 0's tile", "missing-offset", {"src[start]": "src[0]"}),
    Mistake(
        "indexes the tile like the tensor",
        "overrun",
        {
            "alloc_fragment": "alloc_shared",
            "T.copy(src[start], tile)": (
                "for i in T.Parallel(BLOCK_N):\n            tile[start + i] = src[start + i]"
            ),
        },
    ),
    Mistake(
        "skips a tile that overhangs",
        "unwritten",
        {"T.copy(tile, out": "if start + BLOCK_N <= N:\n            T.copy(tile, out"},
    ),
    Mistake("writes T.dtype", "arguments", {"(BLOCK_N,), dtype": "(BLOCK_N,), T.dtype"}),
    Mistake(
        "shortens the last tile with min",
        "python-on-kernel-value",
        {"src[start]": "src[start : min(start + BLOCK_N, N)]"},
    ),
]
