"""Turns an exception raised while tracing into findings on the learner's own lines."""

import difflib
import linecache
import re
import sysconfig
import traceback
from dataclasses import replace
from pathlib import Path

from tilewise.dsl.complaints import gist
from tilewise.dsl.tracing import LIBRARY
from tilewise.findings import Finding
from tilewise.reading.habits import find_habits, is_for_ascend

_LIBRARIES = (
    LIBRARY,
    str(Path(__file__).parents[1]),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib")),
    "python/tvm_ffi",
    "<unknown>",
    "<frozen",
    "<string>",
)

_AT_RUN_TIME = (
    "Use the T. version, which is computed when the kernel runs: T.max, T.min, T.exp, T.sqrt, "
    "T.cast, T.if_then_else."
)
_FUNCTIONS = "exp|exp2|log|sqrt|rsqrt|sigmoid|tanh|ceildiv|if_then_else|cast|Parallel|Kernel"
_USAGE = {
    "alloc_fragment": "shape, dtype",
    "alloc_shared": "shape, dtype",
    "cast": "value, dtype",
    "ceildiv": "size, tile_size",
    "clear": "tile",
    "copy": "source, destination",
    "fill": "tile, value",
    "if_then_else": "condition, this, that",
    "infinity": "dtype",
    "Kernel": "blocks, threads=128",
    **{f"reduce_{op}": "tile, result, dim=..., clear=True" for op in ("sum", "max", "min")},
}
# (what is raised, kind, what it means, what to try); \1 and \2 are the pattern's groups
_KNOWN = [
    (
        r"cannot make uint from negative value",
        "trace",
        "This needs a negative constant in an unsigned type, as `-u` or `u - 4 * k` does.",
        "Work in int32 and T.cast the result, or write `~u + 1` for `-u`.",
    ),
    (
        r"Kernel\(\) got an unexpected keyword argument 'threads'",
        "kernel-threads",
        "On an Ascend NPU a block is one core, and has no threads of its own.",
        "Write `T.Kernel(blocks)`, and ask for threads inside it: `with T.SimtVF(threads=128):`.",
    ),
    (
        r"Immutable variable `(\w+)` is used outside",
        "rebinding",
        r"`\1` was assigned inside a loop, an `if` or a region, and ends with that block.",
        "Work it out again here, choose it with T.if_then_else, or keep it in a fragment. For one "
        r"changing value there is `\1 = T.alloc_var(dtype, init=...)`. If you only meant to use "
        "the name again, pick another.",
    ),
    (
        r"require a scalar integer as the loop_var",
        "arguments",
        "A count of blocks or steps must be an integer, and `/` always gives a float.",
        "Divide with `//` to round down, or with T.ceildiv to round up.",
    ),
    (
        r"argument #0 when calling: `tl\.(Kernel|Parallel).*Array\[index 0: ffi\.Array",
        "arguments",
        r"T.\1 takes its counts one by one, where an allocation takes a tuple.",
        r"Drop the inner brackets: `T.\1(a, b)`.",
    ),
    (
        r"BufferStore\(.*Expected `ir\.PrimExpr` but got `tirx\.Buffer",
        "tile-arithmetic",
        "`=` stores a single element, and this gives it a whole buffer.",
        "To move a tile, use `T.copy(tile, out[start])`. For one element, index the buffer, even "
        "if it has only one: `total[0]`.",
    ),
    (
        r"assert len\(obj\.indices\) == len\(exts\)",
        "copy-extent",
        "The tile in this copy has more axes than the tensor that it goes to or comes from.",
        "Give the tile the tensor's number of axes: `(n,)` for a vector, not `(n, 1)`.",
    ),
    (
        r"'Buffer' object has no attribute '(\w+)'",
        "buffer-method",
        r"A buffer is not a PyTorch tensor, and has no `.\1`.",
        "What works on a whole tile is a T. function, on a line of its own: `T.fill(tile, 0)`, "
        "`T.reduce_sum(tile, result, dim=1)`. The rest takes a T.Parallel loop.",
    ),
    (
        r"'Buffer' object is not callable",
        "arguments",
        "A buffer is indexed with square brackets.",
        "Write `x[i]`, not `x(i)`.",
    ),
    (
        r"'(?:BufferLoad|Var|Call|Add|Sub|Mul|Div|Cast)' object is not callable",
        "arguments",
        "A value is followed by a bracket, so Python tries to call it.",
        "A product needs its `*`: `a * (b + c)`.",
    ),
    (
        r"bad operand type for unary -: 'function'",
        "arguments",
        "This negates a function without calling it.",
        "Infinity needs a type: `-T.infinity(T.float32)`.",
    ),
    (
        r"Check failed: \(\w+\.dtype\(\)\.is_bool\(\)\)",
        "python-on-kernel-value",
        "In a kernel, `and`, `or` and `not` take conditions, and a number is not one.",
        "Compare it first: `flag[i] == 0`, or `flag[i] != 0`.",
    ),
    (
        r"Cannot use and / or / not operator|must be real number|"
        r"cannot be interpreted as an integer|float\(\) argument|int\(\) argument",
        "python-on-kernel-value",
        "This asks Python for a value that exists only when the kernel runs.",
        _AT_RUN_TIME,
    ),
    (
        r"(list|tuple) indices must be integers or slices, not (?!str|float|tuple|list|NoneType)",
        "python-on-kernel-value",
        r"A Python \1 is indexed while tracing, and this index exists only when the kernel runs.",
        "Make it one buffer with a leading axis, and index that.",
    ),
    (
        r"for divmod\(\)",
        "python-on-kernel-value",
        "A value that exists only when the kernel runs has no `divmod`.",
        "Write `//` and `%` separately.",
    ),
    (
        r"has no attribute 'bit_length'",
        "python-on-kernel-value",
        "This needs a plain number, and outside T.Kernel a size from T.const is a placeholder.",
        "Move the line inside `with T.Kernel(...)`, where the size is known.",
    ),
    (
        r"for \*\* or pow",
        "python-on-kernel-value",
        "An element has no `**`.",
        "Write `x * x` for a square and `1 << k` for a power of two, or else use T.pow.",
    ),
    (
        r"'(?:BufferLoad|Var|Call|Add|Sub|Mul|Div|Cast)' object has no attribute '(\w+)'",
        "python-on-kernel-value",
        r"An element is not a PyTorch tensor, and has no `.\1`.",
        _AT_RUN_TIME,
    ),
    (
        r"[Bb]itwise.*(?:bool|int)|& operator|\| operator",
        "python-on-kernel-value",
        "`&` and `|` bind more tightly than a comparison, and work on integers only.",
        "Join conditions with `and` or `or`.",
    ),
    (
        r"Not all tensor (allocated )?from `T.empty`|Only tensor allocated from `T.empty`",
        "wrong-return",
        "The function must end by returning the tensors that it made with T.empty, and only those.",
        "Write into the output element by element or with T.copy, and end with `return out`.",
    ),
    (
        r"Invalid reduce output shape, buffer shape is (\(\d+,\)), dim is ([1-9])",
        "reduce-shape",
        r"A tile of shape \1 has no axis \2.",
        "Axes count from 0, so this one is reduced with `dim=0`, into a fragment of shape `(1,)`.",
    ),
    (
        r"Invalid reduce output shape, buffer shape is (.*), dim is (.*), "
        r"output shape is (.*?), expected",
        "reduce-shape",
        r"Reducing a tile of shape \1 along axis \2 cannot give a result of shape \3.",
        "The tile comes first. The result comes second, and is a buffer that you have allocated "
        "with every axis of the tile but `dim`.",
    ),
    (
        r"Invalid buffer scopes",
        "reduce-scope",
        "A reduction works on fragments or shared memory, not on a tensor in global memory.",
        "T.copy a tile into a fragment, reduce that, and T.copy the result out.",
    ),
    (
        r"Buffer (\w+) is 1-dimensional.*?(?:indexed with the|but) (\d+)",
        "index-count",
        r"`\1` has one axis, so it takes one index, not \2.",
        "Give it only the index that it has. There is no `None`, and no broadcasting.",
    ),
    (
        r"Buffer (\w+) is (\d+)-dimensional.*?(?:indexed with the|but) (\d+)",
        "index-count",
        r"`\1` needs \2 indices, not \3.",
        "Give one for each axis, in one pair of brackets, with `:` for the whole of one. A corner "
        "needs them all too: a tile of whole rows starts at column 0.",
    ),
    (
        r"StructuralEqual check failed|Ascend T.copy src/dst element count mismatch",
        "copy-extent",
        "T.copy is given two whole buffers of different shapes.",
        "Say where the tile starts in the tensor, even if that is 0: T.copy(src[start], tile).",
    ),
    (
        r"cannot unpack non-iterable Var|(too many|not enough) values to unpack|"
        r"but got `ffi\.Array`|for (//|%): 'list' and 'int'",
        "unpacking",
        "The number of names here does not match the number of axes.",
        "T.Kernel(a, b) gives two block indices, and T.Parallel(m, n) two loop variables.",
    ),
    (
        r"unsupported operand type.*'Buffer'|bad operand type.*'Buffer'|update buffer .* augmented",
        "tile-arithmetic",
        "This calculates with a whole buffer, and TileLang calculates only with single elements.",
        "Index it, even if it has one element: `total[0]`.",
    ),
    (
        rf"name '({_FUNCTIONS}|b?float16|float32|int32|int64)' is not defined",
        "undefined-name",
        r"`\1` is not defined.",
        r"TileLang's is `T.\1`.",
    ),
    (
        r"name '(\w+)' is not defined|local variable '(\w+)'",
        "undefined-name",
        r"`\1\2` is not defined.",
        "Check the spelling. If another cell defines it, run that cell.",
    ),
]


def explain_exception(
    error: BaseException, file: str | None = None, name: str = ""
) -> list[Finding]:
    """`file` and `name` say where the kernel is, in case the traceback does not."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.endswith((".py", ">")) and not frame.filename.startswith(_LIBRARIES)
    ]
    file, line = (frames[-1].filename, frames[-1].lineno) if frames else (file, None)
    source = "".join(linecache.getlines(file)) if file else ""
    habits = find_habits(source, file, line, name) if file else []
    raised = _plainly(error, file, line)
    if raised.kind == "rebinding":
        raised = _loop_variable(str(error), source, raised) or raised
    if raised.kind == "unpacking" and is_for_ascend(source):
        raised = replace(
            raised, advice=f"{raised.advice} With `is_npu`, T.Kernel gives (cid, vid)."
        )
    follows_from_habit = any(
        habit.line == line
        or habit.kind in ("assigned-result", "uses-torch", "unpacking")
        or (habit.kind == "unnamed-block" and raised.kind == "undefined-name")
        or (habit.kind in ("no-kernel", "name-for-element") and raised.kind == "trace")
        for habit in habits
    ) or (habits and raised.kind in ("wrong-return", "rebinding"))
    return habits if follows_from_habit else [raised, *habits]


def _plainly(error: BaseException, file: str | None, line: int | None) -> Finding:
    # TileLang has assertions that say nothing but their own code.
    text = str(error) or "".join(
        f.line or "" for f in traceback.extract_tb(error.__traceback__)[-1:]
    )
    for pattern, kind, meaning, advice in _KNOWN:
        if match := re.search(pattern, text, re.DOTALL):
            return Finding(kind, match.expand(meaning), line, file, match.expand(advice))
    if isinstance(error, AttributeError) and hasattr(error.obj, "__tilelang_dialect__"):
        longer = [name for name in _USAGE if name.startswith(error.name or "")]
        close = longer[:3] or difflib.get_close_matches(error.name or "", dir(error.obj), 3)
        advice = f"Did you mean {' or '.join(f'T.{name}' for name in close)}?" if close else ""
        return Finding("undefined-name", f"TileLang has no `T.{error.name}`.", line, file, advice)
    if isinstance(error, TypeError) and (misuse := _misused_call(text, file, line)):
        return misuse
    return Finding(
        "trace", f"This line raises {type(error).__name__}: {gist(str(error))}", line, file
    )


def _loop_variable(text: str, source: str, raised: Finding) -> Finding | None:
    name = re.findall(r"`(\w+)`", text)[0]
    code = "".join(source.split("\n")[(raised.line or 1) - 1 : raised.line])
    if "T.Kernel" in code or not re.search(rf"for [\w, ]*\b{name}\b[\w, ]* in T\.", source):
        return None
    message = f"`{name}` belongs to a loop, and this line is outside it."
    return replace(raised, message=message, advice="Indent the line, or give it a loop of its own.")


def _misused_call(text: str, file: str | None, line: int | None) -> Finding | None:
    """Shows how to call the function whose arguments Python or TileLang has refused."""
    code = linecache.getline(file or "", line or 0)
    called = [name for name in dict.fromkeys(re.findall(r"\bT\.(\w+)\(", code)) if name in _USAGE]
    if refused := re.match(r"(\w+)\(\) (?:missing|got|takes)", text):
        name, message = refused[1], f"T.{gist(text)}."
    elif inner := re.match(r"Mismatched type .*? calling: `[\w.]*?(AllocBuffer|_cast)\(", text):
        prefix = "cast" if inner[1] == "_cast" else "alloc_"
        name = next((name for name in called if name.startswith(prefix)), "")
        message = f"T.{name} is given an argument of the wrong kind, or in the wrong place."
    else:
        return None
    if name not in called:
        return None
    return Finding("arguments", message, line, file, f"It is called as `T.{name}({_USAGE[name]})`.")
