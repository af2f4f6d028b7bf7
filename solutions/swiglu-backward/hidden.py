from tilewise.authoring import Case, Mistake, bfloat16, choice, normal


def inputs(gate, count, scale=1):
    others = normal(count, dtype=bfloat16, scale=scale)
    return {"gate": gate, "up": others, "d_out": others}


EDGES = [0, 1e-20, -1.28125, 17, -17, 45, -45, 88, -88, 89, -89, 1e4, -1e4]
CASES = [
    Case("a single element", **inputs(normal(1, dtype=bfloat16), 1), BLOCK_N=1024),
    Case(
        "gates wholly below -200",
        **inputs(normal(100, dtype=bfloat16, shift=-300), 100),
        BLOCK_N=32,
    ),
    Case(
        "zero, tiny, huge and tied gates",
        **inputs(choice(EDGES, 2048, dtype=bfloat16), 2048, scale=2000),
        BLOCK_N=256,
    ),
    Case(
        "one element too many",
        **inputs(normal(16513, dtype=bfloat16, scale=5), 16513),
        BLOCK_N=128,
    ),
]

MISTAKES = [
    Mistake(
        "differentiates the sigmoid with exp",
        "overflow",
        {"g * s * (1 - s)": "g * T.exp(-g) * s * s"},
    ),
    Mistake(
        "takes the sigmoid in bfloat16",
        "precision",
        {"T.sigmoid(g)": "T.cast(T.sigmoid(gate[start + i]), T.float32)"},
    ),
    Mistake("forgets d_out", "missing-factor", {"d * u * slope": "u * slope"}),
    Mistake("forgets the product rule", "missing-term", {"s + g * s": "g * s"}),
    Mistake("swaps the outputs", "swapped-outputs", {"return d_gate, d_up": "return d_up, d_gate"}),
    Mistake("stores both in one output", "unwritten", {"d_up[start + i]": "d_gate[start + i]"}),
    Mistake(
        "uses a tensor for its element", "tile-arithmetic", {"T.sigmoid(g)": "T.sigmoid(gate)"}
    ),
    Mistake("leaves out a *", "arguments", {"s * (1 - s)": "s(1 - s)"}),
]
