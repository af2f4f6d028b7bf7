"""Turns what the children reported into a verdict. Only this side knows the expected values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tilewise.catalog import Budget, Exercise
from tilewise.findings import Finding
from tilewise.grading import compare, suite
from tilewise.grading.answers import Answer
from tilewise.grading.compare import Output
from tilewise.grading.suite import Trial
from tilewise.grading.verdict import OutputFaults, Status, Verdict
from tilewise.pictures.report import NOT_LOWERED

# What a discreet verdict says in place of anything that an answer could have worded.
RAISED = "This line raises an exception. `check` in your notebook shows which."
HIDDEN_WRONG = "Every public case is right, but this hidden one is not. Read the contract again."
_HIDDEN = {False: HIDDEN_WRONG, True: "A hidden case could not be judged."}
_BUDGET_SLACK = 1.02
_SMALLEST_BUDGETED_BYTES = 4096


@dataclass(frozen=True)
class Observed:
    """One case on one device."""

    errors: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()
    outputs: Sequence[Output] | None = None
    changed_inputs: Sequence[int] = ()
    written_inputs: Sequence[Sequence[Any]] = ()
    bytes: int = 0
    input_bytes: Sequence[int] = ()
    sector_bytes: int = 0
    bank_conflicts: int = 0
    lowered: bool = True

    @classmethod
    def parse(cls, reply: dict[str, Any]) -> "Observed":
        found = {key: [Finding(**f) for f in reply.get(key, ())] for key in ("errors", "warnings")}
        outputs = [Output(**output) for output in reply["outputs"]] if "outputs" in reply else None
        fields: dict[str, Any] = reply | found | {"outputs": outputs}
        return cls(**fields)


@dataclass
class Evidence:
    """Everything seen of one case. `gpu` is None where none ran it."""

    trial: Trial
    simulated: Observed
    gpu: Observed | None = None
    wrong: list[Finding] = field(default_factory=list)
    faults: tuple[OutputFaults, ...] = ()


def _own_faults(
    observed: Observed, trial: Trial, how_to_look: str = ""
) -> tuple[list[Finding], tuple[OutputFaults, ...]]:
    """What one device's run shows to be wrong."""
    found = [error for error in observed.errors if not error.unjudged]
    names = list(trial.inputs)
    places = {number: (line, file) for number, file, line in observed.written_inputs}
    for number in observed.changed_inputs:
        message = f"The kernel changes its input `{names[number]}`, which the caller still needs."
        advice = "Write results only to the output. In T.copy, the source comes first."
        found.insert(
            0, Finding("input-changed", message, *places.get(number, (None, None)), advice)
        )
    outputs = observed.outputs or ()
    faults = tuple(map(compare.faults_of, outputs, trial.expected))
    for output, expected, fault in zip(outputs, trial.expected, faults, strict=False):
        if fault.wrong.any():
            return [*found, compare.mismatch(output, expected, fault.wrong, how_to_look)], faults
    return found, faults


def _diagnose(exercise: Exercise, answer: Answer, evidence: Evidence, how_to_look: str) -> None:
    simulated, trial = evidence.simulated, evidence.trial
    found, evidence.faults = _own_faults(simulated, trial, how_to_look)
    outputs = simulated.outputs
    if evidence.gpu is not None:
        on_gpu, gpu_faults = _own_faults(evidence.gpu, trial, how_to_look)
        sanitizer_findings = [error for error in simulated.errors if not error.unjudged]
        if not sanitizer_findings and evidence.gpu.outputs is not None and not (found and on_gpu):
            # The values that count are the hardware's.
            found, evidence.faults, outputs = on_gpu, gpu_faults, evidence.gpu.outputs
        found = found or on_gpu
    symptoms = [finding for finding in found if finding.kind in ("wrong-values", "precision")]
    causes = [finding for finding in found if finding not in symptoms]
    if symptoms and outputs and not causes:
        source = answer.cell.source
        suspect = compare.recognise(
            suite.suspects(exercise), trial, outputs, source, answer.cell.name
        )
        causes = (
            [suspect] if suspect else [w for w in simulated.warnings if w.kind != "repeated-work"]
        )
        symptoms = [replace(s, kind="wrong-values", advice="") if causes else s for s in symptoms]
        evidence.wrong = causes + symptoms
    else:
        short = [warning for warning in simulated.warnings if warning.kind == "short-copy"]
        if short:
            causes = [replace(f, advice="") if f.kind == "unwritten" else f for f in causes]
        evidence.wrong = short + causes if causes else []


def _status(observations: list[tuple[Observed, Trial]]) -> Status:
    if any(_own_faults(observed, trial)[0] for observed, trial in observations):
        return "failed"
    return "passed" if all(o.outputs is not None for o, _ in observations) else "not_graded"


def _discreetly(case: Evidence) -> Evidence:
    """An answer can put whatever it has seen into a message, a buffer's name or a line number."""

    def censored(found: Sequence[Finding]) -> list[Finding]:
        if not case.trial.hidden:
            return [replace(f, message=RAISED) if f.kind == "trace" else f for f in found]
        return [
            Finding("unsupported" if f.unjudged else "hidden-case", _HIDDEN[f.unjudged])
            for f in found[:1]
        ]

    simulated, gpu = (
        o and replace(o, errors=censored(o.errors)) for o in (case.simulated, case.gpu)
    )
    return Evidence(case.trial, simulated or Observed(), gpu, censored(case.wrong), case.faults)


def judge(
    exercise: Exercise,
    answer: Answer,
    cases: list[Evidence],
    device: str,
    *,
    discreet: bool = False,
    how_to_look: str = "",
) -> Verdict:
    on_gpu = [(case.gpu, case.trial) for case in cases if case.gpu is not None]
    verdict = Verdict(
        exercise,
        "failed",
        device,
        sources=answer.sources,
        hardware_status=_status(on_gpu) if on_gpu else None,
    )
    for case in cases:
        _diagnose(exercise, answer, case, how_to_look)
    if discreet:
        cases = [_discreetly(case) for case in cases]
    failing = [case for case in cases if case.wrong]
    if failing:
        return _failure(verdict, failing)
    for case in cases:
        decisive = case.gpu or case.simulated
        if decisive.outputs is None:
            return replace(
                verdict,
                status="not_graded",
                ungraded_points=exercise.points,
                findings=tuple(decisive.errors),
            )
    notes = [f"All {len(cases)} cases are right."]
    warnings = (w for case in cases if not case.trial.hidden for w in case.simulated.warnings)
    verdict = replace(verdict, findings=tuple(w for w in warnings if w.kind == "repeated-work")[:1])
    if not all(case.simulated.lowered for case in cases):
        notes.append(NOT_LOWERED)
    passed = replace(
        verdict, status="passed", score=exercise.correctness_points, notes=tuple(notes)
    )
    return _with_efficiency(passed, exercise.budget, cases) if exercise.budget else passed


def _failure(verdict: Verdict, failing: list[Evidence]) -> Verdict:
    """The smallest failing case, unless only a larger public one shows the cause."""

    def explained(case: Evidence) -> bool:
        return not case.trial.hidden and case.wrong[0].kind != "wrong-values"

    case = next(filter(explained, failing), failing[0])
    shown = f"a hidden one, {case.trial.name}" if case.trial.hidden else case.trial.describe()
    ran = case.simulated.outputs is not None or (
        case.gpu is not None and case.gpu.outputs is not None
    )
    return replace(
        verdict,
        findings=tuple(case.wrong),
        case=shown if ran or case.wrong[0].kind not in _ABOUT_EVERY_CASE else "",
        faults=() if case.trial.hidden else case.faults,
    )


_ABOUT_EVERY_CASE = frozenset(
    {
        "no-kernel",
        "assigned-result",
        "tile-arithmetic",
        "copy-of-expression",
        "index-count",
        "unpacking",
        "wrong-return",
        "python-on-kernel-value",
        "nested-parallel",
        "arguments",
        "name-for-element",
        "slice-store",
        "buffer-method",
        "unnamed-block",
        "swapped-reduce",
        "uses-torch",
        "undefined-name",
        "timeout",
        "crash",
    }
)


def _with_efficiency(verdict: Verdict, budget: Budget, cases: list[Evidence]) -> Verdict:
    if uncounted := [case.simulated for case in cases if case.simulated.outputs is None]:
        note = "The simulator could not count its traffic, so the efficiency points are ungraded."
        return replace(
            verdict,
            ungraded_points=budget.points,
            findings=tuple(uncounted[0].errors),
            notes=(*verdict.notes, note),
        )
    budgeted = [case for case in cases if _floor(case.trial, budget) >= _SMALLEST_BUDGETED_BYTES]
    worst = max((_moved(case, budget) / _floor(case.trial, budget) for case in budgeted), default=0)
    subject = "Counting whole sectors, it" if budget.whole_sectors else "It"
    measured = f"{subject} moves {worst:.2f} times the floor; the budget is {budget.passes:g}."
    if conflicts := max((case.simulated.bank_conflicts for case in budgeted), default=0):
        measured += f" One case has {conflicts:,} bank conflicts; the budget is none."
    elif worst <= budget.passes * _BUDGET_SLACK:
        return replace(
            verdict, score=verdict.score + budget.points, notes=(*verdict.notes, measured)
        )
    return replace(verdict, findings=(Finding("over-budget", measured, advice=budget.advice),))


def _floor(trial: Trial, budget: Budget) -> int:
    outputs = sum(np.size(e.values) * np.dtype(e.dtype).itemsize for e in trial.expected)
    return outputs + sum(a.nbytes for name, a in trial.inputs.items() if name not in budget.free)


def _moved(case: Evidence, budget: Budget) -> int:
    moved = case.simulated.sector_bytes if budget.whole_sectors else case.simulated.bytes
    reads = zip(case.trial.inputs, case.simulated.input_bytes, strict=True)
    return moved - sum(read for name, read in reads if name in budget.free)
