import tilelang
import tilelang.language as T

BF16 = T.bfloat16
# Rows of a tile, threads, and for each of the two products: columns, depth and pipeline stages.
FEW_TOKENS = 16, 128, (64, 128, 3), (128, 128, 3)
MANY_TOKENS = 128, 256, (128, 64, 4), (256, 64, 4)


@T.macro
def route(slots, slot_of_tile, token_of_row, row_of_pair, pool, rows):
    """Gives every (token, slot) pair a row. Each slot's rows start on a tile of their own."""
    threads = 256 if rows < 64 else 1024
    # Every block counts for itself, which is quicker than waiting for another launch.
    with T.Kernel(pool, threads=threads) as slot:
        T.pdl_trigger()  # the next kernel may start, and waits for this one at its T.pdl_sync
        counts = T.alloc_shared((pool,), T.int32)
        cursor = T.alloc_shared((1,), T.int32)
        T.clear(counts)
        T.clear(cursor)
        T.sync_threads()
        for token, rank in T.Parallel(*slots.shape):
            if slots[token, rank] <= slot:
                T.atomic_add(counts[slots[token, rank]], 1)
        T.sync_threads()
        for other in T.Parallel(pool):
            if other < slot and counts[other] > 0:
                T.atomic_add(cursor[0], T.ceildiv(counts[other], rows) * rows)
        T.sync_threads()
        start = T.alloc_var(T.int32, init=cursor[0])
        end = T.alloc_var(T.int32, init=start + counts[slot])
        T.sync_threads()
        for token, rank in T.Parallel(*slots.shape):
            if slots[token, rank] == slot:
                row = T.atomic_add(cursor[0], 1, return_prev=True)
                token_of_row[row] = token
                row_of_pair[token, rank] = row

        thread, end_tile = T.get_thread_binding(), T.ceildiv(end, rows)
        if end + thread < end_tile * rows:
            token_of_row[end + thread] = 0  # spare rows repeat a token, and nobody reads them back
        last_tile = T.if_then_else(slot == pool - 1, slot_of_tile.shape[0], end_tile)
        for tile in T.serial(start // rows + thread, last_tile, threads):
            slot_of_tile[tile] = T.if_then_else(tile < end_tile, slot, -1)


@T.macro
def pair_by_pair(x, slots, weights, gate_up, down, out, tokens, hidden, inner, topk):
    """While decoding, pairs seldom share an expert. Each is two GEMVs, and nothing is sorted."""
    active = T.alloc_global((tokens, topk, inner), T.float32)

    with T.Kernel(inner // 4, topk, tokens, threads=128) as (block, rank, token):
        T.pdl_trigger()
        gate_terms, up_terms = (T.alloc_fragment((4, 256), T.float32) for _ in range(2))
        gate, up = (T.alloc_fragment((4,), T.float32) for _ in range(2))
        slot = slots[token, rank]
        T.clear(gate_terms)
        T.clear(up_terms)
        for step in T.unroll(hidden // 256):
            for i, j in T.Parallel(4, 256):
                value = T.float32(x[token, step * 256 + j])
                gate_terms[i, j] += gate_up[slot, block * 4 + i, step * 256 + j] * value
                up_terms[i, j] += gate_up[slot, inner + block * 4 + i, step * 256 + j] * value
        T.reduce_sum(gate_terms, gate, dim=1)
        T.reduce_sum(up_terms, up, dim=1)
        for i in T.Parallel(4):
            swiglu = gate[i] / (1 + T.exp(-gate[i])) * up[i]
            active[token, rank, block * 4 + i] = weights[token, rank] * swiglu

    # A block makes four outputs, with a warp for each rank.
    with T.Kernel(hidden // 4, tokens, threads=32 * topk) as (block, token):
        rank, lane = T.get_thread_binding() // 32, T.get_thread_binding() % 32
        held = T.alloc_local((4, inner // 128, 4), BF16)
        inputs = T.alloc_local((4,), T.float32)
        total = T.alloc_local((4,), T.float32)
        of_rank = T.alloc_shared((topk, 4), T.float32)
        slot = slots[token, rank]
        # The weights do not depend on the kernel before, so they are loaded while it still runs.
        for i in T.unroll(4):
            for step in T.unroll(inner // 128):
                for j in T.vectorized(4):
                    held[i, step, j] = down[slot, block * 4 + i, step * 128 + lane * 4 + j]
        T.pdl_sync()
        T.clear(total)
        for step in T.unroll(inner // 128):
            for j in T.vectorized(4):
                inputs[j] = active[token, rank, step * 128 + lane * 4 + j]
            for i in T.unroll(4):
                for j in T.unroll(4):
                    total[i] += held[i, step, j] * inputs[j]
        for i in T.unroll(4):
            warp_total = T.warp_reduce_sum(total[i])
            if lane == 0:
                of_rank[rank, i] = warp_total
        T.sync_threads()
        for i in T.Parallel(4):
            out[token, block * 4 + i] = sum(of_rank[other, i] for other in range(topk))


@T.macro
def grouped(x, slots, weights, gate_up, down, out, tokens, hidden, inner, pool, topk):
    """Sorts the pairs by slot, so that each expert is read once, for a GEMM."""
    few = tokens * topk <= 32 * pool
    rows, threads, (up_cols, up_depth, up_stages), (cols, depth, stages) = (
        FEW_TOKENS if few else MANY_TOKENS
    )
    policy = T.GemmWarpPolicy.FullCol if few else T.GemmWarpPolicy.FullRow
    # The grid is sized for the worst routing, and blocks that are not needed leave at once.
    used = min(pool, tokens * topk)
    tiles = used + (tokens * topk - used) // rows

    slot_of_tile = T.alloc_global((tiles,), T.int32)
    token_of_row = T.alloc_global((tiles * rows,), T.int32)
    row_of_pair = T.alloc_global((tokens, topk), T.int32)
    # TileLang cannot allocate bfloat16 scratch, so these are bits with a view for T.copy.
    sorted_bits = T.alloc_global((tiles * rows, hidden), T.int16)
    result_bits = T.alloc_global((tiles * rows, hidden), T.int16)
    sorted_x, results = T.view(sorted_bits, dtype=BF16), T.view(result_bits, dtype=BF16)
    activations = T.view(T.alloc_global((tiles * rows, inner), T.int16), dtype=BF16)

    route(slots, slot_of_tile, token_of_row, row_of_pair, pool, rows)

    if not few:  # with many tokens, it pays to give the copy engine whole tiles
        with T.Kernel(tiles * rows // 8, threads=256) as block:
            T.pdl_sync()
            if slot_of_tile[block * 8 // rows] >= 0:
                for i, j in T.Parallel(8, hidden):
                    value = x[token_of_row[block * 8 + i], j]
                    sorted_bits[block * 8 + i, j] = T.reinterpret(value, T.int16)

    with T.Kernel(T.ceildiv(inner, up_cols), tiles, threads=threads) as (across, tile):
        x_tile = T.alloc_shared((rows, up_depth), BF16)
        gate_tile = T.alloc_shared((up_cols, up_depth), BF16)
        up_tile = T.alloc_shared((up_cols, up_depth), BF16)
        staged = T.alloc_shared((rows, up_cols), BF16)
        gate = T.alloc_fragment((rows, up_cols), T.float32)
        up = T.alloc_fragment((rows, up_cols), T.float32)
        T.pdl_sync()
        T.pdl_trigger()
        slot = slot_of_tile[tile]
        if slot < 0:
            T.thread_return()
        T.clear(gate)
        T.clear(up)
        for step in T.Pipelined(T.ceildiv(hidden, up_depth), num_stages=up_stages):
            if few:
                for i, j in T.Parallel(rows, up_depth):
                    x_tile[i, j] = x[token_of_row[tile * rows + i], step * up_depth + j]
            else:
                T.copy(sorted_x[tile * rows, step * up_depth], x_tile)
            # TileLang refills a gathered tile along with the first T.copy's, so that must be
            # the one that is used last.
            T.copy(gate_up[slot, inner + across * up_cols, step * up_depth], up_tile)
            T.copy(gate_up[slot, across * up_cols, step * up_depth], gate_tile)
            T.gemm(x_tile, gate_tile, gate, transpose_B=True, policy=policy)
            T.gemm(x_tile, up_tile, up, transpose_B=True, policy=policy)
        for i, j in T.Parallel(rows, up_cols):
            gate[i, j] = gate[i, j] / (1 + T.exp(-gate[i, j])) * up[i, j]
        T.copy(gate, staged)
        T.copy(staged, activations[tile * rows, across * up_cols])

    with T.Kernel(T.ceildiv(hidden, cols), tiles, threads=threads) as (across, tile):
        active_tile = T.alloc_shared((rows, depth), BF16)
        down_tile = T.alloc_shared((cols, depth), BF16)
        result_tile = T.alloc_shared((rows, cols), BF16)
        total = T.alloc_fragment((rows, cols), T.float32)
        if few:
            T.no_set_max_nreg()  # small tiles need few registers, so blocks can share an SM
        T.pdl_sync()
        T.pdl_trigger()
        slot = slot_of_tile[tile]
        if slot < 0:
            T.thread_return()
        T.clear(total)
        for step in T.Pipelined(T.ceildiv(inner, depth), num_stages=stages):
            T.copy(activations[tile * rows, step * depth], active_tile)
            T.copy(down[slot, across * cols, step * depth], down_tile)
            T.gemm(active_tile, down_tile, total, transpose_B=True, policy=policy)
        T.copy(total, result_tile)
        T.copy(result_tile, results[tile * rows, across * cols])

    with T.Kernel(tokens, T.ceildiv(hidden, 1024), threads=128) as (token, across):
        mixed = T.alloc_fragment((1024,), T.float32)
        piece = T.alloc_fragment((1024,), T.int16)
        T.pdl_sync()
        T.clear(mixed)
        for rank in T.unroll(topk):
            T.copy(result_bits[row_of_pair[token, rank], across * 1024], piece)
            for j in T.Parallel(1024):
                mixed[j] += weights[token, rank] * T.reinterpret(piece[j], BF16)
        T.copy(mixed, out[token, across * 1024])


@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def moe_layer_kernel(tokens: int, hidden: int, inner: int, pool: int, topk: int):
    @T.prim_func
    def kernel(
        x: T.Tensor((tokens, hidden), BF16),
        slots: T.Tensor((tokens, topk), T.int32),
        weights: T.Tensor((tokens, topk), T.float32),
        gate_up: T.Tensor((pool, 2 * inner, hidden), BF16),
        down: T.Tensor((pool, hidden, inner), BF16),
        out: T.Tensor((tokens, hidden), BF16),
    ):
        tensors = x, slots, weights, gate_up, down, out
        if tokens <= 4 and inner <= 1024:  # a wider expert would not fit in `held`
            pair_by_pair(*tensors, tokens, hidden, inner, topk)
        else:
            grouped(*tensors, tokens, hidden, inner, pool, topk)

    return kernel
