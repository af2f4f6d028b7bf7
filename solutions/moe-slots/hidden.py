from tilewise.authoring import Mistake
from tilewise.grading.moe.authoring import InEngine, public_cases

pooled = public_cases(__file__).pooled
CASES = [
    pooled("a pool of one row", 3, 1, 1),
    pooled("square matrices", 4, 4, 9, 64, 64),
    pooled("a long prompt", 12, 8, 32),
    InEngine("a small model, with other weights", rows=[2, 5]),
]

MISTAKES = [
    Mistake("gives x too few axes", "too-few-axes", {"x[:, None, None, :]": "x[:, None, :]"}),
    Mistake("squeezes every axis", "lost-axis", {"squeeze(-2)": "squeeze()"}),
    Mistake("leaves silu out", "no-activation", {"nn.silu(": "("}),
    Mistake("sums over the wrong axis", "wrong-shape", {".sum(axis=-2)": ".sum(axis=-1)"}),
    Mistake(
        "gathers from a copy",
        "copies-experts",
        {'"],\n': '"][slots],\n', "=slots,": "=mx.arange(slots.size).reshape(slots.shape),"},
    ),
    Mistake(
        "stages the experts",
        "copies-experts",
        {"gather_qmm": "quantized_matmul", '"],\n': '"][slots],\n', "rhs_indices=slots,": ""},
    ),
    Mistake("gives the slots no name", "no-rhs-indices", {"rhs_indices=slots": "slots"}),
]
