from tilewise.authoring import Case, Mistake
from tilewise.grading.moe.authoring import any_seed, routing

CASES = [
    Case("an urgent read is promoted", workers=1, cap=1, calls="urgent, urgent, promote 0, start"),
    Case("no guess may run", workers=2, cap=0, rounds=30, seed=any_seed),
    Case("a cap above the workers", workers=1, cap=4, rounds=30, seed=any_seed),
    Case("many workers", workers=5, cap=2, rounds=60, seed=any_seed),
    Case("other prompts", trace=routing(3, 3, hidden=True)),
]

GUESSES = "sum(self.running.values())"
MISTAKES = [
    Mistake(
        "starts guesses first",
        "priority",
        {"waiting = self.urgent": "waiting = may_guess and self.guesses or self.urgent"},
    ),
    Mistake("has no cap", "over-cap", {GUESSES: "0"}),
    Mistake("counts urgent reads against the cap", "idle-worker", {GUESSES: "len(self.running)"}),
    Mistake("cancels only guesses", "wrong-cancel", {"if ticket in self.urgent:": "if False:"}),
    Mistake("starts the newest", "out-of-turn", {"pop(0)": "pop()"}),
    Mistake(
        "is ready once started", "half-written", {"self.guesses, self.running))": "self.guesses))"}
    ),
    Mistake(
        "promotes a running read",
        "not-waiting",
        {"if self.cancel_guess(ticket):": "if self.cancel_guess(ticket) or True:"},
    ),
    Mistake(
        "cancels a running read",
        "wrong-cancel",
        {"return self.cancel_guess(ticket)": "return self.cancel_guess(ticket) or True"},
    ),
    Mistake(
        "names a set after a method",
        "hidden-method",
        {"self.tickets = count()": "self.tickets, self.ready = count(), set()"},
    ),
]
