import numpy as np

from tilewise.authoring import Case, Suspect, float32, normal, rounded, rows


def oracle(src, BLOCK_N):
    top = src.max(axis=1, keepdims=True)
    weights = np.exp(src - top)
    # The sum rounds once a term, and exp and the division a few times. An exponent of size x is
    # itself rounded, by x roundings' worth of the result: up to four times in the exp2 form.
    exponents = np.abs(src) + np.abs(top)
    roundings = src.shape[1] + 32 + 4 * exponents
    return rounded(weights / weights.sum(axis=1, keepdims=True), float32, roundings=roundings)


CASES = [
    Case("modest scores", src=normal(8, 32), BLOCK_N=4),
    Case("some rows near 1,000", src=rows(normal(3, 32), normal(5, 32, shift=1000)), BLOCK_N=4),
    Case("some rows below -200", src=rows(normal(3, 32), normal(5, 32, shift=-300)), BLOCK_N=4),
    Case("a wide spread in each row", src=normal(19, 128, scale=2000), BLOCK_N=4),
]


def shifted_by(shift):
    """The softmax that subtracts `shift(src)`, in float32 so that it overflows as a kernel does."""

    def outputs(src, BLOCK_N):
        weights = np.exp((src - shift(src)).astype(float32))
        return weights / weights.sum(axis=1, keepdims=True)

    return outputs


def clamped_at(limit):
    return Suspect(
        "clamped",
        lambda src, BLOCK_N: oracle(np.minimum(src, limit), BLOCK_N).values,
        "Scores above a limit all get the same weight, so the differences between them are lost.",
        "Clamping changes the answer. Move the whole row down by one amount instead.",
        line=r"T\.(min|clamp)\(",
    )


def shifts_the_sum_only(src, BLOCK_N):
    return np.exp(src) / np.exp(src - src.max(axis=1, keepdims=True)).sum(axis=1, keepdims=True)


by_the_mean = shifted_by(lambda src: src.mean(axis=1, keepdims=True))


def when_negative(outputs):
    """On large scores, overflow of any cause gives the same NaNs, so this would be a guess."""
    return lambda src, BLOCK_N: outputs(src, BLOCK_N) if src.max() < 80 else None


SUSPECTS = [
    Suspect(
        "half-shifted",
        shifts_the_sum_only,
        "The maximum is subtracted in the sum, but not in the value that is divided by it.",
        "The shift cancels only if the top and the bottom of the fraction both have it.",
    ),
    Suspect(
        "underflow",
        when_negative(shifted_by(lambda src: src.max(axis=1, keepdims=True, initial=0))),
        "In a row of very negative scores every exponential rounds to 0, and 0 / 0 is NaN.",
        "Subtract the row's own maximum, even when it is negative. A maximum that starts at 0, or "
        "is taken of absolute values or over several rows, leaves such a row too low.",
        line=r"reduce_(abs)?max",
    ),
    Suspect(
        "shifted-by-mean",
        by_the_mean,
        "The row's mean is subtracted, and a score far above the mean still overflows.",
        "Only the maximum leaves every exponent at 0 or below.",
        line=r"T\.exp",
    ),
    clamped_at(80),
]
