"""The adapter's `T`. Loops, tensors and scalar arithmetic are TileLang's own."""

import inspect
import sys
from typing import Any

from tilewise.ascend import tile
from tilewise.dsl import adapter_calls as calls

__all__ = ["tile"]

_FROM_TILELANG = frozenset(
    "macro Tensor Buffer dynamic serial Serial Parallel Pipelined unroll grid "  # noqa: SIM905
    "floordiv floormod truncdiv truncmod if_then_else Select And Or Not If Then Else "
    "cast Cast reinterpret infinity min max abs exp log sqrt rsqrt tanh sigmoid pow floor ceil "
    "min_value max_value alloc_var func_attr loop_break dtype bool int8 int16 int32 int64 uint8 "
    "uint16 uint32 uint64 float16 bfloat16 float32 float64".split()
)
# The adapter has these, and the model does not: a kernel that uses one is not judged.
_NOT_MODELLED = frozenset(
    "sync_all reinterpretcast set_deq_scale use_swizzle annotate_layout gemm_v1 "  # noqa: SIM905
    "shmem_put_nbi shmem_get_nbi shmem_ub_put_nbi shmem_ub_get_nbi".split()
)


def __getattr__(name: str) -> Any:
    if name in _FROM_TILELANG or name == "symbolic":
        return calls.borrowed("dynamic" if name == "symbolic" else name)
    if name in _NOT_MODELLED:
        return tile.not_modelled(name)
    if name in ("fill", "clear"):
        raise AttributeError(f"Use T.tile.{name} in UB. L0C is cleared by a product's `init=`.")
    raise tile.missing("T", name, __dir__())


def __dir__() -> list[str]:
    own = (
        name
        for name in globals()
        if name[0] != "_" and name not in ("Any", "calls", "inspect", "sys")
    )
    return sorted({*own, *_FROM_TILELANG, "symbolic"})


def prim_func(function: Any) -> Any:
    # Under `from __future__ import annotations`, only the factory's frame has the tensors' sizes.
    sizes = sys._getframe(1).f_locals
    function.__annotations__ = inspect.get_annotations(function, locals=sizes, eval_str=True)
    return calls.borrowed("prim_func")(function)


def ceildiv(size: Any, step: Any) -> Any:
    if isinstance(step, int) and step == 0:
        raise ZeroDivisionError("the step is 0. Did a tile's size round down to nothing?")
    return calls.borrowed("ceildiv")(size, step)


@calls.launches
def Kernel(*blocks: Any, is_npu: bool = False, threads: Any = None) -> Any:
    """`with T.Kernel(blocks, is_npu=True) as (cid, vid)`: a block's number, and a vector core's."""
    if not is_npu:
        raise ValueError("The adapter's launch needs `is_npu=True`.")
    if len(blocks) != 1:
        raise ValueError("An NPU's launch has one axis: multiply the counts, and divide `cid` up.")
    if threads not in (None, 1, 2):
        raise ValueError("An AI core has no threads: leave `threads` out.")
    return calls.launch(blocks[0], "cid, vid" if threads is None else "T.Kernel with `threads`")


def Persistent(domain: Any, *args: Any, **kwargs: Any) -> Any:
    """Not modelled. The body is traced once, after a call that says so."""
    calls.borrowed("evaluate")(calls.record_unknown("Persistent"))
    return [(0,) * len(domain)]


def Scope(name: str) -> Any:
    """The section that runs on the cube core, "C", or on both vector cores, "V"."""
    if name not in ("C", "V"):
        raise ValueError(f'A scope is "C" or "V", not {name!r}.')
    return calls.section(name)


def alloc_ub(shape: Any, dtype: Any) -> Any:
    return calls.allocate(shape, dtype, "UB")


def alloc_L1(shape: Any, dtype: Any) -> Any:
    return calls.allocate(shape, dtype, "L1")


def alloc_L0A(shape: Any, dtype: Any) -> Any:
    return calls.allocate(shape, dtype, "L0A")


def alloc_L0B(shape: Any, dtype: Any) -> Any:
    return calls.allocate(shape, dtype, "L0B")


def alloc_L0C(shape: Any, dtype: Any) -> Any:
    return calls.allocate(shape, dtype, "L0C")


def alloc_shared(shape: Any, dtype: Any) -> Any:
    """In L1 if the cube uses it, and otherwise in UB."""
    return calls.allocate(shape, dtype, "shared")


def alloc_fragment(shape: Any, dtype: Any) -> Any:
    """In L0A, L0B or L0C, by its place in a product."""
    return calls.allocate(shape, dtype, "fragment")


def annotate_address(addresses: dict[Any, int]) -> Any:
    pairs = (part for buffer, at in addresses.items() for part in (calls.tile(buffer), at))
    return calls.record("annotate_address", *pairs)


def copy(
    src: Any, dst: Any, enable_relu: bool = False, transpose: bool = False, pad_value: Any = None
) -> Any:
    """A tile that overhangs a tensor is clipped, and a load fills the rest with `pad_value`."""
    if not (calls.is_tile(src) or calls.is_tile(dst)):
        raise ValueError("One side of T.copy must give its size: a buffer, or `tile[stage, :, :]`.")
    padding = calls.number(0 if pad_value is None else pad_value)
    return calls.record("copy", calls.tile(src), calls.tile(dst), enable_relu, transpose, padding)


def gemm_v0(
    A: Any, B: Any, C: Any, transpose_A: bool = False, transpose_B: bool = False, init: Any = False
) -> Any:
    """`C += A @ B` from L1 into L0C, or `C = A @ B` if `init`. It sets its own flags."""
    return calls.record("gemm_v0", *map(calls.tile, (A, B, C)), transpose_A, transpose_B, init)


def mma(A: Any, B: Any, C: Any, init: Any = False) -> Any:
    """The same from L0A and L0B: one instruction on M, with no flags."""
    return calls.record("mma", *map(calls.tile, (A, B, C)), init)


def _reduction(op: str) -> Any:
    def reduce(
        buffer: Any, out: Any, dim: int = -1, clear: bool = True, real_shape: Any = None
    ) -> Any:
        tiles = calls.tile(buffer), calls.tile(out)
        return calls.record("reduce", op, *tiles, dim, clear, *(real_shape or ()))

    return reduce


reduce_sum, reduce_max, reduce_min = map(_reduction, ("sum", "max", "min"))


def _pipe(name: str, *more: str) -> str:
    pipes = ("MTE2", "MTE1", "MTE3", "V", "M", "FIX", "S", *more)
    if str(name).upper() not in pipes:
        raise ValueError(f"There is no pipe {name!r}. The pipes are {', '.join(pipes[:7])}.")
    return name.upper()


def set_flag(src: str, dst: str, eventId: Any) -> Any:
    """Raises the flag once all that `src` has been given so far is finished."""
    return calls.record("set_flag", _pipe(src), _pipe(dst), eventId)


def wait_flag(src: str, dst: str, eventId: Any) -> Any:
    """Holds `dst` until the flag is up, and lowers it."""
    return calls.record("wait_flag", _pipe(src), _pipe(dst), eventId)


def pipe_barrier(pipe: str) -> Any:
    return calls.record("pipe_barrier", _pipe(pipe, "ALL"))


def barrier_all() -> Any:
    """Waits until every pipe of this core is idle."""
    return pipe_barrier("ALL")


def set_cross_flag(pipe: str, flag: Any, mode: int = 2) -> Any:
    """Signals the other kind of core, once all that `pipe` has been given so far is finished."""
    return calls.record("set_cross_flag", _pipe(pipe), flag, mode)


def wait_cross_flag(flag: Any, pipe: str = "") -> Any:
    """On the 910B it holds back the whole core, whatever `pipe` says."""
    return calls.record("wait_cross_flag", flag)


def printf(*args: Any) -> None:
    """The model prints nothing."""


dump_tensor = printf
