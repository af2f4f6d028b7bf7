import numpy as np

from tilewise.authoring import Case, Suspect, exact, float32, normal


def oracle(src, weights, BLOCK_N, BLOCK_M):
    return exact(src * weights[:, None], float32)  # one multiplication is correctly rounded


CASES = [
    Case("whole tiles", src=normal(20, 64), weights=normal(20), BLOCK_N=4, BLOCK_M=32),
    Case("ragged rows and columns", src=normal(19, 300), weights=normal(19), BLOCK_N=8, BLOCK_M=64),
]


def weighted_by(place):
    """The outputs if element (r, c) takes `weights[place(r, c, BLOCK_N)]`, or 0 past the end."""

    def outputs(src, weights, BLOCK_N, BLOCK_M):
        return src * np.pad(weights, (0, src.shape[1]))[place(*np.indices(src.shape), BLOCK_N)]

    return outputs


SUSPECTS = [
    Suspect(
        "wrong-axis",
        weighted_by(lambda r, c, height: c),
        "Each column has its own weight, where each row should.",
        "Index `weights` with the same expression as the first axis of `src`.",
        line=r"weights\[",
    ),
    Suspect(
        "missing-offset",
        weighted_by(lambda r, c, height: r % height),
        "Every block uses the weights of the first `BLOCK_N` rows.",
        "`weights` is in global memory, so its index needs the block's first row too.",
        line=r"weights\[",
    ),
    Suspect(
        "one-weight-a-tile",
        weighted_by(lambda r, c, height: r - r % height),
        "All the rows of a tile get the weight of its first row.",
        "Only T.copy takes an index as a corner. In arithmetic it is one element, so add the row "
        "within the tile.",
        line=r"weights\[",
    ),
]
