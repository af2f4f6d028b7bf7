"""The `tilewise` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import io
import json
import math
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tilewise import catalog
from tilewise.catalog import UserError

_BENCHMARKS = (
    "commands",
    "calls",
    "checks",
    "gpu-checks",
    "kernels",
    "simulator",
    "notebooks",
    "class-grading",
)


def _start(options: argparse.Namespace) -> int:
    from tilewise.updating import write_workspace

    done = write_workspace(options.dir, update=options.update)
    kept = len(done.notebooks) - len(done.created)
    wrote = f"{options.dir}: wrote {len(done.created)} notebooks"
    print(f"{wrote}, and kept your {kept}." if kept else f"{wrote}.")
    outdated = ", ".join(path.stem for path in done.outdated)
    if outdated and options.update:
        print(f"Updated {outdated}, with your work in place. The old files are in {done.backups}.")
    elif outdated:
        print(f"There is new material for {outdated}. To add it and keep your work, run:")
        print(f"    tilewise start {shlex.quote(str(options.dir))} --update")
    for path in done.unreadable:
        print(f"{path} is damaged, or from a later Tilewise, so it is left as it is.")
    sys.stdout.flush()
    if options.no_lab:
        return 0
    arguments = [
        f"--ServerApp.root_dir={options.dir.resolve()}",
        f"--LabApp.default_url=/lab/tree/{done.notebooks[0].name}",
        *["--allow-root"] * (os.geteuid() == 0),
    ]
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *arguments])


def _list(options: argparse.Namespace) -> int:
    rows: list[dict[str, object]] = [
        {"id": e.id, "chapter": e.chapter, "entry": e.entry, "points": e.points, "title": e.title}
        for e in catalog.exercises()
    ]
    if options.json:
        print(json.dumps(rows, indent=2))
        return 0
    layout = "{chapter:>7}  {id:{ids}}  {entry:{entries}}  {points:>6}  {title}"
    ids, entries = (max(len(str(row[key])) for row in rows) for key in ("id", "entry"))
    header: dict[str, object] = {key: key for key in rows[0]}
    for row in [header, *rows]:
        print(layout.format(**row, ids=ids, entries=entries))
    return 0


def _check(options: argparse.Namespace) -> int:
    from tilewise.checking import check_files

    return check_files(options.files, options.device, as_json=options.json)


def _doctor(options: argparse.Namespace) -> int:
    from tilewise.doctor import examine

    broken = False
    for symptom in examine():
        print(symptom, flush=True)
        broken |= symptom.works is False
    return int(broken)


def _bench(options: argparse.Namespace) -> int:
    if find_spec("tilewise.bench") is None:
        raise UserError("The benchmarks hold answers, so a class's release leaves them out.")
    from tilewise.bench import run

    run(options.only or _BENCHMARKS)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tilewise", description="A course on accelerator kernels.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: object, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=run)
        return subparser

    start = command("start", _start, "write the notebooks to a workspace, and open JupyterLab")
    start.add_argument(
        "dir",
        nargs="?",
        type=Path,
        default=Path("workspace"),
        help="default: ./workspace; work in it is never overwritten",
    )
    start.add_argument("--no-lab", action="store_true", help="only write the notebooks")
    start.add_argument(
        "--update",
        action="store_true",
        help="add new material to your notebooks, keeping your work",
    )

    listing = command("list", _list, "list the exercises")
    listing.add_argument("--json", action="store_true")

    check = command("check", _check, "grade the answers in .py or .ipynb files")
    check.add_argument("files", nargs="+", type=Path, metavar="FILE")
    check.add_argument("--json", action="store_true")
    check.add_argument(
        "--device",
        choices=("auto", "sim", "cuda", "npu"),
        default="auto",
        help="default: a GPU if one works here, else the simulator",
    )
    check.epilog = (
        "Exits with 0 if every answer passed, 1 if not, and 2 if a file could not be used."
    )

    command("doctor", _doctor, "say what works on this machine, and how to mend the rest")

    bench = command(
        "bench", _bench, "time the commands, checks, kernels, simulator and class grading"
    )
    bench.add_argument("--only", nargs="+", choices=_BENCHMARKS)
    _add_class_commands(commands)
    _add_moe_commands(commands)
    return parser


def _classroom(options: argparse.Namespace) -> int:
    from tilewise.classroom import commands

    return int(getattr(commands, options.step)(options))


def _add_class_commands(commands: Any) -> None:
    parser = commands.add_parser("class", help="set up, release, grade and export a class")
    parser.set_defaults(run=_classroom)
    steps = parser.add_subparsers(required=True, dest="step", metavar="STEP")

    def step(name: str, summary: str) -> Any:
        subparser = steps.add_parser(name, help=summary, description=summary)
        subparser.add_argument("dir", type=Path, metavar="DIR", help="the class's folder")
        return subparser

    new = step("new", "make an nbgrader course, with an assignment for each chapter")
    new.add_argument("--chapters", nargs="+", type=int, metavar="N", help="default: all")

    step("release", "build what students install and open")

    grade = step("grade", "grade a download into the gradebook, feedback pages and grades.csv")
    grade.add_argument(
        "submissions",
        nargs="?",
        type=Path,
        metavar="SUBMISSIONS",
        help="a Canvas, Moodle or Blackboard zip, or a folder with a folder for each "
        "student; leave it out to regrade",
    )
    grade.add_argument("--device", choices=("auto", "sim", "cuda"), help="default: class.toml's")
    grade.add_argument("--slurm", action="store_true", help="spread the work over a Slurm cluster")
    grade.add_argument(
        "--slurm-option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="one of submitit's, such as partition=gpu or gpus_per_node=1",
    )

    export = step("export", "fill in your Canvas or Moodle CSV; without one, build Gradescope zips")
    export.add_argument(
        "csv", nargs="?", type=Path, metavar="CSV", help="as the platform exports it"
    )
    export.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="ASSIGNMENT[=TITLE]",
        help="export only this assignment, to the column of this title",
    )
    export.add_argument(
        "--drop-ungraded",
        action="store_true",
        help="scale totals to the points that were judged, instead of leaving them blank",
    )
    export.add_argument("--gradescope", action="store_true", help="build the autograders too")

    for subparser in (grade, export):
        subparser.add_argument(
            "--no-sandbox", action="store_true", help="let students' code run unconfined"
        )


def _moe(options: argparse.Namespace) -> int:
    from tilewise.moe import commands

    return int(getattr(commands, options.step)(options))


def _at_least(least: float, kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"it must be a number from {least} up, not {text}")
        return kind(text)

    return number


def _add_moe_commands(commands: Any) -> None:
    parser = commands.add_parser("moe", help="run a mixture of experts in part of its memory")
    parser.set_defaults(run=_moe)
    steps = parser.add_subparsers(required=True, dest="step", metavar="STEP")

    def step(name: str, summary: str, max_tokens: int) -> Any:
        subparser = steps.add_parser(name, help=summary, description=summary)
        add = subparser.add_argument
        add(
            "--model",
            default="ibm-granite/granite-3.1-1b-a400m-instruct",
            metavar="NAME_OR_FOLDER",
            help="a name on Hugging Face, a folder that mlx-lm loads, or a pack; "
            "default: %(default)s, a download of 2.7 GB",
        )
        add(
            "--max-tokens",
            type=_at_least(1, int),
            default=max_tokens,
            metavar="N",
            help="default: %(default)s",
        )
        add("--pack", type=Path, metavar="DIR", help="default: under ~/.cache/tilewise/packs")
        add("--repack", action="store_true", help="pack again, even if there is a pack")
        return add

    speed = {"type": _at_least(0.001, float), "metavar": "GB_PER_S"}
    add = step("generate", "stream greedy text, reading experts from the disk as needed", 128)
    add("--prompt", required=True, help="the text, or - to read standard input")
    add(
        "--memory",
        default="50%",
        help="for experts: a share of them, or a size such as 400MB; default: %(default)s",
    )
    add("--system", metavar="TEXT", help="a system message, in place of the model's own")
    add("--raw", action="store_true", help="continue the prompt, with no chat template")
    add("--parts", type=Path, metavar="DIR", help="run your own parts, from the notebooks in DIR")
    add("--throttle", **speed, help="imitate a slower disk")

    add = step("bench", "time the engine against resident mlx-lm, no cache and LRU", 32)
    add("--throttle", **speed, default=0.5, help="the slow disk; default: %(default)s")

    add = step("record", "save the experts that a model picks, as a trace", 96)
    add("prompts", type=Path, metavar="PROMPTS", help="a text file with a prompt on each line")
    add("out", type=Path, metavar="TRACE.npz")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII locale has no check marks
    # JupyterLab runs `python`, and nbgrader `alembic`. They must be this environment's.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    # If jsonschema finds this, it spends 0.6 s on grammars for addresses, which no notebook has.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        return int(options.run(options))
    except (UserError, OSError) as error:
        print(f"tilewise: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
