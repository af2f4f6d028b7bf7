"""The record of a run on the model, from which verdicts, counts and pictures are made."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tilewise.aicore.chips import Pipe, Space
from tilewise.aicore.program import Buffer, Core, Program, aligned
from tilewise.findings import Finding
from tilewise.sim.ir import Site
from tilewise.sim.machine import Tensor

WARNING_KINDS = frozenset(
    {"shared-event-id", "short-copy", "repeated-work", "padding", "outside-view"}
)


class Span(NamedTuple):
    """What one pipe did from `start` to `end`, in modelled cycles. A set takes no time."""

    core: Core
    pipe: Pipe
    kind: Literal["work", "wait", "set", "barrier"]
    start: int
    end: int
    site: Site
    label: str  # such as "GM→UB", "add" or "MTE2→V 0"
    buffer: str = ""  # the one that it writes
    offset: int = 0  # of that write, in bytes: it tells the halves of a double buffer apart


@dataclass
class Run:
    program: Program | None = None
    arguments: list[Any] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    findings: dict[tuple[Any, ...], Finding] = field(default_factory=dict)
    finished: bool = False
    timeline: list[Span] = field(default_factory=list)  # of block 0, up to where it stopped
    stuck: list[Span] = field(default_factory=list)  # the waits of a deadlock
    full_barriers: dict[Site, None] = field(default_factory=dict)  # those that drain every pipe
    cycles: int = 0  # modelled, for all blocks
    busy: Counter[Pipe] = field(default_factory=Counter)  # modelled cycles of work, in all cores
    global_bytes: Counter[tuple[Site, Buffer, bool]] = field(default_factory=Counter)  # True: write
    flops: Counter[Site] = field(default_factory=Counter)

    def report(self, finding: Finding) -> None:
        """Keeps the first finding of each kind for a line and buffer."""
        self.findings.setdefault((finding.kind, finding.line, finding.buffer), finding)

    @property
    def errors(self) -> list[Finding]:
        """A broken flag comes first, since any hazard most likely follows from it."""
        found = (f for f in self.findings.values() if f.kind not in WARNING_KINDS)
        return sorted(found, key=lambda f: f.kind not in ("deadlock", "unpaired-flag", "flag-id"))

    @property
    def warnings(self) -> list[Finding]:
        return [f for f in self.findings.values() if f.kind in WARNING_KINDS]

    def allocations(self, space: Space = "UB") -> list[Buffer]:
        """In address order. They are known even where they overflow."""
        buffers = self.program.buffers if self.program else ()
        return sorted((b for b in buffers if b.space == space), key=lambda b: b.address)

    def used(self, space: Space = "UB") -> int:
        return max((b.address + aligned(b.nbytes) for b in self.allocations(space)), default=0)

    def capacity(self, space: Space = "UB") -> int:
        if self.program is None:
            return 0
        return self.program.capacity.get(space, self.program.chip.capacity[space])


def refused(*found: Finding) -> Run:
    run = Run()
    for finding in found:
        run.report(finding)
    return run
