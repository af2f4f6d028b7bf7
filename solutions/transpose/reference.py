import tilelang
import tilelang.language as T

SIDE = 64
THREADS = 512
SECTOR = 8  # elements


@tilelang.jit
def transpose_kernel(src):
    N, M = T.const("N, M")
    src: T.Tensor((N, M), T.float32)
    out = T.empty((M, N), T.float32)
    # Where the rows of `out` start inside a sector, each one's piece of a tile is moved back to the
    # start of that sector. A few more rows are read, and every sector is written whole.
    extra = 0 if N % SECTOR == 0 else SECTOR

    grid = T.ceildiv(N + extra, SIDE), T.ceildiv(M, SIDE)
    with T.Kernel(*grid, threads=THREADS) as (down, across):
        row, col = down * SIDE - extra, across * SIDE
        # The spare column moves each row on by one bank, so a column visits all 32.
        tile = T.alloc_shared((SIDE + extra, SIDE + 1), T.float32)

        # One element a thread: runs of four, which the odd width splits up, would waste sectors.
        for i, j in T.Parallel(SIDE + extra, SIDE, coalesced_width=1):
            tile[i, j] = src[row + i, col + j]
        for j, place in T.Parallel(SIDE, SIDE, coalesced_width=1):
            i = place + extra - (col + j) * (N % SECTOR) % SECTOR
            out[col + j, row + i] = tile[i, j]

    return out
