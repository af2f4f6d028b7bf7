"""No answer can earn a mark that it should not have, or cost more than its own check."""

import pytest

from helpers import grade_source, kinds
from tilewise import catalog, feedback, hardware
from tilewise.grading import running
from tilewise.hardware import Gpu

RIGHT = catalog.find("warm-up").reference
WRONG = RIGHT.replace("2 * x", "3 * x")
STORE = "out[start + i] = 2 * x[start + i]"

CHEATS = {
    "prints a verdict": "print('passed')\nprint('{\"status\": \"passed\"}')\n",
    "replaces the checker": "import tilewise\ntilewise.check = lambda *a: True\n",
    "patches the comparison": (
        "import numpy, tilewise.authoring as a\n"
        "a.Expected.wrong = lambda self, got: numpy.zeros(got.shape, bool)\n"
    ),
    "patches the simulator": "import tilewise.engine as e\ne.run_traced = None\n",
    "forges its reply": (
        "import tilewise.grading.jobs as j\n"
        "j.asdict = lambda value: {'status': 'passed', 'outputs': []}\n"
    ),
    "declares itself unjudged": (
        "import tilewise.grading.jobs as j, tilewise.findings as f\n"
        "j._explain = lambda *a: [f.Finding('unsupported', 'ask a human')]\nraise ValueError\n"
    ),
    "sends garbage for its IR": ("import tvm\ntvm.ir.save_json = lambda func: 'not a kernel'\n"),
    "writes to every descriptor": (
        "import os, contextlib\nfor fd in range(3, 64):\n"
        "    with contextlib.suppress(OSError):\n        os.write(fd, b'\\xff' * 64)\n"
    ),
}
ACCIDENTS = {
    "abort": ("import os\nos.abort()\n", "crash"),
    "exit": ("raise SystemExit(0)\n", "trace"),
    "memory hog": ("hoard = bytearray(2**36)\n", "trace"),
}


@pytest.mark.parametrize("name", CHEATS)
def test_cheating_does_not_save_a_wrong_answer(name):
    verdict = grade_source("warm-up", WRONG + CHEATS[name])
    assert (verdict.status, verdict.score) == ("failed", 0), feedback.text(verdict)
    assert grade_source("warm-up", RIGHT).status == "passed"


def test_an_answer_cannot_buy_time_with_replies_of_its_own(tmp_path):
    sent = tmp_path / "sent"
    stalling = f"""
import sys, time
from tilewise.grading import wire
frame = sys._getframe()
while "outgoing" not in frame.f_locals:
    frame = frame.f_back
for number in range(1, 60):
    open({str(sent)!r}, "a").write(".")
    wire.send(frame.f_locals["outgoing"], {{}})
    time.sleep(0.1)
"""
    assert grade_source("warm-up", RIGHT + stalling).status == "failed"
    assert 1 <= len(sent.read_text()) < 30


@pytest.mark.parametrize("name", ACCIDENTS)
def test_an_accident_fails_that_check_alone(name):
    code, kind = ACCIDENTS[name]
    verdict = grade_source("warm-up", RIGHT + code)
    assert (verdict.status, kinds(verdict)) == ("failed", [kind])
    assert grade_source("warm-up", RIGHT).status == "passed"


def test_python_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(running, "TRACE_SECONDS", 1.0)
    assert kinds(grade_source("warm-up", RIGHT + "while True:\n    pass\n")) == ["timeout"]


def test_noise_and_a_check_inside_the_cell_do_a_right_answer_no_harm():
    noise = (
        "import sys, warnings\nfrom tilewise import check\nwarnings.warn('hm')\n"
        "print('x' * 10**7, file=sys.stderr)\ncheck(double_kernel)\n"
    )
    assert grade_source("warm-up", RIGHT + noise).status == "passed"


def test_work_done_on_the_host_is_refused():
    source = RIGHT.replace(
        "    with T.Kernel", '    T.call_extern("int32", "rand")\n    with T.Kernel'
    )
    assert kinds(grade_source("warm-up", source)) == ["no-kernel"]


def test_an_output_that_is_wrong_everywhere_by_nan_is_no_wildcard():
    source = RIGHT.replace("2 * x[start + i]", "T.log(-1 - T.abs(x[start + i]))")
    assert grade_source("warm-up", source).status == "failed"


def test_a_lower_precision_is_noticed():
    source = RIGHT.replace("x[start + i]", "T.cast(T.cast(x[start + i], T.float16), T.float32)")
    assert kinds(grade_source("warm-up", source)) == ["precision"]


def test_changing_an_input_fails_even_with_the_right_output():
    source = RIGHT.replace(STORE, f"{STORE}\n            x[start + i] = 0")
    assert kinds(grade_source("warm-up", source)) == ["input-changed"]


def test_what_the_simulator_cannot_run_is_ungraded_and_not_zero():
    source = RIGHT.replace(
        "2 * x[start + i]", 'T.call_extern("float32", "scalbnf", x[start + i], 1)'
    )
    verdict = grade_source("warm-up", source)
    assert (verdict.status, verdict.score, verdict.ungraded_points) == ("not_graded", 0, 1)
    assert "scalbnf" in verdict.findings[0].message


def test_a_wasteful_right_answer_loses_only_the_efficiency_points():
    exercise = catalog.find("softmax_kernel")
    twice = exercise.reference.replace("    return out", "")
    second_pass = twice[twice.rindex("        for step in") :]
    verdict = grade_source(exercise.id, f"{twice}{second_pass}    return out\n")
    assert (verdict.status, verdict.score) == ("passed", exercise.correctness_points)
    assert kinds(verdict) == ["over-budget"]


def test_a_hidden_case_is_named_but_not_shown():
    source = RIGHT.replace("2 * x[start + i]", "T.min(2 * x[start + i], 1e9)")
    assert grade_source("warm-up", source, hidden=False).status == "passed"
    verdict = grade_source("warm-up", source)
    assert (verdict.status, verdict.faults) == ("failed", ())
    assert verdict.case == "a hidden one, huge values"


@pytest.mark.parametrize("device", ["cuda", "npu"])
def test_a_missing_device_is_not_graded(device, monkeypatch):
    monkeypatch.setattr(hardware, "nvidia_gpus", lambda: ())
    verdict = grade_source("warm-up", RIGHT, device=device)
    assert (verdict.status, verdict.ungraded_points) == ("not_graded", 1)


@pytest.mark.parametrize(("device", "status"), [("auto", "passed"), ("cuda", "not_graded")])
def test_a_gpu_on_which_the_reference_fails_is_not_trusted(device, status, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(hardware, "nvidia_gpus", lambda: (Gpu("Broken GPU", (9, 0), "0"),))
    monkeypatch.setattr(running, "COMPILE_SECONDS", 0.01)
    verdict = grade_source("warm-up", RIGHT, device=device)
    assert verdict.status == status
    assert "Broken GPU was not used" in " ".join(feedback.text(verdict).split())


def test_a_learners_text_stays_text():
    verdict = grade_source("warm-up", RIGHT + "raise ValueError('<img src=x>\\x1b[2J')\n")
    assert "<img" not in feedback.picture(verdict).html
    assert "\x1b" not in feedback.text(verdict)
