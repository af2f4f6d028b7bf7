"""The model of the AI core, given instructions directly."""

import random

import ml_dtypes
import numpy as np
import pytest

from tilewise.aicore import machine
from tilewise.aicore import program as p
from tilewise.aicore.chips import ASCEND_910B, ASCEND_950
from tilewise.aicore.counts import Counts
from tilewise.aicore.operations import converted
from tilewise.sim.ir import Site


def at(line):
    return Site(line, None, line)


def buffer(name, space, *shape, dtype="float32"):
    return p.Buffer(name, space, shape, np.dtype(dtype), at(0))


def flag(line, source, target, event=0):
    return p.SetFlag(at(line), source, target, event), p.WaitFlag(at(line), source, target, event)


def run(stream, buffers=(), tensors=(), outputs=(), chip=ASCEND_910B, blocks=1, **options):
    """`stream` is a generator function of the core, or one vector core's instructions."""
    if not callable(stream):
        instructions, options = stream, {"cube": False, "vectors": 1} | options

        def stream(core):
            for instruction in instructions:  # noqa: UP028 - a list cannot be sent a loaded value
                yield instruction

    p.pack(buffers)
    program = p.Program(chip, at(0), tensors, buffers, blocks, stream, **options)
    arguments = [
        None if n in outputs else np.arange(t.whole.size).reshape(t.shape).astype(t.dtype)
        for n, t in enumerate(tensors)
    ]
    return machine.run(program, arguments, outputs)


def found(result):
    return [(error.kind, error.line) for error in result.errors]


X, OUT = buffer("x", "GM", 4, 8), buffer("out", "GM", 4, 8)
TILE, OTHER = buffer("tile", "UB", 4, 8), buffer("other", "UB", 4, 8)
LOAD, STORE = p.Copy(at(1), TILE.whole, X.whole), p.Copy(at(9), OUT.whole, TILE.whole)


def fill(line, view, value=1):
    return p.Elementwise(at(line), "copy", view, (value,))


def test_a_kernel_in_order_gives_values_counts_and_a_timeline():
    double = p.Elementwise(at(5), "mul", TILE.whole, (TILE.whole, 2))
    stream = [LOAD, *flag(2, "MTE2", "V"), double, *flag(6, "V", "MTE3"), STORE]
    result = run(stream, [TILE], [X, OUT], [1])
    assert not result.findings
    assert np.array_equal(result.arguments[1], 2 * result.arguments[0])
    counts = Counts(result)
    assert (counts.bytes_read, counts.bytes_written, counts.floor) == (128, 128, 256)
    assert counts.flops == 32
    load, work, store = (span for span in result.timeline if span.kind == "work")
    assert load.end <= work.start < work.end <= store.start < store.end == result.cycles


def test_values_follow_the_flags_and_not_the_text():
    set_flag, wait = flag(2, "MTE2", "MTE3")
    result = run([wait, STORE, LOAD, set_flag], [TILE], [X, OUT], [1])
    assert not result.findings
    assert np.array_equal(*result.arguments)


def random_program(rng):
    """Instructions on four rows of a tile, each with its pipe, row and whether it writes."""
    pipes, steps = ("MTE2", "V", "MTE3"), []
    for _ in range(rng.randint(2, 14)):
        line, pipe, row = len(steps) + 1, rng.choice(pipes), rng.randrange(4)
        view, kind = TILE.whole.box((row, 0), (1, 8)), rng.random()
        if kind < 0.35:
            write = rng.random() < 0.6

            def touch(port, view=view, write=write):
                port.write(view, 0) if write else port.read(view)

            steps.append((p.Custom(at(line), "work", touch, pipe), pipe, row, write))
        elif kind < 0.85:
            target = rng.choice([other for other in pipes if other != pipe])
            set_flag, wait = flag(line, pipe, target)
            steps += [(set_flag, pipe, None, None), (wait, target, None, None)]
        else:
            steps.append((p.Barrier(at(line), pipe), pipe, None, None))
    return steps


def unordered_lines(steps):
    """By a search of the graph of guarantees, where the model uses clocks.

    A pair that would be in order once those before it were mended is left out.
    """
    before, mended, lines = [], {step[1]: set() for step in steps}, set()
    for n, (instruction, pipe, row, write) in enumerate(steps):
        drains = isinstance(instruction, p.SetFlag | p.Barrier)
        direct = [
            m
            for m, (earlier, other, _, _) in enumerate(steps[:n])
            if other == pipe and (drains or isinstance(earlier, p.WaitFlag | p.Barrier))
        ] + [n - 1] * isinstance(instruction, p.WaitFlag)
        before.append(set(direct).union(mended[pipe], *(before[m] for m in direct)))
        for m, (_, other, its_row, writes) in enumerate(steps[:n]):
            if row is not None and row == its_row and (write or writes) and m not in before[n]:
                lines.add(instruction.site.line)
                mended[pipe] |= {k for k in range(m + 1) if steps[k][1] == other}
    return lines


def test_hazards_are_exactly_the_unordered_pairs_however_the_pipes_are_interleaved():
    rng, hazardous = random.Random(0), 0
    for _ in range(400):
        steps = random_program(rng)
        expected = unordered_lines(steps)
        result = run([step[0] for step in steps], [TILE])
        assert set(found(result)) == {("hazard", line) for line in expected}
        pipe_by_pipe = sorted(steps, key=lambda step: step[1])
        again = run([step[0] for step in pipe_by_pipe], [TILE])
        assert any(kind == "hazard" for kind, _ in found(again)) == bool(expected)
        hazardous += bool(expected)
    assert 80 < hazardous < 320


def test_interleaved_columns_do_not_collide():
    wide = buffer("wide", "UB", 4, 16)
    left, right = (wide.whole.box((0, start), (4, 8)) for start in (0, 8))
    assert not run([fill(1, left), fill(2, right)], [wide]).errors
    assert found(run([fill(1, left), fill(2, wide.whole)], [wide])) == [("hazard", 2)]


def test_the_950s_vector_pipe_needs_no_barrier():
    assert not run([fill(1, TILE.whole), fill(2, TILE.whole)], [TILE], chip=ASCEND_950).errors


def test_a_scalar_read_comes_before_what_is_issued_later_but_a_scalar_write_does_not():
    start = [fill(1, TILE.whole), *flag(2, "V", "S")]
    assert not run([*start, p.Load(at(3), TILE.whole), LOAD], [TILE], [X]).errors
    stored = run([*start, p.Store(at(3), TILE.whole, 1), fill(4, TILE.whole)], [TILE])
    assert found(stored) == [("hazard", 4)]


SET, WAIT = p.SetFlag(at(1), "V", "MTE2", 0), p.WaitFlag(at(2), "V", "MTE2", 0)
BACK = flag(3, "MTE2", "V")
HALF, BRAIN = (buffer(name, "UB", 32, dtype=name) for name in ("float16", "bfloat16"))
NARROW = buffer("narrow", "UB", 4, 7)


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        ([WAIT], ("deadlock", 2)),
        ([WAIT, BACK[0], BACK[1], SET], ("deadlock", 2)),
        ([WAIT, p.Barrier(at(3), "ALL"), SET], ("deadlock", 2)),
        ([SET], ("unpaired-flag", 1)),
        ([SET, SET, WAIT, WAIT], ("unpaired-flag", 1)),
        (flag(1, "V", "MTE2", 8), ("flag-id", 1)),
        (flag(1, "M", "FIX"), ("wrong-section", 1)),
        ([p.Barrier(at(1), "S")], ("barrier", 1)),
        ([p.Copy(at(1), X.whole, X.whole)], ("no-route", 1)),
        ([p.Copy(at(1), TILE.whole, X.whole.box((1, 0), (4, 8)))], ("out-of-bounds", 1)),
        ([p.Copy(at(1), NARROW.whole, X.whole.box((0, 0), (4, 7)))], ("misaligned", 1)),
        ([fill(1, TILE.whole.box((0, 1), (1, 4)))], ("misaligned", 1)),
        ([p.Copy(at(1), HALF.whole, X.whole)], ("dtype", 1)),
        ([p.Elementwise(at(1), "add", BRAIN.whole, (BRAIN.whole, 1))], ("dtype", 1)),
        ([p.Cast(at(1), HALF.whole, BRAIN.whole)], ("dtype", 1)),
        ([p.Load(at(1), TILE.whole)], ("uninitialised", 1)),
        ([p.SetCrossFlag(at(1), "V", 0, mode=0)], ("unsupported", 1)),
    ],
)
def test_fault_is_named_on_its_line(stream, expected):
    assert found(run(stream, [TILE, HALF, BRAIN, NARROW], [X])) == [expected]


@pytest.mark.parametrize(("chip", "kib"), [(ASCEND_910B, 192), (ASCEND_950, 256)])
def test_ub_can_be_filled_to_the_byte(chip, kib):
    assert not run([], [buffer("all", "UB", kib * 256)], chip=chip).errors
    assert found(run([], [buffer("more", "UB", kib * 256 + 1)], chip=chip)) == [("overflow", 0)]


def test_garbage_matters_only_where_it_reaches_an_output():
    def stores(rows):
        corner = [view.box((0, 0), (rows, 8)) for view in (OUT.whole, OTHER.whole)]
        stream = [
            fill(1, TILE.whole.box((0, 0), (3, 8))),
            p.Elementwise(at(2), "exp", OTHER.whole, (TILE.whole,)),
            p.Copy(at(3), *corner),
        ]
        return found(run(stream, [TILE, OTHER], [OUT], [0], auto_sync=True))

    assert stores(3) == [("unwritten", 3)]
    assert stores(4) == [("uninitialised", 2)]


def test_a_block_does_not_inherit_the_last_ones_ub():
    def stream(core):
        yield fill(1, TILE.whole) if core.block == 0 else STORE

    result = run(stream, [TILE], [OUT], [0], blocks=2, cube=False, vectors=1)
    assert found(result) == [("uninitialised", 9)]


@pytest.mark.parametrize(("blocks", "vectors"), [(2, 1), (1, 2)])
def test_cores_that_write_one_place_race_unless_they_agree_or_are_atomic(blocks, vectors):
    def outcome(value, accumulate=False):
        def stream(core):
            yield fill(1, TILE.whole, value(core))
            yield p.Copy(at(2), X.whole, TILE.whole, accumulate=accumulate)

        options = {"blocks": blocks, "cube": False, "vectors": vectors, "auto_sync": True}
        return [f.kind for f in run(stream, [TILE], [X], **options).findings.values()]

    assert outcome(lambda core: core.block + core.vid) == ["race"]
    assert outcome(lambda core: 7) == ["repeated-work"]
    assert outcome(lambda core: core.block + core.vid, accumulate=True) == []


def test_a_race_is_found_among_thousands_of_tiles():
    tall = buffer("tall", "GM", 1200, 8)

    def stream(core):
        yield fill(1, TILE.whole, core.block)
        row = 300 if core.block == 1199 else core.block
        yield p.Copy(at(2), tall.whole.box((row, 0), (1, 8)), TILE.whole.box((0, 0), (1, 8)))

    result = run(stream, [TILE], [tall], blocks=1200, cube=False, vectors=1, auto_sync=True)
    assert found(result) == [("race", 2)]
    assert result.tensors["tall"].raced.any(axis=1).nonzero()[0].tolist() == [300]


def handshakes(count, setters=(0, 1), answered=False):
    def stream(core):
        for _ in range(count):
            if core.kind == "cube":
                yield p.WaitCrossFlag(at(1), 3)
                yield from [p.SetCrossFlag(at(2), "MTE2", 4)] * answered
            elif core.vid in setters:
                yield p.SetCrossFlag(at(3), "MTE3", 3)
                yield from [p.WaitCrossFlag(at(4), 4)] * answered

    return found(run(stream))


def test_cross_core_flags_need_both_vector_cores_and_count_to_fifteen():
    assert handshakes(15) == []
    assert handshakes(1, setters=[0]) == [("deadlock", 1)]
    assert handshakes(16) == [("unpaired-flag", 3)]
    assert handshakes(40, answered=True) == []


@pytest.mark.parametrize(
    ("rows", "total", "expected"),
    [(16, "float32", []), (24, "float32", [("fractal", 3)]), (16, "float16", [("dtype", 3)])],
)
def test_the_cube_takes_whole_fractals_and_accumulates_wide(rows, total, expected):
    a, b = (
        buffer("a", "L0A", rows, 16, dtype="float16"),
        buffer("b", "L0B", 16, 16, dtype="float16"),
    )
    c = buffer("c", "L0C", rows, 16, dtype=total)
    product = p.Matmul(at(3), c.whole, a.whole, b.whole)
    assert found(run([product], [a, b, c], cube=True, vectors=0)) == expected


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_each_rounding_picks_the_right_neighbour(name):
    dtype = np.dtype(name)
    largest = np.array(ml_dtypes.finfo(dtype).max, dtype).view(np.uint16)
    patterns = np.random.default_rng(0).integers(0, largest, 3000).astype(np.uint16)
    low, high = (bits.view(dtype).astype(np.float64) for bits in (patterns, patterns + 1))
    even, odd = np.where(patterns % 2, high, low), np.where(patterns % 2, low, high)
    for share, nearest, away in ((0.25, low, low), (0.5, even, high), (0.75, high, high)):
        for sign in (1, -1):
            values = (sign * (low + share * (high - low))).astype(np.float32)
            down, up = (low, high)[::sign]
            modes = {"rint": nearest, "round": away, "trunc": low, "odd": odd}
            for mode, expected in (modes | {"floor": down, "ceil": up}).items():
                got = converted(values, dtype, mode).astype(np.float64)
                assert np.array_equal(got, sign * expected), (mode, share, sign)


def test_a_cast_to_an_integer_rounds_and_saturates():
    values = np.array([2.5, -2.5, 1e9], np.float32)
    assert converted(values, np.dtype("int16"), "rint").tolist() == [2, -2, 32767]
    assert converted(values, np.dtype("int16"), "round").tolist() == [3, -3, 32767]
