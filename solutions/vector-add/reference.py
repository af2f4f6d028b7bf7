import tilelang
import tilelang.language as T


@tilelang.jit
def vector_add_kernel(a, b, BLOCK_N: int, dtype):
    N = T.const("N")
    a: T.Tensor((N,), dtype)
    b: T.Tensor((N,), dtype)
    out = T.empty((N,), dtype)

    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        start = block * BLOCK_N
        a_tile = T.alloc_fragment((BLOCK_N,), dtype)
        b_tile = T.alloc_fragment((BLOCK_N,), dtype)
        # All the loads go out together, so they wait for memory only once.
        T.copy(a[start], a_tile)
        T.copy(b[start], b_tile)
        for i in T.Parallel(BLOCK_N):
            a_tile[i] += b_tile[i]
        T.copy(a_tile, out[start])

    return out
