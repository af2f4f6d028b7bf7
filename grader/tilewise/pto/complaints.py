"""Puts what ptodsl and ptoas complain of into a learner's terms, on the line that caused it."""

import difflib
import linecache
import math
import re
import traceback
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ptoas.mlir.ir import MLIRError
from ptodsl import pto

from tilewise.findings import Finding, Refusal
from tilewise.pto.ir import DTYPES, SPACES, Launch, tile_type
from tilewise.pto.tracing import LIBRARIES, build, plain_names, position

OLDER_SPELLINGS = {
    r"pto\.as_tensor": "pto.make_tensor_view(pointer, shape=..., strides=...)",
    r"pto\.slice_view": "pto.partition_view(view, offsets=..., sizes=...)",
    r"pto\.section\.(vector|cube)": r'pto.section("\1")',
    r"pto\.(load|store)(?=\()": r"pto.tile.\1",
    r"pto\.(add|sub|mul|div)(?=\([^()]*,[^()]*,)": r"pto.tile.\1",
    r"from ptodsl import .*\bjit\b": "from ptodsl import pto` and `@pto.jit",
}
_OPTIONS = "Keep the stub's `@pto.jit(**FOR_910B)`."
_DESTINATION_LAST = "Tile operations return nothing: name the tile for the result, last."
# (what is said, kind, what it means, what to try); \1 and \2 are the pattern's groups
_KNOWN = [
    (
        r"cannot consume a PTODSL runtime value",
        "python-on-kernel-value",
        "This asks Python for a value that exists only when the kernel runs.",
        "Use `pto.min`, `pto.max`, `pto.select` or `pto.cast`, which are computed on the chip.",
    ),
    (
        r"requires a static physical tile shape",
        "dynamic-tile",
        "A tile's `shape` decides its room in memory, so it must be known while tracing.",
        "Give `shape` plain numbers, and put the size that varies in `valid_shape`.",
    ),
    (
        r"row byte size of (\d+)",
        "misaligned",
        r"A row of this tile is \1 bytes, and must be a multiple of 32.",
        'Widen it and set `valid_shape`. A single column takes `blayout="ColMajor"`.',
    ),
    (
        r"column byte size.*got (\d+) bytes",
        "misaligned",
        r"A column of this column-major tile is \1 bytes, and must be a multiple of 32.",
        "Give it more rows, and say in `valid_shape` how many are used.",
    ),
    (
        r"boxed tile (\w+) to be a multiple of \w+ \((\d+)\), but got (\d+)",
        "fractal",
        r"The cube's tiles are made of whole fractals: \3 \1 is not a multiple of \2.",
        "Round `shape` up, and say in `valid_shape` how much is used.",
    ),
    (
        r"tile\.(load|store)\(\.\.\.\) requires tile valid_shape",
        "operand-order",
        r"`pto.tile.\1` did not find a tile where it expects one.",
        "The source comes first: `load(partition, tile)` and `store(tile, partition)`.",
    ),
    (
        r"expects a tensor view or partition tensor view, got !pto\.ptr",
        "no-view",
        "This is a bare pointer, which has no shape.",
        "Wrap it with `pto.make_tensor_view` first.",
    ),
    (
        r"'(Runtime|Address|TensorView)Value' object is not subscriptable",
        "pointer-index",
        "A pointer or a view cannot be indexed with brackets.",
        "`pto.load(pointer, i)` reads one element, and `pto.partition_view` cuts out a part.",
    ),
    (
        r"unsupported operand type.*TileValue|bad operand type.*TileValue",
        "tile-arithmetic",
        "Python's operators do not work on tiles.",
        "Use an instruction, such as `pto.tile.add(a, b, result)`.",
    ),
    (
        r"matmul_acc\(\) missing",
        "no-destination",
        "`matmul_acc` takes four tiles: the sum so far, the two operands, and the result.",
        "To add to a sum in place, name it both first and last.",
    ),
    (
        r"required positional argument.*'dst'",
        "no-destination",
        "This instruction is not told where to put its result.",
        _DESTINATION_LAST,
    ),
    (
        r"^AssertionError: $",
        "not-a-tile",
        "An operand here is not a tile.",
        "With a number, use the instruction that ends in s, such as `muls`. " + _DESTINATION_LAST,
    ),
    (
        r"last-iteration-only values.*\['(\w+)'",
        "rebinding",
        r"`\1` is first assigned inside this loop, and is used after it.",
        "Allocate or assign it before the loop.",
    ),
    (
        r"name '(\w+)' is not defined|local variable '(\w+)'",
        "undefined-name",
        r"`\1\2` is not defined.",
        "Check the spelling. A name that is assigned in a section ends with the section.",
    ),
    (
        r"auto-mode contract violation",
        "jit-options",
        'This needs `mode="explicit"`.',
        _OPTIONS,
    ),
    (
        r"requires 'addr' operand",
        "jit-options",
        "This tile has no `addr`, and with these options ptoas plans no addresses.",
        _OPTIONS,
    ),
    (
        r"unexpected 'addr' operand",
        "jit-options",
        "This tile has an `addr`, but with these options ptoas plans every address itself.",
        "Leave `addr` out.",
    ),
    (
        r"does not dominate this use",
        "out-of-scope",
        "This uses a value that was made inside an earlier loop or `if`, and ended with it.",
        "Without `sizes`, a load or a store reuses the sizes from its tile's first transfer. Pass "
        "`sizes=[...]` here, or cut the partition yourself.",
    ),
    (r"addr must be aligned", "misaligned", "", ""),
    (
        r"same valid_shape|valid_shape\[\d\]|matching src/dst shapes|static matmul tile shapes",
        "shape",
        "",
        "Compare the tiles' `shape` and `valid_shape`. A row reduction gives one column.",
    ),
    (
        r"element types?|bitwidth",
        "dtype",
        "",
        "Compare the tiles' `dtype`. Only `pto.tile.cvt`, and a store from `acc`, converts.",
    ),
    (
        r"row.major (b?layout)",
        "layout",
        "",
        "To combine a tile with a column, use a `rowexpand` instruction. To compute on columns "
        "alone, `pto.tile.reshape` shows each as a 1 by n row.",
    ),
    (
        r"address spaces?|loc=vec",
        "memory-space",
        "",
        "Vector instructions work in `vec`. A matrix goes from GM to `mat`, then to `left` or "
        "`right`, and a product from `acc` back to GM.",
    ),
]


def explained_build(kernel: Any, constants: Mapping[str, Any]) -> Launch:
    """Raises `Refusal`, at worst on the kernel's first line."""
    try:
        return build(kernel, constants)
    except Exception as error:
        code, (found,) = kernel._compiler._callback.__code__, explain(error)
        if found.line is None:
            found = replace(found, line=code.co_firstlineno, file=code.co_filename)
        raise Refusal(found) from None


def explain(
    error: BaseException, file: str | None = None, entry: str | None = None
) -> list[Finding]:
    """An exception raised while tracing. `file` is for when the traceback names none."""
    if isinstance(error, Refusal):
        return [error.finding]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(LIBRARIES)]
    file, line = (own[-1].filename, own[-1].lineno) if own else (file, None)
    if isinstance(error, MLIRError) and error.error_diagnostics:
        first = error.error_diagnostics[0]
        file, line = position(first) or (file, line)
        return [_plainly(first.message, "compile", _refused(first.message), file, line)]
    source = linecache.getline(file or "", line or 0).partition("#")[0]
    said = plain_names(f"{type(error).__name__}: {error}")
    if older := _older_spelling(source, said):
        return [Finding("older-ptodsl", older[0], line, file, older[1])]
    if re.search(r"pto\.load\(\w+, *([\[(][^][()]*,|[^][(),]*,)", source):
        message = "`pto.load` takes a pointer and one index, and a pointer has no rows."
        advice = "Count as if the tensor were flat: the row times its length, plus the column."
        return [Finding("pointer-index", message, line, file, advice)]
    if isinstance(error, AttributeError) and (error.obj is pto or error.obj is pto.tile):
        owner = "pto" if error.obj is pto else "pto.tile"
        close = difflib.get_close_matches(error.name or "", dir(error.obj), 3)
        if error.obj is pto and hasattr(pto.tile, short := (error.name or "").removeprefix("t")):
            close = [f"tile.{short}"]  # the name was taken from a .pto listing
        advice = f"Did you mean {' or '.join(f'`{owner}.{n}`' for n in close)}?" if close else ""
        message = f"There is no `{owner}.{error.name}`."
        return [Finding("undefined-name", message, line, file, advice)]
    return [_plainly(said, "trace", f"This line raises {said.splitlines()[0][:300]}", file, line)]


def _older_spelling(source: str, said: str) -> tuple[str, str] | None:
    for pattern, spelling in OLDER_SPELLINGS.items():
        match = re.search(pattern, source)
        # Today's `pto.load` and `pto.store` move one number, so they are wrong only on tiles.
        if match and ("load" not in pattern or re.search("tile_buf|tensor_view", said)):
            return (
                f"`{match[0]}` is how an older ptodsl spelled this.",
                f"Today it is `{match.expand(spelling)}`.",
            )
    return None


def _refused(said: str) -> str:
    said = re.sub(r"'pto\.t([\w.]+)' op", lambda m: f"`pto.tile.{m[1].replace('.', '_')}`", said)
    said = re.sub(r"'(pto[.\w]+)' op", r"`\1`", said)
    return f"PTO's verifier refuses this: {said[:300]}."


def _plainly(said: str, kind: str, message: str, file: str | None, line: int | None) -> Finding:
    """An entry of `_KNOWN` with no meaning keeps `message`, so it must be the verifier's."""
    for pattern, known, meaning, advice in _KNOWN:
        match = re.search(pattern, said)
        if match and (meaning or kind == "compile"):
            return Finding(known, match.expand(meaning) or message, line, file, advice)
    return Finding(kind, message, line, file)


def explain_ptoas(log: str, launch: Launch) -> Finding:
    located = re.search(r'kernel\.pto":(\d+):\d+\)+: error: (.*)', log)
    line, said = (int(located[1]), located[2]) if located else (0, log.strip().partition("\n")[0])
    if overflow := re.match(r"(\w+) overflow, requires (\d+) bits while (\d+)", said):
        return _overflow(launch, overflow[1], int(overflow[2]) // 8, int(overflow[3]) // 8)
    site = launch.site(line)
    found = _plainly(said, "compile", _refused(said), site.file, site.line)
    if found.kind == "compile" and launch.options["backend"] != "emitc":
        message = f'The simulator needs a kernel that builds with `backend="emitc"`: {said[:300]}.'
        return site.finding("unsupported", message)
    return found


def _overflow(launch: Launch, memory: str, needed: int, room: int) -> Finding:
    """ptoas names no line, so the last of the largest tiles is blamed."""
    sizes = {}
    for number, text in enumerate(launch.text.split("\n"), 1):
        declared = tile_type(text.rpartition(" : ")[2]) if "pto.alloc_tile" in text else None
        if declared and declared.memory == memory and declared.element in DTYPES:
            sizes[number] = math.prod(declared.shape) * DTYPES[declared.element].itemsize
    largest = sorted(sizes, key=lambda number: -sizes[number])[:6]
    listed = ", ".join(f"`{launch.variables.get(str(n), 'scratch')}` {sizes[n]:,}" for n in largest)
    return launch.site(max(sizes, key=lambda n: (sizes[n], n), default=0)).finding(
        "overflow",
        f"ptoas cannot fit the tiles: they need {needed:,} bytes of {SPACES.get(memory, memory)}, "
        f"which has {room:,}. The largest, in bytes: {listed}.",
        "Use smaller tiles and a loop. A tile takes the room of its `shape`, whatever is valid.",
    )
