import tilelang
import tilelang.language as T


@tilelang.jit
def double_kernel(x, BLOCK_N: int):
    N = T.const("N")
    x: T.Tensor((N,), T.float32)
    out = T.empty((N,), T.float32)

    with T.Kernel(N // BLOCK_N, threads=128) as block:
        start = block * BLOCK_N
        for i in T.Parallel(BLOCK_N):
            out[start + i] = x[start + i]

    return out
