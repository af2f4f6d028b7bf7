import runpy

from tilewise.authoring import Mistake
from tilewise.catalog import CONTENT

groups = runpy.run_path(str(CONTENT / "exercises/grouped-swiglu/cases.py"))["groups"]
CASES = [
    groups("many groups in one tile", [1, 1, 0, 2, 1, 0, 0, 3, 1], 40, 24),
    groups("the first expert has everything", [257, 0, 0], 64, 64),
    groups("activations too large for float16", [31, 1, 33, 1], 136, 72, scale=1000),
]

MISTAKES = [
    Mistake("stores the whole tile", "race", {"if top + i < end:": "if True:"}),
    Mistake(
        "rounds the number of tiles down",
        "unwritten",
        {"T.ceildiv(end - start, ROWS)": "(end - start) // ROWS"},
    ),
    Mistake("always takes expert 0", "one-expert", {"gate_up[expert,": "gate_up[0,"}),
    Mistake("loads the gate twice", "gate-twice", {"inner + left": "left"}),
    Mistake(
        "gates with up",
        "swapped-gate",
        {
            "gate[i, j] / (1 + T.exp(-gate[i, j]))": "up[i, j] / (1 + T.exp(-up[i, j]))",
            "silu * up[": "silu * gate[",
        },
    ),
]
