"""The simulator follows what the compiler made of a kernel, where its source does not say."""

import pytest
import tilelang
import tilelang.language as T
import torch

import kernels
from helpers import grade_source
from tilewise import catalog, simulate


@tilelang.jit
def sheared(src):
    src: T.Tensor((72, 64), T.float32)
    out = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=512):
        tile = T.alloc_shared((72, 65), T.float32)
        for i, j in T.Parallel(72, 64, coalesced_width=1):
            tile[i, j] = src[i, j]
        for j, place in T.Parallel(64, 64, coalesced_width=1):
            i = place + j * 3 % 8
            out[j, place] = tile[i, j]
    return out


def test_a_fused_loop_is_dealt_to_threads_as_the_compiler_deals_it():
    run = simulate(sheared, torch.randn(72, 64))
    assert run.errors == []
    assert sum(line.bank_conflicts for line in run.traffic.lines) == 0


@pytest.mark.parametrize("step", ["T.Select(v < 2 and t >= 0, 1, 0)", "1 if v < 2 else 0"])
def test_a_statement_with_a_python_condition_in_it_keeps_its_line(step):
    body = f"""
        v = T.alloc_var(T.int32, init=0)
        for k in T.serial(3):
            v += {step}
        y[t] = v
    """
    run = kernels.simulate(body, threads=kernels.N)
    assert (run.errors, run.output.unique().tolist()) == ([], [2])


@pytest.mark.parametrize(
    ("update", "warnings"), [("top[i] + 1", ["repeated-update"]), ("T.max(top[i], 1)", [])]
)
def test_only_an_update_that_compounds_is_out_of_place_among_the_elements(update, warnings):
    body = f"""
        tile, top = T.alloc_fragment((32, 8), F32), T.alloc_fragment((32,), F32)
        T.clear(top)
        for i, j in T.Parallel(32, 8):
            top[i] = {update}
            tile[i, j] = x[i * 8 + j] + top[i]
        for i, j in T.Parallel(32, 8):
            y[i * 8 + j] = tile[i, j]
    """
    assert [found.kind for found in kernels.simulate(body, threads=32).warnings] == warnings


def test_a_case_too_small_for_the_budget_may_have_bank_conflicts():
    transpose = catalog.find("transpose")
    source = transpose.reference.replace("SIDE + 1)", "SIDE + 1 - N % 2)")
    assert source != transpose.reference
    verdict = grade_source("transpose", source)
    assert verdict.score == transpose.points - transpose.speed.points


@tilelang.jit
def three_launches(src, early):
    N = T.const("N")
    src: T.Tensor((N,), T.float32)
    out = T.empty((64,), T.float32)
    first = T.alloc_global((64,), T.float32)
    second = T.alloc_global((64,), T.float32)
    with T.Kernel(1, threads=64):
        T.copy(src, first)
    with T.Kernel(1, threads=64):
        T.pdl_trigger()
        T.copy(first, second)
    with T.Kernel(1, threads=64):
        held = T.alloc_fragment((64,), T.float32)
        if early == "reads an input":
            T.copy(src, held)
        if early == "reads a result":
            T.copy(second, held)
        if early == "overwrites what is being read":
            T.clear(first)
        T.pdl_sync()
        T.copy(second, held)
        T.copy(held, out)
    return out


@pytest.mark.parametrize(
    ("early", "kinds"),
    [
        ("reads an input", []),
        ("reads a result", ["race"]),
        ("overwrites what is being read", ["race"]),
    ],
)
def test_what_a_kernel_may_do_before_it_waits_for_the_one_ahead(early, kinds):
    run = simulate(three_launches, torch.randn(64), early)
    assert [error.kind for error in run.errors] == kinds
    assert all("T.pdl_sync" in error.message and error.line for error in run.errors)
