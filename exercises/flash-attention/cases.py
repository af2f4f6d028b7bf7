import runpy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from tilewise.authoring import Suspect
from tilewise.catalog import CONTENT

attention = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_attention/shared.py")))


def oracle(q, k, v):
    return attention.expected(q, k, v)


RAGGED = 2, 70, 270, 64
CASES = [
    attention.case("whole tiles", (1, 128, 256, 128)),
    attention.case("equal shares of values that drift", RAGGED, spread=0, drift=20),
    attention.case("two heads, with ragged queries and keys", RAGGED),
    attention.case("a maximum that keeps rising", RAGGED, level=140, rise=20),
    attention.case("a maximum that falls far below 0", RAGGED, level=-10, rise=-190),
    attention.case("far fewer keys than a tile", (1, 131, 3, 64)),
]


def padding_suspect(tile):
    return replace(
        attention.padding_suspect(tile),
        advice="A key of zeros scores 0, which is an ordinary score. Before the maximum, give -inf "
        "to every key whose number in the whole head, not in its tile, is `M` or more.",
    )


def unscaled_factor_suspect(tile, base):
    def outputs(q, k, v):
        scores = attention.scores_of(q, k)
        ends = np.minimum((np.arange(k.shape[1]) // tile + 1) * tile, k.shape[1]) - 1
        so_far = np.maximum.accumulate(scores, axis=2)[..., ends]
        factors = base ** ((so_far - so_far[..., -1:]) * np.sqrt(q.shape[2]))
        shares = np.exp(scores - so_far) * factors
        return shares @ v / shares.sum(axis=2, keepdims=True)

    return Suspect(
        "unscaled-factor",
        outputs,
        "When a tile raises the maximum, the earlier tiles shrink too much: the shares have the "
        "scale, but the factor does not.",
        "If the maxima are those of the raw scores, multiply `old - new` by the scale too.",
        line=r"T\.exp2?\((?!.*\[\w+, *\w+\])",
    )


# The answer chooses its own tile of keys, so each likely one is tried.
SUSPECTS = attention.formula_suspects()
for tile in (32, 64, 128, 256):
    SUSPECTS += [padding_suspect(tile), attention.uncleared_suspect(tile)]
    SUSPECTS += attention.rescaling_suspects(tile)
    SUSPECTS += [unscaled_factor_suspect(tile, base) for base in (2, np.e)]
