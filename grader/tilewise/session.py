"""The cells of the running notebook, in the order that the saved file most likely has them."""

import ast
import sys
from contextlib import suppress
from typing import Any

from tilewise.grading.cells import Cell

_TRACKS = {
    "mlx": "moe",
    "ptodsl": "ascend",
    "tilelang.ascend": "ascend",
    "tilewise.ascend": "ascend",
}


def track_imported(source: str) -> str:
    """The track whose toolchain this code imports."""
    names = []
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names += [f"{package}{alias.name}." for alias in node.names]
    tracks = (t for module, t in _TRACKS.items() for name in names if name.startswith(f"{module}."))
    return next(tracks, "gpu")


class Session:
    """Running a cell again replaces its old text, and deleting it forgets it, as in the file."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        history = shell.history_manager.input_hist_raw
        self._sources: dict[Any, str] = dict(enumerate(history))
        self._last_run = {key: key for key in self._sources}
        self._runs = len(history)
        self.knows_cells = False  # a plain IPython prompt has a history, but no cells
        shell.events.register("pre_run_cell", self._before_cell)

    @classmethod
    def current(cls) -> "Session | None":
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        return shell and cls(shell)

    def _before_cell(self, info: Any) -> None:
        self._runs += 1
        request = getattr(self._shell, "parent_header", None) or {}
        for deleted in request.get("metadata", {}).get("deletedCells", ()):
            self._sources.pop(deleted, None)
        self.knows_cells = info.cell_id is not None
        key = info.cell_id or self._runs
        self._sources[key], self._last_run[key] = info.raw_cell, self._runs

    def track(self) -> str:
        """Going by the cell that is running, whose later imports have yet to happen."""
        return track_imported(self._shell.transform_cell(self.cells()[-1][0].source))

    def cells(self) -> list[tuple[Cell, int]]:
        """Each cell, with a number that is higher the more recently it ran."""
        return [
            (Cell(f"<cell {number}>", source), self._last_run[key])
            for number, (key, source) in enumerate(self._sources.items())
        ]
