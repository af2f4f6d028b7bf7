from pathlib import Path

from tilewise.authoring import Case, Mistake
from tilewise.moe import traces

TRACE = traces.load(Path(__file__).parents[1] / "_traces" / "granite.npz")

CASES = [
    Case("there and back", keys=[*range(20), *reversed(range(20))]),
    Case("few keys, often", keys=lambda rng: rng.integers(0, 6, 200).tolist()),
    Case("large keys", keys=lambda rng: (rng.integers(0, 40, 200) * 10**7).tolist()),
    Case("four of Granite's tokens", keys=[key for step in TRACE.head(4).steps() for key in step]),
]

MISTAKES = [
    Mistake("counts the key itself", "too-deep", {"stack.index(key)": "stack.index(key) + 1"}),
    Mistake("counts uses, not keys", "too-deep", {"            stack.remove(key)\n": ""}),
    Mistake("leaves a hit where it lies", "too-shallow", {"stack.remove(key)": "continue"}),
    Mistake("gives a first use 0", "first-use", {"append(None)": "append(0)"}),
    Mistake("skips first uses", "wrong-length", {"depths.append(None)": "pass"}),
    Mistake("counts from the bottom", "too-deep", {"insert(0, key)": "append(key)"}),
]
