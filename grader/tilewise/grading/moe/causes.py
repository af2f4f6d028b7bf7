"""The likely cause of an MLX answer's error, where Python's or MLX's own words do not give it.

No message here quotes the error, whose text an answer can choose.
"""

import re
from typing import Any, NamedTuple, get_args, get_origin

import numpy as np

from tilewise.grading.moe.values import Foreign


class Cause(NamedTuple):
    kind: str
    message: str
    advice: str
    error: str  # a pattern for the error's name and text
    line: str = ""  # one for the line that raised it
    unless: str = ""  # one that rules this cause out, wherever it is in the source
    blame: str = ""  # one for the line at fault, where that is another


_CAUSES = [
    Cause(
        "no-rhs-indices",
        "`mx.gather_qmm` is not told which row of the pool each pair uses.",
        "Pass the slots by name, as `rhs_indices=`. The fifth argument is `lhs_indices`, which "
        "picks among the inputs.",
        error=r"\[broadcast_shapes\]",
        line="gather_qmm",
        unless=r"rhs_indices|None, *\w*(slots|rows)",
    ),
    Cause(
        "packing-not-given",
        "The product is not told how these weights are packed.",
        "Give it `weight`, `scales` and `biases` in that order, and your `group_size` and `bits`. "
        "Without those two, MLX assumes 64 and 4.",
        error="incompatible based on bits and group_size",
    ),
    Cause(
        "flattened",
        "Without `axis`, `mx.repeat` flattens the array first.",
        "Say which axis to repeat along.",
        error=r"with 1 dimensions",
        line=r"repeat\([^(),]*,[^(),]*\)",
    ),
    Cause(
        "axes-from-the-right",
        "These two arrays agree in their first axes, but broadcasting lines axes up from the last.",
        "Give the shorter shape a last axis of 1, with `[..., None]`, or with `keepdims=True` if "
        "it comes from a reduction.",
        error=r"Shapes \(([\d,]+)\) and \(\1,\d+\)|Shapes \(([\d,]+),\d+\) and \(\2\)",
    ),
    Cause(
        "mlx-type-in-numpy",
        "NumPy does not know MLX's types, and has no bfloat16 of its own.",
        "Leave NumPy out: `mx.array` takes bytes, and `.view(dtype)` reads them as any type.",
        error=r"Cannot interpret 'mlx\.core\.\w+' as a data type",
    ),
    Cause(
        "not-contiguous",
        "This array's elements do not lie side by side, as in a transpose or a slice.",
        "`.cast` cannot gather them. `bytes()` of the view can.",
        error="casts are restricted to C-contiguous",
    ),
    Cause(
        "view-with-axes",
        "A memoryview of several axes cannot give a row.",
        'Make it one line of bytes with `.cast("B")`, and slice that.',
        error="multi-dimensional (sub-views|slicing)",
    ),
    Cause(
        "unlike-buffers",
        "The two sides of this assignment are not the same number of plain bytes.",
        "Turn the tensor into `bytes`, and pair it with its buffer by name, in `layout`'s order.",
        error="lvalue and rvalue have different structures",
    ),
    Cause(
        "zero-is-false",
        "`or` takes 0 for missing, and 0 is as good a row as any.",
        "Ask whether the key is `in` the dict.",
        error="^KeyError",
        line=r"\.get\(\w+\) or ",
    ),
]


def cause_of(error: str, line: str, source: str) -> Cause | None:
    """`line` raised `error`, and is one of the lines of `source`."""
    code = re.sub(r"#.*", "", source)
    if error.endswith("object is not callable"):
        methods = set(re.findall(r"\bdef (\w{1,40})\(self\b", code))
        for name in sorted(methods):
            assignment = rf"\bself\.{name}\b(, *self\.\w+)* *=[^=]"
            if re.search(assignment, code):
                message = "This attribute has the name of one of the class's methods, and hides it."
                return Cause("hidden-method", message, "Rename it.", error, blame=assignment)
    for cause in _CAUSES:
        ruled_out = cause.unless and re.search(cause.unless, code)
        if re.search(cause.error, error) and re.search(cause.line, line[:300]) and not ruled_out:
            return cause
    return None


def type_advice(value: Any, wanted: Any) -> str:
    """What to try, when `value` is not of the type `wanted`."""
    if value is None:
        return "Is a `return` missing?"
    if _holds(value, np.ndarray) and "ndarray" not in str(wanted):
        return "One element of an MLX array is still an MLX array. `.tolist()` gives Python's ints."
    if isinstance(value, Foreign) and value.kind == "NumPy array" and wanted is np.ndarray:
        return "Use MLX's operations in place of NumPy's."
    if get_origin(wanted) is set and isinstance(value, list | tuple):
        return "Make a `set` of it."
    if get_args(wanted) == (int,) and isinstance(value, list) and _holds(value[:1], tuple):
        return "Each item is a tuple. Keep only the part of it that the contract asks for."
    return "Read the contract again."


def _holds(value: Any, kind: type) -> bool:
    inside = value if isinstance(value, list | tuple) else ()
    return isinstance(value, kind) or any(_holds(item, kind) for item in inside)
