from tilewise.authoring import Case, Mistake, normal

CASES = [
    Case("a single score", M=1, N=1, ROWS=8, scores=normal(1, 1, shift=-9000)),
    Case("long rows, widely spread", M=35, N=601, ROWS=16, scores=normal(35, 601, scale=2000)),
]

MISTAKES = [
    Mistake("pads with zeros", "padding", {', pad_value=-T.infinity("float32")': ""}),
    Mistake("does not subtract", "unshifted", {"T.tile.sub(tile, tile, spread)": "pass"}),
    Mistake("has no barriers", "hazard", {'T.pipe_barrier("v")': "pass"}),
    Mistake("lets broadcast guess", "wrong-values", {", axis=1": ""}),
    Mistake("gives exp no result", "trace", {"exp(tile, tile)": "exp(tile)"}),
]
