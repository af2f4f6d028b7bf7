"""Every call that a notebook makes, in a Jupyter kernel. A cold one is that kernel's first."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from subprocess import DEVNULL

from tilewise import catalog
from tilewise.bench import timing
from tilewise.catalog import Exercise

_READING_SECONDS = 8


@contextmanager
def _kernel() -> Iterator[Callable[[str], None]]:
    from jupyter_client.manager import run_kernel

    with tempfile.TemporaryDirectory() as folder, run_kernel(cwd=folder, stderr=DEVNULL) as client:

        def run(code: str) -> None:
            reply = client.execute_interactive(code, output_hook=lambda _: None)["content"]
            if reply["status"] != "ok":
                raise RuntimeError("\n".join(reply["traceback"]))

        yield run


def _check(run: Callable[[str], None], exercise: Exercise) -> None:
    run(f"verdict = check({exercise.id!r}, 'sim'); assert verdict.status == 'passed'; verdict")


def _in_its_chapter(exercise: Exercise) -> Iterator[str]:
    from tilewise.workspace import build_notebook, chapters

    cells = build_notebook(next(c for c in chapters() if exercise in c.exercises)).cells
    opening = next(cell.source for cell in cells if cell.cell_type == "code")
    with _kernel() as run:
        yield timing.cold_and_warm(f"chapter {exercise.chapter}'s first cell", lambda: run(opening))
        time.sleep(_READING_SECONDS)
        run(exercise.reference or "")
        name = f"check({exercise.id!r}), {_READING_SECONDS} s later"
        yield timing.cold_and_warm(name, partial(_check, run, exercise))


def measure() -> Iterator[str]:
    if skipped := timing.skipped("every call", *timing.KERNEL):
        yield skipped
        return
    yield timing.COLD_AND_WARM
    first = catalog.find("warm-up")
    with _kernel() as run:

        def row(code: str) -> str:
            return timing.cold_and_warm(code, partial(run, code))

        yield row("from tilewise import check, hint, progress, solution")
        yield from map(row, ("hint('warm-up')", "progress()", "solution('warm-up')"))
        yield row("import tilelang, torch")
        yield row("from tilewise import simulate")
        run(first.reference or "")
        yield timing.cold_and_warm("check('warm-up'), at once", partial(_check, run, first))
        yield row("simulate(double_kernel, torch.ones(256), 128)")
    for exercise in map(catalog.find, timing.FIRST_OF_EACH_TRACK):
        skipped = timing.skipped(f"chapter {exercise.chapter}", *timing.toolchain(exercise))
        yield from [skipped] if skipped else _in_its_chapter(exercise)
