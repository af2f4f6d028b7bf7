import runpy
from types import SimpleNamespace

import numpy as np

from tilewise.authoring import Case, Suspect, choice, exact, float32, normal, rows
from tilewise.catalog import CONTENT

gate = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_gate/shared.py")))
LOWEST = float(np.finfo(float32).min)


def oracle(num_experts, num_topk, scores):
    return exact(gate.ranked(scores, num_topk), np.int64)


def close(*shape):
    """Neighbouring float32 values: any rounding, or nudge to break ties, reorders them."""
    return lambda rng: (1 + rng.integers(0, 64, shape) * 2.0**-23).astype(float32)


GRANITE = {"num_experts": 32, "num_topk": 8}
RAGGED = {"num_experts": 300, "num_topk": 32}
CASES = [
    Case("8 of 32", **GRANITE, scores=normal(4, 32)),
    Case(
        "scores of both signs",
        **GRANITE,
        scores=rows(normal(2, 32, shift=5), normal(2, 32, shift=-300)),
    ),
    Case("tied scores", **GRANITE, scores=choice(list(range(12)), 5, 32)),
    Case("scores that differ in the last bit", **GRANITE, scores=close(5, 32)),
    Case(
        "the lowest finite score",
        **GRANITE,
        scores=rows(choice([1, 2], 3, 32), choice([LOWEST], 3, 32)),
    ),
    Case("many tokens", **GRANITE, scores=normal(67, 32)),
    Case("no tokens", **GRANITE, scores=normal(0, 32)),
    Case("a ragged row", **RAGGED, scores=normal(3, 300)),
    Case("a ragged row wholly below -200", **RAGGED, scores=normal(3, 300, shift=-300)),
    Case("a ragged row of the lowest scores", **RAGGED, scores=choice([LOWEST, -3e38], 3, 300)),
]


def rounds(scores, num_topk, *, struck=-np.inf, by_score=False):
    """Repeated argmax, giving each winner the score `struck`."""
    scores, picks = scores.copy(), []
    for _ in range(num_topk):
        picks.append(scores.argmax(axis=1))
        if by_score:
            scores[scores == scores.max(axis=1, keepdims=True)] = struck
        else:
            scores[np.arange(len(scores)), picks[-1]] = struck
    return np.stack(picks, axis=1)


def padded_with(value):
    def outputs(num_experts, num_topk, scores):
        return gate.ranked(np.pad(scores, ((0, 0), (0, num_topk)), constant_values=value), num_topk)

    return outputs


# The last comparison in a round is the one that picks what to strike out.
STRIKE = r"=="
SUSPECTS = [
    Suspect(
        "never-struck",
        lambda num_experts, num_topk, scores: gate.ranked(scores, 1).repeat(num_topk, axis=1),
        "The best expert wins every round.",
        "Strike the winner out of the tile at the end of each round, and load the tile before the "
        "rounds, or each load brings the winner back.",
        line=r"T\.(serial|unroll)|range\(",
    ),
    Suspect(
        "struck-by-score",
        lambda num_experts, num_topk, scores: rounds(scores, num_topk, by_score=True),
        "Experts that tie with a winner are struck out with it, and never get their turn.",
        "Strike out the element whose index is the winner's, not every one with the top score.",
        line=STRIKE,
    ),
    *(
        Suspect(
            "finite-strike",
            lambda num_experts, num_topk, scores, low=low: rounds(scores, num_topk, struck=low),
            "An expert that was struck out wins again: its new score is no lower than the others.",
            "Strike out with `-T.infinity(T.float32)`, the only value below every finite score.",
            line=STRIKE,
        )
        for low in (0, -1e30)
    ),
    Suspect(
        "last-of-ties",
        lambda num_experts, num_topk, scores: (
            num_experts - 1 - gate.ranked(scores[:, ::-1], num_topk)
        ),
        "Of equal scores, the higher index comes first. The lower should.",
        "Take the minimum of the bids, and let the other experts bid more than any index.",
        line=r"reduce_max",
    ),
    *(
        Suspect(
            "padding",
            padded_with(value),
            "Some winners are past the last expert: the padding beat real scores.",
            "Pad with `-T.infinity(T.float32)`. A real score can be lower than 0, or than any "
            "other finite number that you pick.",
            line=r"scores\[",
        )
        for value in (0, -1e30)
    ),
]
