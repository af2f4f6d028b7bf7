import tilelang
import tilelang.language as T


@tilelang.jit
def vector_add_kernel(a, b, BLOCK_N: int, dtype):
    """Straight over the tensors, with no tile."""
    N = T.const("N")
    a: T.Tensor((N,), dtype)
    b: T.Tensor((N,), dtype)
    out = T.empty((N,), dtype)

    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        start = block * BLOCK_N
        for i in T.Parallel(BLOCK_N):
            out[start + i] = a[start + i] + b[start + i]

    return out
