"""Reads layout inference's result: the thread behind each fragment element and iteration."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tilelang.ir import get_buffer_span, get_stmt_span
from tvm import tirx

from tilewise.dsl.expressions import INT, SITE_FILE, Expressions
from tilewise.dtypes import Array
from tilewise.findings import Refusal
from tilewise.sim import ir
from tilewise.sim.facts import Formula, Layout


def site_id(span: Any) -> int | None:
    return int(span.line) if span is not None and span.source_name.name == SITE_FILE else None


class Layouts:
    """`x` is the state that translated the source, so that variables keep their identity.

    `roots` are what it was translated to.
    """

    def __init__(self, module: Any, x: Expressions, threads: int, *roots: ir.Node) -> None:
        self.fragments: dict[int, Layout] = {}
        self.loops: dict[int, Formula] = {}
        self.swizzles: dict[int, Array] = {}
        self._x, self._threads = x, threads
        self._ambiguous: set[int] = set()
        self._without_site: dict[str, list[Formula]] = defaultdict(list)
        for func in module.functions.values():
            tirx.stmt_functor.post_order_visit(func.body, self._visit)
        self._place_by_name(roots)
        for site in self._ambiguous:
            del self.loops[site]

    def _place_by_name(self, roots: Sequence[ir.Node]) -> None:
        """A nest that is fused and then simplified keeps no site, but is named after its loops."""
        unplaced = defaultdict(list)
        for nest in (node for root in roots for node in root.nodes):
            if isinstance(nest, ir.Parallel) and not nest.tile_op:
                sites = (node.site.id for node in nest.nodes if isinstance(node, ir.Stmt))
                if self.loops.keys().isdisjoint(sites):
                    unplaced["_".join([*(var.name for var in nest.vars), "fused"])].append(nest)
        for name, formulas in self._without_site.items():
            if len(formulas) == len(unplaced[name]):
                self.loops.update(zip((n.site.id for n in unplaced[name]), formulas, strict=True))

    def _visit(self, node: Any) -> None:
        if isinstance(node, tirx.SBlock):
            for buffer, layout in node.annotations.get("layout_map", {}).items():
                with suppress(Refusal, KeyError):
                    self._note_buffer(buffer, layout)
        elif isinstance(node, tirx.For) and "parallel_loop_layout" in node.annotations:
            with suppress(Refusal):
                self._note_loop(node)

    def _note_buffer(self, buffer: Any, layout: Any) -> None:
        site = site_id(get_buffer_span(buffer))
        if site is None or site in self.fragments or site in self.swizzles:
            return
        if buffer.scope() == "local.fragment":
            self.fragments[site] = self._formula(layout).tabulate({})
        elif buffer.scope().startswith("shared"):
            self.swizzles[site] = self._formula(layout).tabulate({}).step.ravel()

    def _note_loop(self, loop: Any) -> None:
        annotations = loop.annotations
        formula = self._formula(
            annotations["parallel_loop_layout"], annotations.get("parallel_loop_predicate")
        )
        if not (sites := _sites_in(loop)):
            self._without_site[loop.loop_var.name].append(formula)
        for site in sites:  # a loop that the compiler fuses loses its own
            if self.loops.setdefault(site, formula).thread is not formula.thread:
                self._ambiguous.add(site)  # unrolled into copies that are dealt out differently

    def _formula(self, layout: Any, predicate: Any = None) -> Formula:
        x, shape = self._x, layout.get_input_shape()
        variables = [x.var(var) for var in layout.get_forward_vars()]
        step = x.expr(tirx.const(0))
        for index, extent in zip(
            layout.get_forward_index(), layout.get_output_shape(), strict=True
        ):
            step = x.op("add", INT, x.op("mul", INT, step, x.expr(extent)), x.expr(index))
        thread, replicas, first = x.expr(tirx.const(0)), 1, 0
        if hasattr(layout, "replicate_size"):
            thread, replicas = x.expr(layout.thread), int(layout.replicate_size)
            first = 0 if layout.thread_range is None else int(layout.thread_range.min)
        # Warp specialisation puts threads of its own before those that the source asked for.
        added = first if first + _span_of(layout) > self._threads else 0
        return Formula(
            tuple(variables[-len(shape) :]),
            x.all(shape),
            variables[0] if len(variables) > len(shape) else None,
            replicas,
            x.op("add", INT, thread, x.const(first - added)),
            step,
            None if predicate is None else x.expr(predicate),
            added,
        )


def _span_of(layout: Any) -> int:
    threads = getattr(layout, "thread_range", None)
    return 0 if threads is None else int(threads.extent)


def _sites_in(statement: Any) -> list[int]:
    found = [site_id(get_stmt_span(statement))]
    parts = (getattr(statement, name, None) for name in ("body", "then_case", "else_case"))
    for part in (*parts, *getattr(statement, "seq", ())):
        found += [] if part is None else _sites_in(part)
    return [site for site in found if site is not None]
