import numpy as np

from tilewise.authoring import Case, Suspect, bfloat16, normal, rounded


def oracle(a, b):
    # Tensor cores may truncate as they add, which costs up to two roundings a term.
    return rounded(a @ b.T, bfloat16, roundings=2 * a.shape[1], of=np.abs(a) @ np.abs(b).T)


def case(name, M, N, K):
    return Case(name, a=normal(M, K, dtype=bfloat16), b=normal(N, K, dtype=bfloat16))


CASES = [
    case("whole tiles", 256, 256, 128),
    case("ragged on every side", 131, 264, 328),
    case("far less than a tile", 1, 8, 24),
]


def suspects(step):
    """The answer chooses its own step along K, so each likely one is tried."""

    def product(a, b, columns):
        return a[:, columns] @ b[:, columns].T

    yield Suspect(
        "last-tile-only",
        lambda a, b: product(a, b, slice((a.shape[1] - 1) // step * step, None)),
        "The result is the last step's product alone.",
        "T.gemm adds to its accumulator. Clear that once, before the loop along `K`.",
        line=r"T\.(clear|fill)|clear_accum",
    )
    yield Suspect(
        "dropped-tail",
        lambda a, b: product(a, b, slice(a.shape[1] // step * step)),
        "The columns after the last whole step along `K` are left out.",
        "Count the steps with T.ceildiv. The padding is zeros, which add nothing.",
        line=r"K *//",
    )


SUSPECTS = [suspect for step in (32, 64, 128) for suspect in suspects(step)]
