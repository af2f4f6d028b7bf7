from tilewise.authoring import Case, Mistake, bfloat16, choice, normal

CASES = [
    Case(
        "an image one pixel wide",
        image=normal(35, 1, 1, dtype=bfloat16),
        filters=normal(3, 9, dtype=bfloat16),
        BLOCK_M=32,
        BLOCK_N=32,
        BLOCK_K=64,
    ),
    Case(
        "a few very bright pixels",
        image=choice([0] * 9 + [9984], 7, 13, 5, dtype=bfloat16),
        filters=choice([-1, 0, 1], 40, 45, dtype=bfloat16),
        BLOCK_M=64,
        BLOCK_N=32,
        BLOCK_K=32,
    ),
]

MISTAKES = [
    Mistake(
        "divides by the height",
        "height-for-width",
        {"pixel // W, pixel % W": "pixel // H, pixel % H"},
    ),
    Mistake("does not centre the patch", "off-centre", {"dy - 1": "dy", "dx - 1": "dx"}),
    Mistake("swaps dy and dx", "transposed-filter", {"dy, dx =": "dx, dy ="}),
    Mistake("takes PyTorch's order", "channels-first", {"k // C, k % C": "k % 9, k // 9"}),
    Mistake(
        "drops the last pixels", "unwritten", {"T.ceildiv(H * W, BLOCK_M)": "H * W // BLOCK_M"}
    ),
]
