"""Evaluates expressions over lanes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tilewise.dtypes import is_float
from tilewise.findings import Refusal
from tilewise.sim import arithmetic, ir, taint, warps
from tilewise.sim.cells import Place
from tilewise.sim.lanes import Lanes, both, first_lane
from tilewise.sim.limits import unsupported
from tilewise.sim.memory import Memory
from tilewise.sim.taint import Taint, Value

_MOST_CACHED_PLACES = 512


def _role(op: ir.Op) -> str:
    """Adding to something held on chip is taken as a running sum, which zeros do not harm."""
    addends = {"add": op.args, "fma": op.args[2:]}.get(op.name, ())
    if any(isinstance(a, ir.Element) and a.buffer.storage.scope != "global" for a in addends):
        return "sum" if op.name == "add" else "accumulate"
    return op.name


class Evaluator:
    def __init__(self, memory: Memory, launch: ir.Launch, barrier: Callable[[Lanes], None]) -> None:
        self._memory, self._barrier = memory, barrier
        self._float_exception = False
        self._flushes = launch.flushes_subnormals
        self._thread_vars = frozenset(launch.thread_vars)
        self._mutable = ir.written_storages(launch)

    def value(self, expr: ir.Expr, lanes: Lanes) -> Value:
        match expr:
            case ir.Var():
                return lanes.scope[expr]
            case ir.Const():
                return expr.value, None
            case ir.Op():
                return self._operate(expr, lanes)
            case ir.Element():
                return self.load(expr, lanes)
            case ir.Choose():
                return self._choose(expr, lanes)
            case ir.Vote():
                return self._vote(expr, lanes)
            case ir.Atomic():
                operand = self.value(expr.value, lanes)
                (place,) = self._places_to_write(expr.target, lanes, whole=True)
                return self._memory.update(lanes, expr, place, operand)
            case ir.BeyondSlice():
                data, suspect = self.value(expr.value, lanes)
                beyond = self.value(expr.beyond, lanes)[0]
                if beyond.any():
                    place = self._places(expr.element, lanes)[0][0]
                    marks = self._memory.mark("copy-extent", lanes, expr.element, place, beyond)
                    suspect = taint.merge(suspect, marks)
                return data, suspect
        raise AssertionError(expr)

    def note_float_exception(self, kind: str, flag: int) -> None:
        self._float_exception = True

    def _operate(self, op: ir.Op, lanes: Lanes) -> Value:
        operands = [self.value(arg, lanes) for arg in op.args]
        if self._flushes and op.name not in ("reinterpret", "select"):
            operands = [(arithmetic.flushed(data), suspect) for data, suspect in operands]
        self._float_exception = False
        result = arithmetic.apply(op.name, [data for data, _ in operands], op.dtype)
        exceptional, suspect = self._float_exception, None
        if any(operand[1] is not None for operand in operands):
            suspect = taint.through(_role(op), operands, result)
        if exceptional and is_float(op.dtype):
            suspect = taint.merge(suspect, self._not_finite(op, lanes, operands, result, suspect))
        return result, suspect

    def _not_finite(
        self, op: ir.Op, lanes: Lanes, operands: list[Value], result: Any, suspect: Taint
    ) -> Taint:
        """Marks the lanes at which an infinity or a NaN is born."""
        inputs = [data.astype(np.float64) for data, _ in operands]
        infinite, invalid = np.isinf(result), np.isnan(result)
        for data in inputs:
            infinite, invalid = infinite & np.isfinite(data), invalid & ~np.isnan(data)
        born = np.asarray(infinite | invalid)
        born = np.asarray(both(born if suspect is None else born & (suspect == 0), lanes.mask))
        if not born.any():
            return None
        value, *example = first_lane(born, result.astype(np.float64), *inputs)
        shown = arithmetic.spell(op.name, [f"{number:.6g}" for number in example], op.dtype)
        advice = "Check what this line is given when the inputs are very large, tiny or infinite."
        if op.name.startswith("exp"):
            advice = "Keep the exponent at or below 0, or let the infinity only ever be a divisor."
        finding = self._memory.site.finding("not-finite", f"{shown} gives {value}", advice)
        return born * self._memory.origins.doubtful(finding)

    def decisive(self, expr: ir.Expr, lanes: Lanes, effect: str) -> Any:
        """The value of something that must not be garbage, such as a loop's bound."""
        data, suspect = self.value(expr, lanes)
        self.require_defined(suspect, lanes, effect)
        return data

    def require_defined(self, suspect: Taint, lanes: Lanes, effect: str) -> None:
        if (garbage := taint.undefined_part(taint.only(suspect, lanes.mask))) is not None:
            raise Refusal(self._memory.origins.explain(garbage, effect)[0])

    def load(self, element: ir.Element, lanes: Lanes) -> Value:
        if (known := lanes.loaded.get(element)) is not None:
            return known
        places, suspect = self._places(element, lanes)
        parts = [self._memory.load(lanes, element, place) for place in places]
        data = parts[0][0]
        if len(parts) > 1:
            data = np.stack([part[0] for part in parts], axis=-1).view(element.dtype)[..., 0]
        for _, part_taint in parts:
            suspect = taint.merge(suspect, part_taint)
        value = data.view(element.dtype), suspect
        storage = element.buffer.storage
        if storage not in self._mutable and element.address_vars is not None:
            lanes.loaded[element] = value  # the compiler loads an unchanging element once too
        return value

    def store(self, target: ir.Element, lanes: Lanes, value: Value, literal: bool = False) -> None:
        places = self._places_to_write(target, lanes)
        data, unit = np.asarray(value[0]), target.buffer.storage.unit
        parts = data[..., None].view(unit)
        for number, place in enumerate(places):
            self._memory.store(
                lanes, target, place, (parts[..., number], value[1]), literal=literal
            )

    def within(self, target: ir.Element, lanes: Lanes) -> Any:
        outside = self._places_to_write(target, lanes)[0].outside
        return np.True_ if outside is None else ~outside

    def mark(self, kind: str, target: ir.Element, lanes: Lanes, where: Any) -> Any:
        place = self._places_to_write(target, lanes)[0]
        return self._memory.mark(kind, lanes, target, place, where)

    def in_flight(
        self, target: ir.Element, lanes: Lanes, value: Value, landings: list[Callable[[], None]]
    ) -> Value:
        """`value`, marked as not there yet. The function added to `landings` lifts the mark."""
        cells = self._memory.cells[target.buffer.storage]
        places = self._places_to_write(target, lanes)
        arrived = np.int64(0) if value[1] is None else value[1]

        def land() -> None:
            for place in places if cells.taint is not None else ():
                cells.scatter(np.asarray(cells.taint), place, arrived, lanes.mask)

        landings.append(land)
        return value[0], self._memory.mark("in-flight", lanes, target, places[0], None)

    def _places_to_write(
        self, target: ir.Element, lanes: Lanes, whole: bool = False
    ) -> list[Place]:
        places, suspect = self._places(target, lanes)
        self.require_defined(suspect, lanes, f"it decides where `{target.buffer.name}` is written")
        if whole and target.dtype != target.buffer.storage.unit:
            raise unsupported(self._memory.site, "an atomic on memory viewed as several types")
        return places

    def _places(self, element: ir.Element, lanes: Lanes) -> tuple[list[Place], Taint]:
        """Where the element is, in as many parts as it is wider than its storage's unit."""
        key = self._key(element, lanes)
        if (known := lanes.frame.places.get(key)) is not None:
            return known, None
        buffer = element.buffer
        indices, suspect = [], None
        for index in element.indices:
            data, index_taint = self.value(index, lanes)
            indices.append(data)
            suspect = taint.merge(suspect, index_taint)
        shape = tuple(self.uniform(extent, lanes) for extent in buffer.shape)
        strides = [self.uniform(stride, lanes) for stride in buffer.strides] or [
            int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))
        ]
        parts = buffer.dtype.itemsize // buffer.storage.unit.itemsize
        strides = [stride * parts for stride in strides]
        offset = 0
        if buffer.offset is not None:
            offset = self.value(buffer.offset, lanes)[0] // buffer.storage.unit.itemsize
        places = [
            self._memory.locate(lanes, buffer.storage, shape, indices, strides, offset + part)
            for part in range(parts)
        ]
        if key is not None and len(lanes.frame.places) < _MOST_CACHED_PLACES:
            lanes.frame.places[key] = places
        return places, suspect

    def _key(self, element: ir.Element, lanes: Lanes) -> Any:
        """What identifies an on-chip address that is the same in every block, else None."""
        if element.address_vars is None or element.buffer.storage.scope == "global":
            return None
        key: list[Any] = [element]
        for var in element.address_vars:
            if var not in lanes.frame.variables and var not in self._thread_vars:
                data, suspect = lanes.scope[var]
                if data.ndim or suspect is not None:
                    return None
                key.append(data.item())
        return tuple(key)

    def uniform(self, expr: ir.Expr, lanes: Lanes) -> int:
        data = self.value(expr, lanes)[0]
        if data.size > 1 and data.min() != data.max():
            raise unsupported(self._memory.site, "a shape that differs from block to block")
        return int(data.flat[0])

    def _choose(self, expr: ir.Choose, lanes: Lanes) -> Value:
        condition = self.value(expr.condition, lanes)
        taken = condition[0]
        if condition[1] is None and (taken.all() or not taken.any()):
            return self.value(expr.then if taken.all() else expr.otherwise, lanes)
        operands = [condition]
        for side, mask in ((expr.then, taken), (expr.otherwise, ~taken)):
            narrowed = replace(lanes, mask=both(lanes.mask, mask), loaded=dict(lanes.loaded))
            operands.append(self.value(side, narrowed))
        result = np.where(taken, operands[1][0], operands[2][0])
        return result, taint.through("select", operands, result)

    def _vote(self, vote: ir.Vote, lanes: Lanes) -> Value:
        memory = self._memory
        if warps.is_barrier(vote):
            self._barrier(lanes)
        where = lanes.blocks, lanes.frame.thread, 0
        return warps.evaluate(
            vote,
            [self.value(arg, lanes) for arg in vote.args],
            lanes,
            lambda: memory.origins.undefined("inactive-lane", memory.site, vote.name, (), where),
        )
