import runpy
from types import SimpleNamespace

import numpy as np

from tilewise.authoring import Case, Suspect, choice, normal
from tilewise.catalog import CONTENT

gate = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_gate/shared.py")))
oracle = gate.oracle

GRANITE = {"num_experts": 32, "num_topk": 8}
FEW = {"num_experts": 5, "num_topk": 3}
CASES = [
    Case("3 of 5", **FEW, scores=normal(3, 5)),
    Case("scores too large for exp", **FEW, scores=normal(4, 5, shift=1000)),
    Case("scores wholly below -200", **FEW, scores=normal(4, 5, shift=-300)),
    Case("too few unmasked experts", **FEW, scores=gate.masked(normal(4, 5), [4, 3, 2, 1])),
    Case("a token with every expert masked", **FEW, scores=gate.masked(normal(4, 5), [5, 0, 2, 5])),
    Case("tied scores", **GRANITE, scores=choice([1, 2, 3, 4, 5, 6], 4, 32)),
    Case("a wide spread of scores", **GRANITE, scores=normal(4, 32, scale=2000)),
    Case(
        "every number of masked experts", **GRANITE, scores=gate.masked(normal(33, 32), range(33))
    ),
    Case("no tokens", **GRANITE, scores=normal(0, 32)),
]

SUSPECTS = [
    Suspect(
        "softmax-of-all",
        gate.weighted(gate.softmax),
        "The weights are shares of a softmax over all the experts, so they sum to less than 1.",
        "Sum the exponentials of the chosen scores only.",
        line=r"reduce_sum",
    ),
    Suspect(
        "zero-slots",
        gate.weighted(gate.zero_slots),
        "The unused slots take part in the softmax as scores of 0.",
        "They are padding. Fill the tile with -inf before the rounds, so that they add nothing.",
        line=r"T\.(clear|fill)",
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
        "Keep the record of taken experts, as in `masked_topk_kernel`.",
        line=r"reduce_min",
    ),
]
