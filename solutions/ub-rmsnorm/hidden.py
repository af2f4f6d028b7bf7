from tilewise.authoring import Case, Mistake, bfloat16, normal


def case(name, M, N, ROWS, eps, scale):
    x, weight = normal(M, N, dtype=bfloat16, scale=scale), normal(N, dtype=bfloat16)
    return Case(name, M=M, N=N, ROWS=ROWS, eps=eps, x=x, weight=weight)


CASES = [
    case("a single short row", 1, 16, 8, 1e-6, 2000),
    case("a large eps", 70, 48, 16, 0.25, 0.5),
]

MISTAKES = [
    Mistake(
        "squares in bfloat16", "dtype", {"mul(spare, wide, wide)": "mul(narrow, narrow, narrow)"}
    ),
    Mistake(
        "loads into float32", "dtype", {"T.copy(x[row, 0], narrow)": "T.copy(x[row, 0], wide)"}
    ),
    Mistake("casts one row", "short-copy", {'"CAST_NONE", ROWS * N': '"CAST_NONE", N'}),
    Mistake("truncates", "precision", {"CAST_RINT": "CAST_TRUNC"}),
    Mistake("does not broadcast", "shape", {"mul(wide, wide, spare)": "mul(wide, wide, factor)"}),
    Mistake("sums for the mean", "sum-not-mean", {"1 / N": "1.0"}),
    Mistake("leaves eps out", "no-eps", {"factor, eps": "factor, 0.0"}),
    Mistake(
        "takes T.rsqrt of a tile",
        "tile-arithmetic",
        {"T.tile.rsqrt(factor, factor)": "factor = T.rsqrt(factor)"},
    ),
    Mistake(
        "divides a number by a tile", "trace", {"rsqrt(factor, factor)": "div(factor, 1.0, factor)"}
    ),
]
