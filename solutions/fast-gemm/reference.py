import tilelang
import tilelang.language as T

BLOCK_K = 64
STAGES = 4
SMS = 132  # of an H100


def busiest_sm(M, N, rows, cols):
    """Its share of `out`. It runs one block at a time, so a nearly empty wave costs a full one."""
    tiles = tilelang.cdiv(M, rows) * tilelang.cdiv(N, cols)
    return tilelang.cdiv(tiles, SMS) * rows * cols


@tilelang.jit
def fast_gemm_kernel(a, b):
    M, N, K = T.const("M, N, K")
    a: T.Tensor((M, K), T.bfloat16)
    b: T.Tensor((N, K), T.bfloat16)
    out = T.empty((M, N), T.bfloat16)
    # The larger tile loads less for each product, so it wins a tie.
    large = busiest_sm(M, N, 256, 192) <= busiest_sm(M, N, 128, 256)
    BLOCK_M = 256 if large else 128
    BLOCK_N = 192 if large else 256

    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=256) as (across, down):
        row, col = down * BLOCK_M, across * BLOCK_N
        a_tile = T.alloc_shared((BLOCK_M, BLOCK_K), T.bfloat16)
        b_tile = T.alloc_shared((BLOCK_N, BLOCK_K), T.bfloat16)
        out_tile = T.alloc_shared((BLOCK_M, BLOCK_N), T.bfloat16)
        total = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)

        # Blocks that run together then share rows of `a` and of `b`, which they find in L2.
        T.use_swizzle(8 if large else 16)
        T.clear(total)
        for step in T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=STAGES):
            T.copy(a[row, step * BLOCK_K], a_tile)
            T.copy(b[col, step * BLOCK_K], b_tile)
            T.gemm(a_tile, b_tile, total, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)

        # The tensor cores leave each row in scraps. Shared memory gathers them into whole lines.
        T.copy(total, out_tile)
        T.copy(out_tile, out[row, col])

    return out
