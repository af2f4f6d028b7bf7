import numpy as np

from tilewise.authoring import Case, Suspect, choice, float32, normal, rounded


def oracle(src, BLOCK_N):
    # In any order, a sum rounds once for each term that is not 0, and no partial sum is larger than
    # the sum of the terms' sizes.
    terms = np.count_nonzero(src, axis=1)
    return rounded(src.sum(axis=1), float32, roundings=terms, of=np.abs(src).sum(axis=1))


CASES = [
    Case("whole tiles", src=normal(20, 32), BLOCK_N=4),
    Case("values that need all of float32", src=choice([1.0003, 2.0007], 20, 32), BLOCK_N=4),
    Case("a ragged last block", src=normal(19, 128), BLOCK_N=8),
]


SUSPECTS = [
    Suspect(
        "same-rows",
        lambda src, BLOCK_N: np.resize(src[:BLOCK_N].sum(axis=1), len(src)),
        "Every block sums the first `BLOCK_N` rows.",
        "The corner of a block's tile must depend on the block's number.",
        line=r"src\[",
    ),
    Suspect(
        "block-as-row",
        lambda src, BLOCK_N: src.sum(axis=1)[sum(np.divmod(np.arange(len(src)), BLOCK_N))],
        "Block 1 starts reading at row 1, block 2 at row 2, and so on, so their tiles overlap.",
        "Each earlier block has taken `BLOCK_N` rows. Where does that leave this one's first?",
        line=r"src\[",
    ),
    Suspect(
        "corner-past-end",
        lambda src, BLOCK_N: np.zeros(len(src)),
        "Every sum is 0, as it is when the tile lies outside `src` and holds only padding.",
        "A corner says where the tile starts, not how large it is. Whole rows start at column 0.",
        line=r"src\[",
    ),
]
