import numpy as np

from tilewise.authoring import Case, Mistake, bfloat16, choice, normal

CASES = [
    Case(
        name,
        num_topk=topk,
        hidden=hidden,
        results=choice(values, tokens * topk, hidden, dtype=bfloat16),
        row_of_pair=np.arange(tokens * topk, dtype=np.int32)[::-1].reshape(topk, tokens).T,
        weights=normal(tokens, topk, scale=spread, shift=0.5),
    )
    for name, tokens, topk, hidden, values, spread in [
        ("large results that cancel", 5, 8, 328, [-(2.0**20), 2.0**20, 3e3], 1e-3),
        ("weights of both signs", 33, 2, 8, [-3, 0.7, 11], 2),
        ("one wide token with one expert", 1, 1, 1096, [-3, 0.7, 11], 0.1),
    ]
]

MISTAKES = [
    Mistake(
        "holds a whole row in a fragment",
        "layout",
        {"(COLS,)": "(hidden,)", "Parallel(COLS)": "Parallel(hidden)"},
    ),
    Mistake("drops the weights", "unweighted", {"weights[token, rank] * ": ""}),
    Mistake(
        "ignores the permutation",
        "unsorted-rows",
        {"row = row_of_pair[token, rank]": "row = token * num_topk + rank"},
    ),
    Mistake("overwrites the total", "last-expert-only", {"total[j] +=": "total[j] ="}),
    Mistake(
        "adds in bfloat16",
        "precision",
        {"(COLS,), T.float32)": "(COLS,), T.bfloat16)"},
    ),
]
