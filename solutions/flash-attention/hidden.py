import runpy

from tilewise.authoring import Mistake
from tilewise.catalog import CONTENT

case = runpy.run_path(str(CONTENT / "exercises/_attention/shared.py"))["case"]

RAGGED = 2, 70, 270, 64
CASES = [
    case("fewer keys than queries, and far less than a tile", (1, 131, 3, 64), level=-5),
    case("tied scores, all far below 0", RAGGED, level=-150, spread=0),
    case("one key takes nearly everything", RAGGED, spread=25),
]

MISTAKES = [
    Mistake(
        "rescales the total for every key",
        "layout",
        {
            "total[i] * shrink[i] + ": "total[i] + ",
            "- top[i] * scale)": "- top[i] * scale)\n                total[i] *= shrink[i]",
        },
    ),
    Mistake("loads the values of step -1", "compile", {"T.max(step - 1, 0)": "(step - 1)"}),
    Mistake(
        "reuses a pipelined tile after its loop",
        "compile",
        {"T.alloc_shared((KEYS, D), T.bfloat16)\n        T.copy(v": "v_tile\n        T.copy(v"},
    ),
    Mistake(
        "never rescales the weighted sum",
        "stale-output",
        {"mixed[i, j] *= shrink[i]": "mixed[i, j] *= T.max(shrink[i], 1)"},
    ),
    Mistake("never rescales the total", "stale-sum", {"total[i] * shrink[i]": "total[i]"}),
    Mistake(
        "masks the padding with 0",
        "padded-keys",
        {"scores[i, j], -T.infinity(T.float32)": "scores[i, j], 0"},
    ),
    Mistake(
        "clears the scores only once",
        "stale-scores",
        {", clear_accum=True": "", "T.clear(total)": "T.clear(total)\n        T.clear(scores)"},
    ),
    Mistake(
        "leaves the scale out of the factor",
        "unscaled-factor",
        {"(shrink[i] - top[i]) * scale": "shrink[i] - top[i]"},
    ),
    Mistake("uses exp2 as if it were exp", "wrong-base", {"LOG2_E * ": ""}),
]
