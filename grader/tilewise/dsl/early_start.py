"""A kernel that has a T.pdl_sync starts before the kernels ahead of it have ended."""

from collections.abc import Iterator, Sequence

from tilewise.findings import Refusal
from tilewise.sim import ir


def check_early_start(launch: ir.Launch, wait: ir.Site, earlier: Sequence[ir.Launch]) -> None:
    """Refuses a use, above the launch's first T.pdl_sync, that races with an earlier launch."""
    touched, written = ir.storages(*earlier), ir.written_storages(*earlier)
    for statement in launch.nodes[1:]:
        if not isinstance(statement, ir.Stmt) or statement.site.id > wait.id:
            continue
        writes = ir.written_storages(statement)
        for storage in ir.storages(*_own_parts(statement)):
            clashes = storage in written or (storage in touched and storage in writes)
            if clashes and storage.scope == "global":
                message = (
                    f"This uses `{storage.name}` before the kernel's T.pdl_sync, while an earlier "
                    f"kernel may still be {'writing' if storage in written else 'reading'} it."
                )
                advice = "Move T.pdl_sync() above this line."
                raise Refusal(statement.site.finding("race", message, advice, buffer=storage.name))


def _own_parts(statement: ir.Stmt) -> Iterator[ir.Node]:
    """Not the statements inside it, which may lie below the wait."""
    return (child for child in statement.children() if not isinstance(child, ir.Stmt))
