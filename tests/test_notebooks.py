"""The chapters, run in a real kernel."""

import json
import re

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from helpers import EXERCISES
from tilewise import catalog
from tilewise.cli import main
from tilewise.session import track_imported
from tilewise.workspace import build_notebook, chapters

RIGHT = catalog.find("warm-up").reference


@pytest.fixture
def execute(tmp_path):
    def run(notebook):
        NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
        return notebook

    return run


def shown(cell):
    return "".join(output.get("data", {}).get("text/plain", "") for output in cell.outputs)


def test_every_exercise_is_in_its_chapter_once_and_in_order():
    placed = [
        (int(chapter.name[:2]), name)
        for chapter in chapters()
        for name in re.findall(r'exercise="(.*)"', chapter.source.read_text())
    ]
    assert placed == [(exercise.chapter, exercise.id) for exercise in catalog.exercises()]


def test_each_chapter_warms_up_its_own_track():
    for chapter in chapters():
        code = (cell.source for cell in build_notebook(chapter).cells if cell.cell_type == "code")
        opening = next(source for source in code if "import check" in source)
        assert {track_imported(opening)} == {e.track for e in chapter.exercises}, chapter.name
    assert track_imported("import mlxtend  # on a laptop, in ascending order") == "gpu"


@pytest.mark.parametrize("solved", [False, True], ids=["unsolved", "solved"])
@pytest.mark.parametrize("chapter", chapters(EXERCISES), ids=lambda chapter: chapter.name)
def test_chapter_runs_from_top_to_bottom(chapter, solved, execute):
    cells = [c for c in execute(build_notebook(chapter, solved=solved)).cells if "outputs" in c]
    verdicts = [shown(cell) for cell in cells if cell.id.endswith("-check")]
    assert verdicts
    assert all(v.startswith("✓ Passed" if solved else "○ Not attempted") for v in verdicts), (
        verdicts
    )
    assert not [o.text for cell in cells for o in cell.outputs if o.get("name") == "stderr"]


def test_the_saved_file_gets_the_verdict_that_check_gave(execute, tmp_path, capsys):
    answer = RIGHT[RIGHT.index("@tilelang") :].replace("2 * x[start + i]", "twice(x[start + i])")
    sources = [
        "import tilelang\nimport tilelang.language as T\n%time FACTOR = 5",
        "from tilewise import check, hint, progress, solution\nFACTOR = 2",
        "def twice(value):\n    return FACTOR * value\n\nprint(twice(4))",
        answer,
        "check(double_kernel)",
        "FACTOR = 3",
        "progress()",
        "hint('warm-up')",
        "hint(double_kernel)",
        "solution('double_kernel')",
    ]
    notebook = execute(new_notebook(cells=[new_code_cell(source) for source in sources]))
    verdict, _, progress, first_hint, second_hint, solution = map(shown, notebook.cells[4:])
    assert verdict.startswith("✓ Passed")
    assert "✓ Passed" in progress.splitlines()[0]
    assert ("Hint 2" in first_hint, "Hint 2" in second_hint) == (False, True)
    assert solution.strip() == RIGHT.strip()
    nbformat.write(notebook, tmp_path / "saved.ipynb")
    assert main(["check", "--json", str(tmp_path / "saved.ipynb")]) == 0
    assert json.loads(capsys.readouterr().out)[0]["status"] == "passed"
