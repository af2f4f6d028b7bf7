from tilewise.authoring import Case, Mistake, bfloat16, choice, normal


def narrow(count, **spread):
    return normal(count, dtype=bfloat16, **spread)


EDGES = choice([0, 1e-20, -1e-20, 20, -20, 88, -88, 89, -89, 1e4, -1e4], 2048, dtype=bfloat16)
CASES = [
    Case("a single element", gate=narrow(1), up=narrow(1), BLOCK_N=1024),
    Case("gates wholly below -200", gate=narrow(100, shift=-300), up=narrow(100), BLOCK_N=32),
    Case("zero, tiny, huge and tied gates", gate=EDGES, up=narrow(2048, scale=2000), BLOCK_N=256),
    Case("one element too many", gate=narrow(16513, scale=5), up=narrow(16513), BLOCK_N=128),
]

MISTAKES = [
    Mistake(
        "calculates in bfloat16",
        "precision",
        {
            "T.cast(gate[start + i], T.float32)": "gate[start + i]",
            "T.cast(up[start + i], T.float32)": "up[start + i]",
        },
    ),
    Mistake(
        "rounds before the last product",
        "precision",
        {"g * T.sigmoid(g) * u": "T.cast(g * T.sigmoid(g), T.bfloat16) * u"},
    ),
    Mistake("leaves out the gate", "missing-factor", {"g * T.sigmoid(g)": "T.sigmoid(g)"}),
    Mistake("gates with up", "swapped-inputs", {"T.sigmoid(g)": "T.sigmoid(u)"}),
    Mistake("drops the minus sign", "flipped-sigmoid", {"* T.sigmoid(g)": "/ (1 + T.exp(g))"}),
    Mistake("divides inf by inf", "overflow", {"T.sigmoid(g)": "(T.exp(g) / (1 + T.exp(g)))"}),
    Mistake("calls PyTorch's method", "uses-torch", {"T.sigmoid(g)": "gate.sigmoid()"}),
    Mistake(
        "puts the type first in a cast",
        "arguments",
        {"(gate[start + i], T.float32)": "(T.float32, gate[start + i])"},
    ),
    Mistake("leaves off the T.", "undefined-name", {"T.sigmoid": "sigmoid"}),
]
