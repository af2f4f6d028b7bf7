import runpy
from types import SimpleNamespace

from tilewise.authoring import Suspect
from tilewise.catalog import CONTENT

attention = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_attention/shared.py")))


def oracle(q, k, v, QUERIES, KEYS):
    return attention.expected(q, k, v)


TILES = {"QUERIES": 64, "KEYS": 64}
RAGGED = 2, 100, 41, 64
CASES = [
    attention.case("whole tiles", (1, 64, 64, 64), **TILES),
    attention.case("two heads, with ragged queries and keys", RAGGED, **TILES),
    attention.case("scores too large for exp", RAGGED, level=150, **TILES),
    attention.case("every score far below 0", RAGGED, level=-150, **TILES),
    attention.case("far less than a tile", (2, 3, 2, 128), QUERIES=64, KEYS=128),
]


def transposed_values(q, k, v, **_):
    return attention.attend(q, k, v.mT) if v.shape[1] == v.shape[2] else None


SUSPECTS = [
    *attention.formula_suspects(),
    attention.padding_suspect(64),
    Suspect(
        "transposed-values",
        transposed_values,
        "The shares are multiplied by `v.T`, where they should be multiplied by `v`.",
        "The second product sums over the keys, which are the rows of `v` already.",
        line=r"transpose_B",
    ),
]
