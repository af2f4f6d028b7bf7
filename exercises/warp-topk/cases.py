import runpy
from types import SimpleNamespace

import numpy as np

from tilewise.authoring import Case, Suspect, choice, exact, float32, normal, rows
from tilewise.catalog import CONTENT

gate = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_gate/shared.py")))


def oracle(num_experts, num_topk, scores):
    return exact(gate.ranked(scores, num_topk), np.int64)


def close(*shape):
    """Neighbouring float32 values: a key that gives up any bit to an index reorders them."""
    return lambda rng: (1 + rng.integers(0, 512, shape) * 2.0**-23).astype(float32)


def zeros_far_apart(rng):
    scores = np.full((8, 256), -1, float32)
    scores[:, ::33] = choice([0.0, -0.0], 8, 8)(rng)
    return scores


TIMED = {"num_experts": 256, "num_topk": 8}
RAGGED = {"num_experts": 70, "num_topk": 32}
CASES = [
    Case("8 of 256", **TIMED, scores=rows(normal(3, 256), close(2, 256))),
    Case("negative scores", **TIMED, scores=normal(6, 256, shift=-300)),
    Case(
        "tied scores", **TIMED, scores=rows(choice(list(range(60)), 5, 256), choice([1, 2], 2, 256))
    ),
    Case("zeros of both signs", **TIMED, scores=zeros_far_apart),
    Case("no tokens", **TIMED, scores=normal(0, 256)),
    Case("ragged rows", **RAGGED, scores=rows(normal(9, 70), normal(22, 70, shift=-300))),
    Case("a few experts", num_experts=5, num_topk=5, scores=normal(3, 5)),
]


def ties_by(priority):
    """Gives a tie to the lowest `priority(expert, experts for each lane)`, and then the lowest."""

    def outputs(num_experts, num_topk, scores):
        order = priority(np.arange(num_experts), -(-num_experts // 32)).argsort(kind="stable")
        return order[gate.ranked(scores[:, order], num_topk)]

    return outputs


def zero_padded(num_experts, num_topk, scores):
    return gate.ranked(np.pad(scores, ((0, 0), (0, -num_experts % 32))), num_topk)


def first_of_twins(num_experts, num_topk, scores):
    picks, size = gate.ranked(scores, num_topk), -(-num_experts // 32)
    same_lane = picks[..., None] // size == np.arange(num_experts) // size
    same_score = np.take_along_axis(scores, picks, axis=1)[..., None] == scores[:, None]
    return (same_lane & same_score).argmax(axis=2)


def without_ties(num_experts, num_topk, scores):
    firsts = [np.unique(-row, return_index=True)[1] for row in scores]
    return np.array([np.pad(row, (0, num_topk))[:num_topk] for row in firsts])


SUSPECTS = [
    Suspect(
        "repeated-twin",
        first_of_twins,
        "When one lane holds two equal winners, the first of them is stored both times.",
        "A score and a lane do not say which of them won. Count how many earlier rounds had the "
        "same key and the same lane, and pass over that many matches.",
    ),
    Suspect(
        "struck-ties",
        without_ties,
        "Of several equal scores only the first is chosen, because all are struck out together.",
        "Only one expert wins a round. Strike out that one, and leave its equals for the next.",
    ),
    Suspect(
        "never-struck",
        lambda num_experts, num_topk, scores: gate.ranked(scores, 1).repeat(num_topk, axis=1),
        "The best expert wins every round.",
        "The lane that holds the winner must take it out of its array before the next round.",
    ),
    *runpy.run_path(str(CONTENT / "exercises/_gate/keys.py"))["SUSPECTS"],
    Suspect(
        "lowest-lane",
        ties_by(lambda expert, size: expert % 32),
        "A tie goes to the lowest lane, but the experts are dealt in turn: lane 0 has expert 32, "
        "which beats expert 1.",
        "Give each lane a run of neighbouring experts, or settle ties by the experts' own numbers.",
        line=r"ballot|reduce_min",
    ),
    Suspect(
        "last-in-lane",
        ties_by(lambda expert, size: expert // size * 2 * size - expert),
        "Of equal scores within one lane, the higher index comes first.",
        "As a lane goes up through its scores, only a strictly larger one may replace its best.",
        line=r">=|<=",
    ),
    Suspect(
        "padding",
        zero_padded,
        "Some winners are past the last expert: the padding beat real scores.",
        "A load past the end of the row gives 0. Replace it with something below every score.",
        line=r"scores\[",
    ),
]
