"""Loads and stores: what they give, and everything that can be wrong with them."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise.dtypes import Array, bits
from tilewise.findings import Finding, subscript
from tilewise.sim import arithmetic, ir, race_report, taint
from tilewise.sim.cells import Cells, Place
from tilewise.sim.dataflow import Dataflow
from tilewise.sim.lanes import Lanes, Mask, both, first_lane
from tilewise.sim.races import Clock, Kind, Race, Touch, agents
from tilewise.sim.taint import Taint, Value
from tilewise.sim.trace import Access, Trace

_LARGEST_PICTURED_STORE = 4096
_MANY_STORES = 64  # more than the rounds of a top-k, where every thread rightly stores the winner


def _anywhere(mask: Mask) -> bool:
    return mask is not None and bool(mask.any())


class Memory:
    """Every allocation of a run. `site` is the statement that is running."""

    def __init__(self, trace: Trace, site: ir.Site, *, guards_global: bool) -> None:
        self.trace, self.site = trace, site
        self.cells: dict[ir.Storage, Cells] = {}
        self.origins = taint.Origins()
        self.clock = Clock()
        self.launch = 0
        self.dataflow = Dataflow()
        self._repeated_stores: Counter[tuple[ir.Site, int]] = Counter()
        self.before_watched_access: Callable[[Lanes], None] = lambda lanes: None
        self.guards_global = guards_global

    def locate(
        self,
        lanes: Lanes,
        storage: ir.Storage,
        shape: tuple[int, ...],
        indices: list[Any],
        strides: list[int],
        offset: Any,
    ) -> Place:
        cells, thread = self.cells[storage], lanes.frame.thread
        outside: Mask = None
        flat = np.zeros((1,) * thread.ndim, np.int64) + offset
        for index, extent, stride in zip(indices, shape, strides, strict=True):
            if index.min() < 0 or index.max() >= extent:
                beyond = (index < 0) | (index >= extent)
                outside = beyond if outside is None else outside | beyond
                flat = flat + np.where(beyond, 0, index).astype(np.int64) * stride
            else:
                flat = flat + (index if stride == 1 else index.astype(np.int64) * stride)
        flat = flat * 0 if 0 in shape else flat.astype(np.int64, copy=False)
        if np.any(offset) and (beyond := (flat < 0) | (flat >= cells.size)).any():
            outside = beyond if outside is None else outside | beyond
            flat = np.where(beyond, 0, flat)
        if outside is not None and outside.ndim == 0:
            outside = outside.reshape((1,) * thread.ndim)
        slots, foreign = flat, None
        if storage.scope == "local":
            slots = flat * (cells.data.shape[1] // cells.size) + thread
        elif cells.registers is not None:
            slots, foreign = cells.registers.locate(thread, flat)
        return Place(shape, indices, flat, slots, outside, foreign)

    def load(self, lanes: Lanes, element: ir.Element, place: Place) -> Value:
        cells = self.cells[element.buffer.storage]
        active, suspect = self._admit(lanes, element, place, "reads")
        data = cells.gather(cells.data, place)
        if cells.taint is not None:
            suspect = taint.merge(suspect, taint.only(cells.gather(cells.taint, place), active))
        if (unset := cells.unset(place)) is not None and _anywhere(unset := both(unset, active)):
            suspect = taint.merge(suspect, self.mark("uninitialised", lanes, element, place, unset))
        if place.foreign is not None:
            meant = cells.data.take(cells.addresses(place.flat))
            misread = both(place.foreign & (bits(data) != bits(meant)), active)
            if _anywhere(misread):
                suspect = self._replace(suspect, "ownership", lanes, element, place, misread)
        if place.outside is not None:
            padding = cells.storage.padding
            filler = arithmetic.evaluate(padding, {}) if padding else np.int32(0)
            data = np.where(place.outside, arithmetic.cast(filler, data.dtype), data)
        if cells.history is not None:
            self._watch(cells, lanes, element, place, "read", active)
        self._record(lanes, element, place, active, write=False)
        return data, suspect

    def store(
        self,
        lanes: Lanes,
        element: ir.Element,
        place: Place,
        value: Value,
        *,
        literal: bool = False,
    ) -> None:
        cells = self.cells[element.buffer.storage]
        data, suspect = np.asarray(value[0]), taint.merge(value[1], lanes.control)
        active, _ = self._admit(lanes, element, place, "writes")
        if _anywhere(
            stray := place.foreign if place.foreign is None else both(place.foreign, active)
        ):
            if literal:
                # Right when a loop sets every element alike, and wrong when it picks some.
                marks = self.mark("ownership", lanes, element, place, stray)
                effect = "the write lands on another element in that thread's registers"
                finding = self.origins.explain(marks, effect)[0]
                self.trace.report(self.site.finding("stray-write", finding.message, finding.advice))
            else:
                suspect = self._replace(suspect, "ownership", lanes, element, place, stray)
        if cells.history is not None:
            touch = self._watch(cells, lanes, element, place, "write", active, data)
            tallying = place.flat[0].size > 1 and self.site in self.dataflow.tallies
            if tallying and (lost := race_report.lost_in_step(touch, cells.storage.name)):
                self.trace.report(lost)
        if active is None and place.flat[0].size == 1 and cells.storage.scope == "global":
            self._note_repeated_store(lanes)
        distinct = cells.write(place, data, suspect, active)
        if cells.history is not None and not distinct:
            self._check_writers_agree(cells, lanes, element, place, active, data, suspect)
        self._record(lanes, element, place, active, write=True, values=data)

    def _note_repeated_store(self, lanes: Lanes) -> None:
        self._repeated_stores[key := (self.site, self.clock.first_block)] += 1
        if self._repeated_stores[key] == _MANY_STORES and lanes.frame.thread.size > 1:
            message = f"All {lanes.frame.thread.size} threads run every iteration of this line."
            advice = "`range` and T.serial repeat a loop in each thread; T.Parallel shares it out."
            self.trace.report(self.site.finding("repeated-work", message, advice))

    def update(self, lanes: Lanes, atomic: ir.Atomic, place: Place, value: Value) -> Value:
        """An atomic operation, applied in no order that a kernel may rely on."""
        element = atomic.target
        cells = self.cells[element.buffer.storage]
        active, _ = self._admit(lanes, element, place, "updates")
        if cells.storage.scope == "reducer":
            active = both(active, lanes.frame.primary)
        suspect = taint.merge(value[1], lanes.control)
        if atomic.op != "store" and (unset := cells.unset(place)) is not None:
            suspect = taint.merge(suspect, self.mark("uninitialised", lanes, element, place, unset))
        touch = self._watch(cells, lanes, element, place, "atomic", active)
        address, operand = touch.flatten(touch.address()), touch.flatten(value[0])
        table = cells.data.reshape(-1)
        before = _combine(atomic.op, table, address, operand, in_turn=atomic.returns)
        if cells.written is None:
            cells.written = np.zeros(cells.data.shape, bool)
        cells.written.reshape(-1)[address] = True
        if (suspect := taint.only(suspect, active)) is not None:
            suspect = taint.surviving(atomic.op, operand, touch.flatten(suspect), table[address])
        if suspect is not None:
            if cells.taint is None:
                cells.taint = np.zeros(cells.data.shape, np.int64)
            np.maximum.at(cells.taint.reshape(-1), address, suspect)
        self._record(lanes, element, place, active, write=atomic.op != "load")
        result = np.zeros((lanes.blocks.size, *lanes.frame.thread.shape[1:]), table.dtype)
        if not atomic.returns:
            return result, None
        result[np.broadcast_to(True if active is None else active, result.shape)] = before
        return result, None if cells.taint is None else cells.gather(cells.taint, place)

    def mark(
        self, kind: str, lanes: Lanes, element: ir.Element, place: Place, where: Mask
    ) -> Array:
        """A taint of a new origin, on the lanes `where`."""
        cells = self.cells[element.buffer.storage]
        parts = lanes.blocks, lanes.frame.thread, place.flat * math.prod(cells.shape) // cells.size
        marks = self.origins.undefined(kind, self.site, cells.storage.name, cells.shape, parts)
        return marks if where is None else marks * where

    def _replace(
        self,
        suspect: Taint,
        kind: str,
        lanes: Lanes,
        element: ir.Element,
        place: Place,
        where: Mask,
    ) -> Array:
        marks = self.mark(kind, lanes, element, place, where)
        return marks if suspect is None else np.where(marks != 0, marks, suspect)

    def _admit(
        self, lanes: Lanes, element: ir.Element, place: Place, verb: str
    ) -> tuple[Mask, Taint]:
        """The lanes that really touch memory, and the taint of those that read padding."""
        if place.outside is None:
            return lanes.mask, None
        active, strays = both(lanes.mask, ~place.outside), both(lanes.mask, place.outside)
        name, scope = element.buffer.name, element.buffer.storage.scope
        guarded = scope == "global" and self.guards_global
        if guarded and strays is not None:
            self._note_stray_lookup(lanes, element, place, strays, verb)
        if strays is None or not strays.any() or (guarded and verb != "reads"):
            return active, None
        if not guarded:
            advice = (
                f"Nothing guards {scope} memory here, so the GPU would use whatever lies next to "
                "it. An index into a tile counts from 0, whichever block is running."
            )
            rest = f"but `{name}` has shape {place.shape}."
            self.trace.report(
                self._stray("overrun", lanes, name, place, strays, verb, rest, advice)
            )
            return active, None
        advice = (
            "Zeros are harmless in a sum, but not in a max, a min or under exp. Replace them: "
            "T.if_then_else(index < size, value, a value that changes nothing), where `index` is "
            "the one into the tensor, not into the tile."
        )
        rest, suspect = f"outside the tensor's shape {place.shape}. That gives 0", None
        # An origin for each axis: rows past the end are usually dropped, and columns are not.
        for axis, (index, extent) in enumerate(zip(place.indices, place.shape, strict=True)):
            beyond = strays & ((index < 0) | (index >= extent))
            if beyond.any():
                example = self._stray("padding", lanes, name, place, beyond, verb, rest, advice)
                suspect = taint.merge(suspect, beyond * self.origins.doubtful(example, axis))
                strays = strays & ~beyond
        return active, suspect

    def _note_stray_lookup(
        self, lanes: Lanes, element: ir.Element, place: Place, strays: Array, verb: str
    ) -> None:
        """A ragged tile passes the end by design, and -1 is a common mark. A table does not."""
        for expr, index, extent in zip(element.indices, place.indices, place.shape, strict=True):
            table = self.dataflow.table_of(expr)
            if table and extent and (beyond := strays & (index >= extent)).any():
                name = element.buffer.name
                rest = f"which is past the end of its shape {place.shape}."
                advice = (
                    f"That index comes from `{table}`. Either whatever fills `{table}` counts too "
                    f"far, or `{name}` is too small."
                )
                self.trace.report(
                    self._stray("stray-lookup", lanes, name, place, beyond, verb, rest, advice)
                )

    def _stray(
        self, kind: str, lanes: Lanes, name: str, place: Place, where: Array, *words: str
    ) -> Finding:
        verb, rest, advice = words
        block, thread, *index = first_lane(where, lanes.blocks, lanes.frame.thread, *place.indices)
        message = f"Block {block}, thread {thread} {verb} {subscript(name, tuple(index))}, {rest}"
        return self.site.finding(
            kind, message, advice, buffer=name, block=block, thread=thread, index=tuple(index)
        )

    def _watch(
        self,
        cells: Cells,
        lanes: Lanes,
        element: ir.Element,
        place: Place,
        kind: Kind,
        active: Mask,
        data: Array | None = None,
    ) -> Touch:
        if cells.history is not None:
            self.before_watched_access(lanes)
        clock = self.clock
        touch = Touch(
            kind,
            self.site,
            lambda: cells.addresses(place.slots),
            lanes.blocks,
            lanes.frame.thread,
            active,
            clock.now,
            clock.first_block,
            clock.block_barrier,
        )
        if cells.history is None:
            return touch
        if data is None:
            race = cells.history.conflict(touch)
        else:
            race = cells.history.conflict(
                touch,
                changes=lambda: bits(cells.gather(cells.data, place)) != bits(data),
                ignore_writes=_first_write(cells, place, active),
                unanimous=all(a is None or a[:1].size == 1 for a in (place.slots, active))
                and (data.ndim == 0 or data[:1].size == 1),
            )
        if race is not None:
            self._report_race(cells, race, kind)
        cells.history.add(touch)
        return touch

    def _check_writers_agree(
        self,
        cells: Cells,
        lanes: Lanes,
        element: ir.Element,
        place: Place,
        active: Mask,
        data: Array,
        suspect: Taint,
    ) -> None:
        lost = both(bits(cells.gather(cells.data, place)) != bits(data), active)
        if not _anywhere(lost):
            return
        address, agent, running, lost, data = np.broadcast_arrays(
            cells.addresses(place.slots),
            agents(lanes.blocks, lanes.frame.thread),
            np.True_ if active is None else active,
            np.asarray(lost),
            data,
        )
        winner = np.zeros(cells.data.size, np.int32)
        winner[address[running & ~lost]] = agent[running & ~lost]
        rivals = lost & (winner[address] != agent)
        if not rivals.any():
            return
        if (cause := taint.undefined_part(taint.only(suspect, rivals))) is not None:
            # The threads disagree because the values are garbage: that is the fault to name.
            cells.write(place, cells.gather(cells.data, place), cause, cause != 0)
            return
        loser, other = first_lane(rivals, agent, winner[address])
        self._report_race(cells, Race(address[rivals], loser, other, "write", self.site), "write")

    def _report_race(self, cells: Cells, race: Race, kind: Kind) -> None:
        if cells.raced is None:
            cells.raced = np.zeros(cells.data.size, bool)
        cells.raced[race.addresses] = True
        key = "race", self.site.line, cells.storage.name
        if race.other_site == self.site:  # no barrier mends this one, so it is the one to name
            self.trace.withdraw(*key, unless=race_report.SAME_LINE)
        if key not in self.trace.findings:
            self.trace.report(race_report.describe(race, kind, self.site, cells, self.dataflow))

    def _record(
        self,
        lanes: Lanes,
        element: ir.Element,
        place: Place,
        active: Mask,
        *,
        write: bool,
        values: Array | None = None,
    ) -> None:
        storage = element.buffer.storage
        if storage.scope == "local":
            return
        if storage.scope == "global":
            moved = _distinct_lanes(place.flat, active, lanes.blocks.size) * storage.unit.itemsize
            self.trace.global_bytes[self.site, storage, write] += moved
        if self.trace.wants(self.site, element, write, place.flat.size):
            small = values is not None and values.size <= _LARGEST_PICTURED_STORE
            self.trace.accesses.append(
                Access(
                    self.clock.now,
                    self.launch,
                    self.site,
                    element,
                    write,
                    place.flat,
                    active,
                    lanes.blocks,
                    lanes.frame,
                    values if small else None,
                )
            )


def _first_write(cells: Cells, place: Place, active: Mask) -> bool:
    if cells.storage.scope != "global":
        return False
    return cells.written is None or not _anywhere(both(cells.gather(cells.written, place), active))


def _distinct_lanes(flat: Array, active: Mask, blocks: int) -> int:
    """Active lanes, counting once those of a block that plainly share an address."""
    lanes = blocks * flat[0].size
    if active is None:
        return lanes
    shared_axes = tuple(axis for axis in range(1, flat.ndim) if flat.shape[axis] == 1)
    active = np.asarray(active.any(axis=shared_axes, keepdims=True))
    return int(np.count_nonzero(active)) * lanes // active.size


def _combine(op: str, table: Array, address: Array, operand: Array, *, in_turn: bool) -> Array:
    """Applies the updates. With `in_turn`, returns the value that each one met."""
    before = table[address]
    if op == "store":
        table[address] = operand
    elif op != "load" and not in_turn:
        arithmetic.COMBINERS[op].at(table, address, operand)
    elif op != "load":
        # Shuffled, so that a kernel that counts on the order of its threads shows it.
        order = np.lexsort((np.random.default_rng(0).permutation(address.size), address))
        for group in (
            np.split(order, np.flatnonzero(np.diff(address[order])) + 1) if order.size else ()
        ):
            history = np.concatenate([before[group[:1]], operand[group]])
            history = arithmetic.COMBINERS[op].accumulate(history, dtype=table.dtype)
            before[group], table[address[group[0]]] = history[:-1], history[-1]
    return before
