"""`tilewise.simulate` takes a kernel in any of the forms that people write."""

import functools
import re

import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import kernels
from agreement.kernels import load_kernel
from tilewise import catalog, simulate
from tilewise.dsl import lowering
from tilewise.sim import limits


def scale_function(factor):
    rows = T.dynamic("rows")

    @T.prim_func
    def scale(x: T.Tensor((rows, 8), T.float32), y: T.Tensor((rows, 8), T.float32)):
        with T.Kernel(T.ceildiv(rows, 4), threads=32) as block:
            for i, j in T.Parallel(4, 8):
                y[block * 4 + i, j] = x[block * 4 + i, j] * factor

    return scale


@tilelang.jit
def factory(factor):
    return scale_function(factor)


@tilelang.jit(out_idx=[-1])
def allocating_factory(factor):
    return scale_function(factor)


@tilelang.jit
def sum_and_difference(a, b, weight: T.float32, BLOCK=32):
    n = T.const("n")
    a: T.Tensor((n,), T.float32)
    b: T.Tensor((n,), T.float32)
    total, difference = T.empty((n,), T.float32), T.empty((n,), T.float32)
    with T.Kernel(T.ceildiv(n, BLOCK), threads=32) as block:
        for i in T.Parallel(BLOCK):
            at = block * BLOCK + i
            total[at] = a[at] + weight * b[at]
            difference[at] = a[at] - b[at]
    return total, difference


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(rows=st.integers(1, 3000))
def test_factory_writes_its_output_in_place_for_any_dynamic_size(rows):
    x, y = torch.randn(rows, 8), torch.zeros(rows, 8)
    result = simulate(functools.partial(factory, 3.0), x, y)
    assert (result.errors, result.output) == ([], None)
    assert torch.equal(y, x * 3)
    assert result.traffic.global_bytes == result.traffic.floor == 2 * x.nbytes
    assert result.traffic.flops >= x.numel()


def test_an_empty_input_gives_a_grid_that_cuda_refuses():
    (error,) = simulate(
        functools.partial(factory, 3.0), torch.zeros(0, 8), torch.zeros(0, 8)
    ).errors
    assert error.kind == "empty-grid"


def test_factory_with_out_idx_returns_its_output():
    x = torch.randn(5, 8)
    assert torch.equal(simulate(functools.partial(allocating_factory, 2.0), x).output, x * 2)


def test_bare_prim_func_and_numpy_arrays():
    x, y = np.ones((5, 8), np.float32), np.zeros((5, 8), np.float32)
    assert simulate(scale_function(4.0), x, y).errors == []
    assert (y == 4).all()


def test_scalars_keywords_and_several_outputs():
    a, b = torch.randn(50), torch.randn(50)
    total, difference = simulate(sum_and_difference, a, b=b, weight=0.5, BLOCK=16).output
    torch.testing.assert_close((total, difference), (a + 0.5 * b, a - b))


@pytest.mark.parametrize(
    "bad", [torch.zeros(5, 7), torch.zeros(5, 8).double(), torch.zeros(8, 5).T], ids=str
)
def test_a_tensor_unlike_its_declaration_is_a_finding(bad):
    (error,) = simulate(scale_function(1.0), bad, torch.zeros(5, 8)).errors
    assert error.kind == "signature"


@pytest.mark.parametrize(
    ("bad", "name"),
    [
        (torch.zeros(32, dtype=torch.uint8).view(torch.float4_e2m1fn_x2), "float4_e2m1fn_x2"),
        (np.zeros(32, "float4_e2m1fn"), "float4_e2m1fn"),
        (torch.zeros(32, dtype=torch.complex128), "complex128"),
        (np.zeros(32, object), "object"),
        (torch.zeros(32).to_sparse(), "sparse"),
        (torch.zeros(32, device="meta"), "meta"),
        (np.zeros(32, np.float32)[::-1], "negative stride"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_tensor_that_cannot_be_simulated_is_named_and_not_judged(bad, name):
    result = simulate(sum_and_difference, torch.zeros(32), b=bad, weight=1.0)
    (error,) = result.errors
    assert (error.kind, result.output) == ("unsupported", None)
    assert name in error.message
    assert "could not judge" in result._repr_html_()


def test_the_table_tells_wasted_sectors_from_vectors():
    body = """
        for k in T.serial(4):
            y[t * 4 + k] = x[t * 4 + k]
        for k in T.vectorized(4):
            y[t * 4 + k] = x[t * 4 + k]
    """
    traffic = kernels.simulate(body, threads=64).traffic
    counts = [(line.sectors_per_request, line.wasted) for line in traffic.lines]
    assert counts == [(16, 0.75), (16, 0)]
    assert re.findall(r"\d+% unused", traffic._repr_html_()) == ["75% unused"]


@tilelang.jit
def persistent_double(x):
    x: T.Tensor((24, 32), T.float32)
    y = T.empty((24, 32), T.float32)
    with T.Kernel(5) as block:
        for down, across in T.Persistent([6, 4], 5, block):
            for i, j in T.Parallel(4, 8):
                y[down * 4 + i, across * 8 + j] = 2 * x[down * 4 + i, across * 8 + j]
    return y


def test_persistent_loop():
    x = torch.randn(24, 32)
    assert torch.equal(simulate(persistent_double, x).output, 2 * x)


@tilelang.jit
def through_scratch(x, dtype):
    n = T.const("n")
    x: T.Tensor((n,), T.float32)
    y = T.empty((n,), T.float32)
    scratch = T.alloc_global((n,), dtype)
    with T.Kernel(1):
        T.copy(x, scratch)
    with T.Kernel(1):
        T.copy(scratch, y)
    return y


def test_scratch_that_the_hosts_compiler_refuses_is_refused():
    assert not simulate(through_scratch, torch.ones(128), T.float16).errors
    (error,) = simulate(through_scratch, torch.ones(128), T.bfloat16).errors
    assert "T.alloc_global of bfloat16" in error.message


def test_something_that_is_no_kernel_is_an_exception():
    with pytest.raises(TypeError, match="not made with"):
        simulate(len, torch.zeros(3))
    unused = tilelang.jit(factory.func.orig_func)
    with pytest.raises(TypeError, match=r"functools\.partial"):
        simulate(unused, torch.zeros(5, 8), torch.zeros(5, 8))
    assert unused.mode == "auto"


def test_a_shape_past_the_limit_is_refused_before_any_memory_is_spent():
    x = torch.zeros(1).expand(limits.TENSOR_ELEMENTS)
    (error,) = simulate(sum_and_difference, x, x, 1.0, 1024).errors
    assert error.kind in ("limit", "signature")
    big = torch.empty(limits.TENSOR_ELEMENTS // 2)
    assert simulate(sum_and_difference, big, big, 1.0, 1024).errors[0].kind == "limit"


def test_without_the_cuda_lowering_it_still_runs_and_says_what_went_unchecked(monkeypatch):
    monkeypatch.setattr(lowering, "can_lower", lambda: False)
    kernel = load_kernel(catalog.find("softmax_kernel").reference + "\n", "softmax_kernel")
    x = torch.randn(7, 90)
    result = simulate(kernel, x, 4, 32)
    assert result.errors == []
    torch.testing.assert_close(result.output, x.softmax(1))
    assert "went unchecked" in result._repr_html_()


TRANSPOSE = """
    s = T.alloc_shared((N,), F32)
    f = T.alloc_fragment((N,), F32)
    T.copy(x, s)  # <script>alert(1)</script>
    for i in T.Parallel(N):
        f[i] = s[N - 1 - i] * 2
    T.copy(f, y)
"""


def cell_labels(html):
    return re.findall(r'<text x="[^"]+" y="[^"]+">([^<]*)</text>', html)


def test_touches_labels_each_element_with_its_block():
    result = kernels.simulate("y[b * 128 + t] = x[b * 128 + t]", blocks=2)
    assert cell_labels(result.touches("y").html) == ["0"] * 128 + ["1"] * 128


def test_output_map_tells_wrong_unwritten_and_raced_apart_without_colour():
    body = """
        if t >= 2:
            y[t] = x[t] + T.if_then_else(t < 5, 1.0, 0.0)
        if t >= 250:
            y[255] = t
    """
    labels = cell_labels(kernels.simulate(body, threads=256).outputs(kernels.X).html)
    assert labels == ["?"] * 2 + ["✗"] * 3 + ["·"] * 250 + ["!"]


def test_pictures_fetch_nothing_and_keep_source_as_text():
    result = kernels.simulate(TRANSPOSE)
    pictures = [result, result.traffic, result.steps(), result.roofline(), result.outputs()]
    html = "".join(picture._repr_html_() for picture in pictures)
    assert not re.search(r"<script|src=|href=|url\(", html)
    assert html.count('class="step"') == 3
    assert all(level in html for level in ("Global memory", "Shared memory", "Registers"))


@tilelang.jit
def gathered_twice(x, order, w, in_order_of_use: bool, by_value: bool):
    x: T.Tensor((64, 512), T.float16)
    order: T.Tensor((64,), T.int32)
    w: T.Tensor((2, 64, 512), T.float16)
    y = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        rows = T.alloc_shared((64, 64), T.float16)
        first = T.alloc_shared((64, 64), T.float16)
        second = T.alloc_shared((64, 64), T.float16)
        total = T.alloc_fragment((64, 64), T.float32)
        T.clear(total)
        for step in T.Pipelined(8, num_stages=2):
            for i, j in T.Parallel(64, 64):
                rows[i, j] = x[order[i], step * 64 + j] * (2 if by_value else 1)
            T.copy(w[0, 0, step * 64], first if in_order_of_use else second)
            T.copy(w[1, 0, step * 64], second if in_order_of_use else first)
            T.gemm(rows, first, total, transpose_B=True)
            T.gemm(rows, second, total, transpose_B=True)
        T.copy(total, y)
    return y


@pytest.mark.parametrize("by_value", [False, True])
def test_a_gathered_tile_that_the_compiler_refills_too_soon(by_value):
    """On an H200, an MoE layer of the first form gave wrong values that changed from run to run."""
    arguments = torch.ones(64, 512).half(), torch.arange(64).int(), torch.ones(2, 64, 512).half()
    errors = simulate(gathered_twice, *arguments, True, by_value).errors
    assert [error.kind for error in errors] == ["miscompiled"]
    assert not simulate(gathered_twice, *arguments, False, by_value).errors
