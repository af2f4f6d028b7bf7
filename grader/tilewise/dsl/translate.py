"""Translates a traced function into the simulator's program.

It also stamps each statement with its site, so that the compiler's decisions can be traced back.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm
from tilelang.ir import get_prim_func_span, get_stmt_span, set_stmt_span
from tvm import tirx

from tilewise.dsl.early_start import check_early_start
from tilewise.dsl.expressions import INT, Expressions, call_name, handle
from tilewise.dsl.tile_ops import TileOps
from tilewise.findings import Refusal
from tilewise.reading.habits import NO_KERNEL_ADVICE
from tilewise.sim import ir
from tilewise.sim.limits import unsupported

_DEFAULT_THREADS = (128, 1, 1)
_JUMPS: dict[str, Any] = {
    "break_loop": "break",
    "loop_break": "break",
    "continue_loop": "continue",
    "thread_return": "return",
}
# Hints about timing and registers, and printing: none changes a value.
_WITHOUT_EFFECT = frozenset(
    {
        *("pdl_trigger", "ptx_commit_group", "fence_proxy_async", "set_max_nreg"),
        *("no_set_max_nreg", "annotate_producer_reg_dealloc", "annotate_consumer_reg_alloc"),
        *("prefetch_l1", "prefetchu_l1", "prefetch_l2"),
    }
)


@dataclass(frozen=True)
class Translation:
    program: ir.Program
    expressions: Expressions
    serial_loop_vars: frozenset[int]


def signature(func: Any) -> ir.Signature:
    """The parameters alone, which can be read even where the body cannot be simulated."""
    return _Statements(func).signature


def translate(func: Any, *, guards_global: bool, fast_math: bool = False) -> Translation:
    statements = _Statements(func)
    statements.fast_math = fast_math
    body = statements.body(func.body)
    site, params = statements.signature.site, statements.signature.params
    program = ir.Program(site, params, body, tuple(statements.tile_ops.warnings), guards_global)
    return Translation(program, statements.x, frozenset(statements.serial_loop_vars))


def _is_tile_op(node: Any) -> bool:
    return isinstance(node, tirx.Call) and getattr(node.op, "name", "").startswith("tl.tileop.")


class _Statements:
    fast_math = False

    def __init__(self, func: Any) -> None:
        self.x = x = Expressions()
        self.tile_ops = TileOps(x)
        self.serial_loop_vars: set[int] = set()
        self._in_kernel = False
        self._launches: list[ir.Launch] = []
        self._first_wait: ir.Site | None = None  # the T.pdl_sync of the launch in hand
        x.site = x.new_site(get_prim_func_span(func))
        buffers = func.buffer_map
        params = tuple(x.buffer(buffers[p]) if p in buffers else x.var(p) for p in func.params)
        self.signature = ir.Signature(x.site, params)

    def body(self, node: Any) -> ir.Body:
        return () if node is None else tuple(self._statement(node))

    def _begin(self, node: Any) -> ir.Site:
        site = self.x.site = self.x.new_site(get_stmt_span(node))
        set_stmt_span(node, self.x.stamp(site))
        return site

    def _statement(self, node: Any) -> Iterator[ir.Stmt]:
        x, kind = self.x, type(node).__name__
        if kind == "SeqStmt":
            for child in node.seq:
                yield from self._statement(child)
            return
        if kind == "SBlockRealize":
            self._allocate(node.block)
            yield from self._statement(node.block.body)
            return
        site = self._begin(node)
        match kind:
            case "BufferStore":
                self._require_kernel(f"This writes `{node.buffer.name}`")
                yield self._store(node)
            case "Bind":
                yield from self._bind(node)
            case "Evaluate":
                yield from self._evaluate(node.value)
            case "IfThenElse":
                condition = x.expr(node.condition)
                yield ir.If(site, condition, self.body(node.then_case), self.body(node.else_case))
            case "While":
                yield ir.While(site, x.expr(node.condition), self.body(node.body))
            case "For":
                yield self._for(node)
            case "AssertStmt":
                yield ir.Require(site, x.expr(node.condition), "This assertion")
            case "AttrStmt" if node.attr_key not in ("warp_specialize", "thread_extent"):
                yield from self._statement(node.body)
            case "AttrStmt":
                raise unsupported(site, "T.ws or T.launch_thread")
            case "DeclBuffer" | "AllocBuffer":
                x.buffer(node.buffer)
            case _:
                raise unsupported(site, f"a statement of kind {kind}")

    def _require_kernel(self, what: str) -> None:
        if not self._in_kernel:
            message = f"{what} outside any `with T.Kernel(...)`, so no GPU thread runs it."
            raise Refusal(self.x.site.finding("no-kernel", message, NO_KERNEL_ADVICE))

    def _allocate(self, block: Any) -> None:
        x = self.x
        for buffer in block.alloc_buffers:
            x.buffer(buffer)
        annotations = block.annotations
        reducers = (annotations.get(key, {}) for key in ("reducer_info", "reducer_info_v2"))
        for data, info in (item for table in reducers for item in table.items()):
            if storage := x.storage_of(data):
                storage.scope = "reducer"
                storage.reducer_op = str(getattr(info["op"], "value", info["op"]))
        for data, value in annotations.get("safe_value_map", {}).items():
            if storage := x.storage_of(data):
                if storage.padding is not None:
                    raise unsupported(x.site, f"two safe values for `{storage.name}`")
                plain = isinstance(value, int | float)
                storage.padding = x.const(value, storage.dtype) if plain else x.expr(value)

    def _store(self, node: Any) -> ir.Stmt:
        x = self.x
        width = max([node.value.dtype.lanes, *(index.dtype.lanes for index in node.indices)])
        if width == 1:
            target = x.element(node)
            value = x.cast(x.expr(node.value), target.dtype)
            if target.buffer.storage.scope == "reducer" and target in value.nodes:
                return self._older_reducer_update(target, value)
            return ir.Store(x.site, target, value)
        x.lane = lane = ir.Var(INT, "lane")
        store = ir.Store(x.site, x.element(node), x.expr(node.value))
        x.lane = None
        reads = (
            n for n in store.value.nodes if isinstance(n, ir.Element) and n is not store.target
        )
        if any(read.buffer.storage is store.target.buffer.storage for read in reads):
            raise unsupported(x.site, "a vector store that may overlap its own source")
        return ir.Serial(x.site, lane, x.const(0), x.const(width), (store,))

    def _older_reducer_update(self, target: ir.Element, value: ir.Expr) -> ir.Stmt:
        """`acc[i] += v` and `acc[i] = T.max(acc[i], v)`, which T.reducer_update replaces."""
        x, op = self.x, str(target.buffer.storage.reducer_op)
        if isinstance(value, ir.Op) and value.name in (op, *["add", "fma"] * (op == "sum")):
            others = [arg for arg in value.args if arg is not target]
            if len(others) == len(value.args) - 1 and (
                value.name != "fma" or value.args[2] is target
            ):
                term = x.op("mul", target.dtype, *others) if value.name == "fma" else others[0]
                return ir.Effect(x.site, ir.Atomic(target.dtype, op, target, term))
        raise unsupported(x.site, "this update of a reducer")

    def _bind(self, node: Any) -> Iterator[ir.Stmt]:
        x, value = self.x, node.value
        if _is_tile_op(value) or node.var.dtype.bits == 0:  # a call that has no result
            yield from self._evaluate(value)
        elif str(node.var.dtype) == "handle":
            x.pointers[handle(node.var)] = yield from self._pointer(value)
        elif node.var.dtype.lanes > 1 or not x.knows_variables_of(value):
            # A slice with a name, or T.Persistent's tile, which it binds ahead of its own loop.
            x.inlined[handle(node.var)] = value
        else:
            x.analyzer.update(node.var, x.analyzer.const_int_bound(value), True)
            yield ir.Bind(x.site, x.var(node.var), x.expr(value))

    def _pointer(self, value: Any) -> Any:
        """Binds the byte offset that a pointer has now, and returns its storage and that."""
        x, wide = self.x, np.dtype("int64")
        while isinstance(value, tirx.Call) and call_name(value) == "reinterpret":
            value = value.args[0]
        if isinstance(value, tirx.Var) and handle(value) in x.pointers:
            return x.pointers[handle(value)]
        if isinstance(value, tirx.Var) and (storage := x.storage_of(value)):
            return storage, x.const(0, wide)
        if not isinstance(value, tirx.Call):
            raise unsupported(x.site, "a pointer that is loaded from memory or calculated")
        element = x.element(value)
        buffer = element.buffer
        offset: ir.Expr = x.const(0, wide)
        for axis, index in enumerate(element.indices):
            if buffer.strides:
                index = x.op("mul", wide, x.cast(index, wide), buffer.strides[axis])
            else:
                offset = x.op("mul", wide, offset, buffer.shape[axis])
            offset = x.op("add", wide, offset, index)
        offset = x.op("mul", wide, offset, x.const(buffer.dtype.itemsize))
        var = ir.Var(wide, "offset")
        yield ir.Bind(x.site, var, x.op("add", wide, offset, buffer.offset or x.const(0)))
        return buffer.storage, var

    def _evaluate(self, value: Any) -> Iterator[ir.Stmt]:
        x = self.x
        if not isinstance(value, tirx.Call):
            return
        name, args = call_name(value), list(value.args)
        if name in _WITHOUT_EFFECT or "debug_print" in str(getattr(args and args[0], "value", "")):
            return
        if name != "assume":
            self._require_kernel(f"This T.{name} is")
        if _is_tile_op(value):
            yield self.tile_ops.translate(value)
        elif name in _JUMPS:
            yield ir.Jump(x.site, _JUMPS[name])
        elif name == "tvm_storage_sync":
            among = "warp" if args[0].value == "warp" else "named" if args[1:] else "block"
            yield ir.Barrier(x.site, among)  # type: ignore[arg-type]
        elif name in ("sync_warp", "sync_grid"):
            yield ir.Barrier(x.site, "warp" if name == "sync_warp" else "grid")
        elif name == "pdl_sync":
            self._first_wait = self._first_wait or x.site
        elif name == "ptx_wait_group":
            yield ir.AwaitCopies(x.site, int(args[0]))
        elif name in ("atomic_addx2_elem_op", "atomic_addx4_elem_op"):
            target, source = x.element(args[0]), x.element(args[1])
            for n in range(4 if "x4" in name else 2):
                addend = x.cast(x.after(source, n), target.dtype)
                yield self._effect(ir.Atomic(target.dtype, "sum", x.after(target, n), addend))
        elif name == "assume":
            yield ir.Require(x.site, x.expr(args[0]), "This assumption")
        elif name.startswith("device_assert"):
            yield ir.Require(x.site, x.expr(args[0]), "This assertion")
        else:
            yield self._effect(x.expr(value))

    def _effect(self, value: ir.Expr) -> ir.Stmt:
        """The compiler skips an atomic whole if any global element in it is out of bounds."""
        x = self.x
        statement: ir.Stmt = ir.Effect(x.site, value)
        if isinstance(value, ir.Atomic) and value.target.buffer.storage.scope != "reducer":
            for node in value.nodes[2:]:
                if isinstance(node, ir.Element) and node.buffer.storage.scope == "global":
                    for axis in range(len(node.indices)):
                        statement = ir.If(x.site, x.within(node, axis), (statement,), ())
        return statement

    def _range(self, loop: Any) -> tuple[ir.Var, ir.Expr, ir.Expr]:
        x = self.x
        if loop.step is not None and getattr(loop.step, "value", None) != 1:
            raise unsupported(x.site, "a loop with this kind of step")
        x.analyzer.bind(loop.loop_var, tvm.ir.Range.from_min_extent(loop.min, loop.extent), True)
        return x.var(loop.loop_var), x.expr(loop.min), x.expr(loop.extent)

    def _for(self, node: Any) -> ir.Stmt:
        site = self.x.site
        if node.kind == tirx.ForKind.THREAD_BINDING:
            return self._launch(node)
        if node.kind == tirx.ForKind.PARALLEL:
            return self._parallel(node)
        self.serial_loop_vars.add(handle(node.loop_var))
        pipelined = any("stage" in key for key in node.annotations) and bool(
            node.annotations.get("num_stages", 1)
        )
        return ir.Serial(site, *self._range(node), self.body(node.body), pipelined)

    def _parallel(self, node: Any) -> ir.Stmt:
        x, site, ranges = self.x, self.x.site, []
        self._require_kernel("This T.Parallel loop is")
        while isinstance(node, tirx.For) and node.kind == tirx.ForKind.PARALLEL:
            set_stmt_span(node, x.stamp(site))
            ranges.append(self._range(node))
            node = node.body
        variables, _, extents = zip(*ranges, strict=True)
        body = self.body(node)
        loop = ir.Parallel(site, variables, extents, body)
        touched = {storage.scope for storage in ir.storages(loop)}
        written = ir.written_storages(loop)
        if "fragment" in touched or any(s.scope != "local" or s.is_var for s in written):
            return loop
        # The compiler does not share out a loop that writes only T.alloc_local arrays.
        for var, start, extent in reversed(ranges):
            body = (ir.Serial(site, var, start, extent, body),)
        return body[0]

    def _launch(self, node: Any) -> ir.Stmt:
        x, site, ranges = self.x, self.x.site, []
        if self._in_kernel:
            raise unsupported(site, "T.thread_binding, or one T.Kernel inside another")
        while isinstance(node, tirx.For) and node.kind == tirx.ForKind.THREAD_BINDING:
            ranges.append(self._range(node))
            node = node.body
        *binds, block = node.seq if isinstance(node, tirx.SeqStmt) else [node]
        if not isinstance(block, tirx.SBlockRealize) or len(binds) != len(_DEFAULT_THREADS):
            raise unsupported(site, "this kind of kernel launch")
        annotations = block.block.annotations
        if any("cluster" in key for key in annotations):
            raise unsupported(site, "thread block clusters")
        threads = tuple(map(int, annotations.get("tl.launch_threads", _DEFAULT_THREADS)))
        thread_vars = tuple(x.var(bind.var) for bind in binds)
        x.thread = x.const(0)
        for bind, var, extent in reversed(list(zip(binds, thread_vars, threads, strict=True))):
            x.analyzer.bind(bind.var, tvm.ir.Range(0, extent), True)
            x.thread = x.op("add", INT, x.op("mul", INT, x.thread, x.const(extent)), var)
        self._in_kernel, self._first_wait = True, None
        body = self.body(block)
        self._in_kernel = False
        block_vars, _, grid = zip(*ranges, strict=True)
        launch = ir.Launch(site, block_vars, grid, thread_vars, threads, body, self.fast_math)
        if self._first_wait:
            check_early_start(launch, self._first_wait, self._launches)
        self._launches.append(launch)
        return launch
