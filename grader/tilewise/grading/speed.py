"""Marks a right kernel on its time, against the reference's on the same GPU in the same run."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from tilewise.catalog import Exercise, Speed
from tilewise.files import write_whole
from tilewise.findings import Finding
from tilewise.grading import running
from tilewise.grading.answers import Answer, sole_answer
from tilewise.grading.running import Setting
from tilewise.grading.verdict import Timing, Verdict
from tilewise.hardware import Gpu, cache_folder, turn_on
from tilewise.traced import Traced

_RACE_SECONDS = 60.0
_NOISE = 0.05  # of a ratio: a second measurement this close to the first does not replace it
_BUSY_SPREAD = 0.2  # of the reference's times, between their quartiles


def ungraded(verdict: Verdict, speed: Speed, why: str) -> Verdict:
    return replace(
        verdict,
        ungraded_points=verdict.ungraded_points + speed.points,
        notes=(*verdict.notes, f"{why}, so the speed points are ungraded."),
    )


def _trace(
    jobs: str, exercise: Exercise, answer: Answer, setting: Setting
) -> Traced | list[Finding]:
    request = running.answer_request(exercise, answer, setting) | {"timed": exercise.timed}
    job = setting.workers.submit(jobs, "trace_timed", request, running.TRACE_SECONDS, most=1)
    return running.traced_or_faults(job.result(), 0, answer)


def mark(
    jobs: str, verdict: Verdict, speed: Speed, answer: Answer, gpu: Gpu, setting: Setting
) -> Verdict:
    exercise, reference = verdict.exercise, None
    if isinstance(traced := _trace(jobs, exercise, answer, setting), list):
        return _lost(verdict, traced[0], setting)
    if exercise.reference is not None:
        model = sole_answer(exercise.reference, exercise.entry)
        if isinstance(outcome := _trace(jobs, exercise, model, Setting(setting.workers)), list):
            return _cannot_time(verdict, speed, outcome[0].message, setting)
        reference = outcome
    request = {
        "sources": {},
        "timed": exercise.timed,
        "traced": asdict(traced),
        "gpu": gpu.id,
        "arch": gpu.arch,
        "seconds": _RACE_SECONDS,
    }
    replies = setting.workers.submit(
        jobs,
        "time_kernel",
        request,
        running.COMPILE_SECONDS,
        lambda question: asdict(reference) if reference and question == "reference" else None,
        turn_on(gpu, alone=True),
    ).result()
    reply = replies.messages[-1] if replies.messages else {}
    if reply.get("errors"):
        finding = Finding(**reply["errors"][0])
        if finding.unjudged:
            return _cannot_time(verdict, speed, finding.message, setting)
        return _lost(verdict, finding, setting)
    if "within" in reply and replies.stopped == "timeout":
        return _lost(verdict, Finding("timeout", "The kernel never finished."), setting)
    if "laps" not in reply:
        return _cannot_time(verdict, speed, "The compiler or the driver stopped.", setting)
    identity = repr((gpu.name, traced.key, reference and reference.key, exercise.timed))
    return judge_laps(verdict, speed, reply, identity, setting)


def judge_laps(
    verdict: Verdict, speed: Speed, reply: dict[str, Any], identity: str, setting: Setting
) -> Verdict:
    laps = reply["laps"]
    ours, reference = laps["answer"], laps.get("reference")
    if reference and (reference["wrong"] or reference["changed_inputs"]):
        return _cannot_time(verdict, speed, "The model answer is wrong on this GPU.", setting)
    if ours["changed_inputs"] or ours["wrong"]:
        what = "changes its inputs" if ours["changed_inputs"] else "gives wrong values"
        advice = "Simulate it on the largest input that you can, with the same tile sizes."
        return _lost(verdict, Finding("wrong-when-timed", f"It {what}.", advice=advice), setting)
    labels = {"answer": "yours", "reference": "the model answer", "peer": reply["peer"]}
    times = {labels[name]: laps[name]["median"] for name in labels if name in laps}
    verdict = replace(verdict, timing=Timing(times, reply["sizes"], *reply["cost"]))
    if reference is None:
        return ungraded(verdict, speed, "This installation has no model answer to race")
    if reference["spread"] > _BUSY_SPREAD:
        return _cannot_time(verdict, speed, "Something else is using the GPU.", setting)
    ratio = _first_measurement(ours["median"] / reference["median"], identity)
    earned = speed.earned(ratio)
    measured = f"It takes {ratio:.2f} times as long as the model answer."
    verdict = replace(verdict, score=verdict.score + earned)
    if earned == speed.points:
        return replace(verdict, notes=(*verdict.notes, measured))
    slow = Finding("slow", f"{measured} {speed.rule}", advice=speed.advice)
    return replace(verdict, findings=(*verdict.findings, slow))


def _first_measurement(ratio: float, identity: str) -> float:
    """However wide the bands, some answer sits on an edge. Noise must not rock it to and fro."""
    record = cache_folder() / "timed" / hashlib.sha256(identity.encode()).hexdigest()
    with suppress(OSError, ValueError):
        if abs(ratio / (first := float(record.read_text())) - 1) <= _NOISE:
            return first
    with suppress(OSError):
        write_whole(record, repr(ratio))
    return ratio


def _lost(verdict: Verdict, cause: Finding, setting: Setting) -> Verdict:
    if setting.discreet and cause.kind in ("trace", "compile"):  # an answer can word these
        cause = replace(cause, message="It does not compile. `check` on a GPU shows why.")
    message = f"It earns no speed points: it fails at the size that is timed. {cause.message}"
    return replace(verdict, findings=(replace(cause, message=message), *verdict.findings))


def _cannot_time(verdict: Verdict, speed: Speed, cause: str, setting: Setting) -> Verdict:
    finding = Finding("toolchain", "The timing failed." if setting.discreet else cause)
    verdict = replace(verdict, findings=(finding, *verdict.findings))
    return ungraded(verdict, speed, "It could not be timed")
