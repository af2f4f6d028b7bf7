from tilewise.authoring import Case, Mistake, float16, normal


def case(name, M, N, K, BLOCK, DEPTH, scale):
    x, w = normal(M, K, dtype=float16, scale=scale), normal(K, N, dtype=float16, scale=K**-0.5)
    return Case(name, M=M, N=N, K=K, BLOCK=BLOCK, DEPTH=DEPTH, x=x, w=w)


CASES = [
    case("a single token", 1, 33, 5, 16, 16, 1),
    case("the largest tiles", 130, 200, 300, 128, 128, 5),
]

MISTAKES = [
    Mistake("never clears L0C", "uninitialised", {", init=step == 0": ""}),
    Mistake("clears at every step", "last-tile-only", {"init=step == 0": "init=True"}),
    Mistake("drops the end of K", "dropped-tail", {"T.ceildiv(K, DEPTH)": "K // DEPTH"}),
    Mistake("accumulates in float16", "dtype", {'BLOCK), "float32"': 'BLOCK), "float16"'}),
    Mistake("uses the vector section", "wrong-section", {'Scope("C")': 'Scope("V")'}),
    Mistake("loads into UB", "wrong-section", {"alloc_L1": "alloc_ub"}),
    Mistake("launches a grid", "trace", {") * across, is_npu": "), across, is_npu"}),
    Mistake(
        "fills L0C with zeros", "wrong-memory", {"T.gemm_v0(": "T.tile.fill(total, 0); T.gemm_v0("}
    ),
    Mistake(
        "names only the block",
        "unpacking",
        {"as (cid, _)": "as cid", "(N + BLOCK - 1) // BLOCK": "T.ceildiv(N, BLOCK)"},
    ),
    Mistake(
        "takes divmod of cid",
        "python-on-kernel-value",
        {"cid // across *": "divmod(cid, across)[0] *"},
    ),
]
