"""Takes an answer through its cases on one device, and stops at the first that it fails."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from tilewise.catalog import Exercise
from tilewise.dtypes import is_float
from tilewise.findings import Finding
from tilewise.grading import compare, suite
from tilewise.grading.answers import Answer
from tilewise.grading.moe.link import EndedError, Link
from tilewise.grading.moe.player import Player, Wrong
from tilewise.grading.running import Setting, answer_request
from tilewise.grading.suite import Trial
from tilewise.grading.workers import ToolchainError
from tilewise.hardware import Gpu, turn_on

CPU = "CPU"
CASE_SECONDS = 20.0
GPU_CASE_SECONDS = 120.0  # MLX compiles some of its CUDA kernels when they are first used
_GRACE_SECONDS = 5.0  # for the child to say where it is stuck


class UnusableDeviceError(Exception):
    """MLX failed before any of the answer had run."""


@dataclass(frozen=True)
class Processor:
    gpu: Gpu | None  # MLX's CUDA build allocates through it, even to compute on the CPU
    cpu: bool = False  # and not MLX's default device


@dataclass
class Outcome:
    device: str = CPU
    findings: tuple[Finding, ...] = ()
    trial: Trial | None = None  # the one that failed, unless the answer's cells did
    history: str = ""
    cases: int = 0
    passes: float = 0
    notes: list[str] = field(default_factory=list)
    script_error: Exception | None = None


def examine(exercise: Exercise, answer: Answer, setting: Setting, processor: Processor) -> Outcome:
    outcome, gpu = Outcome(), processor.gpu
    seconds = GPU_CASE_SECONDS if gpu else CASE_SECONDS
    request = answer_request(exercise, answer, setting)
    request |= {"gpu": gpu and gpu.id, "cpu": processor.cpu, "seconds": seconds}
    trials = suite.trials(exercise, hidden=setting.hidden, seed=setting.seed)
    # The child whose words reach a student must never have seen a hidden case.
    for secret, group in groupby(trials, lambda trial: trial.hidden and setting.discreet):
        batch = list(group)
        turn = turn_on(gpu, alone=False) if gpu else None
        link = Link(setting.workers, request, len(batch), seconds + _GRACE_SECONDS, turn)
        with closing(link):
            outcome.device = _greeting(link)
            player, trial = Player(link, answer, seconds), batch[0] if secret else None
            try:
                player.load()
                for trial in batch:
                    player = Player(link, answer, seconds)
                    _play(exercise, answer, trial, player)
                    outcome.cases += 1
                    outcome.passes = max(outcome.passes, player.passes)
                    outcome.notes += [] if trial.hidden else player.notes
            except Wrong as wrong:
                return replace(
                    outcome, findings=wrong.findings, trial=trial, history=player.history()
                )
            except ToolchainError:
                raise
            except Exception as error:
                return replace(outcome, trial=trial, script_error=error)
    return outcome


def _greeting(link: Link) -> str:
    try:
        greeting = link.listen()
    except EndedError as ended:
        greeting = {"unusable": f"it met a {ended.args[0]} as it started"}
    if "unusable" in greeting:
        raise UnusableDeviceError(greeting["unusable"][:300])
    return str(greeting["device"])


def _play(exercise: Exercise, answer: Answer, trial: Trial, player: Player) -> None:
    assert trial.play is not None, f"the cases of {exercise.id} define no `play`"
    result = trial.play(player, **trial.arguments)
    if trial.expected:
        _compare(exercise, answer, trial, player, result)
    player.finish()


def _compare(exercise: Exercise, answer: Answer, trial: Trial, player: Player, result: Any) -> None:
    """`result` maps each output's name to its values."""
    file, line = player.place
    outputs = [compare.Output(v, name, file=file, line=line) for name, v in result.items()]
    for output, expected in zip(outputs, trial.expected, strict=True):
        got, shape, dtype = output.values, np.shape(expected.values), np.dtype(expected.dtype)
        player.require(
            got.shape == shape,
            "wrong-shape",
            f"`{output.name}` has the shape {got.shape}, but should have {shape}.",
            "Write each step's shape beside it. Broadcasting hides an axis that is out of place.",
        )
        player.require(
            got.dtype == dtype if is_float(dtype) else got.dtype.kind in "iu",
            "wrong-dtype",
            f"`{output.name}` holds {got.dtype}, but should hold "
            f"{dtype if is_float(dtype) else 'integers'}.",
            "Print each step's `.dtype`, and see where it changes.",
        )
    for output, expected in zip(outputs, trial.expected, strict=True):
        if (wrong := expected.wrong(output.values)).any():
            cell = answer.cell
            cause = compare.recognise(
                suite.suspects(exercise), trial, outputs, cell.source, cell.name
            )
            advice = "" if cause else "Work out this element by hand, from a small input."
            symptom = compare.mismatch(output, expected, wrong)
            symptom = replace(symptom, kind="wrong-values", advice=advice)
            raise Wrong(*([cause] if cause else []), symptom)
