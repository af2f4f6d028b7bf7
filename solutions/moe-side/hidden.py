from tilewise.authoring import Case, Mistake
from tilewise.grading.moe.authoring import InEngine, any_seed, routing

CASES = [
    Case("no rows", rows=[], rounds=5, seed=any_seed),
    Case(
        "reads end in the other order",
        rows=[0, 1],
        calls=[("reserve", 1), ("reserve", 2), ("publish", 2), ("publish", 1), ("reserve", 3)],
    ),
    Case("rows that are not neighbours", rows=[9, 0, 31, 4], rounds=250, seed=any_seed),
    Case("other prompts", trace=routing(6, 3, hidden=True)),
    InEngine("overlap in the engine", rows=[3, 12], prefetch="side", spare_rows=2, overlap=True),
]

COUNT = "        self.predictions[key] += 1\n"
MISTAKES = [
    Mistake(
        "lists a row as it reserves it",
        "half-written",
        {"dict(self.listed)": "self.listed | self.filling"},
    ),
    Mistake("unlists too late", "stale-row", {"self.listed.pop(min": "self.listed.get(min"}),
    Mistake("reads a key twice", "read-twice", {" or key in self.filling": ""}),
    Mistake("ignores protection", "evicts-protected", {" if other not in protected": ""}),
    Mistake(
        "counts only the reads",
        "wrong-victim",
        {COUNT: "", "        if not self.free:": COUNT + "        if not self.free:"},
    ),
    Mistake(
        "keeps the row that left",
        "foreign-row",
        {"del self.listed[key]": "row = self.listed.pop(key)"},
    ),
    Mistake(
        "loses abandoned rows",
        "lost-row",
        {"self.free.append(self.filling.pop(key))": "del self.filling[key]"},
    ),
    Mistake("returns no row", "lost-row", {"        return self.filling[key]\n": ""}),
]
