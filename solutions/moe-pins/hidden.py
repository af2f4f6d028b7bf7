from tilewise.authoring import Case, Mistake
from tilewise.grading.moe.authoring import routing

CASES = [
    Case("no pins", history=[1, 2, 2], count=0),
    Case("no history", history=[], count=3),
    Case("all used once", history=lambda rng: rng.permutation(40).tolist(), count=7),
    Case("other prompts", trace=routing(40, 5, hidden=True), count=64),
]

MISTAKES = [
    Mistake("pins the rarest", "not-most-used", {"-uses[key]": "uses[key]"}),
    Mistake("ties go by appearance", "tie-order", {"(-uses[key], key)": "-uses[key]"}),
    Mistake("sorts the history", "wrong-keys", {"sorted(uses,": "sorted(history,"}),
    Mistake(
        "returns the counts too",
        "wrong-type",
        {"sorted(uses, key=lambda key: (-uses[key], key))": "uses.most_common()"},
    ),
]
