from tilewise.authoring import Case, Mistake, normal


def case(name, M, N, ROWS):
    return Case(name, M=M, N=N, ROWS=ROWS, a=normal(M, N), b=normal(M, N, scale=100))


CASES = [
    case("one row for each core", 10, 24, 1),
    case("tiles that fill UB", 64, 1024, 16),
]

MISTAKES = [
    Mistake("forgets vid", "unwritten", {"(2 * cid + vid)": "2 * cid"}),
    Mistake("numbers the cores cid + vid", "unwritten", {"2 * cid + vid": "cid + vid"}),
    Mistake(
        "puts the result last",
        "uninitialised",
        {"add(sum_ub, a_ub, b_ub)": "add(a_ub, b_ub, sum_ub)"},
    ),
    Mistake("loads one row", "short-copy", {"a[row, 0]": "a[row, :]"}),
    Mistake("adds tensors in GM", "wrong-memory", {"add(sum_ub, a_ub, b_ub)": "add(out, a, b)"}),
    Mistake("uses the cube section", "wrong-section", {'Scope("V")': 'Scope("C")'}),
    Mistake(
        "adds in place, with the result last",
        "wrong-tile",
        {"add(sum_ub, a_ub, b_ub)": "add(b_ub, a_ub, a_ub)", "copy(sum_ub": "copy(a_ub"},
    ),
    Mistake("loads into fragments", "wrong-memory", {"alloc_ub": "alloc_fragment"}),
    Mistake(
        "adds tiles with +",
        "tile-arithmetic",
        {"T.tile.add(sum_ub, a_ub, b_ub)": "sum_ub = a_ub + b_ub"},
    ),
    Mistake("gives a corner one index", "index-count", {"a[row, 0]": "a[row]"}),
    Mistake("asks for threads", "trace", {"is_npu=True": "threads=128"}),
]
