import runpy
from types import SimpleNamespace

import numpy as np

from tilewise.authoring import Case, Suspect, choice, exact, float32, normal
from tilewise.catalog import CONTENT

gate = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_gate/shared.py")))
LOWEST = float(np.finfo(float32).min)


def oracle(num_experts, num_topk, scores):
    return exact(gate.ranked(scores, num_topk), np.int64)


GRANITE = {"num_experts": 32, "num_topk": 8}
FEW = {"num_experts": 5, "num_topk": 5}
CASES = [
    Case("nothing masked", **FEW, scores=normal(3, 5, shift=-300)),
    Case("too few unmasked experts", **FEW, scores=gate.masked(normal(4, 5), [4, 3, 2, 1])),
    Case("every expert masked", **FEW, scores=choice([-np.inf], 4, 5)),
    Case("tied scores", **GRANITE, scores=gate.masked(choice([1, 2, 3], 4, 32), [32, 16, 8, 5])),
    Case(
        "the lowest finite score",
        **GRANITE,
        scores=gate.masked(choice([LOWEST], 4, 32), [2, 4, 8, 9]),
    ),
    Case(
        "every number of masked experts", **GRANITE, scores=gate.masked(normal(33, 32), range(33))
    ),
    Case("no tokens", **GRANITE, scores=normal(0, 32)),
]


def struck_with(value):
    def outputs(num_experts, num_topk, scores):
        scores, picks = scores.copy(), []
        for _ in range(num_topk):
            picks.append(scores.argmax(axis=1))
            scores[np.arange(len(scores)), picks[-1]] = value
        return np.stack(picks, axis=1)

    return outputs


def nobody_bids(bid):
    """A taken expert still sets the top score, so only those that tie with it can follow."""

    def outputs(num_experts, num_topk, scores):
        picks = gate.ranked(scores, num_topk)
        is_top = np.take_along_axis(scores, picks, axis=1) == scores.max(axis=1, keepdims=True)
        return np.where(is_top, picks, bid(num_experts))

    return outputs


def empty_slots(num_experts, num_topk, scores):
    picks = gate.ranked(scores, num_topk)
    return np.where(np.take_along_axis(scores, picks, axis=1) > -np.inf, picks, -1)


SUSPECTS = [
    Suspect(
        "repeated-expert",
        struck_with(-np.inf),
        "Once the top score is -inf, experts that were already taken tie for it and win again.",
        "A score of -inf cannot tell taken from masked. Record who is taken in a fragment of its "
        "own, and consult it when the experts bid.",
        line=r"reduce_min",
    ),
    Suspect(
        "finite-strike",
        struck_with(-1e30),
        "A taken expert gets a finite score, which beats every masked one, so it wins again.",
        "Strike out with -inf, and record who is taken in a fragment of its own.",
        line=r"==",
    ),
    *(
        Suspect(
            "taken-sets-top",
            nobody_bids(bid),
            "A taken expert still sets the top score. It may not bid, so nobody does.",
            "Marking the winner as taken is half of it. Set its score to -inf as well.",
            line=r"reduce_max",
        )
        for bid in (lambda n: n, lambda n: max(32, 1 << (n - 1).bit_length()))
    ),
    Suspect(
        "finite-mask",
        lambda num_experts, num_topk, scores: gate.ranked(np.maximum(scores, LOWEST), num_topk),
        "A masked expert comes before an unmasked one whose score is very low.",
        "Any finite stand-in for -inf can tie with a real score, or beat it. Leave masked scores "
        "at -inf, and record who is taken in a fragment of its own.",
        line=r"scores\[",
    ),
    Suspect(
        "empty-slots",
        empty_slots,
        "Slots are set to -1 when the unmasked experts run out.",
        "Some routers do that, but this contract fills them with masked experts, lowest first.",
    ),
]
