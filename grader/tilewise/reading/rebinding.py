"""Finds a Python variable that is reassigned as if it were a variable of the kernel.

Tracing runs each branch and each loop body exactly once, so the assignment simply happens.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tilewise.findings import Finding


@dataclass(frozen=True)
class KernelLines:
    """What the trace made of a file's lines, which the source alone cannot tell."""

    statements: frozenset[int]
    branches: frozenset[int]  # conditions decided on the GPU, not in Python
    loops: frozenset[int]
    stores: frozenset[int]  # assignments that write memory, such as a T.alloc_var


def find_rebindings(source: str, file: str, lines: KernelLines) -> list[Finding]:
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return []
    tree = _WithoutUntakenBranches(lines).visit(tree)
    found: dict[int, Finding] = {}
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef):
            for name, line, why in _scan(function.body, [], lines):
                found.setdefault(line, _finding(name, line, file, why))
    return [found[line] for line in sorted(found)]


class _WithoutUntakenBranches(ast.NodeTransformer):
    """Keeps, of a Python `if`, only the side that left a mark on the trace."""

    def __init__(self, lines: KernelLines) -> None:
        self._lines = lines

    def visit_If(self, node: ast.If) -> ast.If | list[ast.stmt]:
        self.generic_visit(node)
        if node.lineno in self._lines.branches:
            return node
        return next((side for side in (node.body, node.orelse) if self._traced(side)), [])

    def _traced(self, body: list[ast.stmt]) -> bool:
        return bool(body) and any(
            body[0].lineno <= line <= (body[-1].end_lineno or 0) for line in self._lines.statements
        )


def _finding(name: str, line: int, file: str, why: str) -> Finding:
    return Finding(
        "rebinding",
        f"`{name}` is a Python name, and this line runs once, while the kernel is traced: {why}.",
        line,
        file,
        f"For a value that changes on the GPU, start with `{name} = T.alloc_var(dtype, init=...)`, "
        "choose with T.if_then_else, or work it out from the loop's variable. To give a buffer "
        "another's values, use T.copy.",
    )


def _scan(
    body: list[ast.stmt], after: list[ast.stmt], lines: KernelLines
) -> Iterator[tuple[str, int, str]]:
    for position, statement in enumerate(body):
        rest = body[position + 1 :] + after
        if isinstance(statement, ast.If) and statement.lineno in lines.branches:
            for name, line in _assigned(statement.body + statement.orelse, lines):
                if _reads_first(rest, name):
                    yield name, line, "it takes effect whether the condition holds or not"
            for name, line in _assigned(statement.body, lines):
                if _reads_first(statement.orelse, name):
                    yield name, line, "it takes effect in the `else` branch too"
        elif isinstance(statement, ast.For | ast.While) and statement.lineno in lines.loops:
            test = [ast.Expr(statement.test)] if isinstance(statement, ast.While) else []
            own = _names(statement.target, ast.Store) if isinstance(statement, ast.For) else set()
            for name, line in _assigned(statement.body, lines):
                carried = name not in own and _reads_first([*test, *statement.body], name)
                if carried and not _becomes_an_element(statement.body, name):
                    yield name, line, "the next iteration does not see the new value"
        if isinstance(statement, ast.If | ast.For | ast.While | ast.With):
            yield from _scan(statement.body, rest, lines)
            yield from _scan(getattr(statement, "orelse", []), rest, lines)


def _names(node: ast.AST, context: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _assigned(body: list[ast.stmt], lines: KernelLines) -> Iterator[tuple[str, int]]:
    for statement in body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Assign | ast.AugAssign) and node.lineno not in lines.stores:
                if not _passes_through(node):
                    yield from ((name, node.lineno) for name in sorted(_names(node, ast.Store)))


def _passes_through(node: ast.Assign | ast.AugAssign) -> bool:
    """Allocations are hoisted to the block, so naming one under a condition is harmless."""
    return isinstance(node.value, ast.Call) and "alloc_" in ast.unparse(node.value.func)


def _becomes_an_element(body: list[ast.stmt], name: str) -> bool:
    """`gate = f(gate[i])` reuses a tensor's name, and every iteration still reads the tensor."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    assignments = [n for n in nodes if isinstance(n, ast.Assign) and name in _names(n, ast.Store)]
    first = min(assignments, key=lambda node: node.lineno, default=None)
    if first is None or isinstance(first.value, ast.Name):
        return False
    if any(isinstance(part, ast.Slice) for part in ast.walk(first.value)):
        return False
    indexed = {node.value for node in nodes if isinstance(node, ast.Subscript)}
    uses = {
        (node.lineno > (first.end_lineno or 0), node in indexed)
        for node in nodes
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
    }
    return uses == {(False, True), (True, False)}  # always indexed before, and never after


def _reads_first(body: list[ast.stmt], name: str) -> bool | None:
    """True if `name` may be read before it is assigned, False if it is assigned first."""
    for statement in body:
        if isinstance(statement, ast.If | ast.For | ast.While | ast.With):
            header = [
                part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt)
            ]
            if any(name in _names(part, ast.Load) for part in header):
                return True
            if any(name in _names(part, ast.Store) for part in header):
                return False
            sides = [
                _reads_first(s, name) for s in (statement.body, getattr(statement, "orelse", []))
            ]
            if True in sides or False in sides:
                return True in sides
        elif name in _names(statement, ast.Store):
            return isinstance(statement, ast.AugAssign) or name in _names(statement, ast.Load)
        elif name in _names(statement, ast.Load):
            return True
    return None
