"""Builds wheels from this installation: the students', and the one that Gradescope grades with."""

import json
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from wheel.wheelfile import WheelFile

from tilewise import catalog
from tilewise.classroom.course import synchronise
from tilewise.classroom.settings import PACKAGE, Classroom, digest
from tilewise.files import write_whole

_EXERCISE_FILES = ("spec.toml", "stub.py", "cases.py", "timed.py")
_WHEEL = "Wheel-Version: 1.0\nGenerator: tilewise\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_README = """\
# Getting started

With Python 3.11 or 3.12, in this folder:

    python3 -m venv .venv
    .venv/bin/pip install {wheel}
    .venv/bin/tilewise start

That opens JupyterLab on the first chapter. Hand in each chapter's notebook from `workspace/`.
After installing a later release, `.venv/bin/tilewise start --update` adds it to your notebooks.
The folders here hold the same notebooks, for nbgrader's exchange.
Chapters 13 and 14 also need `.venv/bin/pip install ptoas==0.80`.
`.venv/bin/tilewise doctor` says what works on your machine.
"""


def files_under(folder: Path, prefix: str) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield f"{prefix}/{path.relative_to(folder).as_posix()}", path.read_bytes()


def _code() -> dict[str, bytes]:
    # The benchmarks have kernels that would answer exercises.
    left_out = ("tilewise/content/", "tilewise/bench/")
    return {
        name: data
        for name, data in files_under(PACKAGE, "tilewise")
        if not name.startswith(left_out)
    }


def _write_wheel(folder: Path, files: dict[str, bytes]) -> Path:
    """The version ends in a hash of the contents, so that pip installs a changed one."""
    installed = metadata.distribution("tilewise")
    version = f"{installed.version}+class{digest(*files, *files.values())[:8]}"
    headers = (installed.read_text("METADATA") or "").partition("\n\n")[0]
    path, info = folder / f"tilewise-{version}-py3-none-any.whl", f"tilewise-{version}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    with WheelFile(path, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
        wheel.writestr(
            f"{info}/METADATA", re.sub(r"(?m)^Version: .*", f"Version: {version}", headers) + "\n"
        )
        wheel.writestr(f"{info}/WHEEL", _WHEEL)
        wheel.writestr(
            f"{info}/entry_points.txt", "[console_scripts]\ntilewise = tilewise.cli:main\n"
        )
    return path


def full_wheel(folder: Path) -> Path:
    files = _code()
    for part in ("course", "exercises", "solutions"):
        files.update(files_under(catalog.CONTENT / part, f"tilewise/content/{part}"))
    return _write_wheel(folder, files)


def release(classroom: Classroom) -> Path:
    """Fills release/. Content goes in by name, so that no stray file can carry an answer."""
    synchronise(classroom)
    content: dict[str, bytes] = {}
    for shared in catalog.CONTENT.glob("exercises/_*"):  # smoke tests, and data that cases share
        content.update(files_under(shared, f"exercises/{shared.name}"))
    for exercise in classroom.exercises:
        for name in _EXERCISE_FILES:
            if (path := exercise.folder / name).exists():
                content[f"exercises/{exercise.id}/{name}"] = path.read_bytes()
    folder = classroom.root / "release"
    for name in classroom.assignments:
        content[f"notebooks/{name}.ipynb"] = (folder / name / f"{name}.ipynb").read_bytes()
    points = {exercise.id: exercise.points for exercise in classroom.exercises}
    content[catalog.CLASS_POINTS.name] = json.dumps(points).encode()
    files = _code() | {f"tilewise/content/{name}": data for name, data in content.items()}
    wheel = _write_wheel(folder, files)
    for older in set(folder.glob("tilewise-*.whl")) - {wheel}:
        older.unlink()
    write_whole(folder / "README.md", _README.format(wheel=wheel.name))
    return wheel
