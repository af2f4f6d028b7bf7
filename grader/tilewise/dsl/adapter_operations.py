"""Turns each of the adapter's calls into pipe instructions."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from tvm import tirx

from tilewise.aicore import program as p
from tilewise.aicore import rules
from tilewise.aicore.chips import ASCEND_910B, Pipe, Space
from tilewise.aicore.program import Buffer, Instruction, Stream, View
from tilewise.dsl import adapter_tiles as tiles
from tilewise.dsl.adapter_calls import POINT, REGION
from tilewise.dsl.adapter_tiles import Tile
from tilewise.dsl.ascend_walker import Env, Step, Walker
from tilewise.findings import Refusal
from tilewise.sim.ir import Site
from tilewise.sim.limits import unsupported

_L0_DEPTH = 128  # gemm_v0 takes K through L0A and L0B in pieces of this size, in two halves of each


class Operations(Walker):
    spaces: ClassVar[dict[str, Space]] = {
        "global": "GM",
        **{f"adapter.{space}": space for space in ASCEND_910B.capacity},
    }

    def __init__(self, func: Any, arguments: Sequence[Any]) -> None:
        super().__init__(func, arguments)
        self.staging: list[Buffer] = []  # gemm_v0's own, in L0A and L0B
        self.handlers = {
            "copy": self._copy,
            "atomic_add": lambda call: self._copy(call, accumulate=True),
            "elementwise": lambda call: self._elementwise(call.args[1], None, call.args[2:]),
            "counted": lambda call: self._elementwise(call.args[1], call.args[2], call.args[3:]),
            "cast": self._cast,
            "broadcast": self._broadcast,
            "transpose": self._transpose,
            "progression": self._progression,
            "reduce": self._reduce,
            "gemm_v0": self._gemm,
            "mma": self._mma,
        }

    def needs_scratch(self, nbytes: int) -> None:
        """The adapter gives such instructions one hidden buffer in UB, as large as any needs."""

    def tile(self, node: Any) -> Callable[[Env], Tile]:
        corner, *extents = node.args[1:]
        whole = self.whole(corner.buffer)
        starts = [self.integer(index) for index in corner.indices]
        # An extent is written `stop - start`, and only simplifying it shows that it is constant.
        sizes = [self.integer(self.x.analyzer.simplify(extent)) for extent in extents]
        is_point = self.name_of(node) == POINT
        return lambda env: Tile(
            whole,
            tuple([int(start(env)) for start in starts]),
            None if is_point else tuple([int(size(env)) for size in sizes]),
        )

    def _shape(self, node: Any) -> tuple[int, ...]:
        if self.name_of(node) == POINT:
            message = "This needs a buffer or a slice, and is given a single element."
            raise Refusal(self.site.finding("shape", message, "Write `:` for a whole axis."))
        return tuple(self.constant(self.x.analyzer.simplify(n)) for n in node.args[2:])

    def _nbytes(self, node: Any) -> int:
        return math.prod(self._shape(node)) * self.whole(node.args[1].buffer).dtype.itemsize

    def _is_tile(self, node: Any, kind: str) -> bool:
        return isinstance(node, tirx.Call) and self.name_of(node) == kind

    def _memoised(self, parts: Sequence[Callable[[Env], Any]], make: Callable[..., Any]) -> Step:
        """Most instructions are the same in every block and iteration, and are made only once."""
        made: dict[tuple[Any, ...], Sequence[Instruction]] = {}

        def step(env: Env) -> Iterable[Instruction]:
            key = tuple([part(env) for part in parts])
            if (instructions := made.get(key)) is None:
                if len(made) > 1024:
                    made.clear()
                instructions = made[key] = tuple(make(*key))
            return instructions

        return step

    def _number(self, node: Any) -> Callable[[Env], Any]:
        value = self.scalar(node)
        return lambda env: np.asarray(value(env)).item()

    def _copy(self, call: Any, accumulate: bool = False) -> Step:
        site, (source, target) = self.site, map(self.tile, call.args[1:3])
        relu, transpose = map(self.constant, call.args[3:5])
        pad = self.scalar(call.args[5])
        ends = tuple(self.whole(side.args[1].buffer) for side in call.args[1:3])
        spaces = tuple(end.buffer.space for end in ends)
        if spaces in (("UB", "L1"), ("L0C", "UB")):
            raise unsupported(site, f"the adapter's copy from {' to '.join(spaces)}, by way of GM")
        if spaces == ("GM", "L0C") and call.args[2].args[1].buffer.scope() == "adapter.fragment":
            message = (
                f"`{ends[1].buffer.name}` is a fragment, which here means one of the cube's "
                "memories. A vector core has no threads, and no registers to keep a tile in."
            )
            raise Refusal(site.finding("wrong-memory", message, "Allocate it with T.alloc_ub."))
        converts = spaces == ("UB", "UB") and ends[0].dtype != ends[1].dtype

        def step(env: Env) -> Iterable[Instruction]:
            copy = tiles.copy(site, source(env), target(env), pad(env), transpose=bool(transpose))
            if copy is None:
                return ()
            copy.relu, copy.accumulate = bool(relu), accumulate
            return (p.Cast(site, copy.target, copy.source) if converts else copy,)

        return step

    def _elementwise(self, name: Any, count: Any, nodes: Sequence[Any]) -> Step:
        site, op = self.site, str(name.value)
        self._shape(nodes[0])
        if op in ("sigmoid", "bitwise_xor"):
            self.needs_scratch(self._nbytes(nodes[0]))
        counted = (lambda env: None) if count is None else self._number(count)
        elements = [n for n, node in enumerate(nodes) if self._is_tile(node, POINT)]
        parts = [
            self.tile(node) if n in elements or self._is_tile(node, REGION) else self._number(node)
            for n, node in enumerate(nodes)
        ]

        def make(count: int | None, result: Tile, *operands: Any) -> Iterator[Instruction]:
            target = result.run(site, count)
            sources = tuple(
                tiles.same_size(site, target, x.run(site, count)) if isinstance(x, Tile) else x
                for x in operands
            )
            yield p.Elementwise(site, op, target, sources)

        def with_elements(env: Env) -> Stream:
            values = [part(env) for part in parts]
            for n in elements:
                # The adapter drains every pipe before it reads an operand out of a buffer.
                yield p.Barrier(site, "ALL")
                values[n] = yield p.Load(site, _scalar_operand(site, values[n]))
            yield from make(counted(env), *values)

        return with_elements if elements else self._memoised([counted, *parts], make)

    def _cast(self, call: Any) -> Step:
        site, mode = self.site, call.args[3].value
        parts = [*map(self.tile, call.args[1:3]), self._number(call.args[4])]
        return self._memoised(parts, lambda to, of, n: [tiles.cast(site, to, of, mode, n)])

    def _broadcast(self, call: Any) -> Step:
        site, axis = self.site, self.constant(call.args[3])
        self.needs_scratch(self._nbytes(call.args[1]) // 4)
        parts = [self.tile(node) for node in call.args[1:3]]
        return self._memoised(parts, lambda to, of: [tiles.broadcast(site, to, of, axis)])

    def _transpose(self, call: Any) -> Step:
        site = self.site

        def make(to: Tile, of: Tile) -> Iterator[Instruction]:
            yield p.Elementwise(site, "copy", to.matrix(site), (of.matrix(site).transposed(),))

        return self._memoised([self.tile(node) for node in call.args[1:3]], make)

    def _progression(self, call: Any) -> Step:
        site = self.site

        def make(tile: Tile, first: Any, step: Any, count: int) -> Iterator[Instruction]:
            view = tile.run(site, None if count < 0 else count)
            yield p.Elementwise(site, "copy", view, (first + step * np.arange(view.size),))

        return self._memoised([self.tile(call.args[1]), *map(self._number, call.args[2:])], make)

    def _reduce(self, call: Any) -> Step:
        site, op, shape = self.site, call.args[1].value, self._shape(call.args[2])
        dim, clear, *real = map(self.constant, call.args[4:])
        self.needs_scratch(self._nbytes(call.args[2]))
        while len(shape) > 2 and shape[0] == 1:
            shape = shape[1:]
        if len(shape) > 2 or not -len(shape) <= dim < len(shape):
            message = f"A tile of shape {list(shape)} cannot be reduced along axis {dim}."
            advice = "The source comes first, unlike in T.tile, and has at most two long axes."
            raise Refusal(site.finding("shape", message, advice))
        valid = tuple(real[-len(shape) :]) if any(real) else shape
        if len(valid) != len(shape) or any(a > b for a, b in zip(valid, shape, strict=True)):
            message = f"A `real_shape` of {real} is not a corner of a tile of shape {list(shape)}."
            raise Refusal(site.finding("shape", message))

        def make(tile: Tile, result: Tile) -> Iterator[Instruction]:
            source = tiles.shaped(tile.run(site), shape)._replace(shape=valid)
            target = result.run(site)
            if any(real) or result.extents != result.whole.shape:
                target = result.run(site, min(target.size, source.size // valid[dim]))
            yield p.Reduce(site, op, target, source, dim, accumulate=not clear)

        return self._memoised([self.tile(node) for node in call.args[2:4]], make)

    def _mma(self, call: Any) -> Step:
        site = self.site

        def make(a: Tile, b: Tile, c: Tile, init: Any) -> Iterator[Instruction]:
            yield p.Matmul(site, c.matrix(site), a.matrix(site), b.matrix(site), not init)

        return self._memoised([*map(self.tile, call.args[1:4]), self._number(call.args[4])], make)

    def _gemm(self, call: Any) -> Step:
        site, flips = self.site, [self.constant(flip) for flip in call.args[4:6]]
        (m, k), (_, n) = (
            (1, *self._shape(node))[-2:][:: -1 if flip else 1]
            for node, flip in zip(call.args[1:3], flips, strict=True)
        )
        dtype, depth = self.whole(call.args[1].args[1].buffer).dtype, min(k, _L0_DEPTH)
        first = (
            Buffer("gemm_v0's tile of A", "L0A", (m, depth), dtype, site, hidden=True),
            Buffer("gemm_v0's tile of B", "L0B", (depth, n), dtype, site, hidden=True),
        )
        halves = [first]
        if k > depth:
            halves.append(tuple(replace(half, address=half.nbytes) for half in first))  # type: ignore[arg-type]
        self.staging += [half for pair in halves for half in pair]

        def make(a: Tile, b: Tile, c: Tile, init: Any) -> Iterator[Instruction]:
            views = [tile.matrix(site) for tile in (a, b, c)]
            for view, space in zip(views, ("L1", "L1", "L0C"), strict=True):
                rules.require_space(site, view, space, "T.gemm_v0")
                rules.require_fractals(site, view.buffer)
            left, right = (v.transposed() if f else v for v, f in zip(views, flips, strict=False))
            rules.check_product(site, views[2], left, right, ASCEND_910B)
            return _staged_product(site, views[2], left, right, halves, bool(init))

        return self._memoised([*map(self.tile, call.args[1:4]), self._number(call.args[6])], make)


def _scalar_operand(site: Site, element: Tile) -> View:
    view = element.view(site)
    if view.offset != element.starts[0]:
        message = (
            f"The adapter finds a scalar operand by its first index alone, so this would read "
            f"element {element.starts[0]} of `{element.name}`, and not element {view.offset}."
        )
        raise Refusal(site.finding("shape", message, "Keep such scalars in a buffer of one axis."))
    return view


def _staged_product(
    site: Site, c: View, a: View, b: View, halves: Sequence[tuple[Buffer, Buffer]], init: bool
) -> Iterator[Instruction]:
    """The instructions and flags that the adapter's library has inside gemm_v0."""

    def after(source: Pipe, target: Pipe, event: int = 0) -> tuple[Instruction, Instruction]:
        return p.SetFlag(site, source, target, event), p.WaitFlag(site, source, target, event)

    (m, k), n = a.shape, b.shape[1]
    free = [after("M", "MTE1", half) for half in (0, 1)]
    yield from (*after("MTE2", "MTE1"), *after("FIX", "M"), free[0][0], free[1][0])
    for piece, start in enumerate(range(0, k, _L0_DEPTH)):
        half, depth = piece % 2, min(_L0_DEPTH, k - start)
        left = halves[half][0].whole.box((0, 0), (m, depth))
        right = halves[half][1].whole.box((0, 0), (depth, n))
        yield free[half][1]
        yield p.Copy(site, left, a.box((0, start), (m, depth)))
        yield p.Copy(site, right, b.box((start, 0), (depth, n)))
        yield from after("MTE1", "M", half)
        yield p.Matmul(site, c, left, right, accumulate=piece > 0 or not init)
        yield free[half][0]
    yield from (free[0][1], free[1][1], *after("MTE1", "MTE2"), *after("M", "FIX"))
