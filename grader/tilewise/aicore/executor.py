"""Performs one instruction's work. Every read and write passes through here, and is checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewise.aicore import operations, ordering, rules, timing
from tilewise.aicore import program as p
from tilewise.aicore.lanes import Lane
from tilewise.aicore.memory import Memory, Origins, Window
from tilewise.aicore.ordering import Access, ChipLedger, TensorLedger
from tilewise.aicore.program import Buffer, Program, View
from tilewise.aicore.result import Run, Span
from tilewise.dtypes import Array, bits
from tilewise.findings import Finding, Refusal
from tilewise.sim.ir import Site

_MOST_CHECKED = 2**14


class Executor:
    """It is the `Port` of the instruction that it is performing."""

    def __init__(self, program: Program, run: Run, tensors: dict[Buffer, Memory]) -> None:
        self._program, self._run, self._tensors = program, run, tensors
        self._in_order = program.chip.in_order | program.in_order
        self.origins = Origins()
        self.last_store: dict[Buffer, Site] = {}
        self.raced: dict[Buffer, Array] = {}
        self._on_chip: dict[tuple[Any, ...], Memory] = {}
        self._ledgers: dict[Memory, ChipLedger | TensorLedger] = {
            memory: TensorLedger(buffer.dtype.itemsize * (buffer.shape or (1,))[-1])
            for buffer, memory in tensors.items()
        }
        self._checked: set[tuple[Any, ...]] = set()

    def begin_block(self, lanes: Sequence[Lane]) -> None:
        self._lanes = {lane.slot: lane for lane in lanes}
        for memory in self._on_chip.values():
            memory.forget()
            self._ledgers[memory] = ChipLedger()

    def perform(self, work: p.Work, lane: Lane, position: int) -> tuple[Span, Any]:
        self._work, self._lane, self._position = work, lane, position
        self._windows: dict[View, Window] = {}
        self._accesses: list[Access] = []
        self._reads: list[tuple[View, Any]] = []
        self._touched = 0
        self._unchanged = True
        lane.count += 1
        label, cycles, flops, loaded = self._compute(work, lane)
        self._order(lane)
        if isinstance(work, p.Load):
            lane.clock = lane.knowing(lane.slot - 1, lane.count)
        start = lane.time
        lane.time += cycles
        self._run.busy[lane.pipe] += cycles
        if flops:
            self._run.flops[work.site] += flops
        span = Span(lane.core, lane.pipe, "work", start, lane.time, work.site, label)
        if self._accesses and self._accesses[-1].write:
            view = self._accesses[-1].window.view
            span = Span(*span[:7], view.buffer.name, view.offset * view.dtype.itemsize)
        return span, loaded

    def _compute(self, work: p.Work, lane: Lane) -> tuple[str, int, int, Any]:
        """The instruction's name, cycles and FLOPs, and the value if it loads one."""
        chip, pipe = self._program.chip, lane.pipe
        if isinstance(work, p.Copy | p.Cast) and work.warning is not None:
            self._run.report(work.warning)
        match work:
            case p.Copy():
                rules.check_copy(work, self._program)
                operations.copy(work, self)
                name = f"{work.source.buffer.space}→{work.target.buffer.space}"
                return name, timing.streaming(pipe, work.source.nbytes), 0, None
            case p.Elementwise():
                views = [source for source in work.sources if isinstance(source, View)]
                if self._is_new(work.op, work.target, *views):
                    rules.check_elementwise(work, chip)
                flops = operations.elementwise(work, self)
                name = work.op if work.op != "copy" else "broadcast" if views else "fill"
                return name, timing.streaming(pipe, work.target.nbytes, work.op), flops, None
            case p.Cast():
                if self._is_new("cast", work.rounding, work.target, work.source):
                    rules.check_cast(work, chip)
                operations.cast(work, self)
                wider = max(work.source.nbytes, work.target.nbytes)
                return "cast", timing.streaming(pipe, wider), 0, None
            case p.Reduce():
                if self._is_new("reduce", work.axis, work.target, work.source):
                    rules.check_reduce(work, chip)
                flops = operations.reduce_axis(work, self)
                return f"reduce {work.op}", timing.streaming(pipe, work.source.nbytes), flops, None
            case p.Matmul():
                if self._is_new("matmul", work.target, work.a, work.b):
                    rules.check_matmul(work, chip)
                (m, k), n = work.a.shape, work.b.shape[1]
                cycles = timing.product(m, n, k * work.a.dtype.itemsize)
                return "matmul", cycles, operations.matmul(work, self), None
            case p.Load():
                value = self.read(work.source).flat[0]
                if (garbage := self.garbage(work.source)) is not None:
                    self._order(lane)
                    raise Refusal(self.origins.explain(garbage.max(), "a scalar is read from it"))
                return "load", timing.streaming(pipe, 1), 0, value
            case p.Store():
                value = operations.number(work.value, work.target.dtype)
                self.write(work.target, value, garbage=None)
                return "store", timing.streaming(pipe, 1), 0, None
            case p.Custom():
                work.run(self)
                cycles = work.cycles or timing.streaming(pipe, self._touched)
                return work.label, cycles, work.flops, None

    def _is_new(self, *key: Any) -> bool:
        if key in self._checked:
            return False
        if len(self._checked) < _MOST_CHECKED:
            self._checked.add(key)
        return True

    def read(self, view: View, index: Any = None) -> Array:
        window = self._window(view)
        values = window.values if index is None else np.asarray(window.values[index])
        self._note(window, index, values.nbytes, write=False)
        self._reads.append((view, index))
        return values.copy() if isinstance(self._work, p.Custom) else values

    def garbage(self, view: View, index: Any = None) -> Array | None:
        marks = self._window(view).garbage(index)
        return None if marks is None else self.origins.name(marks, self._work.site, view.buffer)

    def write(self, view: View, values: Any, index: Any = None, garbage: Any = ...) -> None:
        if garbage is ...:
            found = [marks for read in self._reads if (marks := self.garbage(*read)) is not None]
            garbage = np.array(max(marks.max() for marks in found)) if found else None
        window, where = self._window(view), ... if index is None else index
        old = np.asarray(window.values[where])
        if (written := window.memory.written) is not None:
            self.last_store[view.buffer] = self._work.site
            again = np.asarray(window.over(written)[where]) != 0
            if again.any():
                new = np.broadcast_to(np.asarray(values).astype(view.dtype), old.shape)
                self._unchanged &= bool((bits(old) == bits(new))[again].all())
        window.put(values, garbage, index)
        self._note(window, index, old.nbytes, write=True)

    def mark(self, finding: Finding) -> int:
        return self.origins.mark(finding)

    def report(self, finding: Finding) -> None:
        self._run.report(finding)

    def _window(self, view: View) -> Window:
        if (window := self._windows.get(view)) is None:
            window = self._windows[view] = self._memory(view).window(view, self._work.site)
        return window

    def _memory(self, view: View) -> Memory:
        buffer, core, work = view.buffer, self._lane.core, self._work
        if buffer.space == "GM":
            return self._tensors[buffer]
        if isinstance(work, p.Copy) and buffer is work.target.buffer:
            ends = work.source.buffer.space, buffer.space
            if ends == ("L0C", "UB"):
                core = p.Core(core.block, "vector", work.vid)
            elif ends == ("UB", "L1"):
                core = p.Core(core.block, "cube")
        aliasing = self._program.aliasing
        key = core.kind, core.vid, buffer.space if aliasing else buffer
        if (memory := self._on_chip.get(key)) is None:
            rules.require_memory(work.site, core, buffer)
            size = self._run.used(buffer.space) if aliasing else buffer.nbytes
            memory = Memory(np.full(size, 0xFF, np.uint8), 0 if aliasing else buffer.address)
            self._on_chip[key], self._ledgers[memory] = memory, ChipLedger()
        return memory

    def _note(self, window: Window, index: Any, nbytes: int, *, write: bool) -> None:
        work, lane, buffer = self._work, self._lane, window.view.buffer
        atomic = isinstance(work, p.Copy) and work.accumulate and buffer.space == "GM"
        if atomic and not write:
            return
        self._touched += nbytes
        if buffer.space == "GM":
            self._run.global_bytes[work.site, buffer, write] += nbytes
        slot = lane.slot - isinstance(work, p.Load)
        where = work.site, lane.core, lane.pipe, slot, lane.count, self._position
        self._accesses.append(Access(window, index, write, atomic, *where))

    def _order(self, lane: Lane) -> None:
        """Enters the instruction's accesses, and deals with each that is not in order."""
        in_order = lane.pipe in self._in_order
        clock = lane.knowing(lane.slot, lane.count) if in_order else lane.clock
        clashes = [
            (other, access)
            for access in self._accesses
            for other in self._ledgers[access.window.memory].enter(access, clock)
        ]
        # The nearest is reported: ordering that one usually orders those before it too.
        for other, access in sorted(clashes, key=lambda clash: -clash[0].position):
            if other.core != access.core:
                self._between_cores(other, access)
            elif self._program.auto_sync:
                lane.receive(self._lanes.get(other.slot, lane).finished())
            elif other.count > lane.clock[other.slot]:
                self._run.report(ordering.hazard(other, access, self._program))
                # Going on as if it were mended, so that one missing flag is one finding.
                lane.clock = lane.knowing(other.slot, other.count)

    def _between_cores(self, other: Access, access: Access) -> None:
        window = access.window
        in_gm = window.memory.written is not None
        if in_gm and other.write and access.write and self._unchanged:
            self._run.report(ordering.repeated(other, access))
            return
        self._run.report(ordering.race(other, access))
        if in_gm and other.write and access.write:
            buffer = window.view.buffer
            if buffer not in self.raced:
                self.raced[buffer] = np.zeros_like(window.memory.data)
            window.over(self.raced[buffer])[... if access.index is None else access.index] = 1
