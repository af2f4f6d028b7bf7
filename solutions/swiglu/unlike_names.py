import tilelang
import tilelang.language as T


@tilelang.jit
def swiglu_kernel(gate, up, BLOCK_N: int):
    """Gives each element the name of its tensor, as the contract's formula does."""
    N = T.const("N")
    gate: T.Tensor((N,), T.bfloat16)
    up: T.Tensor((N,), T.bfloat16)
    out = T.empty((N,), T.bfloat16)

    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        start = block * BLOCK_N
        for i in T.Parallel(BLOCK_N):
            gate = T.cast(gate[start + i], T.float32)
            up = up[start + i]
            up = T.cast(up, T.float32)
            out[start + i] = T.cast(gate * T.sigmoid(gate) * up, T.bfloat16)

    return out
