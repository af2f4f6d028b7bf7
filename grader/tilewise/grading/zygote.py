"""A track's warm process. It holds no secret, starts no GPU, and forks a child for each job."""

import gc
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from tilewise.grading import child, wire


def main() -> NoReturn:
    control = socket.socket(fileno=int(sys.argv[1]))
    gc.disable()  # importing makes little garbage, and looking for it takes a fifth of the time
    jobs = import_module(sys.argv[2])
    jobs.warm_up("patient" in sys.argv)
    gc.freeze()  # else every child's first collection would copy the whole heap
    gc.enable()
    children: dict[socket.socket, int] = {}
    unreaped: list[int] = []
    while True:
        ready, _, _ = select.select([control, *children], [], [])
        for leash in ready:
            if leash is not control:
                unreaped.append(_kill(children.pop(leash)))
                leash.close()
        unreaped = [pid for pid in unreaped if os.waitpid(pid, os.WNOHANG)[0] == 0]
        if control not in ready:
            continue
        try:
            _, (channel, leash_fd), _, _ = socket.recv_fds(control, 1, 2)
        except (ValueError, OSError):  # the grader has gone
            for pid in children.values():
                _kill(pid)
            os._exit(0)
        leash = socket.socket(fileno=leash_fd)
        if (pid := os.fork()) == 0:
            for inherited in (control, leash, *children):
                inherited.close()
            _serve(jobs, socket.socket(fileno=channel))
        os.close(channel)
        children[leash] = pid
        with suppress(OSError):
            control.sendall(b"!")


def _kill(pid: int) -> int:
    for kill in (os.killpg, os.kill):  # it may not have made its process group yet
        with suppress(OSError):
            kill(pid, signal.SIGKILL)
    return pid


def _serve(jobs: ModuleType, channel: socket.socket) -> NoReturn:
    try:
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        incoming, outgoing, turn = channel.makefile("rb"), channel.makefile("wb"), threading.Lock()

        def ask(question: Any) -> Any:
            with turn:
                wire.send(outgoing, {"ask": question})
                return wire.receive(incoming)

        order = wire.receive(incoming)
        job, request = getattr(jobs, order["job"]), order["request"] | {"ask": ask}
        for message in child.run(job, request, order["scratch"], order["secrets"]):
            with turn:
                wire.send(outgoing, message)
        wire.send(outgoing, None)
    finally:
        os._exit(0)
