import random

from tilewise.authoring import Case
from tilewise.grading.moe.authoring import InEngine, any_seed, routing
from tilewise.moe.cache import Settings
from tilewise.moe.parts import Parts
from tilewise.moe.replay import replay


class Referee:
    """Knows what each row really holds: a key, and when it was listed (None while it fills)."""

    def __init__(self, answer, rows):
        self.answer, self.rows, self.log = answer, dict.fromkeys(rows, (None, None)), []
        answer.call(rows=rows, changes=["rows"])

    def row_of(self, key):
        return next((row for row, (held, _) in self.rows.items() if held == key), None)

    def listed(self):
        return {key: row for row, (key, since) in self.rows.items() if since is not None}

    def rank(self, key):
        return self.log.count(("reserve", key)), self.rows[self.row_of(key)][1]

    def reserve(self, key, protected=()):
        self.log.append(("reserve", key))
        row = self.answer.call("reserve", key=key, protected=set(protected), returns=int | None)
        free, spare = self.row_of(None), self.listed().keys() - set(protected)
        if self.row_of(key) is not None:
            message = f"Key {key} is given row {row}, but it has row {self.row_of(key)} already."
            advice = "A key that is listed, or being filled, needs no second read."
            self.answer.require(row is None, "read-twice", message, advice)
        elif row is None:
            message = f"Key {key} is refused, though there is a row that it could have."
            advice = (
                "Rows come back from `abandon` and `exchange`, and from unprotected keys."
                if len(self.log) > 1
                else "Every row starts free. Does `reserve` return the one that it takes?"
            )
            self.answer.require(free is None and not spare, "lost-row", message, advice)
        else:
            self.judge_choice(key, row, free, spare)
            self.rows[row] = key, None
        self.contents()
        return row

    def judge_choice(self, key, row, free, spare):
        require, given = self.answer.require, f"Key {key} is given row {row}"
        advice = "After `exchange`, the key's old row belongs to the main region."
        require(row in self.rows, "foreign-row", f"{given}, which is not a side row.", advice)
        victim, since = self.rows[row]
        if victim is None:
            return
        message = f"{given}, where key {victim} is still being written. It could be half of each."
        require(since is not None, "row-in-use", message, "Only a listed key can lose its row.")
        message = f"{given}, which holds key {victim}"
        advice = "The layer is about to read that row."
        require(victim in spare, "evicts-protected", f"{message}, and that is protected.", advice)
        advice = "Use the free rows first."
        require(free is None, "needless-eviction", f"{message}, while row {free} is free.", advice)
        for other in spare:
            require(
                self.rank(victim) <= self.rank(other),
                "wrong-victim",
                f"{message}, whose count is {self.rank(victim)[0]}. Key {other}, with "
                f"{self.rank(other)[0]}, should go first.",
                "Every call of `reserve` counts, even one that returns None, and counts outlive "
                "rows. Of equals, the one listed first goes.",
            )

    def publish(self, key):
        self.log.append(("publish", key))
        self.answer.call("publish", key=key)
        self.rows[self.row_of(key)] = key, len(self.log)
        self.contents()

    def abandon(self, key):
        self.answer.call("abandon", key=key)
        self.rows[self.row_of(key)] = None, None
        self.contents()

    def exchange(self, key, row):
        self.answer.call("exchange", key=key, row=row)
        del self.rows[self.row_of(key)]
        self.rows[row] = None, None
        self.contents()

    def contents(self):
        cause, truth = self.answer.place, self.listed()
        shown = self.answer.call("contents", returns=dict[int, int])
        self.answer.place = cause  # the fault lies in the call that changed something
        for key, row in shown.items():
            self.answer.require(
                self.rows.get(row) != (key, None),
                "half-written",
                f"Key {key} is listed in row {row}, but its read has not ended.",
                "List a key only in `publish`. Until then its row is half written.",
            )
            self.answer.require(
                truth.get(key) == row,
                "stale-row",
                f"Key {key} is listed in row {row}, but the side region no longer has it there.",
                "Unlist a key at the moment that its row is given away, before any byte changes.",
            )
        message, advice = (
            "A key that was published is not listed.",
            "Keep it until it loses its row.",
        )
        self.answer.require(len(shown) == len(truth), "lost-key", message, advice)
        return shown


def play(answer, rows=(), calls=(), rounds=0, seed=0, trace=None):
    if trace:
        parts = Parts(side=lambda rows: Referee(answer, rows))
        report = replay(trace, parts, Settings(44, "side", spare_rows=8))
        answer.notes.append(
            f"On a stretch of Granite's routing, on the virtual clock, the side region supplied "
            f"{report.prefetched} of the {report.prefetched + report.misses} experts that the main "
            "region lacked."
        )
        return
    referee, rng = Referee(answer, rows), random.Random(seed)
    for method, *arguments in calls:
        getattr(referee, method)(*arguments)
    for spare_row in range(100, 100 + rounds):
        key = rng.randrange(8)
        if referee.row_of(key) is None or rng.random() < 0.3:
            referee.reserve(key, rng.sample(range(8), 2))
        elif key not in referee.listed():
            (referee.publish if rng.random() < 0.8 else referee.abandon)(key)
        elif rng.random() < 0.3:
            referee.exchange(key, spare_row)


def arrive(*keys):
    return [(method, key) for key in keys for method in ("reserve", "publish")]


CASES = [
    Case("one guess arrives", rows=[0], calls=arrive(7)),
    Case("a guess is repeated", rows=[4, 5], calls=[("reserve", 7), *arrive(7), ("reserve", 7)]),
    Case("the only row is being filled", rows=[4], calls=[("reserve", 7), ("reserve", 8)]),
    Case("a read is abandoned", rows=[4], calls=[("reserve", 7), ("abandon", 7), ("reserve", 8)]),
    Case("a row changes hands", rows=[4], calls=[*arrive(7), ("reserve", 8, [7]), ("reserve", 8)]),
    Case(
        "one key is predicted more often",
        rows=[4, 5],
        calls=[*arrive(7, 8), ("reserve", 7), ("reserve", 9)],
    ),
    Case(
        "a guess comes true",
        rows=[4],
        calls=[*arrive(7), ("exchange", 7, 0), ("reserve", 8), ("reserve", 9)],
    ),
    Case("reads that end in any order", rows=[4, 5, 6], rounds=120, seed=any_seed),
    Case("Granite's routing", trace=routing(8, 3)),
    InEngine("a small model in the engine", rows=[4, 9, 27], prefetch="side", spare_rows=3),
]
