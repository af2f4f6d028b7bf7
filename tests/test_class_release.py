"""What students are given, used as they would use it."""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest

from classes import NOTEBOOK, RIGHT, edit_settings, grade, handed_in, marks, write_folder
from helpers import EXERCISES
from tilewise.cli import main
from tilewise.grading import suite


def run(*command, cwd, **variables):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    return result.stdout + result.stderr


def test_release_holds_no_reference_hidden_case_or_seed(tmp_path):
    root = tmp_path / "everything"
    assert main(["class", "new", str(root)]) == 0
    write_folder(root / "private", {"solutions/copy/hidden.py": "CASES = []  # a private note"})
    assert main(["class", "release", str(root)]) == 0
    texts = {}
    for path in (root / "release").rglob("*.*"):
        if path.suffix == ".whl":
            with zipfile.ZipFile(path) as wheel:
                texts |= {
                    name: wheel.read(name).decode(errors="replace") for name in wheel.namelist()
                }
        else:
            texts[str(path)] = path.read_text()
    for name in [name for name in texts if name.endswith(".ipynb")]:
        texts[name] = "\n".join(
            "".join(cell["source"]) for cell in json.loads(texts[name])["cells"]
        )

    def squeezed(text):
        return re.sub(r"\s+|#.*", "", text)

    everything = squeezed("\n".join(texts.values()))
    assert not [
        name
        for name in texts
        if re.search(r"solutions|reference|hidden|unlike|bench/", name.removeprefix(str(root)))
    ]
    assert not any(
        secret in text
        for text in texts.values()
        for secret in ((root / ".class/seed").read_text(), "a private note")
    )
    for exercise in EXERCISES:
        assert squeezed(exercise.stub) in everything
        # From where the answer proper begins, since a stub has the same imports and declarations.
        _, *body = re.split(rf"with T.Kernel|(?:def|class) {exercise.entry}", exercise.reference)
        assert squeezed("".join(body[-1:])) not in everything, exercise.id
        own_cases = texts[f"tilewise/content/exercises/{exercise.id}/cases.py"]
        assert not [
            t.name for t in suite.trials(exercise) if t.hidden and f'"{t.name}"' in own_cases
        ]


def test_the_wheel_works_by_itself_with_the_classes_points(root, tmp_path):
    edit_settings(root, "# softmax-online = 10", "warm-up = 4")
    assert main(["class", "release", str(root)]) == 0
    (wheel,) = (root / "release").glob("*.whl")
    site = tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--target",
        site,
        wheel,
        cwd=tmp_path,
    )

    def student(*arguments):
        return run(sys.executable, "-m", *arguments, cwd=tmp_path, PYTHONPATH=str(site))

    assert {row["chapter"] for row in json.loads(student("tilewise", "list", "--json"))} == {0, 1}
    assert "wrote 2 notebooks" in student("tilewise", "start", "--no-lab")
    notebook = tmp_path / "workspace" / NOTEBOOK
    assert "VALIDATION FAILED ON 1 CELL" in student("nbgrader", "validate", notebook)
    notebook.write_text(notebook.read_text().replace("+ i] = 0.0", "+ i] = 2 * x[start + i]"))
    assert "Success!" in student("nbgrader", "validate", notebook)
    assert "4 of 4 points" in student("tilewise", "check", notebook)


def test_an_edit_to_a_lesson_survives_a_change_of_points(root):
    source = root / "source/00-tour" / NOTEBOOK
    source.write_text(source.read_text().replace("0. A tour", "Welcome to our class"))
    edit_settings(root, "# softmax-online = 10", "warm-up = 4")
    assert main(["class", "release", str(root)]) == 0
    released = (root / "release/00-tour" / NOTEBOOK).read_text()
    assert "Welcome to our class" in released
    assert "*4 points.*" in released


@pytest.mark.parametrize(
    ("case", "complaint"),
    [("x=normal(300), BLOCK_N=128", "must pass"), ("y=normal(8)", "cannot be used")],
)
def test_a_private_case_that_the_reference_fails_stops_a_release(root, case, complaint, capsys):
    cases = f"from tilewise.authoring import *\nCASES = [Case('ours', {case})]"
    write_folder(root / "private", {"solutions/warm-up/hidden.py": cases})
    assert main(["class", "release", str(root)]) == 2
    assert complaint in capsys.readouterr().err
    assert not list(root.glob("release/*.whl"))


def test_through_nbgraders_exchange_and_back(root, tmp_path):
    home, exchange = tmp_path / "home", tmp_path / "exchange"
    home.mkdir()
    exchange.mkdir()
    exchange.chmod(0o777)
    options = [
        f"--Exchange.root={exchange}",
        f"--Exchange.cache={tmp_path / 'cache'}",
        "--course=kernels",
    ]

    def nbgrader(command, cwd):
        output = run("nbgrader", command, "00-tour", *options, cwd=cwd)
        assert "ERROR" not in output, output

    nbgrader("release_assignment", root)
    nbgrader("fetch_assignment", home)
    (home / "00-tour" / NOTEBOOK).write_text(handed_in(RIGHT))
    nbgrader("submit", home)
    nbgrader("collect", root)
    assert list(marks(grade(root)).values()) == [("passed", "1")]
    nbgrader("release_feedback", root)
    nbgrader("fetch_feedback", home)
    assert "Passed" in next(home.glob("00-tour/feedback/*/00-tour.html")).read_text()
