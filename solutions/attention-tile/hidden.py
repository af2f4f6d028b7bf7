import runpy

from tilewise.authoring import Mistake
from tilewise.catalog import CONTENT

case = runpy.run_path(str(CONTENT / "exercises/_attention/shared.py"))["case"]

TILES = {"QUERIES": 64, "KEYS": 64}
CASES = [
    case("three queries for two wide keys", (2, 3, 2, 128), QUERIES=64, KEYS=128),
    case("tied scores", (2, 100, 41, 64), level=-3, spread=0, **TILES),
    case("one key takes nearly everything", (2, 100, 41, 64), spread=25, **TILES),
]

MISTAKES = [
    Mistake(
        "transposes the values too",
        "transposed-values",
        {"v_tile, mixed,": "v_tile, mixed, transpose_B=True,"},
    ),
    Mistake("leaves the padding unmasked", "padded-keys", {"j < M": "j < KEYS"}),
    Mistake("does not scale", "unscaled-scores", {"scores[i, j] * scale": "scores[i, j]"}),
    Mistake("does not subtract the maximum", "not-finite", {" - top[i]": ""}),
    Mistake("reads head 0", "wrong-head", {"[head, 0, 0]": "[0, 0, 0]"}),
]
