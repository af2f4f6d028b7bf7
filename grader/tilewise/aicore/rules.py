"""What the hardware refuses, or silently gets wrong: sizes, alignment, types and places."""

from tilewise.aicore import chips
from tilewise.aicore import program as p
from tilewise.aicore.chips import ALIGNMENT, FRACTAL_ROWS, Chip, Pipe, Space
from tilewise.aicore.program import Buffer, Core, Program, View
from tilewise.dtypes import DType, is_float
from tilewise.findings import Finding, Refusal
from tilewise.sim.ir import Site

_FLOAT_ONLY = frozenset(
    {"div", "exp", "log", "sqrt", "rsqrt", "rcp", "sigmoid", "tanh", "sin", "cos", "silu"}
)
_ARITHMETIC = frozenset({"add", "sub", "mul", "max", "min", "fma", "abs", "fabs", "relu", "neg"})
_FLOATS = frozenset({"float16", "float32"})
_PRODUCTS = {"int8": "int32", "float16": "float32", "bfloat16": "float32", "float32": "float32"}
_PRODUCTS_950 = _PRODUCTS | {"float8_e4m3fn": "float32", "float8_e5m2": "float32"}


def overflows(program: Program) -> list[Finding]:
    found = []
    for space, size in {**program.chip.capacity, **program.capacity}.items():
        buffers = sorted((b for b in program.buffers if b.space == space), key=lambda b: b.address)
        if beyond := [b for b in buffers if b.address + b.nbytes > size]:
            found.append(_overflow(program.chip, space, size, buffers, beyond[0]))
        for buffer in buffers:
            if buffer.address % ALIGNMENT:
                message = f"`{buffer.name}` is at address {buffer.address}, off the 32-byte grid."
                found.append(buffer.site.finding("misaligned", message, buffer=buffer.name))
    return found


def _overflow(chip: Chip, space: Space, size: int, buffers: list[Buffer], first: Buffer) -> Finding:
    needed = max(b.address + p.aligned(b.nbytes) for b in buffers)
    whole = chip.capacity[space]
    has = f"has {size:,}" if size == whole else f"has {whole:,}, of which {size:,} can be used"
    largest = sorted(buffers, key=lambda b: -b.nbytes)[:4]
    sizes = ", ".join(f"{b.name if b.hidden else f'`{b.name}`'} {b.nbytes:,}" for b in largest)
    message = (
        f"The buffers need {needed:,} bytes of {space}, and a core of the {chip.name} {has}. "
        f"The largest: {sizes}."
    )
    advice = "Use smaller tiles, or fewer: an instruction may write its result over an operand."
    if chip is not chips.ASCEND_910B:
        advice = "Use smaller tiles, or fewer. In a pipeline, every version of a tile counts."
    return first.site.finding("overflow", message, advice, buffer=first.name)


def require_pipe(site: Site, core: Core, pipe: str) -> None:
    if pipe not in chips.PIPES[core.kind]:
        raise _wrong_section(site, core, f"This needs the {pipe} pipe")


def require_memory(site: Site, core: Core, buffer: Buffer) -> None:
    if buffer.space != "GM" and buffer.space not in chips.SPACES[core.kind]:
        raise _wrong_section(site, core, f"`{buffer.name}` is in {buffer.space}")


def _wrong_section(site: Site, core: Core, what: str) -> Refusal:
    other = "vector" if core.kind == "cube" else "cube"
    message = f"{what}, which only a {other} core has, but the line runs on a {core.kind} core."
    return Refusal(site.finding("wrong-section", message, f"Move it to the {other} section."))


def route(copy: p.Copy, chip: Chip) -> Pipe:
    source, target = copy.source.buffer.space, copy.target.buffer.space
    if (pipe := chip.routes.get((source, target))) is None:
        onward = " or ".join(to for start, to in chip.routes if start == source != to)
        message = f"No pipe of the {chip.name} copies from {source} to {target}."
        advice = f"From {source}, data can go to {onward}." if onward else ""
        raise Refusal(copy.site.finding("no-route", message, advice))
    return pipe


def check_copy(copy: p.Copy, program: Program) -> None:
    site, source, target = copy.site, copy.source, copy.target
    narrows = source.dtype == "float32" and target.dtype.name in ("float16", "bfloat16")
    if source.dtype != target.dtype and not (narrows and source.buffer.space == "L0C"):
        message = f"{_typed(source)} and {_typed(target)}, but a copy only moves bytes."
        advice = "Copy between buffers of one type, and convert with a cast in UB."
        raise Refusal(site.finding("dtype", message, advice))
    if copy.pad is None and source.size != target.size:
        raise _sizes_differ(site, target, source)
    for view in (source, target):
        if view.buffer.space == "UB":
            _require_aligned(site, view)
            if program.aligned_rows and "GM" in (source.buffer.space, target.buffer.space):
                _require_aligned_rows(site, view)


def check_elementwise(work: p.Elementwise, chip: Chip) -> None:
    site, op = work.site, work.op
    sources = [source for source in work.sources if isinstance(source, View)]
    _require_vectors(site, work.target, *sources)
    if op in _FLOAT_ONLY or op in _ARITHMETIC or op == "copy":
        _require_one_type(site, work.target, *sources)
    if op in _FLOAT_ONLY or op in _ARITHMETIC:
        _require_type(site, chip, op, work.target.dtype)


def check_reduce(work: p.Reduce, chip: Chip) -> None:
    _require_vectors(work.site, work.target, work.source)
    _require_one_type(work.site, work.target, work.source)
    _require_type(work.site, chip, work.op, work.source.dtype)
    results = work.source.size // work.source.shape[work.axis]
    if results != work.target.size:
        message = (
            f"Reducing `{work.source.buffer.name}` gives {results} results, but "
            f"`{work.target.buffer.name}` has room for {work.target.size}."
        )
        raise Refusal(
            work.site.finding("shape", message, "The source comes first; check the axis.")
        )


def check_cast(work: p.Cast, chip: Chip) -> None:
    site, source, target = work.site, work.source.dtype, work.target.dtype
    _require_vectors(site, work.target, work.source)
    if work.source.size != work.target.size:
        raise _sizes_differ(site, work.target, work.source)
    if target.name not in (offered := chip.casts.get(source.name, frozenset())):
        message = f"The {chip.name} has no cast from {source} to {target}."
        through = [n for n in sorted(offered, reverse=True) if target.name in chip.casts.get(n, ())]
        through.sort(key=lambda name: name != "float32")
        advice = f"Go through {through[0]}." if through and source != target else ""
        raise Refusal(site.finding("dtype", message, advice))
    to_integer = is_float(source) and not is_float(target)
    needs_mode = (to_integer and target.itemsize > 1) or target.name == "bfloat16"
    if work.rounding == "none" and needs_mode:
        message = f"A cast from {source} to {target} loses digits, and must say how to round."
        raise Refusal(site.finding("dtype", message, "RINT rounds to the nearest value."))


def check_matmul(work: p.Matmul, chip: Chip) -> None:
    site, a, b, c = work.site, work.a, work.b, work.target
    for view, space in ((a, "L0A"), (b, "L0B"), (c, "L0C")):
        require_space(site, view, space, "The cube")
        require_fractals(site, view.buffer)
    check_product(site, c, a, b, chip)


def check_product(site: Site, c: View, a: View, b: View, chip: Chip) -> None:
    _require_one_type(site, a, b)
    wanted = (_PRODUCTS if chip is chips.ASCEND_910B else _PRODUCTS_950).get(a.dtype.name)
    if wanted != c.dtype.name:
        does = f"accumulates {a.dtype} products in {wanted}" if wanted else f"takes no {a.dtype}"
        raise Refusal(site.finding("dtype", f"The cube {does}, and {_typed(c)}."))
    (m, k), (depth, n) = a.shape, b.shape
    if (k, c.shape) != (depth, (m, n)) or max(m, k, n) > chips.MATMUL_EXTENT:
        message = f"The cube cannot multiply {m} x {k} by {depth} x {n} into {_shown(c.shape)}."
        raise Refusal(site.finding("shape", message, "It takes m x k by k x n, each up to 4,095."))


def require_space(site: Site, view: View, space: str, who: str) -> None:
    buffer = view.buffer
    if buffer.space != space:
        message = f"{who} needs `{buffer.name}` in {space}, and it is in {buffer.space}."
        advice = f"Allocate a buffer in {space}, and copy between the two."
        if (buffer.space, space) == ("L0C", "UB"):
            advice = "Only a product writes L0C. To start a sum, let its first product replace it."
        raise Refusal(site.finding("wrong-memory", message, advice, buffer=buffer.name))


def require_fractals(site: Site, buffer: Buffer) -> None:
    if len(buffer.shape) < 2:
        return  # a pool that the compiler lays out
    rows, columns = buffer.shape[-2:]
    wide = FRACTAL_ROWS if buffer.space == "L0C" else ALIGNMENT // buffer.dtype.itemsize
    if (rows % FRACTAL_ROWS or columns % wide) and (columns % FRACTAL_ROWS or rows % wide):
        message = (
            f"`{buffer.name}` is {rows} x {columns}, but the cube works on whole fractals, which "
            f"are {FRACTAL_ROWS} x {wide} for {buffer.dtype} in {buffer.space}."
        )
        advice = "Round the tile up, and let the copies clip it at the tensor's edge."
        raise Refusal(site.finding("fractal", message, advice, buffer=buffer.name))


def _require_vectors(site: Site, target: View, *sources: View) -> None:
    for view in (target, *sources):
        require_space(site, view, "UB", "The vector pipe")
        if view is target or view.size > 1:
            _require_aligned(site, view)


def _require_aligned(site: Site, view: View) -> None:
    if (start := view.offset * view.dtype.itemsize) % ALIGNMENT:
        name = view.buffer.name
        message = f"This starts {start} bytes into `{name}`, which is off UB's 32-byte grid."
        advice = f"Start at a multiple of {ALIGNMENT // view.dtype.itemsize} {view.dtype} elements."
        raise Refusal(site.finding("misaligned", message, advice, buffer=name))


def _require_aligned_rows(site: Site, view: View) -> None:
    steps = sorted(step for n, step in zip(view.shape, view.strides, strict=True) if n > 1)
    for pitch in (step * view.dtype.itemsize for step in steps[1:]):
        if pitch % ALIGNMENT:
            name, unit = view.buffer.name, ALIGNMENT // view.dtype.itemsize
            message = (
                f"The rows of `{name}` are {pitch} bytes apart, but a copy starts each row on a "
                "32-byte boundary. On the chip this scrambles the data, with no error."
            )
            advice = f"Round the buffer's width up to a multiple of {unit} {view.dtype} elements."
            raise Refusal(site.finding("misaligned", message, advice, buffer=name))


def _require_one_type(site: Site, first: View, *others: View) -> None:
    for other in others:
        if other.dtype != first.dtype:
            message = f"{_typed(first)} and {_typed(other)}, but one instruction has one type."
            raise Refusal(site.finding("dtype", message, "Nothing converts for you: add a cast."))


def _require_type(site: Site, chip: Chip, op: str, dtype: DType) -> None:
    offered = _FLOATS if op in _FLOAT_ONLY else chip.arithmetic_types
    if dtype.name not in offered:
        message = f"The {chip.name} has no {op} for {dtype}, only for {', '.join(sorted(offered))}."
        raise Refusal(site.finding("dtype", message, "Cast to float32, compute, and cast back."))


def _sizes_differ(site: Site, target: View, source: View) -> Refusal:
    message = (
        f"This takes {_shown(source.shape)} elements of `{source.buffer.name}` to "
        f"{_shown(target.shape)} of `{target.buffer.name}`."
    )
    return Refusal(site.finding("shape", message, "Give both sides the same size."))


def _typed(view: View) -> str:
    return f"`{view.buffer.name}` is {view.dtype}"


def _shown(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape)) or "1"
