import runpy

from tilewise.authoring import Mistake
from tilewise.catalog import CONTENT

CASES = runpy.run_path(str(CONTENT / "solutions/rmsnorm/hidden.py"))["CASES"]

MASKED = "T.if_then_else(j < M, tile[i, j] * tile[i, j], 0)"
LOAD = "        T.copy(src[row, 0], tile)\n"
MISTAKES = [
    Mistake("expects zeros past the edge", "uninitialised", {MASKED: "tile[i, j] * tile[i, j]"}),
    Mistake(
        "clears the tile before the copy",
        "copy-padding",
        {
            MASKED: "tile[i, j] * tile[i, j]",
            LOAD: f"        with T.SimtVF(threads=128):\n            T.clear(tile)\n{LOAD}",
        },
    ),
    Mistake("divides by the tile's width", "mean-of-padding", {"/ M": "/ BLOCK_M"}),
    Mistake("copies all of a shorter weight", "copy-extent", {"weight[0], ": "weight, "}),
]
