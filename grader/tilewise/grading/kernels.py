"""Grades a kernel: on hardware that has earned our trust, and always in the simulator."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata

from tilewise import catalog
from tilewise.catalog import Exercise
from tilewise.grading import speed
from tilewise.grading.answers import Answer, sole_answer
from tilewise.grading.judge import judge
from tilewise.grading.running import Attempt, Setting
from tilewise.grading.verdict import DOCTOR, SIMULATOR, Device, Verdict, unavailable
from tilewise.grading.workers import Workers
from tilewise.hardware import Gpu, cache_folder


@dataclass(frozen=True)
class Platform:
    jobs: str  # the module with `warm_up`, and the jobs `trace`, `simulate` and `hardware`
    device: Device
    hardware_name: str
    find: Callable[[], Gpu | None]
    smoke_test: Callable[[], tuple[Exercise, str]] = catalog.smoke_test
    how_to_look: str = ""  # inside a kernel whose wrong values show no pattern

    def run(self, exercise: Exercise, answer: Answer, device: Device, setting: Setting) -> Verdict:
        gpu = None if device == "sim" else self.find()
        verdict = self._judge(exercise, answer, device, gpu, setting)
        if exercise.speed is None or verdict.status != "passed":
            return verdict
        if gpu is None or verdict.device == SIMULATOR:
            return speed.ungraded(verdict, exercise.speed, "Only a GPU can time it")
        return speed.mark(self.jobs, verdict, exercise.speed, answer, gpu, setting)

    def _judge(
        self, exercise: Exercise, answer: Answer, device: Device, gpu: Gpu | None, setting: Setting
    ) -> Verdict:
        if device not in ("auto", "sim", self.device):
            reason = f"This exercise runs on an {self.hardware_name}, or in the simulator."
            return unavailable(exercise, reason)
        if gpu is None and device == self.device:
            return unavailable(exercise, f"No {self.hardware_name} was found.")
        attempt = Attempt(exercise, answer, setting, self.jobs)
        probation = gpu and Probation(self, setting.workers, exercise, gpu)
        attempt.start(gpu)
        complaint = probation and probation.complaint()
        cases = attempt.evidence()
        judged = partial(
            judge, exercise, answer, discreet=setting.discreet, how_to_look=self.how_to_look
        )
        if complaint and device == self.device:
            return unavailable(exercise, complaint)
        if complaint:
            cases = [replace(case, gpu=None) for case in cases]
            verdict = judged(cases, SIMULATOR)
            return replace(verdict, notes=(*verdict.notes, f"{complaint} {DOCTOR}"))
        return judged(cases, gpu.name if gpu else SIMULATOR)


class Probation:
    """Hardware is trusted only once a kernel that is known to be right has passed on it."""

    def __init__(self, platform: Platform, workers: Workers, exercise: Exercise, gpu: Gpu) -> None:
        source = exercise.reference
        if source is None:
            exercise, source = platform.smoke_test()
        versions = metadata.version("tilelang"), metadata.version("torch")
        identity = repr((gpu, versions, workers.sandboxed, source))
        self._record = cache_folder() / "trusted" / hashlib.sha256(identity.encode()).hexdigest()
        self._exercise, self._gpu = exercise, gpu
        self._answer = sole_answer(source, exercise.entry)
        self._attempt = None
        if not self._record.exists():
            self._attempt = Attempt(exercise, self._answer, Setting(workers), platform.jobs)

    def complaint(self) -> str | None:
        if self._attempt is None:
            return None
        self._attempt.start(self._gpu, simulate=False)
        verdict = judge(self._exercise, self._answer, self._attempt.evidence(), self._gpu.name)
        if verdict.status != "passed":
            cause = verdict.findings[0].message
            return f"The {self._gpu.name} was not used: a right kernel fails on it. {cause}"
        with suppress(OSError):  # without a cache it is only slower
            self._record.parent.mkdir(parents=True, exist_ok=True)
            self._record.touch()
        return None
