"""Runs SIMT regions on the GPU simulator, with the AI core model's UB and GM as its memory."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tilewise.aicore.program import Buffer, Port, View
from tilewise.dsl.mainline_simt import AllReduce, FirstReplica, Region
from tilewise.dtypes import Array
from tilewise.findings import Finding, Refusal
from tilewise.sim import arithmetic, ir, limits, taint
from tilewise.sim.cells import Cells, Place, Registers, units
from tilewise.sim.lanes import Frame, Lanes, Mask, both
from tilewise.sim.machine import _coordinates
from tilewise.sim.memory import Memory
from tilewise.sim.races import History
from tilewise.sim.scheduling import across_rows
from tilewise.sim.signature import shape_of
from tilewise.sim.statements import Interpreter
from tilewise.sim.trace import Trace

# The model of a region's time: a start, and then a cycle for each so many loads or stores.
_START_CYCLES, _GM_LATENCY = 40, 200
_LANES_A_CYCLE = {"global": 8, "shared": 64}
_REGISTER_LANES_A_CYCLE = 128
_STYLE_REMARKS = ("repeated-work", "split-accumulator", "stray-write")
_TERMS = {"shared memory": "UB", "a GPU": "an NPU", "the GPU": "the NPU"}
_UB_ADVICE = (
    "UB starts as garbage, not zeros, and a copy stops at the edge of its tensor. Is the tile "
    "copied in at all? If so, choose with T.if_then_else past the edge: garbage times 0 may be NaN."
)


def reworded(finding: Finding) -> Finding:
    """The GPU simulator's finding, in an NPU's terms."""

    def translated(text: str) -> str:
        return re.sub("|".join(_TERMS), lambda match: _TERMS[match[0]], text)

    return replace(finding, message=translated(finding.message), advice=translated(finding.advice))


class Garbage:
    """Exchanges the simulator's taints for the model's marks, so that a value keeps its origin
    from one region to the next, and is reported only if it reaches GM."""

    def __init__(self) -> None:
        self.origins = taint.Origins()
        self._marks: dict[int, int] = {}  # by origin
        self._taints: dict[int, int] = {}  # by mark

    def mark(self, finding: Finding, port: Port) -> int:
        """A mark for garbage that arises outside any region."""
        mark = port.mark(finding)
        if mark not in self._taints:
            site, nowhere = ir.Site(0, finding.file, finding.line), np.zeros((), np.int64)
            lanes = nowhere, nowhere, 0
            code = self.origins.undefined("uninitialised", site, str(finding.buffer), (1,), lanes)
            self._taints[mark], self._marks[int(code) // taint.UNDEFINED] = int(code), mark
        return mark

    def taints(self, marks: Array) -> Array:
        """0 for the model's own marks, which stand for memory that was never written."""
        distinct, places = np.unique(marks, return_inverse=True)
        return np.array([self._taints.get(int(mark), 0) for mark in distinct], np.int64)[places]

    def marks(self, taints: Array, port: Port, tiles: set[str]) -> Array:
        origins, firsts, places = np.unique(taints // taint.UNDEFINED, True, True)
        for origin, example in zip(origins.tolist(), taints[firsts], strict=True):
            if origin and origin not in self._marks:
                self._marks[origin] = port.mark(self._finding(example, tiles))
                self._taints[self._marks[origin]] = int(example)
        marks = [self._marks.get(origin, 0) for origin in origins.tolist()]
        return np.array(marks, np.uint8)[places]

    def _finding(self, example: np.int64, tiles: set[str]) -> Finding:
        found = reworded(self.origins.explain(np.array([example]), "")[0])
        # The example is the first of its origin, and may not be the one that goes on to matter.
        message = re.sub(r"^`(\w+)\[.*?\]`", r"Part of `\1`", found.message)
        message = re.sub(r"( \(block.*\))?, and \.$", "", message)
        unset_tile = found.kind == "uninitialised" and found.buffer in tiles
        advice = _UB_ADVICE if unset_tile else found.advice
        return Finding(found.kind, message, found.line, found.file, advice, found.buffer)


class _Window:
    """One of the model's buffers. Elements are fetched when first read and written back at the
    end, so that the model sees exactly which ones the region touched."""

    def __init__(self, storage: ir.Storage, shape: tuple[int, ...], buffer: Buffer) -> None:
        size = buffer.nbytes // storage.unit.itemsize
        self._view = View(buffer, storage.unit, 0, (size,), (1,))
        self.cells = Cells(storage, shape, np.zeros((1, size or 1), storage.unit), defined=False)
        self.cells.written = np.zeros((1, size or 1), bool)
        self._present = np.zeros(size or 1, bool)
        self._changed: list[Array] = []

    def fetch(self, touched: Array, port: Port, garbage: Garbage) -> None:
        if not (absent := touched[~self._present[touched]]).size:
            return
        cells = self.cells
        assert cells.written is not None
        self._present[absent] = cells.written[0, absent] = True
        cells.data[0, absent] = port.read(self._view, absent)
        if (marks := port.garbage(self._view, absent)) is not None and marks.any():
            relayed = garbage.taints(marks)
            cells.written[0, absent] = (marks == 0) | (relayed != 0)
            if relayed.any():
                if cells.taint is None:
                    cells.taint = np.zeros(cells.data.shape, np.int64)
                cells.taint[0, absent] = relayed

    def note_write(self, touched: Array) -> None:
        if touched.size:
            self._present[touched] = True
            self._changed.append(touched)

    def write_back(self, port: Port, garbage: Garbage, tiles: set[str]) -> None:
        if not self._changed:
            return
        changed, cells = np.unique(np.concatenate(self._changed)), self.cells
        taints = None if cells.taint is None else taint.undefined_part(cells.taint[0, changed])
        marks = None if taints is None else garbage.marks(taints, port, tiles)
        first = int(changed[0])  # so that the pictures can tell a buffer's versions apart
        onward = self._view.box((first,), (self._view.size - first,))
        port.write(onward, cells.data[0, changed], changed - first, marks)


def _touched(lanes: Lanes, place: Place) -> Array:
    active = both(lanes.mask, None if place.outside is None else ~place.outside)
    if active is None:
        return place.flat.ravel()
    flat, active = np.broadcast_arrays(place.flat, active)
    return flat[active]


class _Memory(Memory):
    port: Port

    def __init__(self, site: ir.Site, garbage: Garbage, *, guards_global: bool) -> None:
        super().__init__(Trace(), site, guards_global=guards_global)
        self.origins, self._garbage = garbage.origins, garbage
        self.windows: dict[ir.Storage, _Window] = {}
        self.cycles = 0

    def load(self, lanes: Lanes, element: ir.Element, place: Place) -> taint.Value:
        if window := self.windows.get(element.buffer.storage):
            window.fetch(_touched(lanes, place), self.port, self._garbage)
        return super().load(lanes, element, place)

    def store(
        self, lanes: Lanes, element: ir.Element, place: Place, value: taint.Value, **how: bool
    ) -> None:
        if window := self.windows.get(element.buffer.storage):
            window.note_write(_touched(lanes, place))
        super().store(lanes, element, place, value, **how)

    def update(
        self, lanes: Lanes, atomic: ir.Atomic, place: Place, value: taint.Value
    ) -> taint.Value:
        if window := self.windows.get(atomic.target.buffer.storage):
            window.fetch(touched := _touched(lanes, place), self.port, self._garbage)
            window.note_write(touched)
        return super().update(lanes, atomic, place, value)

    def _record(
        self, lanes: Lanes, element: ir.Element, place: Place, active: Mask, **_: Any
    ) -> None:
        scope = element.buffer.storage.scope
        rate = _LANES_A_CYCLE.get(scope, _REGISTER_LANES_A_CYCLE)
        self.cycles += math.ceil(lanes.count(active) / rate) + _GM_LATENCY * (scope == "global")


class _Interpreter(Interpreter):
    def __init__(self, region: Region, memory: Memory) -> None:
        super().__init__(region.launch, memory, region.facts, limits.SECONDS)
        handlers: dict[type, Callable[[Any, Lanes], Any]] = {
            FirstReplica: self._first_replica,
            AllReduce: self._all_reduce,
        }
        self._handlers |= handlers

    def _first_replica(self, statement: FirstReplica, lanes: Lanes) -> None:
        self._run(statement.body, replace(lanes, mask=both(lanes.mask, lanes.frame.primary)))

    def _all_reduce(self, statement: AllReduce, lanes: Lanes) -> None:
        cells = self._memory.cells[statement.storage]
        if cells.registers is None or lanes.mask is not None:
            raise limits.unsupported(statement.site, "this use of a reducer")
        thread = cells.registers.layout.thread.reshape(-1, cells.size)
        held, dtype = slice(thread.size), cells.data.dtype
        for width, stride in statement.steps:
            group = (thread // width * stride + thread % stride) * cells.size + np.arange(
                cells.size
            )
            totals = np.full(group.max() + 1, arithmetic.identity(statement.op, dtype), dtype)
            arithmetic.COMBINERS[statement.op].at(totals, group.ravel(), cells.data[0, held])
            cells.data[0, held] = totals[group.ravel()]
            if cells.taint is not None:
                worst = np.zeros(totals.size, np.int64)
                np.maximum.at(worst, group.ravel(), cells.taint[0, held])
                cells.taint[0, held] = worst[group.ravel()]


class Threads:
    """The threads of one region. Each call of `run` is one launch of them, in one block."""

    def __init__(
        self,
        region: Region,
        buffers: Mapping[ir.Storage, Buffer],
        garbage: Garbage,
        *,
        guards_global: bool,
    ) -> None:
        self._region, self._buffers, self._garbage = region, buffers, garbage
        launch = region.launch
        self._memory = _Memory(launch.site, garbage, guards_global=guards_global)
        self._interpreter = _Interpreter(region, self._memory)
        self._frame = Frame(np.arange(math.prod(launch.threads), dtype=np.int32)[None])
        self._storages = list(ir.storages(launch))
        self._written = ir.written_storages(launch)
        self._registers = {
            storage: Registers(across_rows(layout, launch), self._frame.thread.size)
            for storage in self._storages
            if storage.scope == "fragment"
            and (layout := region.facts.fragments.get(storage.site.id)) is not None
        }

    def run(self, port: Port, block: int, inputs: Mapping[ir.Var, Any]) -> tuple[int, int]:
        """Returns the FLOPs and the modelled cycles."""
        memory, launch = self._memory, self._region.launch
        values = {var: var.dtype.type(value) for var, value in inputs.items()}
        memory.port, memory.trace, memory.cycles = port, Trace(), _START_CYCLES
        memory.clock.begin_batch(block, 1, self._frame.thread.size)
        for storage in self._storages:
            memory.cells[storage] = self._allocate(storage, shape_of(storage.shape, values))
        values |= _coordinates(launch.thread_vars, self._frame.thread, launch.threads)
        scope: dict[ir.Var, taint.Value] = {var: (value, None) for var, value in values.items()}
        try:
            self._interpreter.run_batch(Lanes(self._frame, np.array([[block]]), scope))
        except Refusal as refusal:
            raise Refusal(reworded(refusal.finding)) from None
        finally:
            for finding in memory.trace.findings.values():
                if finding.kind not in _STYLE_REMARKS:
                    port.report(reworded(finding))
        tiles = {storage.name for storage in self._buffers if storage.scope == "shared"}
        for window in memory.windows.values():
            window.write_back(port, self._garbage, tiles)
        return memory.trace.flops.total(), memory.cycles

    def _allocate(self, storage: ir.Storage, shape: tuple[int, ...]) -> Cells:
        memory = self._memory
        if storage in self._buffers:
            memory.windows[storage] = _Window(storage, shape, self._buffers[storage])
            cells = memory.windows[storage].cells
            if storage in self._written:
                cells.history = History(cells.data.size, memory.clock)
            return cells
        size, registers = max(1, units(storage, shape)), self._registers.get(storage)
        slots = size * self._frame.thread.size if storage.scope == "local" else size
        slots = registers.slot_count if registers else slots
        if slots > limits.TILE_ELEMENTS:
            what = f"`{storage.name}` has {slots:,} elements in each block"
            raise limits.too_large(storage.site, what, limits.TILE_ELEMENTS)
        cells = Cells.new(storage, shape, 1, slots)
        cells.size, cells.registers = size, registers
        return cells
