"""Runs a whole program: binds its arguments, launches its kernels and inspects the outputs."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tilewise.dtypes import Array, DType, poison
from tilewise.findings import Finding, Refusal, subscript
from tilewise.sim import arithmetic, ir, limits
from tilewise.sim.cells import Cells, Registers, units
from tilewise.sim.dataflow import Dataflow
from tilewise.sim.facts import Facts
from tilewise.sim.lanes import Frame, Lanes
from tilewise.sim.memory import Memory
from tilewise.sim.races import History
from tilewise.sim.scheduling import across_rows
from tilewise.sim.signature import bind, shape_of
from tilewise.sim.statements import Interpreter
from tilewise.sim.trace import Trace

# Enough lanes to hide Python's overhead, and few enough that the arrays stay in cache.
_LANES_PER_BATCH = 2**18
_WARNING_KINDS = frozenset(
    {
        "padding",
        "stray-write",
        "stray-lookup",
        "lost-update",
        "repeated-update",
        "short-copy",
        "not-finite",
        "split-accumulator",
        "repeated-work",
    }
)


@dataclass(frozen=True)
class Tensor:
    """A global tensor after the run, with masks of the same shape."""

    values: Array
    written: Array
    raced: Array
    is_output: bool
    site: ir.Site  # the last statement that writes it, or else its declaration


@dataclass
class Run:
    arguments: list[Any] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    trace: Trace = field(default_factory=Trace)
    facts: Facts = field(default_factory=Facts)
    program: ir.Program | None = None
    finished: bool = False

    @property
    def errors(self) -> list[Finding]:
        return [f for f in self.trace.findings.values() if f.kind not in _WARNING_KINDS]

    @property
    def warnings(self) -> list[Finding]:
        raced = {error.line for error in self.errors if error.kind == "race"}
        return [
            f
            for f in self.trace.findings.values()
            if f.kind in _WARNING_KINDS and not (f.kind == "lost-update" and f.line in raced)
        ]


def run(
    program: ir.Program,
    facts: Facts,
    arguments: Sequence[Any],
    outputs: Collection[int],
    seconds: float = limits.SECONDS,
) -> Run:
    """Runs `program` in place on `arguments`.

    The parameters numbered in `outputs` start undefined and must all be written. Those given as
    None are allocated.
    """
    result = Run(facts=facts, program=program)
    for warning in program.warnings:
        result.trace.report(warning)
    machine = _Machine(program, facts, result, time.monotonic() + seconds)
    try:
        with np.errstate(all="ignore"):
            machine.bind(arguments, outputs)
            machine.host(program.body)
        result.finished = True
    except KeyError as error:
        if not isinstance(error.args[0], ir.Node):
            raise
        what = "a size or a host-side value that the arguments do not determine"
        result.trace.report(limits.unsupported(program.site, what).finding)
    except Refusal as refusal:
        result.trace.report(refusal.finding)
    machine.inspect_tensors()
    return result


class _Machine:
    def __init__(self, program: ir.Program, facts: Facts, result: Run, deadline: float) -> None:
        self._program, self._facts, self._result, self._deadline = program, facts, result, deadline
        self._memory = Memory(result.trace, program.site, guards_global=program.guards_global)
        self._values: dict[ir.Var, Any] = {}
        self._tensors: list[tuple[ir.Buffer, Array, Cells]] = []

    def bind(self, arguments: Sequence[Any], outputs: Collection[int]) -> None:
        self._values = bind(self._program, arguments)
        # An optional tensor that is passed as None has no elements, whatever its declared shape.
        absent = {
            param.storage
            for number, param in enumerate(self._program.params)
            if isinstance(param, ir.Buffer) and arguments[number] is None and number not in outputs
        }
        shapes = {
            storage: (0,) if storage in absent else shape_of(storage.shape, self._values)
            for storage in (
                *(p.storage for p in self._program.params if isinstance(p, ir.Buffer)),
                *ir.storages(self._program),
            )
            if storage.scope == "global"
        }
        if (total := sum(map(math.prod, shapes.values()))) > limits.TENSOR_ELEMENTS:
            what = f"The tensors have {total:,} elements"
            raise limits.too_large(self._program.site, what, limits.TENSOR_ELEMENTS)
        for number, (param, given) in enumerate(zip(self._program.params, arguments, strict=True)):
            array = given
            if isinstance(param, ir.Buffer):
                shape = shapes[param.storage]
                array = np.full(shape, poison(param.dtype)) if given is None else given
                data = _span(array, param.storage.unit)
                cells = Cells(param.storage, shape, data, defined=number not in outputs)
                self._memory.cells[param.storage] = cells
                self._tensors.append((param, array, cells))
            self._result.arguments.append(array)
        for storage, shape in shapes.items():
            if storage not in self._memory.cells:
                slots = max(1, units(storage, shape))
                self._memory.cells[storage] = Cells.new(storage, shape, 1, slots)
        self._result.trace.shapes.update(shapes)

    def host(self, body: ir.Body) -> None:
        for statement in body:
            self._host_statement(statement)

    def _host_statement(self, statement: ir.Stmt) -> None:
        def value(expr: ir.Expr) -> Any:
            return arithmetic.evaluate(expr, self._values)

        match statement:
            case ir.Launch():
                self._launch(statement, shape_of(statement.grid, self._values))
            case ir.Bind():
                self._values[statement.var] = value(statement.value)
            case ir.If():
                self.host(statement.then if value(statement.condition) else statement.otherwise)
            case ir.Serial():
                for turn in range(value(statement.extent)):
                    self._values[statement.var] = value(statement.start) + turn
                    self.host(statement.body)
            case ir.Require():
                if not value(statement.condition):
                    raise Refusal(
                        statement.site.finding("assertion", f"{statement.what} is false.")
                    )
            case _:
                raise limits.unsupported(statement.site, "this statement outside T.Kernel")

    def _launch(self, launch: ir.Launch, grid: tuple[int, ...]) -> None:
        memory, threads, blocks = self._memory, math.prod(launch.threads), math.prod(grid)
        _check_grid(launch, grid)
        if blocks == 0:
            message = "The grid has no blocks, and CUDA refuses to launch that."
            advice = "Whoever calls a kernel on an empty input skips the launch, as `check` does."
            memory.trace.report(launch.site.finding("empty-grid", message, advice))
        memory.launch += 1
        written = ir.written_storages(launch)
        for storage, cells in memory.cells.items():
            watched = storage.scope == "global" and storage in written
            cells.history = History(cells.data.size, memory.clock) if watched else None
        tiles = [self._plan(s, launch) for s in ir.storages(launch) if s.scope != "global"]
        widest = max(threads, *(tile.slots for tile in tiles), *self._loop_sizes(launch))
        whole_grid = any(isinstance(n, ir.Barrier) and n.among == "grid" for n in launch.nodes)
        batch = max(1, blocks if whole_grid else _LANES_PER_BATCH // widest)
        interpreter = Interpreter(launch, memory, self._facts, self._deadline - time.monotonic())
        frame = Frame(np.arange(threads, dtype=np.int32)[None])
        for first in range(0, blocks, batch):
            numbers = np.arange(first, min(first + batch, blocks))[:, None]
            memory.clock.begin_batch(first, len(numbers), threads)
            for tile in tiles:
                memory.cells[tile.storage] = tile.allocate(len(numbers), memory)
            values = (
                self._values
                | _coordinates(launch.block_vars, numbers, grid)
                | _coordinates(launch.thread_vars, frame.thread, launch.threads)
            )
            scope = {var: (value, None) for var, value in values.items()}
            interpreter.run_batch(Lanes(frame, numbers, dict(scope)))

    def _loop_sizes(self, launch: ir.Launch) -> list[int]:
        return [1] + [
            math.prod(int(e.value) if isinstance(e, ir.Const) else 1024 for e in loop.extents)
            for loop in launch.nodes
            if isinstance(loop, ir.Parallel)
        ]

    def _plan(self, storage: ir.Storage, launch: ir.Launch) -> "_Tile":
        shape = shape_of(storage.shape, self._values)
        self._result.trace.shapes[storage] = shape
        threads, size = math.prod(launch.threads), max(1, units(storage, shape))
        slots, registers = size * threads if storage.scope == "local" else size, None
        layout = self._facts.fragments.get(storage.site.id)
        if storage.scope == "fragment" and layout is not None and layout.step.size == size:
            registers = Registers(across_rows(layout, launch), threads)
            slots = registers.slot_count
        if slots > limits.TILE_ELEMENTS:
            what = f"`{storage.name}` has {slots:,} elements in each block"
            raise limits.too_large(storage.site, what, limits.TILE_ELEMENTS)
        return _Tile(storage, shape, size, slots, registers)

    def inspect_tensors(self) -> None:
        trace = self._result.trace
        for buffer, array, cells in self._tensors:
            written, raced = (_like(array, cells, mask) for mask in (cells.written, cells.raced))
            stores = [
                node
                for node in self._program.nodes
                if isinstance(node, ir.Store | ir.Effect)
                and buffer.storage in ir.written_storages(node)
            ]
            site = stores[-1].site if stores else buffer.storage.site
            tensor = Tensor(array, written, raced, not cells.defined, site)
            self._result.tensors[buffer.name] = tensor
            if cells.taint is not None:
                effect = f"the value reaches `{buffer.name}`"
                for finding in self._memory.origins.explain(cells.taint, effect):
                    trace.report(finding)
            if self._result.finished and not cells.defined and not written.all():
                trace.report(_unwritten(buffer.name, tensor, stores, Dataflow(self._program)))


def _unwritten(name: str, tensor: Tensor, stores: Sequence[ir.Stmt], flow: Dataflow) -> Finding:
    written = tensor.written
    missing = written.size - int(np.count_nonzero(written))
    index = tuple(map(int, np.unravel_index(np.argmin(written), written.shape)))
    message = (
        f"{missing:,} of the {written.size:,} elements of `{name}` are never written, "
        f"the first being {subscript(name, index)}."
    )
    tables = (flow.table_behind(s.target) for s in stores if isinstance(s, ir.Store))
    whole_rows = written.ndim < 2 or (written.all(axis=-1) == written.any(axis=-1)).all()
    if not stores:
        message = f"Nothing is ever written to `{name}`."
        advice = f"A result that stays in a fragment is lost: copy it to `{name}`."
    elif whole_rows and (table := next(filter(None, tables), None)):
        advice = (
            f"`{table}` says where this line writes. If every block and step is there, then "
            f"`{table}` never names that place: look at whatever fills it."
        )
    elif all((np.diff(written.view(np.int8), axis=n) <= 0).all() for n in range(written.ndim)):
        advice = (
            "The end is missing. Are there enough blocks and iterations (T.ceildiv rounds up; // "
            "rounds down), and does each tile start at its block's number times the tile's size?"
        )
        if written.ndim > 1:
            advice += " Block numbers come in the order of T.Kernel's counts."
    else:
        advice = (
            "There are gaps. Is each loop and tile as long as the step from one block's start to "
            "the next? That is the tile's size, not the number of threads. Work out by hand what "
            "blocks 0 and 1 write."
        )
    return tensor.site.finding("unwritten", message, advice, buffer=name, index=index)


@dataclass(frozen=True)
class _Tile:
    """An on-chip allocation, made anew for each batch of blocks."""

    storage: ir.Storage
    shape: tuple[int, ...]
    size: int
    slots: int
    registers: Registers | None

    def allocate(self, blocks: int, memory: Memory) -> Cells:
        cells = Cells.new(self.storage, self.shape, blocks, self.slots)
        cells.size, cells.registers = self.size, self.registers
        if self.storage.scope == "shared":
            cells.history = History(cells.data.size, memory.clock)
        return cells


def _check_grid(launch: ir.Launch, grid: tuple[int, ...]) -> None:
    for extent, most in zip(grid, limits.GRID, strict=False):
        if not 0 <= extent <= most:
            message = f"The grid is {grid}, but the most that a GPU launches is {limits.GRID}."
            raise Refusal(launch.site.finding("launch", message, "Put the longest axis first."))
    if math.prod(grid) > limits.BLOCKS:
        raise limits.too_large(
            launch.site, f"The grid has {math.prod(grid):,} blocks", limits.BLOCKS
        )


def _coordinates(
    variables: tuple[ir.Var, ...], numbers: Array, extents: tuple[int, ...]
) -> dict[ir.Var, Any]:
    """The first variable counts fastest, as `x` does in CUDA."""
    values = {}
    for var, extent in zip(variables, extents, strict=False):
        values[var] = var.dtype.type(0) if extent == 1 else (numbers % extent).astype(var.dtype)
        numbers = numbers // extent
    return values


def _span(array: Array, unit: DType) -> Array:
    """The memory from the array's first element to its last, as one row."""
    if array.size == 0:
        return np.zeros((1, 1), unit)
    reach = sum((n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True))
    raw = array.view(f"u{array.itemsize}")
    span = np.lib.stride_tricks.as_strided(raw, (reach // array.itemsize + 1,), (array.itemsize,))
    return span.view(unit)[None]


def _like(array: Array, cells: Cells, mask: Array | None) -> Array:
    """A mask over the cells, as a mask over the array."""
    if mask is None:
        return np.broadcast_to(False, array.shape)
    strides = [stride // cells.data.itemsize for stride in array.strides]
    return np.lib.stride_tricks.as_strided(mask, array.shape, strides)
