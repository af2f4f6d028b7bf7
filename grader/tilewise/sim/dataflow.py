"""What a launch's values are made from, followed through names and variables."""

from collections import defaultdict
from functools import cached_property, lru_cache

from tilewise.findings import Finding
from tilewise.sim import ir


class Dataflow:
    def __init__(self, *roots: ir.Node) -> None:
        self._roots = roots

    @cached_property
    def _nodes(self) -> list[ir.Node]:
        return [node for root in self._roots for node in root.nodes]

    @cached_property
    def _definitions(self) -> dict[ir.Var | ir.Storage, list[ir.Expr]]:
        found: dict[ir.Var | ir.Storage, list[ir.Expr]] = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, ir.Bind):
                found[node.var].append(node.value)
            elif isinstance(node, ir.Store) and node.target.buffer.storage.is_var:
                found[node.target.buffer.storage].append(node.value)
        return dict(found)

    @cached_property
    def tallies(self) -> set[ir.Site]:
        """Stores that update an element which the data picks, as `tally[index[i]] += 1` does."""
        return {
            node.site
            for node in self._nodes
            if isinstance(node, ir.Store) and node.target in node.value.nodes
            if self.table_behind(node.target)
        }

    def stores(self, storage: ir.Storage, *sites: ir.Site) -> list[ir.Store]:
        return [
            node
            for node in self._nodes
            if isinstance(node, ir.Store) and node.site in sites
            if node.target.buffer.storage is storage
        ]

    def loads(self, *values: ir.Expr) -> list[ir.Element]:
        """The elements of tensors and tiles that `values` depend on, the nearest first."""
        nodes = list(dict.fromkeys(node for value in values for node in value.nodes))
        seen = set(nodes)
        for node in nodes:  # which grows as names are followed
            name = node.buffer.storage if isinstance(node, ir.Element) else node
            if isinstance(name, ir.Var | ir.Storage):
                behind = (n for value in self._definitions.get(name, ()) for n in value.nodes)
                nodes += (fresh := [n for n in dict.fromkeys(behind) if n not in seen])
                seen.update(fresh)
        return [n for n in nodes if isinstance(n, ir.Element) and not n.buffer.storage.is_var]

    def table_of(self, index: ir.Expr) -> str | None:
        """The global tensor that `index` is an element of, with nothing added to it."""
        if isinstance(index, ir.Var) and len(values := self._definitions.get(index, [])) == 1:
            return self.table_of(values[0])
        if isinstance(index, ir.Op) and index.name == "cast":
            return self.table_of(index.args[0])
        if isinstance(index, ir.Element) and index.buffer.storage.scope == "global":
            return index.buffer.name
        return None

    def table_behind(self, element: ir.Element) -> str | None:
        return next(filter(None, map(self.table_of, element.indices)), None)


def _compounds(store: ir.Store) -> bool:
    """Whether doing it twice differs from doing it once, as a running maximum does not."""
    value = store.value
    if isinstance(value, ir.Op) and value.name in ("max", "min"):
        return any(store.target in arg.nodes[1:] for arg in value.args)
    return store.target in value.nodes


@lru_cache(maxsize=4096)
def repeated_update(loop: ir.Parallel) -> Finding | None:
    """A row's number, updated in a loop over the row's elements."""
    sizes = zip(loop.vars, loop.extents, strict=True)
    axes = [var for var, size in sizes if not (isinstance(size, ir.Const) and size.value == 1)]
    for store in loop.body:
        if isinstance(store, ir.Store) and _compounds(store):
            used = {node for node in store.nodes if isinstance(node, ir.Var)}
            spare = [var.name for var in axes if var not in used]
            if spare and used <= set(loop.vars) and store.target.buffer.storage.scope == "fragment":
                return store.site.finding(
                    "repeated-update",
                    f"This line does not use `{spare[0]}`, so a thread repeats it for every "
                    f"`{spare[0]}` that it has.",
                    "Update a row's number once, in a T.Parallel loop over the rows alone.",
                )
    return None
