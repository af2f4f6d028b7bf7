"""`T.tile`: instructions of the vector pipe. Each works on whole tiles in UB, the result first."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any

from tilewise.dsl import adapter_calls as calls

_MODES = ("NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD")
_NOT_MODELLED = frozenset(
    "sort merge_sort topk gather_mask gatherb select init_sort_buf brcb bilinear_interpolation "  # noqa: SIM905
    "wholereducemax wholereducemin wholereducesum sort32 gather block_reduce_max block_reduce_min "
    "block_reduce_sum compare row_expand_mul".split()
)
_ELSEWHERE = {
    "log": "T.tile.ln",
    "square": "T.tile.mul, with the tile as both operands",
    **{f"reduce_{op}": f"T.reduce_{op}, with its source first" for op in ("sum", "max", "min")},
}


def not_modelled(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: calls.record_unknown(name)


def missing(module: str, name: str, names: Iterable[str]) -> AttributeError:
    close = " or ".join(f"{module}.{n}" for n in difflib.get_close_matches(name, names, 3))
    close = _ELSEWHERE.get(name, close)
    return AttributeError(f"The adapter has no `{module}.{name}`.{close and f' Try {close}.'}")


def __getattr__(name: str) -> Any:
    if name in _NOT_MODELLED or name.endswith("_experiment"):
        return not_modelled(f"tile.{name}")
    raise missing("T.tile", name, (n for n in globals() if n[0] != "_"))


def _apply(op: str, dst: Any, *operands: Any) -> Any:
    return calls.record("elementwise", op, calls.tile(dst), *operands)


def _unary(op: str) -> Callable[..., Any]:
    def instruction(dst: Any, src0: Any) -> Any:
        return _apply(op, dst, calls.tile(src0))

    instruction.__qualname__ = f"T.tile.{op}"  # for the message about a missing argument
    return instruction


def _binary(op: str) -> Callable[..., Any]:
    def instruction(dst: Any, src0: Any, src1: Any) -> Any:
        """`src1` is a tile of the same size, or a number."""
        if isinstance(src0, int | float):
            raise TypeError("Only the last operand may be a number. T.tile.fill makes it a tile.")
        return _apply(op, dst, calls.tile(src0), calls.operand(src1))

    instruction.__qualname__ = f"T.tile.{op}"
    return instruction


add, sub, mul, div = map(_binary, ("add", "sub", "mul", "div"))
max, min, pow = map(_binary, ("max", "min", "pow"))
bitwise_and, bitwise_or, bitwise_xor = map(_binary, ("bitwise_and", "bitwise_or", "bitwise_xor"))
bitwise_lshift, bitwise_rshift = map(_binary, ("shift_left", "shift_right"))
exp, ln, sqrt, rsqrt, reciprocal = map(_unary, ("exp", "log", "sqrt", "rsqrt", "rcp"))
abs, relu, sigmoid, silu = map(_unary, ("abs", "relu", "sigmoid", "silu"))
sin, cos, bitwise_not = map(_unary, ("sin", "cos", "bitwise_not"))
leaky_relu = _binary("leaky_relu")


def fill(buffer: Any, value: Any) -> Any:
    if calls.is_tile(value):
        return calls.record_unknown("tile.fill with a buffer for its value")
    return _apply("copy", buffer, calls.number(value))


def clear(buffer: Any) -> Any:
    return fill(buffer, 0)


def mul_add_dst(dst: Any, src0: Any, src1: Any) -> Any:
    """`dst += src0 * src1`."""
    return _apply("fma", dst, calls.tile(src0), calls.operand(src1), calls.tile(dst))


def axpy(dst: Any, src0: Any, scalar_value: Any) -> Any:
    return mul_add_dst(dst, src0, scalar_value)


def _counted(op: str, out: Any, buffer: Any, count: Any, *numbers: Any) -> Any:
    tiles = calls.tile(out), calls.tile(buffer)
    return calls.record("counted", op, count, *tiles, *map(calls.number, numbers))


def clamp_max(out: Any, buffer: Any, scalar_value: Any, count: Any) -> Any:
    return _counted("min", out, buffer, count, scalar_value)


def clamp_min(out: Any, buffer: Any, scalar_value: Any, count: Any) -> Any:
    return _counted("max", out, buffer, count, scalar_value)


def clamp(out: Any, buffer: Any, min_scalar: Any, max_scalar: Any, count: Any) -> Any:
    return _counted("clamp", out, buffer, count, min_scalar, max_scalar)


def round(out: Any, buffer: Any, count: Any) -> Any:
    return _counted("round", out, buffer, count)


def cast(dst: Any, src: Any, mode: str, count: Any) -> Any:
    """Converts the first `count` elements. `mode` says how to round."""
    if mode not in (modes := [f"CAST_{name}" for name in _MODES]):
        raise ValueError(f"A cast's mode is one of {', '.join(modes)}, not {mode!r}.")
    return calls.record("cast", calls.tile(dst), calls.tile(src), mode[5:].lower(), count)


def broadcast(dst: Any, src: Any, axis: int | None = None) -> Any:
    """Repeats a row (`axis=0`) or a column (`axis=1`). A vector that fits both ways is a row."""
    return calls.record("broadcast", calls.tile(dst), calls.tile(src), -1 if axis is None else axis)


def transpose(dst: Any, src: Any) -> Any:
    return calls.record("transpose", calls.tile(dst), calls.tile(src))


def arith_progression(buffer: Any, first_value: Any, diff_value: Any, count: Any) -> Any:
    numbers = map(calls.number, (first_value, diff_value))
    return calls.record("progression", calls.tile(buffer), *numbers, count)


def createvecindex(dst: Any, firstValue: Any) -> Any:
    return arith_progression(dst, firstValue, 1, -1)


def atomic_add(dst: Any, src: Any) -> Any:
    """Adds a tile into GM, in one step that no other core can come between."""
    return calls.record("atomic_add", calls.tile(src), calls.tile(dst), False, False, 0)
