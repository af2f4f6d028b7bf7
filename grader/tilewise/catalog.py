"""The exercises, as read from `exercises/*/spec.toml`. It imports nothing heavy."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from tilewise import specs

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the content inside the package; a checkout has it at the top.
CONTENT = _PACKAGE / "content" if (_PACKAGE / "content").is_dir() else _PACKAGE.parents[1]
CLASS_POINTS = CONTENT / "points.json"


class UserError(Exception):
    """Something that the user can mend, said in a sentence. It needs no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass(frozen=True)
class Budget:
    """Global memory traffic of at most `passes` times the floor earns `points`."""

    passes: float
    points: float
    advice: str
    free: tuple[str, ...] = ()  # small inputs that every block has to read
    whole_sectors: bool = False  # counts each sector that a warp touches, and allows no conflict


@dataclass(frozen=True)
class Speed:
    """Points for time on a GPU, by its ratio to the reference's."""

    points: float
    advice: str
    BANDS: ClassVar = ((1.25, 1), (2, 0.5), (4, 0.25))  # the largest ratio, and the share it earns

    def earned(self, ratio: float) -> float:
        return self.points * next((share for most, share in self.BANDS if ratio <= most), 0)

    @property
    def rule(self) -> str:
        bands = ", ".join(f"{self.points * share:g} within {most:g}" for most, share in self.BANDS)
        return f"Speed points: {bands} times the model answer's time."


@dataclass(frozen=True)
class Exercise:
    id: str
    entry: str
    chapter: int
    order: int
    title: str
    contract: str
    hints: tuple[str, ...]
    correctness_points: float
    budget: Budget | None
    speed: Speed | None
    style: Literal["eager", "factory"]
    track: Literal["gpu", "ascend", "moe"]
    options: Mapping[str, Any] = field(hash=False)  # for the track to read
    folder: Path
    solution_folder: Path
    hidden_case_files: tuple[Path, ...]

    def worth(self, points: float) -> "Exercise":
        """The same exercise, with its points scaled to a new total."""

        def scaled(part: Any) -> Any:
            return part and replace(
                part, points=round(part.points * points / (self.points or 1), 2)
            )

        extras = replace(
            self, correctness_points=0, budget=scaled(self.budget), speed=scaled(self.speed)
        )
        return replace(extras, correctness_points=round(points - extras.points, 2))

    @property
    def points(self) -> float:
        extras = (part.points for part in (self.budget, self.speed) if part)
        return round(self.correctness_points + sum(extras), 2)

    @property
    def stub(self) -> str:
        return (self.folder / "stub.py").read_text(encoding="utf-8-sig")

    @property
    def timed(self) -> str | None:
        return _text_if_present(self.folder / "timed.py")

    @property
    def reference(self) -> str | None:
        return _text_if_present(self.solution_folder / "reference.py")


def _text_if_present(path: Path) -> str | None:
    return path.read_text(encoding="utf-8-sig") if path.exists() else None


def _load(spec: Path) -> Exercise:
    data = tomllib.loads(spec.read_text(encoding="utf-8-sig"))
    specs.validate(data)
    budget = data.get("budget")
    solution_folder = spec.parents[2] / "solutions" / spec.parent.name
    return Exercise(
        id=spec.parent.name,
        entry=data["entry"],
        chapter=data["chapter"],
        order=data["order"],
        title=data["title"],
        contract=data["contract"].strip(),
        hints=tuple(hint.strip() for hint in data["hints"]),
        correctness_points=data["points"],
        budget=budget and Budget(**budget | {"free": tuple(budget.get("free", ()))}),
        speed=Speed(**data["speed"]) if "speed" in data else None,
        style=data.get("style", "eager"),
        track=data.get("track", "gpu"),
        options=data.get("options", {}),
        folder=spec.parent,
        solution_folder=solution_folder,
        hidden_case_files=(solution_folder / "hidden.py",),
    )


def _require_files(exercise: Exercise) -> None:
    for name in ("stub.py", "cases.py", *["timed.py"] * bool(exercise.speed)):
        if not (exercise.folder / name).is_file():
            raise ValueError(f"there is no {name} beside it")
    if not re.search(rf"(?m)^(def|class) {re.escape(exercise.entry)}\b", exercise.stub):
        raise ValueError(f"stub.py does not define its entry, `{exercise.entry}`")


def load_folder(root: Path) -> list[Exercise]:
    found = []
    for spec in (root / "exercises").glob("[!_]*/spec.toml"):
        try:
            found.append(_load(spec))
            _require_files(found[-1])
        except ValueError as error:
            raise UserError(f"{spec} cannot be used: {error}.") from None
    return found


def in_order(found: Iterable[Exercise]) -> tuple[Exercise, ...]:
    return tuple(sorted(found, key=lambda exercise: (exercise.chapter, exercise.order)))


@cache
def exercises() -> tuple[Exercise, ...]:
    found = load_folder(CONTENT)
    if CLASS_POINTS.exists():  # a class's release has its own choice of exercises and points
        points = json.loads(CLASS_POINTS.read_bytes())
        found = [exercise.worth(points[exercise.id]) for exercise in found if exercise.id in points]
    return in_order(found)


def smoke_test(name: str = "_smoke") -> tuple[Exercise, str]:
    """An exercise and a right answer to it that even a release without solutions has."""
    exercise = _load(CONTENT / "exercises" / name / "spec.toml")
    return exercise, (exercise.folder / "answer.py").read_text(encoding="utf-8")


def find(name: str) -> Exercise:
    """The exercise with this id or entry name."""
    known = {key: exercise for exercise in exercises() for key in (exercise.entry, exercise.id)}
    if name in known:
        return known[name]
    close = difflib.get_close_matches(name, known, 1)
    suggestion = f'Did you mean "{close[0]}"?' if close else "`tilewise list` shows them all."
    raise UserError(f'There is no exercise called "{name}". {suggestion}')
