from tilewise.authoring import Mistake
from tilewise.grading.moe.authoring import public_cases

staged = public_cases(__file__).staged
CASES = [
    staged("one expert for each of several tokens", 5, 1, 128, 64),
    staged("as many tokens as picks, and square matrices", 4, 4, 64, 64),
    staged("eight picks", 3, 8, 256, 128),
]

MISTAKES = [
    Mistake("tiles the tokens", "tokens-in-turn", {"repeat(x, K, axis=0)": "tile(x, (K, 1))"}),
    Mistake(
        "gates with up",
        "swapped-gate",
        {'"gate_proj", rows)) * project("up_proj"': '"up_proj", rows)) * project("gate_proj"'},
    ),
    Mistake("gives the rows no batch axis", "one-expert", {"[:, None, :]": ""}),
    Mistake("uses a sigmoid", "sigmoid-only", {"nn.silu": "mx.sigmoid"}),
    Mistake("ignores the scores", "unweighted", {" * scores[..., None]": ""}),
    Mistake("averages", "averaged", {".sum(": ".mean("}),
    Mistake(
        "unpacks the weights",
        "unpacks-weights",
        {"mx.quantized_matmul(rows, *packed, transpose=True,": "rows @ mx.dequantize(*packed,"}
        | {"bits=bits)": "bits=bits).swapaxes(1, 2)"},
    ),
    Mistake(
        "leaves the packing out", "packing-not-given", {", group_size=group_size, bits=bits": ""}
    ),
    Mistake("repeats with no axis", "flattened", {"K, axis=0)": "K)"}),
    Mistake(
        "gives the scores no last axis", "axes-from-the-right", {"scores[..., None]": "scores"}
    ),
]
