# %% [markdown]
# # 10. UB and tiles
#
# Everything so far has assumed a GPU: thousands of threads, each fetching its own numbers, with
# caches to soften the cost. Huawei's Ascend NPU runs the same models with no threads in sight. What
# does a kernel look like when nobody holds an element?
#
# You do not need an NPU, a *neural processing unit*, to find out. These chapters run in a simulator
# of its processor, the **AI core**, which also stops at mistakes that the real chip would pass over
# in silence. (None of them has been tested on a real one.) In this chapter you rebuild three of
# Granite's kernels there: the add, the router's best score, and RMSNorm.
#
# > **Predict.** This kernel launches three blocks, and each worker signs one row of the output.
# > How many rows get signed?

# %%
import torch
from IPython.display import display

from tilewise import ascend as tilelang
from tilewise import check, hint, simulate, solution
from tilewise.ascend import language as T

AUTO_SYNC = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}


@tilelang.jit(out_idx=[-1], pass_configs=AUTO_SYNC)
def sign(blocks):
    @T.prim_func
    def main(out: T.Tensor((blocks, 2, 8), "float32")):
        with T.Kernel(blocks, is_npu=True) as (cid, vid):
            tile = T.alloc_ub((8,), "float32")
            with T.Scope("V"):
                T.tile.fill(tile, 10 * cid + vid)
                T.copy(tile, out[cid, vid, 0])

    return main


torch.set_printoptions(sci_mode=False)
simulate(sign(3)).output

# %% [markdown]
# Six. A block runs on a group of three cores. One is a **cube core**, which only multiplies
# matrices and can wait for the next chapter. The other two are **vector cores**. Both run the code
# under `T.Scope("V")`, and all that tells them apart is `vid`, which is 0 or 1. `cid` is the
# block's number.
#
# ```text
#                 GM: global memory, where tensors live
#                  |  ^                         |  ^
#           T.copy v  | T.copy           T.copy v  | T.copy
#             +------------+               +------------+
#             |     UB     |               |     UB     |
#             +------------+               +------------+
#               T.tile.add ...               T.tile.add ...
#             vector core, vid 0           vector core, vid 1
# ```
#
# Each vector core has a small memory of its own, the **unified buffer** or **UB**, and its vector
# instructions can reach nothing else. So every kernel has the same three beats: copy a tile in,
# compute on it, copy it out. On a GPU that was good style. Here it is the only way.
#
# | | On a GPU | On an AI core |
# |---|---|---|
# | A block's workers | many threads | two vector cores and a cube core |
# | Where a tile lives | a fragment, or shared memory | UB, from `T.alloc_ub` |
# | One line computes | an element: `c[i] = a[i] * b[i]` | a tile: `T.tile.mul(c, a, b)` |
#
# The room that you allocate for a tile is called a **buffer**. Mind the order in the table's last
# line. `T.tile` instructions take the **result first**, like an assignment, while `T.copy` still
# takes its source first.
#
# The dialect is that of [tilelang-ascend](https://github.com/tile-ai/tilelang-ascend), TileLang's
# adapter for the Ascend 910B. Our two imports stand in for its `import tilelang` and
# `import tilelang.language as T`, and nothing else differs. Its kernels are factories, as in
# chapter 5: sizes go in, a kernel comes out, and `out_idx=[-1]` makes the last tensor the result.
# Take `AUTO_SYNC` on trust until the next chapter.
#
# Begin with chapter 2's first kernel, which adds a layer's result to the residual stream. In this
# chapter and the next, `M` counts rows and `N` columns, as in chapter 7.

# %% exercise="ub-add"

# %% [markdown]
# This is the UB of one vector core while your kernel adds tokens of Granite's width, 1,024 numbers,
# eight at a time. The other core has a UB of its own, laid out in the same way.

# %%
a, b = torch.randn(2, 64, 1024)
simulate(ub_add_kernel(64, 1024, 8), a, b).memory()

# %% [markdown]
# ## Over the edge
#
# Sizes seldom divide evenly. On the GPU the compiler guarded a ragged tile element by element. A
# tile instruction has no elements to guard, so the edge is dealt with in the copies.
#
# > **Predict.** The matrix below is 3 by 5, and the tile is 4 by 8. What is in the tile after the
# > load?


# %%
@tilelang.jit(out_idx=[-1], pass_configs=AUTO_SYNC)
def peek(width):
    @T.prim_func
    def main(x: T.Tensor((3, 5), "float32"), out: T.Tensor((4, width), "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((4, width), "float32")
            with T.Scope("V"):
                if vid == 0:
                    T.copy(x[0, 0], tile)
                    T.copy(tile, out)

    return main


small = torch.arange(1.0, 16.0).reshape(3, 5)
simulate(peek(8), small).output

# %% [markdown]
# A load is clipped at the tensor's edge, and the rest of the tile is padded with zeros. A store is
# clipped too. In between, the instructions work on the padding like anything else, and no harm is
# done, since those results never leave UB.
#
# Then why make the tile 8 wide for rows of 5?

# %%
simulate(peek(5), small)

# %% [markdown]
# UB is laid out on a **32-byte grid**. Every buffer, every row of a copy and every operand of an
# instruction must start on it. GM has no such rule, so a tensor keeps its shape and only the tile
# is rounded up. On a real chip this mistake gives
# [wrong numbers and no error](https://github.com/tile-ai/tilelang-ascend/issues/996).
#
# > **Predict.** How wide must the tile be for rows of 20 float32? And for 20 float16?

# %%
for dtype in (torch.float32, torch.float16):
    step = 32 // dtype.itemsize
    print(f"{dtype}: widths of", *range(step, 33, step), "...")

# %% exercise="ub-ragged"

# %% [markdown]
# ## How large a tile?
#
# A GPU hides the wait for memory by running other threads meanwhile. A vector core has no others.
# Each instruction takes a while to get going, however little it moves, so tiles should be large.
#
# Here one block raises 128 tokens to the third power, walking through them in a loop. The times are
# *modelled* cycles: the simulator has round numbers for its speeds. They are good for comparing two
# schedules, and are not a measurement of any chip.
#
# > **Predict.** The same bytes move whatever the tile's size. How much quicker are tiles of 8 rows
# > than tiles of 1? And tiles of 32?


# %%
def third_power(rows, switches=AUTO_SYNC):
    @T.prim_func
    def main(x: T.Tensor((2, 64, 1024), "float32"), out: T.Tensor((2, 64, 1024), "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((rows, 1024), "float32")
            square = T.alloc_ub((rows, 1024), "float32")
            third = T.alloc_ub((rows, 1024), "float32")
            with T.Scope("V"):
                for step in T.serial(T.ceildiv(64, rows)):
                    T.copy(x[vid, step * rows, 0], tile)
                    T.tile.mul(square, tile, tile)
                    T.tile.mul(third, square, tile)
                    T.copy(third, out[vid, step * rows, 0])

    return tilelang.compile(main, out_idx=[-1], pass_configs=switches)


tokens = torch.randn(2, 64, 1024)
for rows in (1, 2, 4, 8, 16, 32):
    run = simulate(third_power(rows), tokens)
    outcome = run.errors[0].kind if run.errors else f"{run.cycles:,} cycles"
    print(f"{rows:2} rows, {rows * 4:3} KiB a tile: {outcome}")

# %% [markdown]
# The gain comes early and then stops. Past a point, a larger tile even loses a little, for a reason
# that the next chapter will draw. And the last size does not run at all:

# %%
simulate(third_power(32), tokens)

# %% [markdown]
# A 910B's UB holds
# [192 KiB](https://github.com/hw-native-sys/pto-isa/blob/3186c381/include/pto/common/buffer_limits.hpp),
# and that is a wall. There is no cache behind it, and nothing spills. On a real chip, the first
# that you hear of it is
# [an exception from the device](https://github.com/tile-ai/tilelang-ascend/issues/159).
#
# The adapter has a second switch, `TL_ASCEND_MEMORY_PLANNING`, which lets buffers share an address
# if they are never needed at the same time. It is no help here, since the last multiplication uses
# all three. It also keeps a little of UB for itself, so tiles that fitted exactly no longer do:

# %%
planned = AUTO_SYNC | {tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True}
print(simulate(third_power(16, planned), tokens))

# %% [markdown]
# > **Repair.** An instruction may write its result over one of its operands. Edit `third_power` so
# > that tiles of 24 rows fit. How many buffers does it really need?
#
# So a tile's size is a sum that you do, from the size of UB and the number of buffers alive at
# once. Do it in the factory, where sizes are plain Python numbers.

# %% exercise="ub-fit"

# %% [markdown]
# Your choice for short rows, and for the longest. The buffers should be about as large in both.

# %%
for shape in ((2048, 64), (4, 20_480)):
    display(simulate(ub_fit_kernel(*shape), torch.randn(shape), torch.randn(shape)).memory())

# %% [markdown]
# ## Across a row
#
# `T.reduce_sum` and `T.reduce_max` work as they did in chapter 3, source first. What is new is the
# way back. On the GPU it was `tile[i, j] - total[i] / M`, and leaving out `j` did the broadcasting.
# A tile instruction pairs its operands one to one, so the column must first be spread over a whole
# tile. `axis` is the direction in which it is repeated.
#
# > **Predict.** This subtracts each row's mean. It allocates three buffers. How many are in UB?


# %%
@tilelang.jit(out_idx=[-1], pass_configs=AUTO_SYNC)
def centre(rows, width):
    shape = (2, rows, width)

    @T.prim_func
    def main(x: T.Tensor(shape, "float32"), out: T.Tensor(shape, "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((rows, width), "float32")
            mean = T.alloc_ub((rows,), "float32")
            spread = T.alloc_ub((rows, width), "float32")
            with T.Scope("V"):
                T.copy(x[vid, 0, 0], tile)
                T.reduce_sum(tile, mean, dim=-1)
                T.tile.mul(mean, mean, 1 / width)  # the last operand may be a number
                T.tile.broadcast(spread, mean, axis=1)
                T.tile.sub(tile, tile, spread)
                T.copy(tile, out[vid, 0, 0])

    return main


simulate(centre(8, 1024), torch.randn(2, 8, 1024)).memory()

# %% [markdown]
# Four. A reduction needs somewhere to keep its partial results, so the adapter adds a scratch
# buffer as large as the tile, and it counts against UB like your own. Budget for it.
#
# A reduction is also where padding stops being harmless, since it mixes the padding into results
# that you keep. Zeros do nothing to a sum. For anything else, give the load a value of your own:
# `T.copy(x[0, 0], tile, pad_value=...)`. The router's first question, what each token's best score
# is, needs one.

# %% exercise="ub-row-max"

# %% [markdown]
# ## Nothing converts for you
#
# Granite's weights and activations are stored in bfloat16. In chapter 2 you stored narrow and
# calculated wide because it was more accurate.
#
# > **Predict.** What does this chip make of a sum that stays in bfloat16?


# %%
@tilelang.jit(out_idx=[-1], pass_configs=AUTO_SYNC)
def add_one(dtype):
    @T.prim_func
    def main(x: T.Tensor((2, 16), dtype), out: T.Tensor((2, 16), dtype)):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((16,), dtype)
            with T.Scope("V"):
                T.copy(x[vid, 0], tile)
                T.tile.add(tile, tile, 1.0)
                T.copy(tile, out[vid, 0])

    return main


simulate(add_one("bfloat16"), torch.ones(2, 16, dtype=torch.bfloat16))

# %% [markdown]
# It has no such instruction. Nor will a copy from GM convert on the way in: it moves bytes. A
# change of type is an instruction of its own, `T.tile.cast(result, source, mode, count)`, between
# two buffers in UB. `count` is the number of elements, in all rows together.
#
# Widening loses nothing, so its mode is `"CAST_NONE"`. To narrow, you must say how to round.
#
# > **Predict.** From 256 up, bfloat16 holds only even numbers. What does each mode do with 257, 259
# > and -257?


# %%
@tilelang.jit(out_idx=[-1], pass_configs=AUTO_SYNC)
def to_bfloat16(mode):
    @T.prim_func
    def main(x: T.Tensor((3,), "float32"), out: T.Tensor((3,), "bfloat16")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            wide = T.alloc_ub((16,), "float32")
            narrow = T.alloc_ub((16,), "bfloat16")
            with T.Scope("V"):
                if vid == 0:
                    T.copy(x[0], wide)
                    T.tile.cast(narrow, wide, mode, 16)
                    T.copy(narrow, out[0])

    return main


odd = torch.tensor([257.0, 259.0, -257.0])
for mode in ("CAST_RINT", "CAST_ROUND", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC"):
    print(f"{mode:10}", simulate(to_bfloat16(mode), odd).output.tolist())
print(f"{'PyTorch':10}", odd.bfloat16().tolist())

# %% [markdown]
# `CAST_RINT` is the one that PyTorch uses: the nearest value, with ties going up and down by turns.
# The others lean one way, and a lean adds up over a model's layers where noise would cancel.
#
# You now have every piece of RMSNorm, which opens each half of a Granite layer. On the GPU its last
# line was a single expression. Here, every operator in that expression is an instruction, and every
# value in between needs a buffer. List them on paper first, from these:
#
# | `T.tile.` | Takes, after the result |
# |---|---|
# | `add`, `sub`, `mul`, `div`, `max`, `min` | a tile, and then another tile or a number |
# | `sqrt`, `rsqrt`, `reciprocal`, `exp`, `ln`, `abs` | a tile |
# | `broadcast` | a column with `axis=1`, or a row with `axis=0` |

# %% exercise="ub-rmsnorm"

# %% [markdown]
# ## What it cost
#
# > **Predict.** Your kernel has about a dozen instructions, and most of them pass over a whole
# > tile. How many times the floor does it move through GM?

# %%
x, weight = torch.randn(64, 1024).bfloat16(), torch.ones(1024).bfloat16()
run = simulate(ub_rmsnorm_kernel(64, 1024, 8, 1e-6), x, weight)
display(run.traffic, run.memory())

# %% [markdown]
# Barely more than once: the excess is each core fetching the weights for itself. Passes over UB are
# not traffic. Fusion, which you had to arrange on the GPU, is simply how a kernel is written here,
# and its price is paid in UB: compare the size of the bfloat16 tile with all that it takes to
# normalise it.
#
# The traffic is at the floor, then. Is the time? Here is what one block did, from left to right.

# %%
run.timeline()

# %% [markdown]
# Each vector core has a row for loading, one for computing and one for storing, and only one of the
# three is ever busy.
#
# ## What to keep
#
# - A block has two vector cores. Split the work by `vid`, or it is done twice or not at all.
# - Copy in, compute in UB, copy out. Copies are clipped at a tensor's edge, and loads are padded.
# - Round a tile's width up to 32 bytes. Choose its height from the size of UB, scratch included.
# - Nothing is implicit. A broadcast or a cast is an instruction, and needs a buffer.
#
# **Next:** [11. Pipes](11-pipes.ipynb). Those three rows are separate machines. `AUTO_SYNC` has
# been keeping them out of each other's way, and you are about to switch it off.
