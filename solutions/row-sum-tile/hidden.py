from tilewise.authoring import Case, Mistake, choice, normal, rows

CASES = [
    Case("one long row", src=normal(1, 1024, shift=1), BLOCK_N=2),
    Case(
        "huge, tiny, tied and zero rows",
        src=rows(
            normal(5, 128, scale=1e30),
            normal(5, 128, scale=1e-30),
            choice([-3], 5, 128),
            choice([0], 4, 128),
        ),
        BLOCK_N=8,
    ),
]

REDUCE = "T.reduce_sum(tile, total, dim=1)"
MISTAKES = [
    Mistake("swaps the arguments", "swapped-reduce", {"(tile, total,": "(total, tile,"}),
    Mistake("assigns the result", "assigned-result", {REDUCE: "total = T.reduce_sum(tile, dim=1)"}),
    Mistake("reduces the other axis", "reduce-shape", {"dim=1": "dim=0"}),
    Mistake(
        "adds in a parallel loop",
        "split-accumulator",
        {
            REDUCE: "T.clear(total)\n"
            "        for i, j in T.Parallel(BLOCK_N, M):\n"
            "            total[i] += tile[i, j]"
        },
    ),
    Mistake("drops the last block", "unwritten", {"T.ceildiv(N, BLOCK_N)": "N // BLOCK_N"}),
    Mistake("always reads the first rows", "same-rows", {"src[row, 0]": "src[0, 0]"}),
    Mistake("reads from row `block`", "block-as-row", {"src[row, 0]": "src[block, 0]"}),
    Mistake("puts the width in the corner", "corner-past-end", {"src[row, 0]": "src[row, M]"}),
    Mistake("gives the corner no column", "index-count", {"src[row, 0]": "src[row]"}),
    Mistake(
        "keeps the reduced axis", "copy-extent", {"fragment((BLOCK_N,)": "fragment((BLOCK_N, 1)"}
    ),
    Mistake("writes axis for dim", "arguments", {"dim=1": "axis=1"}),
]
