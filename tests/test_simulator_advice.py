"""A finding advises what would cure that kernel, and not what cures others of its kind."""

import pytest
import torch

from helpers import grade_source
from kernels import N, marked_line, simulate
from tilewise import catalog

TWICE = torch.arange(N).float() // 2  # names each place in the first half twice
ACROSS, WITHIN = {"blocks": N, "threads": 1}, {"threads": N}

# The launch, words of the cure, whether an atomic is one, and the kernel.
RACES = {
    "a scatter to one place": (ACROSS, "whatever fills `x`", False, """
        row = T.cast(x[b], T.int32)
        y[row] = b
    """),
    "a scatter within a block": (WITHIN, "whatever fills `x`", False, """
        y[T.cast(x[t], T.int32)] = t
    """),
    "groups that overlap": (ACROSS, "worked out from `x`", False, """
        start = T.alloc_var(T.int32, init=T.cast(x[b], T.int32))
        y[start + 1] = b
    """),
    "blocks that overwrite": (ACROSS, "each block its own", False, """
        y[0] = x[b]
    """),
    "a read of what a neighbour changes": (WITHIN, "Split the line", False, """
        s = T.alloc_shared((N,), F32)
        s[t] = x[t] + 1
        s[t] += s[(t + 1) % N]
        y[t] = s[t]
    """),
    "a histogram": (WITHIN, "T.atomic_add", True, """
        s = T.alloc_shared((N,), F32)
        T.clear(s)
        s[T.cast(x[t], T.int32)] += t
        y[t] = s[t]
    """),
    "an update in two lines": (ACROSS, "update gets lost", True, """
        y[b] = 0
        before = y[0]
        y[0] = before + 1
    """),
    "a total cleared while others add": (ACROSS, "later T.Kernel", False, """
        y[b] = 0
        T.atomic_add(y[0], x[b])
    """),
}  # fmt: skip


@pytest.mark.parametrize("name", RACES)
def test_a_race_gets_its_own_cure(name):
    launch, cure, by_atomic, body = RACES[name]
    race = [error for error in simulate(body, TWICE, **launch).errors if error.kind == "race"][-1]
    assert cure in race.advice
    assert ("atomic" in race.advice) == by_atomic


@pytest.mark.parametrize(("places", "warned"), [(TWICE, True), (torch.arange(N).float(), False)])
def test_lanes_that_tally_in_step_lose_updates_without_a_race(places, warned):
    body = """
        s = T.alloc_shared((N,), F32)
        T.clear(s)
        s[T.cast(x[t], T.int32)] += 1
        y[t] = s[t]
    """
    result = simulate(body, places, **WITHIN)
    assert (result.errors, result.output.max()) == ([], 1)
    assert [warning.kind for warning in result.warnings] == ["lost-update"] * warned


def test_a_scatter_that_leaves_gaps_points_to_its_table():
    (error,) = simulate("y[T.cast(x[t], T.int32)] = 1", TWICE, **WITHIN).errors
    assert error.kind == "unwritten"
    assert "`x` never names that place" in error.advice


@pytest.mark.parametrize(("index", "warned"), [(N, True), (N - 1, False), (-1, False)])
def test_a_table_that_points_past_the_end_is_a_warning(index, warned):
    body = "y[t] = x[T.cast(x[t], T.int32)]  # here"
    warnings = simulate(body, torch.full((N,), float(index)), **WITHIN).warnings
    assert [w.line for w in warnings if w.kind == "stray-lookup"] == [marked_line(body)] * warned


REFUSALS = {
    "a pipelined tile, used after its loop": ("outside that loop", """
        s = T.alloc_shared((64,), F32)
        f = T.alloc_fragment((64,), F32)
        T.clear(f)
        for k in T.Pipelined(3, num_stages=2):
            T.copy(x[k * 64], s)
            for i in T.Parallel(64):
                f[i] += s[i]
        T.copy(x[192], s)  # here
        for i in T.Parallel(64):
            y[i] = f[i] + s[i]
    """),
    "an index that is always negative": ("always negative", """
        s = T.alloc_shared((512,), F32)
        for k in T.Pipelined(1, num_stages=2):
            T.copy(x[(k - 1) * 512], s)  # here
        y[t] = s[t]
    """),
}  # fmt: skip


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_is_explained_on_its_line(name):
    words, body = REFUSALS[name]
    (error,) = simulate(body).errors
    assert words in error.message
    assert error.line == marked_line(body)


def test_two_launches_with_a_tile_of_one_name():
    source = catalog.find("moe-layer").reference.replace("result_tile", "staged")
    source = source.replace("tokens <= 4", "False").replace("few = ", "few = False and ")
    (finding,) = grade_source("moe-layer", source, hidden=False).findings
    assert "name of its own" in finding.advice
    assert "staged = T.alloc_shared((rows, cols)" in source.split("\n")[finding.line - 1]
