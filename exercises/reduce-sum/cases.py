import numpy as np

from tilewise.authoring import Case, Suspect, choice, float32, normal, rounded


def oracle(src, BLOCK_N, BLOCK_M):
    # In any order, a sum rounds once for each term that is not 0, and no partial sum is larger than
    # the sum of the terms' sizes.
    terms = np.count_nonzero(src, axis=1)
    return rounded(src.sum(axis=1), float32, roundings=terms, of=np.abs(src).sum(axis=1))


SMALL = {"BLOCK_N": 4, "BLOCK_M": 32}
CASES = [
    Case("whole tiles", src=normal(12, 96), **SMALL),
    Case("values that need all of float32", src=choice([1.0003, 2.0007], 12, 96), **SMALL),
    Case("ragged rows and columns", src=normal(9, 1003), BLOCK_N=2, BLOCK_M=128),
    Case("a row of many tiles", src=normal(2, 1100, shift=1), **SMALL),
]


def summing(starts):
    """The result of adding up the tiles that begin at the columns `starts(M, BLOCK_M)`."""

    def outputs(src, BLOCK_N, BLOCK_M):
        tiles = (src[:, start : start + BLOCK_M] for start in starts(src.shape[1], BLOCK_M))
        return sum((tile.sum(axis=1) for tile in tiles), np.zeros(len(src)))

    return outputs


SUSPECTS = [
    Suspect(
        "last-tile-only",
        summing(lambda M, width: range(0, M, width)[-1:]),
        "Each result is the sum of the row's last tile alone.",
        "T.reduce_sum overwrites its result unless you pass `clear=False`. And set the running "
        "sums to 0 once, before the loop, but reduce inside it.",
        line=r"reduce_sum",
    ),
    Suspect(
        "dropped-tail",
        summing(lambda M, width: range(0, M - width + 1, width)),
        "The columns after the last whole tile are left out of the sum.",
        "`//` rounds down. Count the steps with T.ceildiv: padding adds nothing to a sum.",
        line=r"\bM *//",
    ),
    Suspect(
        "first-tile-only",
        summing(lambda M, width: [0]),
        "Each result is the sum of the row's first `BLOCK_M` columns alone.",
        "Walk along the row with a T.serial loop, one tile in each step.",
        line=r"src\[",
    ),
    Suspect(
        "same-tile",
        summing(lambda M, width: [0] * len(range(0, M, width))),
        "Every step adds the row's first tile again.",
        "The column of the tile's corner must move on by `BLOCK_M` in each step.",
        line=r"src\[",
    ),
    Suspect(
        "step-as-column",
        summing(lambda M, width: range(len(range(0, M, width)))),
        "The tiles start at columns 0, 1, 2 and so on, so they overlap.",
        "The loop counts tiles, and the corner is measured in columns. Multiply by `BLOCK_M`.",
        line=r"src\[",
    ),
    Suspect(
        "size-as-count",
        summing(lambda M, width: range(0, width * width, width)),
        "The sum stops after `BLOCK_M` tiles, and this row has more.",
        "`BLOCK_M` is the size of a tile. The loop needs the number of tiles in a row.",
        line=r"serial|range",
    ),
]
