"""Builds the chapters' notebooks from `course/` and the exercises."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell

from tilewise import catalog
from tilewise.catalog import Exercise, UserError

FORMAT = 1
INSTALL_CELL = "install"
LESSON_CELL = "cell-"  # and its number
_INSTALL = (
    "<small>Opened on its own, as in Colab? First run `%pip install SOURCE` in a new cell, where "
    "`SOURCE` is your class's wheel, or `git+` and the address of the Tilewise repository. It "
    "needs Python 3.11 or 3.12. Chapters 13 and 14 also need `ptoas==0.80`.</small>"
)
_IMPORTS = "from tilewise import check, hint, progress, simulate, solution"


@dataclass(frozen=True)
class Chapter:
    name: str
    source: Path | None  # None for a chapter of an instructor's that has only exercises
    exercises: tuple[Exercise, ...]
    omitted: tuple[str, ...] = ()  # ids that the lesson may place, and a class leaves out

    @property
    def points(self) -> float:
        return round(sum(exercise.points for exercise in self.exercises), 2)


def chapters(exercises: Sequence[Exercise] | None = None) -> list[Chapter]:
    exercises = catalog.exercises() if exercises is None else exercises
    # A class's release has the instructor's finished notebooks in place of the sources.
    found = (
        *catalog.CONTENT.glob("course/[0-9][0-9]-*.py"),
        *catalog.CONTENT.glob("notebooks/*.ipynb"),
    )
    sources = {int(path.name.partition("-")[0]): path for path in found}
    return [
        Chapter(
            sources[number].stem if number in sources else f"{number:02}-extra",
            sources.get(number),
            tuple(exercise for exercise in exercises if exercise.chapter == number),
        )
        for number in sorted({exercise.chapter for exercise in exercises})
    ]


def _nbgrader(grade_id: str, **role: Any) -> dict[str, Any]:
    plain = {"grade": False, "solution": False, "locked": False, "task": False}
    return {"nbgrader": {"schema_version": 3, "grade_id": grade_id} | plain | role}


def exercise_cells(exercise: Exercise, answer: str) -> list[Any]:
    """The task, the answer and the check, marked up for nbgrader."""
    points = f"{exercise.correctness_points:g} point{'s' * (exercise.correctness_points != 1)}"
    if budget := exercise.budget:
        limit = "no more than" if budget.passes == 1 else f"at most {budget.passes:g} times"
        points += f" for right values, and {budget.points:g} for moving {limit} the floor"
        if budget.free:
            points += f" (not counting {', '.join(f'`{name}`' for name in budget.free)})"
        if budget.whole_sectors:
            points += ", in whole sectors and with no bank conflict"
    if exercise.speed:
        points += f"{'' if budget else ' for right values'}. {exercise.speed.rule[:-1]}, on a GPU"
    heading = f"### Exercise {exercise.chapter}.{exercise.order}: {exercise.title}"
    name, graded = exercise.id, {"grade": True, "locked": True, "points": exercise.points}
    return [
        new_markdown_cell(f"{heading}\n\n{exercise.contract}\n\n*{points}.*", id=f"{name}-task"),
        new_code_cell(
            answer, id=f"{name}-answer", metadata=_nbgrader(f"{name}-answer", solution=True)
        ),
        new_code_cell(
            f'check("{exercise.entry}")', id=f"{name}-check", metadata=_nbgrader(name, **graded)
        ),
    ]


def new_notebook(chapter: Chapter, cells: list[Any]) -> Any:
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
        "tilewise": {"format": FORMAT, "chapter": chapter.name},
    }
    return nbformat.v4.new_notebook(cells=cells, metadata=metadata)


def build_notebook(chapter: Chapter, *, solved: bool = False) -> Any:
    """A cell marked `exercise="id"` becomes that exercise. Those with no such cell go last."""
    if chapter.source is not None and chapter.source.suffix == ".ipynb":
        return nbformat.read(chapter.source, 4)
    import jupytext

    waiting = {exercise.id: exercise for exercise in chapter.exercises}

    def place(name: str) -> list[Any]:
        exercise = waiting.pop(name)
        return exercise_cells(exercise, ((solved and exercise.reference) or exercise.stub).strip())

    lesson = [new_code_cell(_IMPORTS)]
    if chapter.source is not None:
        lesson = jupytext.read(chapter.source, fmt="py:percent").cells
    cells = [new_markdown_cell(_INSTALL, id=INSTALL_CELL)]
    for number, cell in enumerate(lesson):
        if (name := cell.metadata.get("exercise")) in waiting:
            cells += place(name)
        elif name is not None:
            if name not in chapter.omitted:
                raise UserError(
                    f'{chapter.source} places "{name}" twice, or else no spec.toml has that id '
                    "and this chapter's number."
                )
        else:
            cell.id = f"{LESSON_CELL}{number}"
            cell.metadata.pop("lines_to_next_cell", None)
            cells.append(cell)
    return new_notebook(chapter, cells + [cell for name in list(waiting) for cell in place(name)])
