"""A class folder, as its `class.toml` and private exercises describe it."""

import hashlib
import math
import tomllib
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, tzinfo
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tilewise import catalog
from tilewise.catalog import Exercise, UserError
from tilewise.workspace import Chapter, chapters

FORMAT = 1
PACKAGE = Path(catalog.__file__).parent
_KEYS = {"format", "chapters", "omit", "device", "timezone", "points", "due", "late"}
_DAY = 86_400


@dataclass(frozen=True)
class LatePolicy:
    """Shares of the score, lost for each day or part of a day."""

    per_day: float = 0.0
    most: float = 1.0
    grace_minutes: float = 0

    def is_late(self, seconds: float) -> bool:
        return seconds > self.grace_minutes * 60

    def share_lost(self, seconds: float) -> float:
        return min(self.most, self.per_day * math.ceil(seconds / _DAY)) * self.is_late(seconds)

    @property
    def assumed_seconds(self) -> float:
        """For work that is known to be late, but not by how much: the least that counts."""
        return self.grace_minutes * 60 + 1


class Classroom:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.state = self.root / ".class"
        self.file = self.root / "class.toml"
        try:
            self._data = tomllib.loads(self.file.read_text(encoding="utf-8-sig"))
            self.seed = int((self.state / "seed").read_text(), 16)
        except FileNotFoundError as error:
            raise UserError(
                f"{root} is not a class: it has no {Path(error.filename).name}. "
                "`tilewise class new` makes one."
            ) from None
        except ValueError as error:
            raise UserError(f"{self.file} cannot be read: {error}.") from None
        self._require(
            not (unknown := self._data.keys() - _KEYS), f"{sorted(unknown)} is no setting"
        )
        self._require(self._data.get("format") == FORMAT, f"`format` must be {FORMAT}")
        self.device: Any = self._data.get("device", "auto")
        self._require(self.device in ("auto", "sim", "cuda"), '`device` is "auto", "sim" or "cuda"')
        self.late = self._late_policy()
        self.assignments = {chapter.name: chapter for chapter in self._chapters()}
        self.due = self._due_dates()

    def _require(self, holds: object, complaint: str) -> None:
        if not holds:
            raise UserError(f"{self.file}: {complaint}.")

    def _table(self, name: str) -> dict[str, Any]:
        self._require(isinstance(table := self._data.get(name, {}), dict), f"write it as [{name}]")
        return table

    def _late_policy(self) -> LatePolicy:
        table = self._table("late")
        for key, value in table.items():
            self._require(key in vars(LatePolicy()), f"[late] has no setting `{key}`")
            most = math.inf if key == "grace_minutes" else 1
            self._require(_is_number(value) and 0 <= value <= most, f"`{key}` is from 0 to {most}")
        return LatePolicy(**table)

    def _chapters(self) -> list[Chapter]:
        private = self.root / "private"
        known: dict[str, Exercise] = {}
        for exercise in (*catalog.exercises(), *catalog.load_folder(private)):
            taken = {name for other in known.values() for name in (other.id, other.entry)}
            self._require(
                not taken & {exercise.id, exercise.entry},
                f"the private exercise {exercise.id} needs an id and an entry of its own",
            )
            files = dict.fromkeys(
                [*exercise.hidden_case_files, private / "solutions" / exercise.id / "hidden.py"]
            )
            known[exercise.id] = replace(exercise, hidden_case_files=tuple(files))
        for folder in (private / "solutions").glob("*/"):
            self._require(folder.name in known, f"{folder} is not named for an exercise")
        for name, points in self._table("points").items():
            self._require(name in known, f"[points] names `{name}`, which `tilewise list` does not")
            self._require(
                _is_number(points) and 0 <= points < math.inf,
                f"the points of `{name}` must be a number from 0 up",
            )
            known[name] = known[name].worth(points)
        omit = self._data.get("omit", [])
        self._require(
            isinstance(omit, list) and all(isinstance(n, str) and n in known for n in omit),
            "`omit` lists ids that `tilewise list` shows",
        )
        numbers = sorted({exercise.chapter for exercise in known.values()})
        chosen = self._data.get("chapters", numbers)
        self._require(
            isinstance(chosen, list) and chosen and all(n in numbers for n in chosen),
            f"`chapters` lists some of {numbers}",
        )
        kept = catalog.in_order(
            e for e in known.values() if e.chapter in chosen and e.id not in omit
        )
        self._require(kept, "`omit` leaves no exercise")
        return [replace(chapter, omitted=tuple(omit)) for chapter in chapters(kept)]

    @cached_property
    def _zone(self) -> tzinfo | None:
        name = self._data.get("timezone")
        try:
            return None if name is None else ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, TypeError):
            raise UserError(f'{self.file}: `timezone` is a name like "Europe/Paris".') from None

    def utc(self, moment: datetime) -> datetime:
        """As nbgrader keeps times. One that names no zone is in the class's."""
        aware = moment if moment.tzinfo else moment.replace(tzinfo=self._zone)
        return aware.astimezone(UTC).replace(tzinfo=None)

    def _due_dates(self) -> dict[str, datetime]:
        dates = {}
        for name, value in self._table("due").items():
            self._require(
                isinstance(value, date),
                f"write the due date of `{name}` without quotes, as 2027-02-01T17:00:00",
            )
            moment = (
                value if isinstance(value, datetime) else datetime.combine(value, time(23, 59, 59))
            )
            dates[self.assignment(name).name] = self.utc(moment)
        return dates

    def assignment(self, name: str) -> Chapter:
        """By its name or its number."""
        for chapter in self.assignments.values():
            if name == chapter.name or (
                name.isdecimal() and int(name) == chapter.exercises[0].chapter
            ):
                return chapter
        raise UserError(
            f"The class has no assignment `{name}`. It has {', '.join(self.assignments)}."
        )

    @property
    def exercises(self) -> list[Exercise]:
        return [e for chapter in self.assignments.values() for e in chapter.exercises]

    @property
    def database(self) -> str:
        return f"sqlite:///{self.root / 'gradebook.db'}"

    def folder(self, step: str, student: str, assignment: str) -> Path:
        return self.root / step / student / assignment

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """For each exercise, a hash of everything but the answer that its mark depends on."""
        code = (
            p
            for p in PACKAGE.rglob("*.py")
            if not {"content", "bench"} & set(p.relative_to(PACKAGE).parts)
        )
        # One exercise's cases may load another's, or a shared file.
        shared = ("exercises/_*/*.*", "exercises/*/cases.py", "solutions/*/hidden.py")
        files = [*code, *(path for pattern in shared for path in catalog.CONTENT.glob(pattern))]
        grader = digest(
            self.seed, metadata.version("tilelang"), *(p.read_bytes() for p in sorted(files))
        )
        return {
            e.id: digest(
                grader,
                e.points,
                *(
                    p.read_bytes()
                    for p in (*sorted(e.folder.glob("*.*")), *e.hidden_case_files)
                    if p.is_file()
                ),
            )
            for e in self.exercises
        }


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(
            hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest()
        )
    return hashed.hexdigest()
