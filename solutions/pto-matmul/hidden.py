from tilewise.authoring import Case, Mistake, float16, normal

CASES = [
    Case(
        name,
        a=normal(M, K, dtype=float16, scale=scale),
        b=normal(K, N, dtype=float16, scale=scale),
        M=M,
        N=N,
        K=K,
        blocks=blocks,
    )
    for name, M, N, K, blocks, scale in [
        ("sums too large for float16", 64, 64, 1024, 3, 100),
        ("three different sizes", 128, 320, 192, 1, 1),
    ]
]

MISTAKES = [
    Mistake("never accumulates", "last-step-only", {"k == 0": "k >= 0"}),
    Mistake("always accumulates", "uninitialised", {"k == 0": "k < 0"}),
    Mistake("multiplies in L1", "memory-space", {"matmul(left, right": "matmul(a_mat, b_mat"}),
    Mistake("is in the vector section", "wrong-section", {'"cube"': '"vector"'}),
    Mistake("gives `right` no layout", "layout", {"**RIGHT": 'memory_space="right"'}),
    Mistake(
        "swaps the operands",
        "swapped-operands",
        {"mov(a_mat, left)": "mov(b_mat, left)", "mov(b_mat, right)": "mov(a_mat, right)"},
    ),
    Mistake("reads b as chapter 7 stores it", "outside-view", {"[k, column]": "[column, k]"}),
    Mistake("names the sum once", "no-destination", {"matmul_acc(total, ": "matmul_acc("}),
    Mistake(
        "counts two cube cores to a block",
        "unwritten",
        {"idx() * 64": "idx() * 128", "num() * 64": "num() * 128"},
    ),
]
