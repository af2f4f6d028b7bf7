"""`make site`: the course as a static book, with the lessons' outputs and no answers."""

import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from itertools import count
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config

from tilewise import catalog
from tilewise.hardware import cores
from tilewise.pictures.page import Picture, paragraph
from tilewise.workspace import INSTALL_CELL, Chapter, build_notebook

_PARTS = {0: "GPU kernels", 6: "Speed", 10: "Ascend", 15: "Offloading"}
_SETTINGS = {
    "project": "Tilewise",
    "html_title": "Tilewise",
    "html_theme": "sphinx_book_theme",
    "html_theme_options": {
        "navbar_persistent": [],
        "footer_content_items": [],
        "show_toc_level": 2,
    },
    "html_static_path": ["book.css"],
    "html_css_files": ["book.css"],
    "extensions": ["myst_nb"],
    "myst_heading_anchors": 3,
    "nb_execution_mode": "off",
    "suppress_warnings": ["myst.header"],
}
# In the dark, the theme lays every output on a light slab. Our pictures take the page's colours.
_STYLE = """
.cell_output .text_html:has(.tw){background:none!important;color:inherit!important;
 padding:0!important}
:not(td,th)>p>code span.pre{white-space:normal;overflow-wrap:anywhere}
.bd-article .highlight pre{font-size:12px}
.bd-article .table{font-size:14px}
@media(min-width:768px){.cell_input pre{white-space:pre-wrap}}
"""
_STAND_IN = "On this page, the model answers stand in for yours in the cells that follow a check."
_WITHHELD = "This output would give an answer away. In the notebook, it shows your own."
# These show an answer in other terms than its own lines: compiled, or as buffers or operations.
_TRANSLATES = re.compile(r"print_cuda|\.cuda\b(?![(.])|\.listing|side_by_side|\.memory|pending")
_WORKED_EXAMPLE = re.compile(r"^@(tilelang|pto)\.jit", re.MULTILINE)
_QUOTED_LENGTH = 20  # pictures cut long lines short, so a line is known by how it starts


def _run(notebook: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(
            notebook,
            timeout=300,
            coalesce_streams=True,  # or text that is printed a piece at a time gets a box for each
            resources={"metadata": {"path": folder}},
            config=Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"}),
        ).execute()
    return notebook


def executed(chapter: Chapter, *, solved: bool = False) -> Any:
    return _run(build_notebook(chapter, solved=solved))


def _bare(text: str) -> str:
    return "".join(text.split())


def _private_lines(chapter: Chapter, public: str) -> set[str]:
    """For each line of a model answer, as much of its start as the page does not have anyway."""
    answers = "\n".join(exercise.reference or "" for exercise in chapter.exercises)
    public = _bare(public)
    return {
        next(line[:n] for n in count(_QUOTED_LENGTH) if line[:n] not in public)
        for line in map(_bare, answers.splitlines())
        if line not in public
    }


def _note(text: str) -> Any:
    note = Picture(paragraph(text, "quiet"), text)
    return nbformat.v4.new_output("display_data", {"text/html": note.html, "text/plain": note.text})


def _without_quotes(output: Any, private: set[str]) -> Any:
    def quotes(text: str) -> bool:
        text = _bare(text)
        return any(line in text for line in private)

    forms = output.get("data", {})
    plain = output.get("text", forms.get("text/plain", ""))
    if "text/html" in forms:
        # A timeline's tooltips spell out a kernel line by line.
        forms["text/html"] = re.sub(r"<title>.*?</title>", "", forms["text/html"])
    if quotes(plain):
        return _note(_WITHHELD)
    if quotes(unescape(re.sub(r"<[^>]*>", "", forms.get("text/html", "")))):
        # The plain form of a table of traffic has just its totals.
        return _note(plain if plain.startswith("Global memory:") else _WITHHELD)
    return output


def page(chapter: Chapter) -> Any:
    """Run with the model answers, since the prose explains their pictures, and show the stubs."""
    notebook, blank = build_notebook(chapter, solved=True), build_notebook(chapter)
    for cell in notebook.cells:
        if cell.id.endswith("-check") or cell.source == "progress()":
            cell.metadata["tags"] = ["skip-execution"]
    _run(notebook)

    private = _private_lines(chapter, "\n".join(cell.source for cell in blank.cells))
    entries = re.compile("|".join(exercise.entry for exercise in chapter.exercises))
    answered = False
    for cell, ran in zip(blank.cells, notebook.cells, strict=True):
        if cell.id == INSTALL_CELL:
            cell.metadata["tags"] = ["remove-cell"]  # from the page, but not from its download
        elif cell.cell_type == "markdown":
            cell.source = re.sub(r"`(docs/[\w-]+\.md)`", r"[\1](\1)", cell.source)
        elif cell.id.endswith(("-answer", "-check")):
            if cell.id.endswith("-check") and not answered:
                cell.outputs, answered = [_note(_STAND_IN)], True
        elif _WORKED_EXAMPLE.search(cell.source) and not entries.search(cell.source):
            cell.outputs = ran.outputs
        elif entries.search(cell.source) and _TRANSLATES.search(cell.source):
            cell.outputs = [_note(_WITHHELD)]
        else:
            cell.outputs = [_without_quotes(output, private) for output in ran.outputs]
    return blank


def _contents(caption: str, names: list[str]) -> str:
    return "\n".join([f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n", *names, "```\n"])


def build(folder: Path, chapters: list[Chapter]) -> int:
    from sphinx.cmd.build import build_main

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(cores()) as threads:
        (source := Path(name, "source")).mkdir()
        parts: dict[str, list[str]] = {}
        for chapter, notebook in zip(chapters, threads.map(page, chapters), strict=True):
            nbformat.write(notebook, source / f"{chapter.name}.ipynb")
            print(f"Ran {chapter.name}", flush=True)
            first = max(number for number in _PARTS if number <= chapter.exercises[0].chapter)
            parts.setdefault(_PARTS[first], []).append(chapter.name)
        shutil.copytree(catalog.CONTENT / "docs", source / "docs")
        front = (catalog.CONTENT / "README.md").read_text(encoding="utf-8")
        manual = (f"docs/{path.stem}" for path in source.glob("docs/*.md"))
        # In the order of the README's last table, which is the last mention of each.
        parts["Manual"] = sorted(manual, key=lambda name: front.rfind(f"({name}.md)"))
        invitation = f"[Read the first chapter]({chapters[0].name}.ipynb), or run it from a clone:"
        front = front.replace("\n```", f"\n{invitation}\n\n```", 1)
        front += "".join(_contents(*part) for part in parts.items())
        (source / "index.md").write_text(front, encoding="utf-8")
        (source / "conf.py").write_text(f"globals().update({_SETTINGS!r})", encoding="utf-8")
        (source / "book.css").write_text(_STYLE, encoding="utf-8")
        # Built out of the way, since it leaves working folders beside its output.
        html = Path(name, "html")
        status = build_main(["--quiet", "--doctree-dir", f"{name}/trees", str(source), str(html)])
        shutil.copytree(html, folder, dirs_exist_ok=True)
        return int(status)


if __name__ == "__main__":
    from tilewise.workspace import chapters

    raise SystemExit(build(Path(sys.argv[1]), chapters()))
