"""The adapter's dialect, through `simulate` and through the grader."""

import linecache
import textwrap
from functools import partial
from itertools import count

import pytest
import torch

from helpers import grade_source, kinds, line_of
from tilewise import ascend as tilelang
from tilewise import catalog, simulate
from tilewise.grading import ascend
from tilewise.grading.answers import sole_answer
from tilewise.grading.running import Setting
from tilewise.grading.workers import Workers

TEMPLATE = """\
{future}
from tilewise import ascend as tilelang
from tilewise.ascend import language as T

@tilelang.jit(out_idx=[-1], workspace_idx=[1], pass_configs={switches})
def kernel(N):
    @T.prim_func
    def main(
        x: T.Tensor((N, N), "float"),
        spare: T.Tensor((N, N), "float"),
        out: T.Tensor((N, N), "float"),
    ):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            half = N // 2
            a = T.alloc_ub((half, N), "float")
            b = T.alloc_ub((half, N), "float")
{body}
    return main
"""
LOAD, STORE = "T.copy(x[vid * half, 0], a)\n", "\nT.copy(b, out[vid * half, 0])"
X = torch.randn(16, 16, generator=torch.Generator().manual_seed(0))
NUMBERS = count()


def build(body, switches=("AUTO_SYNC",), future=""):
    on = {getattr(tilelang.PassConfigKey, f"TL_ASCEND_{name}").value: True for name in switches}
    source = TEMPLATE.format(future=future, switches=on, body=textwrap.indent(body, " " * 12))
    name, scope = f"<adapter {next(NUMBERS)}>", {}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"], source


def run(body, *args, x=X, **options):
    return simulate(partial(build(body, *args, **options)[0], len(x)), x)


PER_ROW = 'r = T.alloc_ub((half,), "float")\n'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("T.tile.sub(b, a, 1.5)", X - 1.5),
        ("T.tile.abs(b, a)\nT.tile.ln(b, b)", X.abs().log()),
        ("T.tile.fill(b, 1)\nT.tile.axpy(b, a, 2.0)", 1 + 2 * X),
        ("T.tile.clamp(b, a, -0.5, 0.5, half * N)", X.clamp(-0.5, 0.5)),
        ("T.tile.leaky_relu(b, a, 0.25)", torch.where(X > 0, X, X / 4)),
        ("T.tile.createvecindex(b, vid * 128)", torch.arange(256.0).reshape(16, 16)),
        ("for i in T.serial(half):\n    T.tile.relu(b[i, :], a[i, :])", X.relu()),
        ("for i, j in T.Parallel(half, N):\n    b[i, j] = a[i, j] * a[i, 0]", X * X[:, :1]),
        ("for i, j in T.grid(half, N):\n    b[i, j] = a[i, N - 1 - j]", X.flip(1)),
        (
            "for i, j in T.grid(half, N):\n    b[i, j] = T.if_then_else(j > 0, a[i, j - 1], 0.0)",
            torch.nn.functional.pad(X, (1, -1)),
        ),
        (
            PER_ROW + "T.reduce_min(a, r)\nfor i in T.serial(half):\n"
            "    T.tile.sub(b[i, :], a[i, :], r[i])",
            X - X.amin(1, keepdim=True),
        ),
        (
            PER_ROW + "T.reduce_max(a, r, real_shape=[half, 5])\nT.tile.broadcast(b, r)",
            X[:, :5].amax(1, keepdim=True).expand(16, 16),
        ),
        (
            'n = T.alloc_var("int32", init=0)\nT.copy(a, b)\nwhile n < 9:\n'
            "    T.tile.add(b, b, a)\n    n += 1\n    if n == 3:\n        break",
            4 * X,
        ),
    ],
)
def test_operation_matches_pytorch(body, expected):
    result = run(LOAD + body + STORE)
    assert not result.errors
    torch.testing.assert_close(result.output, expected)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("T.tile.exp(b[:, 0:8], a[:, 0:8])", "shape"),
        ("T.tile.exp(b[0, 1:9], a[0, 1:9])", "misaligned"),
        ("T.tile.exp(b, x)", "wrong-memory"),
        ("T.tile.mul(b, a, a[1, 0])", "shape"),
        ("T.copy(x[0:half, 3], b[0, 0:half])", "misaligned"),
        ("T.copy(x[0, 0.5], b)", "dtype"),
        ("T.tile.exp(b[half, :], a[0, :])", "out-of-bounds"),
        ("for i in T.Parallel(N): b[i, 0] = 1.0", "out-of-bounds"),
        ("b = a + a", "tile-arithmetic"),
        ("b = T.tile.add(a, a)", "assigned-result"),
        ("T.tile.topk(b, a, 2, 16)", "unsupported"),
        ("T.sync_all()", "unsupported"),
        ("for i, j in T.Persistent([2, 2], 1, cid): b[i, j] = 1.0", "unsupported"),
    ],
)
def test_fault_is_named_on_its_line(line, kind):
    kernel, source = build(LOAD + line + STORE)
    first = simulate(partial(kernel, 16), X).errors[0]
    assert (first.kind, first.line) == (kind, line_of(source, line))
    assert "GPU" not in str(first)
    assert "T.Parallel" not in first.advice


def test_a_misspelt_name_gets_a_suggestion():
    assert "T.tile.rsqrt" in run("T.tile.rsqr(b, a)").errors[0].message


def test_postponed_annotations_are_understood():
    result = run(LOAD + "T.copy(a, b)" + STORE, future="from __future__ import annotations")
    assert torch.equal(result.output, X)


def test_calling_a_kernel_runs_it_or_raises():
    body = LOAD + "T.tile.exp(b, a)" + STORE
    torch.testing.assert_close(build(body)[0](16)(X), X.exp())
    with pytest.raises(tilelang.KernelError, match="may still be writing"):
        build(body, ())[0](16)(X)


def test_planning_reuses_ub_and_keeps_some_for_itself():
    def used(body, *switches):
        result = run(body, ("AUTO_SYNC", *switches), x=torch.ones(192, 192))
        return result.run.used(), [error.kind for error in result.errors]

    tile = 96 * 192 * 4
    chain = 'c = T.alloc_ub((half, N), "float")\n' + LOAD + "T.copy(a, c)\nT.copy(c, b)" + STORE
    assert used(chain) == (3 * tile, ["overflow"])
    assert used(chain, "MEMORY_PLANNING") == (2 * tile, [])
    looped = chain.replace("T.copy(a, c)\n", "for _ in T.serial(2):\n  T.copy(a, c)\n  ")
    assert used(looped, "MEMORY_PLANNING") == (3 * tile, ["overflow"])
    full = 'c = T.alloc_ub((49152,), "float")\nT.tile.fill(c, 0)'
    assert "overflow" not in used(full)[1]
    assert used(full, "MEMORY_PLANNING") == (196_608, ["overflow"])


def test_buffers_given_one_address_share_their_bytes():
    result = run("T.annotate_address({a: 64, b: 64})\n" + LOAD + STORE)
    assert torch.equal(result.output, X)


UNSCOPED_PRODUCT = """\
staged = T.alloc_shared((N, N), "float")
total = T.alloc_fragment((N, N), "float")
T.copy(x, staged)
T.gemm_v0(staged, staged, total, transpose_B=True, init=True)
T.copy(total, spare)
T.copy(spare[vid * half, 0], a)
T.tile.relu(b, a)"""


def test_automatic_cross_core_flags_hand_a_workspace_over():
    switches = "AUTO_SYNC", "AUTO_CV_COMBINE"
    result = run(UNSCOPED_PRODUCT + STORE, (*switches, "AUTO_CV_SYNC"))
    assert not result.errors
    torch.testing.assert_close(result.output, (X @ X.T).relu())
    assert run(UNSCOPED_PRODUCT + STORE, switches).errors[0].kind == "race"
    apart = UNSCOPED_PRODUCT.replace("T.copy(total,", "for _ in T.serial(2): T.copy(total,")
    assert run(apart + STORE, (*switches, "AUTO_CV_SYNC")).errors[0].kind == "unsupported"


def test_an_endless_or_enormous_loop_is_refused_quickly():
    for loop in ("while vid < 2:", "for _ in T.serial(2**30):"):
        assert run(f"{LOAD}{loop}\n    pass").errors[0].kind == "limit"


def test_a_deadlock_and_an_overflow_are_drawn():
    stuck = run('T.wait_flag("v", "mte2", 0)\n' + LOAD)
    assert stuck.output is None
    assert "<svg" in stuck._repr_html_()
    assert "<svg" in run(LOAD + "T.copy(a, b)", x=torch.ones(256, 256))._repr_html_()


ADD = catalog.find("ub-add").reference


def test_an_operation_that_is_not_modelled_is_not_graded():
    verdict = grade_source("ub-add", ADD.replace("T.tile.add(", "T.tile.sub_experiment("))
    assert (verdict.status, kinds(verdict)) == ("not_graded", ["unsupported"])


def test_an_answer_cannot_declare_itself_unsupported():
    plea = (
        "from tilewise.sim import ir, limits\nraise limits.unsupported(ir.Site(0, None, 1), 'it')"
    )
    source = ADD.replace("    return main", textwrap.indent(plea, "    "))
    assert grade_source("ub-add", source).status == "failed"


def test_the_gpus_imports_fail_without_crashing_the_grader():
    source = ADD.replace(
        "from tilewise.ascend import language as T", "import tilelang.language as T"
    )
    source = source.replace(", is_npu=True", ", 2").replace("alloc_ub", "alloc_shared")
    source = source.replace('with T.Scope("V")', "if True").replace("T.tile.add", "print")
    assert kinds(grade_source("ub-add", source)) == ["no-kernel"]


def test_a_width_rounded_to_a_power_of_two_passes():
    reference = catalog.find("ub-ragged").reference
    source = reference.replace("(N + 7) // 8 * 8", "max(8, tilelang.next_power_of_2(N))")
    assert grade_source("ub-ragged", source).status == "passed"


def test_a_reversed_wait_is_named_before_the_hazards_that_follow():
    reference = catalog.find("pipe-flags").reference
    source = reference.replace('wait_flag("mte2", "v"', 'wait_flag("v", "mte2"')
    assert kinds(grade_source("pipe-flags", source))[0] == "deadlock"


def test_one_missing_flag_is_one_finding():
    body = LOAD + "T.tile.abs(b, a)\nT.pipe_barrier('v')\nT.tile.add(b, b, a)\n"
    body += "T.set_flag('v', 'mte3', 0)\nT.wait_flag('v', 'mte3', 0)" + STORE
    (hazard,) = run(body, ()).errors
    assert 'T.set_flag("mte2", "v", id)' in hazard.advice


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("T.copy(x[0, 0], a)\nT.copy(a, out[0, 0])", "the work is done twice"),
        (LOAD + "T.copy(a[:, :8], out[vid * half, 0])", "Only part of that row"),
        (LOAD + PER_ROW + "T.reduce_max(r, a, dim=1)", "The source comes first"),
        (LOAD + PER_ROW + "T.tile.broadcast(b, r, axis=0)", "`axis=1` repeats a column"),
        (LOAD + "T.tile.div(b, 1.0, a)", "Only the last operand"),
        (LOAD + "T.tile.log(b, a)", "Try T.tile.ln."),
        (LOAD + "T.tile.reduce_sum(b, a)", "Try T.reduce_sum,"),
    ],
)
def test_a_slip_is_told_its_cause(body, said):
    assert said in repr(run(body))


def test_wrong_values_get_advice_that_works_on_this_track():
    (finding,) = grade_source("ub-add", ADD.replace("tile.add", "tile.sub")).findings
    assert "store each buffer in turn" in finding.advice


def test_work_done_twice_passes_but_misses_the_budget():
    source = ADD.replace("M // (2 * ROWS)", "M // ROWS").replace("(2 * cid + vid)", "cid")
    verdict = grade_source("ub-add", source)
    assert (verdict.status, kinds(verdict)) == ("passed", ["over-budget"])


def test_one_buffer_with_the_tightest_flags_is_not_double_buffering():
    source = catalog.find("pipe-deadlock").reference.replace("pipe_loop", "pipe_double")
    source = source.replace('"mte3", "mte2", 0', '"v", "mte2", 1')
    head, _, tail = source.rpartition('T.set_flag("v", "mte2", 1)')
    indent = "\n" + " " * 20
    source = f'{head}T.set_flag("v", "mte2", 1){indent}T.set_flag("mte3", "v", 0){tail}'
    source = source.replace("T.tile.silu", f'T.wait_flag("mte3", "v", 0){indent}T.tile.silu')
    source = source.replace("  # nothing has", '; T.set_flag("mte3", "v", 0)  # ')
    source = source.replace("  # takes down", '; T.wait_flag("mte3", "v", 0)  # ')
    assert kinds(grade_source("pipe-double", source)) == ["too-slow"]


def test_a_missing_toolchain_is_not_graded(monkeypatch):
    exercise = next(e for e in catalog.exercises() if e.options.get("dialect") == "pto")
    monkeypatch.setattr(ascend, "find_spec", lambda name: None)
    verdict = grade_source(exercise.id, exercise.reference)
    assert (verdict.status, verdict.ungraded_points) == ("not_graded", exercise.points)


def test_the_smoke_kernel_passes():
    exercise, source = ascend.platform("adapter").smoke_test()
    verdict = ascend.run(exercise, sole_answer(source, exercise.entry), "sim", Setting())
    assert verdict.status == "passed"


def test_a_class_grades_in_the_sandbox_and_keeps_hidden_cases_to_itself():
    workers = Workers([catalog.CONTENT / "solutions", catalog.CONTENT / "exercises"])
    options = {"workers": workers, "discreet": True, "seed": 7}
    try:
        assert grade_source("ub-add", ADD, **options).status == "passed"
        only_hidden = ADD.replace("T.alloc_ub((ROWS, N)", "T.alloc_ub((ROWS, N - 8 * (N == 24))")
        verdict = grade_source("ub-add", only_hidden, **options)
    finally:
        workers.close()
    assert kinds(verdict) == ["hidden-case"]
