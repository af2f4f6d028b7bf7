import json
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from helpers import EXERCISES
from tilewise import catalog, doctor, hardware
from tilewise.cli import main
from tilewise.records import Records

WARM_UP = catalog.find("warm-up")


def test_help_and_list_import_nothing_heavy():
    code = "import sys, tilewise.cli as c; c.main(['list']); "
    code += "print({'torch', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


def test_checking_imports_neither_torch_nor_jupyter():
    code = (
        "import sys, tilewise.checking; print({'torch', 'IPython', 'nbformat'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_list_has_a_row_for_each_exercise(capsys):
    assert main(["list", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [(r["id"], r["chapter"], r["entry"], r["points"]) for r in rows] == [
        (e.id, e.chapter, e.entry, e.points) for e in EXERCISES
    ]
    assert sum(1 <= row["chapter"] <= 5 for row in rows) >= 16


def test_check_reports_each_file_and_exits_0_only_if_all_pass(tmp_path, capsys):
    (tmp_path / "sizes.py").write_text("TWO = 2\n")
    right, wrong = tmp_path / "right answer.py", tmp_path / "wrong.py"
    right.write_text("from sizes import TWO\n" + WARM_UP.reference.replace("2 * x", "TWO * x"))
    wrong.write_text(WARM_UP.reference.replace("2 * x", "x"))
    assert main(["check", str(right), "--device", "sim"]) == 0
    capsys.readouterr()
    assert main(["check", str(right), str(wrong), "--json", "--device", "sim"]) == 1
    first, second = json.loads(capsys.readouterr().out)
    assert (first["status"], first["score"], first["max_score"]) == ("passed", 1, 1)
    assert (second["status"], second["ungraded_points"], second["device"]) == (
        "failed",
        0,
        "simulator",
    )
    assert "copy of `x`" in second["findings"][0]["message"]


def test_one_unusable_file_does_not_stop_the_others(tmp_path, capsys):
    (tmp_path / "empty.py").touch()
    reference = WARM_UP.solution_folder / "reference.py"
    files = [tmp_path / "missing.py", tmp_path / "empty.py", reference]
    assert main(["check", "--device", "sim", *map(str, files)]) == 2
    out, err = capsys.readouterr()
    assert "Passed" in out
    assert "cannot be read" in err
    assert "defines no exercise" in err


def test_start_never_overwrites_work(tmp_path):
    assert main(["start", str(tmp_path), "--no-lab"]) == 0
    first, second, *_ = sorted(tmp_path.glob("*.ipynb"))
    first.write_text("my work")
    second.unlink()
    assert main(["start", str(tmp_path), "--no-lab"]) == 0
    assert first.read_text() == "my work"
    assert second.exists()


def test_checking_a_file_in_a_workspace_keeps_the_best_score(tmp_path):
    main(["start", str(tmp_path), "--no-lab"])
    for source in (WARM_UP.reference, WARM_UP.reference.replace("2 * x", "x")):
        (tmp_path / "mine.py").write_text(source)
        main(["check", "--device", "sim", str(tmp_path / "mine.py")])
    record = Records(tmp_path).read(WARM_UP)
    assert (record.status, record.best_score) == ("failed", 1)


def test_doctor_gives_the_command_for_a_missing_nvcc(monkeypatch, capsys):
    monkeypatch.setattr(hardware, "nvidia_gpu", lambda: hardware.Gpu("Some GPU", (9, 0), "1"))
    monkeypatch.setattr(hardware, "nvcc", lambda: None)
    assert main(["doctor"]) == 1
    out = capsys.readouterr().out
    assert "ok      Simulator" in out
    assert "pip install 'tilelang[nvcc]" in out


def test_doctor_asks_for_the_pinned_tilelang():
    project = tomllib.loads((catalog.CONTENT / "pyproject.toml").read_text())["project"]
    assert f"tilelang=={doctor.TILELANG}" in project["dependencies"]


def test_a_misspelt_exercise_gets_a_suggestion():
    with pytest.raises(catalog.UserError, match='Did you mean "double_kernel"'):
        catalog.find("doubel_kernel")


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("spec.toml", "[budget]", "[budgets]", "`budgets` is not one of the keys entry, "),
        ("spec.toml", "passes", "pases", "`budget.pases` is not one of the keys passes, "),
        ("spec.toml", "title", "# title", "it needs the key `title`"),
        ("spec.toml", "chapter = 10", 'chapter = "10"', "`chapter` must be a whole number"),
        ("spec.toml", "points = 1\n", "points = -1\n", "`budget.points` must be a number from 0"),
        ("spec.toml", "hints = [", "hints = [1,", "`hints[0]` must be text"),
        ("spec.toml", '"ascend"', '"mlx"', "`track` must be one of ascend, gpu, moe"),
        ("spec.toml", "dialect", "# dialect", "`options.dialect` must be one of adapter, "),
        ("spec.toml", "[budget]", "[speed]\npoints = 1\nadvice = ''\n[budget]", "no timed.py"),
        ("stub.py", "ub_add_kernel", "add", "stub.py does not define its entry"),
    ],
)
def test_a_badly_written_exercise_gets_a_plain_error(tmp_path, file, old, new, complaint):
    path = shutil.copytree(catalog.find("ub-add").folder, tmp_path / "exercises/mine") / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(catalog.UserError, match=re.escape(complaint)):
        catalog.load_folder(tmp_path)


def test_bench_names_the_rows_that_it_skips():
    absent = ["nbformat", "jupytext", "nbclient", "nbgrader", "ipykernel", "mlx", "ptodsl"]
    code = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys({absent}))
        from tilewise import cli
        from tilewise.bench import timing
        timing.seconds = lambda work: 0
        sections = ["commands", "calls", "checks", "notebooks", "class-grading"]
        sys.exit(cli.main(["bench", "--only", *sections]))"""
    out = subprocess.check_output([sys.executable, "-c", code], text=True)
    skipped = dict(re.findall(r"(?m)^(.*?) +skipped: it needs (.*)", out))
    assert (skipped["pto-add"], skipped["moe-route"]) == ("ptodsl", "mlx")
    assert {"start --no-lab", "every call", "every chapter", "every class"} <= skipped.keys()
    assert not {"doctor", "warm-up", "ub-add"} & skipped.keys()
