"""Runs a kernel's Python, on shapes alone, to get its IR."""

import functools
import inspect
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import tilelang
import tvm
from tilelang.jit import JITImpl, _merge_func_compile_args
from tilelang.jit.kernel import JITKernel
from tilelang.language.eager.builder import BoolOpFrame, Builder
from tvm.tirx import PrimFunc

from tilewise.findings import Finding, Refusal
from tilewise.traced import Traced

LIBRARY = str(Path(tilelang.__file__).parent)


class NotAKernelError(TypeError):
    pass


@dataclass(frozen=True)
class _Uncompiled:
    """Stands in for a compiled kernel while a factory runs."""

    prim_func: Any
    out_idx: Any = None
    pass_configs: Any = None
    compile_flags: Any = None
    target: Any = None

    def __call__(self, *args: Any) -> None:
        raise NotAKernelError("it calls a kernel, where it should be one or return one")


def _uncompiled(func: Any = None, out_idx: Any = None, **options: Any) -> _Uncompiled:
    return _Uncompiled(
        func, out_idx, *map(options.get, ("pass_configs", "compile_flags", "target"))
    )


def _elaborate(kernel: Any, *args: Any, **kwargs: Any) -> _Uncompiled:
    func = kernel.get_tir(*args, **kwargs)
    return _Uncompiled(
        func, kernel.out_idx, kernel.pass_configs, kernel.compile_flags, kernel.target
    )


@contextmanager
def quiet() -> Iterator[None]:
    """TileLang logs what it then raises, at length."""
    logger = logging.getLogger("tilelang")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def _tracing() -> Iterator[None]:
    set_fileline, with_frame = Builder.set_fileline, Builder.with_frame

    def on_users_line(builder: Any, filename: str, line: int, name: str) -> None:
        # T.reduce_sum and others are macros, whose statements would get TileLang's own lines.
        if filename.startswith(LIBRARY):
            filename, line = builder.current_file, builder.current_line
        set_fileline(builder, filename, line, name)

    @contextmanager
    def keeping_line(builder: Any, frame: Any) -> Iterator[Any]:
        with with_frame(builder, frame) as entered:
            yield entered
        # After `and`, `or`, `not` or `a if c else b`, TileLang forgets which line it is on.
        if isinstance(frame, BoolOpFrame):
            builder.set_fileline(
                builder.current_file, builder.current_line, builder.current_macro_name
            )

    with (
        quiet(),
        patch.object(Builder, "with_frame", keeping_line),
        patch.object(Builder, "set_fileline", on_users_line),
        patch.object(JITImpl, "__call__", _elaborate),
        patch.object(tilelang, "compile", _uncompiled),
    ):
        yield


def is_kernel(candidate: Any) -> bool:
    return isinstance(candidate, JITImpl | PrimFunc | JITKernel | _Uncompiled)


def _built(kernel: Any) -> Any:
    """What a factory with all its constants given returns; any other kernel as it is."""
    if not isinstance(kernel, functools.partial):
        return kernel
    factory = kernel.func
    if isinstance(factory, JITImpl) and factory.func.tensor_args:
        return kernel
    return kernel() if _accepts(factory, kernel.args, kernel.keywords) else kernel


def _accepts(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    signature = function.signature if isinstance(function, JITImpl) else inspect.signature(function)
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _is_factory(kernel: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    # Asked with arguments that do not fit, TileLang would take it for eager from then on.
    if not kernel.func.tensor_args and not _accepts(kernel, args, kwargs):
        return True
    return bool(kernel.initialize_jit_mode(*args, **kwargs) == "lazy")


def trace(kernel: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Traced, list[Any]]:
    """The kernel's IR, and an argument for each of its parameters: None for those it allocates."""
    with _tracing():
        kernel = _built(kernel)
        while isinstance(kernel, functools.partial):
            kernel, args, kwargs = kernel.func, (*kernel.args, *args), kernel.keywords | kwargs
        if isinstance(kernel, JITImpl):
            if any(hasattr(arg, "shape") for arg in args) and _is_factory(kernel, args, kwargs):
                raise NotAKernelError(
                    "it is a factory: pass functools.partial(factory, *constants), then the tensors"
                )
            eager, kernel = kernel, _elaborate(kernel, *args, **kwargs)
            args, kwargs = list(eager.func.parse_args(*args, **kwargs)[1].values()), {}
    kernel = _without_binary(kernel)
    traced = _freeze(kernel)
    count = len(kernel.prim_func.params)
    if kwargs or len(args) != count - len(traced.allocates):
        raise NotAKernelError(
            f"it takes {count - len(traced.allocates)} positional arguments, not {len(args)}"
        )
    given = iter(args)
    return traced, [None if n in traced.allocates else next(given) for n in range(count)]


def trace_factory(factory: Callable[[], Any]) -> Traced:
    with _tracing():
        return _freeze(_without_binary(factory()))


def _without_binary(kernel: Any) -> _Uncompiled:
    if isinstance(kernel, PrimFunc):
        return _Uncompiled(kernel)
    if isinstance(kernel, JITKernel):
        out_idx = None if "tilelang_out_idx" in kernel.prim_func.attrs else kernel.out_idx
        return _Uncompiled(kernel.prim_func, out_idx, kernel.pass_configs, kernel.compile_flags)
    if not isinstance(kernel, _Uncompiled):
        raise NotAKernelError("it is not made with @tilelang.jit or @T.prim_func")
    return kernel


def _freeze(kernel: _Uncompiled) -> Traced:
    func = kernel.prim_func
    out_idx, configs, flags = _merge_func_compile_args(
        func, kernel.out_idx, kernel.pass_configs, kernel.compile_flags
    )
    indices = [out_idx] if isinstance(out_idx, int) else list(out_idx or ())
    for name in ("tilelang_out_idx", "tilelang_pass_configs", "tilelang_compile_flags"):
        func = func.without_attr(name)
    return Traced(
        tvm.ir.save_json(func),
        {_plain(name): _plain(value) for name, value in (configs or {}).items()},
        [flags] if isinstance(flags, str) else [str(flag) for flag in flags or ()],
        [int(index) % len(func.params) for index in indices],
        str(kernel.target or ""),
    )


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | tvm.ffi.Array):
        return [_plain(item) for item in value]
    return getattr(value, "value", value)  # an enum member, or one of TVM's boxed constants


def thaw(traced: Traced) -> Any:
    with suppress(Exception):
        if isinstance(func := tvm.ir.load_json(traced.ir), PrimFunc):
            return func
    raise Refusal(Finding("crash", "Tracing the answer gave something that is not a kernel."))
