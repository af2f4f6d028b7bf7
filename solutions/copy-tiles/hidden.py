from tilewise.authoring import Case, Mistake, choice, normal

CASES = [
    Case("a single tile", src=normal(64), BLOCK_N=64),
    Case("huge values", src=normal(2048, scale=1e30), BLOCK_N=256),
    Case("tiny and repeated values", src=choice([0, 1e-30, -1e-30], 2048), BLOCK_N=256),
    Case("large tiles", src=normal(37 * 1024), BLOCK_N=1024),
]

MISTAKES = [
    Mistake("reads block 0's tile", "missing-offset", {"src[start]": "src[0]"}),
    Mistake("reads from the block's number", "unscaled-block", {"src[start]": "src[block]"}),
    Mistake("starts at the block's number", "unwritten", {"block * BLOCK_N": "block"}),
    Mistake(
        "loops over tiles with T.Parallel",
        "no-kernel",
        {
            "with T.Kernel(N // BLOCK_N, threads=128) as block": (
                "for block in T.Parallel(N // BLOCK_N)"
            )
        },
    ),
    Mistake(
        "copies from corner to corner",
        "short-copy",
        {"T.copy(src[start], tile)\n        T.copy(tile,": "T.copy(src[start],"},
    ),
    Mistake(
        "puts the destination first", "input-changed", {"src[start], tile": "tile, src[start]"}
    ),
    Mistake("gives no corner", "copy-extent", {"src[start]": "src"}),
    Mistake("launches BLOCK_N blocks", "unwritten", {"N // BLOCK_N": "BLOCK_N"}),
    Mistake("counts blocks with /", "arguments", {"N // BLOCK_N": "N / BLOCK_N"}),
    Mistake("does not name the block", "unnamed-block", {" as block": ""}),
    Mistake("gives the threads as a count", "unpacking", {"threads=128": "128"}),
    Mistake(
        "stores a tile with =", "tile-arithmetic", {"T.copy(tile, out[start])": "out[start] = tile"}
    ),
    Mistake("leaves the tile's type out", "arguments", {"(BLOCK_N,), T.float32": "(BLOCK_N,)"}),
    Mistake("loops over T.Kernel", "no-kernel", {"with T": "for block in T", " as block": ""}),
]
