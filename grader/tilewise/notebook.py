"""What a learner calls in a notebook: `check`, `hint`, `progress` and `solution`."""

import inspect
import os
from contextlib import suppress
from dataclasses import replace
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from tilewise import catalog, feedback
from tilewise.catalog import Exercise, UserError
from tilewise.findings import Finding
from tilewise.grading.answers import Answer, defines, find_answer
from tilewise.grading.cells import read_cells
from tilewise.grading.grader import grade, warm_up
from tilewise.grading.running import Setting
from tilewise.grading.verdict import DEVICES, Device, Verdict
from tilewise.grading.workers import shared_workers
from tilewise.pictures import page
from tilewise.pictures.page import Picture, paragraph
from tilewise.records import Records
from tilewise.session import Session

_session = Session.current()


def _warm_up_for_this_chapter(session: Session) -> None:
    """So as to be warm when the lesson has been read. A check starts its own track anyway."""
    track = session.track()
    warm_up(shared_workers(), (e for e in catalog.exercises() if e.track == track))


if _session is not None:
    _warm_up_for_this_chapter(_session)


class Result(Verdict):
    """A verdict that draws itself."""

    def _repr_html_(self) -> str:
        return feedback.picture(self).html

    def __repr__(self) -> str:
        return feedback.text(self)


def _function(kernel: Any) -> Any:
    return getattr(getattr(kernel, "func", None), "orig_func", kernel)


def _exercise(which: Any) -> Exercise:
    name = which if isinstance(which, str) else getattr(_function(which), "__name__", None)
    if name is None:
        raise UserError('Name the exercise, as in check("copy_kernel"), or pass the kernel itself.')
    return catalog.find(name)


def _records() -> Records:
    return Records(Records.workspace_of(Path()) or Path())


def _live_answer(which: Any, entry: str, caller: str) -> tuple[Answer | None, tuple[str, ...]]:
    if _session is not None:
        cells, times = zip(*_session.cells(), strict=True)
        copies = [n for n, cell in enumerate(cells) if defines(cell, entry)]
        if copies:
            latest = max(copies, key=times.__getitem__)
            note = (
                f"{len(copies)} cells define `{entry}`. This is the one that you ran last; a saved "
                "notebook is graded on the lowest one."
            )
            return find_answer(cells, entry, latest), (note,) * (
                len(copies) > 1 and _session.knows_cells
            )
    file = caller if isinstance(which, str) else inspect.getfile(_function(which))
    if Path(file).suffix == ".py" and Path(file).is_file():
        return find_answer(read_cells(Path(file)), entry), ()
    return None, ()


def check(exercise: Any, device: Device = "auto") -> Result:
    """Grades your answer. Give the kernel, its name, or the exercise's id."""
    chosen = _exercise(exercise)
    if device not in DEVICES:
        raise UserError(f"`device` is one of {', '.join(DEVICES)}, not {device!r}.")
    answer, notes = _live_answer(exercise, chosen.entry, inspect.stack(0)[1].filename)
    if answer is None:
        message = f"No cell that you have run defines `{chosen.entry}`."
        missing = Finding("undefined-name", message, advice="Run the exercise's cell first.")
        verdict = Verdict(chosen, "not_attempted", "none", findings=(missing,))
    else:
        verdict = grade(chosen, answer, device, Setting(folder=Path()))
    if "NBGRADER_EXECUTION" in os.environ and verdict.score < chosen.points:
        raise UserError(feedback.text(verdict))  # nbgrader's Validate counts only exceptions
    try:
        if answer is not None:
            _records().note_check(chosen, verdict.status, verdict.score)
            if verdict.status != "not_attempted":
                parts = answer.program or (answer.cell,)
                _records().keep_answer(chosen, "\n\n".join(p.source.strip() for p in parts) + "\n")
    except OSError as error:
        notes += (f"Your progress could not be saved: {error.strerror}.",)
    return Result(**vars(replace(verdict, notes=verdict.notes + notes)))


def hint(exercise: Any, number: int | None = None) -> Picture:
    """Shows one more hint each time it is called, or the first `number` of them."""
    chosen, records = _exercise(exercise), _records()
    seen = records.read(chosen).hints_seen
    shown = chosen.hints[: max(1, seen + 1 if number is None else number)]
    with suppress(OSError):
        records.update(chosen, hints_seen=max(seen, len(shown)))
    lines = [f"Hint {n} of {len(chosen.hints)}. {text}" for n, text in enumerate(shown, 1)]
    onward = "Run this again for the next."
    if len(shown) == len(chosen.hints):
        onward = "That is all of them."
        if chosen.reference is not None:
            onward += f' `solution("{chosen.entry}")` shows a model answer.'
    body = "".join(f'<div class="box">{paragraph(line)}</div>' for line in lines)
    return Picture(body + paragraph(onward, "quiet"), "\n".join([*lines, onward]))


def solution(exercise: Any) -> Picture:
    """Shows the model answer, where this installation has it."""
    chosen = _exercise(exercise)
    source = chosen.reference
    if source is None:
        text = "This installation has no model answers."
        return Picture(paragraph(text), text)
    intro = paragraph(f"One way to write `{chosen.entry}`. Yours may differ and be just as right.")
    return Picture(f"{intro}<pre>{escape(source)}</pre>", source)


def progress() -> Picture:
    """Every exercise of the course, with its latest check and your best score."""
    records = _records()
    rows, lines, earned = [], [], 0.0
    for chapter, group in groupby(catalog.exercises(), lambda exercise: exercise.chapter):
        for number, exercise in enumerate(group):
            record = records.read(exercise)
            earned += record.best_score
            label = feedback.LABELS.get(record.status, record.status)
            points = f"{record.best_score:g} / {exercise.points:g}"
            cells = [
                "" if number else str(chapter),
                exercise.title,
                f"`{exercise.entry}`",
                label,
                points,
            ]
            rows.append([page.prose(cell) for cell in cells])
            lines.append(f"{chapter}  {exercise.entry:28}{label:18}{points}")
    total = f"{earned:g} of {sum(exercise.points for exercise in catalog.exercises()):g} points"
    table = page.table(["chapter", "exercise", "entry", "latest check", "best score"], rows, 4)
    return Picture(paragraph(total, "head") + table, "\n".join([*lines, total]))
