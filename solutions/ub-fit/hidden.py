from tilewise.authoring import Case, Mistake, normal


def case(name, M, N):
    return Case(name, M=M, N=N, a=normal(M, N), b=normal(M, N, scale=100))


CASES = [
    case("a single row", 1, 4096),
    case("the shortest rows", 24_000, 8),
    case("rows of a third of UB", 8, 16_384),
]

MISTAKES = [
    Mistake("counts elements as bytes", "overflow", {"(2 * N * 4)": "(2 * N)"}),
    Mistake(
        "takes one row at a time", "too-slow", {"min(196_608 // (2 * N * 4), (M + 1) // 2)": "1"}
    ),
    Mistake("launches more blocks", "contract", {"T.Kernel(1,": "T.Kernel(2,"}),
    Mistake("leaves room for three tiles", "trace", {"(2 * N * 4)": "(3 * N * 4)"}),
]
