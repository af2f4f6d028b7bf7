"""Finds habits from NumPy and PyTorch that do not carry over to a kernel.

These explain a kernel that has already failed to trace or compile. They never fail one.
"""

import ast
import re
from collections.abc import Iterator

from tilewise.findings import Finding

_ALLOCATORS = ("alloc_fragment", "alloc_shared", "alloc_local", "alloc_ub", "empty")
_IN_PLACE = ("fill", "clear", "copy", "gemm", "cumsum", "finalize_reducer")
_ELEMENTWISE = (
    *("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sigmoid", "tanh", "abs"),
    *("max", "min", "if_then_else", "cast"),
)
_ARRAY_LIBRARIES = ("torch", "np", "numpy", "F")
_BUFFER_ATTRIBUTES = ("access_ptr", "scope")

_ASCEND = re.compile(r"\bis_npu\b|\bpto\.|^\s*(from|import) .*\b(ascend|ptodsl)\b", re.MULTILINE)
_ADAPTER = re.compile(r"\bis_npu\b|\balloc_ub\b")

_Note = tuple[str, ast.expr | ast.stmt, str, str]  # kind, where, message, advice


def find_habits(source: str, file: str, line: int | None = None, name: str = "") -> list[Finding]:
    """Findings in the top-level function called `name`, or the one that contains `line`."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return []
    found: dict[tuple[int, str], Finding] = {}
    adapter = _ADAPTER.search(source)
    reader = _AdapterReader if adapter else _AscendReader if _ASCEND.search(source) else _Reader
    for function in tree.body:
        if isinstance(function, ast.FunctionDef) and (
            function.name == name or function.lineno <= (line or 0) <= (function.end_lineno or 0)
        ):
            for kind, node, message, advice in reader(function, tree).notes():
                found.setdefault(
                    (node.lineno, kind), Finding(kind, message, node.lineno, file, advice)
                )
    lines = {key[0] for key in found if key[1] == "copy-of-expression"}
    return [found[k] for k in sorted(found) if not (k[1] == "tile-arithmetic" and k[0] in lines)]


def find_single_element_copies(source: str, file: str, line: int) -> list[Finding]:
    """`T.copy(a[i], b[i])` on this line, which traces to the same thing as `b[i] = a[i]`."""
    text = "".join(source.split("\n")[line - 1 : line]).strip()
    try:
        (call,) = (node for node in ast.walk(ast.parse(text)) if language_call(node) == "copy")
    except (SyntaxError, ValueError):
        return []
    if any(isinstance(node, ast.Slice) for node in ast.walk(call)) or not all(
        isinstance(arg, ast.Subscript) for arg in getattr(call, "args", ())
    ):
        return []
    message = "Both sides of this copy are single elements, so it moves just one."
    advice = "One side must give the size: a slice such as `out[start : start + n]`, or a tile."
    return [Finding("short-copy", message, line, file, advice)]


def language_call(node: ast.AST) -> str:
    """`fill` for `T.fill(...)`, and "" for anything that is not such a call."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="T" | "tl"), attr=name)):
            return name
    return ""


def is_for_ascend(source: str) -> bool:
    return bool(_ADAPTER.search(source) or _ASCEND.search(source))


def _code(node: ast.AST) -> str:
    text = ast.unparse(node)
    return f"`{text if len(text) <= 60 else text[:57] + '...'}`"


class _Reader:
    def __init__(self, function: ast.FunctionDef, module: ast.Module) -> None:
        self._function, self._module = function, module
        nodes = (node for statement in function.body for node in ast.walk(statement))
        self._nodes = sorted(
            (node for node in nodes if isinstance(node, ast.stmt | ast.expr)),
            key=lambda node: (node.lineno, node.col_offset),
        )
        self._tiles: dict[str, int | None] = {}  # name -> number of axes, where that is plain
        self._allocated: set[str] = set()
        self._reused: dict[str, int] = {}  # an input's name -> where it is given to one value
        self._single: set[str] = set()  # allocated with one element
        self._in_parallel = {
            part
            for node in self._nodes
            if isinstance(node, ast.For) and language_call(node.iter) == "Parallel"
            for part in ast.walk(node)
        }
        for node in ast.walk(function):
            if (
                isinstance(node, ast.arg)
                and node.annotation
                and "Tensor" in ast.unparse(node.annotation)
            ):
                self._tiles[node.arg] = None
        for node in self._nodes:
            self._learn(node)

    def _learn(self, node: ast.AST) -> None:
        match node:
            case ast.AnnAssign(target=ast.Name(id=name)) if "Tensor" in ast.unparse(
                node.annotation
            ):
                self._tiles[name] = None
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(args=[shape, *_])) if (
                language_call(node.value) in _ALLOCATORS
            ):
                self._tiles[name] = (
                    len(shape.elts) if isinstance(shape, ast.Tuple | ast.List) else None
                )
                self._allocated.add(name)
                if ast.unparse(shape) in ("1", "(1,)", "[1]"):
                    self._single.add(name)
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Name() | ast.Subscript()) if (
                self._is_tile(node.value)
            ):
                self._tiles.setdefault(name, None)
            case ast.Assign(targets=[ast.Name(id=name)]) if not (
                name in self._allocated or self._is_tile(node.value)
            ):
                if name in self._tiles:
                    self._reused.setdefault(name, node.end_lineno or 0)

    def _is_tile(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(id=name):
                return name in self._tiles and node.lineno <= self._reused.get(name, node.lineno)
            case ast.Subscript(value=ast.Name(id=name), slice=index) if name in self._tiles:
                return any(isinstance(part, ast.Slice) for part in ast.walk(index))
        return self._computes_on_tiles(node)

    def _computes_on_tiles(self, node: ast.AST) -> bool:
        if (
            isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare)
            or language_call(node) in _ELEMENTWISE
        ):
            return any(self._is_tile(part) for part in ast.iter_child_nodes(node))
        return False

    def notes(self) -> Iterator[_Note]:
        library_calls = list(self._library_calls())
        yield from library_calls
        if not library_calls:
            yield from self._missing_kernel()
        for node in self._nodes:
            yield from self._tile_misuse(node)
            yield from self._name_for_element(node)
            yield from self._unnamed_axes(node)
            yield from _returns_from_prim_func(node)

    def _name_for_element(self, node: ast.AST) -> Iterator[_Note]:
        match node:
            case ast.Assign(
                targets=[ast.Subscript() as part], value=ast.Constant() | ast.UnaryOp() | ast.Name()
            ) if self._is_tile(part):
                advice = "Use T.copy to move a tile, T.fill to set one, or a T.Parallel loop."
                yield "slice-store", node, "`=` stores one element, and not a slice.", advice
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)) if all(
                ast.unparse(part) in self._allocated for part in (*names, *values)
            ):
                message = "This moves no values: it only swaps names, once, during tracing."
                yield "rebinding", node, message, "Use T.copy, with the source first."
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name in self._allocated:
                calculated = isinstance(value, ast.BinOp | ast.UnaryOp | ast.Subscript)
                number = isinstance(value, ast.Constant) and value.value is not None
                is_value = calculated or number or language_call(value) in _ELEMENTWISE
                if is_value and not self._is_tile(value):
                    yield (
                        "name-for-element",
                        node,
                        f"This stores nothing in `{name}`: it only gives the name to one value.",
                        f"To store an element, say which: `{name}[...] = ...`. To set them all "
                        f"alike, use `T.fill({name}, value)`.",
                    )

    def _unnamed_axes(self, node: ast.AST) -> Iterator[_Note]:
        """The names after `as` or `for` should match the counts given to T.Kernel or T.Parallel."""
        match node:
            case ast.For(iter=call) if language_call(call) == "Kernel":
                message = "T.Kernel is not a loop: it launches all of its blocks at once."
                yield "no-kernel", node, message, "Write `with T.Kernel(...) as block:`."
            case ast.With(items=[first, ast.withitem(context_expr=ast.Name()), *_]) if (
                language_call(first.context_expr) == "Kernel"
            ):
                message = "Without brackets, Python gives both block numbers to the first name."
                yield "unpacking", node, message, "Write `as (down, across)`."
            case ast.With(items=[ast.withitem(ast.Call(args=[count]) as call, None)]) if (
                language_call(call) == "Kernel"
                and ast.unparse(count) != "1"
                and not any(language_call(n).startswith("get_block") for n in self._nodes)
            ):
                message = "Nothing names the block's number, so every block does the same work."
                yield "unnamed-block", node, message, "End this line with `as block:`."
            case ast.With(
                items=[ast.withitem(ast.Call(args=[_, _]) as call, ast.Name(id=name))]
            ) if language_call(call) == "Kernel" and self._used_as_number(name):
                message = f"Two counts make a grid with two axes, so `{name}` is a pair of numbers."
                advice = "Name both, `as (down, across)`. Threads go by keyword: `threads=128`."
                yield "unpacking", node, message, advice
            case ast.For(target=ast.Name(id=name), iter=ast.Call(args=[_, _]) as call) if (
                language_call(call) == "Parallel" and not self._indexed(name)
            ):
                message = (
                    "T.Parallel takes a size for each axis, not a start and a stop as `range` "
                    f"does, so `{name}` is a pair of numbers."
                )
                advice = "For one axis, count from 0 and add the start. For two, write `for i, j`."
                yield "unpacking", node, message, advice

    def _indexed(self, name: str) -> bool:
        return any(
            isinstance(node, ast.Subscript | ast.Starred) and ast.unparse(node.value) == name
            for node in self._nodes
        )

    def _used_as_number(self, name: str) -> bool:
        return not self._indexed(name) and not any(
            isinstance(node, ast.Assign) and ast.unparse(node.value) == name for node in self._nodes
        )

    def _library_calls(self) -> Iterator[_Note]:
        parameters = {arg.arg for arg in self._function.args.args}
        for node in self._nodes:
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                root = node.func.value
                while isinstance(root, ast.Attribute):
                    root = root.value
                if (
                    isinstance(root, ast.Name)
                    and node.func.attr not in _BUFFER_ATTRIBUTES
                    and (root.id in _ARRAY_LIBRARIES or root.id in parameters & self._tiles.keys())
                    and node.func.attr not in ("finfo", "iinfo")
                ):
                    yield (
                        "uses-torch",
                        node,
                        f"{_code(node)} asks PyTorch or NumPy to do the work. A kernel's Python "
                        "runs once, to describe the kernel, and sees shapes but never data.",
                        "Compute it inside `with T.Kernel(...)`, from T.copy, T.Parallel and the "
                        "other T. operations.",
                    )

    def _missing_kernel(self) -> Iterator[_Note]:
        macros = [
            f
            for f in self._module.body
            if isinstance(f, ast.FunctionDef)
            and any("macro" in ast.unparse(d) for d in f.decorator_list)
        ]
        if any(
            language_call(n) == "Kernel" for f in (self._function, *macros) for n in ast.walk(f)
        ):
            return
        work = [
            n
            for n in self._nodes
            if language_call(n) in ("Parallel", "serial", "Serial", *_IN_PLACE)
        ]
        if work:
            yield (
                "no-kernel",
                work[0],
                "There is no `with T.Kernel(...)` around this, so no GPU thread runs it.",
                NO_KERNEL_ADVICE,
            )

    def _tile_misuse(self, node: ast.stmt | ast.expr) -> Iterator[_Note]:
        call = language_call(node.value if isinstance(node, ast.Assign) else node)
        if isinstance(node, ast.Assign):
            target, value = ast.unparse(node.targets[0]), ast.unparse(node.value)
            if self._tiles.get(target) is not None and self._tiles.get(value) is not None:
                yield (
                    "rebinding",
                    node,
                    f"This copies nothing: it only makes `{target}` a second name for `{value}`.",
                    f"Write `T.copy({value}, {target})`.",
                )
            elif call in _IN_PLACE or call.startswith("reduce_"):
                yield (
                    "assigned-result",
                    node,
                    f"T.{call} changes a buffer in place and has no result. Assigning it makes "
                    f"{_code(node.targets[0])} stop being a buffer.",
                    f"Write the call on its own: {_code(node.value)}."
                    if len(node.value.args) > 1 or call == "clear"  # type: ignore[attr-defined]
                    else f"Allocate the result first, and pass it: T.{call}(source, result).",
                )
        elif (
            isinstance(node, ast.Call)
            and call == "copy"
            and node.args
            and self._computes_on_tiles(node.args[0])
        ):
            yield (
                "copy-of-expression",
                node,
                f"T.copy moves data from one buffer to another, and {_code(node.args[0])} is a "
                "calculation, not a buffer.",
                "Calculate and store one element at a time, in `for i in T.Parallel(n):`.",
            )
        elif isinstance(node, ast.Call) and call.startswith("reduce_") and len(node.args) > 1:
            source, result = (self._tiles.get(ast.unparse(arg)) for arg in node.args[:2])
            if source is not None and result is not None and source < result:
                first, second = map(ast.unparse, node.args[:2])
                yield (
                    "swapped-reduce",
                    node,
                    f"The arguments are the wrong way round: T.{call} takes the tile to reduce "
                    "first, and the smaller buffer for the result second.",
                    f"Write `T.{call}({second}, {first}, dim=1)`.",
                )
        elif self._computes_on_tiles(node) or (
            isinstance(node, ast.AugAssign)
            and isinstance(node.target, ast.Name)
            and self._is_tile(node.target)
        ):
            yield "tile-arithmetic", node, *self._whole_tile(node)

    def _whole_tile(self, node: ast.AST) -> tuple[str, str]:
        """Whoever has the loop already, or needs none, has only left an index out."""
        operand = node
        while not isinstance(operand, ast.Name | ast.Subscript):
            operand = next(filter(self._is_tile, ast.iter_child_nodes(operand)))
        name, rule = ast.unparse(operand), "TileLang calculates only with single elements."
        if name in self._single:
            message = f"`{name}` is a buffer, although it holds just one value, and {rule}"
            return message, f"Write `{name}[0]`."
        if node in self._in_parallel and isinstance(operand, ast.Name):
            advice = f"Say which of its elements this step of the loop needs: `{name}[...]`."
            return f"`{name}` is a whole buffer, and {rule}", advice
        return (
            f"{_code(node)} calculates with whole tiles, and {rule}",
            "Loop over the elements with `for i in T.Parallel(n):`, and index every buffer: "
            "`c[i] = a[i] * b[i]`.",
        )


def _returns_from_prim_func(node: ast.AST) -> Iterator[_Note]:
    match node:
        case ast.FunctionDef(body=[*_, ast.Return(value=ast.Name(id=name)) as last]) if any(
            arg.arg == name for arg in node.args.args
        ) and "T.prim_func" in map(ast.unparse, node.decorator_list):
            message = f"A factory's kernel returns nothing: its caller already has `{name}`."
            yield "wrong-return", last, message, "Remove this line, and keep `return kernel`."


class _AscendReader(_Reader):
    """Most of the GPU's habits are no mistake on an NPU, or need other advice."""

    def notes(self) -> Iterator[_Note]:
        advice = "Copy a tile into UB, compute on it there, and copy the result out."
        for kind, node, message, _ in self._library_calls():
            yield kind, node, message, advice
        for node in self._nodes:
            yield from self._tile_misuse(node)

    def _tile_misuse(self, node: ast.stmt | ast.expr) -> Iterator[_Note]:
        yield from (note for note in super()._tile_misuse(node) if note[0] == "assigned-result")


class _AdapterReader(_AscendReader):
    def _tile_misuse(self, node: ast.stmt | ast.expr) -> Iterator[_Note]:
        yield from super()._tile_misuse(node)
        advice = (
            "An instruction is a line of its own, with its result first: `T.tile.mul(c, a, b)`."
        )
        if isinstance(node, ast.Assign) and ast.unparse(node.value).startswith("T.tile."):
            message = "A T.tile instruction writes into a buffer, and has no result to assign."
            yield "assigned-result", node, message, advice
        elif self._computes_on_tiles(node):
            message = f"{_code(node)} puts whole tiles into an expression, which takes numbers."
            yield "tile-arithmetic", node, message, advice


NO_KERNEL_ADVICE = (
    "Only code inside `with T.Kernel(blocks, threads=128) as block:` runs on the GPU. T.Kernel "
    "makes the blocks; T.Parallel only shares a loop among the threads of one block."
)
