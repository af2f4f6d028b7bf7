from dataclasses import replace

import numpy as np

from tilewise.authoring import Case, Suspect, bfloat16, normal, rounded

SIGMOID_ERROR = 5e-7  # as in the exercise `swiglu`


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def oracle(gate, up, BLOCK_N):
    expected = rounded(gate * sigmoid(gate) * up, bfloat16, roundings=2)  # two products
    return replace(expected, tolerance=expected.tolerance + SIGMOID_ERROR * np.abs(gate * up))


def inputs(count, scale):
    return {
        "gate": normal(count, dtype=bfloat16, scale=scale),
        "up": normal(count, dtype=bfloat16),
    }


CASES = [
    Case("whole tiles", **inputs(2048, scale=2), BLOCK_N=256),
    Case("gates too large for exp", **inputs(2048, scale=100), BLOCK_N=256),
    Case("a ragged tail", **inputs(100, scale=2), BLOCK_N=32),
]

SUSPECTS = [
    Suspect(
        "missing-factor",
        lambda gate, up, BLOCK_N: sigmoid(gate) * up,
        "The output is `sigmoid(gate) * up`: a factor of `gate` is missing.",
        "The gate appears twice, once inside the sigmoid and once outside it.",
        line=r"sigmoid|exp",
    ),
]
