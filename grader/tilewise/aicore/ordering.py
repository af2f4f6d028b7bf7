"""Finds accesses to the same bytes that nothing puts in order.

Each pipe counts its instructions, and has a clock: for every pipe of the block, how many of that
pipe's instructions are sure to have finished. Flags and barriers carry clocks from pipe to pipe.
So a hazard is found from what the kernel guarantees, and not from the order of one run.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.aicore.chips import Pipe
from tilewise.aicore.memory import Window
from tilewise.aicore.program import Core, Program
from tilewise.dtypes import Array
from tilewise.findings import Finding
from tilewise.sim.ir import Site

Clock = tuple[int, ...]
_STEPS = {"MTE2": "load", "MTE3": "store", "FIX": "store", "MTE1": "copy"}


@dataclass(slots=True)
class Access:
    window: Window
    index: Any
    write: bool
    atomic: bool
    site: Site
    core: Core
    pipe: Pipe
    slot: int  # the pipe's place in a clock
    count: int  # the instruction's number on that pipe
    position: int  # in its core's program

    def overlaps(self, other: "Access") -> bool:
        a, b = self.window, other.window
        if a.low >= b.high or b.low >= a.high or (self.atomic and other.atomic):
            return False
        if self.index is None and other.index is None:
            return a is b or bool(np.shares_memory(a.values, b.values))
        mine, theirs = a.addresses(self.index), np.sort(b.addresses(other.index))
        ends = np.searchsorted(theirs, mine + a.values.itemsize)
        return bool((ends > np.searchsorted(theirs, mine - b.values.itemsize, "right")).any())


class ChipLedger:
    """The latest read and write of each view by each pipe, in one on-chip memory."""

    def __init__(self) -> None:
        self._latest: dict[tuple[int, bool], dict[Any, Access]] = {}

    def enter(self, access: Access, clock: Clock) -> list[Access]:
        """Records `access`, and returns those that it may collide with."""
        found = []
        for (slot, write), entries in self._latest.items():
            if write or access.write:
                for other in reversed(entries.values()):
                    if other.count <= clock[slot]:
                        break
                    same = slot == access.slot and other.count == access.count
                    if not same and access.overlaps(other):
                        found.append(other)
                        break
        entries = self._latest.setdefault((access.slot, access.write), {})
        key = access.window if access.index is None else object()
        entries.pop(key, None)  # to move it to the end
        entries[key] = access
        return found


class TensorLedger:
    """Every access to one tensor, with a box around each so that few need an exact test."""

    def __init__(self, row_bytes: int) -> None:
        self._row_bytes = max(1, row_bytes)
        self._reads, self._writes = _Boxes(), _Boxes()
        self._unboxed: list[Access] = []  # most tensors are never written, and need no boxes

    def enter(self, access: Access, clock: Clock) -> list[Access]:
        if not access.write and not self._writes.accesses:
            self._unboxed.append(access)
            return []
        while self._unboxed:
            read = self._unboxed.pop()
            self._reads.add(read, self._box(read))
        box, found = self._box(access), {}
        for boxes in (self._writes, self._reads) if access.write else (self._writes,):
            for other in boxes.near(box):
                if other.core.block == access.core.block and (
                    other.count <= clock[other.slot]
                    or (other.slot, other.count) == (access.slot, access.count)
                ):
                    continue
                key = other.core == access.core, other.pipe, other.write
                if key not in found and access.overlaps(other):
                    found[key] = other
        (self._writes if access.write else self._reads).add(access, box)
        return list(found.values())

    def _box(self, access: Access) -> tuple[int, int, int, int]:
        """The first and last bytes, and the same within a row."""
        window, row = access.window, self._row_bytes
        size = window.values.itemsize
        if access.index is not None:
            addresses = window.addresses(access.index)
            if not addresses.size:
                return 0, 0, 0, 0
            columns = addresses % row
            return addresses.min(), addresses.max() + size, columns.min(), columns.max() + size
        left = window.low % row
        steps = zip(window.values.shape, window.values.strides, strict=True)
        right = left + size + sum([(n - 1) * abs(step) for n, step in steps if step % row])
        return window.low, window.high, *((left, right) if right <= row else (0, row))


class _Boxes:
    _PAGE = 256

    def __init__(self) -> None:
        self.accesses: list[Access] = []
        self._edges = np.empty((4, self._PAGE), np.int64)
        self._pages: list[tuple[int, int]] = []  # the first and last bytes of each full page

    def add(self, access: Access, box: tuple[int, ...]) -> None:
        count = len(self.accesses)
        if count == self._edges.shape[1]:
            self._edges = np.concatenate([self._edges, self._edges], axis=1)
        self._edges[:, count] = box
        self.accesses.append(access)
        if (count + 1) % self._PAGE == 0:
            page = self._edges[:, count + 1 - self._PAGE : count + 1]
            self._pages.append((int(page[0].min()), int(page[1].max())))

    def near(self, box: tuple[int, ...]) -> Iterator[Access]:
        """The latest first."""
        if not self.accesses:
            return
        low, high, left, right = box
        pages = (n for n, page in enumerate(self._pages) if page[0] < high and low < page[1])
        first = next(pages, len(self._pages)) * self._PAGE
        edges: Array = self._edges[:, first : len(self.accesses)]
        meets = (edges[0] < high) & (edges[1] > low) & (edges[2] < right) & (edges[3] > left)
        for number in meets.nonzero()[0][::-1].tolist():
            yield self.accesses[first + number]


def hazard(a: Access, b: Access, program: Program) -> Finding:
    """Between two instructions of one core. The later in the text is blamed."""
    first, second = sorted((a, b), key=lambda access: access.position)
    name, other = second.window.view.buffer.name, first.window.view.buffer.name
    it = "it" if name == other else f"`{other}`, at the same address"
    wrapped = (first.site.line or 0) >= (second.site.line or 0)
    earlier = f"the {_STEPS.get(first.pipe, 'instruction')} on line {first.site.line}"
    earlier += ", from an earlier iteration," * wrapped
    if first.pipe == second.pipe:
        message = (
            f"This {_verb(second)}s `{name}` while {earlier} may still be {_doing(first)} {it}. "
            f"Both are on {first.pipe}, which starts an instruction before the last has finished."
        )
        advice = (
            f"Put {program.barrier_syntax.format(pipe=program.spelling(first.pipe))} between them."
        )
    else:
        message = (
            f"{second.pipe} {_verb(second)}s `{name}` here while {earlier} may still be "
            f"{_doing(first)} {it} on {first.pipe}."
        )
        pair = {"source": program.spelling(first.pipe), "target": program.spelling(second.pipe)}
        advice = (
            f"Pipes do not wait for each other. It needs {program.flag_syntax.format(**pair)} "
            f"after line {first.site.line}, and {program.wait_syntax.format(**pair)} before this."
        )
    return second.site.finding("hazard", message, advice, buffer=name, block=second.core.block)


def race(first: Access, second: Access) -> Finding:
    name = second.window.view.buffer.name
    if first.core.block != second.core.block:
        advice = (
            "Blocks run in any order, so each needs a part of its own. Check where each part "
            "starts, and where it stops."
        )
    elif first.core.kind == second.core.kind:
        advice = "Both vector cores run the same code. Give each its own part, by its number."
    else:
        if first.write != second.write and second.write:
            first, second = second, first
        advice = (
            "The core that goes first must set a cross-core flag, on the pipe that does its "
            f"access, and the other must wait for it. Line {first.site.line} runs on {first.pipe}, "
            f"and this one on {second.pipe}."
        )
    message = (
        f"{_who(second, first).capitalize()} {_verb(second)}s elements of `{name}` that "
        f"{_who(first, second)} {_verb(first)}s on line {first.site.line}, and nothing decides "
        "which goes first."
    )
    return second.site.finding("race", message, advice, buffer=name, block=second.core.block)


def repeated(first: Access, second: Access) -> Finding:
    name = second.window.view.buffer.name
    message = (
        f"{_who(second, first).capitalize()} writes the same values to `{name}` as "
        f"{_who(first, second)} does, so the work is done twice."
    )
    advice = "Give each vector core of each block its own part."
    return second.site.finding("repeated-work", message, advice, buffer=name)


def _who(access: Access, other: Access) -> str:
    core = access.core
    return core.name if core.block == other.core.block else f"block {core.block}"


def _verb(access: Access) -> str:
    return "write" if access.write else "read"


def _doing(access: Access) -> str:
    return "writing" if access.write else "reading"
