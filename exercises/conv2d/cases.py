import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tilewise.authoring import Case, Suspect, bfloat16, normal, rounded


def convolve(image, filters, border=(1, 1), order="yxc"):
    windows = sliding_window_view(np.pad(image, (border, border, (0, 0))), (3, 3), axis=(0, 1))
    return np.einsum(f"hwcyx->hw{order}", windows).reshape(-1, filters.shape[1]) @ filters.T


def oracle(image, filters, BLOCK_M, BLOCK_N, BLOCK_K):
    # Tensor cores may truncate as they add, which costs up to two roundings a term.
    sizes = convolve(np.abs(image), np.abs(filters))
    return rounded(convolve(image, filters), bfloat16, roundings=2 * filters.shape[1], of=sizes)


def case(name, H, W, C, N, **spread):
    image = normal(H, W, C, dtype=bfloat16, **spread)
    filters = normal(N, 9 * C, dtype=bfloat16)
    return Case(name, image=image, filters=filters, BLOCK_M=64, BLOCK_N=32, BLOCK_K=32)


CASES = [
    case("whole tiles", 8, 8, 32, 32),
    case("a wide image with five channels", 7, 13, 5, 40),
    case("a bright image, whose edges stand out", 7, 13, 5, 40, shift=50),
]


def rows_of_height(image, filters, **_):
    H, W, _ = image.shape
    y, x = np.divmod(np.arange(H * W), H)
    roomy = np.pad(image, ((0, W), (0, H), (0, 0)))
    return convolve(roomy, filters)[y * (W + H) + x]


LOAD = r"\bimage\["
SUSPECTS = [
    Suspect(
        "height-for-width",
        rows_of_height,
        "The pixels are counted off in rows of `H`.",
        "A row of the image has `W` pixels, so that is what to divide by.",
        line=r"(//|%) *H\b",
    ),
    Suspect(
        "off-centre",
        lambda image, filters, **_: convolve(image, filters, border=(0, 2)),
        "Each patch has its pixel in the top left corner, where it should be in the middle.",
        "`dy` and `dx` run from 0 to 2, so subtract 1 from each.",
        line=LOAD,
    ),
    Suspect(
        "transposed-filter",
        lambda image, filters, **_: convolve(image, filters, order="xyc"),
        "`dy` and `dx` have changed places.",
        "A filter is stored row by row, so `dx` changes faster than `dy`.",
        line=LOAD,
    ),
    Suspect(
        "channels-first",
        lambda image, filters, **_: convolve(image, filters, order="cyx"),
        "The filters are read as if their shape were `(C, 3, 3)`, as PyTorch's is.",
        "Here it is `(3, 3, C)`: the channel changes fastest.",
        line=LOAD,
    ),
]
