from tilewise.authoring import Case, Mistake, normal

CASES = [
    Case("a single score", M=1, N=1, ROWS=8, scores=normal(1, 1, shift=-5)),
    Case("long ragged rows", M=37, N=1001, ROWS=16, scores=normal(37, 1001, shift=-1e6, scale=1e3)),
]

MISTAKES = [
    Mistake("pads with zeros", "padding", {', pad_value=-T.infinity("float32")': ""}),
    Mistake("pads with a large number", "finite-padding", {'-T.infinity("float32")': "-1e30"}),
    Mistake("reduces the columns", "shape", {"dim=-1": "dim=0"}),
    Mistake("keeps the width", "misaligned", {"(N + 7) // 8 * 8": "N"}),
    Mistake("looks for the reduction in T.tile", "trace", {"T.reduce_max": "T.tile.reduce_max"}),
]
