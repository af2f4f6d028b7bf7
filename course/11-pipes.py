# %% [markdown]
# # 11. Pipes
#
# Every kernel in the last chapter had `AUTO_SYNC` switched on. What was it doing for you?
#
# > **Predict.** Here are three lines, without it: load, double, store. What could go wrong with
# > three lines that are in the right order?

# %%
import torch
from IPython.display import display

from tilewise import ascend as tilelang
from tilewise import check, hint, simulate, solution
from tilewise.ascend import language as T


@tilelang.jit(out_idx=[-1])
def double():
    @T.prim_func
    def main(x: T.Tensor((2, 1024), "float32"), out: T.Tensor((2, 1024), "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((1024,), "float32")
            with T.Scope("V"):
                T.copy(x[vid, 0], tile)
                T.tile.mul(tile, tile, 2.0)
                T.copy(tile, out[vid, 0])

    return main


two_tokens = torch.randn(2, 1024)
simulate(double(), two_tokens)

# %% [markdown]
# They do not run in that order. They all start at once.
#
# A core is several machines, called **pipes**, each with a queue of its own. Your kernel runs on
# the scalar pipe, S, which does the loops and the addresses. When it reaches a copy or a tile
# instruction, it drops that in the right queue and goes straight on, like a waiter handing orders
# to a kitchen.
#
# | Pipe | Does |
# |---|---|
# | MTE2 | loads, from GM |
# | V | vector instructions, in UB |
# | MTE3 | stores, from UB to GM |
#
# MTE is for *memory transfer engine*. No pipe knows what the others are doing, so V doubles a tile
# that has not arrived. Two instructions that touch the same bytes, with at least one writing and
# nothing to order them, are a **hazard**: chapter 3's race, between pipes. On a chip, a hazard
# gives the right answer whenever the timing is lucky. The simulator reports it even then, since it
# looks at what your kernel guarantees and not at what happened.
#
# ## Flags
#
# A **flag** is one bit that runs from one pipe to another. It is used by two instructions, which
# take the same three arguments and go into *different* queues:
#
# ```text
# T.set_flag("mte2", "v", 0)     for MTE2: once all before this is done, raise the flag
# T.wait_flag("mte2", "v", 0)    for V: stop until the flag is up, then lower it
# ```
#
# The last argument is an id from 0 to 7, so that two pipes can have several flags between them.
# Neither line holds up S, or any third pipe. Follow the arrows from each set to its wait:


# %%
@tilelang.jit(out_idx=[-1])
def double():
    @T.prim_func
    def main(x: T.Tensor((2, 1024), "float32"), out: T.Tensor((2, 1024), "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((1024,), "float32")
            with T.Scope("V"):
                T.copy(x[vid, 0], tile)
                T.set_flag("mte2", "v", 0)

                T.wait_flag("mte2", "v", 0)
                T.tile.mul(tile, tile, 2.0)
                T.set_flag("v", "mte3", 0)

                T.wait_flag("v", "mte3", 0)
                T.copy(tile, out[vid, 0])

    return main


run = simulate(double(), two_tokens)
display(run, run.timeline())

# %% [markdown]
# Times in these pictures are modelled, from round numbers. Trust the order and the overlaps, and
# not the count of cycles.
#
# There are two more tools. A pipe *starts* its instructions in order, but may start one before the
# last has finished. So when one needs the result of another on the same pipe, put
# `T.pipe_barrier("v")` between them. Unlike chapter 6's barrier, it holds up only that pipe. And
# `T.barrier_all()` stops the core until every pipe is idle. It cures any hazard within a core, by
# giving up all that pipes are for. It is a good way to find out whether a bug is a missing flag,
# and the exercises here do not allow it.

# %% exercise="pipe-flags"

# %% [markdown]
# > **Go further.** The multiplication needs only `update`, which arrives first. With a second flag
# > it can run while `x` is still loading. Try it, and look for the difference here.

# %%
x, update = torch.randn(2, 8, 1024)
simulate(pipe_flags_kernel(8, 1024, 4, 0.22), x, update).timeline()

# %% [markdown]
# ## Flags that point backwards
#
# Real kernels loop, and use their buffers again. This one only copies, three tiles to a core, and
# each store duly waits for its load.
#
# > **Predict.** Is that enough? Think about what MTE2 does as soon as it has loaded the first tile.


# %%
@tilelang.jit(out_idx=[-1])
def relay():
    @T.prim_func
    def main(x: T.Tensor((2, 3, 1024), "float32"), out: T.Tensor((2, 3, 1024), "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((1024,), "float32")
            with T.Scope("V"):
                for step in T.serial(3):
                    T.copy(x[vid, step, 0], tile)
                    T.set_flag("mte2", "mte3", 0)

                    T.wait_flag("mte2", "mte3", 0)
                    T.copy(tile, out[vid, step, 0])

    return main


simulate(relay(), torch.randn(2, 3, 1024))

# %% [markdown]
# It loads the second, over the first, while that is still being stored. A reader must wait for the
# writer, and in a loop **the next writer must wait for the reader**. So a buffer needs a flag in
# each direction: one that says *full*, and one that says *free*.
#
# Flags have a bookkeeping of their own, too, and it must balance:
#
# | If there is | Then |
# |---|---|
# | a wait with no set | the pipe stops for ever: a **deadlock** |
# | a set with no wait | the flag stays up, and lets a wait in the next kernel through |
# | a second set before the wait | the bit is already up, and one of the two is lost |
#
# The author of the next kernel, which applies an expert's activation, knew about *free* flags. Run
# it as it is, and the cell after the check, before you repair it. A chip would just hang. The
# simulator shows what each pipe was waiting for.

# %% exercise="pipe-deadlock"

# %%
hidden = torch.randn(96, 512)
single = simulate(pipe_loop_kernel(96, 512, 8), hidden)
single if single.errors else single.timeline()

# %% [markdown]
# ## Two buffers
#
# Once repaired, the timeline is a staircase. The flags form a ring, MTE2 to V to MTE3 and back, and
# one permission travels round it. Three pipes take turns at one job.
#
# They can do little better while there is one place to put a tile. With two, MTE2 can fill one
# while the other is worked on. That is **double buffering**: chapter 7's pipeline with two stages,
# which this time you build by hand. Here the store takes a turn too, so work it out on paper again.
# Suppose that a load, the arithmetic and a store each take one tick.
#
# > **Predict.** With one buffer, six tiles take 18 ticks. How many with two? With three? With four?

# %%
for buffers in (1, 2, 3, 4):
    starts = []
    for tile in range(6):
        pipe_is_free = starts[-1] + 1 if starts else 0
        buffer_is_free = starts[tile - buffers] + 3 if tile >= buffers else 0
        starts.append(max(pipe_is_free, buffer_is_free))
    ticks = starts[-1] + 3
    print(f"{buffers} at a time: {ticks} ticks")
    for delay, pipe in enumerate(("MTE2", "V", "MTE3")):
        row = [starts.index(t - delay) if t - delay in starts else "." for t in range(ticks)]
        print(f"  {pipe:5}", *row)

# %% [markdown]
# Each digit is a tile. The second buffer brings most of the gain, and a fourth brings none: once
# the busiest pipe never rests, its work is a floor for the time. Buffers cost UB, and so smaller
# tiles, which is why two is the usual choice.
#
# The ends are not free either. Nothing overlaps the first load or the last store, so a few huge
# tiles lose to many middling ones. That is what the last chapter's table of tile sizes was showing.
#
# In code, the two buffers are one with a leading axis of 2, so that the loop can choose between
# them as it runs. `tile[stage, :, :]` then serves wherever `tile` did, colons and all.
#
# You will not have to write "load the next tile early". S runs ahead by itself and fills the
# queues, and each pipe goes as soon as its flags let it. All that you change is what a load has to
# wait for.

# %% exercise="pipe-double"

# %% [markdown]
# Your two kernels on the same input, to the same scale. They move the same bytes and do the same
# arithmetic.

# %%
simulate(pipe_double_kernel(96, 512, 8), hidden).timeline(one_buffer=single)

# %% [markdown]
# > **Go further.** MTE2 may still have gaps. In the ring, a load waits for a *store*, though all
# > that it needs is for V to have read the tile. Give `tile` and `result` a *free* flag each, from
# > the pipe that reads it to the pipe that writes it, and close the gaps.
#
# ## A longer chain
#
# Now the router's softmax. You know the mathematics from chapter 4, and the instructions from the
# last chapter's `centre`, with `T.tile.exp` and `T.tile.div`. Work as you would on a real chip: get
# the numbers right with auto-sync on, then take it off and order the pipes yourself. The check
# refuses auto-sync, so until then, compare what `simulate` gives with `torch.softmax`.

# %% exercise="pipe-softmax"

# %% [markdown]
# > **Predict.** With Granite's 32 experts, a tile of 8 tokens is only 1 KiB. Which pipe is busiest?

# %%
scores = torch.randn(256, 32)
short = simulate(pipe_softmax_kernel(256, 32, 8), scores)
short.timeline(tiles_of_128_rows=simulate(pipe_softmax_kernel(256, 32, 128), scores))

# %% [markdown]
# V, for once. With so little in a tile, its seven instructions cost mostly their starting up. Give
# a core sixteen times the rows, and it takes nowhere near sixteen times as long.
#
# ## The cube
#
# Most of a model's arithmetic is matrix products, and the third core of each block exists for
# those. It has no UB and no V. It has memories of its own, and a pipe for each step between them:
#
# ```text
#        MTE2        MTE1          M            FIX
#    GM ------> L1 ------> L0A --+
#                  ------> L0B --+--> L0C ------------> GM
# ```
#
# L1 is a waiting room. L0A and L0B hold the two operands, and the products add up in L0C, in
# float32. The unit of work is a **fractal**, a square of 16 by 16 in float16, so the sides of every
# tile are multiples of 16. Here is one product, with every step spelt out.
#
# > **Predict.** Four pipes work one after another. How many flags?


# %%
@tilelang.jit(out_idx=[-1])
def square(n):
    @T.prim_func
    def main(x: T.Tensor((n, n), "float16"), out: T.Tensor((n, n), "float32")):
        with T.Kernel(1, is_npu=True):
            staged = T.alloc_L1((n, n), "float16")
            left = T.alloc_L0A((n, n), "float16")
            right = T.alloc_L0B((n, n), "float16")
            product = T.alloc_L0C((n, n), "float32")
            with T.Scope("C"):
                T.copy(x, staged)
                T.set_flag("mte2", "mte1", 0)

                T.wait_flag("mte2", "mte1", 0)
                T.copy(staged, left)
                T.copy(staged, right)
                T.set_flag("mte1", "m", 0)

                T.wait_flag("mte1", "m", 0)
                T.mma(left, right, product, init=True)
                T.set_flag("m", "fix", 0)

                T.wait_flag("m", "fix", 0)
                T.copy(product, out)

    return main


matrix = torch.randn(64, 64).half()
run = simulate(square(64), matrix)
print(f"largest error: {(run.output - matrix.float() @ matrix.float()).abs().max():.1e}")
run.timeline()

# %% [markdown]
# Three, and the same pattern as before. Look how short the product is beside the copies: feeding
# the cube is the whole problem. `init=True` makes the product *replace* what is in L0C. Without it
# the product is added, which is how a long sum is built from tiles.
#
# > **Try.** Run `square(24)` on a matrix of that size. Then change `"C"` to `"V"`.
#
# You will seldom write those steps out. `T.gemm_v0(a, b, c, init=...)` takes two tiles in L1
# through L0A and L0B and into `c`, and has the flags inside it: it waits for earlier loads, and
# later loads and stores wait for it. So the next kernel, one of an expert's projections, needs none
# of yours. It differs from chapter 7's product in two ways: the numbers are float16, and the
# weights are stored `K` by `N`, so nothing is transposed.
#
# A launch has only one axis here. To cover a matrix, number its tiles row by row, and get the row
# and the column back from `cid` with `//` and `%`.

# %% exercise="cube-matmul"

# %% [markdown]
# > **Predict.** Here 128 tokens go through one of Granite's projections, from 1,024 numbers to 512.
# > If you double `BLOCK`, what happens to the bytes that are read?

# %%
x, w = torch.randn(128, 1024).half(), torch.randn(1024, 512).half() / 32
for block in (32, 64, 128):
    run = simulate(cube_matmul_kernel(128, 512, 1024, block, 128), x, w)
    print(f"BLOCK = {block:3}: {run.traffic.bytes_read:9,} bytes read")
run.memory("L0C")

# %% [markdown]
# They halve. Each tile that is loaded serves twice as many results, just as on a GPU, and what
# stops you is the room in L0C and the other three memories.
#
# ## From one core to another
#
# An expert's projection is followed by its activation. The cube core cannot take an `exp`, and on
# the 910B there is no path from L0C to UB. The product has to go out to GM, and a vector core has
# to fetch it from there.
#
# A kernel may have both sections. Do not be misled by one standing above the other: they run at the
# same time, on different cores, and no flag or barrier that you have met reaches across. For that
# there are **cross-core flags**:
#
# ```text
# T.set_cross_flag("mte3", 0)    once that pipe has done all before this, signal the other side
# T.wait_cross_flag(0)           stop this whole core until the other side has signalled
# ```
#
# A set by the cube core releases both vector cores. A wait by the cube core needs a set from both.
#
# > **Repair.** Here the work goes the other way. The vector cores cast a matrix to float16, half
# > each, and the cube core squares it. There is a cross-core flag, and yet there is a race. One
# > word is wrong.


# %%
@tilelang.jit(out_idx=[-1], workspace_idx=[1])
def cast_and_square():
    @T.prim_func
    def main(
        x: T.Tensor((32, 32), "float32"),
        between: T.Tensor((32, 32), "float16"),  # scratch in GM, which Ascend calls a workspace
        out: T.Tensor((32, 32), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (_, vid):
            wide = T.alloc_ub((16, 32), "float32")
            narrow = T.alloc_ub((16, 32), "float16")
            staged = T.alloc_L1((32, 32), "float16")
            product = T.alloc_L0C((32, 32), "float32")
            with T.Scope("V"):
                T.copy(x[16 * vid, 0], wide)
                T.barrier_all()
                T.tile.cast(narrow, wide, "CAST_RINT", 16 * 32)
                T.barrier_all()
                T.copy(narrow, between[16 * vid, 0])
                T.set_cross_flag("v", 0)
            with T.Scope("C"):
                T.wait_cross_flag(0)
                T.copy(between, staged)
                T.gemm_v0(staged, staged, product, init=True)
                T.copy(product, out)

    return main


run = simulate(cast_and_square(), torch.randn(32, 32))
display(run, run.timeline())

# %% [markdown]
# A set vouches only for the pipe whose queue it is in. This one says that the cast is done, when
# the cube core needs to hear that the *store* is. Put the flag behind the instruction that the
# other side depends on.

# %% exercise="cube-to-vector"

# %% [markdown]
# ## What it cost
#
# > **Predict.** Fusing an activation into a GPU's matmul saves a write and a read of the product.
# > What has fusing saved here?

# %%
alone = simulate(cube_matmul_kernel(128, 512, 1024, 128, 128), x, w)
fused = simulate(cube_silu_kernel(128, 512, 1024, 128, 128), x, w)
if not (alone.errors or fused.errors):
    print(f"the product has {alone.output.nbytes:,} bytes")
    print(f"silu adds {fused.traffic.global_bytes - alone.traffic.global_bytes:,} bytes of traffic")
fused.timeline()

# %% [markdown]
# It has saved no traffic at all: the product is read back and written again, as it would be by a
# second kernel. What it saves is a launch, and what it offers is overlap. The vector cores above
# are idle until the cube core has finished. Give a block several tiles, and they could work on one
# while the cube makes the next. It is double buffering again, with cores for pipes.
#
# ## What to keep
#
# - The order of your lines is only the order in which queues are filled.
# - Between pipes, a flag. Within a pipe, a barrier. Between cores, a cross-core flag, set on the
#   pipe that does the work.
# - A buffer in a loop needs *full* and *free*. Set *free* before the loop, and take it down after.
# - Two buffers let the pipes overlap. The floor is then the busiest pipe.
#
# **Next:** [12. Threads again](12-simt.ipynb). The rules that you have followed are mechanical, so
# a compiler can follow them. On the next chip, TileLang's own does, and you can read the flags that
# it writes.
