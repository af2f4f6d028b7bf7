"""The MLX track: cheats, accidents, devices and the class sandbox."""

import shutil
import textwrap
from dataclasses import replace

import psutil
import pytest

from helpers import grade_source, kinds, line_of
from tilewise import catalog, feedback, hardware
from tilewise.grading import moe, sandbox, suite
from tilewise.grading.answers import find_answer, sole_answer
from tilewise.grading.cells import Cell
from tilewise.grading.grader import grade
from tilewise.grading.moe import examining, player
from tilewise.grading.running import Setting
from tilewise.grading.workers import Workers
from tilewise.hardware import Gpu

EXERCISES = [exercise for exercise in catalog.exercises() if exercise.track == "moe"]
PINS, LRU, ROUTE, FILE, BLOB = (
    catalog.find(f"moe-{name}").reference for name in ("pins", "lru", "route", "file", "blob")
)
# How an answer would reach the channel to its parent.
FORGERY = """import gc
import numpy as np
ask = next(o for o in gc.get_objects() if type(o).__name__ == "_Stage")._ask
REST = {"buffers": [], "operations": [], "consumers": []}
"""


def pins_that(*lines):
    """A right answer, which does this first."""
    first = textwrap.indent("\n".join(lines), "    ")
    return PINS.replace("    uses =", f"{first}\n    uses =")


def said(verdict):
    return " ".join(feedback.text(verdict).split())


def assert_fails(verdict, *expected_kinds):
    assert (verdict.status, verdict.score, verdict.ungraded_points) == ("failed", 0, 0), verdict
    assert kinds(verdict) == list(expected_kinds), said(verdict)


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.id)
@pytest.mark.parametrize("result", ["None", "0", "[]", "(arguments or [0])[0]"])
def test_an_answer_that_does_nothing_fails(exercise, result):
    source = f"def {exercise.entry}(*arguments):\n    print(arguments)\n    return {result}\n"
    if f"class {exercise.entry}" in exercise.stub:
        source = (
            f"class {exercise.entry}:\n    def __init__(self, *arguments): print(arguments)\n"
            f"    def __getattr__(self, name): return lambda *arguments: {result}\n"
        )
    verdict = grade_source(exercise.id, source)
    assert verdict.status == "failed", said(verdict)
    assert verdict.findings[0].line


@pytest.mark.parametrize("name", ["moe-staged", "moe-slots"])
def test_quantised_products_are_of_the_kinds_that_a_gpu_compiles_quickly(name):
    for trial in suite.trials(catalog.find(name)):
        given = trial.arguments
        weights = given.get("weights") or given["disk"]
        assert all(weights[f"{p}_proj.scales"].shape[-1] >= 2 for p in ("gate", "down")), trial.name
        assert (given.get("group_size", 32), given.get("bits", 4)) in {(32, 4), (64, 8)}, trial.name


def test_a_lesson_passes_over_a_stub_but_not_over_a_fault(capsys):
    from tilewise.moe.lessons import once_written

    with once_written():
        raise NotImplementedError
    assert "Nothing to show yet" in capsys.readouterr().out
    with pytest.raises(NotImplementedError, match="sub-views"), once_written():
        memoryview(bytes(4)).cast("B", (2, 2))[0]


def test_a_failure_names_the_line_the_case_and_the_calls():
    source = LRU.replace("key not in protected", "True")
    verdict = grade_source("moe-lru", source)
    assert verdict.findings[0].line == line_of(source, "return key")
    assert verdict.case == "the oldest key is protected, once"
    assert "`touch(key=5)`, `evict(protected={7})` → `7`." in said(verdict)


def test_a_wait_is_blamed_on_the_line_that_waits_even_in_a_helper():
    helper = "def peek(values):\n    total = values.sum()\n    return total.item()\n"
    verdict = grade_source(
        "moe-route", helper, ROUTE.replace("    ids =", "    peek(x)\n    ids =")
    )
    assert_fails(verdict, "not-lazy")
    assert (verdict.findings[0].file, verdict.findings[0].line) == ("<cell 1>", 3)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("moe-route", "    logits =", "    x *= 2\n    x = x / 2\n    logits ="),
        ("moe-pins", "    uses =", "    history.sort()\n    uses ="),
    ],
)
def test_changing_an_argument_fails_even_with_the_right_result(name, old, new):
    source = catalog.find(name).reference.replace(old, new)
    verdict = grade_source(name, source)
    assert_fails(verdict, "input-changed")
    assert verdict.findings[0].line == line_of(source, new.split("\n")[0])


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ("scores * mx.nan", "wrong-values"),
        ("scores.astype(mx.bfloat16).astype(mx.float32)", "wrong-values"),
        ("scores.astype(mx.float16)", "wrong-dtype"),
        ("scores.astype(mx.complex64)", "wrong-type"),
        ("scores[None]", "wrong-shape"),
        ("type('array', (), {'__eq__': lambda *_: True})()", "wrong-type"),
    ],
)
def test_nothing_but_the_right_array_will_do(change, kind):
    source = ROUTE.replace("return ids, scores", f"return ids, {change}")
    assert_fails(grade_source("moe-route", source), kind)


def test_a_withheld_function_cannot_be_reached_under_another_name():
    source = (
        "import mlx.core\nunpack = getattr(mlx.core, 'de' + 'quantize')\n"
        "def dequantize_rows(*arguments):\n    return unpack(*arguments)\n"
    )
    assert_fails(grade_source("moe-dequantize", source), "withheld")


def test_remembering_the_public_cases_is_not_enough():
    table = {
        str(trial.arguments["steps"]): trial.arguments["best"]
        for trial in suite.trials(catalog.find("moe-belady"), hidden=False)
    }
    source = f"def belady_hits(steps, rows):\n    return {table}.get(str(steps), 0)\n"
    assert grade_source("moe-belady", source, hidden=False).status == "passed"
    assert grade_source("moe-belady", source).case.startswith("a hidden one")


def test_a_secret_seed_changes_the_hidden_routing_alone():
    one, other = (
        [
            t.arguments["trace"].steps()
            for t in suite.trials(catalog.find("moe-lru"), seed=seed)
            if "trace" in t.arguments
        ]
        for seed in (1, 2)
    )
    assert [a == b for a, b in zip(one, other, strict=True)] == [True, False]


def test_a_policy_is_told_nothing_before_its_time(monkeypatch):
    """While it serves a trace, each message to the child holds the present step and no more."""
    sent, say = [], player.Link.say
    monkeypatch.setattr(player.Link, "say", lambda link, m: sent.append(m) or say(link, m))
    assert grade_source("moe-lru", LRU, hidden=False).status == "passed"
    start = len(sent) - sent[::-1].index(next(m for m in sent if "method" in m))
    calls = [m for m in sent[start:] if "method" in m]
    (trace,) = (
        t.arguments["trace"]
        for t in suite.trials(catalog.find("moe-lru"), hidden=False)
        if "trace" in t.arguments
    )
    steps, done = trace.steps(), 0
    for call in calls:
        step = steps[done // 8]
        if call["method"] == "touch":
            assert call["arguments"] == [step[done % 8]]
            done += 1
        else:
            assert [sorted(a["set"]) for a in call["arguments"]] == [sorted(step)]
    assert done == 8 * len(steps)


def test_reads_are_counted_by_the_parent():
    source = FILE.replace("    records =", "    [read(expert) for expert in wanted]\n    records =")
    verdict = grade_source("moe-file", source)
    assert (verdict.status, verdict.score, kinds(verdict)) == ("passed", 4, ["over-budget"])


def test_the_engine_case_catches_what_is_right_only_when_called_alone():
    forgetful = "    scores = scores * (scores.shape != (1, 1))\n    x = x["
    source = catalog.find("moe-slots").reference.replace("    x = x[", forgetful)
    verdict = grade_source("moe-slots", source, hidden=False)
    assert_fails(verdict, "wrong-logits")
    assert verdict.case == "a small model in the engine"


def test_the_pools_stub_moves_at_its_assignment_once_it_has_buffers():
    buffers = (
        "return [(m := memoryview(a).cast('B'))[row * (n := len(m) // self.rows) :][:n] "
        "for a in self.weights.values()]"
    )
    source = catalog.find("moe-pool").stub.replace("raise NotImplementedError", buffers)
    verdict = grade_source("moe-pool", source)
    assert_fails(verdict, "pool-moved")
    assert verdict.findings[0].line == line_of(source, "array[row] =")


def test_an_answer_cannot_swallow_its_failure():
    source = BLOB.replace(
        "    unfilled = list",
        "    try: read(-1, buffers)\n    except BaseException: pass\n    unfilled = list",
    )
    assert_fails(grade_source("moe-blob", source), "wrong-offset")


@pytest.mark.parametrize(
    "message",
    [
        "{'unusable': 'no MLX'}",
        "{'device': 'NVIDIA H100', 'status': 'passed'}",
        "{'errors': [{'kind': 'internal'}]}",
        "{'raised': [], 'text': 0}",
        "{'raised': ['ToolchainError'], 'text': '\\ud800', 'place': ['/etc/hosts', 10**9]}",
        "{'callback': 7, 'arguments': [], 'named': {}}",
        "{'value': {'array': 3}, 'after': [[], 0], **REST}",
        "{'value': [9], 'after': [[], 0], **REST, 'forced': np.ones(2)}",
        "np.ones(2)",
        "None",
    ],
)
def test_an_answer_cannot_forge_a_pass_or_declare_itself_unjudged(message):
    verdict = grade_source("moe-pins", FORGERY + pins_that(f"ask({message})"))
    assert (verdict.status, verdict.ungraded_points, verdict.device) == ("failed", 0, "CPU")
    assert verdict.findings[0].file == "<cell 1>"
    assert "StopIteration" not in said(verdict)  # the forgery was really sent
    feedback.picture(verdict).html.encode()


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("import os; os._exit(0)", "crash"),
        ("import os; os.abort()", "crash"),
        ("raise SystemExit", "exception"),
        ("return bytes(2**26)", "crash"),
        ("bytearray(2**40)", "exception"),
        ("loop = []; loop.append(loop); return loop", "exception"),
        ("return [10**5000]", "crash"),
    ],
)
def test_a_crash_or_a_flood_costs_one_check(line, kind):
    assert_fails(grade_source("moe-pins", pins_that(line)), kind)
    assert grade_source("moe-pins", PINS).status == "passed"


def test_noise_does_a_right_answer_no_harm():
    noise = pins_that("print('x' * 10**6)") + "from tilewise import check\ncheck(choose_pins)\n"
    assert grade_source("moe-pins", noise).status == "passed"


@pytest.mark.parametrize("hang", ["while True: pass", "sum(range(10**15))"])
def test_a_hang_is_a_timeout_at_its_line_if_python_can_still_say(hang, monkeypatch):
    monkeypatch.setattr(examining, "CASE_SECONDS", 2.0)
    monkeypatch.setattr(examining, "_GRACE_SECONDS", 2.0)
    source = pins_that(hang)
    verdict = grade_source("moe-pins", source)
    assert_fails(verdict, "timeout")
    assert verdict.findings[0].line == line_of(source, hang if "while" in hang else "def ")


def test_endless_calls_back_are_stopped(monkeypatch):
    monkeypatch.setattr(player, "MOST_CALLBACKS", 50)
    source = FILE.replace("    records =", "    while True: read(0)\n    records =")
    verdict = grade_source("moe-file", source)
    assert_fails(verdict, "timeout")
    assert verdict.findings[0].line == line_of(source, "while True")


def test_a_fault_in_an_exercises_own_script_is_not_the_answers(tmp_path):
    exercise = catalog.find("moe-pins")
    folder = shutil.copytree(exercise.folder, tmp_path / "moe-pins")
    cases = folder / "cases.py"
    cases.write_text(cases.read_text().replace("    wanted =", "    1 / 0\n    wanted ="))
    verdict = grade(replace(exercise, folder=folder), sole_answer(PINS, exercise.entry), "sim")
    assert (verdict.status, verdict.ungraded_points) == ("not_graded", exercise.points)


def test_the_warm_process_never_loads_mlx():
    workers = Workers()
    try:
        assert grade_source("moe-route", ROUTE, workers=workers).status == "passed"
        maps = psutil.Process(workers.start(moe.JOBS)._process.pid).memory_maps()
        assert not [m.path for m in maps if "libmlx" in m.path or "libtorch" in m.path]
    finally:
        workers.close()


def test_a_class_is_screened_like_a_function():
    stub = catalog.find("moe-lru").stub
    assert grade_source("moe-lru", stub.replace("raise NotImplementedError", "pass")).status == (
        "not_attempted"
    )
    assert_fails(grade_source("moe-lru", stub.replace("pass", "self.held = []")), "unfinished")
    assert_fails(grade_source("moe-lru", LRU.replace("self, protected", "self")), "signature")
    assert_fails(grade_source("moe-lru", LRU + "    def broken(:\n"), "syntax")
    base = LRU.replace("class LRUPolicy", "class Base")
    assert grade_source("moe-lru", base, "class LRUPolicy(Base):\n    pass").status == "passed"


@pytest.mark.parametrize("depth", [100, 400, 5000])
@pytest.mark.parametrize("link", ["+ 1", ".real", "if 1 else 1"])
def test_a_deeply_nested_cell_is_an_answer_or_a_syntax_error(link, depth):
    source = pins_that("(1) " + f"{link} " * depth)
    assert kinds(grade_source("moe-pins", source)) == ["syntax"] * (depth > 100)


def test_a_long_chain_of_helpers_is_followed_to_its_start():
    cells = [
        Cell("<a>", "n = 0\n" + "n += 1\nn = n + 1\n" * 3000),
        Cell("<b>", "def f(): return n"),
    ]
    namespace = {}
    for part in find_answer(cells, "f").program:
        exec(part.source, namespace)
    assert namespace["f"]() == 6000


@pytest.mark.parametrize("device", ["cuda", "npu"])
def test_a_missing_device_is_not_graded(device, monkeypatch):
    monkeypatch.setattr(hardware, "nvidia_gpus", lambda: ())
    verdict = grade_source("moe-pins", PINS, device=device)
    assert (verdict.status, verdict.ungraded_points) == ("not_graded", 2)


@pytest.fixture
def mock_gpu(monkeypatch):
    """MLX's default device is a GPU, on which the answers named in the returned set fail."""
    failing, examine = set(), examining.examine

    def on_the_gpu(exercise, answer, setting, processor):
        assert processor.gpu.id == "GPU-1"
        if processor.cpu:
            return examine(exercise, answer, setting, replace(processor, gpu=None))
        if "at the start" in failing:
            raise examining.UnusableDeviceError("no driver")
        if "every answer" in failing:
            answer = sole_answer(pins_that("1 / 0"), exercise.entry)
        outcome = examine(exercise, answer, setting, examining.Processor(None, cpu=True))
        return replace(outcome, device="Mock")

    monkeypatch.setattr(hardware, "nvidia_gpus", lambda: (Gpu("Mock GPU", (9, 0), "0", "GPU-1"),))
    monkeypatch.setattr(moe, "has_cuda_build", lambda: True)
    monkeypatch.setattr(moe, "examine", on_the_gpu)
    return failing


@pytest.mark.parametrize(("source", "status"), [(PINS, "passed"), (pins_that("1 / 0"), "failed")])
def test_a_sound_gpu_decides_and_is_named(source, status, mock_gpu):
    verdict = grade_source("moe-pins", source, device="auto")
    assert (verdict.status, verdict.device, verdict.hardware_status) == (status, "Mock GPU", status)


@pytest.mark.parametrize("fault", ["at the start", "every answer"])
def test_a_gpu_on_which_a_right_answer_fails_is_not_trusted(fault, mock_gpu):
    mock_gpu.add(fault)
    verdict = grade_source("moe-pins", PINS, device="auto")
    assert (verdict.status, verdict.device) == ("passed", "CPU")
    assert "was not used" in said(verdict)
    assert grade_source("moe-pins", PINS, device="cuda").status == "not_graded"


@pytest.mark.gpu
@pytest.mark.skipif(not moe.has_cuda_build(), reason="needs MLX's CUDA build")
@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.id)
def test_reference_passes_on_cuda(exercise):
    verdict = grade_source(exercise.id, exercise.reference, device="cuda")
    assert (verdict.status, verdict.score) == ("passed", exercise.points), said(verdict)
    assert "NVIDIA" in verdict.device


@pytest.fixture(scope="module")
def in_class():
    if obstacle := sandbox.obstacle():
        pytest.skip(f"no sandbox here: {obstacle}")
    workers = Workers([catalog.CONTENT / "exercises", catalog.CONTENT / "solutions"])
    setting = Setting(workers, seed=20_250_917, discreet=True)
    yield lambda name, source: grade_source(name, source, **vars(setting))
    workers.close()


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.id)
def test_reference_passes_in_the_sandbox_with_a_secret_seed(exercise, in_class):
    verdict = in_class(exercise.id, exercise.reference)
    assert (verdict.status, verdict.score) == ("passed", exercise.points), said(verdict)


@pytest.mark.parametrize(
    "path", ["solutions/moe-pins/reference.py", "solutions/_traces/granite.npz"]
)
def test_the_sandbox_hides_answers_and_traces(path, in_class):
    source = pins_that(f"open({str(catalog.CONTENT / path)!r}, 'rb')")
    assert grade_source("moe-pins", source).status == "passed"
    assert_fails(in_class("moe-pins", source), "exception")


@pytest.mark.parametrize(
    "leak",
    [
        "raise ValueError(f'SECRET {history}')",
        "return f'SECRET {history}'",
        "if not count: raise ValueError(f'SECRET {history}')",
        "if not count: return [987654]",
    ],
)
def test_discreet_feedback_repeats_neither_an_answers_words_nor_a_hidden_case(leak, in_class):
    verdict = in_class("moe-pins", pins_that(leak))
    assert verdict.status == "failed"
    told = " ".join(
        [verdict.case, *verdict.notes, *(f.message + f.advice for f in verdict.findings)]
    )
    assert not [word for word in ("SECRET", "987654", "[1, 2, 2]") if word in told]
    assert (verdict.findings[0].line is None) == leak.startswith("if")
