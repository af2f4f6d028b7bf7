import numpy as np

from tilewise.authoring import Case, Mistake, choice, float32, normal, rows

LARGE = {"BLOCK_N": 2, "BLOCK_M": 128}
CASES = [
    Case("a single element", src=normal(1, 1, shift=-300), BLOCK_N=4, BLOCK_M=64),
    Case("a row of many tiles", src=np.eye(1, 1100, 1099, float32), BLOCK_N=4, BLOCK_M=32),
    Case("a maximum at each row's start", src=np.eye(9, 300, 0, float32) - 5, **LARGE),
    Case("a maximum at each row's end", src=np.eye(9, 300, 291, float32) - 5, **LARGE),
    Case(
        "huge, tiny, tied and infinite values",
        src=rows(
            normal(2, 300, scale=1e36, shift=-3e38),
            normal(2, 300, scale=1e-30),
            choice([-7, -2], 2, 300),
            choice([-np.inf, -1], 2, 300),
            choice([np.inf, 1], 1, 300),
        ),
        **LARGE,
    ),
]

MASKED = "T.if_then_else(col + j < M, src[row + i, col + j], -T.infinity(dtype))"
MISTAKES = [
    Mistake("pads with zeros", "padding", {MASKED: "src[row + i, col + j]"}),
    Mistake("masks by the column in the tile", "padding", {"col + j < M": "j < M"}),
    Mistake("starts at 0", "starts-at-zero", {"T.fill(top, -T.infinity(dtype))": "T.clear(top)"}),
    Mistake("takes -1e30 for -inf", "finite-sentinel", {"-T.infinity(dtype)": "-1e30"}),
    Mistake("overwrites the maxima in each step", "last-tile-only", {", clear=False": ""}),
    Mistake("drops the ragged tile", "dropped-tail", {"T.ceildiv(M, BLOCK_M)": "M // BLOCK_M"}),
    Mistake("has no start", "uninitialised", {"        T.fill(top, -T.infinity(dtype))\n": ""}),
    Mistake("masks by the tile's width", "first-tile-only", {"col + j < M": "col + j < BLOCK_M"}),
    Mistake("always reads the first rows", "same-rows", {"src[row + i,": "src[i,"}),
    Mistake("drops the minus sign", "positive-infinity", {"-T.infinity": "T.infinity"}),
    Mistake("gives infinity no type", "arguments", {"T.infinity(dtype)": "T.infinity"}),
    Mistake("reduces inside the loop", "nested-parallel", {"T.reduce_max": "    T.reduce_max"}),
    Mistake(
        "masks a tile that it never loaded",
        "uninitialised",
        {"src[row + i, col + j]": "tile[i, j]"},
    ),
]
