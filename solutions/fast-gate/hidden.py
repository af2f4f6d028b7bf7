import numpy as np

from tilewise.authoring import Case, Mistake, choice, normal, rows


def extremes(length):
    return rows(
        lambda rng: np.sort(normal(1, length, shift=-300)(rng), axis=1),
        choice([0.0, -0.0, -np.inf], 2, length),
        choice([-1, 0.5, 2] + [-np.inf] * 20, 2, length),
        choice([-10_000] + [-np.inf] * 20, 1, length),
        choice([-np.inf], 1, length),
        normal(2, length, scale=2000),
        normal(1, length, scale=1e-6, shift=1),
        normal(1, length, scale=1e-30),
    )


CASES = [
    Case("extreme and tied scores", num_experts=256, num_topk=8, scores=extremes(256)),
    Case("extreme and tied ragged rows", num_experts=70, num_topk=32, scores=extremes(70)),
    Case("a single token", num_experts=5, num_topk=3, scores=normal(1, 5, shift=-10_000)),
]

MIRROR = "T.int32(-(2**31)) - bits"
MISTAKES = [
    Mistake(
        "takes a key for its score",
        "key-as-score",
        {
            "score = T.reinterpret(mirrored(key)": "score = T.reinterpret(key",
            "run[i] == score": "mirrored(T.reinterpret(run[i], T.int32)) == key",
        },
    ),
    Mistake("compares raw bits", "raw-bits", {MIRROR: "bits"}),
    Mistake(
        "tells the zeros apart",
        "signed-zero",
        {
            MIRROR: "bits ^ 0x7FFFFFFF",
            "run[i] == score": "T.reinterpret(run[i], T.int32) == mirrored(key)",
        },
    ),
    Mistake(
        "gives the spare lanes the last winner",
        "spare-lanes",
        {
            "share = T.if_then_else(lane < num_topk, T.exp(score - best), 0.0)": (
                "share = T.exp(T.shfl_sync(score, T.min(lane, num_topk - 1)) - best)"
            )
        },
    ),
    Mistake("sums every lane", "zero-slots", {"best), 0.0": "best), T.exp(-best)"}),
    Mistake("subtracts no maximum", "unstable-softmax", {"score - best": "score"}),
    Mistake(
        "forgets wholly masked tokens", "all-masked", {"best > -T.infinity(T.float32)": "True"}
    ),
]
