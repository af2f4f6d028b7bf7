"""Runs the statements of one launch. Threads that branch apart are masked, as on the hardware."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from tilewise.dtypes import Array
from tilewise.findings import Refusal
from tilewise.sim import arithmetic, ir, limits, taint
from tilewise.sim.barriers import Barriers
from tilewise.sim.collectives import Collectives
from tilewise.sim.dataflow import Dataflow, repeated_update
from tilewise.sim.endless import CycleWatch
from tilewise.sim.evaluator import Evaluator
from tilewise.sim.facts import Facts
from tilewise.sim.lanes import Lanes, Mask, both, first_lane
from tilewise.sim.memory import Memory
from tilewise.sim.scheduling import Scheduler, needs_steps

_flops = lru_cache(maxsize=4096)(arithmetic.flops)


@dataclass
class _Exits:
    """The lanes that have jumped out, and so sit out the statements that follow."""

    continued: Mask = None
    broken: Mask = None
    returned: Mask = None
    count: int = 0

    def remove_from(self, mask: Mask) -> Mask:
        for gone in (self.continued, self.broken, self.returned):
            if gone is not None:
                mask = both(mask, ~gone)
        return mask


def _either(a: Mask, b: Array) -> Array:
    return b if a is None else a | b


def _narrowed(lanes: Lanes, condition: Any) -> Lanes | None:
    """The lanes for which `condition` holds, or None if there are none."""
    mask = lanes.mask if condition.all() else both(lanes.mask, condition)
    if mask is not None and not mask.any():
        return None
    return Lanes(lanes.frame, lanes.blocks, lanes.scope, mask, lanes.control, dict(lanes.loaded))


class Interpreter:
    def __init__(
        self, launch: ir.Launch, memory: Memory, facts: Facts, seconds_left: float
    ) -> None:
        self._launch, self._memory = launch, memory
        self._deadline = time.monotonic() + seconds_left
        self._barriers = Barriers(memory, facts, launch)
        self._evaluator = Evaluator(memory, launch, self._barriers.wait)
        self._scheduler = Scheduler(launch, facts, memory.cells)
        collectives = Collectives(memory, self._evaluator, self._scheduler)
        memory.dataflow = Dataflow(launch)
        memory.before_watched_access = self._barriers.infer
        self._exits = _Exits()
        self._copies_in_flight: list[Callable[[], None]] = []
        self._handlers: dict[type, Callable[[Any, Lanes], Any]] = {
            ir.Store: self._store,
            ir.Bind: self._bind,
            ir.Effect: self._effect,
            ir.Require: self._require,
            ir.If: self._if,
            ir.Serial: self._serial,
            ir.While: self._while,
            ir.Jump: self._jump,
            ir.Parallel: self._parallel,
            ir.Barrier: self._barrier,
            ir.AwaitCopies: self._await_copies,
            ir.Reduce: collectives.reduce,
            ir.Scan: collectives.scan,
            ir.Gemm: collectives.gemm,
        }

    def run_batch(self, lanes: Lanes) -> None:
        self._exits, self._copies_in_flight = _Exits(), []
        with np.errstate(all="call", under="ignore", call=self._evaluator.note_float_exception):
            self._run(self._launch.body, lanes)

    def _run(self, body: ir.Body, lanes: Lanes) -> None:
        for statement in body:
            self._begin(statement)
            jumps = self._exits.count
            self._handlers[type(statement)](statement, lanes)
            if self._exits.count != jumps:
                lanes = replace(lanes, mask=self._exits.remove_from(lanes.mask))
                if lanes.mask is not None and not lanes.mask.any():
                    return

    def _begin(self, statement: ir.Stmt) -> None:
        self._memory.site = statement.site
        self._memory.clock.now += 1
        if time.monotonic() > self._deadline:
            raise Refusal(
                statement.site.finding(
                    "limit",
                    "The kernel was still running here when the simulator's time ran out.",
                    "Look for a loop that does far more work than it should, or a smaller input.",
                )
            )

    def _value(self, expr: ir.Expr, lanes: Lanes) -> taint.Value:
        if flops := _flops(expr):
            work = lanes.count(both(lanes.mask, lanes.frame.primary))
            self._memory.trace.flops[self._memory.site] += flops * work
        return self._evaluator.value(expr, lanes)

    def _store(self, statement: ir.Store, lanes: Lanes) -> None:
        if statement.leaves_shared_memory and self._memory.guards_global:
            # The guard goes round the whole statement, so a store that is dropped reads nothing.
            if (kept := _narrowed(lanes, self._evaluator.within(statement.target, lanes))) is None:
                return
            lanes = kept
        value = self._value(statement.value, lanes)
        if (skipped := self._scheduler.threads_that_skip(statement, lanes)) is not None:
            marks = self._evaluator.mark("miscompiled", statement.target, lanes, skipped)
            value = value[0], taint.merge(value[1], marks)
        if statement.asynchronous:
            value = self._evaluator.in_flight(
                statement.target, lanes, value, self._copies_in_flight
            )
        self._evaluator.store(statement.target, lanes, value, literal=value[0].ndim == 0)

    def _await_copies(self, statement: ir.AwaitCopies, lanes: Lanes) -> None:
        while len(self._copies_in_flight) > statement.allowed:
            self._copies_in_flight.pop(0)()

    def _bind(self, statement: ir.Bind, lanes: Lanes) -> None:
        lanes.scope[statement.var] = self._value(statement.value, lanes)

    def _effect(self, statement: ir.Effect, lanes: Lanes) -> None:
        self._value(statement.value, lanes)

    def _require(self, statement: ir.Require, lanes: Lanes) -> None:
        holds = self._evaluator.value(statement.condition, lanes)[0].astype(bool)
        if (failing := _narrowed(lanes, ~holds)) is not None:
            where = np.True_ if failing.mask is None else failing.mask
            block, thread = first_lane(np.asarray(where), lanes.blocks, lanes.frame.thread)
            message = f"{statement.what} is false in block {block}, thread {thread}."
            raise Refusal(statement.site.finding("assertion", message, block=block, thread=thread))

    def _if(self, statement: ir.If, lanes: Lanes) -> None:
        taken, suspect = self._value(statement.condition, lanes)
        skipped = ~taken
        if suspect is not None:
            # Garbage could have gone either way, so it taints what either branch would write.
            unknown = suspect >= taint.UNDEFINED
            taken, skipped = taken | unknown, skipped | unknown
        for body, condition in ((statement.then, taken), (statement.otherwise, skipped)):
            if body and (branch := _narrowed(lanes, condition)) is not None:
                branch.control = taint.merge(lanes.control, suspect)
                self._run(body, branch)

    def _jump(self, statement: ir.Jump, lanes: Lanes) -> None:
        self._evaluator.require_defined(lanes.control, lanes, f"it decides a `{statement.to}`")
        leaving = (
            np.ones((1,) * lanes.frame.thread.ndim, bool) if lanes.mask is None else lanes.mask
        )
        name = {"break": "broken", "continue": "continued", "return": "returned"}[statement.to]
        setattr(self._exits, name, _either(getattr(self._exits, name), leaving))
        self._exits.count += 1

    def _loop(self, body: ir.Body, lanes: Lanes, next_turn: Callable[[int, Lanes], Any]) -> None:
        """Runs `body` on the lanes for which `next_turn` holds, until there are none."""
        exits = self._exits
        outer = exits.continued, exits.broken
        exits.continued = exits.broken = None
        running: Lanes | None = _narrowed(lanes, np.True_)
        turn = 0
        while running is not None:
            running = _narrowed(running, next_turn(turn, running))
            if running is None:
                break
            running.loaded = {}
            jumps = exits.count
            self._run(body, running)
            if exits.count != jumps:
                exits.continued = None
                running = _narrowed(
                    replace(running, mask=exits.remove_from(running.mask)), np.True_
                )
            running = running and replace(running, loaded={})
            turn += 1
        exits.continued, exits.broken = outer

    def _serial(self, statement: ir.Serial, lanes: Lanes) -> None:
        effect = "it decides how often a loop runs"
        start = self._evaluator.decisive(statement.start, lanes, effect)
        extent = self._evaluator.decisive(statement.extent, lanes, effect)
        longest = int((extent if lanes.mask is None else extent * lanes.mask).max())
        may_leave = any(isinstance(node, ir.Jump) for node in statement.nodes)
        dtype = statement.var.dtype

        def next_turn(turn: int, running: Lanes) -> Any:
            if (turn if may_leave else longest) > limits.SERIAL_ITERATIONS:
                what = f"This loop has {longest:,} iterations"
                raise limits.too_large(statement.site, what, limits.SERIAL_ITERATIONS)
            running.scope[statement.var] = (start + np.int32(turn)).astype(dtype), None
            return extent > turn

        self._loop(statement.body, lanes, next_turn)

    def _while(self, statement: ir.While, lanes: Lanes) -> None:
        watch = CycleWatch(statement, self._memory.cells)

        def next_turn(turn: int, running: Lanes) -> Any:
            self._begin(statement)
            effect = "it decides when a loop ends"
            again = self._evaluator.decisive(statement.condition, running, effect).astype(bool)
            if watch.repeats(turn, running.mask):
                raise self._endless(statement, running)
            if turn > limits.WHILE_ITERATIONS:
                what = "This loop has not ended, and may never: it is at its last allowed iteration"
                raise limits.too_large(statement.site, what, limits.WHILE_ITERATIONS)
            return again

        self._loop(statement.body, lanes, next_turn)

    def _endless(self, statement: ir.While, lanes: Lanes) -> Refusal:
        written = ir.written_storages(self._launch)
        if any(
            s.scope in ("global", "shared") and s in written
            for s in ir.storages(statement.condition)
        ):
            return limits.unsupported(statement.site, "a loop that waits for another thread")
        where = np.True_ if lanes.mask is None else lanes.mask
        block, thread = first_lane(np.asarray(where), lanes.blocks, lanes.frame.thread)
        return Refusal(
            statement.site.finding(
                "endless-loop",
                f"This loop never ends (block {block}, thread {thread}): everything that its "
                "condition depends on has come back to an earlier value.",
                "Make the body move towards the end. A counter must come from T.alloc_var.",
                block=block,
                thread=thread,
            )
        )

    def _parallel(self, statement: ir.Parallel, lanes: Lanes) -> None:
        if lanes.frame.step is not None or lanes.frame.variables:
            raise limits.unsupported(statement.site, "a tile operation inside T.Parallel")
        extents = [self._evaluator.value(extent, lanes)[0] for extent in statement.extents]
        shape = tuple(int(extent.max()) for extent in extents)
        if min(shape, default=1) <= 0:
            return
        outer, self._exits = self._exits, _Exits()
        for number, frame in enumerate(self._scheduler.loop(statement, shape, lanes)):
            inner = lanes.enter(frame)
            within = np.True_
            for var, extent in zip(statement.vars, extents, strict=True):
                if extent.size > 1:
                    within = within & (frame.variables[var] < frame.adopt(extent))
            self._barriers.stepping = number > 0
            self._exits.continued = None
            inner.mask = self._exits.remove_from(inner.mask)
            if (running := _narrowed(inner, within)) is not None:
                self._run(statement.body, running)
        self._barriers.stepping = False
        if needs_steps(statement):
            if repeated := repeated_update(statement):
                self._memory.trace.report(repeated)
            else:
                self._compare_replicas(statement)
        inner_exits, self._exits = self._exits, outer
        if inner_exits.returned is not None or (
            inner_exits.broken is not None and not needs_steps(statement)
        ):
            raise limits.unsupported(statement.site, "`break` or `return` out of T.Parallel")

    def _compare_replicas(self, loop: ir.Parallel) -> None:
        for store in loop.nodes:
            if isinstance(store, ir.Store) and store.target in store.value.nodes:
                name = store.target.buffer.name
                if self._memory.cells[store.target.buffer.storage].replicas_differ():
                    finding = store.site.finding(
                        "split-accumulator",
                        f"Several threads hold their own copy of each element of `{name}`, and "
                        "each has added only its own share. Nothing combines the copies.",
                        "Use T.reduce_sum, T.reduce_max or a reducer to combine across threads.",
                    )
                    self._memory.trace.report(finding)

    def _barrier(self, statement: ir.Barrier, lanes: Lanes) -> None:
        self._barriers.wait(lanes, statement.among, self._exits.returned)
