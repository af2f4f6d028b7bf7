import numpy as np

from tilewise.authoring import Expected, Suspect, bfloat16, float32, rounded
from tilewise.dtypes import unit_roundoff
from tilewise.routed_cases import activations, layer_case


def oracle(tokens, hidden, inner, pool, topk, x, slots, weights, gate_up, down):
    out, error = np.zeros((2, tokens, hidden))
    narrow = unit_roundoff(bfloat16) + 2 * (inner + topk) * unit_roundoff(float32)
    for slot in np.unique(slots):
        chose, ranks = np.nonzero(slots == slot)
        active, active_error = activations(x[chose], gate_up[slot])
        results = active @ down[slot].T
        # The activations may be rounded to bfloat16, and then the results.
        inherited = (active_error + narrow * np.abs(active)) @ np.abs(down[slot]).T
        weight = weights[chose, ranks, None]
        out[chose] += weight * results
        error[chose] += np.abs(weight) * (inherited + narrow * np.abs(results))
    # The 2% on top covers the errors' own errors.
    return Expected(out, bfloat16, rounded(out, bfloat16, roundings=1).tolerance + 1.02 * error)


FEW = {"tokens": 5, "hidden": 512, "inner": 128, "pool": 6, "topk": 2}
MANY = {"tokens": 150, "hidden": 256, "inner": 128, "pool": 4, "topk": 2}
ONE = {"tokens": 1, "hidden": 256, "inner": 256, "pool": 5, "topk": 3}
CASES = [
    layer_case("five tokens", FEW, range(6)),
    layer_case("a pool that is mostly empty", FEW, [1, 4]),
    layer_case("a prompt", MANY, range(4)),
    layer_case("every token chooses the same slots", MANY, [0, 3]),
    layer_case("a single token", ONE, [0, 2, 4]),
]


def swapped(gate_up, inner, **rest):
    return oracle(gate_up=np.roll(gate_up, inner, axis=1), inner=inner, **rest).values


def gate_twice(gate_up, inner, **rest):
    return oracle(gate_up=np.tile(gate_up[:, :inner], (1, 2, 1)), inner=inner, **rest).values


SUSPECTS = [
    Suspect(
        "unweighted",
        lambda weights, **rest: oracle(weights=np.ones_like(weights), **rest).values,
        "The experts' results were added up without their weights.",
        "Multiply each by `weights[token, rank]` as you add it.",
    ),
    Suspect(
        "swapped-gate",
        swapped,
        "SiLU was applied to `up`, and the result multiplied by `gate`.",
        "The first `inner` rows of a slot's `gate_up` make the gate, which goes through SiLU.",
        line=r"T\.(exp|sigmoid)",
    ),
    Suspect(
        "gate-twice",
        gate_twice,
        "Both products used the gate's half of the matrix.",
        "The rows that make `up` start at row `inner` of a slot's `gate_up`.",
        line=r"gate_up\[",
    ),
]
