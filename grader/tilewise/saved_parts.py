"""The offload engine's parts, taken from a learner's saved notebooks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tilewise import catalog
from tilewise.catalog import Exercise, UserError
from tilewise.grading.answers import Answer, find_answer
from tilewise.grading.cells import read_cells
from tilewise.grading.grader import grade
from tilewise.grading.running import Setting
from tilewise.hardware import cores
from tilewise.moe import parts
from tilewise.pictures import page


@dataclass(frozen=True)
class SavedParts:
    entries: dict[str, Any]  # entry name -> its function or class, for `Parts.of`
    rows: list[list[str]]  # for each socket: its chapter, entry, saved answer, and what runs

    def _repr_html_(self) -> str:
        cells = [[page.prose(cell) for cell in row] for row in self.rows]
        header = ["chapter", "part", "your saved answer", "what will run"]
        return page.Picture(page.table(header, cells, len(header)), "").html

    def __repr__(self) -> str:
        return "\n".join("{:>3}  {:19}{:16}{}".format(*row) for row in self.rows)


def _status(folder: Path, exercise: Exercise, answer: Answer | None) -> str:
    if answer is None:
        return "not found"
    return grade(exercise, answer, "auto", Setting(folder=folder)).status.replace("_", " ")


def saved_parts(folder: Path | str = ".", *, borrow: bool = False) -> SavedParts:
    """Checks each part in the chapters' notebooks in `folder`, and loads those that pass.

    With `borrow`, a model answer stands in for any other, where this installation has them.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name the one that holds your notebooks.")
    borrowed = parts.references() if borrow else {}
    sockets = [exercise for exercise in catalog.exercises() if exercise.entry in parts.SOCKETS]
    cells = {}
    for chapter in {exercise.chapter for exercise in sockets}:
        # The shortest name is the chapter itself, and not a "-Copy1" of it.
        path = min(folder.glob(f"{chapter}-*.ipynb"), key=lambda p: len(p.name), default=None)
        cells[chapter] = read_cells(path) if path else []
    answers = [find_answer(cells[exercise.chapter], exercise.entry) for exercise in sockets]
    with ThreadPoolExecutor(cores()) as threads:
        statuses = list(threads.map(partial(_status, folder), sockets, answers))
    entries, rows = dict(borrowed), []
    for exercise, answer, status in zip(sockets, answers, statuses, strict=True):
        runs = "the model answer" if exercise.entry in borrowed else "the baseline"
        if answer and status == "passed":  # one that fails is never run in this process
            program = [(cell.name, cell.source) for cell in answer.program]
            entries[exercise.entry], runs = parts.define(exercise.entry, program), "yours"
        rows.append([str(exercise.chapter), f"`{exercise.entry}`", status, runs])
    return SavedParts(entries, rows)
