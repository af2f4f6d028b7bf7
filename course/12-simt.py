# %% [markdown]
# # 12. Threads again: the Ascend 950
#
# On the 910B you gave up threads. You wrote one instruction for each step of a formula, and a flag
# for each handover. The newer Ascend 950 keeps UB and the pipes, but its vector core can also run
# ordinary threads, as a GPU does. TileLang itself compiles for it, with no adapter, and
# [writes the flags for you](https://github.com/tile-ai/tilelang/blob/main/tilelang/ascend/README.md).
#
# So can your GPU kernels simply move in? In this chapter you port three of Granite's, and find out
# which parts survive the journey.
#
# > **Predict.** This kernel has no flags in it. Which pipes does it use, and how many flags must
# > the compiler add?

# %%
from functools import partial

import tilelang
import tilelang.ascend.language as T
import torch
from IPython.display import display

from tilewise import check, hint, simulate, solution


@tilelang.jit(target="ascend")
def square(x):
    x: T.Tensor((16,), T.float32)
    out = T.empty((16,), T.float32)
    with T.Kernel(2) as block:
        x_ub = T.alloc_shared((8,), T.float32)
        out_ub = T.alloc_shared((8,), T.float32)
        T.copy(x[block * 8], x_ub)
        with T.SimtVF(threads=8):
            for i in T.Parallel(8):
                out_ub[i] = x_ub[i] * x_ub[i]
        T.copy(out_ub, out[block * 8])
    return out


run = simulate(square, torch.arange(16.0))
print(run.output)
run.timeline()

# %% [markdown]
# Three pipes and two flags, just as you would have written them. You can read them, because
# `simulate` runs TileLang's real compiler, and then runs what it scheduled on the simulated core.
# This is its output, in **AscendC**, Huawei's dialect of C++.

# %%
run.listing("AscendC")

# %% [markdown]
# There are two functions, because there are two programs.
#
# - The lower one runs **once** on each vector core. It is a chapter 11 kernel: copies, and flags,
#   which are spelt `asc_sync_notify` and `asc_sync_wait`.
# - The upper one is a **vector function**, the VF in `T.SimtVF`. It runs once for **each thread**,
#   and it is a chapter 2 kernel, `threadIdx.x` and all. SIMT is the name for that way of running:
#   single instruction, multiple threads.
#
# `asc_vf_call` joins them. To the pipes, a whole `T.SimtVF` **region** is one instruction on V. The
# threads are born at its top and gone at its bottom, and their registers go with them.
#
# | | GPU | 910B adapter | 950 |
# |---|---|---|---|
# | A block is | a team of threads | a cube core and two vector cores | here, one vector core |
# | Threads come from | `T.Kernel(threads=...)` | nowhere | `T.SimtVF(threads=...)` |
# | A tile on chip | `T.alloc_shared` | `T.alloc_ub` | `T.alloc_shared`, in UB |
# | Registers | `T.alloc_fragment` | none | `T.alloc_fragment`, inside a region |
# | Arithmetic | `T.Parallel` | `T.tile.add` and so on | `T.Parallel`, inside a region |
# | Who synchronises | the compiler | you, or a switch | the compiler |
#
# With threads, a formula is one line again, and its steps need no tiles of their own. Start with
# the activation inside each of Granite's experts. One habit of chapter 2's must change: a copy to
# UB only moves bytes, as on the 910B, and `T.exp` will not take a bfloat16. So each thread widens
# its own element, with `T.cast`.

# %% exercise="simt-swiglu"

# %% [markdown]
# One block of your kernel, on a tile of 2,048. How much of the time is V at work?

# %%
gate, up = torch.randn(2, 4 * 6 * 2048).bfloat16()
simulate(simt_swiglu_kernel, gate, up, 2048).timeline()

# %% [markdown]
# ## Double buffering, by asking
#
# A GPU hides that waiting by running other blocks meanwhile. A vector core has only the one block,
# so it must overlap its own work: it stays on, walks through many tiles, and loads the next while
# it computes this one. In chapter 11 that took two stages for each buffer, flags in both
# directions, and sets to prime them. Here it takes two lines: the loop becomes `T.Pipelined`, as in
# chapter 7, and you say how many **versions** each tile should have. That is this compiler's word
# for a tile's stages.
#
# > **Predict.** This kernel allocates two tiles of 8 KiB. How much UB does it use with two stages?


# %%
@tilelang.jit(target="ascend")
def square_on_one_core(x, BLOCK_N: int, stages: int):
    N = T.const("N")
    x: T.Tensor((N,), T.float32)
    out = T.empty((N,), T.float32)
    with T.Kernel(1):
        x_ub = T.alloc_shared((BLOCK_N,), T.float32)
        out_ub = T.alloc_shared((BLOCK_N,), T.float32)
        T.annotate_buffer_versions({x_ub: stages, out_ub: stages})
        for turn in T.Pipelined(N // BLOCK_N, num_stages=stages):
            T.copy(x[turn * BLOCK_N], x_ub)
            with T.SimtVF(threads=128):
                for i in T.Parallel(BLOCK_N):
                    out_ub[i] = x_ub[i] * x_ub[i]
            T.copy(out_ub, out[turn * BLOCK_N])
    return out


x = torch.randn(6 * 2048)
one, two = (simulate(square_on_one_core, x, 2048, stages) for stages in (1, 2))
display(two.memory(), two.timeline(with_one_stage=one))

# %% [markdown]
# Twice as much: each tile has two versions, which are used in turn. Follow one colour down the
# upper picture, and then look at what else is going on at that moment. Here are the flags that you
# did not have to write:

# %%
outer = two.listings["AscendC"].partition("asc_init();\n")[2]
for line in outer.replace("static_cast<event_t>", "").strip().splitlines()[1:-1]:
    print(line[:70])

# %% [markdown]
# Four sets to prime the loop, a wait and a set on each side of each handover, and four waits to
# tidy up: chapter 11's pattern, with a *full* and a *free* flag for every version of every tile.
# Leave the annotation out, and the compiler chooses the versions by its own estimate of the times,
# which may be just one. Now spread SwiGLU over several cores, each with a pipeline of its own.

# %% exercise="simt-pipeline"

# %%
simulate(simt_pipeline_kernel, gate, up, 2048).timeline()

# %% [markdown]
# MTE2 should hardly rest. It has two tiles to fetch for each one that MTE3 stores, so it sets the
# pace, and no schedule can do better than keep it busy.
#
# UB is still yours to budget. The 950 has 256 KiB, of which TileLang
# [uses](https://github.com/tile-ai/tilelang/blob/main/src/ascend/transform/auto_schedule.cc) 248,
# and threads take 32 of those for their own state.
#
# > **Predict.** That leaves 216 KiB. Do two float32 tiles of 16,384 elements fit in one stage? In
# > two?

# %%
x = torch.randn(4 * 16384)
display(simulate(square_on_one_core, x, 16384, 1).memory())
simulate(square_on_one_core, x, 16384, 2)

# %% [markdown]
# That error is the simulator's: TileLang compiles the kernel without a word. Overlap is paid for in
# UB, here as before. Half the tile with twice the versions is usually the better buy, until the
# copies grow so small that starting them costs more than moving their bytes.
#
# ## The same body, a different edge
#
# Here is one reduction for both machines. It measures each row by the sum of its absolute values.
# The rows have 20 elements and the tile has room for 32. `G` is the GPU's language, which you know
# as `T`.
#
# > **Predict.** The loop and the reduction are the same in both. Will the answers be?

# %%
import tilelang.language as G


@tilelang.jit
def size_on_gpu(x):
    x: G.Tensor((4, 20), G.float32)
    out = G.empty((4,), G.float32)
    with G.Kernel(1, threads=32):
        tile = G.alloc_shared((4, 32), G.float32)
        sizes = G.alloc_fragment((4, 32), G.float32)
        total = G.alloc_fragment((4,), G.float32)
        G.copy(x[0, 0], tile)
        for i, j in G.Parallel(4, 32):
            sizes[i, j] = G.abs(tile[i, j])
        G.reduce_sum(sizes, total, dim=1)
        G.copy(total, out)
    return out


ones = torch.ones(4, 20)
simulate(size_on_gpu, ones).output


# %%
@tilelang.jit(target="ascend")
def size_on_npu(x):
    x: T.Tensor((4, 20), T.float32)
    out = T.empty((4,), T.float32)
    with T.Kernel(1):
        tile = T.alloc_shared((4, 32), T.float32)
        out_ub = T.alloc_shared((4,), T.float32)
        T.copy(x[0, 0], tile)
        with T.SimtVF(threads=32):
            sizes = T.alloc_fragment((4, 32), T.float32)
            total = T.alloc_fragment((4,), T.float32)
            for i, j in T.Parallel(4, 32):
                sizes[i, j] = T.abs(tile[i, j])
            T.reduce_sum(sizes, total, dim=1)
            T.copy(total, out_ub)
        T.copy(out_ub, out)
    return out


run = simulate(size_on_npu, ones)
print(run.output)
run

# %% [markdown]
# On the GPU, threads do the copy, and one that looks past the edge gets 0. The adapter's copy pads
# with zeros too. This copy is just **made shorter**, and the rest of the tile keeps whatever was in
# UB. The simulator fills that with NaN. A real core might hold zeros in your test, and the last
# kernel's numbers in production.
#
# > **Repair.** Mend `size_on_npu` in the cell above. First try the tempting way: put
# > `T.clear(tile)` before the copy, and read what the simulator says. Then take that out, and mend
# > it by changing one line of the region.
#
# Clearing fails because MTE2 writes UB 32 bytes at a time. A row of 20 floats is 80 bytes, so the
# copy writes 96, and four of your zeros are lost. The cure that always works is chapter 3's: **mask
# as you read**.
#
# Garbage matters only where it mixes with real values. SwiGLU needed no mask, since garbage in gave
# garbage out in the same place, and the short copy out left it behind. Keep that in mind for
# RMSNorm, whose tile can overhang in two directions. Have your chapter 3 kernel open beside you.

# %% exercise="simt-rmsnorm"

# %% [markdown]
# Your kernel on Granite's rows of 1,024. If it reduces across more than 32 threads, there is a
# buffer here that you never allocated: the warps meet in it to combine their sums.

# %%
tokens, weight = torch.randn(16, 1024), torch.ones(1024)
rmsnorm = simulate(simt_rmsnorm_kernel, tokens, weight, 4, 1024, 1e-6)
rmsnorm.memory()

# %% [markdown]
# ## The gate
#
# This is the kernel that threads were missed for most. Its rounds are full of small decisions, such
# as *if I am the winner, strike me out*, and in tile instructions each of those is a comparison, a
# mask and a select, with a buffer apiece. In a region they are as you wrote them in chapter 5.
#
# But one thing about that kernel suits this machine badly. It gave each token a block of its own.
#
# > **Predict.** A token's 32 scores are 128 bytes. How much longer does it take to fetch 16 tokens'
# > scores than one's?

# %%
for count in (1, 4, 16):
    run = simulate(square_on_one_core, torch.randn(count * 32), count * 32, 1)
    load = next(span for span in run.run.timeline if span.label == "GM→UB")
    print(f"{count:2} at a time: {load.end - load.start} modelled cycles")

# %% [markdown]
# A small copy is nearly all start-up. The simulator's figures are round numbers, but the moral
# holds on any machine that copies by sending an order to an engine: move few, large pieces. So a
# block takes several tokens, and runs their rounds side by side.

# %% exercise="simt-topk-gate"

# %% [markdown]
# ## What it cost
#
# > **Predict.** Your GPU kernels for RMSNorm and the gate each read their input once and wrote
# > their output once. The ports go from GM to UB to registers, and back. Do they move more through
# > global memory?

# %%
scores, picks = torch.randn(16, 32), torch.zeros(16, 8, dtype=torch.int64)
routing = simulate(partial(simt_topk_gate_kernel, 32, 8), scores, picks)
display(rmsnorm.traffic, routing.traffic)

# %% [markdown]
# No. UB is a stop on the way, and not another trip. The only bytes above the floor are the weights,
# which every block fetches for itself, on the GPU too. Put your two pairs of kernels side by side,
# and the differences should be these:
#
# | | On the GPU | On the 950 |
# |---|---|---|
# | Fragments, reductions, formulas | in `T.Kernel` | the same, in `T.SimtVF` |
# | Reaching a tensor | any thread, at any time | a copy through UB, around the region |
# | Past the edge | reads give 0 | the tile holds garbage, so RMSNorm gains a mask |
# | Changing type | `T.copy` converts | only inside a region |
# | The gate's tokens in a block | one | several |
# | Hiding the wait for memory | other blocks | a pipeline in each core |
#
# Threads in a region may also index a tensor directly, which is handy for a gather. But then V does
# the waiting, and there is no copy for the compiler to overlap.
#
# > **Go further.** Neither port is pipelined yet. Give RMSNorm a fixed number of cores and a
# > `T.Pipelined` loop, with the weights copied once, before it. What happens to its traffic?
#
# ## What to keep
#
# - A 950 kernel is two programs: an outer one that moves tiles, and regions of threads that work on
#   them. To the pipes, a region is one instruction.
# - Fragments live and die inside a region. What must outlast it goes in UB.
# - The compiler writes the flags and the versions. Whether they fit is still your affair: look at
#   the map.
# - A copy stops at the edge, and leaves garbage beyond it. Mask wherever columns mix.
#
# **Next:** [13. PTO](13-pto-vector.ipynb). Back on the 910B, one level down: an instruction set of
# tiles, and the text that its assembler reads.
