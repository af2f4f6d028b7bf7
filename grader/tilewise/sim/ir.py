"""The small language that the simulator runs. `tilewise.dsl` translates TileLang into it.

Nodes compare by identity, and the translator makes equal expressions one object.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, dataclass_transform

from tilewise.dtypes import DType
from tilewise.findings import Finding

Scope = Literal["global", "shared", "fragment", "local", "reducer"]


@dataclass(frozen=True)
class Site:
    """A statement or allocation. `id` tells apart those that share a line."""

    id: int
    file: str | None
    line: int | None

    def finding(self, kind: str, message: str, advice: str = "", **where: Any) -> Finding:
        return Finding(kind, message, self.line, self.file, advice, **where)


@dataclass_transform(eq_default=False)
class Node:
    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False)(cls)

    def children(self) -> Iterator[Node]:
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            for item in value if isinstance(value, tuple) else (value,):
                if isinstance(item, Node):
                    yield item

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """This node and all below it, each once, in source order."""
        below = (node for child in self.children() for node in child.nodes)
        return (self, *dict.fromkeys(below))


@dataclass(eq=False)
class Storage:
    """An allocation. Several buffers may be views of one."""

    name: str
    scope: Scope
    site: Site
    shape: tuple[Expr, ...]
    dtype: DType
    unit: DType  # the narrowest type that any view gives it
    is_var: bool = False  # a T.alloc_var, which starts at zero
    padding: Expr | None = None
    reducer_op: str | None = None


@dataclass(eq=False)
class Buffer:
    name: str
    storage: Storage
    dtype: DType
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...] = ()
    offset: Expr | None = None


class Expr(Node):
    dtype: DType


class Const(Expr):
    value: Any


class Var(Expr):
    name: str


class Op(Expr):
    """A pure function of its arguments, lane by lane: see `arithmetic`."""

    name: str
    args: tuple[Expr, ...]


class Choose(Expr):
    """A conditional that evaluates only the side that it takes."""

    condition: Expr
    then: Expr
    otherwise: Expr


class Element(Expr):
    """`buffer[indices]`: a load where it is evaluated, and the target of a store."""

    buffer: Buffer
    indices: tuple[Expr, ...]

    @cached_property
    def address_vars(self) -> tuple[Var, ...] | None:
        """The variables that decide the address, or None if memory or other threads do too."""
        parts = (*self.indices, *self.buffer.shape, *filter(None, [self.buffer.offset]))
        nodes = dict.fromkeys(node for part in parts for node in part.nodes)
        if any(isinstance(node, Element | Vote | Atomic) for node in nodes):
            return None
        return tuple(node for node in nodes if isinstance(node, Var))


class Vote(Expr):
    """A value made from other threads' values: a shuffle, ballot or warp reduction."""

    name: str
    args: tuple[Expr, ...]


class Atomic(Expr):
    """Combines `value` into `target`, and evaluates to what was there before."""

    op: str
    target: Element
    value: Expr
    returns: bool = False


class BeyondSlice(Expr):
    """`value`, marked as unintended wherever a copy has run past the slice that it was given."""

    value: Expr
    beyond: Expr
    element: Element


class Region(Node):
    """A box of a buffer: `element` as its variables range over `extents`."""

    element: Element
    vars: tuple[Var, ...]
    extents: tuple[Expr, ...]


class Stmt(Node):
    site: Site


Body = tuple[Stmt, ...]


class Store(Stmt):
    target: Element
    value: Expr
    asynchronous: bool = False

    @cached_property
    def leaves_shared_memory(self) -> bool:
        sources = {storage.scope for storage in storages(self.value)}
        return self.target.buffer.storage.scope == "global" and "shared" in sources


class Bind(Stmt):
    var: Var
    value: Expr


class Effect(Stmt):
    value: Expr


class Require(Stmt):
    """An assertion, or an assumption that the compiler was told to rely on."""

    condition: Expr
    what: str


class If(Stmt):
    condition: Expr
    then: Body
    otherwise: Body


class Serial(Stmt):
    var: Var
    start: Expr
    extent: Expr
    body: Body
    pipelined: bool = False


class While(Stmt):
    condition: Expr
    body: Body


class Jump(Stmt):
    to: Literal["break", "continue", "return"]


class Parallel(Stmt):
    """A loop nest shared out among threads: `T.Parallel`, or what a copy or fill stands for.

    In the latter, `follows` is the fragment element whose owners run each iteration.
    """

    vars: tuple[Var, ...]
    extents: tuple[Expr, ...]
    body: Body
    tile_op: bool = False
    follows: Element | None = None


class Barrier(Stmt):
    among: Literal["warp", "block", "named", "grid"]


class AwaitCopies(Stmt):
    """Waits until at most `allowed` asynchronous copies are still in flight."""

    allowed: int


class Reduce(Stmt):
    op: str
    source: Region
    target: Region
    axis: int
    clear: bool
    keeps_nan: bool


class Scan(Stmt):
    op: str
    source: Region
    target: Region
    axis: int
    reverse: bool


class Gemm(Stmt):
    a: Region
    b: Region
    c: Region
    transpose_a: bool
    transpose_b: bool
    clear: Expr


class Launch(Stmt):
    block_vars: tuple[Var, ...]
    grid: tuple[Expr, ...]
    thread_vars: tuple[Var, ...]
    threads: tuple[int, ...]
    body: Body
    flushes_subnormals: bool = False


class Signature(Node):
    site: Site
    params: tuple[Buffer | Var, ...]


class Program(Signature):
    """A whole function: host statements, among them one launch for each `T.Kernel`."""

    body: Body
    warnings: tuple[Finding, ...] = ()
    guards_global: bool = True


def written_elements(*roots: Node) -> Iterator[Element]:
    for root in roots:
        for node in root.nodes:
            if isinstance(node, Store | Atomic):
                yield node.target
            elif isinstance(node, Reduce | Scan):
                yield node.target.element
            elif isinstance(node, Gemm):
                yield node.c.element


def written_storages(*roots: Node) -> set[Storage]:
    return {element.buffer.storage for element in written_elements(*roots)}


def pipelines(root: Node) -> list[Serial]:
    return [node for node in root.nodes if isinstance(node, Serial) and node.pipelined]


def storages(*roots: Node) -> dict[Storage, None]:
    """Every storage that is touched below `roots`, in source order."""
    return {
        node.buffer.storage: None
        for root in roots
        for node in root.nodes
        if isinstance(node, Element)
    }
