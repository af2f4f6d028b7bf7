"""What `tilewise class ...` does, given its parsed arguments."""

import argparse
import shlex
from typing import Any

from tilewise import feedback
from tilewise.catalog import UserError
from tilewise.classroom.settings import Classroom
from tilewise.feedback import printable

_MOST_LISTED = 20


def new(options: argparse.Namespace) -> int:
    from tilewise.classroom.course import create

    classroom = create(options.dir, options.chapters)
    print(
        f"Made a class with {len(classroom.assignments)} assignments. Keep {options.dir} private."
    )
    print(f"Set points and due dates in {classroom.file}, then run:")
    print(f"    tilewise class release {shlex.quote(str(options.dir))}")
    return 0


def _try_private_work(classroom: Classroom) -> None:
    """The course's own exercises have tests. An instructor's have only this."""
    from tilewise.grading import grader
    from tilewise.grading.answers import find_answer
    from tilewise.grading.cells import Cell
    from tilewise.grading.running import Setting

    for exercise in classroom.exercises:
        folder = classroom.root / "private" / "solutions" / exercise.id
        if not folder.is_dir() and folder != exercise.solution_folder:
            continue
        answer = find_answer([Cell("<cell 1>", exercise.reference or "")], exercise.entry)
        if answer is None:
            raise UserError(f"{folder / 'reference.py'} must define `{exercise.entry}`.")
        try:
            verdict = grader.grade(exercise, answer, "sim", Setting(seed=classroom.seed))
        except Exception as error:
            raise UserError(f"The cases of {exercise.id} cannot be used: {error!r}") from None
        print(f"The reference of {exercise.id}, with your cases:\n{feedback.text(verdict)}")
        if verdict.status in ("failed", "not_attempted"):
            raise UserError(f"Nothing was released: the reference of {exercise.id} must pass.")


def release(options: argparse.Namespace) -> int:
    from tilewise.classroom import course, packaging

    classroom = Classroom(options.dir)
    with course.sole_writer(classroom):
        _try_private_work(classroom)
        wheel = packaging.release(classroom)
    print(f"Give students {wheel.parent}. Its README.md tells them how to install {wheel.name}.")
    return 0


def _slurm_options(pairs: list[str]) -> dict[str, Any]:
    if not all("=" in pair for pair in pairs):
        raise UserError("Write each option of --slurm as NAME=VALUE, such as partition=gpu.")
    split = (pair.split("=", 1) for pair in pairs)
    return {
        name.replace("-", "_"): int(value) if value.isdecimal() else value for name, value in split
    }


def grade(options: argparse.Namespace) -> int:
    from tilewise.classroom.batch import grade_class

    classroom = Classroom(options.dir)
    summary = grade_class(
        classroom,
        options.submissions,
        options.device or classroom.device,
        sandboxed=not options.no_sandbox,
        slurm=_slurm_options(options.slurm_option) if options.slurm else None,
    )
    print(summary)
    for remark in summary.unreadable[:_MOST_LISTED]:
        print(printable(f"  not graded: {remark.path}: {remark.text}"))
    print(f"See report.html, grades.csv and feedback/ in {options.dir}.")
    return 0


def export(options: argparse.Namespace) -> int:
    from tilewise.classroom import gradescope, lms_sheets

    classroom = Classroom(options.dir)
    pairs = (column.partition("=") for column in options.column)
    columns = {classroom.assignment(name).name: title or None for name, _, title in pairs}
    if options.csv is not None:
        path, notes = lms_sheets.fill(
            classroom, options.csv, columns, drop_ungraded=options.drop_ungraded
        )
        print(*map(printable, notes), f"Wrote {path}.", sep="\n")
    if options.gradescope or options.csv is None:
        names = list(columns or classroom.assignments)
        for path in gradescope.build(classroom, names, sandboxed=not options.no_sandbox):
            print(f"Wrote {path}. It holds the solutions: upload it to Gradescope only.")
    return 0
