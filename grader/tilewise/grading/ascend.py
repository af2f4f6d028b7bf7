"""The track of kernels for Ascend NPUs. An exercise's `dialect` option names their language."""

from functools import partial
from importlib.util import find_spec

from tilewise import catalog
from tilewise.catalog import Exercise
from tilewise.grading import npu
from tilewise.grading.answers import Answer
from tilewise.grading.kernels import Platform
from tilewise.grading.running import Setting
from tilewise.grading.verdict import Device, Verdict, unavailable

JOBS = "tilewise.grading.ascend_jobs"
_LOOK = "Run `simulate` on a small input, and store each buffer in turn to see where it goes wrong."


def run(exercise: Exercise, answer: Answer, device: Device, setting: Setting) -> Verdict:
    dialect = exercise.options["dialect"]
    if dialect == "pto" and find_spec("ptodsl") is None:
        return unavailable(exercise, "This chapter needs the package `ptoas`, which is missing.")
    return platform(dialect).run(exercise, answer, device, setting)


def platform(dialect: str) -> Platform:
    smoke_test = partial(catalog.smoke_test, f"_smoke_{dialect}")
    return Platform(JOBS, "npu", "Ascend NPU", partial(npu.find, dialect), smoke_test, _LOOK)
