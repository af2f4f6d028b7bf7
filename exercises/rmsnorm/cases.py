import numpy as np

from tilewise.authoring import Case, Suspect, choice, float32, normal, rounded, rows


def mean_square(src):
    return (src * src).mean(axis=1, keepdims=True)


def oracle(src, weight, BLOCK_N, BLOCK_M, eps):
    # The M squares cannot cancel, so their sum is off by at most M roundings, which the square root
    # halves. The mean, eps, the root (2 ulp), a division (2 ulp) and the products add under 16.
    values = src / np.sqrt(mean_square(src) + eps) * weight
    return rounded(values, float32, roundings=src.shape[1] / 2 + 16)


SMALL = {"weight": normal(64), "BLOCK_N": 4, "BLOCK_M": 64, "eps": 1e-6}
CASES = [
    Case("whole tiles", src=normal(8, 64, scale=3), **SMALL),
    Case(
        "rows so small that eps matters",
        src=rows(normal(6, 64, scale=1e-3), choice([0], 2, 64)),
        **SMALL,
    ),
    Case(
        "ragged rows and columns",
        src=normal(9, 400),
        weight=normal(400),
        BLOCK_N=2,
        BLOCK_M=512,
        eps=1e-5,
    ),
]


def dividing_by(size):
    return lambda src, weight, BLOCK_N, BLOCK_M, eps: src / size(src, eps) * weight


def mean_of_padding(src, weight, BLOCK_N, BLOCK_M, eps):
    return src / np.sqrt(mean_square(src) * src.shape[1] / BLOCK_M + eps) * weight


ROOT = r"sqrt"
SUSPECTS = [
    Suspect(
        "mean-of-padding",
        mean_of_padding,
        "The sum of squares is divided by the tile's width, so the padding counts in the mean.",
        "A row has `M` values, however wide its tile is.",
        line=ROOT,
    ),
    Suspect(
        "sum-for-mean",
        dividing_by(lambda src, eps: np.sqrt(mean_square(src) * src.shape[1] + eps)),
        "The root is taken of the sum of the squares, not of their mean.",
        "Divide the sum by `M` before you add `eps`.",
        line=ROOT,
    ),
    Suspect(
        "no-eps",
        dividing_by(lambda src, eps: np.sqrt(mean_square(src))),
        "`eps` is left out, so tiny rows are scaled up too far and a row of zeros gives 0 / 0.",
        "Add `eps` to the mean of the squares, under the root.",
        line=ROOT,
    ),
    Suspect(
        "misplaced-eps",
        dividing_by(lambda src, eps: np.sqrt(mean_square(src)) + eps),
        "`eps` is added after the square root.",
        "It belongs under the root, added to the mean of the squares.",
        line=ROOT,
    ),
    Suspect(
        "misplaced-eps",
        dividing_by(lambda src, eps: np.sqrt(mean_square(src) + eps / src.shape[1])),
        "`eps` is divided by `M` along with the sum.",
        "Take the mean first, and then add `eps`.",
        line=ROOT,
    ),
    Suspect(
        "inverted-scale",
        dividing_by(lambda src, eps: 1 / np.sqrt(mean_square(src) + eps)),
        "Each row is multiplied by its size, where it should be divided by it.",
        "T.rsqrt(x) is 1 / T.sqrt(x). Multiply by the first, or divide by the second.",
        line=ROOT,
    ),
    Suspect(
        "squared-in-place",
        lambda src, weight, BLOCK_N, BLOCK_M, eps: (
            src * oracle(src, weight, BLOCK_N, BLOCK_M, eps).values
        ),
        "The scale is right, but it is applied to the squares: they have replaced the values.",
        "Put the squares in a second fragment, and scale the first.",
    ),
    Suspect(
        "no-weight",
        lambda src, weight, BLOCK_N, BLOCK_M, eps: oracle(src, 1, BLOCK_N, BLOCK_M, eps).values,
        "The rows are normalised, but `weight` is not applied.",
        "Multiply each element by the weight of its column.",
    ),
    Suspect(
        "weight-by-row",
        lambda src, weight, BLOCK_N, BLOCK_M, eps: (
            oracle(src, np.resize(weight[:BLOCK_N], (len(src), 1)), BLOCK_N, BLOCK_M, eps).values
        ),
        "Each row has one weight, where each column should.",
        "Unlike a router's weights, these go by column: use the loop's second variable.",
        line=r"weight\[",
    ),
]
