"""Each exercise's check in the simulator, with imports warm. It is the median of three."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from tilewise import catalog
from tilewise.bench.timing import median_seconds, skipped, toolchain
from tilewise.catalog import Exercise, UserError
from tilewise.grading import suite
from tilewise.grading.answers import sole_answer
from tilewise.grading.grader import grade
from tilewise.grading.verdict import Device


def check(exercise: Exercise, source: str, device: Device) -> None:
    suite.trials.cache_clear()
    verdict = grade(exercise, sole_answer(source, exercise.entry), device)
    if verdict.status != "passed":
        raise UserError(f"A right answer to {exercise.id} did not pass: {verdict.findings[0]}")


def measure() -> Iterator[str]:
    by_track = defaultdict(list)
    for exercise in catalog.exercises():
        if row := skipped(exercise.id, *toolchain(exercise)):
            yield row
        elif (source := exercise.reference) is not None:
            taken = median_seconds(partial(check, exercise, source, "sim"), 3)
            by_track[exercise.track].append(taken)
            yield f"{exercise.id:26}{taken:6.2f} s"
    for track, times in by_track.items():
        yield f"{track}: median {statistics.median(times):.2f} s, worst {max(times):.2f} s"
