"""What a learner is told about answers that do not get as far as running."""

import pytest

from helpers import grade_source, kinds, line_of
from tilewise import feedback

IMPORTS = "import tilelang\nimport tilelang.language as T\n"
ADD = f"""{IMPORTS}
@tilelang.jit
def vector_add_kernel(a, b, BLOCK_N: int, dtype):
    N = T.const("N")
    a: T.Tensor((N,), dtype)
    b: T.Tensor((N,), dtype)
    out = T.empty((N,), dtype)
"""
SUM = f"""{IMPORTS}
@tilelang.jit
def reduce_sum_kernel(src, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    src: T.Tensor((N, M), T.float32)
    out = T.empty((N,), T.float32)
"""
LAUNCH = "    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:\n"
TILES = """        left = T.alloc_fragment((BLOCK_N,), dtype)
        right = T.alloc_fragment((BLOCK_N,), dtype)
        T.copy(a[block * BLOCK_N], left)
        T.copy(b[block * BLOCK_N], right)
"""
EACH = "        for i in T.Parallel(BLOCK_N):\n            at = block * BLOCK_N + i\n"
END = "    return out\n"

# kind, the text of the line at fault, source
ATTEMPTS = [
    ("no-kernel", "T.Parallel", f"{ADD}    for i in T.Parallel(N):\n        out[i] = a[i] + b[i]\n{END}"),
    ("no-kernel", "T.copy", f"{ADD}    T.copy(a, out)\n{END}"),
    ("tile-arithmetic", "left + right", f"{ADD}{LAUNCH}{TILES}        both = left + right\n        T.copy(both, out[block * BLOCK_N])\n{END}"),
    ("tile-arithmetic", "left += right", f"{ADD}{LAUNCH}{TILES}        left += right\n{END}"),
    ("copy-of-expression", "left + right", f"{ADD}{LAUNCH}{TILES}        T.copy(left + right, out[block * BLOCK_N])\n{END}"),
    ("copy-of-expression", "p + q", f"{ADD}{LAUNCH}        p = a[0:BLOCK_N]\n        q = b[0:BLOCK_N]\n        T.copy(p + q, out[0:BLOCK_N])\n{END}"),
    ("assigned-result", "left = T.fill", f"{ADD}{LAUNCH}{TILES}        left = T.fill(left, 0)\n{EACH}            out[at] = left[i]\n{END}"),
    ("uses-torch", "torch.add", f"import torch\n{ADD}    return torch.add(a, b)\n"),
    ("uses-torch", "src.sum", f"{SUM}    return src.sum(dim=1)\n"),
    ("uses-torch", "torch.add", "import torch\ndef vector_add_kernel(a, b, BLOCK_N, dtype):\n    return torch.add(a, b)\n"),
    ("signature", "def ", "def vector_add_kernel(a, b, BLOCK_N, dtype):\n    return a + b\n"),
    ("signature", "def ", ADD.replace(", dtype)", ")", 1) + LAUNCH + END.replace("    r", "        r")),
    ("signature", "def ", ADD.replace("BLOCK_N: int, dtype", "dtype, BLOCK_N") + LAUNCH + TILES + END),
    ("signature", "T.empty", ADD.replace("empty((N,)", "empty((N + 1,)") + LAUNCH + TILES + END),
    ("syntax", "with T.Kernel", ADD + LAUNCH.replace(":\n", "\n") + TILES + END),
    ("undefined-name", "T.parallel_for", f"{ADD}{LAUNCH}        for i in T.parallel_for(4):\n            pass\n{END}"),
    ("undefined-name", "BLOCK]", f"{ADD}{LAUNCH}        out[0] = a[BLOCK]\n{END}"),
    ("python-on-kernel-value", "max(", f"{ADD}{LAUNCH}{EACH}            out[at] = max(a[at], b[at])\n{END}"),
    ("python-on-kernel-value", "** 2", f"{ADD}{LAUNCH}{EACH}            out[at] = a[at] ** 2\n{END}"),
    ("python-on-kernel-value", ".float()", f"{ADD}{LAUNCH}{EACH}            out[at] = a[at].float()\n{END}"),
    ("python-on-kernel-value", " & ", f"{ADD}{LAUNCH}{EACH}            if a[at] == b[at] & i == 0:\n                out[at] = 0\n{END}"),
    ("rebinding", "left = right", f"{ADD}{LAUNCH}{TILES}        for k in T.serial(2):\n            left = right\n        T.copy(left, out[0])\n{END}"),
    ("compile", "T.infinity", f"{ADD}{LAUNCH}{EACH}            out[at] = T.infinity(T.int32)\n{END}"),
    ("index-count", "src[i]", f"{SUM}{LAUNCH}{EACH}            out[at] = src[i]\n{END}"),
    ("wrong-return", "def ", f"{ADD}{LAUNCH}{EACH}            out[at] = a[at] + b[at]\n"),
    ("needs-gpu", "ones", f"import torch\n{ADD}{LAUNCH}{TILES}{END}vector_add_kernel(torch.ones(8), torch.ones(8), 8, 'float32')\n"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "culprit", "source"), ATTEMPTS, ids=[f"{a[0]}: {a[1]}" for a in ATTEMPTS]
)
def test_attempt_gets_a_plain_diagnosis_on_its_line(kind, culprit, source):
    verdict = grade_source("reduce_sum_kernel" if SUM in source else "vector_add_kernel", source)
    text = feedback.text(verdict)
    assert verdict.status == "failed", text
    assert (kind, line_of(source, culprit)) in [(f.kind, f.line) for f in verdict.findings], text
    assert not any(word in text for word in ("Traceback", "tvm::", "Check failed", "'Var'"))


@pytest.mark.parametrize(
    ("body", "culprit", "words"),
    [
        (f"{EACH}            twice = 2 * a\n            out[at] = twice + 1\n", "2 * a", "`a[...]`"),
        ("        top = T.alloc_fragment((1,), dtype)\n        out[0] = top + 1\n", "top + 1", "`top[0]`"),
        (f"{EACH}            a = a[at]\n            out[at] = a + b[at]\n            out[at] = sqrt(a)\n", "sqrt", "`T.sqrt`"),
        (f"{EACH}            out[at] = 0\n        out[i] = 1\n", "out[i]", "outside it"),
        (f"{TILES}        for k in T.serial(2):\n            left, right = right, left\n        T.copy(left, out[0])\n", "left, right =", "swaps names"),
        ("        out[0] = T.inf\n", "T.inf", "T.infinity"),
        (f"{EACH}            out[at] = [a, b][i % 2][at]\n", "i % 2", "leading axis"),
        ("        out[0] = a[divmod(block, 2)[0]]\n", "divmod", "`//` and `%`"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)  # fmt: skip
def test_one_slip_gets_one_finding_that_fits_it(body, culprit, words):
    source = ADD + LAUNCH + body + END
    (finding,) = grade_source("vector_add_kernel", source, hidden=False).findings
    assert finding.line == line_of(source, culprit)
    assert words in str(finding)


def test_every_kind_of_mistake_in_one_answer_is_named_at_once():
    source = f"""{SUM}
    tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
    part = T.alloc_fragment((BLOCK_N,), T.float32)
    total = T.alloc_fragment((BLOCK_N,), T.float32)
    for band in T.Parallel(N // BLOCK_N):
        total = T.fill(total, 0.0)
        T.reduce_sum(part, tile)
        total = total + part
{END}"""
    verdict = grade_source("reduce_sum_kernel", source)
    assert [(finding.kind, finding.line) for finding in verdict.findings] == [
        ("no-kernel", line_of(source, "T.Parallel")),
        ("assigned-result", line_of(source, "T.fill")),
        ("swapped-reduce", line_of(source, "T.reduce_sum")),
        ("tile-arithmetic", line_of(source, "total + part")),
    ]


@pytest.mark.parametrize("body", ["    pass\n", END, '    """Later."""\n    ...\n'])
def test_an_empty_body_is_not_attempted(body):
    verdict = grade_source("vector_add_kernel", ADD + body)
    assert (verdict.status, kinds(verdict)) == ("not_attempted", ["empty-body"])
