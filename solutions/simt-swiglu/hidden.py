import runpy

from tilewise.authoring import Mistake
from tilewise.catalog import CONTENT

CASES = runpy.run_path(str(CONTENT / "solutions/swiglu/hidden.py"))["CASES"]

MISTAKES = [
    Mistake("leaves out the region", "outside-region", {"with T.SimtVF(threads=128):": "if True:"}),
    Mistake(
        "gives T.Kernel threads",
        "kernel-threads",
        {"BLOCK_N)) as block": "BLOCK_N), threads=128) as block"},
    ),
    Mistake(
        "expects the copy to widen",
        "dtype",
        {"T.bfloat16)\n        up_ub": "T.float32)\n        up_ub"},
    ),
    Mistake("forgets a copy", "uninitialised", {"        T.copy(up[start], up_ub)\n": ""}),
    Mistake("indexes the tile as the tensor", "overrun", {"gate_ub[i]": "gate_ub[start + i]"}),
    Mistake(
        "does not widen the gate", "precision", {"T.cast(gate_ub[i], T.float32)": "gate_ub[i]"}
    ),
]
