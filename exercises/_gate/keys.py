"""Wrong ways to make an integer key from a score, which chapter 6's gates have in common."""

import runpy
from types import SimpleNamespace

import numpy as np

from tilewise.authoring import Suspect, float32
from tilewise.catalog import CONTENT

gate = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_gate/shared.py")))


def by_key(key):
    """Ranks by an integer that `key` makes from each score's bits."""

    def outputs(num_experts, num_topk, scores):
        return gate.ranked(key(scores.astype(float32).view(np.int32).astype(np.int64)), num_topk)

    return outputs


SUSPECTS = [
    Suspect(
        "raw-bits",
        by_key(lambda bits: bits),
        "Negative scores come in reverse order, as they do when a float's bits are compared.",
        "A float is a sign and a size. Where the sign is set, a larger size must give a lower key.",
        line=r"reinterpret.*int32",
    ),
    Suspect(
        "signed-zero",
        by_key(lambda bits: np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)),
        "0.0 beats -0.0, but they are equal, so the lower index should win.",
        "Give both zeros the same key. Flipping a negative score's bits leaves them one apart, "
        "and negating its size does not.",
        line=r"reinterpret.*int32",
    ),
]
