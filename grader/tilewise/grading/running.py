"""Sends an answer through the children: one to trace it, and one to run each distinct kernel."""

from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tilewise.catalog import Exercise
from tilewise.findings import Finding
from tilewise.grading import suite
from tilewise.grading.answers import Answer
from tilewise.grading.judge import Evidence, Observed
from tilewise.grading.suite import Trial
from tilewise.grading.workers import Replies, Workers, shared_workers
from tilewise.hardware import Gpu, turn_on
from tilewise.traced import Traced

TRACE_SECONDS = 20.0
SIMULATE_SECONDS = 30.0
COMPILE_SECONDS = 180.0
KERNEL_SECONDS = 10.0
_MOST_FINDINGS = 50
_H100 = "sm_90a"


@dataclass(frozen=True)
class Setting:
    """How answers are graded. The defaults suit someone checking their own work."""

    workers: Workers = field(default_factory=shared_workers)
    folder: Path | None = None  # where the answer's own imports are looked for
    modules: dict[str, str] = field(default_factory=dict)  # or else those imports, by file name
    hidden: bool = True
    seed: int = 0  # of the hidden cases
    discreet: bool = False  # the verdict goes to someone who must learn nothing of hidden cases


def answer_request(exercise: Exercise, answer: Answer, setting: Setting) -> dict[str, Any]:
    """What `child.load_entry` needs."""
    return {
        "sources": {part.name: part.source for part in answer.program},
        "program": [[part.name, part.source] for part in answer.program],
        "entry": answer.entry,
        "file": answer.cell.name,
        "line": answer.line,
        "style": exercise.style,
        "options": dict(exercise.options),
        "folder": setting.folder and str(setting.folder.resolve()),
        "modules": setting.modules,
    }


class Attempt:
    """One answer on its way through the children. `evidence` waits for them."""

    def __init__(self, exercise: Exercise, answer: Answer, setting: Setting, jobs: str) -> None:
        self._submit = partial(setting.workers.submit, jobs)
        self._answer = answer
        self._count_requests = exercise.budget is not None and exercise.budget.whole_sectors
        self._trials = suite.trials(exercise, hidden=setting.hidden, seed=setting.seed)
        self._request = request = answer_request(exercise, answer, setting)
        # The child whose words reach a student must never have seen a hidden shape.
        batches: dict[bool, list[Any]] = {False: [], True: []}
        places: dict[str, tuple[bool, int]] = {}
        for trial in self._trials:
            if repr(call := _call(trial)) not in places:
                secret = trial.hidden and setting.discreet
                places[repr(call)] = secret, len(batches[secret])
                batches[secret].append(call)
        self._places = [places[repr(_call(trial))] for trial in self._trials]
        self._tracing = {
            secret: self._submit(
                "trace", request | {"calls": calls}, TRACE_SECONDS, most=len(calls)
            )
            for secret, calls in batches.items()
            if calls
        }
        self._kernels: dict[Traced, list[int]] = {}
        self._refused: dict[int, Observed] = {}
        self._jobs: dict[tuple[str, Traced], Future[Replies]] = {}

    def start(self, gpu: Gpu | None, *, simulate: bool = True) -> None:
        """Waits for the trace, and sets the runs going."""
        for number, (secret, call) in enumerate(self._places):
            outcome = traced_or_faults(self._tracing[secret].result(), call, self._answer)
            if isinstance(outcome, Traced):
                self._kernels.setdefault(outcome, []).append(number)
            else:
                self._refused[number] = Observed(outcome)
        # The longest jobs first, so that no core is left with one at the end.
        kernels = sorted(self._kernels.items(), key=lambda item: -self._trials[item[1][-1]].size)
        for job in ["hardware"] * (gpu is not None) + ["simulate"] * simulate:
            for traced, numbers in kernels:
                request = {
                    "sources": self._request["sources"],
                    "traced": asdict(traced),
                    "cases": [_case(self._trials[number]) for number in numbers],
                    "gpu": gpu.id if gpu and job == "hardware" else None,
                    "options": self._request["options"],
                    "count_requests": self._count_requests,
                    # For a toolchain that has to trace the source again.
                    "answer": self._request if job == "hardware" else None,
                    "call": _call(self._trials[numbers[0]]),
                    "arch": gpu.arch if gpu else _H100,
                    "seconds": KERNEL_SECONDS if job == "hardware" else SIMULATE_SECONDS,
                }
                if gpu and job == "hardware":
                    turn = turn_on(gpu, alone=False)
                    future = self._submit(job, request, COMPILE_SECONDS, lambda _: None, turn)
                else:
                    future = self._submit(job, request, 2 * SIMULATE_SECONDS)
                self._jobs[job, traced] = future

    def evidence(self) -> list[Evidence]:
        seen: dict[str, dict[int, Observed]] = {"simulate": {}, "hardware": {}}
        for (job, traced), future in self._jobs.items():
            numbers = self._kernels[traced]
            seen[job] |= zip(
                numbers, self._observed(job, future.result(), len(numbers)), strict=True
            )
        simulated = seen["simulate"] | self._refused
        return [
            Evidence(trial, simulated.get(number, Observed()), seen["hardware"].get(number))
            for number, trial in enumerate(self._trials)
        ]

    def _observed(self, job: str, replies: Replies, count: int) -> list[Observed]:
        messages = list(replies.messages)
        launched = bool(messages) and "within" in messages[0]
        if launched:
            messages.pop(0)
        observed = [Observed.parse(message) for message in messages]
        if replies.stopped is not None:
            observed.append(Observed([self._stop(job, replies.stopped, launched)]))
        # A job that ends early has given its reason last.
        return (observed + [Observed(observed[-1].errors)] * count)[:count]

    def _stop(self, job: str, reason: str, launched: bool) -> Finding:
        file, line = self._answer.cell.name, self._answer.line
        if launched and reason == "timeout":
            message = f"The kernel was still running on the GPU after {KERNEL_SECONDS:g} seconds."
            advice = "Look for a loop that never ends, or a barrier that some threads skip."
            return Finding("timeout", message, line, file, advice)
        who = "The compiler or the simulator" if job == "simulate" else "The compiler or the driver"
        what = "took too long" if reason == "timeout" else "crashed"
        kind = "limit" if reason == "timeout" else "internal"
        return Finding(kind, f"{who} {what} on this kernel.", line, file)


def traced_or_faults(replies: Replies, call: int, answer: Answer) -> Traced | list[Finding]:
    """The learner's code ran in that child, so nothing that it sent is taken on trust."""
    file, line = answer.cell.name, answer.line
    if replies.stopped == "timeout" and call >= len(replies.messages):
        message = f"The answer's Python was still running after {TRACE_SECONDS:g} seconds."
        advice = "Look for a Python loop that never ends. A kernel's own loops do not run here."
        return [Finding("timeout", message, line, file, advice)]
    try:
        if replies.stopped is None or call < len(replies.messages):
            reply = replies.messages[min(call, len(replies.messages) - 1)]
            if "traced" in reply:
                traced = Traced(**reply["traced"])
                if traced.is_well_formed():
                    return traced
            if faults := [as_fault(fields) for fields in reply["errors"][:_MOST_FINDINGS]]:
                return faults
    except (TypeError, LookupError, ValueError, OverflowError):
        pass
    message = "The answer's Python ended its process, or ran out of memory."
    return [Finding("crash", message, line, file, "Remove whatever exits or aborts.")]


def as_fault(fields: dict[str, Any]) -> Finding:
    """An answer must not be able to declare itself unjudged, nor to send what we cannot show."""
    kind, line, file = str(fields["kind"]), fields["line"], fields["file"]
    finding = Finding(
        kind[:40],
        str(fields["message"])[:2000],
        None if line is None else int(line),
        None if file is None else str(file),
        str(fields["advice"])[:2000],
    )
    return (
        Finding("trace", finding.message, finding.line, finding.file)
        if finding.unjudged
        else finding
    )


def _call(trial: Trial) -> list[Any]:
    return [
        {"shape": list(value.shape), "dtype": str(value.dtype)}
        if isinstance(value, np.ndarray)
        else value
        for value in trial.arguments.values()
    ]


def _case(trial: Trial) -> dict[str, Any]:
    outputs = [{"shape": np.shape(e.values), "dtype": np.dtype(e.dtype)} for e in trial.expected]
    return {"inputs": list(trial.inputs.values()), "outputs": outputs}
