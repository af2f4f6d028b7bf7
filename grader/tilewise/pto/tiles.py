"""Tiles and views while a kernel runs, and the copies between them.

The rules on valid shapes and layouts are assertions in the C++ library that ptoas's output calls
(pto-isa, for A2 and A3). ptoas does not check them, and a release build on an NPU does not either.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewise.aicore.chips import ALIGNMENT, FRACTAL_ROWS
from tilewise.aicore.program import Buffer, Copy, Instruction, View
from tilewise.findings import Finding, Refusal
from tilewise.pto.ir import DTYPES, Op, TileType
from tilewise.sim import limits

LAYOUT_SYNTAX: Mapping[str, str] = {
    "ND": "neither `blayout` nor `slayout`",
    "DN": '`blayout="ColMajor"`',
    "NZ": '`blayout="ColMajor", slayout="RowMajor"`',
    "ZN": '`blayout="RowMajor", slayout="ColMajor"`',
    "ZZ": '`blayout="RowMajor", slayout="RowMajor"`',
}
_NOT_CLIPPED = "PTO clips nothing. Check the offsets, and cut the last tile short yourself."


@dataclass
class Tile:
    buffer: Buffer
    type: TileType
    valid: tuple[int, int]

    @property
    def name(self) -> str:
        return f"`{self.buffer.name}`"

    @property
    def whole(self) -> View:
        rows, columns = self.type.shape
        strides = (1, rows) if self.type.layout == "DN" else (columns, 1)
        return View(self.buffer, DTYPES[self.type.element], 0, self.type.shape, strides)

    @property
    def view(self) -> View:
        return self.whole._replace(shape=self.valid)


class Partition(NamedTuple):
    view: View
    offsets: tuple[int, ...]
    within: tuple[int, ...]  # the shape of the view that it was cut from

    @property
    def overhangs(self) -> bool:
        spans = zip(self.offsets, self.view.shape, self.within, strict=True)
        return any(start < 0 or start + size > most for start, size, most in spans)

    @property
    def description(self) -> str:
        spans = zip(self.offsets, self.view.shape, strict=True)
        box = ", ".join(f"{start}:{start + size}" for start, size in spans)
        return f"The partition `[{box}]` of a {dimensions(self.within)} view"


def fault(op: Op, kind: str, message: str, advice: str = "") -> Refusal:
    return Refusal(op.site.finding(kind, message, advice))


def dimensions(shape: tuple[int, ...]) -> str:
    return " by ".join(map(str, shape))


def check_valid(op: Op, tile: Tile) -> None:
    if not all(0 < n <= most for n, most in zip(tile.valid, tile.type.shape, strict=True)):
        raise fault(
            op,
            "valid-shape",
            f"{op.spelling} uses {tile.name}, whose valid shape is {dimensions(tile.valid)} here. "
            f"It must lie between 1 by 1 and the tile's own {dimensions(tile.type.shape)}.",
            "A tile takes the smaller of its size and what is left: `pto.min`. Where nothing is "
            "left, skip the work.",
        )


def require_valid(op: Op, tile: Tile, shape: tuple[int, int], like: Tile) -> None:
    if tile.valid != shape:
        raise fault(
            op,
            "valid-shape",
            f"{like.name} has a valid shape of {dimensions(like.valid)} here, so {op.spelling} "
            f"needs {dimensions(shape)} in {tile.name}, which has {dimensions(tile.valid)}.",
            "Give every tile that meets the ragged edge a `valid_shape` that ends there.",
        )


def require_layout(op: Op, tile: Tile, *layouts: str) -> None:
    if tile.type.layout not in layouts:
        raise fault(
            op,
            "layout",
            f"{op.spelling} needs {tile.name} in the {layouts[0]} layout, and it is in "
            f"{tile.type.layout}. ptoas lets that through, but the chip cannot do it.",
            f"Allocate {tile.name} with {LAYOUT_SYNTAX[layouts[0]]}.",
        )


def _window(op: Op, partition: Partition, tile: Tile) -> View:
    """The partition as the matrix that the transfer really touches."""
    view, layout = partition.view, op.attributes.get("layout", "nd")
    name = f"`{view.buffer.name}`"
    _check_bounds(op, partition)
    shape, strides = (1, *view.shape), (0, *view.strides)
    leading = [axis for axis, size in enumerate(shape[:-1]) if size != 1] or [len(shape) - 2]
    if layout not in ("nd", "dn") or len(leading) > 1:
        raise limits.unsupported(op.site, "a transfer of a partition that is not a plain matrix")
    view = view._replace(
        shape=(shape[leading[0]], shape[-1]), strides=(strides[leading[0]], strides[-1])
    )
    if view.shape != tile.valid:
        raise fault(
            op,
            "valid-shape",
            f"This partition of {name} is {dimensions(view.shape)}, but the valid shape of "
            f"{tile.name} is {dimensions(tile.valid)}. A transfer needs the two to agree.",
            "Use the same sizes in `partition_view` and in the tile's `valid_shape`.",
        )
    dense = 1 if layout == "nd" else 0
    if view.shape[dense] > 1 and view.strides[dense] != 1:
        raise fault(
            op,
            "strides",
            f"This view of {name} has strides {list(view.strides)}, but a transfer moves runs of "
            f"neighbouring elements: the {'last' if dense else 'first'} stride is taken to be 1.",
            "For a matrix stored row by row, the strides are `[columns, 1]`. A view that is stored "
            'column by column must say `layout="DN"`.',
        )
    return view


def _check_bounds(op: Op, partition: Partition) -> None:
    """Only memory can be overrun: a view's shape is a promise that nothing holds a kernel to."""
    view = partition.view
    last = view.offset + sum(
        (n - 1) * step for n, step in zip(view.shape, view.strides, strict=True)
    )
    if view.offset >= 0 and last < math.prod(view.buffer.shape):
        return
    advice = "Check the view's `shape` and `strides`, which count elements, against the tensor."
    raise fault(
        op,
        "out-of-bounds",
        f"{partition.description} reaches outside `{view.buffer.name}`, which holds "
        f"{dimensions(view.buffer.shape)} elements.",
        _NOT_CLIPPED if partition.overhangs else advice,
    )


def _overhang(op: Op, partition: Partition) -> Finding | None:
    """A warning, since it stays inside the tensor, and may be just what was meant."""
    if not partition.overhangs:
        return None
    name = partition.view.buffer.name
    message = f"{partition.description} goes over its edge, and lands on other parts of `{name}`."
    return op.site.finding("outside-view", message, _NOT_CLIPPED, buffer=name)


def _transfer(op: Op, partition: Partition, tile: Tile) -> tuple[View, View]:
    """The views in GM and on the chip, each with its dense axis last."""
    window = _window(op, partition, tile)
    if tile.type.memory != "acc":
        window = window._replace(dtype=tile.view.dtype)  # bits are moved, not converted
    if tile.type.layout == "DN":
        return window.transposed(), tile.view.transposed()
    return window, tile.view


def _check_transfer_layout(op: Op, tile: Tile) -> None:
    by_rows = op.attributes.get("layout", "nd") == "nd"
    if tile.type.memory == "acc":
        require_layout(op, tile, "NZ")
    elif tile.type.memory == "mat":
        require_layout(op, tile, *(("NZ", "ND") if by_rows else ("ZN", "DN")))
    elif tile.type.layout not in ("ND", "DN"):
        raise limits.unsupported(op.site, "a transfer of a UB tile that is made of fractals")
    elif by_rows != (tile.type.layout == "ND"):
        if op.name == "pto.tstore" and 1 in tile.type.shape:
            return
        order = ("column by column", "row by row")
        raise fault(
            op,
            "layout",
            f"This view is stored {order[by_rows]} and {tile.name} {order[not by_rows]}, and a "
            "transfer cannot turn one into the other.",
            "Load a column of numbers as a 1 by n tile, and use `pto.tile.reshape` to stand it up.",
        )


def load(op: Op, source: Partition, tile: Tile) -> Iterator[Instruction]:
    _check_transfer_layout(op, tile)
    window, view = _transfer(op, source, tile)
    yield Copy(op.site, view, window, warning=_overhang(op, source))


def store(op: Op, tile: Tile, target: Partition) -> Iterator[Instruction]:
    _check_transfer_layout(op, tile)
    window, view = _transfer(op, target, tile)
    if tile.type.layout == "DN" and window.shape[1] > 1 and window.strides[1] != 1:
        raise limits.unsupported(op.site, "a store of a column tile to elements that lie apart")
    yield Copy(op.site, window, view, warning=_overhang(op, target))


def move(op: Op, source: Tile, target: Tile) -> Iterator[Instruction]:
    if source.type.memory == "mat":
        yield from extract(op, source, 0, 0, target)
    elif source.type.memory == "acc":
        require_layout(op, target, "NZ")
        yield Copy(op.site, target.whole._replace(shape=source.valid), source.view)
    elif source.type.layout == target.type.layout == "ND":
        shape = tuple(map(min, source.valid, target.valid))
        yield Copy(op.site, target.view._replace(shape=shape), source.view._replace(shape=shape))
    else:
        raise limits.unsupported(op.site, "`pto.tile.mov` between UB tiles that are not row-major")


def extract(op: Op, source: Tile, row: Any, column: Any, target: Tile) -> Iterator[Instruction]:
    """From L1 to L0, whole fractals move, whatever part of them is valid."""
    if source.type.memory != "mat":
        raise limits.unsupported(op.site, "`pto.tile.extract` from any memory but L1")
    require_layout(op, source, "NZ", "ZN")
    require_layout(op, target, *(("ZZ", "NZ") if target.type.memory == "left" else ("ZN",)))
    corner, shape = (row, column), target.type.shape
    steps = (FRACTAL_ROWS, ALIGNMENT // source.whole.dtype.itemsize)
    for start, size, most, step in zip(corner, shape, source.type.shape, steps, strict=True):
        if start < 0 or start + size > most or start % step:
            raise fault(
                op,
                "fractal" if start % step else "out-of-bounds",
                f"This takes {dimensions(shape)} elements from [{row}, {column}] of {source.name}, "
                f"which is {dimensions(source.type.shape)}.",
                f"The part must lie inside the tile, and start on a {dimensions(steps)} fractal.",
            )
    yield Copy(op.site, target.whole, source.whole.box(corner, shape))
