import random
from dataclasses import dataclass

from tilewise.authoring import Case
from tilewise.grading.moe.authoring import InEngine, any_seed


@dataclass
class Read:
    generation: int
    key: int
    slot: int
    ended: bool = False


class Referee:
    """Remembers every read, and so knows what each slot really holds."""

    def __init__(self, answer, slots):
        self.answer, self.slots, self.reads, self.now = answer, slots, [], 0
        answer.call(slots=slots)

    def running(self):
        return [read for read in self.reads if not read.ended]

    def begin(self, guesses, resident=()):
        self.now += 1
        given = {"generation": self.now, "guesses": guesses, "resident": set(resident)}
        room = self.slots - len(self.running())
        started = self.answer.call("begin", **given, returns=list[tuple[int, int]])
        for key, slot in started:
            message = f"There is no slot {slot}."
            advice = f"Return `(key, slot)` pairs, with slots from 0 to {self.slots - 1}."
            self.answer.require(0 <= slot < self.slots, "wrong-slot", message, advice)
            for read in self.running():
                self.answer.require(
                    read.slot != slot,
                    "slot-in-use",
                    f"Key {key} is given slot {slot}, but generation {read.generation}'s read of "
                    f"key {read.key} is still writing there. The slot could end up half of each.",
                    "A slot is free only once `finish` has been called for it.",
                )
            self.reads.append(Read(self.now, key, slot))
        keys = [key for key, _ in started]
        worthy = sorted(set(guesses) - set(resident), key=guesses.index)
        self.answer.require(
            keys == worthy[: len(keys)],
            "wrong-keys",
            f"The reads are for {keys}, but the guesses worth reading are {worthy}.",
            "Keep the guesses' order, and pass over repeats and resident keys.",
        )
        self.answer.require(
            len(keys) == min(room, len(worthy)),
            "lost-slot",
            f"The reads are for {keys}, but there are free slots for {worthy[:room]}.",
            "Slots come back in two ways: at `begin` if the read has finished, and at `finish` if "
            "it is stale.",
        )

    def finish(self, generation, key):
        read = next(r for r in self.running() if (r.generation, r.key) == (generation, key))
        self.answer.call("finish", generation=generation, key=key, slot=read.slot)
        read.ended = True

    def take(self, generation):
        taken = self.answer.call("take", generation=generation, returns=dict[int, int])
        self.answer.require(
            generation == self.now or not taken,
            "stale-row",
            f"Generation {generation} is stale, yet `take` offers something for it.",
            "Its slots may have been given to other reads. Return an empty dict.",
        )
        latest = {read.slot: read for read in self.reads}
        for key, slot in taken.items():
            read, claim = latest.get(slot), f"`take` offers key {key} in slot {slot}"
            self.answer.require(
                read and read.key == key and read.generation == self.now,
                "stale-row",
                f"{claim}, but the current generation, {self.now}, did not read it there.",
                "`begin` must forget the older generations' records, and a read that ends late "
                "only frees its slot.",
            )
            self.answer.require(
                read.ended,
                "half-written",
                f"{claim}, but that read has not ended. The slot is half written.",
                "Offer a key only after `finish`.",
            )
        for read in self.reads:
            self.answer.require(
                read.key in taken or not (read.ended and read.generation == generation == self.now),
                "lost-read",
                f"Key {read.key} has arrived in slot {read.slot}, but `take` does not offer it.",
                "`begin` must note its generation, for `finish` and `take` to compare with. And "
                "`take` changes nothing, so it can be called again.",
            )


def play(answer, slots, calls=(), rounds=0, seed=0):
    referee, rng = Referee(answer, slots), random.Random(seed)
    for method, *arguments in calls:
        getattr(referee, method)(*arguments)
    for _ in range(rounds):
        referee.begin(rng.choices(range(8), k=rng.randrange(7)), rng.sample(range(8), 2))
        for read in rng.sample(referee.running(), len(referee.running())):
            if rng.random() < 0.6:
                referee.finish(read.generation, read.key)
                referee.take(referee.now - rng.choice([0, 0, 0, 1]))


CASES = [
    Case(
        "one of two reads ends in time",
        slots=2,
        calls=[("begin", [7, 8]), ("finish", 1, 8), ("take", 1), ("take", 1)],
    ),
    Case("more guesses than slots", slots=2, calls=[("begin", [7, 7, 8, 9, 6], [8])]),
    Case(
        "a slot is used again",
        slots=1,
        calls=[("begin", [7]), ("finish", 1, 7), ("begin", [8]), ("take", 2), ("take", 1)],
    ),
    Case("a read outlives its generation", slots=2, calls=[("begin", [7]), ("begin", [8, 9])]),
    Case(
        "a late read of a key that is guessed again",
        slots=2,
        calls=[("begin", [7]), ("begin", [7]), ("finish", 1, 7), ("take", 2), ("begin", [8])],
    ),
    Case("reads that end in any order", slots=4, rounds=20, seed=any_seed),
    InEngine("a small model in the engine", rows=[4, 9, 27], prefetch="staging", spare_rows=3),
]
