from tilewise.authoring import Case, Mistake
from tilewise.grading.moe.authoring import InEngine, routing

CASES = [
    Case("no keys", keys=[], main={1: 0}),
    Case("key 0 in row 0", keys=[0, 1, 0], side={0: 0}, main={1: 1}),
    Case("side hits need no room", keys=[4, 5, 6, 7], side={4: 8, 5: 9, 6: 3}, main={1: 0}),
    Case("every row changes hands", keys=[9, 8, 7, 8], main={1: 2, 2: 0}, free=[1]),
    Case("other prompts, in a tight pool", trace=routing(12, 3, hidden=True), free=list(range(16))),
    InEngine("pins in the engine", rows=[3, 5, 14], pinned=[1, 9], overlap=True),
]

EVICT = "main[key] = free.pop() if free else main.pop(policy.evict(needed))"
MISTAKES = [
    Mistake("protects nothing", "evicts-a-hit", {"evict(needed)": "evict(set())"}),
    Mistake(
        "protects only what it has seen",
        "evicts-a-hit",
        {"evict(needed)": "evict(set(keys[: keys.index(key)]))"},
    ),
    Mistake("keeps the victim listed", "stale-table", {"main.pop(policy": "main.get(policy"}),
    Mistake("leaves the row on the free list", "row-in-use", {"free.pop()": "free[-1]"}),
    Mistake(
        "touches only misses", "wrong-touch", {"        policy.touch": "            policy.touch"}
    ),
    Mistake("never looks aside", "wrong-touch", {"if key in side:": "if False:"}),
    Mistake(
        "falls back to row 0",
        "no-error",
        {EVICT: f"try: {EVICT}\n            except ValueError: main[key] = 0"},
    ),
    Mistake(
        "takes row 0 for none",
        "zero-is-false",
        {"side[key] if key in side else main[key]": "side.get(key) or main[key]"},
    ),
    Mistake("takes the victim for a row", "row-in-use", {"main.pop(policy": "(policy"}),
    Mistake("protects with a list", "wrong-type", {"evict(needed)": "evict(keys)"}),
]
