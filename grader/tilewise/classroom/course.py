"""Makes a class folder, and keeps its nbgrader course in step with `class.toml`."""

import fcntl
import logging
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.api import Gradebook, MissingEntry
from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import capture_log
from sqlalchemy import Engine, event
from traitlets.config.loader import PyFileConfigLoader

from tilewise import catalog
from tilewise.catalog import UserError
from tilewise.classroom.settings import FORMAT, Classroom, digest
from tilewise.files import write_whole
from tilewise.updating import issued, merged, record_of
from tilewise.workspace import LESSON_CELL, Chapter, exercise_cells

_SETTINGS = """\
# This class's settings. `tilewise class release` and `tilewise class grade` apply any change.
format = {format}

chapters = {chapters}

# Exercises to leave out, by the id that `tilewise list` shows.
omit = []

# "auto" grades on a GPU where one works, and else in the simulator. Or "sim", or "cuda".
device = "auto"

# For the times below and Blackboard's. By default, this machine's.
# timezone = "Europe/Paris"

# An exercise's total, by id.
[points]
# softmax-online = 10

[due]
# 01-copy = 2027-02-01T17:00:00

# Shares of the score lost: for each day or part of one, and in all.
[late]
per_day = 0.0
most = 1.0
grace_minutes = 0
"""
_NBGRADER_SETTINGS = """\
c = get_config()  # noqa: F821

c.CourseDirectory.course_id = {course_id!r}
c.CourseDirectory.root = str(__import__("pathlib").Path(__file__).resolve().parent)

# Makes `nbgrader autograde` and the formgrader's button grade as `tilewise class grade` does.
from tilewise.classroom.nbgrader_hooks import configure  # noqa: E402

configure(c, sandbox=True)
"""


def create(root: Path, chosen: list[int] | None) -> Classroom:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise UserError(f"{root} already exists and is not empty. Choose a new folder.")
    numbers = sorted({exercise.chapter for exercise in catalog.exercises()})
    if not set(chosen or ()) <= set(numbers):
        raise UserError(f"The chapters are {', '.join(map(str, numbers))}.")
    if not any(exercise.reference for exercise in catalog.exercises()):
        raise UserError("This is a student's installation. A class needs the full one.")
    root.mkdir(parents=True, exist_ok=True)
    root.chmod(0o700)
    write_whole(root / ".class" / "seed", secrets.token_hex(16))
    course_id = re.sub(r"[^\w-]", "-", root.resolve().name)
    write_whole(root / "nbgrader_config.py", _NBGRADER_SETTINGS.format(course_id=course_id))
    write_whole(
        root / "class.toml",
        _SETTINGS.format(format=FORMAT, chapters=sorted(set(chosen or numbers))),
    )
    for folder in ("private/exercises", "private/solutions", "submitted"):
        (root / folder).mkdir(parents=True)
    with _flushed_once(root / "gradebook.db"):
        synchronise(classroom := Classroom(root))
    return classroom


@contextmanager
def _flushed_once(database: Path) -> Iterator[None]:
    """nbgrader waits for the disk after every cell. A new gradebook has no marks to lose."""

    def hurry(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA synchronous = OFF")

    event.listen(Engine, "connect", hurry)
    try:
        yield
    finally:
        event.remove(Engine, "connect", hurry)
    with database.open("rb") as file:
        os.fsync(file)


@contextmanager
def sole_writer(classroom: Classroom) -> Iterator[None]:
    with (classroom.state / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"Another `tilewise class` command is using {classroom.root}."
            ) from None
        yield


def converter(kind: Any, classroom: Classroom, **selection: str) -> Any:
    """One of nbgrader's own converters, with this class's nbgrader_config.py."""
    config = PyFileConfigLoader(str(classroom.root / "nbgrader_config.py")).load_config()
    log = logging.Logger(__name__)
    log.addHandler(logging.NullHandler())
    directory = CourseDirectory(config=config, root=str(classroom.root), **selection)
    return kind(coursedir=directory, config=config, log=log, force=True)


def open_gradebook(classroom: Classroom) -> Any:
    config = PyFileConfigLoader(str(classroom.root / "nbgrader_config.py")).load_config()
    return Gradebook(classroom.database, config.CourseDirectory.course_id)


def synchronise(classroom: Classroom) -> None:
    """Brings source/, release/ and the gradebook up to date, for the assignments that changed."""
    for name, chapter in classroom.assignments.items():
        stamp = classroom.state / "generated" / name
        state, _, due = (stamp.read_text() if stamp.exists() else "").partition(" ")
        if changed := state != _state(classroom, chapter):
            _generate(classroom, chapter)
        if changed or due != str(classroom.due.get(name)):
            with open_gradebook(classroom) as gradebook:
                gradebook.update_or_create_assignment(name, duedate=classroom.due.get(name))
            write_whole(stamp, f"{_state(classroom, chapter)} {classroom.due.get(name)}")


def _notebook(classroom: Classroom, step: str, chapter: Chapter) -> Path:
    return classroom.root / step / chapter.name / f"{chapter.name}.ipynb"


def _state(classroom: Classroom, chapter: Chapter) -> str:
    notebooks = [_notebook(classroom, step, chapter) for step in ("source", "release")]
    return digest(
        *(path.exists() and path.read_bytes() for path in notebooks),
        [(c.id, c.source) for e in chapter.exercises for c in exercise_cells(e, e.stub)],
        [exercise.points for exercise in chapter.exercises],
        chapter.source and chapter.source.read_bytes(),
        (classroom.root / "gradebook.db").exists(),
    )


def _renewed(edited: Any, fresh: Any, chapter: Chapter) -> Any:
    """The instructor's edits to the lesson stay. The exercises' cells are always ours."""
    ours = {cell.id: cell for cell in fresh.cells if not cell.id.startswith(LESSON_CELL)}
    kept = [c for c in edited.cells if c.id in ours or "nbgrader" not in c.metadata]
    edited.cells = [ours.pop(cell.id, cell) for cell in kept] + list(ours.values())
    # Without a record, an edit cannot be told from an older lesson, so the lesson stays whole.
    return merged(edited, fresh, chapter) if record_of(edited) else edited


def _require_same_exercises(classroom: Classroom, chapter: Chapter) -> None:
    with open_gradebook(classroom) as gradebook, suppress(MissingEntry):
        notebook = gradebook.find_notebook(chapter.name, chapter.name)
        had, has = {c.name for c in notebook.grade_cells}, {e.id for e in chapter.exercises}
        if notebook.submissions and had != has:
            remedy = (
                f"Add {sorted(has - had)} to `omit` in {classroom.file}."
                if has - had
                else f"Put {sorted(had - has)} back, with 0 points if unwanted."
            )
            raise UserError(
                f"{chapter.name} has submissions, so nbgrader cannot add or remove its "
                f"exercises. {remedy}"
            )


def _generate(classroom: Classroom, chapter: Chapter) -> None:
    notebook, source = issued(chapter), _notebook(classroom, "source", chapter)
    if source.exists():
        _require_same_exercises(classroom, chapter)
        notebook = _renewed(nbformat.read(source, 4), notebook, chapter)
    write_whole(source, nbformat.writes(notebook))
    result = capture_log(converter(GenerateAssignment, classroom, assignment_id=chapter.name))
    if not result["success"]:
        raise UserError(f"nbgrader could not generate {chapter.name}:\n{result['log']}")
