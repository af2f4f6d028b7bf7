"""What the sections share: clocks, and what a row needs before it can be run."""

import statistics
import time
from collections.abc import Callable
from importlib.util import find_spec

from tilewise.catalog import Exercise

BUILDING = ("nbformat", "jupytext")
KERNEL = (*BUILDING, "nbclient", "ipykernel")
CLASS = (*BUILDING, "nbgrader")
MLX = ("mlx", "mlx_lm")
FIRST_OF_EACH_TRACK = ("warm-up", "ub-add", "moe-route")
COLD_AND_WARM = f"{'':54}{'cold':>8}{'warm':>8}"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    return statistics.median(seconds(work) for _ in range(repeats))


def cold_and_warm(name: str, work: Callable[[], object]) -> str:
    """The first run, and the median of the next three."""
    return f"{name:54}{seconds(work):8.3f}{median_seconds(work, 3):8.3f} s"


def toolchain(exercise: Exercise) -> tuple[str, ...]:
    """The modules that it needs besides TileLang."""
    if exercise.track == "moe":
        return MLX
    return ("ptodsl",) if exercise.options.get("dialect") == "pto" else ()


def skipped(name: str, *modules: str) -> str | None:
    """The row to print instead, if any of these modules is missing."""
    missing = [module for module in modules if find_spec(module) is None]
    return f"{name:26} skipped: it needs {', '.join(missing)}" if missing else None
