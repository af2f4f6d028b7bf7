"""Compares one case's outputs with what was expected, and says what the difference suggests."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.authoring import Expected, Suspect
from tilewise.dtypes import Array, bits, is_float, poison
from tilewise.findings import Finding, subscript
from tilewise.grading.suite import Trial
from tilewise.grading.verdict import OutputFaults

# An error this many times the tolerance, or less, looks like rounding and not like a wrong formula.
_NEAR_MISS = 2**15
_NEAR_MISS_RELATIVE = 0.02


@dataclass(frozen=True)
class Output:
    """An output as a run left it, with the line that writes it where that is known."""

    values: Array
    name: str = "out"
    written: Array | None = None
    raced: Array | None = None
    file: str | None = None
    line: int | None = None


def faults_of(output: Output, expected: Expected) -> OutputFaults:
    values, nowhere = output.values, np.zeros(output.values.shape, bool)
    wrong = expected.wrong(values)
    untouched = wrong & (bits(values) == bits(np.asarray(poison(values.dtype))))
    unwritten = untouched if output.written is None else ~output.written
    return OutputFaults(
        output.name, wrong, unwritten, nowhere if output.raced is None else output.raced
    )


def mismatch(output: Output, expected: Expected, wrong: Array, how_to_look: str = "") -> Finding:
    """`how_to_look` is the track's advice, for wrong values that show no pattern."""
    index = tuple(map(int, np.unravel_index(np.argmax(wrong), wrong.shape)))
    got, want = output.values[index], np.asarray(expected.values)[index]
    got, want = (f"{float(v):.8g}" if is_float(got.dtype) else int(v) for v in (got, want))
    message = (
        f"{subscript(output.name, index)} is {got}, but should be {want}. "
        f"{np.count_nonzero(wrong):,} of {wrong.size:,} elements are wrong."
    )
    with np.errstate(invalid="ignore"):
        kind, advice = _pattern(output.values.astype(np.float64), expected, wrong)
    advice = advice or how_to_look
    return Finding(kind, message, output.line, output.file, advice, output.name, index=index)


def _pattern(got: Array, expected: Expected, wrong: Array) -> tuple[str, str]:
    error = np.abs(got - expected.values)[wrong]
    sizes = np.abs(np.asarray(expected.values, np.float64))
    typical = np.maximum(sizes, np.median(sizes))[wrong]
    tolerance = np.broadcast_to(expected.tolerance, wrong.shape)[wrong]
    near = (error <= _NEAR_MISS_RELATIVE * typical) & (
        (tolerance == 0) | (error <= _NEAR_MISS * tolerance)
    )
    if is_float(np.dtype(expected.dtype)) and near.all():
        return "precision", (
            "Every value is close, but further off than rounding in float32 explains. Look for a "
            "step done in a 16-bit type, a constant with too few digits, or a small term left out."
        )
    if not got.any():
        advice = (
            "Every element is 0. Is the buffer that you copy out the one that holds the result?"
        )
    elif not np.isfinite(got[wrong]).all():
        advice = "Some values are not finite. Look for 0 / 0, inf - inf, or a start value left in."
    elif wrong.ndim > 1 and wrong.any(axis=-1).mean() < 0.5:
        advice = "Most rows are right. What is special about this one: its place, or its values?"
    elif wrong.size >= 64 and wrong.mean() > 0.4 and not wrong.ravel()[: wrong.size // 16].any():
        advice = "The first elements are right. Check how each block finds where its tile starts."
    else:
        advice = ""
    return "wrong-values", advice


def recognise(
    suspects: Sequence[Suspect], trial: Trial, outputs: Sequence[Output], source: str, file: str
) -> Finding | None:
    """The first misunderstanding that would give exactly these outputs."""
    for suspect in suspects:
        with np.errstate(all="ignore"):
            theirs: Any = suspect.outputs(**trial.wide_arguments)
        arrays = theirs if isinstance(theirs, tuple) else (theirs,)
        if theirs is not None and _explains(arrays, outputs, trial):
            lines = enumerate(source.split("\n"), 1)
            blamed = [
                n
                for n, text in lines
                if suspect.line and re.search(suspect.line, text.partition("#")[0])
            ]
            line, where = (blamed[-1], file) if blamed else (outputs[0].line, outputs[0].file)
            return Finding(suspect.kind, suspect.message, line, where, suspect.advice)
    return None


def _explains(theirs: Sequence[Array], outputs: Sequence[Output], trial: Trial) -> bool:
    distinct = False
    for values, output, expected in zip(theirs, outputs, trial.expected, strict=False):
        if np.shape(values) != output.values.shape:
            return False
        relative = 1e-4 if output.values.itemsize >= 4 else 2**-7
        slack = (
            4 * np.asarray(expected.tolerance) + np.nan_to_num(np.abs(values), posinf=0) * relative
        )
        if Expected(values, expected.dtype, slack).wrong(output.values).any():
            return False
        # It must be told apart from the right answer too, or any near miss would be blamed on it.
        distinct |= bool(
            Expected(expected.values, expected.dtype, 2 * slack).wrong(np.asarray(values)).any()
        )
    return distinct
