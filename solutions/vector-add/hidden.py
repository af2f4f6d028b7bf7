from tilewise.authoring import Case, Mistake, bfloat16, choice, float32, normal

HUGE = normal(66049, dtype=bfloat16, scale=1e30)
TIED = choice([-1e-20, 0, 1e-20], 100)
CASES = [
    Case("a single element", a=normal(1), b=normal(1), BLOCK_N=1024, dtype=float32),
    Case("tiny values that cancel", a=TIED, b=TIED, BLOCK_N=32, dtype=float32),
    Case("huge values, one past a tile", a=HUGE, b=HUGE, BLOCK_N=256, dtype=bfloat16),
]

ADD = "a_tile[i] += b_tile[i]"
LOOP = f"for i in T.Parallel(BLOCK_N):\n            {ADD}"
STORE = "T.copy(a_tile, out[start])"
MISTAKES = [
    Mistake("adds whole fragments", "tile-arithmetic", {LOOP: "a_tile = a_tile + b_tile"}),
    Mistake(
        "copies a sum",
        "copy-of-expression",
        {LOOP: "", STORE: "T.copy(a_tile + b_tile, out[start])"},
    ),
    Mistake("reads block 0's tile of b", "missing-offset", {"b[start]": "b[0]"}),
    Mistake("adds a to itself", "one-input", {"b[start]": "a[start]"}),
    Mistake("rounds the block count down", "unwritten", {"T.ceildiv(N, BLOCK_N)": "N // BLOCK_N"}),
    Mistake(
        "adds into an empty output",
        "uninitialised",
        {ADD: "out[start + i] += a_tile[i] + b_tile[i]", STORE: ""},
    ),
    Mistake("indexes the tiles like tensors", "layout", {"tile[i]": "tile[start + i]"}),
    Mistake("copies out inside the loop", "nested-parallel", {STORE: f"    {STORE}"}),
    Mistake(
        "gives T.Parallel a start and a stop",
        "unpacking",
        {"Parallel(BLOCK_N)": "Parallel(start, start + BLOCK_N)"},
    ),
    Mistake(
        "assigns to the output's name",
        "name-for-element",
        {ADD: "out = a_tile[i] + b_tile[i]", STORE: ""},
    ),
]
