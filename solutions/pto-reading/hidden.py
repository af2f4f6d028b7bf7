from tilewise.authoring import Case, Mistake, normal

CASES = [Case("more cores than rows", x=normal(3, 1024, scale=10), rows=3, blocks=5)]

MISTAKES = [
    Mistake("divides the other way", "operand-order", {"div(a, b, a)": "div(b, a, a)"}),
    Mistake("misses the second offset", "wrong-partition", {"[row, 512]": "[row, 0]"}),
    Mistake("misses the s of tmuls", "not-a-tile", {"muls": "mul"}),
    Mistake("copies a name from the listing", "undefined-name", {"pto.tile.muls": "pto.tmuls"}),
]
