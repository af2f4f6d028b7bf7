import numpy as np

from tilewise.authoring import Case, Suspect, float32, normal, rounded, rows


def oracle(columns, src):
    top = src.max(axis=1, keepdims=True)
    weights = np.exp(src - top)
    # The sum rounds once a term. An exponent of size x is itself rounded, by x roundings' worth of
    # the result; that happens up to four times in the exp2 and log-sum-exp forms.
    roundings = columns + 32 + 4 * (np.abs(src) + np.abs(top))
    return rounded(weights / weights.sum(axis=1, keepdims=True), float32, roundings=roundings)


CASES = [
    Case("short ragged rows", columns=37, src=normal(19, 37)),
    Case("values too large for exp", columns=37, src=normal(20, 37, shift=1000)),
    Case("some rows below -200", columns=37, src=rows(normal(9, 37), normal(12, 37, shift=-300))),
    Case("no rows", columns=37, src=normal(0, 37)),
    Case("the timed width", columns=4096, src=normal(3, 4096, scale=3)),
    Case("the narrowest rows allowed", columns=1, src=normal(2, 1)),
    Case("a very long ragged row", columns=32_765, src=normal(1, 32_765)),
]


def unstable(columns, src):
    powers = np.exp(src.astype(float32))
    return powers / powers.sum(axis=1, keepdims=True)


SUSPECTS = [
    Suspect(
        "unstable-softmax",
        unstable,
        "The exponentials overflow, or all round to 0, and dividing them gives NaN.",
        "A fast softmax must still subtract the row's maximum before `T.exp`.",
        line=r"T\.exp",
    ),
    Suspect(
        "wrong-base",
        lambda columns, src: oracle(columns, src * np.log(2)).values,
        "These are powers of 2, where softmax takes powers of e.",
        "For `T.exp2`, first multiply the exponent by log2(e).",
        line=r"T\.exp2",
    ),
]
