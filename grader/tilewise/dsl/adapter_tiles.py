"""The adapter's rules for which elements an operation means, given the slices that it is passed."""

import math
from typing import Any, NamedTuple

from tilewise.aicore import program as p
from tilewise.aicore import rules
from tilewise.aicore.chips import ALIGNMENT
from tilewise.aicore.program import View
from tilewise.dsl.ascend_walker import outside
from tilewise.findings import Refusal
from tilewise.sim.ir import Site
from tilewise.sim.limits import unsupported


class Tile(NamedTuple):
    whole: View
    starts: tuple[int, ...]
    extents: tuple[int, ...] | None  # None for an element that stands for a corner

    @property
    def name(self) -> str:
        return self.whole.buffer.name

    def sized_like(self, other: "Tile") -> "Tile":
        if self.extents is not None:
            return self
        rank = len(self.starts)
        return self._replace(extents=((1,) * rank + (other.extents or ()))[-rank:])

    def view(self, site: Site) -> View:
        """On chip nothing is clipped, so the box must lie inside its buffer."""
        extents = self.extents or (1,) * len(self.starts)
        for axis, (start, n) in enumerate(zip(self.starts, extents, strict=True)):
            if start < 0 or n < 0 or start + n > self.whole.shape[axis]:
                index = list(self.starts)
                index[axis] += (n - 1) * (start >= 0)
                raise outside(site, self.whole, tuple(index))
        return self.whole.box(self.starts, extents)

    def matrix(self, site: Site) -> View:
        return _as_matrix(self.view(site), site)

    def run(self, site: Site, count: int | None = None) -> View:
        """The vector pipe takes a start and a count, so it works only on unbroken runs."""
        rules.require_space(site, self.whole, "UB", "The vector pipe")
        view = self.view(site)
        if not _is_dense(view):
            message = (
                f"This slice of `{self.name}` has gaps between its rows, but a T.tile instruction "
                f"takes only a start and a count: it would use the next {view.size} elements."
            )
            advice = "Work on whole rows, or on one row at a time."
            raise Refusal(site.finding("shape", message, advice, buffer=self.name))
        return shaped(view, (view.size if count is None else count,))


def shaped(view: View, shape: tuple[int, ...]) -> View:
    return View(view.buffer, view.dtype, view.offset, shape, p.dense_strides(shape))


def _is_dense(view: View) -> bool:
    expected = 1
    for extent, stride in zip(view.shape[::-1], view.strides[::-1], strict=True):
        if extent > 1 and stride != expected:
            return False
        expected *= extent
    return True


def _matrix_axes(shape: tuple[int, ...], site: Site) -> int | None:
    """The axis of the rows. The columns are always the last."""
    long = [axis for axis, extent in enumerate(shape[:-1]) if extent != 1]
    if len(long) > 1:
        raise unsupported(site, "a tile with more than two long axes in this operation")
    return long[0] if long else None


def _as_matrix(view: View, site: Site) -> View:
    axis = _matrix_axes(view.shape, site)
    rows, pitch = (1, view.shape[-1]) if axis is None else (view.shape[axis], view.strides[axis])
    return View(view.buffer, view.dtype, view.offset, (rows, view.shape[-1]), (pitch, 1))


def _clipped(tile: Tile, site: Site) -> tuple[tuple[int, int], View]:
    """The rows and columns asked of a tensor, and the part of them that is inside it."""
    whole, extents = tile.whole, tile.extents or ()
    asked = _as_matrix(whole.box(tile.starts, extents), site)
    axis = _matrix_axes(extents, site)
    axis = len(extents) - 2 if axis is None else axis
    room = [max(0, n - start) for n, start in zip(whole.shape, tile.starts, strict=True)]
    if min(tile.starts) < 0 or any(not n for a, n in enumerate(room[:-1]) if a != axis):
        raise outside(site, whole, tile.starts)
    rows, columns = asked.shape
    inside = max(0, min(rows, room[axis] if axis >= 0 else 1)), max(0, min(columns, room[-1]))
    return (rows, columns), asked._replace(shape=inside)


def copy(site: Site, source: Tile, target: Tile, pad: Any, *, transpose: bool) -> p.Copy | None:
    """None if the whole tile is beyond the tensor that it would be stored in."""
    spaces = source.whole.buffer.space, target.whole.buffer.space
    if transpose and source.extents is None and target.extents is not None:
        source = source.sized_like(target._replace(extents=target.extents[::-1][:2]))
    source, target = source.sized_like(target), target.sized_like(source)
    if spaces.count("GM") != 1:
        if transpose:
            return p.Copy(site, target.matrix(site), source.matrix(site).transposed())
        return p.Copy(site, target.view(site), source.view(site))
    loads = spaces[0] == "GM"
    far, near = (source, target) if loads else (target, source)
    (rows, columns), inside = _clipped(far, site)
    tile = near.view(site)
    flat = rows == 1 and _is_dense(tile) and columns > tile.shape[-1]
    tile = shaped(tile, (1, tile.size)) if flat else _as_matrix(tile, site)
    if columns == 1 and rows > 1 and tile.buffer.space == "UB" and tile.shape[0] == 1:
        message = (
            f"This takes a column of `{far.name}`, but a copy moves rows, and starts each on a "
            f"{ALIGNMENT}-byte boundary. On the chip the data ends up scrambled."
        )
        raise Refusal(site.finding("misaligned", message, "Copy along the tensor's last axis."))
    if inside.shape[0] > tile.shape[0] or inside.shape[1] > tile.shape[1]:
        message = (
            f"This copies {rows} x {columns} elements of `{far.name}`, and `{near.name}` has "
            f"only {tile.shape[0]} x {tile.shape[1]}."
        )
        raise Refusal(site.finding("shape", message, "Give both sides the same size."))
    short = None
    if rows == 1 < tile.shape[0] and math.prod(far.whole.shape[:-1]) > 1:
        message = f"This slice of `{far.name}` is one row, and `{near.name}` has {tile.shape[0]}."
        advice = f"Slice the rows too, or give only the corner, as in `{far.name}[row, 0]`."
        short = site.finding("short-copy", message, advice)
    if loads:
        return p.Copy(site, tile, inside, pad, warning=short)
    stored = tile._replace(shape=inside.shape)
    return p.Copy(site, inside, stored, warning=short) if inside.size else None


def cast(site: Site, target: Tile, source: Tile, mode: p.Rounding, count: int) -> p.Cast:
    short = None
    if count < (size := min(target.run(site).size, source.run(site).size)):
        message = f"This converts only the first {count:,} of the {size:,} elements."
        short = site.finding("short-copy", message, "The count is of all rows together.")
    return p.Cast(site, target.run(site, count), source.run(site, count), mode, short)


def same_size(site: Site, target: View, source: View) -> View:
    if source.size != target.size:
        message = (
            f"`{target.buffer.name}` has {target.size:,} elements here and `{source.buffer.name}` "
            f"has {source.size:,}, but a T.tile instruction pairs its operands one to one."
        )
        advice = "Nothing broadcasts by itself: T.tile.broadcast spreads a row or column first."
        raise Refusal(site.finding("shape", message, advice))
    return source


def broadcast(site: Site, target: Tile, source: Tile, axis: int) -> p.Elementwise:
    shape, given = (target.extents or (1,))[-2:], (source.extents or (1,))[-2:]
    if len(given) < len(shape):
        is_row = axis == 0 or (axis < 0 and given[0] == shape[1])
        given = (1, given[0]) if is_row else (given[0], 1)
    pairs = list(zip(given, shape, strict=False))
    spread = [n for n, (a, b) in enumerate(pairs) if a != b]
    if len(given) != len(shape) or len(spread) > 1 or any(given[n] != 1 for n in spread):
        message = f"`{source.name}`, as {list(given)}, does not broadcast to {list(shape)}."
        advice = (
            "The result comes first. `axis=0` repeats a row down the tile, and `axis=1` repeats "
            "a column across it."
        )
        raise Refusal(site.finding("shape", message, advice))
    wide, narrow = target.run(site, math.prod(shape)), source.run(site, math.prod(given))
    return p.Elementwise(site, "copy", shaped(wide, shape), (shaped(narrow, given),))
