"""`tilewise class grade` beside stock nbgrader, which runs the same checks inside each notebook."""

from __future__ import annotations

import contextlib
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from tilewise.bench.timing import CLASS, skipped
from tilewise.files import write_whole
from tilewise.grading import sandbox, suite

if TYPE_CHECKING:  # it needs Jupyter, which `measure` looks for first
    from tilewise.workspace import Chapter

_CLASS_SIZE, _STOCK_SAMPLE = 200, 6
_TILEWISE = (sys.executable, "-m", "tilewise", "class")


def _submission(chapter: Chapter, student: int) -> str:
    """No two are alike, even to the compiler. One answer in three is a known mistake."""
    import nbformat

    from tilewise.workspace import build_notebook

    notebook, rng = build_notebook(chapter), random.Random(student)
    cells = {cell.id: cell for cell in notebook.cells}
    for exercise in chapter.exercises:
        source = exercise.reference or ""
        if rng.random() < 1 / 3:
            source = rng.choice(suite.mistakes(exercise)).source(source)
        cells[f"{exercise.id}-answer"].source = (
            source.replace("block", f"block_{student}") + f"# {student}"
        )
    # Stock nbgrader would run the lesson's cells as well. Leaving them out favours it.
    notebook.cells = [nbformat.v4.new_code_cell("from tilewise import check")] + [
        cell for cell in notebook.cells if not cell.id.startswith("cell-")
    ]
    return str(nbformat.writes(notebook))


def _timed(*command: str | Path, cwd: Path | None = None) -> tuple[float, float]:
    """Seconds, and the peak resident memory in MiB of that process alone."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, cwd=cwd, stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read()[-2000:])
    return time.perf_counter() - start, peak / 2**20


def _new_class(folder: Path, chapter: Chapter, students: int) -> tuple[Path, Path]:
    root, download = folder / "class", folder / "download"
    _timed(*_TILEWISE, "new", root, "--chapters", str(chapter.exercises[0].chapter))
    for student in range(students):
        write_whole(
            download / f"s{student}" / f"{chapter.name}.ipynb", _submission(chapter, student)
        )
    return root, download


def _stock_seconds_each(folder: Path, chapter: Chapter) -> float:
    root, download = _new_class(folder, chapter, _STOCK_SAMPLE)
    (root / "nbgrader_config.py").write_text("c.CourseDirectory.course_id = 'class'\n")
    for path in download.glob("*/*.ipynb"):
        write_whole(
            root / "submitted" / path.parent.name / chapter.name / path.name, path.read_bytes()
        )
    steps = ("autograde", "generate_feedback")
    nbgrader = (sys.executable, "-m", "nbgrader")
    startup = _timed(*nbgrader, "--version")[0]
    return (
        sum(_timed(*nbgrader, step, chapter.name, cwd=root)[0] - startup for step in steps)
        / _STOCK_SAMPLE
    )


def measure() -> Iterator[str]:
    if row := skipped("every class", *CLASS):
        yield row
        return
    if obstacle := sandbox.obstacle():
        yield f"Skipped: the sandbox does not work here ({obstacle})."
        return
    from tilewise.workspace import chapters

    tour, _, elementwise, *_ = chapters()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        root, download = _new_class(folder / "ours", elementwise, _CLASS_SIZE)
        command = (*_TILEWISE, "grade", root, download, "--device", "sim")
        first, again = _timed(*command)[0], _timed(*command)[0]
        stock = _stock_seconds_each(folder / "stock", elementwise)
        each = first / _CLASS_SIZE
        yield f"{_CLASS_SIZE} submissions of {elementwise.name}: {first:.0f} s, {each:.2f} s each"
        yield f"stock nbgrader, on {_STOCK_SAMPLE}: {stock:.2f} s each, {stock / each:.1f}x as long"
        yield f"unchanged regrade: {again:.1f} s, {first / again:.0f}x quicker"
        for size in (_CLASS_SIZE, 10 * _CLASS_SIZE):
            root, download = _new_class(folder / str(size), tour, size)
            seconds, memory = _timed(*_TILEWISE, "grade", root, download, "--device", "sim")
            yield f"{size} submissions of {tour.name}: {seconds:.0f} s, parent {memory:.0f} MiB"
