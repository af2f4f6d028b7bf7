"""What an answer cannot do in a class's sandbox. Every target is one that the test makes."""

import socket
import subprocess
import sys
import textwrap

import pytest

from helpers import grade_source, kinds
from tilewise import catalog, feedback
from tilewise.grading import sandbox
from tilewise.grading.gpu import JOBS
from tilewise.grading.workers import Workers
from tilewise.hardware import nvidia_gpu

OBSTACLE = sandbox.obstacle()
pytestmark = pytest.mark.skipif(OBSTACLE is not None, reason=f"no sandbox here: {OBSTACLE}")

WARM_UP = catalog.find("warm-up")
SCRIPT = "import sys; sys.stdin.read()"


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """A folder on the import path, and so readable, with a secret inside it."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "package" / "solutions").mkdir(parents=True)
    (folder / "package" / "solutions" / "reference.py").write_text("secret")
    (folder / "package" / "public.txt").write_text("public")
    return folder


@pytest.fixture(scope="module")
def workers(outside):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(outside), prepend=":")
        patch.setenv("SOME_TOKEN", "secret")
        workers = Workers([outside / "package" / "solutions", catalog.CONTENT])
        workers.start(JOBS)
    yield workers
    workers.close()


def refused(workers, attempt, error="PermissionError"):
    """Whether a right answer passes when it first insists that `attempt` raises `error`."""
    guard = f"import os\ntry:\n{textwrap.indent(attempt, '    ')}\n"
    guard += f"except {error}:\n    pass\nelse:\n    1 / 0\n"
    verdict = grade_source("warm-up", guard + WARM_UP.reference, workers=workers)
    assert verdict.status == "passed" or "ZeroDivision" in feedback.text(verdict), verdict.findings
    return verdict.status == "passed"


def test_its_own_scratch_folder_and_public_files_are_open_to_it(workers, outside):
    assert not refused(workers, "open('notes.txt', 'w').write('x'); os.remove('notes.txt')")
    assert not refused(workers, f"open('{outside}/package/public.txt').read()")
    assert not refused(workers, "import threading, fractions; threading.Thread().start()")


def test_secrets_cannot_be_read(workers, outside, tmp_path):
    (tmp_path / "seed").write_text("1")
    for path in (
        tmp_path / "seed",
        outside / "package/solutions/reference.py",
        WARM_UP.solution_folder / "reference.py",
    ):
        assert refused(workers, f"open('{path}').read()")
    assert refused(workers, f"os.listdir('{tmp_path}')")
    assert refused(workers, "open(f'/proc/{os.getppid()}/environ').read()")
    assert refused(workers, "os.environ['SOME_TOKEN']", "KeyError")


@pytest.mark.parametrize(
    "attempt",
    [
        "open(PATH, 'a')",
        "open(PATH + '.new', 'w')",
        "os.remove(PATH)",
        "os.truncate(PATH, 0)",
        "os.open(PATH, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod(PATH, 0)",
        "os.utime(PATH, (0, 0))",
        "os.rename(PATH, 'mine')",
        "os.link(PATH, 'mine')",
    ],
)
def test_nothing_outside_can_be_changed(attempt, workers, outside):
    path = outside / "package" / "public.txt"
    before = path.stat()
    assert refused(workers, f"PATH = '{path}'\n{attempt}")
    assert (path.read_text(), path.stat().st_mode, path.stat().st_mtime) == (
        "public",
        before.st_mode,
        before.st_mtime,
    )


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix"])
def test_a_listener_cannot_be_reached(kind, workers, tmp_path):
    family = socket.AF_UNIX if kind == "unix" else socket.AF_INET
    style = socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM
    with socket.socket(family, style) as listener:
        listener.bind(str(tmp_path / "s") if kind == "unix" else ("127.0.0.1", 0))
        if kind != "udp":
            listener.listen()
        attempt = f"import socket\ns = socket.socket({family:d}, {style:d})\n"
        assert refused(workers, f"{attempt}s.connect({listener.getsockname()!r}); s.send(b'x')")


def test_another_process_cannot_be_signalled(workers):
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdin=subprocess.PIPE) as bystander:
        assert refused(workers, f"os.kill({bystander.pid}, 15)")
        assert refused(workers, f"import fcntl; fcntl.fcntl(0, fcntl.F_SETOWN, {bystander.pid})")
        assert refused(workers, f"import resource; resource.prlimit({bystander.pid}, 0, (0, 0))")
        assert refused(workers, "os.kill(os.getppid(), 0)")
        assert bystander.poll() is None


def test_nothing_can_outlive_the_job(workers):
    assert refused(workers, "os.fork() or os._exit(0)")
    assert refused(workers, "os.setpgid(0, 0)")
    assert refused(workers, "import subprocess; subprocess.run(['true'])")


def test_the_compile_cache_is_its_own(workers):
    check = "import tilelang\nassert not tilelang.env.TILELANG_CACHE_DIR.startswith(os.getcwd())"
    assert refused(workers, check, "AssertionError")


def test_a_discreet_verdict_repeats_nothing_that_the_answer_saw_or_said(workers):
    softmax = catalog.find("softmax_kernel")
    launch = "    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:\n"
    tells = "        if M == 1100:\n            raise ValueError(f'saw {M}')\n"
    options = {"workers": workers, "discreet": True}
    verdict = grade_source(softmax.id, softmax.reference.replace(launch, launch + tells), **options)
    assert (kinds(verdict), verdict.case) == (["hidden-case"], "a hidden one, rows of many tiles")
    assert "1100" not in feedback.picture(verdict).body
    verdict = grade_source(
        "warm-up", WARM_UP.reference + "raise ValueError('sa' + 'id')\n", **options
    )
    assert verdict.status == "failed"
    assert "said" not in feedback.picture(verdict).body


@pytest.mark.gpu
@pytest.mark.skipif(not nvidia_gpu(), reason="needs an NVIDIA GPU")
def test_the_gpu_works_inside_it_and_the_compiler_is_confined_too(workers, outside):
    verdict = grade_source("warm-up", WARM_UP.reference, device="cuda", workers=workers)
    assert verdict.hardware_status == "passed", verdict.findings
    for name, status in (("empty.h", "passed"), ("solutions/empty.h", "failed")):
        (header := outside / "package" / name).touch()
        source = WARM_UP.reference.replace(
            "threads=128", f"threads=128, prelude='#include \"{header}\"'"
        )
        assert grade_source("warm-up", source, device="cuda", workers=workers).status == status


def test_the_warm_process_keeps_a_home_that_is_not_the_accounts(monkeypatch):
    """TileLang makes a folder there as it is imported."""
    monkeypatch.setenv("HOME", "/elsewhere")
    assert sandbox.environment()["HOME"] == "/elsewhere"
