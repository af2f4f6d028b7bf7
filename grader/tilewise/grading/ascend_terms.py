"""What an Ascend exercise's contract may ask for besides right values, from its `[options]`."""

from collections.abc import Iterator, Mapping
from typing import Any

from tilewise.aicore.result import Run
from tilewise.aicore.timing import BYTES_PER_CYCLE
from tilewise.findings import Finding

_TIMED_FROM = 2**19  # bytes of input; with less, starting up is most of any kernel's time


def breaches(run: Run, options: Mapping[str, Any]) -> Iterator[Finding]:
    """`by_hand`: no automatic or full barriers. `pace`: `blocks` blocks, within that
    many times the time to load the inputs."""
    program = run.program
    assert program is not None
    if options.get("by_hand"):
        if program.auto_sync:
            message = "The contract asks for flags by hand, and auto-sync is switched on."
            yield program.site.finding(
                "contract", message, "Take the switch out of `pass_configs`."
            )
        for site in list(run.full_barriers)[:1]:
            message = "This line stops the core until every pipe is idle, which the contract bars."
            advice = (
                "In place of T.barrier_all, make just the pipe that needs the data wait. An "
                "operand such as `x[i]` brings such a barrier with it: broadcast `x` instead."
            )
            yield site.finding("full-barrier", message, advice)
    if (pace := options.get("pace")) is None or run.errors:
        return
    if program.blocks != (blocks := options.get("blocks", 1)):
        message = f"This launches {program.blocks} blocks, and the contract asks for {blocks}."
        yield program.site.finding("contract", message, "Loop over the tiles inside the block.")
        return
    loaded = sum(tensor.values.nbytes for tensor in run.tensors.values() if not tensor.is_output)
    floor = loaded // (blocks * max(1, program.vectors) * BYTES_PER_CYCLE["MTE2"])
    if loaded >= _TIMED_FROM and run.cycles > pace * floor:
        message = (
            f"The values may be right, but it takes {run.cycles:,} modelled cycles: "
            f"{run.cycles / floor:.2f} times what the vector cores need just to load the "
            f"input. The contract allows {pace:g} times."
        )
        yield program.site.finding("too-slow", message, options["pace_advice"])
