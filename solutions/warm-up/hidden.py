from tilewise.authoring import Case, Mistake, normal

CASES = [Case("huge values", x=normal(1024, scale=1e30), BLOCK_N=128)]

MISTAKES = [
    Mistake("reads block 0's tile", "missing-offset", {"x[start + i]": "x[i]"}),
    Mistake("copies", "not-doubled", {"2 * x": "x"}),
    Mistake("every block writes the first tile", "race", {"out[start + i]": "out[i]"}),
    Mistake("adds the block's number", "unscaled-block", {"x[start + i]": "x[block + i]"}),
    Mistake("doubles the whole tensor", "tile-arithmetic", {"x[start + i]": "x"}),
    Mistake("indexes with round brackets", "arguments", {"x[start + i]": "x(start + i)"}),
]
