"""An exercise's cases, with their inputs made and their expected outputs computed."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tilewise.authoring import Case, Expected, Mistake, Suspect
from tilewise.catalog import Exercise, UserError
from tilewise.dtypes import Array, is_float


@dataclass(frozen=True)
class Trial:
    name: str
    hidden: bool
    arguments: dict[str, Any]
    expected: tuple[Expected, ...]
    play: Callable[..., Any] | None = None  # the script that calls an answer which must run

    @property
    def inputs(self) -> dict[str, Array]:
        return {k: v for k, v in self.arguments.items() if isinstance(v, np.ndarray)}

    @property
    def size(self) -> int:
        return sum(array.size for array in self.inputs.values())

    @property
    def wide_arguments(self) -> dict[str, Any]:
        return _widened(self.arguments)

    def describe(self) -> str:
        shown = ", ".join(f"{name}={_shown(value)}" for name, value in self.arguments.items())
        return f"{self.name}: `{shown}`"


def _shown(value: Any) -> str:
    return f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else str(value)


def _widened(arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.astype(np.float64)
        if isinstance(value, np.ndarray) and is_float(value.dtype)
        else value
        for name, value in arguments.items()
    }


@cache
def _module(path: Path) -> dict[str, Any]:
    return runpy.run_path(str(path)) if path.exists() else {}


def suspects(exercise: Exercise) -> list[Suspect]:
    return list(_module(exercise.folder / "cases.py").get("SUSPECTS", ()))


def mistakes(exercise: Exercise) -> list[Mistake]:
    return list(_module(exercise.solution_folder / "hidden.py").get("MISTAKES", ()))


@lru_cache(maxsize=32)
def trials(exercise: Exercise, *, hidden: bool = True, seed: int = 0) -> list[Trial]:
    """Public cases before hidden ones, and the smallest first."""
    public = _module(exercise.folder / "cases.py")
    if "CASES" not in public or not public.keys() & {"oracle", "play"}:
        raise UserError(f"{exercise.folder / 'cases.py'} needs `CASES`, and `oracle` or `play`.")
    private = [_module(path) for path in exercise.hidden_case_files] if hidden else []

    def make(case: Case, is_hidden: bool) -> Trial:
        arguments = case.arguments(seed if is_hidden else 0)
        if (own_script := getattr(case, "play", None)) or "oracle" not in public:
            return Trial(case.name, is_hidden, arguments, (), own_script or public["play"])
        with np.errstate(all="ignore"):
            expected = public["oracle"](**_widened(arguments))
        outputs = expected if isinstance(expected, tuple) else (expected,)
        if not all(isinstance(output, Expected) for output in outputs):
            raise UserError(f"{exercise.id}'s oracle must return `exact(...)` or `rounded(...)`.")
        return Trial(case.name, is_hidden, arguments, outputs, public.get("play"))

    made = [make(case, False) for case in public["CASES"]]
    made += [make(case, True) for module in private for case in module.get("CASES", ())]
    if "play" in public:  # a script has no size, so its author's order stands
        return made
    return sorted(made, key=lambda trial: (trial.hidden, trial.size == 0, trial.size))
