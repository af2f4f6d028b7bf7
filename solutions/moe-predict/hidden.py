from tilewise.authoring import Mistake
from tilewise.grading.moe.authoring import public_cases

clear_case = public_cases(__file__).clear_case
CASES = [
    clear_case("a single guess", 2, 32, 1),
    clear_case("every expert is guessed", 4, 12, 12),
    clear_case("a state so small that eps matters", 4, 32, 16, scale=0.02, eps=0.01),
    clear_case("a long prompt", 40, 16, 10, scale=30),
]

NORM = "mx.fast.rms_norm(hidden, norm_weight, eps)"
MISTAKES = [
    Mistake("sorts upwards", "worst-experts", {"(-logits": "(logits"}),
    Mistake(
        "leaves the weights out", "no-norm-weight", {NORM: NORM.replace("norm_weight", "None")}
    ),
    Mistake("only applies the weights", "no-norm", {NORM: "(hidden * norm_weight)"}),
    Mistake("averages", "averages-tokens", {".max(": ".mean("}),
    Mistake("uses the last token", "last-token-only", {".max(axis=0)": "[-1]"}),
    Mistake("returns a list", "not-lazy", {"[:count]": "[:count].tolist()"}),
    Mistake(
        "drops the axis of the mean",
        "axes-from-the-right",
        {NORM: "(hidden * mx.rsqrt(mx.mean(hidden**2, axis=-1) + eps) * norm_weight)"},
    ),
    Mistake("takes each token's maximum", "wrong-shape", {"axis=0": "axis=1"}),
]
