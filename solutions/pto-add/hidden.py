from tilewise.authoring import Case, Mistake, normal

CASES = [
    Case(
        "more blocks than the chip has", x=normal(400, 64), y=normal(400, 64), rows=400, blocks=25
    ),
]

MISTAKES = [
    Mistake(
        "gives both vector cores the same rows", "unwritten", {" + pto.get_subblock_idx()": ""}
    ),
    Mistake("is in the cube section", "wrong-section", {'"vector"': '"cube"'}),
    Mistake("stores an operand", "wrong-tile", {"store(x_tile": "store(y_tile"}),
    Mistake("uses the older spelling", "older-ptodsl", {"pto.tile.load": "pto.load"}),
    Mistake("counts strides in bytes", "out-of-bounds", {"[64, 1]": "[256, 4]"}),
    Mistake(
        "stores as T.tile would", "operand-order", {"(x_tile, out_part)": "(out_part, x_tile)"}
    ),
]
