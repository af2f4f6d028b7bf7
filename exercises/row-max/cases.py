import numpy as np

from tilewise.authoring import Case, Suspect, choice, exact, float32, normal, rows


def oracle(src, BLOCK_N, BLOCK_M):
    return exact(src.max(axis=1), float32)


def rising(count, length):
    return lambda rng: np.sort(normal(count, length)(rng), axis=1)


SMALL = {"BLOCK_N": 4, "BLOCK_M": 32}
LARGE = {"BLOCK_N": 2, "BLOCK_M": 128}
CASES = [
    Case("whole tiles", src=normal(12, 96), **SMALL),
    Case("negative rows", src=rows(normal(6, 96), normal(6, 96, shift=-300)), **SMALL),
    Case("a maximum in the ragged tile", src=rising(9, 300), **LARGE),
    Case("ragged negative rows", src=rows(normal(4, 300), normal(5, 300, shift=-300)), **LARGE),
    Case("rows of -inf", src=rows(normal(6, 300), choice([-np.inf], 3, 300)), **LARGE),
]


def tile_maxima(src, width):
    starts = range(0, src.shape[1], width)
    return np.array([src[:, start : start + width].max(axis=1) for start in starts])


def starts_at_zero(src, BLOCK_N, BLOCK_M):
    # On a ragged row, padding with zeros gives the same, and the simulator names that itself.
    return None if src.shape[1] % BLOCK_M else src.max(axis=1, initial=0)


def whole_tiles_only(src, BLOCK_N, BLOCK_M):
    return src[:, : src.shape[1] // BLOCK_M * BLOCK_M].max(axis=1, initial=-np.inf)


def never_below(lowest):
    return Suspect(
        "finite-sentinel",
        lambda src, BLOCK_N, BLOCK_M: src.max(axis=1, initial=lowest),
        f"No result is ever below {lowest:.3g}: that number wins against a row of lower values.",
        "A very negative number is not low enough. Start and pad with `-T.infinity(dtype)`.",
        line=r"- *\d[\d._]*[eE]|- *\d[\d_]{3}|min_value|finfo",
    )


SUSPECTS = [
    Suspect(
        "starts-at-zero",
        starts_at_zero,
        "Rows whose values are all negative come out as 0, so the running maximum starts at 0.",
        "0 is the start for a sum. For a maximum, use T.fill with `-T.infinity(dtype)`.",
        line=r"T\.clear\(|T\.fill\(\w+, *0",
    ),
    Suspect(
        "last-tile-only",
        lambda src, BLOCK_N, BLOCK_M: tile_maxima(src, BLOCK_M)[-1],
        "Each result is the maximum of the row's last tile alone.",
        "T.reduce_max overwrites its result unless you pass `clear=False`. And give the running "
        "maxima their starting value once, before the loop.",
        line=r"reduce_max",
    ),
    Suspect(
        "dropped-tail",
        whole_tiles_only,
        "The columns after the last whole tile are never looked at.",
        "Count the steps with T.ceildiv, and mask the columns past `M`.",
        line=r"\bM *//",
    ),
    Suspect(
        "added-maxima",
        lambda src, BLOCK_N, BLOCK_M: tile_maxima(src, BLOCK_M).sum(axis=0),
        "The tiles' maxima are added together.",
        "Keep the larger of the old and the new: T.max(a, b), or T.reduce_max with `clear=False`.",
        line=r"\] *\+=",
    ),
    Suspect(
        "first-tile-only",
        lambda src, BLOCK_N, BLOCK_M: tile_maxima(src, BLOCK_M)[0],
        "Each result is the maximum of the row's first `BLOCK_M` columns alone.",
        "Each step must move on by `BLOCK_M` columns, and the mask must let through all below `M`.",
        line=r"src\[",
    ),
    Suspect(
        "same-rows",
        lambda src, BLOCK_N, BLOCK_M: np.resize(src[:BLOCK_N].max(axis=1), len(src)),
        "Every block looks at the first `BLOCK_N` rows.",
        "`i` counts within the tile. An index into `src` needs the block's first row as well.",
        line=r"src\[",
    ),
    Suspect(
        "positive-infinity",
        lambda src, BLOCK_N, BLOCK_M: np.full(len(src), np.inf),
        "Every result is +inf, which beats every value.",
        "That is the identity for a minimum. A maximum needs `-T.infinity(dtype)`.",
        line=r"[(,] *T\.infinity",
    ),
    *(never_below(-(10.0**power)) for power in range(3, 39)),
    *map(never_below, (-3e38, -3.4e38, float(np.finfo(float32).min))),
]
