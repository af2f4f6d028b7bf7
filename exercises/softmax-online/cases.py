import numpy as np

from tilewise.authoring import Case, Suspect, float32, normal, rounded, rows


def oracle(src, BLOCK_N, BLOCK_M):
    weights = np.exp(src - src.max(axis=1, keepdims=True))
    # The sum rounds once a term. An exponent of size x is itself rounded, by x roundings' worth of
    # the result; that happens up to four times in the exp2 and log-sum-exp forms.
    exponents = np.abs(src) + np.abs(src.max(axis=1, keepdims=True))
    roundings = src.shape[1] + 32 + 4 * exponents
    return rounded(weights / weights.sum(axis=1, keepdims=True), float32, roundings=roundings)


def rising(count, length):
    return lambda rng: np.sort(normal(count, length, scale=5)(rng), axis=1)


SMALL = {"BLOCK_N": 4, "BLOCK_M": 32}
LARGE = {"BLOCK_N": 2, "BLOCK_M": 512}
CASES = [
    Case("whole tiles", src=normal(8, 64), **SMALL),
    Case("a maximum that keeps rising", src=rising(8, 64), **SMALL),
    Case("a maximum that comes first", src=lambda rng: -rising(8, 64)(rng) * 20, **SMALL),
    Case("values too large for exp", src=normal(8, 64, shift=1000), **SMALL),
    Case("some rows below -200", src=rows(normal(3, 64), normal(5, 64, shift=-300)), **SMALL),
    Case("ragged rows and columns", src=normal(9, 1200), **LARGE),
    Case(
        "ragged rows wholly below -200",
        src=rows(normal(5, 1200, shift=-300), normal(4, 1200, shift=-9000)),
        **LARGE,
    ),
]


def tiles(src, width):
    return [src[:, start : start + width] for start in range(0, src.shape[1], width)]


def never_rescaled(src, BLOCK_N, BLOCK_M):
    top, total = np.full((len(src), 1), -np.inf), 0
    for tile in tiles(src, BLOCK_M):
        top = np.maximum(top, tile.max(axis=1, keepdims=True))
        total = total + np.exp(tile - top).sum(axis=1, keepdims=True)
    return np.exp(src - top) / total


def tile_by_tile(src, BLOCK_N, BLOCK_M):
    return np.hstack([oracle(tile, BLOCK_N, BLOCK_M).values for tile in tiles(src, BLOCK_M)])


def starts_at_zero(src, BLOCK_N, BLOCK_M):
    # Where every row is very negative, too many other faults give NaN throughout.
    if src.max() < 0:
        return None
    weights = np.exp((src - src.max(axis=1, keepdims=True, initial=0)).astype(float32))
    return weights / weights.sum(axis=1, keepdims=True)


def latest_maximum(src, BLOCK_N, BLOCK_M):
    """Right on paper, so it is computed in float32, where it overflows as a kernel does."""
    src, top, total = src.astype(float32), float32.type(-np.inf), 0
    for tile in tiles(src, BLOCK_M):
        old, top = top, tile.max(axis=1, keepdims=True)
        total = total * np.exp(old - top) + np.exp(tile - top).sum(axis=1, keepdims=True)
    return np.exp(src - top) / total


def last_sum_only(src, BLOCK_N, BLOCK_M):
    weights = np.exp(src - src.max(axis=1, keepdims=True))
    return weights / tiles(weights, BLOCK_M)[-1].sum(axis=1, keepdims=True)


def last_tile_repeated(src, BLOCK_N, BLOCK_M):
    weights = tiles(oracle(src, BLOCK_N, BLOCK_M).values, BLOCK_M)
    return None if src.shape[1] % BLOCK_M else np.tile(weights[-1], len(weights))


SUSPECTS = [
    Suspect(
        "stale-tile",
        last_tile_repeated,
        "Every tile of a row gets the weights of its last tile, the one left in the fragment.",
        "A fragment holds one tile at a time. The second sweep must load each tile from `src` "
        "again, and take its exponentials against the final maximum.",
    ),
    Suspect(
        "stale-sum",
        never_rescaled,
        "When a tile raises the maximum, the sum so far is still measured against the old one.",
        "Multiply the running sum by exp(old maximum - new maximum) before you add to it, and "
        "before the old maximum is overwritten.",
        line=r"\[\w+\] *\+=|\[\w+\] *=.*\+|reduce_sum.*clear *= *False",
    ),
    Suspect(
        "per-tile-softmax",
        tile_by_tile,
        "Each tile sums to 1, where the whole row should.",
        "Nothing can be written until the first sweep has seen every tile of the row.",
    ),
    Suspect(
        "starts-at-zero",
        starts_at_zero,
        "The running maximum never goes below 0. In a row of very negative scores every "
        "exponential then rounds to 0, and 0 / 0 is NaN.",
        "Start the maximum at `-T.infinity(dtype)` with T.fill. Only the sum starts at 0.",
        line=r"T\.(clear|fill)\( *(m|m_\w+|\w*(max|top|best|high|peak|larg)\w*) *(\)|, *0)",
    ),
    Suspect(
        "falling-maximum",
        latest_maximum,
        "The new maximum is this tile's alone. When it is far below the old one, exp(old - new) "
        "overflows.",
        "The new maximum is the larger of the old one and the tile's, so it never falls.",
        line=r"reduce_max",
    ),
    Suspect(
        "last-tile-only",
        last_sum_only,
        "The sum covers the row's last tile alone: every step wipes out the one before.",
        "Add each tile's sum to the rescaled running sum. T.reduce_sum overwrites its result "
        "unless you pass `clear=False`.",
        line=r"reduce_sum",
    ),
    Suspect(
        "maximum-not-kept",
        lambda src, BLOCK_N, BLOCK_M: np.full(src.shape, np.inf),
        "Every weight is infinite, as it is when the running maximum is still -inf at the end.",
        "End each step of the first sweep by copying the new maximum over the old one. In T.copy, "
        "the source comes first.",
    ),
]
