import numpy as np

from tilewise.authoring import Case, Mistake, choice, float32, normal, rows

HIGHEST = float(np.finfo(float32).max)


def extremes(length):
    return rows(
        lambda rng: np.sort(normal(1, length)(rng), axis=1),
        lambda rng: -np.sort(normal(1, length)(rng), axis=1),
        choice([-HIGHEST], 1, length),
        choice([-HIGHEST, 0, HIGHEST], 2, length),
        choice([1] + [0] * 200, 2, length),
        choice([0.0, -0.0, -1], 2, length),
        normal(2, length, scale=1e-30),
    )


CASES = [
    Case("fewer experts than lanes", num_experts=5, num_topk=5, scores=extremes(5)),
    Case("extreme and tied ragged rows", num_experts=70, num_topk=32, scores=extremes(70)),
    Case("the most experts allowed", num_experts=512, num_topk=3, scores=extremes(512)),
]

MIRROR = "T.int32(-(2**31)) - bits"
MISTAKES = [
    Mistake(
        "stores the first of two twins twice",
        "repeated-twin",
        {"T.clz(starts << (31 - lane))": "0"},
    ),
    Mistake("lets every tied lane win", "struck-ties", {" & (votes & lower_lanes == 0)": ""}),
    Mistake("compares raw bits", "raw-bits", {MIRROR: "bits"}),
    Mistake("tells the zeros apart", "signed-zero", {MIRROR: "bits ^ 0x7FFFFFFF"}),
    Mistake(
        "deals the experts in turn",
        "lowest-lane",
        {
            "4 if size % 4 == 0 else 1": "1",
            "start + part * width + i]": "start // size + part * 32]",
            "lane * size + i < num_experts": "i * 32 + lane < num_experts",
            "owner * size + place": "place * 32 + owner",
        },
    ),
    Mistake("pads with zeros", "padding", {"lane * size + i < num_experts": "True"}),
    Mistake(
        "rounds the blocks down",
        "unwritten",
        {"T.ceildiv(num_tokens, WARPS)": "T.max(1, num_tokens // WARPS)"},
    ),
]
