"""Runs a whole program on the model, and inspects its outputs."""

import heapq
import time
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tilewise.aicore import rules
from tilewise.aicore.block import Block
from tilewise.aicore.executor import Executor
from tilewise.aicore.memory import NEVER_WRITTEN, Memory, Window
from tilewise.aicore.program import Buffer, Program
from tilewise.aicore.result import Run
from tilewise.dtypes import Array, poison
from tilewise.findings import Finding, Refusal, subscript
from tilewise.sim import limits
from tilewise.sim.machine import Tensor

_MOST_BLOCKS = 65_535
_MOST_ELEMENTS = 2**27  # in all tensors together


def run(
    program: Program,
    arguments: Sequence[Any],
    outputs: Collection[int],
    seconds: float = limits.SECONDS,
) -> Run:
    """Runs `program` in place on `arguments`.

    The parameters numbered in `outputs` start undefined and must all be written. Those given as
    None are allocated.
    """
    result = Run(program)
    for finding in (*program.findings, *rules.overflows(program)):
        result.report(finding)
    if result.errors:
        return result
    deadline = time.monotonic() + seconds
    try:
        tensors = _bind(program, arguments, outputs, result)
    except Refusal as refusal:
        result.report(refusal.finding)
        return result
    executor = Executor(program, result, tensors)
    groups = [0] * program.chip.groups  # when each is next free
    try:
        with np.errstate(all="ignore"):
            for number in range(program.blocks):
                cycles = Block(number, program, executor, result).run(deadline)
                heapq.heapreplace(groups, groups[0] + cycles)
        result.finished, result.cycles = True, max(groups)
    except Refusal as refusal:
        result.report(refusal.finding)
    for number, buffer in enumerate(program.parameters):
        if buffer is not None:
            _inspect(buffer, tensors[buffer], number in outputs, executor, result)
    return result


def _bind(
    program: Program, arguments: Sequence[Any], outputs: Collection[int], result: Run
) -> dict[Buffer, Memory]:
    workspaces = [buffer for buffer in program.buffers if buffer.space == "GM"]
    total = sum(b.whole.size for b in (*program.parameters, *workspaces) if b is not None)
    if total > _MOST_ELEMENTS:
        what = f"The tensors have {total:,} elements"
        raise limits.too_large(program.site, what, _MOST_ELEMENTS)
    if not 0 <= program.blocks <= _MOST_BLOCKS:
        message = (
            f"The kernel asks for {program.blocks:,} blocks; a launch has {_MOST_BLOCKS:,} at most."
        )
        raise Refusal(program.site.finding("launch", message, "Give each block more to do."))
    tensors = {buffer: _memory(_poisoned(buffer), defined=False) for buffer in workspaces}
    for number, (buffer, given) in enumerate(zip(program.parameters, arguments, strict=True)):
        if buffer is not None:
            given = _poisoned(buffer) if given is None else given
            if not given.flags.c_contiguous:
                message = f"The tensor passed for `{buffer.name}` is not contiguous."
                raise Refusal(buffer.site.finding("signature", message, "Pass it .contiguous()."))
            tensors[buffer] = _memory(given, defined=number not in outputs)
        result.arguments.append(given)
    return tensors


def _poisoned(buffer: Buffer) -> Array:
    return np.full(buffer.shape, poison(buffer.dtype))


def _memory(array: Array, *, defined: bool) -> Memory:
    memory = Memory(array.reshape(-1).view(np.uint8), defined=defined)
    memory.written = np.zeros(array.nbytes, np.uint8)
    return memory


def _inspect(
    buffer: Buffer, memory: Memory, is_output: bool, executor: Executor, result: Run
) -> None:
    site = executor.last_store.get(buffer, buffer.site)
    nowhere = np.broadcast_to(False, buffer.shape)
    if not buffer.nbytes:
        empty = np.empty(buffer.shape, buffer.dtype)
        result.tensors[buffer.name] = Tensor(empty, nowhere, nowhere, is_output, site)
        return
    window = Window(memory, buffer.whole, site)
    stored = buffer in executor.last_store

    def mask(raw: Array | None) -> Array:
        return nowhere if raw is None or not stored else np.asarray(window.over(raw) != 0)

    written, raced = mask(memory.written), mask(executor.raced.get(buffer))
    result.tensors[buffer.name] = Tensor(window.values, written, raced, is_output, site)
    if not result.finished:
        return
    if stored and (garbage := window.garbage()) is not None:
        for mark in set(np.unique(garbage).tolist()) - {0, NEVER_WRITTEN}:
            result.report(executor.origins.explain(mark, f"the garbage reaches `{buffer.name}`"))
    if is_output and not written.all():
        result.report(_unwritten(buffer.name, result))


def _unwritten(name: str, result: Run) -> Finding:
    tensor = result.tensors[name]
    written = tensor.written
    missing = written.size - int(np.count_nonzero(written))
    index = tuple(map(int, np.unravel_index(np.argmin(written), written.shape)))
    message = (
        f"{missing:,} of the {written.size:,} elements of `{name}` are never written, "
        f"the first being {subscript(name, index)}."
    )
    repeats = [f for f in result.warnings if (f.kind, f.buffer) == ("repeated-work", name)]
    if missing == written.size:
        message = f"Nothing is ever written to `{name}`."
        advice = f"A result that stays on the chip is lost: copy it to `{name}`."
    elif written.ndim > 1 and written[index[:-1]].any():
        advice = (
            "Only part of that row is written. Check the tile's width, how the tiles go across a "
            "row, and any strides."
        )
    elif repeats:
        advice = f"{repeats[0].message} {repeats[0].advice}"
    else:
        has_vectors = result.program is None or result.program.vectors
        who = "each core" if has_vectors else "the one cube core"
        advice = (
            "Are there enough blocks and iterations (// rounds down)? Work out by hand which "
            f"elements {who} of blocks 0 and 1 stores on this line."
        )
    return tensor.site.finding("unwritten", message, advice, buffer=name, index=index)
