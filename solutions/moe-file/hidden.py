from tilewise.authoring import Case, Mistake, float16, normal
from tilewise.grading.moe.experts import experts, picks, shares


def backwards(make):
    return lambda rng: dict(reversed(make(rng).items()))


def tokens(count, top_k, among):
    return {
        "x": normal(count, 64),
        "ids": picks(count, top_k, among),
        "scores": shares(count, top_k),
    }


CASES = [
    Case("every token has the same expert", **tokens(3, 1, 1), disk=experts(2, 64, 32)),
    Case("tensors in another order", **tokens(2, 3, 9), disk=backwards(experts(9, 64, 64, 64))),
    Case("a long prompt", **tokens(12, 4, 20), disk=experts(32, 64, 32, dtype=float16)),
]

MISTAKES = [
    Mistake("uses ids as slots", "wrong-slot", {"fused(x, slots,": "fused(x, ids,"}),
    Mistake("stacks in another order", "wrong-slot", {"in slot_of])": "in sorted(slot_of)])"}),
    Mistake("counts elements", "wrong-bytes", {"offset += size": "offset += math.prod(shape)"}),
    Mistake("ignores the types", "wrong-shape", {".view(dtype)": ".view(mx.uint32)"}),
    Mistake("reads with MLX's ints", "wrong-type", {"ids.flatten().tolist()": "ids.flatten()"}),
    Mistake(
        "gives NumPy an MLX type",
        "mlx-type-in-numpy",
        {
            "import math": "import math\nimport numpy as np",
            "dtype.size": "np.dtype(dtype).itemsize",
        },
    ),
    Mistake("flattens the slots", "wrong-shape", {".reshape(ids.shape)": ""}),
]
