"""`tilewise doctor`: what works on this machine, and the command that mends the rest."""

import platform
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata

from tilewise import catalog, hardware
from tilewise.grading import ascend, npu
from tilewise.grading.answers import sole_answer
from tilewise.grading.grader import grade
from tilewise.grading.verdict import Device, Verdict
from tilewise.pictures.report import NOT_LOWERED

TILELANG, PTOAS = "0.1.16", "0.80"
_PIP = f"{shlex.quote(sys.executable)} -m pip install"
_DIALECTS = {
    "adapter": "Ascend adapter dialect (chapters 10 and 11)",
    "mainline": "Ascend mainline dialect (chapter 12)",
    "pto": "PTO (chapters 13 and 14)",
}
_UNTESTED = "The path to a real NPU is untested: it has never been run on one."


@dataclass(frozen=True)
class Symptom:
    """`works` is None for something absent that the course can do without."""

    works: bool | None
    text: str
    remedy: str = ""

    def __str__(self) -> str:
        mark = {True: "ok     ", False: "BROKEN ", None: "absent "}[self.works]
        return f"{mark} {self.text}" + (
            f"\n        To mend it: {self.remedy}" if self.remedy else ""
        )


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _python_says(code: str) -> tuple[bool, str]:
    result = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    text = result.stderr if result.returncode else result.stdout
    return result.returncode == 0, "".join(text.strip().splitlines()[-1:])


def _try_known_answer(device: Device, dialect: str | None = None) -> Verdict:
    exercise, source = ascend.platform(dialect).smoke_test() if dialect else catalog.smoke_test()
    return grade(exercise, sole_answer(source, exercise.entry), device)


def _simulator() -> Iterator[Symptom]:
    version = _version("tilelang")
    reinstall = f"{_PIP} tilelang=={TILELANG}"
    if version is None or version.partition("+")[0] != TILELANG:
        yield Symptom(
            False, f"TileLang {TILELANG} is needed; found {version or 'none'}.", reinstall
        )
        return
    verdict = _try_known_answer("sim")
    if verdict.status != "passed":
        yield Symptom(
            False, f"Simulator: {verdict.findings[0].message}", f"{reinstall} --force-reinstall"
        )
        return
    yield Symptom(True, f"Simulator: graded a kernel, with TileLang {version}.")
    if NOT_LOWERED in verdict.notes:
        yield Symptom(None, NOT_LOWERED, "use Linux, whose TileLang wheel has it.")
    else:
        yield Symptom(True, "CUDA lowering: the real compiler checks every kernel.")


def _gpu() -> Iterator[Symptom]:
    gpu = hardware.nvidia_gpu()
    if gpu is None:
        yield Symptom(
            None, "NVIDIA GPU: `nvidia-smi` finds none. Answers are graded in the simulator."
        )
        return
    if hardware.nvcc() is None:
        yield Symptom(
            False,
            f"{gpu.name}: there is no nvcc to compile for it.",
            f"{_PIP} 'tilelang[nvcc]=={TILELANG}'",
        )
    elif _python_says("import torch; print(torch.version.cuda)")[1] == "None":
        remedy = (
            f"{_PIP} --force-reinstall torch --index-url https://download.pytorch.org/whl/cu130"
        )
        yield Symptom(False, f"{gpu.name}: this PyTorch is built without CUDA.", remedy)
    elif (verdict := _try_known_answer("cuda")).status == "passed":
        yield Symptom(True, f"{gpu.name}: compiled and graded a kernel (driver {gpu.driver}).")
    else:
        remedy = (
            "compare `nvcc --version` with the CUDA version in `nvidia-smi`, and update the older."
        )
        yield Symptom(False, verdict.findings[0].message, remedy)


def _ascend_dialect(dialect: str) -> Symptom:
    name = _DIALECTS[dialect]
    if dialect == "pto" and _version("ptoas") is None:
        release = *platform.libc_ver(), platform.mac_ver()[0]
        here = " ".join(filter(None, (platform.system(), platform.machine(), *release)))
        text = (
            f"{name}: ptoas is not installed. Its wheels are for Linux with glibc 2.34 or later, "
            f"and macOS 26 (15 on Intel); this is {here}. No other chapter needs it."
        )
        return Symptom(None, text, f"{_PIP} ptoas=={PTOAS}")
    verdict = _try_known_answer("sim", dialect)
    if verdict.status == "passed":
        return Symptom(True, f"{name}: graded a kernel on the model of the AI core.")
    cause = verdict.findings[0]
    if dialect == "mainline" and cause.kind == "toolchain" and sys.platform != "linux":
        return Symptom(None, f"{name}: {cause.message}", "use Linux for this chapter.")
    package = f"ptoas=={PTOAS}" if dialect == "pto" else f"tilelang=={TILELANG}"
    return Symptom(False, f"{name}: {cause.message}", f"{_PIP} --force-reinstall {package}")


def _npu() -> Iterator[Symptom]:
    if (chip := npu.chip()) is None:
        text = f"Ascend NPU: `npu-smi` finds none. Answers are graded on the model. {_UNTESTED}"
        yield Symptom(None, text)
        return
    yield Symptom(True, f"{chip} found. {_UNTESTED}")
    for dialect, name in _DIALECTS.items():
        if not npu.suits(dialect):
            yield Symptom(None, f"{name} is for the Ascend {npu.CHIPS[dialect]}, not the {chip}.")
        elif npu.interpreter(dialect) is None:
            text = f"{name} needs the real adapter, in an environment of its own."
            yield Symptom(None, text, f"set {npu.ADAPTER_PYTHON} to that environment's python.")
        elif (verdict := _try_known_answer("npu", dialect)).status == "passed":
            yield Symptom(True, f"{name}: compiled and graded a kernel on the {chip}.")
        else:
            remedy = "source CANN's set_env.sh, and install the torch_npu that matches PyTorch."
            yield Symptom(False, f"{name}: {verdict.findings[0].message}", remedy)


def _mlx() -> Symptom:
    works, said = _python_says(
        "import mlx.core as mx; mx.eval(mx.ones(2) + 1); print(mx.default_device())"
    )
    if works and _version("mlx-lm"):
        return Symptom(True, f"MLX {_version('mlx')} with mlx-lm, on {said}")
    wheel = "'mlx[cpu]'" if sys.platform == "linux" else "mlx"
    text = "MLX or mlx-lm does not load. No kernel chapter needs them."
    return Symptom(None, text, f"{_PIP} {wheel} mlx-lm")


def examine() -> Iterator[Symptom]:
    python = ".".join(map(str, sys.version_info[:3]))
    if sys.version_info[:2] in ((3, 11), (3, 12)):
        yield Symptom(True, f"Python {python}")
    else:
        yield Symptom(
            False, f"Python {python}: 3.11 or 3.12 is needed.", "make setup PYTHON=python3.12"
        )
    # Each of these waits for a toolchain to load in a process of its own, so they overlap.
    with ThreadPoolExecutor() as threads:
        dialects = threads.map(_ascend_dialect, _DIALECTS)
        mlx = threads.submit(_mlx)
        yield from _simulator()
        yield from _gpu()
        yield from dialects
    yield from _npu()
    for package in ("jupyterlab", "jupytext", "nbgrader"):
        version = _version(package)
        remedy = "" if version else f"{_PIP} {package}"
        yield Symptom(version is not None, f"{package} {version or 'is not installed.'}", remedy)
    yield mlx.result()
    has_answers = any(exercise.reference for exercise in catalog.exercises())
    yield Symptom(has_answers or None, "Model answers and hidden cases")
