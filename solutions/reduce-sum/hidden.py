import numpy as np

from tilewise.authoring import Case, Mistake, choice, float32, normal, rows

LARGE = {"BLOCK_N": 2, "BLOCK_M": 128}
CASES = [
    Case("a single element", src=normal(1, 1), BLOCK_N=4, BLOCK_M=64),
    Case("one value at each row's end", src=np.eye(9, 1003, 994, float32) / 3, **LARGE),
    Case(
        "huge, tiny and tied rows",
        src=rows(normal(3, 1003, scale=1e30), normal(3, 1003, scale=1e-30), choice([-3], 3, 1003)),
        **LARGE,
    ),
]

MISTAKES = [
    Mistake("overwrites the sums in each step", "last-tile-only", {", clear=False": ""}),
    Mistake("never clears the sums", "uninitialised", {"        T.clear(total)\n": ""}),
    Mistake("drops the ragged tile", "dropped-tail", {"T.ceildiv(M, BLOCK_M)": "M // BLOCK_M"}),
    Mistake("takes the step for a column", "step-as-column", {"step * BLOCK_M": "step"}),
    Mistake("never moves along the row", "same-tile", {"step * BLOCK_M": "0"}),
    Mistake("walks the row in parallel", "nested-parallel", {"T.serial": "T.Parallel"}),
    Mistake("assigns T.fill", "assigned-result", {"T.clear(total)": "total = T.fill(total, 0)"}),
    Mistake("takes BLOCK_M steps", "size-as-count", {"T.ceildiv(M, BLOCK_M)": "BLOCK_M"}),
    Mistake("assigns 0 to the sums' name", "name-for-element", {"T.clear(total)": "total = 0"}),
    Mistake("assigns 0 to a slice", "slice-store", {"T.clear(total)": "total[:] = 0"}),
    Mistake("calls a method of the sums", "buffer-method", {"T.clear(total)": "total.fill(0)"}),
]
