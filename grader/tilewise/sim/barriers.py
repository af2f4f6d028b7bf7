"""Barriers: those that the kernel asks for, and those that the compiler inserts."""

import numpy as np

from tilewise.dtypes import Array
from tilewise.findings import Refusal
from tilewise.sim import ir
from tilewise.sim.facts import Facts
from tilewise.sim.lanes import Lanes, first_lane
from tilewise.sim.limits import WARP
from tilewise.sim.memory import Memory


class Barriers:
    def __init__(self, memory: Memory, facts: Facts, launch: ir.Launch) -> None:
        self._memory, self._fences = memory, facts.fences
        # The compiler reorders a pipelined loop and guards it with barriers of other kinds.
        pipelined = {
            node.site.id
            for loop in ir.pipelines(launch)
            for node in loop.nodes
            if isinstance(node, ir.Stmt)
        }
        self._known = facts.fences.sites - pipelined
        self._last: tuple[int, int] | None = None
        self.stepping = False

    def infer(self, lanes: Lanes) -> None:
        """Called before a watched access: passes a barrier if the compiler has put one here.

        A statement that cannot be found in the compiled kernel is taken to be fenced.
        """
        site, clock = self._memory.site.id, self._memory.clock
        if self._last is not None and self._last[1] != clock.now:
            before = self._last[0]
            open_pairs = self._fences.open_across_steps if self.stepping else self._fences.open
            if not ({before, site} <= self._known and (before, site) in open_pairs):
                self._meet(True)
        self._last = site, clock.now

    def _meet(self, blocks: Array | bool) -> None:
        self._memory.clock.block_barrier_in(blocks)
        if np.all(blocks):
            for storage, cells in self._memory.cells.items():
                if storage.scope == "shared" and cells.history is not None:
                    cells.history.forget()

    def wait(self, lanes: Lanes, among: str = "block", exited: Array | None = None) -> None:
        memory = self._memory
        if among == "grid":
            for cells in memory.cells.values():
                if cells.history is not None:
                    cells.history.forget()
            return
        shape = (lanes.blocks.size, lanes.frame.thread.size)
        here = np.broadcast_to(True if lanes.mask is None else lanes.mask, shape)
        warps = np.logical_or.reduceat(here, np.arange(0, shape[1], WARP), axis=1)
        if among == "warp":
            memory.clock.barrier_between(warps[:, :, None] & np.eye(warps.shape[1], dtype=bool))
            return
        some = np.asarray(here.any(axis=1, keepdims=True))
        missing = some & ~here if exited is None else some & ~here & ~exited
        if not missing.any():
            self._meet(some[:, 0])
            return
        whole_warps = (np.repeat(warps, WARP, axis=1)[:, : shape[1]] == here).all()
        # Under a condition on the thread index alone, the compiler makes a barrier for those warps.
        fixed = (here == here[some.argmax()])[some[:, 0]].all()
        if whole_warps and (fixed or among == "named"):
            memory.clock.barrier_between(warps[:, :, None] & warps[:, None, :])
            return
        block, thread = first_lane(missing, lanes.blocks, lanes.frame.thread)
        raise Refusal(
            memory.site.finding(
                "divergent-barrier",
                f"Some threads of block {block} wait at this barrier, but thread {thread} does "
                "not reach it. On a GPU that can hang, or let threads through too early.",
                "Move the barrier out of the condition, so that the whole block passes it.",
                block=block,
                thread=thread,
            )
        )
