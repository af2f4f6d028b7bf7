from tilewise.authoring import Case, Mistake
from tilewise.grading.moe.authoring import InEngine, any_seed

CASES = [
    Case("no slots", slots=0, rounds=3, seed=any_seed),
    Case("a single slot", slots=1, rounds=30, seed=any_seed),
    Case("slots to spare", slots=9, rounds=40, seed=any_seed),
    InEngine(
        "a slow queue in the engine", rows=[3, 12], prefetch="staging", spare_rows=2, workers=1
    ),
]

MISTAKES = [
    Mistake(
        "frees every slot at each generation",
        "slot-in-use",
        {"self.generation = None": "self.generation, self.slots = None, slots"}
        | {"+= self.finished.values()": "= list(range(self.slots))"},
    ),
    Mistake("trusts a late read", "stale-row", {"if generation == self.generation:": "if True:"}),
    Mistake("remembers old records", "stale-row", {"generation, {}": "generation, self.finished"}),
    Mistake("drops a late read's slot", "lost-slot", {"self.free.append(slot)": "pass"}),
    Mistake(
        "offers reads as they start",
        "half-written",
        {
            "return [(key, self.free.pop()) for key in wanted[: len(self.free)]]": (
                "self.finished = {key: self.free.pop() for key in wanted[: len(self.free)]}\n"
                "        return list(self.finished.items())"
            )
        },
    ),
    Mistake("reads resident keys", "wrong-keys", {" if key not in resident": ""}),
    Mistake(
        "never notes the generation",
        "lost-read",
        {"self.generation, self.finished = generation, {}": "self.finished = {}"},
    ),
]
