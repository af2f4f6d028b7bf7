import numpy as np

from tilewise.authoring import Case, Mistake, float16, normal

CASES = [
    Case(
        name,
        x=normal(tokens, width, dtype=float16),
        places=lambda rng, n=tokens, k=top_k: rng.permutation(n * k).astype(np.int32).reshape(n, k),
        tokens=tokens,
        width=width,
        top_k=top_k,
        blocks=blocks,
    )
    for name, tokens, width, top_k, blocks in [
        ("one token of one number", 1, 1, 8, 3),
        ("one choice each", 37, 1023, 1, 4),
    ]
]

MISTAKES = [
    Mistake(
        "reads `places` down its columns",
        "transposed-places",
        {"token * top_k + choice": "choice * tokens + token"},
    ),
    Mistake("forgets the row's length", "race", {"token * top_k + choice": "token + choice"}),
    Mistake("ignores the width", "out-of-bounds", {", valid_shape=[1, width]": ""}),
    Mistake(
        "indexes the pointer",
        "pointer-index",
        {"pto.load(places, token * top_k + choice)": "places[token, choice]"},
    ),
    Mistake(
        "loads by row and column", "pointer-index", {"token * top_k + choice": "[token, choice]"}
    ),
    Mistake("keeps a float32 tile", "dtype", {"dtype=pto.f16": "dtype=pto.f32"}),
]
