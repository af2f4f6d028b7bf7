"""Runs each job in a fresh fork of a warm process, so that what it does costs it alone."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from tilewise.grading import sandbox, wire
from tilewise.hardware import cores

Server = Callable[[Any], Any]
Turn = AbstractContextManager[None]
_MOST_MESSAGES = 64


class ToolchainError(Exception):
    """The warm process cannot start, which is no fault of any answer."""


@dataclass(frozen=True)
class Replies:
    """What a job sent, and why it stopped if it did not finish: "timeout" or "crash"."""

    messages: list[Any]
    stopped: str | None


class _WarmProcess:
    """Has imported one module of jobs, and called its `warm_up`."""

    def __init__(self, jobs: str, *, patient: bool, sandboxed: bool) -> None:
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the process
        # One job has one core. The last setting lets macOS fork a process that has loaded PyTorch.
        environment = (sandbox.environment() if sandboxed else dict(os.environ)) | {
            "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # or TileLang starts CUDA before the fork
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
        }
        package_parent = str(Path(__file__).parents[2])
        launch = (
            f"import sys; sys.path.append({package_parent!r}); "
            "from tilewise.grading.zygote import main; main()"
        )
        with theirs:
            arguments = [str(theirs.fileno()), jobs, *["patient"] * patient]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", launch, *arguments],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                env=environment,
                start_new_session=True,  # Ctrl-C in a notebook must not cool it down
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def fork(self) -> tuple[socket.socket, socket.socket]:
        """The job's channel, and its leash: the job is killed when that is closed."""
        channel, their_channel = socket.socketpair()
        leash, their_leash = socket.socketpair()
        with self._lock, their_channel, their_leash:
            with suppress(OSError):
                socket.send_fds(
                    self._control, [b"?"], [their_channel.fileno(), their_leash.fileno()]
                )
                if self._control.recv(1):
                    return channel, leash
            self._log.seek(0)
            last_lines = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
            raise ToolchainError("".join(last_lines) or "it stopped without a message")

    def close(self) -> None:
        self._control.close()
        self._log.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.2)


class Workers:
    """With `secrets`, every job runs in a sandbox, from which those paths cannot be read."""

    def __init__(self, secrets: Sequence[Path] | None = None) -> None:
        self._secrets = None if secrets is None else [str(path.resolve()) for path in secrets]
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(cores())
        self._processes: dict[str, _WarmProcess] = {}
        self.closed = False
        self._running: set[socket.socket] = set()

    @property
    def sandboxed(self) -> bool:
        return self._secrets is not None

    def start(self, jobs: str, *, patient: bool = False) -> _WarmProcess:
        """Starts warming up, without waiting. `patient` spends a second more, to save it later."""
        with self._lock:
            if self.closed:
                raise ToolchainError("grading has been stopped")
            if jobs not in self._processes or not self._processes[jobs].alive:
                self._processes[jobs] = _WarmProcess(
                    jobs, patient=patient, sandboxed=self.sandboxed
                )
            return self._processes[jobs]

    def submit(
        self,
        jobs: str,
        job: str,
        request: Any,
        seconds: float,
        serve: Server | None = None,
        turn: Turn | None = None,
        most: int = _MOST_MESSAGES,
    ) -> Future[Replies]:
        """Runs the generator `job` of the module `jobs`, allowing `seconds` for each message.

        Where the job calls `request["ask"](question)`, it gets what `serve(question)` returns here.
        A job that sends `{"within": seconds}` gets that allowance instead, and holds `turn`.
        It is stopped at its `most`th message, or an answer could buy time by sending more.
        """
        converse = partial(
            _converse, seconds=seconds, serve=serve, turn=turn or nullcontext(), most=most
        )
        return self._threads.submit(self._run, jobs, job, request, converse)

    def _run(self, jobs: str, job: str, request: Any, converse: Callable[..., Replies]) -> Replies:
        with tempfile.TemporaryDirectory(prefix="tilewise-", ignore_cleanup_errors=True) as scratch:
            order = {"job": job, "request": request, "scratch": scratch, "secrets": self._secrets}
            channel, leash = self.start(jobs).fork()
            self._running.add(channel)
            try:
                with channel, leash:
                    return converse(channel, order)
            finally:
                self._running.discard(channel)

    def interrupt(self) -> None:
        """Ends the jobs that are running."""
        for channel in list(self._running):
            _hang_up(channel)

    def close(self) -> None:
        self.closed = True
        self.interrupt()
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in list(self._processes.values()):
            process.close()


def _converse(
    channel: socket.socket, order: Any, seconds: float, serve: Server | None, turn: Turn, most: int
) -> Replies:
    messages: list[Any] = []
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        _hang_up(channel)

    with (
        ExitStack() as held,
        suppress(wire.GarbledError, OSError, TypeError, ValueError),
        channel.makefile("rb") as incoming,
        channel.makefile("wb") as outgoing,
    ):
        wire.send(outgoing, order)
        while len(messages) < most:
            timer = threading.Timer(seconds, expire)
            timer.start()
            try:
                message = wire.receive(incoming)
                while serve and isinstance(message, dict) and "ask" in message:
                    wire.send(outgoing, serve(message["ask"]))
                    message = wire.receive(incoming)
            finally:
                timer.cancel()
            if message is None:
                return Replies(messages, None)
            messages.append(message)
            if isinstance(message, dict) and "within" in message:
                seconds = min(seconds, float(message["within"]))
                held.enter_context(turn)
                turn = nullcontext()
    return Replies(messages, "timeout" if expired.is_set() else "crash")


def _hang_up(channel: socket.socket) -> None:
    with suppress(OSError):
        channel.shutdown(socket.SHUT_RDWR)


@cache
def shared_workers() -> Workers:
    workers = Workers()
    atexit.register(workers.close)
    return workers
