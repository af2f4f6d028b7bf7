"""What a run cost, line by line: bytes, memory transactions, bank conflicts and arithmetic."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilewise.dtypes import Array
from tilewise.sim import ir
from tilewise.sim.cells import units
from tilewise.sim.limits import WARP
from tilewise.sim.machine import Run
from tilewise.sim.trace import Access

SECTOR_BYTES = 32
_BANKS, _BANK_BYTES = 32, 4
_MOST_LANES = 2**18  # of one access; beyond that its first blocks stand for the rest


@dataclass
class LineCounts:
    """A request is one load or store instruction of one warp."""

    file: str | None
    line: int | None
    bytes_read: int = 0
    bytes_written: int = 0
    floor: int = 0
    flops: int = 0
    requests: int = 0
    sectors: int = 0
    bytes_requested: int = 0  # of those sectors
    shared_requests: int = 0
    bank_conflicts: int = 0  # passes over shared memory beyond the fewest possible

    @property
    def global_bytes(self) -> int:
        return self.bytes_read + self.bytes_written

    @property
    def sectors_per_request(self) -> float | None:
        return self.sectors / self.requests if self.requests else None

    @property
    def wasted(self) -> float:
        """The share of the sectors' bytes that their requests did not ask for."""
        return 1 - self.bytes_requested / (self.sectors * SECTOR_BYTES) if self.sectors else 0


class Counts:
    """Bytes and FLOPs are exact. On a large run, requests come from a sample: see `sampled`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        moved: Counter[tuple[ir.Storage, bool]] = Counter()
        for (_, storage, write), count in run.trace.global_bytes.items():
            moved[storage, write] += count
        self.bytes_by_tensor: Counter[str] = Counter()
        for (storage, _), count in moved.items():
            self.bytes_by_tensor[storage.name] += count
        self.bytes_read = sum(count for (_, write), count in moved.items() if not write)
        self.bytes_written = sum(count for (_, write), count in moved.items() if write)
        self.global_bytes = self.bytes_read + self.bytes_written
        self.floor = sum(min(count, self._needed(*key)) for key, count in moved.items())
        self.flops = sum(run.trace.flops.values())
        self._nodes = run.program.nodes if run.program else ()
        self.uses_tensor_cores = any(isinstance(node, ir.Gemm) for node in self._nodes)

    def _needed(self, storage: ir.Storage, write: bool) -> int:
        """Each input read once, and each output written once."""
        tensor = self._run.tensors.get(storage.name)
        return 0 if tensor is None or (tensor.is_output and not write) else tensor.values.nbytes

    @property
    def sampled(self) -> bool:
        trace = self._run.trace
        return not trace.complete or any(a.running.size > _MOST_LANES for a in trace.accesses)

    @cached_property
    def lines(self) -> list[LineCounts]:
        trace = self._run.trace
        rows: dict[tuple[int, str], LineCounts] = {}

        def row(site: ir.Site) -> LineCounts:
            key = site.line or 0, site.file or ""
            return rows.setdefault(key, LineCounts(site.file, site.line))

        paid: Counter[tuple[ir.Storage, bool]] = Counter()
        for (site, storage, write), count in trace.global_bytes.items():
            row(site).bytes_written += count * write
            row(site).bytes_read += count * (not write)
            needed = min(count, self._needed(storage, write) - paid[storage, write])
            paid[storage, write] += needed
            row(site).floor += needed
        for site, count in trace.flops.items():
            row(site).flops += count
        for accesses in self._instructions():
            self._count_requests(row(accesses[0].site), accesses)
        return [rows[key] for key in sorted(rows)]

    def _instructions(self) -> list[list[Access]]:
        # Tensor cores, reductions and scans reach shared memory by instructions of their own.
        opaque = {n.site for n in self._nodes if isinstance(n, ir.Gemm | ir.Reduce | ir.Scan)}
        groups = defaultdict(list)
        for access in self._run.trace.accesses:
            if access.storage.scope in ("global", "shared") and access.site not in opaque:
                key = access.site, access.element, access.write, access.blocks.flat[0]
                groups[key].append(access)
        return list(groups.values())

    def _count_requests(self, counts: LineCounts, accesses: list[Access]) -> None:
        first, facts = accesses[0], self._run.facts
        storage, itemsize = first.storage, first.storage.unit.itemsize
        width = facts.vector_widths.get((first.site.id, first.element.buffer.name, first.write))
        width = width or _natural_width(first)
        request, lane, flat = _requests(accesses, width)
        if not request.size:
            return
        if storage.scope == "global":
            request, flat = _distinct(request, flat)
            another = np.diff(request) != 0
            sectors = another | (np.diff(flat * itemsize // SECTOR_BYTES) != 0)
            counts.requests += 1 + int(another.sum())
            counts.sectors += 1 + int(sectors.sum())
            counts.bytes_requested += flat.size * itemsize
            return
        swizzle = facts.swizzles.get(storage.site.id)
        if swizzle is not None and swizzle.size >= units(storage, self._run.trace.shapes[storage]):
            flat = swizzle[flat]
        # Wide accesses are served half or a quarter of a warp at a time.
        phases = max(1, width * itemsize // _BANK_BYTES)
        phase, word = _distinct(
            request * WARP + lane * phases // WARP, flat * itemsize // _BANK_BYTES
        )
        banks, depth = np.unique(phase * _BANKS + word % _BANKS, return_counts=True)
        starts = np.flatnonzero(np.diff(banks // _BANKS, prepend=-1))
        counts.shared_requests += int(request.max()) + 1
        counts.bank_conflicts += int((np.maximum.reduceat(depth, starts) - 1).sum())


def _natural_width(access: Access) -> int:
    """For copies that became asynchronous: the longest aligned run that one thread moves."""
    frame = access.frame
    if frame.step is None or access.flat.shape[-1] == 1:
        return 1
    thread, flat = frame.thread.ravel(), access.spread(access.flat)[0].ravel()
    width = 16 // access.storage.unit.itemsize
    while width > 1 and not (
        thread.size >= width
        and (thread[:width] == thread[0]).all()
        and (np.diff(flat[:width]) == 1).all()
    ):
        width //= 2
    return width


def _requests(accesses: list[Access], width: int) -> tuple[Array, Array, Array]:
    """For every active lane: the request that it is part of, its lane in the warp, its element."""
    parts = []
    for number, access in enumerate(accesses):
        frame = access.frame
        blocks = max(1, _MOST_LANES // frame.thread.size)
        running = access.running[:blocks]
        turn = (
            number // width if frame.step is None else number << 20 | frame.step // np.int64(width)
        )
        block, thread, turn, flat = (
            access.spread(array)[:blocks][running].astype(np.int64)
            for array in (access.blocks - access.blocks.flat[0], frame.thread, turn, access.flat)
        )
        if not access.write and frame.step is not None and flat.size:
            # A thread that needs one element in several of its iterations loads it once.
            order = np.argsort(turn, kind="stable")
            identity = (block << 10 | thread) * (flat.max() + 1) + flat
            kept = order[np.unique(identity[order], return_index=True)[1]]
            block, thread, turn, flat = block[kept], thread[kept], turn[kept], flat[kept]
        parts.append(((turn << 20 | block) << 5 | thread // WARP, thread % WARP, flat))
    request, lane, flat = map(np.concatenate, zip(*parts, strict=True))
    return np.unique(request, return_inverse=True)[1], lane, flat


def _distinct(groups: Array, values: Array) -> tuple[Array, Array]:
    span = values.max() + 1
    keys = np.sort(groups * span + values)  # np.unique hashes them, which takes far longer
    return np.divmod(keys[np.diff(keys, prepend=-1) != 0], span)
