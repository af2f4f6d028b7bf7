"""Each chapter, solved, from the start of its kernel to its last cell."""

from collections.abc import Iterator
from functools import partial

from tilewise.bench.timing import KERNEL, seconds, skipped, toolchain


def measure() -> Iterator[str]:
    if row := skipped("every chapter", *KERNEL):
        yield row
        return
    from tilewise.book import executed
    from tilewise.workspace import chapters

    for chapter in chapters():
        yield (
            skipped(chapter.name, *toolchain(chapter.exercises[0]))
            or f"{chapter.name:26}{seconds(partial(executed, chapter, solved=True)):6.1f} s"
        )
