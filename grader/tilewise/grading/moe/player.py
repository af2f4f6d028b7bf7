"""The answer as a script sees it: calls go to the child, and nothing that returns is trusted."""

import inspect
import re
import textwrap
from collections import deque
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn, get_type_hints

import numpy as np

from tilewise.findings import Finding
from tilewise.grading.answers import Answer
from tilewise.grading.moe import values
from tilewise.grading.moe.causes import cause_of, type_advice
from tilewise.grading.moe.link import EndedError, Link
from tilewise.grading.moe.values import brief

MOST_CALLBACKS = 5_000  # in one call
_CALLS_SHOWN = 12
_GARBLE = (TypeError, ValueError, LookupError, AttributeError, RecursionError, OverflowError)
_ADVICE = {
    "NameError": "Check the spelling, and that you have run the cell that defines or imports it.",
    "KeyError": "Follow the calls above by hand, and see what that dictionary holds by then.",
}
_CHANGE = r" *(\[.*\] *=[^=]|[-+*/|&]=|\.(add|append|clear|discard|pop|remove|sort|update)\()"
_SHAPE_ADVICE = "Call it on small arrays, and print each `.shape` on the way."


class Wrong(Exception):  # noqa: N818 - a verdict on an answer, not an error of ours
    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings


class Raise(Exception):  # noqa: N818 - an instruction
    """Raised by a function that a script has lent, to raise `args[0]` in the answer instead."""


class Player:
    """One case's dealings with the answer. See docs/writing-mlx-exercises.md."""

    def __init__(self, link: Link, answer: Answer, seconds: float) -> None:
        self._link, self._answer, self._seconds = link, answer, seconds
        self._functions: list[Callable[..., Any]] = []
        self._calls: deque[list[Any]] = deque(maxlen=_CALLS_SHOWN)
        self._count = 0
        self._wrong: Wrong | None = None
        self.entry, self.place = answer.entry, self._definition
        self.after: dict[str, Any] = {}  # the last call's arguments, as it left them
        self.buffers: list[bytearray] = []  # that it was given, even if it then dropped them
        self.operations: list[str] = []  # of a lazy call's graph
        self.consumers: list[list[str]] = []  # those that take each array among the arguments
        self.notes: list[str] = []
        self.passes = 0.0

    @property
    def _definition(self) -> tuple[str, int | None]:
        return self._answer.cell.name, self._answer.line

    def call(
        self,
        method: str = "",
        /,
        *,
        returns: Any = None,
        raises: type[Exception] | None = None,
        changes: Sequence[str] = (),
        lazy: bool = False,
        **arguments: Any,
    ) -> Any:
        """Calls the entry, or a method of the object that the entry last made.

        The result must be of the type `returns`, and only the arguments in `changes` may change.
        """
        self._stay_failed()
        name = method or self.entry
        self._count += 1
        self._calls.append(record := [name, arguments])
        order = {"do": "call", "method": method, "lazy": lazy, "wants_value": returns is not None}
        reply = self._exchange(order | {"arguments": self._pack([*arguments.values()])})
        if "raised" in reply:
            if raises is None or not _is_among(raises.__name__, reply["raised"]):
                self._raised(reply, raises)
            return None
        if raises is not None:
            advice = "Raise it as soon as you know: a wrong result is worse than none."
            self.fail("no-error", f"`{name}` should raise {raises.__name__} here.", advice)
        try:
            self.after = dict(zip(arguments, self._unpack(reply["after"]), strict=True))
            self.buffers = values.conformed(self._unpack(reply["buffers"]), list[bytearray])
            self.operations = values.conformed(reply["operations"], list[str])
            self.consumers = values.conformed(reply["consumers"], list[list[str]])
            value = self._unpack(reply["value"])
        except _GARBLE:
            self._ended("crash")
        if reply.get("forced"):
            self._note_place(reply["forced"])
            message = "This line makes MLX compute now, so Python stops and waits for the values."
            advice = "Use MLX operations alone: no `mx.eval`, `.item()`, `.tolist()`, `print`, "
            self.fail("not-lazy", message, advice + "NumPy, or `if` on an array.")
        for key, given in arguments.items():
            lent = callable(given) or isinstance(given, SimpleNamespace)
            if not (lent or key in changes or values.same(given, self.after[key])):
                message = f"`{name}` changes its argument `{key}`, which the caller still needs."
                advice = "Work on a copy. `a *= b` and `a[i] = b` change an MLX array in place too."
                self.fail("input-changed", message, advice, rf"\b{key}{_CHANGE}")
        if returns is not None:
            record.append(value)
            return self.conform(value, returns, f"What `{name}` returns")
        return None

    def run(self, rig: Callable[..., Any], /, *, returns: Any, **arguments: Any) -> Any:
        """Runs `rig(entry, *arguments)` in the child. Only its own text goes with it."""
        order = {
            "do": "run",
            "name": rig.__name__,
            "source": textwrap.dedent(inspect.getsource(rig)),
            "arguments": self._pack([*arguments.values()]),
        }
        reply = self._exchange(order)
        if "raised" in reply:
            self._raised(reply)
        try:
            value = self._unpack(reply["value"])
        except _GARBLE:
            self._ended("crash")
        return self.conform(value, returns, "The result")

    def load(self) -> None:
        if "raised" in (reply := self._exchange({"do": "load"})):
            self._raised(reply)

    def finish(self) -> None:
        self._stay_failed()
        self._exchange("next case")

    def charge(self, moved: float, floor: float) -> None:
        """Holds this case's reads to the exercise's budget."""
        self.passes = max(self.passes, moved / floor)

    def conform(self, value: Any, wanted: Any, what: str) -> Any:
        try:
            return values.conformed(value, wanted)
        except TypeError:
            message = f"{what} should be {values.noun(wanted)}, but it is `{brief(value)}`."
            self.fail("wrong-type", message, type_advice(value, wanted))

    def require(self, condition: Any, kind: str, message: str, advice: str, line: str = "") -> None:
        if not condition:
            self.fail(kind, message, advice, line)

    def fail(self, kind: str, message: str, advice: str, line: str = "") -> NoReturn:
        """Blames the first line that matches `line`, or else the answer's line that ran last."""
        self._fail_with(self._finding(kind, message, advice, line))

    def _finding(self, kind: str, message: str, advice: str, line: str = "") -> Finding:
        file, number = self.place
        lines = enumerate(self._answer.cell.source.split("\n"), 1) if line else ()
        for candidate, text in lines:
            if re.search(line, text.partition("#")[0][:300]):
                file, number = self._answer.cell.name, candidate
                break
        return Finding(kind, message, number, file, advice)

    def _fail_with(self, *findings: Finding) -> NoReturn:
        self._wrong = self._wrong or Wrong(*findings)
        raise self._wrong

    def _stay_failed(self) -> None:
        """The engine's frame, when a script drives it, catches errors and carries on."""
        if self._wrong:
            raise self._wrong

    def history(self) -> str:
        shown = []
        for name, arguments, *result in self._calls:
            given = ", ".join(f"{key}={brief(value)}" for key, value in arguments.items())
            shown.append(f"`{name}({given})`" + "".join(f" → `{brief(r)}`" for r in result))
        if self._count > len(shown):
            return f"The last {len(shown)} of {self._count:,} calls: {', '.join(shown)}."
        return f"The call{'s' * (len(shown) > 1)}: {', '.join(shown)}." if shown else ""

    def _exchange(self, message: Any) -> dict[str, Any]:
        """Sends an order, and serves the answer's calls back until it has been carried out."""
        for _ in range(MOST_CALLBACKS):
            try:
                reply = self._link.say(message)
            except EndedError as ended:
                self.place = self._definition
                self._ended(ended.args[0])
            if not isinstance(reply, dict):
                self._ended("crash")
            self._note_place(reply.get("place"))
            if "stuck" in reply:
                self._ended("timeout")
            if "callback" not in reply:
                return reply
            message = self._serve(reply)
        advice = "Look for a loop that never gets nearer to its end."
        self.fail("timeout", f"This line has made {MOST_CALLBACKS:,} calls in a row.", advice)

    def _serve(self, reply: dict[str, Any]) -> dict[str, Any]:
        try:
            function = self._functions[reply["callback"]]
            given, named = [*self._unpack(reply["arguments"])], {**self._unpack(reply["named"])}
        except _GARBLE:
            self._ended("crash")
        name, signature = function.__name__, inspect.signature(function)
        try:
            bound = signature.bind(*given, **named).arguments
        except TypeError:
            message = f"`{name}` takes ({', '.join(signature.parameters)})."
            self.fail("wrong-call", message, "Give it just those arguments.")
        for key, wanted in get_type_hints(function).items():
            if key in bound:
                bound[key] = self.conform(bound[key], wanted, f"The `{key}` given to `{name}`")
        try:
            value = function(**bound)
        except Raise as instruction:
            return {"raise": type(instruction.args[0]).__name__, "text": str(instruction.args[0])}
        buffers = values.buffers_in([*given, *named.values()])
        return {"value": self._pack(value), "buffers": [np.frombuffer(b, "u1") for b in buffers]}

    def _note_place(self, place: Any) -> None:
        match place:
            case [str(file), int(line)] if 0 < line <= self._lines_in(file):
                self.place = file, int(line)
            case _:
                self.place = self._definition

    def _lines_in(self, file: str) -> int:
        sources = self._answer.sources
        return sources[file].count("\n") + 1 if file in sources else 0

    def _raised(self, reply: dict[str, Any], instead_of: type[Exception] | None = None) -> NoReturn:
        match reply:
            case {"raised": [str(name), *_], "text": str(text)}:
                name, text = (s[:600].encode(errors="replace").decode() for s in (name, text))
            case _:
                self._ended("crash")
        error, (file, number) = f"{name}: {text}".removesuffix(": "), self.place
        source = self._answer.sources.get(file, "")
        line = source.split("\n")[number - 1] if source and number else ""
        # Python raises this too, at what a memoryview cannot do.
        if name == "NotImplementedError" and (not text or "raise" in line):
            advice = "Follow the numbered steps at its TODO, and run the cell again."
            self.fail("unfinished", "This part is still to be written.", advice)
        if name == "WithheldError":
            message = "This line has MLX do the very work that the exercise is about."
            self.fail("withheld", message, "Build it from the operations that the contract names.")
        if cause := cause_of(error, line, source):
            named = self._finding(cause.kind, cause.message, cause.advice, cause.blame)
            self._fail_with(named, self._finding("exception", error, ""))
        advice = _ADVICE.get(name, "Make the same call in a cell of your own, and look inside.")
        if re.search(r"shape|dimension", text, re.IGNORECASE):
            advice = _SHAPE_ADVICE
        if instead_of:
            advice = f"An error is right here, but the contract says {instead_of.__name__}."
        self.fail("exception", error, advice)

    def _ended(self, reason: str) -> NoReturn:
        if reason == "timeout":
            message = f"The answer was still running after {self._seconds:g} seconds."
            advice = "Look for a loop that never ends, or one that repeats a long search."
            self.fail("timeout", message, advice)
        message = "The answer ended its process, ran out of memory, or returned far too much."
        advice = "Remove whatever exits. MLX checks no index, so one out of range can do this too."
        self.fail("crash", message, advice)

    def _pack(self, value: Any) -> Any:
        def special(item: Any) -> Any:
            if isinstance(item, np.ndarray):
                return {"array": item}
            if isinstance(item, np.dtype):
                return {"dtype": str(item)}
            self._functions.append(item)
            return {"function": len(self._functions) - 1}

        return values.pack(value, special)

    def _unpack(self, packed: Any) -> Any:
        return values.unpack(packed, {"array": _numbers, "foreign": _foreign, "dtype": _dtype})


def _is_among(name: str, names: Any) -> bool:
    return isinstance(names, list) and any(isinstance(n, str) and n == name for n in names)


def _numbers(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        raise TypeError
    real = array.dtype.kind in "biuf" or array.dtype == "bfloat16"
    return array if real else values.Foreign("array of complex numbers")


def _dtype(name: Any) -> Any:
    return np.dtype(name) if re.fullmatch(r"bool|(u?int|b?float)\d+", name) else _foreign(name)


def _foreign(name: Any) -> values.Foreign:
    name = re.sub(r"\W", "", name[:30])
    return values.Foreign("NumPy array" if name == "ndarray" else name)
