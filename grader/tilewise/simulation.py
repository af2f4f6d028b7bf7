"""`tilewise.simulate`: runs any kernel without its hardware, and shows what it did."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import torch

from tilewise import dialects
from tilewise.aicore.result import Run as CoreRun
from tilewise.aicore.result import refused
from tilewise.core_simulation import CoreSimulation
from tilewise.dsl.trace_errors import explain_exception
from tilewise.dsl.tracing import NotAKernelError, trace
from tilewise.engine import run_traced
from tilewise.findings import Finding, Refusal
from tilewise.pictures import costs, maps, report, steps
from tilewise.pictures.page import Picture
from tilewise.sim import limits
from tilewise.sim.counts import Counts
from tilewise.sim.ir import Site
from tilewise.sim.machine import Run
from tilewise.tensors import to_numpy, to_torch
from tilewise.traced import Traced


class Traffic(Counts):
    """A run's counts, which a notebook shows as a table with a row for each line."""

    def _repr_html_(self) -> str:
        return costs.table(self).html

    def __repr__(self) -> str:
        return costs.summary(self)


class Simulation:
    """One run. `output` is what the call would return, or None if it could not finish."""

    def __init__(self, run: Run, output: Any = None) -> None:
        self._run = run
        self.output = output
        self.errors: list[Finding] = run.errors
        self.warnings: list[Finding] = run.warnings

    @cached_property
    def traffic(self) -> Traffic:
        return Traffic(self._run)

    @property
    def cuda(self) -> str:
        """The CUDA that TileLang generates for this kernel; empty if it generated none."""
        return self._run.facts.cuda_source

    def touches(self, *names: str, by: str = "block") -> Picture:
        """Which block or thread touched each element of the named buffers, or of every tensor."""
        if by not in ("block", "thread"):
            raise ValueError(f'`by` is "block" or "thread", not {by!r}')
        return self._drawn(maps.touches, names, by)

    def steps(self, block: int = 0) -> Picture:
        """One block's tiles moving between global memory, shared memory and registers."""
        return self._drawn(steps.step_through, block)

    def outputs(self, *expected: Any, rtol: float = 1e-5, atol: float = 0.0) -> Picture:
        """Which output elements are unwritten, raced for, or unlike `expected`."""
        wanted = [torch.as_tensor(values).double().cpu().numpy() for values in expected]
        return self._drawn(maps.outputs, wanted, rtol, atol)

    def roofline(self, **others: "Simulation") -> Picture:
        """This kernel, and any others under the labels given, against an H100's ceilings."""
        kernels = {"this kernel": self} | {k.replace("_", " "): v for k, v in others.items()}
        return self._drawn(lambda run: costs.roofline({k: s.traffic for k, s in kernels.items()}))

    def memory(self, space: str = "UB") -> Picture:
        """An Ascend kernel whose Python fails ends up here, before its kind is known."""
        return self._ascend_only()

    def timeline(self, **others: Any) -> Picture:
        return self._ascend_only()

    def _ascend_only(self) -> Picture:
        if self._run.program is not None:
            raise TypeError("Only an Ascend kernel has this picture. Try .steps() or .touches().")
        return report.nothing_to_draw(self._run)

    def _drawn(self, draw: Any, *args: Any) -> Picture:
        if not self._run.trace.accesses:
            return report.nothing_to_draw(self._run)
        return draw(self._run, *args)

    def _repr_html_(self) -> str:
        return report.simulation(self._run, self.traffic).html

    def __repr__(self) -> str:
        findings = [f"error: {e}" for e in self.errors] + [f"warning: {w}" for w in self.warnings]
        return "\n".join([report.headline(self._run), *findings])


def simulate(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Runs `kernel(*args, **kwargs)` in the simulator. A fault is a finding, not an exception.

    For a factory, pass `functools.partial(factory, *constants)` and then the tensors. Tensors that
    the kernel writes are changed in place, as they would be on a GPU. The result is a
    `Simulation`, or for an Ascend kernel a `CoreSimulation`.
    """
    for value in (*args, *kwargs.values()):
        if what := _unsupported(value):
            return _refused([limits.unsupported(Site(0, None, None), what).finding])
    args = tuple(map(_as_tensor, args))
    kwargs = {name: _as_tensor(value) for name, value in kwargs.items()}
    pto = dialects.front_end("pto") if dialects.is_pto(kernel, args, kwargs) else None
    try:
        traced, arguments = (pto.trace if pto else trace)(kernel, args, kwargs)
    except NotAKernelError as error:
        raise TypeError(f"simulate cannot run {_name(kernel)}: {error}.") from None
    except Exception as error:
        if pto:
            found = [error.finding] if isinstance(error, Refusal) else pto.explain(error)
            return CoreSimulation(refused(*found))
        return _refused(explain_exception(error))
    arrays = [to_numpy(value) if torch.is_tensor(value) else value for value in arguments]
    if dialect := "pto" if pto else dialects.written_in(traced):
        on_core = dialects.run_traced(dialect, traced, arrays, traced.allocates)
        return CoreSimulation(on_core, _output(on_core, traced, arguments, arrays))
    run = run_traced(traced, arrays, traced.allocates)
    return Simulation(run, _output(run, traced, arguments, arrays))


def _refused(findings: Iterable[Finding]) -> Simulation:
    run = Run()
    for finding in findings:
        run.trace.report(finding)
    return Simulation(run)


def _unsupported(value: Any) -> str | None:
    """What keeps a tensor from passing between PyTorch, which traces, and NumPy, which runs."""
    if isinstance(value, np.ndarray):
        if any(stride < 0 for stride in value.strides):
            return "an array with a negative stride"
    elif not torch.is_tensor(value):
        return None
    elif value.is_meta:
        return "a meta tensor, which has no data"
    elif value.layout != torch.strided:
        return f"a tensor of layout {value.layout}"
    name = str(value.dtype).removeprefix("torch.")
    shared = name in np.sctypeDict and hasattr(torch, name) and value.itemsize <= 8
    return None if shared else f"values of type {name}"


def _output(run: Run | CoreRun, traced: Traced, arguments: list[Any], arrays: list[Any]) -> Any:
    if not run.finished:
        return None
    device = next((value.device for value in arguments if torch.is_tensor(value)), "cpu")
    for tensor, array in zip(arguments, arrays, strict=True):
        if torch.is_tensor(tensor) and tensor.device.type != "cpu":
            tensor.detach().copy_(to_torch(array))
    returned = [to_torch(run.arguments[number]).to(device) for number in traced.allocates]
    return returned[0] if len(returned) == 1 else tuple(returned) or None


def _as_tensor(value: Any) -> Any:
    return to_torch(value) if isinstance(value, np.ndarray) else value


def _name(kernel: Any) -> str:
    function = getattr(kernel, "func", kernel)
    return f"`{getattr(function, '__name__', type(kernel).__name__)}`"
