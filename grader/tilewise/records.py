"""A learner's progress: one small JSON file for each exercise, in the workspace."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilewise.catalog import Exercise
from tilewise.files import write_whole

FORMAT = 1
FOLDER = ".tilewise"


@dataclass(frozen=True)
class Record:
    status: str = "not_attempted"  # of the latest check
    best_score: float = 0
    hints_seen: int = 0


class Records:
    def __init__(self, workspace: Path) -> None:
        self._folder = workspace / FOLDER

    @staticmethod
    def workspace_of(folder: Path) -> Path | None:
        folder = folder.resolve()
        return next((f for f in (folder, *folder.parents) if (f / FOLDER).is_dir()), None)

    def _path(self, exercise: Exercise) -> Path:
        return self._folder / "progress" / f"{exercise.id}.json"

    def _stored(self, exercise: Exercise) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path(exercise).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def read(self, exercise: Exercise) -> Record:
        """If the exercise's points have changed, the best score is the same share of them."""
        stored = vars(Record()) | self._stored(exercise)
        try:
            share = stored["best_score"] / (stored.get("out_of") or exercise.points or 1)
            best = round(min(1, share) * exercise.points, 2)
            return Record(str(stored["status"]), best, int(stored["hints_seen"]))
        except (ValueError, TypeError):
            return Record()

    def update(self, exercise: Exercise, **changes: Any) -> None:
        # Keys that a later version wrote stay as they are.
        stored = {"format": FORMAT} | vars(Record()) | self._stored(exercise) | changes
        write_whole(self._path(exercise), json.dumps(stored))

    def note_check(self, exercise: Exercise, status: str, score: float) -> None:
        best = {"best_score": max(score, self.read(exercise).best_score), "out_of": exercise.points}
        self.update(exercise, status=status, **best if exercise.points else {})

    def keep_answer(self, exercise: Exercise, source: str) -> None:
        """JupyterLab saves only every two minutes, and the machine may stop before then."""
        write_whole(self._folder / "answers" / f"{exercise.id}.py", source)
