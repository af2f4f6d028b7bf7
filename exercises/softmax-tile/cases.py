import numpy as np

from tilewise.authoring import Case, Suspect, float32, normal, rounded


def oracle(src, BLOCK_N):
    top = src.max(axis=1, keepdims=True)
    weights = np.exp(src - top)
    # The sum rounds once a term, and exp and the division a few times. An exponent of size x is
    # itself rounded, by x roundings' worth of the result: up to four times in the exp2 form.
    exponents = np.abs(src) + np.abs(top)
    roundings = src.shape[1] + 32 + 4 * exponents
    return rounded(weights / weights.sum(axis=1, keepdims=True), float32, roundings=roundings)


CASES = [
    Case("whole tiles", src=normal(20, 32), BLOCK_N=4),
    Case("a ragged last block", src=normal(19, 128, scale=3), BLOCK_N=8),
]


def total(values):
    return values.sum(axis=1, keepdims=True)


SUSPECTS = [
    Suspect(
        "sum-of-scores",
        lambda src, BLOCK_N: np.exp(src) / total(src),
        "The exponentials are divided by the sum of the scores, not of the exponentials.",
        "Store the exponentials in a fragment first, and reduce that.",
        line=r"reduce_sum",
    ),
    Suspect(
        "scores-on-top",
        lambda src, BLOCK_N: src / total(np.exp(src)),
        "The sum is right, but what is divided by it is the score, not the score's exponential.",
        "Divide the same values that you summed.",
    ),
    Suspect(
        "exp-twice",
        lambda src, BLOCK_N: np.exp(np.exp(src)) / total(np.exp(src)),
        "The top of the fraction goes through exp twice.",
        "The tile already holds exponentials by this point. Divide them as they are.",
        line=r"T\.exp",
    ),
    Suspect(
        "base-two",
        lambda src, BLOCK_N: np.exp2(src) / total(np.exp2(src)),
        "The rows sum to 1, but they are made of powers of 2, not of e.",
        "Use T.exp. T.exp2 gives the same only if you first multiply by log2(e).",
        line=r"exp2",
    ),
    Suspect(
        "not-normalised",
        lambda src, BLOCK_N: np.exp(src),
        "The exponentials are stored without being divided by their row's sum.",
        "Divide before you store, and store the fragment that holds the quotients.",
    ),
    Suspect(
        "no-exp",
        lambda src, BLOCK_N: src / total(src),
        "The scores themselves are divided by their sum: no exponential has been kept.",
        "T.exp gives a value and changes nothing. Assign that value to an element of a tile.",
        line=r"T\.exp",
    ),
]
