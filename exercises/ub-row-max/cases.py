import numpy as np

from tilewise.authoring import Case, Suspect, choice, exact, float32, normal, rows


def oracle(M, N, ROWS, scores):
    return exact(scores.max(axis=1), float32)


CASES = [
    Case("32 experts", M=16, N=32, ROWS=8, scores=normal(16, 32)),
    Case(
        "some rows wholly negative",
        M=21,
        N=6,
        ROWS=8,
        scores=rows(normal(9, 6), normal(12, 6, shift=-10)),
    ),
    Case(
        "experts that are barred",
        M=21,
        N=6,
        ROWS=8,
        scores=choice([-np.inf, -np.inf, -np.inf, -3e38], 21, 6),
    ),
]

SUSPECTS = [
    Suspect(
        "padding",
        lambda M, N, ROWS, scores: scores.max(axis=1, initial=0),
        "No result is below 0: the zeros that pad the tile win in every negative row.",
        "Give this copy a `pad_value` that can never beat a score.",
        line=r"T\.copy\(\s*scores",
    ),
    *(
        Suspect(
            "finite-padding",
            lambda M, N, ROWS, scores, pad=pad: scores.max(axis=1, initial=pad),
            "The padding is very low, but it still wins in a row whose scores are lower.",
            "Only one value loses to every score, `-inf` included.",
            line="pad_value",
        )
        for pad in (-1e4, -65504, -1e6, -1e9, -1e10, -1e20, -1e30, -1e38)
    ),
]
