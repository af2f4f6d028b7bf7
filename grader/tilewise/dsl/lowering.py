"""Runs TileLang's real CUDA lowering, which needs neither a GPU nor nvcc, and watches it work."""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import tilelang
import tvm

from tilewise.dsl.complaints import explain_compiler, refusal_message
from tilewise.dsl.generated import check_generated_code
from tilewise.dsl.layouts import Layouts
from tilewise.dsl.lowered import DeviceCode
from tilewise.dsl.tracing import quiet, thaw
from tilewise.dsl.translate import Translation, translate
from tilewise.findings import Finding, Refusal
from tilewise.sim import ir, limits
from tilewise.sim.facts import Facts
from tilewise.traced import Traced

H100 = "sm_90a"


def can_lower() -> bool:
    return tvm.ffi.get_global_func("target.build.tilelang_cuda", allow_missing=True) is not None


@tvm.ir.instrument.pass_instrument
class _Snapshots:
    def __init__(self, modules: dict[str, Any]) -> None:
        self._modules = modules

    def run_after_pass(self, module: Any, info: Any) -> None:
        if info.name in ("tl.LayoutInference", "tl.ThreadSync"):
            self._modules[info.name] = module


@contextmanager
def _native_warnings_hidden() -> Iterator[None]:
    """The passes print C++ warnings about things that the simulator reports better."""
    sys.stderr.flush()
    saved = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@lru_cache(maxsize=128)
def prepare(traced: Traced, arch: str = H100) -> tuple[ir.Program, Facts]:
    """The program and the compiler's facts about it. Raises `Refusal` where a GPU would refuse."""
    func = thaw(traced)
    unguarded = traced.pass_configs.get("tl.disable_safe_memory_legalize", False)
    fast_math = bool(traced.pass_configs.get("tl.enable_fast_math")) or bool(
        re.search("use_fast_math|ftz=true", f"{traced.compile_flags} {traced.pass_configs}")
    )
    try:
        translation = translate(func, guards_global=not unguarded, fast_math=fast_math)
    except Refusal as refusal:
        if refusal.finding.unjudged and can_lower():
            _compile_or_refuse(thaw(traced), traced, arch, refusal.finding)
        raise
    launches = [node for node in translation.program.nodes if isinstance(node, ir.Launch)]
    for launch in launches:
        _check_threads(launch)
        if any(isinstance(n, ir.Const) and n.value == 0 for n in launch.grid):
            message = "For this size the grid has no blocks, so nothing would run."
            advice = "// rounds down, to 0 when the input is smaller than a tile. Use T.ceildiv."
            raise Refusal(launch.site.finding("no-blocks", message, advice))
    if not (launches and can_lower()):
        for launch in launches:
            _check_shared_memory(launch, sum(size for size, _ in _shared_tiles(launch)))
        return translation.program, Facts()
    return translation.program, _lower(func, traced, translation, launches, arch)


def _run_passes(func: Any, traced: Traced, arch: str, modules: dict[str, Any]) -> Any:
    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    context = tvm.transform.PassContext(
        opt_level=3, config=traced.pass_configs, instruments=[_Snapshots(modules)]
    )
    with quiet(), _native_warnings_hidden(), target, context:
        artifact = tilelang.lower(func, target=target)
        if any(part in traced.ir for part in ("bfloat16", "float8")):
            # The host's code generation starts with these, and they refuse some scratch buffers.
            passes = tvm.tirx.transform
            host = passes.BindTarget(tvm.target.Target("c"))(artifact.host_mod)
            passes.BF16StorageLegalize()(passes.FP8StorageLegalize()(host))
        return artifact


def _compile_or_refuse(func: Any, traced: Traced, arch: str, gap: Finding) -> None:
    """A kernel that we cannot run is still wrong, and not merely unjudged, if it cannot compile."""
    try:
        _run_passes(func, traced, arch, {})
    except Exception as error:
        raise Refusal(Finding("compile", refusal_message(str(error)), gap.line, gap.file)) from None


def _lower(
    func: Any, traced: Traced, translation: Translation, launches: list[ir.Launch], arch: str
) -> Facts:
    modules: dict[str, Any] = {}
    try:
        artifact = _run_passes(func, traced, arch, modules)
    except Exception as error:
        raise Refusal(explain_compiler(str(error), translation, launches[0])) from None
    kernels = sorted(artifact.device_mod.functions.items(), key=lambda item: item[0].name_hint)
    for launch, (_, kernel) in zip(launches, kernels, strict=False):
        size = kernel.attrs.get("dyn_shared_memory_buf", 0)
        _check_shared_memory(launch, size if isinstance(size, int) else getattr(size, "value", 0))
    threads = max(launch.threads[0] for launch in launches)
    code = DeviceCode(
        modules.get("tl.ThreadSync", artifact.device_mod), translation.serial_loop_vars
    )
    layouts = Layouts(modules["tl.LayoutInference"], translation.expressions, threads, *launches)
    check_generated_code(str(artifact.kernel_source), code, translation.program)
    return Facts(
        True,
        layouts.fragments,
        layouts.loops,
        layouts.swizzles,
        code.vector_widths,
        code.fences,
        str(artifact.kernel_source),
    )


def _check_threads(launch: ir.Launch) -> None:
    if not 0 < (threads := math.prod(launch.threads)) <= limits.THREADS_PER_BLOCK:
        message = f"A block has 1 to {limits.THREADS_PER_BLOCK} threads; this asks for {threads}."
        advice = (
            "A tile may be larger than the block: T.Parallel gives each thread several elements."
        )
        raise Refusal(launch.site.finding("too-many-threads", message, advice))


def _shared_tiles(launch: ir.Launch) -> list[tuple[int, ir.Storage]]:
    return [
        (math.prod(int(getattr(n, "value", 0)) for n in s.shape) * s.dtype.itemsize, s)
        for s in ir.storages(launch)
        if s.scope == "shared"
    ]


def _check_shared_memory(launch: ir.Launch, needed: int) -> None:
    if needed > limits.SHARED_BYTES_PER_BLOCK:
        staged = ir.written_storages(*ir.pipelines(launch))
        # The number of stages is not kept, and three is usual.
        size, largest = max(_shared_tiles(launch), key=lambda t: t[0] * (1 + 2 * (t[1] in staged)))
        each = " in each stage" * (largest in staged)
        raise Refusal(
            largest.site.finding(
                "too-much-shared",
                f"A block needs {needed:,} bytes of shared memory, and an H100 allows "
                f"{limits.SHARED_BYTES_PER_BLOCK:,}. `{largest.name}` alone takes {size:,}{each}.",
                "Use smaller tiles, or fewer pipeline stages.",
                buffer=largest.name,
            )
        )
