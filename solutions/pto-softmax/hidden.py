from tilewise.authoring import Case, Mistake, normal

CASES = [
    Case("a single score", scores=normal(1, 1), rows=1, columns=1, blocks=3),
    Case("the longest rows", scores=normal(35, 512, scale=30), rows=35, columns=512, blocks=1),
    Case("the lowest scores", scores=normal(9, 7, shift=-10_000), rows=9, columns=7, blocks=2),
]

EXP = "            pto.tile.exp(tile, tile)\n"
SUM = "            pto.tile.rowsum(tile, per_row)\n"
MISTAKES = [
    Mistake("does not shift", "unstable", {"pto.tile.rowexpandsub(tile, per_row, tile)": ""}),
    Mistake("sums before exp", "summed-too-early", {EXP + SUM: SUM + EXP}),
    Mistake("makes the column row-major", "misaligned", {', blayout="ColMajor"': ""}),
    Mistake("leaves the column its full height", "valid-shape", {"valid_shape=[height, 1], ": ""}),
    Mistake("subtracts a column from a tile", "layout", {"rowexpandsub": "sub"}),
    Mistake("makes every column valid", "out-of-bounds", {"[height, columns]": "[height, 512]"}),
]
