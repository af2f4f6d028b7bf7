"""Speed marks: everything but the timing itself, which is in test_gpu.py."""

import threading
import time

import pytest

from agreement.kernels import load_kernel
from helpers import EXERCISES, grade_source
from kernels import X, source_of
from tilewise import catalog, feedback
from tilewise.bench.kernels import CONTESTS
from tilewise.dsl import cuda
from tilewise.dsl.lowering import prepare
from tilewise.dsl.tracing import trace
from tilewise.grading import speed
from tilewise.grading.answers import sole_answer
from tilewise.grading.gpu import JOBS
from tilewise.grading.running import Setting
from tilewise.grading.verdict import Verdict
from tilewise.hardware import Gpu, turn_on

TIMED = [exercise for exercise in EXERCISES if exercise.speed]
TRANSPOSE = catalog.find("transpose")
POINTS = TRANSPOSE.speed.points


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def judged(microseconds, *, answer=(), reference=(), identity="one answer"):
    clean = {"median": 100, "spread": 0.01, "wrong": 0, "changed_inputs": False}
    laps = {"answer": clean | {"median": microseconds} | dict(answer), "peer": clean}
    if reference is not None:
        laps["reference"] = clean | dict(reference)
    reply = {"laps": laps, "peer": "torch <b>", "sizes": {"n": 8}, "cost": [2 * 10**8, 0]}
    passed = Verdict(TRANSPOSE, "passed", "a GPU")
    return speed.judge_laps(passed, TRANSPOSE.speed, reply, identity, Setting())


@pytest.mark.parametrize(("time", "share"), [(50, 1), (124, 1), (130, 0.5), (300, 0.25), (500, 0)])
def test_points_follow_the_bands(time, share):
    verdict = judged(time)
    assert (verdict.status, verdict.score, verdict.ungraded_points) == ("passed", POINTS * share, 0)
    assert [finding.kind for finding in verdict.findings] == ["slow"] * (share < 1)


def test_noise_does_not_rock_an_answer_on_an_edge():
    assert {judged(time).score for time in (124, 126, 123, 128, 125.1)} == {POINTS}
    assert judged(126, identity="another answer").score == POINTS / 2
    assert judged(150).score == POINTS / 2


@pytest.mark.parametrize("fault", [{"wrong": 1}, {"changed_inputs": True}])
def test_a_quick_wrong_kernel_earns_nothing(fault):
    verdict = judged(1, answer=fault)
    assert (verdict.score, verdict.ungraded_points, verdict.timing) == (0, 0, None)


@pytest.mark.parametrize("reference", [None, {"wrong": 3}, {"spread": 0.5}])
def test_without_a_sound_reference_time_the_points_are_ungraded(reference):
    verdict = judged(500, reference=reference)
    assert (verdict.score, verdict.ungraded_points) == (0, POINTS)


def test_the_picture_shows_every_time():
    html = feedback.picture(judged(130)).html
    assert all(part in html for part in ("130.0", "the model answer", "torch &lt;b&gt;", "<svg"))


def test_without_a_gpu_the_rest_stands():
    verdict = grade_source("transpose", TRANSPOSE.reference)
    assert (verdict.score, verdict.ungraded_points) == (TRANSPOSE.points - POINTS, POINTS)


def test_a_new_total_is_shared_among_all_the_parts():
    doubled = TRANSPOSE.worth(2 * TRANSPOSE.points)
    assert (doubled.points, doubled.speed.points) == (2 * TRANSPOSE.points, 2 * POINTS)


@pytest.mark.parametrize("exercise", TIMED, ids=lambda exercise: exercise.id)
def test_reference_lowers_at_the_timed_size(exercise):
    traced = speed._trace(
        JOBS, exercise, sole_answer(exercise.reference, exercise.entry), Setting()
    )
    assert prepare(traced)[0].body
    assert not cuda.calls_host_code(traced)


@pytest.mark.parametrize("contest", CONTESTS, ids=lambda contest: contest.exercise)
def test_each_contest_names_its_sizes(contest):
    assert contest.workload(contest.sizes[-1], "meta").tensors


def test_c_is_refused_outside_a_kernel_only():
    call = 'T.call_extern("int32", "getpid")'
    inside = source_of(f"y[t] = {call}")
    outside = source_of("y[t] = 0").replace("    return y", f"    T.evaluate({call})\n    return y")
    found = [cuda.calls_host_code(trace(load_kernel(s), (X,), {})[0]) for s in (inside, outside)]
    assert found == [False, True]


def test_a_timed_job_has_the_gpu_to_itself():
    gpu, present, seen = Gpu("GPU", (9, 0), "0"), set(), {}

    def job(number):
        with turn_on(gpu, alone=number % 3 == 0):
            present.add(number)
            time.sleep(0.02)
            seen[number] = set(present)
            present.remove(number)

    threads = [threading.Thread(target=job, args=(number,)) for number in range(12)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(seen[number] == {number} for number in range(0, 12, 3))
