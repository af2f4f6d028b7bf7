"""Every command, from a new process. A cold one finds no workspace, marks or pack from before."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tilewise import catalog
from tilewise.bench import timing
from tilewise.bench.timing import BUILDING, CLASS, MLX
from tilewise.files import write_whole
from tilewise.grading import sandbox


def _run(folder: Path, command: str) -> None:
    if command.startswith("class new"):
        shutil.rmtree(folder / "all", ignore_errors=True)
    if command.startswith("class grade") and sandbox.obstacle():
        command += " --no-sandbox"  # the answer is our own
    done = subprocess.run(
        [sys.executable, "-m", "tilewise", *command.split()],
        cwd=folder,
        env=os.environ | {"XDG_CACHE_HOME": str(folder)},
        capture_output=True,
        text=True,
    )
    if done.returncode not in (0, command == "doctor"):  # it gives 1 where Jupyter is missing
        raise RuntimeError(f"tilewise {command} failed:\n{done.stdout}{done.stderr}")


def measure() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder, checks = Path(name), {}
        for exercise in map(catalog.find, timing.FIRST_OF_EACH_TRACK):
            write_whole(folder / f"{exercise.id}.py", exercise.reference or "")
            checks[f"check --device sim {exercise.id}.py"] = timing.toolchain(exercise)
        write_whole(folder / "one/student/answer.py", (folder / "warm-up.py").read_bytes())
        write_whole(folder / "canvas.csv", "Student,ID,SIS Login ID,00-tour (1)\nA,1,student,\n")
        if not timing.skipped("", *MLX):
            from tilewise.moe import small

            small.write(folder / "small")
        needs = {
            "--help": (),
            "list": (),
            "start --no-lab": BUILDING,
            **checks,
            "doctor": (),
            "class new all": CLASS,
            "class release all": CLASS,
            "class grade all one --device sim": CLASS,
            "class export all canvas.csv": CLASS,
            "class export all": CLASS,
            "moe generate --model small --raw --prompt a": MLX,
        }
        yield timing.COLD_AND_WARM
        for command, modules in needs.items():
            run = partial(_run, folder, command)
            yield timing.skipped(command, *modules) or timing.cold_and_warm(command, run)
