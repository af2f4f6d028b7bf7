"""A restart, or an update of the course, loses no answer and no progress."""

import copy
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from classes import FLAGS, NOTEBOOK, RIGHT, edit_settings, grade, marks, write_folder
from tilewise import catalog
from tilewise.classroom.settings import Classroom
from tilewise.cli import main
from tilewise.grading.answers import find_answer
from tilewise.grading.cells import read_cells
from tilewise.records import Record, Records

STORED = Path(__file__).parent / "stored" / "version-1"
WARM_UP = catalog.find("warm-up")
LESSON = """\
# %% [markdown]
# The first words.

# %%
TWO = 2

# %% exercise="warm-up"

# %% [markdown]
# The last words.
"""


class Course:
    """A course of one short chapter that can be changed, and a learner's workspace."""

    def __init__(self, folder):
        self.content, self.workspace = folder / "content", folder / "my work"
        self.path = self.workspace / NOTEBOOK
        write_folder(self.content, {"course/00-tour.py": LESSON})
        self.add("warm-up", "double_kernel", 0, 1)

    def add(self, name, entry, chapter, order):
        for part in ("exercises", "solutions"):
            shutil.copytree(
                WARM_UP.folder.parents[1] / part / "warm-up", self.content / part / name
            )
            for path in (self.content / part / name).glob("*.*"):
                path.write_text(path.read_text().replace("double_kernel", entry))
        self.change(f"exercises/{name}/spec.toml", "chapter = 0", f"chapter = {chapter}")
        self.change(f"exercises/{name}/spec.toml", "order = 1", f"order = {order}")

    def change(self, name, old, new):
        text = (self.content / name).read_text()
        assert old in text
        (self.content / name).write_text(text.replace(old, new))
        catalog.exercises.cache_clear()

    def start(self, *flags):
        assert main(["start", str(self.workspace), "--no-lab", *flags]) == 0
        notebook = json.loads(self.path.read_text())
        assert len({cell["id"] for cell in notebook["cells"]}) == len(notebook["cells"])
        nbformat.validate(notebook)
        return nbformat.read(self.path, 4)

    def save(self, notebook):
        self.path.write_text(json.dumps(notebook))

    def graded(self):
        program = find_answer(read_cells(self.path), "double_kernel").program
        return [line for part in program for line in part.source.split("\n") if is_code(line)]


@pytest.fixture
def course(tmp_path, monkeypatch):
    made = Course(tmp_path)
    monkeypatch.setattr(catalog, "CONTENT", made.content)
    yield made
    catalog.exercises.cache_clear()


def is_code(line):
    return line and not line.startswith("#")


def sources(notebook):
    return [cell.source for cell in notebook.cells]


def cell(notebook, name):
    return next(cell for cell in notebook.cells if cell.id == name)


def test_an_update_brings_the_new_material_and_keeps_the_work(course, capsys):
    mine = course.start()
    cell(mine, "warm-up-answer").source = RIGHT
    cell(mine, "warm-up-check").outputs = [new_output("stream", text="Passed")]
    cell(mine, "cell-3").source += " I agree."
    mine.cells.insert(3, new_code_cell("print(TWO)"))
    course.save(mine)
    saved = course.path.read_bytes()
    course.add("second", "second_kernel", 0, 2)
    course.add("later", "later_kernel", 1, 1)
    course.change("course/00-tour.py", "first words.", "first words.\n\n# %%\nONE = 1")
    course.change("course/00-tour.py", "TWO = 2", "TWO = ONE + ONE")
    course.change("course/00-tour.py", '"warm-up"', '"warm-up"\n\n# %% exercise="second"')
    course.change("exercises/warm-up/stub.py", "Double it.", "Make it twice as large.")
    course.change("exercises/warm-up/spec.toml", "points = 1", "points = 4")

    course.start()
    assert "new material for 00-tour." in capsys.readouterr().out
    assert course.path.read_bytes() == saved
    assert (course.workspace / "01-extra.ipynb").exists()

    updated = course.start("--update")
    _, first, one, two, own, task, stub, answer, _, _, second, _, last = sources(updated)
    assert (first, one, two, own) == (
        "The first words.",
        "ONE = 1",
        "TWO = ONE + ONE",
        "print(TWO)",
    )
    assert "*4 points.*" in task
    assert "Make it twice as large." in stub
    assert (answer, last) == (RIGHT, "The last words. I agree.")
    assert "def second_kernel" in second
    check = cell(updated, "warm-up-check")
    assert (check.outputs[0].text, check.metadata.nbgrader.points) == ("Passed", 4)
    assert [p.read_bytes() for p in course.workspace.glob(".tilewise/before-update/*/*")] == [saved]
    capsys.readouterr()
    assert course.start("--update") == updated
    assert "Updated" not in capsys.readouterr().out


def test_a_helper_that_the_lesson_drops_stays_with_the_answer(course):
    mine = course.start()
    cell(mine, "warm-up-answer").source = RIGHT.replace("2 * x", "TWO * x")
    course.save(mine)
    course.change("course/00-tour.py", "TWO = 2", "THREE = 3")
    assert "THREE = 3" in sources(course.start("--update"))
    assert main(["check", "--device", "sim", str(course.path)]) == 0


def test_an_untouched_stub_is_renewed_even_if_the_ids_are_lost(course):
    mine = course.start()
    for each in mine.cells:
        del each["id"]
    mine.nbformat_minor = 4
    course.save(mine)
    course.change("exercises/warm-up/stub.py", "Double it.", "Make it twice as large.")
    updated = sources(course.start("--update"))
    course.path.unlink()
    assert updated == sources(course.start())


def test_however_a_notebook_was_edited_the_same_answer_is_graded(course):
    pristine = course.start()
    course.add("second", "second_kernel", 0, 2)
    course.change("course/00-tour.py", "TWO = 2", "THREE = 3\n\n# %%\nFOUR = 4")
    course.change("exercises/warm-up/stub.py", "Double it.", "Make it twice as large.")
    for seed in range(60):
        rng, mine = random.Random(seed), copy.deepcopy(pristine)
        cells, answer = mine.cells, RIGHT.replace("2 * x", "TWO * x")
        cell(mine, "warm-up-answer").source = answer
        for step in range(5):
            at, mark = rng.randrange(len(cells)), f"\n# mine {step}"
            match rng.choice(["edit", "delete", "move", "note", "draft", "renumber"]):
                case "edit":
                    cells[at].source += mark
                case "delete":
                    del cells[at]
                case "move":
                    cells.insert(rng.randrange(len(cells)), cells.pop(at))
                case "note":
                    cells.insert(at, new_markdown_cell(mark))
                case "draft":
                    cells.insert(at, new_code_cell(answer.replace("TWO", f"TWO * {step}") + mark))
                case "renumber":
                    cells[at].id = f"other-{step}"
        if not any("def double_kernel" in text for text in sources(mine)):
            cells.append(new_code_cell(answer))
        if seed % 4 == 0:
            mine.metadata = {}
        course.save(mine)
        before = course.graded()
        after = sources(course.start("--update"))
        assert course.graded() == before, seed
        assert {"THREE = 3", "FOUR = 4"} <= set(after), seed
        work = [c.source for c in cells if "# mine" in c.source]
        if seed % 4 == 0:  # with no record, a note inside our prose is only in the old file
            work = [c.source for c in cells if "# mine" in c.source and c.cell_type == "code"]
        assert set(work) <= set(after), seed


@pytest.mark.parametrize(
    "text", ["my work", "[]", json.dumps(new_notebook(metadata={"tilewise": {"format": 2}}))]
)
def test_a_file_that_cannot_be_updated_is_left_alone(course, text, capsys):
    write_folder(course.workspace, {NOTEBOOK: text})
    assert main(["start", str(course.workspace), "--no-lab", "--update"]) == 0
    assert course.path.read_text() == text
    assert "left as it is" in capsys.readouterr().out


def test_the_best_score_keeps_its_share_when_the_points_change(tmp_path):
    records = Records(tmp_path)
    records.note_check(WARM_UP.worth(8), "passed", 6)
    records.update(WARM_UP, hints_seen=1, from_a_later_version=True)
    records.note_check(WARM_UP.worth(0), "failed", 0)
    records.note_check(WARM_UP.worth(4), "failed", 0)
    assert records.read(WARM_UP.worth(4)) == Record("failed", 3, 1)
    assert "from_a_later_version" in (tmp_path / ".tilewise/progress/warm-up.json").read_text()


def test_a_restart_keeps_progress_hints_and_an_answer_that_was_never_saved(tmp_path):
    def run(*code):
        imports = "from tilewise import check, hint, progress"
        notebook = new_notebook(cells=[new_code_cell(text) for text in (imports, *code)])
        NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
        return [c.outputs[0].data["text/plain"] for c in notebook.cells if c.outputs]

    run(RIGHT, "check('warm-up')", "hint('warm-up')")
    check, progress, hint, _ = run(
        "check('warm-up')", "progress()", "hint('warm-up')", WARM_UP.stub, "check('warm-up')"
    )
    assert "Run the exercise's cell first" in check
    assert progress.splitlines()[0].split()[-4:] == ["Passed", "1", "/", "1"]
    assert "Hint 2" in hint
    assert (tmp_path / ".tilewise/answers/warm-up.py").read_text() == RIGHT
    assert Records(tmp_path).read(WARM_UP).best_score == 1


def test_a_class_gets_a_new_lesson_and_keeps_its_instructors_edits(course, tmp_path, capsys):
    root = tmp_path / "class"
    assert main(["class", "new", str(root)]) == 0
    source = nbformat.read(path := root / "source/00-tour" / NOTEBOOK, 4)
    cell(source, "cell-0").source = "Welcome."
    source.cells.remove(cell(source, "cell-3"))
    nbformat.write(source, path)
    before = marks(grade(root, write_folder(tmp_path / "in", {"al/a.py": RIGHT})))
    course.add("second", "second_kernel", 0, 2)
    course.change("course/00-tour.py", "TWO = 2", 'TWO = 1 + 1\n\n# %% exercise="second"')
    assert main(["class", "grade", str(root), *FLAGS]) == 2
    assert "Add ['second'] to `omit`" in capsys.readouterr().err
    edit_settings(root, "omit = []", "omit = ['second']")
    assert marks(grade(root)) == before
    _, *lesson, _, _, _ = sources(nbformat.read(root / "release/00-tour" / NOTEBOOK, 4))
    assert lesson == ["Welcome.", "TWO = 1 + 1"]


def test_marks_are_made_again_when_cases_that_exercises_share_change(course, tmp_path):
    root = write_folder(tmp_path / "class", {"class.toml": "format = 1", ".class/seed": "1"})
    before = Classroom(root).fingerprints
    write_folder(course.content, {"exercises/_shared/cases.py": "CASES = []"})
    assert Classroom(root).fingerprints != before


def test_a_new_release_installed_over_the_old(root, tmp_path):
    site, variables = tmp_path / "site", os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def student(*arguments):
        command = [sys.executable, "-m", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)

    def install():
        assert main(["class", "release", str(root)]) == 0
        (wheel,) = root.glob("release/*.whl")
        student("pip", "install", "--no-deps", "--no-index", "--upgrade", "--target", site, wheel)

    edit_settings(root, "[0, 1]", "[0]")
    install()
    student("tilewise", "start", "--no-lab")
    notebook = tmp_path / "workspace" / NOTEBOOK
    notebook.write_text(notebook.read_text().replace("+ i] = 0.0", "+ i] = 2 * x[start + i]"))
    edit_settings(root, "[0]", "[0, 1]")
    edit_settings(root, "# softmax-online = 10", "warm-up = 4")
    install()
    assert "wrote 1 notebooks" in student("tilewise", "start", "--no-lab", "--update")
    assert "*4 points.*" in notebook.read_text()
    assert "4 of 4 points" in student("tilewise", "check", "--device", "sim", notebook)


def test_a_workspace_of_version_1(tmp_path):
    workspace = shutil.copytree(STORED / "student", tmp_path / "student")
    assert Records(workspace).read(WARM_UP) == Record("passed", 1, 2)
    for flags in ([], ["--update"]):
        assert main(["start", str(workspace), "--no-lab", *flags]) == 0
        assert main(["check", "--device", "sim", str(workspace / NOTEBOOK)]) == 0
    stored, updated = (read_cells(folder / NOTEBOOK) for folder in (STORED / "student", workspace))
    assert len(updated) > len(stored)


def test_a_class_of_version_1(tmp_path):
    root = shutil.copytree(STORED / "class", tmp_path / "class")
    for dump in list(root.rglob("*.sql")):
        with closing(sqlite3.connect(dump.with_suffix(".db"))) as database:
            database.executescript(dump.read_text())
    assert marks(grade(root)) == {("al", "warm-up"): ("failed", "0.5")}  # the score is a manual one
    assert "Welcome to our class" in (root / "release/00-tour" / NOTEBOOK).read_text()
