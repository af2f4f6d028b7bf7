"""Turns a job's questions into a conversation that the parent leads."""

from queue import SimpleQueue
from typing import Any

from tilewise.grading.workers import ToolchainError, Turn, Workers

JOBS = "tilewise.grading.moe.jobs"
_OVER = object()


class EndedError(Exception):
    """The child has gone. `args[0]` is "timeout" or "crash"."""


class Link:
    def __init__(
        self,
        workers: Workers,
        request: dict[str, Any],
        cases: int,
        seconds: float,
        turn: Turn | None,
    ) -> None:
        self._heard: SimpleQueue[Any] = SimpleQueue()
        self._said: SimpleQueue[Any] = SimpleQueue()
        self._job = workers.submit(JOBS, "play", request, seconds, self._serve, turn, cases + 2)
        self._job.add_done_callback(lambda job: self._heard.put(_OVER))

    def _serve(self, message: Any) -> Any:
        self._heard.put(message)
        if (reply := self._said.get()) is _OVER:
            raise ConnectionAbortedError  # which ends the job, and kills the child
        return reply

    def listen(self) -> Any:
        if (message := self._heard.get()) is not _OVER:
            return message
        self._heard.put(_OVER)
        if self._job.cancelled():
            raise ToolchainError("grading has been stopped")
        if isinstance(error := self._job.exception(), ToolchainError):
            raise error
        timed_out = error is None and self._job.result().stopped == "timeout"
        raise EndedError("timeout" if timed_out else "crash")

    def say(self, message: Any) -> Any:
        """Returns the child's next message."""
        self._said.put(message)
        return self.listen()

    def close(self) -> None:
        self._said.put(_OVER)
