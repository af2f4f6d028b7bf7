import runpy
from types import SimpleNamespace

import numpy as np

from tilewise.authoring import Case, Suspect, choice, float32, normal
from tilewise.catalog import CONTENT

gate = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_gate/shared.py")))
oracle = gate.oracle

TIMED = {"num_experts": 256, "num_topk": 8}
FEW = {"num_experts": 5, "num_topk": 3}
CASES = [
    Case("3 of 5", **FEW, scores=normal(3, 5)),
    Case("scores too large for exp", **FEW, scores=normal(4, 5, shift=1000)),
    Case("scores wholly below -200", **FEW, scores=normal(5, 5, shift=-300)),
    Case("too few unmasked experts", **FEW, scores=gate.masked(normal(6, 5), [5, 4, 3, 2, 1, 1])),
    Case(
        "a token with every expert masked",
        **FEW,
        scores=gate.masked(normal(7, 5), [5, 0, 2, *[3] * 4]),
    ),
    Case("tied scores", **TIMED, scores=choice(list(range(60)), 5, 256)),
    Case("zeros of both signs", **TIMED, scores=choice([0.0, -0.0] + [-1] * 60, 5, 256)),
    Case(
        "many masked experts", **TIMED, scores=gate.masked(normal(13, 256), [*range(11), 99, 250])
    ),
    Case("no tokens", **TIMED, scores=normal(0, 256)),
]


def spare_lanes(chosen, scores):
    return gate.softmax(chosen, np.pad(chosen, ((0, 0), (0, 32 - chosen.shape[1])), mode="edge"))


def of_keys(chosen, scores):
    bits = chosen.astype(float32).view(np.int32)
    read_back = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits).view(float32).astype(np.float64)
    return gate.softmax(read_back, read_back)


SUSPECTS = [
    Suspect(
        "key-as-score",
        gate.weighted(of_keys),
        "The weights are a softmax of the keys' bits, which for a negative score are not its own.",
        "Undo what made the key, and only then reinterpret it as a float.",
        line=r"reinterpret.*float32",
    ),
    *runpy.run_path(str(CONTENT / "exercises/_gate/keys.py"))["SUSPECTS"],
    Suspect(
        "spare-lanes",
        gate.weighted(spare_lanes),
        "The lanes from `num_topk` up take part in the sum, each with a copy of the last winner.",
        "They must join in the shuffles, so give them a share of 0.",
        line=r"reduce_sum",
    ),
    Suspect(
        "zero-slots",
        gate.weighted(gate.zero_slots),
        "The lanes from `num_topk` up take part in the softmax with scores of 0.",
        "They are padding. Give them a score of -inf, or a share of 0.",
        line=r"reduce_sum",
    ),
    Suspect(
        "all-masked",
        gate.weighted(
            lambda chosen, scores: np.where(
                chosen[:, :1] > -np.inf, gate.softmax(chosen, chosen), np.nan
            )
        ),
        "A token whose experts are all masked gets NaN: its maximum is -inf, and so is each score.",
        "Where the maximum is -inf, choose 0 with `T.if_then_else`. NaN times 0 is still NaN.",
        line=r"weights\[",
    ),
    Suspect(
        "unstable-softmax",
        gate.weighted(gate.unstable),
        "The exponentials overflow, or all round to 0, and dividing them gives NaN.",
        "Subtract the best chosen score before `T.exp`.",
        line=r"T\.exp",
    ),
    Suspect(
        "repeated-expert",
        gate.repeating,
        "Once the top score is -inf, experts that were already taken tie for it and win again.",
        "Mark a taken expert with an integer key below that of -inf, or keep a record of it.",
        line=r"reduce_min",
    ),
]
