"""`tilewise check`: grades every answer in some files."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tilewise import catalog, feedback
from tilewise.catalog import Exercise, UserError
from tilewise.grading.answers import Answer, find_answer
from tilewise.grading.cells import read_cells
from tilewise.grading.grader import grade
from tilewise.grading.running import Setting
from tilewise.grading.verdict import Device, Verdict
from tilewise.grading.workers import shared_workers
from tilewise.hardware import cores
from tilewise.records import Records

_Task = tuple[Path, Exercise, Answer]


def _tasks(path: Path) -> list[_Task]:
    cells = read_cells(path)
    answers = ((exercise, find_answer(cells, exercise.entry)) for exercise in catalog.exercises())
    if tasks := [(path, exercise, answer) for exercise, answer in answers if answer]:
        return tasks
    raise UserError(f"{path} defines no exercise's entry. `tilewise list` shows their names.")


def check_files(paths: list[Path], device: Device, *, as_json: bool) -> int:
    tasks: list[_Task] = []
    unusable = False
    for path in paths:
        try:
            tasks += _tasks(path)
        except UserError as error:
            print(f"tilewise: {error}", file=sys.stderr)
            unusable = True

    def grade_task(task: _Task) -> Verdict:
        return grade(task[1], task[2], device, Setting(folder=task[0].parent))

    rows, shown = [], None
    threads = ThreadPoolExecutor(cores())
    try:
        for (path, exercise, _), verdict in zip(tasks, threads.map(grade_task, tasks), strict=True):
            rows.append({"file": str(path)} | verdict.to_json())
            if workspace := Records.workspace_of(path.parent):
                with suppress(OSError):
                    Records(workspace).note_check(exercise, verdict.status, verdict.score)
            if not as_json:
                if len(paths) > 1 and path != shown:
                    print(f"== {(shown := path)}")
                print(
                    feedback.text(verdict, name_cells=path.suffix.lower() == ".ipynb"), flush=True
                )
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        shared_workers().interrupt()
    if as_json:
        print(json.dumps(rows, indent=2))
    return 2 if unusable else int(any(row["status"] != "passed" for row in rows))
