from tilewise.authoring import Mistake
from tilewise.grading.moe.authoring import public_cases

matrix = public_cases(__file__).matrix
CASES = [
    matrix("two bits", (5, 128), 32, 2),
    matrix("one group to a row", (7, 128), 128, 4),
    matrix("three leading axes", (2, 3, 5, 192), 64, 4),
    matrix("long rows of eight bits", (9, 1024), 128, 8),
]

MISTAKES = [
    Mistake("starts from the top bits", "high-bits-first", {"mx.uint32)": "mx.uint32)[::-1]"}),
    Mistake("does not mask", "no-mask", {" & (2**bits - 1)": ""}),
    Mistake("leaves the bias out", "no-bias", {" + biases[..., None]": ""}),
    Mistake(
        "puts the new axis before the words",
        "words-interleaved",
        {"weight[..., None] >> shifts": "weight[..., None, :] >> shifts[:, None]"},
    ),
    Mistake("masks with bits", "bits-as-mask", {"(2**bits - 1)": "bits"}),
    Mistake("shifts by places", "shifts-by-one", {"0, 32, bits,": "32 // bits,"}),
    Mistake("assumes four bits", "four-bit-mask", {"(2**bits - 1)": "15"}),
    Mistake(
        "has MLX do it",
        "withheld",
        {"values.flatten(-2)": "mx.dequantize(weight, scales, biases, group_size, bits)"},
    ),
    Mistake(
        "gives the scales no last axis", "axes-from-the-right", {"scales[..., None]": "scales"}
    ),
    Mistake("allows one leading axis", "wrong-shape", {"flatten(-2)": "reshape(len(weight), -1)"}),
]
