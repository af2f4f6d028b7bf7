"""The static book, and its glossary."""

import re

import nbformat
import pytest

from tilewise import book, catalog
from tilewise.workspace import Chapter, chapters

LESSON = """
# %% [markdown]
# # 0. A lesson
#
# `docs/benchmarks.md` has the times.

# %%
import torch

from tilewise import check, simulate

# %% exercise="warm-up"

# %%
run = simulate(double_kernel, torch.arange(8.0), 4)
print(run.output.tolist(), end="", flush=True)
print(" in one line")

# %%
run.touches("out")

# %%
run.traffic

# %%
run.steps()

# %%
print(simulate(double_kernel, torch.arange(8.0), 4).cuda)
"""


@pytest.mark.filterwarnings("ignore:.*is deprecated. Check CHANGES")  # Sphinx, of its extensions
def test_a_page_shows_what_the_model_answer_does_and_never_its_text(tmp_path):
    warm_up, site = catalog.find("warm-up"), tmp_path / "site"
    (lesson := tmp_path / "00-lesson.py").write_text(LESSON, encoding="utf-8")
    assert book.build(site, [Chapter("00-lesson", lesson, (warm_up,))]) == 0

    page = (site / "00-lesson.html").read_text(encoding="utf-8")
    assert "[0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0] in one line" in page
    assert "<svg" in page.partition('class="tw ')[2]
    assert "32 bytes read and 32 written" in page
    assert page.count("would give an answer away") == 2
    assert "TODO" in page
    assert 'href="docs/benchmarks.html"><span class="std std-doc">docs/benchmarks.md' in page

    download = (site / "_sources" / "00-lesson.ipynb").read_text(encoding="utf-8")
    assert "2 * x[start + i]" in warm_up.reference
    for text in (page, download):
        assert "2 * x[start" not in re.sub(r"<[^>]*>", "", text)
        assert "__global__" not in text
    assert "%pip install" in nbformat.reads(download, 4).cells[0].source
    assert "%pip install" not in page

    assert "Read the first chapter" in (site / "index.html").read_text(encoding="utf-8")
    assert "fractal" in (site / "searchindex.js").read_text(encoding="utf-8")


def test_every_word_of_the_glossary_is_in_the_chapter_that_it_names():
    lessons = [
        re.sub(r"\s+(#( >)?\s+)*", " ", chapter.source.read_text(encoding="utf-8")).lower()
        for chapter in chapters()
    ]
    glossary = (catalog.CONTENT / "docs" / "glossary.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \| .+ \| (\d+) \|$", glossary.partition("## Words")[2], re.M)
    assert len(rows) > 100
    assert not [
        (word, number)
        for words, number in rows
        for word in words.lower().split(", ")
        if word not in lessons[int(number)]
    ]
