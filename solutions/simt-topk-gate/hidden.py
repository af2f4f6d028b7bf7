import runpy

from tilewise.authoring import Mistake
from tilewise.catalog import CONTENT

CASES = runpy.run_path(str(CONTENT / "solutions/topk-gate/hidden.py"))["CASES"]

LOAD = "T.if_then_else(e < num_experts, scores_ub[t, e], lowest)"
MISTAKES = [
    Mistake("does not mask the row", "uninitialised", {LOAD: "scores_ub[t, e]"}),
    Mistake("masks with zeros", "padding", {"scores_ub[t, e], lowest": "scores_ub[t, e], 0"}),
    Mistake(
        "keeps the picks as int32",
        "dtype",
        {"alloc_shared((TOKENS, num_topk), T.int64)": "alloc_shared((TOKENS, num_topk), T.int32)"},
    ),
]
