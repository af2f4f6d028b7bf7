from tilewise.authoring import Case, Suspect, exact, float32, normal


def oracle(M, N, ROWS, a, b):
    return exact(a + b, float32)


def case(name, M, N, ROWS):
    return Case(name, M=M, N=N, ROWS=ROWS, a=normal(M, N), b=normal(M, N))


CASES = [
    case("one block", 4, 8, 2),
    case("three blocks", 12, 8, 2),
    case("tokens of 1,024", 32, 1024, 4),
]

SUSPECTS = [
    Suspect(
        "wrong-tile",
        lambda M, N, ROWS, a, b, copied=copied: (a, b)[copied],
        f"`out` is a copy of `{'ab'[copied]}`: the tile that you store never receives the sum.",
        "The result is the first argument of `T.tile.add`. Store that tile.",
        line=r"tile\.add",
    )
    for copied in (0, 1)
]
