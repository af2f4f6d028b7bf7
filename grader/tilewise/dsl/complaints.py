"""Puts the compiler's refusals into a learner's terms, on the line that caused them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tilewise.dsl.expressions import SITE_FILE
from tilewise.dsl.translate import Translation
from tilewise.findings import Finding
from tilewise.sim import ir
from tilewise.sim.dataflow import repeated_update

_FRAGMENT_ADVICE = (
    "A fragment is split among the threads' registers, so one loop can index it in only one way. "
    "To reach other elements, copy it to shared memory first."
)
_SHAPE_ADVICE = (
    "Tiles whose sides are powers of two always divide among the threads: round the size up with "
    "tilelang.next_power_of_2, and fill the extra elements with a harmless value."
)
_CONFUSED_TILES = "original buffer shape must match the layout"
# (what the compiler says, kind, what it means, what to try)
_KNOWN = [
    (
        r"Unresolved call",
        "dtype",
        "The compiler has no such function for this type.",
        "Widen the value with T.cast(value, T.float32) first.",
    ),
    (
        r"non-constant range to iterate over a fragment",
        "dynamic-tile",
        "A fragment, or a loop over one, has a size that is known only when the kernel runs.",
        "Registers are dealt out by the compiler. A T.dynamic size can count blocks or steps, but "
        "a tile needs a fixed one.",
    ),
    (
        r"Mixed-dtype GEMM",
        "gemm-shape",
        "The two operands of this T.gemm have different types.",
        "T.copy the float32 fragment to one of the other operand's type, and multiply that.",
    ),
    (
        r"Cannot find var remap",
        "compile",
        "TileLang cannot compile a T.alloc_global of bfloat16 or float8.",
        "Use float32, or keep the bits in int16 and T.reinterpret them. A T.view of those as "
        "bfloat16 works only in a T.copy to or from shared memory that the copy engine does.",
    ),
    (
        r"Versioned buffer \w+ escaped pipeline",
        "compile",
        "A shared tile that a T.Pipelined loop fills is used outside that loop too.",
        "The loop has a copy of it for each stage. Allocate another tile for the use outside.",
    ),
    (
        r"LegalizeNegativeIndex",
        "compile",
        "At this size, an index here is always negative, and TileLang takes that as Python would.",
        "A loop of one step has only step 0. Keep the index at 0 or above, with T.max.",
    ),
    (
        _CONFUSED_TILES,
        "compile",
        "TileLang has taken one shared tile for another.",
        "Give every tile a name of its own, even in different launches.",
    ),
    (
        r"StructuralEqual\(\)\(it->second\.indices, indices\)",
        "ownership",
        "One T.Parallel loop indexes a fragment in two different ways.",
        _FRAGMENT_ADVICE,
    ),
    (
        r"Only fragment\[0\] access is allowed|[Cc]onstant fragment index",
        "ownership",
        "Inside T.Parallel, a fragment cannot be indexed by a constant other than 0.",
        _FRAGMENT_ADVICE,
    ),
    (
        r"variables \(.*\) are used, but are not passed",
        "ownership",
        "A fragment is indexed by a value that is known only when the kernel runs.",
        "Each thread holds different elements, so none can be picked by number. Loop over the "
        "tile with T.Parallel and let each element ask `if i == wanted`, or use shared memory.",
    ),
    (
        r"Inconsistent layouts between src and|power of two|must be divisible by scale",
        "layout",
        "The compiler cannot spread this reduction's tile evenly over the threads.",
        _SHAPE_ADVICE,
    ),
    (
        r"bijective|not injective|full iter space",
        "layout",
        "The compiler cannot deal a loop or tile of this size evenly to the threads.",
        _SHAPE_ADVICE,
    ),
    (
        r"local_buf .*must be a fragment",
        "gemm-shape",
        "T.gemm accumulates in registers.",
        "Allocate its result with T.alloc_fragment.",
    ),
    (
        r"[Ll]ayout infer conflict|no available layout|different layout|[Ll]ayout may conflict",
        "layout",
        "The compiler cannot deal the fragments to the threads in a way that suits all their uses.",
        "Index each fragment the same way everywhere, or pass it through shared memory. "
        + _SHAPE_ADVICE,
    ),
    (
        r"[Nn]ested parallel|Nested Parallel|Tile.?op.*[Pp]arallel|[Pp]arallel.*[Tt]ile.?op|"
        r"Only elementwise",
        "nested-parallel",
        "This is inside a T.Parallel loop, but needs all of the block's threads to itself.",
        "The body of T.Parallel works on single elements. If this line belongs after the loop, "
        "indent it less. Use T.Parallel(rows, columns) for two axes, T.serial for steps that each "
        "take a whole tile, and T.Kernel's blocks for independent tiles.",
    ),
    (
        r"must be divisible by|[Ww]arp_?(row|col)|m_warp|Unsupported (k|continuous)|gemm",
        "gemm-shape",
        "The tensor cores cannot multiply tiles of this shape or type with this many threads.",
        "Use sides that are multiples of 16, with at least a 16 x 8 part of the result a warp.",
    ),
]


def gist(text: str) -> str:
    """The compiler's own first sentence or two, without its assertion's source code."""
    line = next((line for line in text.splitlines() if line.strip()), "")
    line = re.sub(r"^.*?Check failed: .*?(is false| vs\. .*?\))\s*:\s*(?=\S)", "", line)
    line = re.sub(r'ir\.Op\(.*?name="(?:\w+\.)*(\w+)".*?\)(?=[\s.,"]|$)', r"T.\1", line)
    line = re.split(r"\s*\w*=?(?:(?:tl\.)?Fragment|Layout Layout)\(", line)[
        0
    ]  # layouts, printed in full
    return re.sub(rf"\s*(at |--> )?{SITE_FILE}:\d+(:\d+)?", "", line).strip(" :")[:300]


def refusal_message(text: str) -> str:
    from_nvcc = re.search(r"\.(?:cu|h|hpp)\(\d+\): error: (.*)", text)
    said = f"nvcc: {from_nvcc[1][:300]}" if from_nvcc else f"TileLang: {gist(text)}"
    return f"The compiler refuses this kernel. ({said})"


def explain_compiler(text: str, translation: Translation, launch: ir.Launch) -> Finding:
    kind, meaning, advice = next(
        (known[1:] for known in _KNOWN if re.search(known[0], text)),
        ("compile", "The compiler refuses this kernel.", ""),
    )
    site = _culprit(text, kind, translation) or launch.site
    if "are not passed" in text and site is launch.site:
        kind, meaning, advice = "compile", "The compiler refuses this kernel.", _FRAGMENT_ADVICE
        if all(storage.scope != "fragment" for storage in ir.storages(launch)):
            kind, meaning = "rebinding", "A Python name is changed in a loop, and used after it."
            advice = "For a value that changes as it runs, use `T.alloc_var(dtype, init=...)`."
    if "can not be inferred" in text and (unset := _never_loaded(translation.program, text)):
        return unset
    loops = (n for n in translation.program.nodes if isinstance(n, ir.Parallel) and not n.tile_op)
    if kind == "layout" and (repeated := next(filter(None, map(repeated_update, loops)), None)):
        return replace(repeated, kind=kind)  # as a warning, it would not fail the answer
    if kind == "layout" and (misfit := _misfit(translation.program)):
        site, meaning, advice = misfit
    if kind == "layout" and (chained := _chained_product(translation.program)):
        site, meaning = chained.site, "This T.gemm needs whole rows of its first operand in a warp."
        advice = "Give it, and the T.gemm before it, `policy=T.GemmWarpPolicy.FullRow`, with 16 "
        advice += "rows for each warp."
    said = "" if kind in ("nested-parallel", "dynamic-tile") else gist(text)
    return site.finding(kind, f"{meaning} (TileLang: {said})" if said else meaning, advice)


def _culprit(text: str, kind: str, translation: Translation) -> ir.Site | None:
    """The compiler points at an allocation, if at anything: find the statement that misuses it."""
    hint = re.search(rf"{SITE_FILE}:(\d+)", text)
    hinted = translation.expressions.sites[int(hint[1])] if hint else None
    words = set(re.findall(r"\w+", text))

    def named(node: ir.Node) -> bool:
        return any(s.site == hinted or s.name in words for s in ir.storages(node))

    if _CONFUSED_TILES in text:
        return _second_of_a_name(translation.program) or hinted
    statements = [node for node in translation.program.nodes if isinstance(node, ir.Stmt)]
    loops = [s for s in statements if isinstance(s, ir.Parallel) and not s.tile_op]
    suspects: list[ir.Stmt] = []
    if kind == "ownership":
        suspects = [use for loop in loops if named(loop) for use in _second_uses(loop)]
        suspects = suspects or [s for s in statements if _indexes_fragment_at_run_time(s)]
    elif "escaped pipeline" in text:
        suspects = _staged_tiles_used_outside(translation.program)
    elif negative := re.search(r"negative index .* extent (\d+)", text):
        suspects = [s for s in statements if _subtracts_along(s, int(negative[1]))]
    elif "var remap" in text:
        loads = (s for s in statements if isinstance(s, ir.Store | ir.Bind))
        suspects = [s for s in loads if any(_names_buffer(node, words) for node in s.nodes)]
        suspects.sort(key=lambda s: any(tile.scope == "shared" for tile in ir.storages(s)))
    elif kind == "nested-parallel":
        collective = ir.Parallel | ir.Reduce | ir.Scan | ir.Gemm
        suspects = [n for loop in loops for n in loop.nodes[1:] if isinstance(n, collective)]
    elif kind == "gemm-shape":
        products = [s for s in statements if isinstance(s, ir.Gemm)]
        suspects = [*sorted(products, key=lambda p: p.a.element.dtype == p.b.element.dtype)]
    elif kind == "layout" and not any(s.site == hinted for s in statements):
        reductions = [s for s in statements if isinstance(s, ir.Reduce)]
        reductions.sort(key=lambda s: (not any(map(_awkward, s.source.extents)), not named(s)))
        suspects = [*reductions]
    if not suspects and hinted is None:
        simple = (s for s in statements if isinstance(s, ir.Store | ir.Effect | ir.Bind))
        quoted = set(re.findall(r"`(\w+)`", text))
        suspects = [s for s in simple if quoted & {storage.name for storage in ir.storages(s)}]
    if not suspects and hinted is None and kind == "layout":
        copies = [s for s in statements if isinstance(s, ir.Parallel) and s.follows is not None]
        suspects = [loop for loop in (*loops, *copies) if any(map(_awkward, loop.extents))]
    return suspects[0].site if suspects else hinted


def _second_of_a_name(program: ir.Program) -> ir.Site | None:
    first: dict[str, ir.Storage] = {}
    tiles = (tile for tile in ir.storages(program) if tile.scope == "shared")
    return next((t.site for t in tiles if first.setdefault(t.name, t).shape != t.shape), None)


def _subtracts_along(statement: ir.Stmt, extent: int) -> bool:
    return isinstance(statement, ir.Store | ir.Bind) and any(
        isinstance(part, ir.Op) and part.name == "sub"
        for node in statement.nodes
        if isinstance(node, ir.Element)
        for index, size in zip(node.indices, node.buffer.shape, strict=True)
        if isinstance(size, ir.Const) and size.value == extent
        for part in index.nodes
    )


def _names_buffer(node: ir.Node, words: set[str]) -> bool:
    return isinstance(node, ir.Element) and node.buffer.name in words


def _staged_tiles_used_outside(program: ir.Program) -> list[ir.Stmt]:
    pipelines = ir.pipelines(program)
    inside = {node for loop in pipelines for node in loop.nodes}
    staged = ir.written_storages(*pipelines)
    return [
        s
        for s in program.nodes
        if isinstance(s, ir.Store | ir.Gemm) and s not in inside
        if any(tile.scope == "shared" and tile in staged for tile in ir.storages(s))
    ]


def _indexes_fragment_at_run_time(statement: ir.Stmt) -> bool:
    return isinstance(statement, ir.Store | ir.Bind | ir.Effect) and any(
        isinstance(node, ir.Element)
        and node.buffer.storage.scope == "fragment"
        and node.address_vars is None
        for node in statement.nodes
    )


def _never_loaded(program: ir.Program, text: str) -> Finding | None:
    """A fragment gets its layout from what fills it, so one made only from itself has none."""
    stores = [node for node in program.nodes if isinstance(node, ir.Store)]
    for store in stores:
        storage = store.target.buffer.storage
        if f"fragment {storage.name} " in text and all(
            storage in ir.storages(other.value)
            for other in stores
            if other.target.buffer.storage is storage
        ):
            message = f"`{storage.name}` is read here, but nothing has been loaded into it."
            advice = "Read the tensor on this line, or T.copy the tile in first."
            return store.site.finding("uninitialised", message, advice)
    return None


def _fragment_indices(loop: ir.Parallel) -> Iterator[tuple[ir.Site, str, ir.Expr, ir.Expr]]:
    """Each index into a fragment here: where, the fragment, the index and its axis's size."""
    for statement in loop.nodes:
        if isinstance(statement, ir.Store | ir.Bind):
            for node in statement.nodes:
                if isinstance(node, ir.Element) and node.buffer.storage.scope == "fragment":
                    for index, size in zip(node.indices, node.buffer.shape, strict=True):
                        yield statement.site, node.buffer.name, index, size


def _from_block_number(program: ir.Program) -> set[ir.Node]:
    found: set[ir.Node] = set()
    for node in program.nodes:
        if isinstance(node, ir.Launch):
            found.update(node.block_vars)
        elif isinstance(node, ir.Bind) and not found.isdisjoint(node.value.nodes):
            found.add(node.var)
    return found


def _misfit(program: ir.Program) -> tuple[ir.Site, str, str] | None:
    """The first index that does not range over its fragment's axis, what is wrong, and advice."""
    whole = (
        "Loop over the fragment's whole shape, index it with the loop's variables, and skip what "
        "you do not want with an `if`."
    )
    by_block = _from_block_number(program)
    for loop in program.nodes:
        if not isinstance(loop, ir.Parallel) or loop.tile_op:
            continue
        covered: dict[ir.Expr, ir.Expr] = dict(zip(loop.vars, loop.extents, strict=True))
        for site, name, index, size in _fragment_indices(loop):
            steps = covered.get(index, size)
            if not by_block.isdisjoint(index.nodes):
                meaning = f"This index into the fragment `{name}` depends on the block's number."
                advice = "Every block has a tile of its own, whose indices count from 0. Only a "
                return site, meaning, f"{advice}tensor in global memory needs the block's start."
            if (
                isinstance(steps, ir.Const)
                and isinstance(size, ir.Const)
                and steps.value > size.value
            ):
                meaning = (
                    f"An index here counts through {steps.value} values, but that axis of "
                    f"`{name}` has only {size.value}."
                )
                return site, meaning, "Check which of the loop's variables belongs to that axis."
            if steps is not size or (
                isinstance(index, ir.Const) and getattr(size, "value", 1) != 1
            ):
                meaning = f"This uses only part of the fragment `{name}`, which the compiler "
                return site, f"{meaning}cannot arrange.", whole
    return None


def _chained_product(program: ir.Program) -> ir.Gemm | None:
    products = [node for node in program.nodes if isinstance(node, ir.Gemm)]
    return next((p for p in products[1:] if p.a.element.buffer.storage.scope == "fragment"), None)


def _awkward(extent: ir.Expr) -> bool:
    return isinstance(extent, ir.Const) and int(extent.value).bit_count() != 1


def _second_uses(loop: ir.Parallel) -> list[ir.Stmt]:
    first: dict[ir.Storage, ir.Element] = {}
    return [
        statement
        for statement in loop.nodes
        if isinstance(statement, ir.Store | ir.Bind | ir.Effect)
        for node in statement.nodes
        if isinstance(node, ir.Element) and node.buffer.storage.scope == "fragment"
        if first.setdefault(node.buffer.storage, node) is not node
        or all(isinstance(i, ir.Const) and i.value != 0 for i in node.indices)
    ]
