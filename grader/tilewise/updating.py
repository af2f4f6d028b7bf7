"""Brings new material into a notebook that someone has worked in, and keeps the work.

A notebook records a fingerprint of each cell as it was issued. That tells the cells that its owner
has changed, added or deleted from those that the course has.
"""

import copy
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from nbformat.corpus.words import generate_corpus_id
from nbformat.v4 import new_code_cell, new_markdown_cell

from tilewise import records
from tilewise.catalog import UserError
from tilewise.files import write_whole
from tilewise.grading.answers import Answer, defines, find_answer
from tilewise.grading.cells import Cell
from tilewise.workspace import FORMAT, INSTALL_CELL, LESSON_CELL, Chapter, build_notebook, chapters

_NEW_STUB = "**The starting code has changed.** Your answer is kept below. It now starts from:"
_HELPERS = "# Kept from the earlier lesson, because your answer uses it."


def _fingerprint(cell: Any) -> str:
    return f"{zlib.crc32(f'{cell.cell_type} {cell.source}'.encode(errors='replace')):08x}"


def issued(chapter: Chapter) -> Any:
    notebook = build_notebook(chapter)
    notebook.metadata.tilewise.issued = {cell.id: _fingerprint(cell) for cell in notebook.cells}
    return notebook


def record_of(notebook: Any) -> dict[str, str] | None:
    return notebook.metadata.get("tilewise", {}).get("issued")


def _guessed_record(old: Any, new: Any) -> dict[str, str]:
    """Without a record, our prose is taken as unchanged, and any code that differs as work."""
    current = set(map(_fingerprint, new.cells))
    return {
        cell.id: _fingerprint(cell)
        for cell in old.cells
        if _fingerprint(cell) in current
        or (
            cell.cell_type == "markdown"
            and (cell.id.startswith((LESSON_CELL, INSTALL_CELL)) or cell.id.endswith("-task"))
        )
    }


def merged(old: Any, new: Any, chapter: Chapter) -> Any:
    """`new`, with the edits, outputs and cells that its owner gave `old`."""
    record, result = record_of(old) or _guessed_record(old, new), copy.deepcopy(new)
    ours = result.cells
    # An exercise's cells keep their ids. A lesson's are numbered, so they are known by their text.
    by_id = {c.id: n for n, c in enumerate(ours) if not c.id.startswith(LESSON_CELL)}
    by_text = defaultdict(list)
    for number, cell in enumerate(ours):
        by_text[_fingerprint(cell)].append(number)
    present, taken = {cell.id for cell in old.cells}, {*record, *(cell.id for cell in ours)}
    missing = [text for name, text in record.items() if name not in present]
    above: dict[int, list[Any]] = defaultdict(list)  # the owner's cells, by the one that follows
    waiting: list[Any] = []  # those after a cell that has gone, which must follow its replacement
    slot, matched, work = above[0], set(), set()
    for cell in old.cells:
        text, given = _fingerprint(cell), record.get(cell.id)
        if given is None and text in missing:  # some editors give every cell a new id
            missing.remove(given := text)
        if text != given:
            work.add(cell.source)
        alike = (n for n in by_text[given or ""] if n not in matched)
        place = by_id.get(cell.id, next(alike, None))
        if place is None or place in matched or ours[place].cell_type != cell.cell_type:
            slot += [_adopted(cell, taken)] * (text != given)
            if given is not None:
                slot = waiting
            continue
        above[place] += waiting
        slot, waiting, successor = above[place + 1], [], ours[place]
        matched.add(place)
        renewed = _fingerprint(successor) not in (given or _fingerprint(successor), text)
        if renewed and text == given:
            continue
        if renewed and not cell.id.endswith("-answer"):
            slot.append(_adopted(cell, taken))
            continue
        if renewed:
            above[place].append(
                new_markdown_cell(f"{_NEW_STUB}\n\n```python\n{successor.source}\n```")
            )
        kept = ("source", "outputs", "execution_count", "attachments")
        successor.update({key: cell[key] for key in kept if key in cell})
    above[len(ours)] += waiting
    found = (find_answer(_code(old.cells), exercise.entry) for exercise in chapter.exercises)
    answers = {answer.entry: answer for answer in found if answer and answer.cell.source in work}

    def deleted(number: int, cell: Any) -> bool:
        if number in matched:
            return False
        if cell.id.startswith(LESSON_CELL):
            return _fingerprint(cell) in missing
        # A fresh stub would hide an answer that is in a cell of the owner's own.
        entries = (e.entry for e in chapter.exercises if cell.id == f"{e.id}-answer")
        return any(entry in answers for entry in entries)

    result.cells = []
    for number, cell in enumerate(ours):
        result.cells += above[number] + [cell] * (not deleted(number, cell))
    result.cells += above[len(ours)]
    for answer in answers.values():
        _keep_meaning(answer, result.cells)
    result.metadata = old.metadata | {"tilewise": new.metadata.tilewise}
    return nbformat.from_dict(result)


def _adopted(cell: Any, taken: set[str]) -> Any:
    """As a cell of its owner's own, which neither a later update nor nbgrader takes for ours."""
    metadata = {key: value for key, value in cell.metadata.items() if key != "nbgrader"}
    name = generate_corpus_id() if cell.id in taken or cell.id.startswith(LESSON_CELL) else cell.id
    return nbformat.from_dict(cell | {"id": name, "metadata": metadata})


def _code(cells: list[Any]) -> list[Cell]:
    return [Cell(cell.id, cell.source) for cell in cells if cell.cell_type == "code"]


def _keep_meaning(answer: Answer, cells: list[Any]) -> None:
    """The same cell must still be the one that is graded, with the helpers that it had."""
    places = [
        number
        for number, cell in enumerate(cells)
        if cell.cell_type == "code" and defines(Cell("", cell.source), answer.entry)
    ]
    own = max(number for number in places if cells[number].source == answer.cell.source)
    cells.insert(places[-1], cells.pop(own))
    now = find_answer(_code(cells), answer.entry)
    assert now is not None
    supplied = {line for part in now.program for line in part.source.split("\n")}
    lost = [
        "\n".join(filter(None, part.source.split("\n")))
        for part in answer.program
        if not supplied.issuperset(filter(None, part.source.split("\n")))
    ]
    if lost:
        cells.insert(places[-1], new_code_cell("\n".join([_HELPERS, *lost])))


def _read(path: Path) -> Any:
    """None for a file that this version cannot update without harm."""
    try:
        notebook = nbformat.reader.reads(path.read_text(encoding="utf-8-sig"))
        for cell in notebook.cells:
            cell.setdefault("id", generate_corpus_id())
            _fingerprint(cell)
        stored = notebook.metadata.get("tilewise", {}).get("format", FORMAT)
    except (ValueError, AttributeError, TypeError, KeyError, nbformat.ValidationError):
        return None
    return notebook if stored == FORMAT else None


@dataclass
class Workspace:
    """What `write_workspace` found and did."""

    backups: Path
    notebooks: list[Path] = field(default_factory=list)
    created: list[Path] = field(default_factory=list)
    outdated: list[Path] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)


def write_workspace(folder: Path, *, update: bool = False) -> Workspace:
    """Writes the notebooks that are missing. Only `update` touches one that exists."""
    done = Workspace(folder / records.FOLDER / "before-update" / time.strftime("%Y-%m-%d-%H%M%S"))
    while done.backups.exists():
        done.backups = done.backups.with_name(f"{done.backups.name}+")
    try:
        (folder / records.FOLDER).mkdir(parents=True, exist_ok=True)
        for chapter in chapters():
            path, new = folder / f"{chapter.name}.ipynb", issued(chapter)
            done.notebooks.append(path)
            if not path.exists():
                write_whole(path, nbformat.writes(new))
                done.created.append(path)
            elif (old := _read(path)) is None:
                done.unreadable.append(path)
            elif record_of(old) != record_of(new):
                done.outdated.append(path)
                if update:
                    write_whole(done.backups / path.name, path.read_bytes())
                    write_whole(path, nbformat.writes(merged(old, new, chapter)))
    except OSError as error:
        raise UserError(f"Cannot write the notebooks to {folder}: {error.strerror}.") from None
    return done
