# %% [markdown]
# # 6. Threads and warps
#
# Your gate is right, and it moves no more bytes than the floor. Another kernel can be just as
# right, move just as few, and finish well before it. Where does the time go?
#
# Until now you have thought in tiles, and left the threads to the compiler. In this chapter you
# take them over, and by the end you will have rebuilt the gate one warp at a time. There is enough
# here for two sittings: first the tools, and then the clock. Only the timing needs a GPU.
#
# > **Predict.** One warp halves 256 numbers, and each thread takes a tidy run of eight. Every byte
# > is read once. The warp's first request loads 32 float32s, which would fit in 4 sectors. How many
# > sectors does it touch?

# %%
import statistics
import time
from functools import partial

import tilelang
import tilelang.language as T
import torch

from tilewise import check, hint, progress, simulate, solution


@tilelang.jit
def halve_in_runs(x, THREADS: int, RUN: int):
    x: T.Tensor((THREADS * RUN,), T.float32)
    out = T.empty((THREADS * RUN,), T.float32)

    with T.Kernel(1, threads=THREADS):
        thread = T.get_thread_binding()  # this thread's number within its block
        for step in T.serial(RUN):
            i = thread * RUN + step
            out[i] = x[i] / 2

    return out


simulate(halve_in_runs, torch.ones(256), 32, 8).traffic

# %% [markdown]
# Thirty-two, eight times as many as it needs.
#
# There is no `T.Parallel` here. *Every thread runs the whole body*, and `T.get_thread_binding()` is
# all that tells them apart, just as `block` tells the blocks apart. That is how a GPU really works,
# and `T.Parallel` was only ever a way to have the index worked out for you.
#
# To see what went wrong, shrink it to four threads with runs of three:

# %%
simulate(halve_in_runs, torch.ones(12), 4, 3).touches("x", by="thread")

# %% [markdown]
# On a CPU this would be the right way to share a loop, since each core streams through its own
# part. But a request is not one thread's run. It is **one step of the whole warp**. In the first
# step these threads load elements 0, 3, 6 and 9, and with runs of eight each is in a sector of its
# own. A cache may save the later steps a trip to memory, but it must still serve every sector of
# every request.
#
# So freeze time, and look across the threads. That habit is most of this chapter.
#
# Here is chapter 2's addition again, with the dealing left to you. `T.Parallel` would pass the
# check, and teach you nothing.

# %% exercise="coalesce"

# %% [markdown]
# With four threads and three steps, the threads should now take turns, like players at a card
# table.

# %%
simulate(coalesced_add_kernel, torch.ones(24), torch.ones(24), 4, 3).touches("out", by="thread")

# %% [markdown]
# ## Reading the generated CUDA
#
# How does the compiler deal? You need not guess. You will not have to *write* CUDA in this course,
# but reading it is the quickest way to learn what a line costs.
#
# > **Predict.** 128 threads share a loop of 1,024 steps. How many loads does each thread make?


# %%
def print_cuda(run):
    """The kernel itself, without its headers, and with fewer casts."""
    code = run.cuda[run.cuda.rfind('extern "C"') :]
    for name in ("threadIdx.x", "blockIdx.x"):
        code = code.replace(f"((int){name})", name)
    print(code.strip() or "There is no CUDA to show.")


@tilelang.jit
def pass_along(x):
    x: T.Tensor((1024,), T.float32)
    out = T.empty((1024,), T.float32)
    with T.Kernel(1, threads=128):
        for i in T.Parallel(1024):
            out[i] = x[i]
    return out


print_cuda(simulate(pass_along, torch.ones(1024)))

# %% [markdown]
# Two, not eight. A `float4` is four neighbouring floats, moved by one instruction. So the compiler
# does give each thread a run, and loses nothing by it, because the whole run is in one request.
#
# | Look for | It means |
# |---|---|
# | `threadIdx.x`, `blockIdx.x` | `T.get_thread_binding()`, and the block's number |
# | `>> 5`, `& 31` | `// 32` and `% 32` |
# | `float4`, `uint4` | a **vector** load or store: 16 bytes a thread |
# | `#pragma unroll` | the loop will be written out in full, with no counter |
# | `condval`, or an `if` that you did not write | a guard |
# | `float tile[8]` | this thread's share of a fragment |
# | `__shared__`, `__syncthreads()` | shared memory, and a barrier (explained below) |
#
# Start with the index of each load, and ask what multiplies `threadIdx.x`. It should be the number
# of elements that the load moves: 4 for a `float4`, and otherwise 1.
#
# The compiler can get this wrong. It may deal runs of four, and then find that it cannot use a
# vector after all, which leaves you with `halve_in_runs`. To overrule it, write
# `T.Parallel(1024, coalesced_width=1)`. Try that above, and see what changes.
#
# ## Banks
#
# Some jobs cannot be coalesced by dealing alone. In a **transpose**, `out[j, i] = src[i, j]`, a
# warp that reads along a row must write down a column. The way out is to turn the corner on the
# chip: read rows of `src` into a shared tile, and write that tile's *columns* as rows of `out`.
#
# Shared memory has no sectors, but it has a rule of its own. It is built as 32 **banks**, and its
# four-byte words are dealt to them in turn: word `w` is in bank `w % 32`. A bank serves one word at
# a time. When threads of a warp want different words from one bank they queue, and each extra turn
# is a **bank conflict**.
#
# A thread's number within its warp, from 0 to 31, is called its **lane**.
#
# > **Predict.** Each lane reads word `lane * STRIDE`. How many turns does the warp need when the
# > stride is 1? And when it is 2, 3, 32 or 0?


# %%
@tilelang.jit
def every_nth(x, STRIDE: int):
    x: T.Tensor((2048,), T.float32)
    out = T.empty((32,), T.float32)
    with T.Kernel(1, threads=32):
        lane = T.get_thread_binding()
        words = T.alloc_shared((2048,), T.float32)
        T.copy(x, words)
        out[lane] = words[lane * STRIDE]
    return out


print("stride  turns  banks of the first 12 lanes")
for stride in (1, 2, 3, 8, 32, 0):
    last_line = simulate(every_nth, torch.ones(2048), stride).traffic.lines[-1]
    banks = "".join(f"{lane * stride % 32:3}" for lane in range(12))
    print(f"{stride:6} {1 + last_line.bank_conflicts:6} {banks}")

# %% [markdown]
# A stride of 2 uses only the even banks, so it takes two turns. A stride of 3 takes *one*: the
# lanes wrap round and land in the gaps, as they do for any odd stride. A stride of 0 is free too,
# since lanes that want the very same word are served together.
#
# The worst is 32, with the whole warp queueing at bank 0. And that is just the stride of a column
# in a tile 32 wide. Nothing says that a tile must be allocated exactly as wide as its data.
#
# This is the first exercise with **speed points**. On a GPU, `check` times your kernel against the
# model answer. Without one those points are ungraded, which is not the same as lost, and the budget
# still tells you whether you have the idea.

# %% exercise="transpose"

# %% [markdown]
# You want no sector marked *unused*, and no conflicts. Sixteen sectors a request may be good, from
# vectors, or bad, from runs of four that were loaded one at a time: that mark tells them apart.
# Then make the tile exactly as wide as its data again, and see what the table says.

# %%
simulate(transpose_kernel, torch.ones(128, 128)).traffic

# %% [markdown]
# ## Barriers
#
# In your transpose, a thread reads words that a different warp wrote. Warps do not keep in step:
# one may be many lines ahead while another waits for memory. So why did it work? Here is the same
# situation in miniature.


# %%
@tilelang.jit
def mirror(x):
    x: T.Tensor((64,), T.int32)
    out = T.empty((64,), T.int32)
    with T.Kernel(1, threads=64):
        thread = T.get_thread_binding()
        tile = T.alloc_shared((64,), T.int32)
        tile[thread] = x[thread]
        out[thread] = tile[63 - thread]
    return out


print_cuda(simulate(mirror, torch.arange(64, dtype=torch.int32)))

# %% [markdown]
# The compiler saw the danger, and put in `__syncthreads()`. That is a **barrier**: no thread of the
# block goes past it until all have arrived. You can write one yourself, as `T.sync_threads()`.
#
# - **Every thread must reach it.** Under a condition that only some threads meet, it may hang.
# - **It holds one block.** Blocks wait for each other only when the kernel ends.
# - **The compiler puts barriers between statements, never inside one.**
#
# The last of those leaves room for a race, and the next kernel has one. It computes **running
# totals**. If four experts were chosen by 3, 0, 2 and 4 tokens, the totals 3, 3, 5 and 9 say where
# each expert's tokens end when all are laid side by side, which chapter 9 will need.
#
# Like a reduction, it works in rounds. Each thread adds the total that lies 1 place to its left,
# then 2 places, then 4:
#
# ```text
# counts      3   0   2   4   1   1   0   5
# reach 1     3   3   2   6   5   2   1   5     each covers 2 counts
# reach 2     3   3   5   9   7   8   6   7     each covers 4
# reach 4     3   3   5   9  10  11  11  16     each covers all 8
# ```
#
# Each row of that table must be made from the row above, and from nothing else.
#
# A thread can keep a number of its own in a register. You will want one from here on:
#
# | You write | You get |
# |---|---|
# | `v = x[i] + 1` | a name for the value as it is now, which a loop or `if` cannot change |
# | `v = T.alloc_var(T.int32, init=0)` | a **variable**: `v = ...` and `v += ...` run on the GPU |
# | `v = T.alloc_local((8,), T.int32)` | a **local array**: eight such variables |
#
# > **Predict.** The cell below already has a barrier after every round. Which two threads race all
# > the same? To find out, run it as it is, and then the `simulate` cell that follows the check.

# %% exercise="race-repair"

# %%
run = simulate(running_total_kernel, torch.ones(1, 64, dtype=torch.int32))
print(run.output)
run

# %% [markdown]
# Notice that the totals were right even before your repair. The simulator ran the warps in one
# possible order, and it was a lucky one. A GPU can be lucky for months. That is why the simulator
# asks whether anything *forces* the order, and why a race fails the check whatever the values.
#
# ## Shuffles
#
# Within one warp there is a shorter way to pass a number, with no shared memory and no barrier: the
# shuffle that chapter 5 mentioned. Every lane offers a value, and names the lane whose offer it
# wants.
#
# > **Predict.** Each lane offers its own number. What does lane 5 get from each of these four?
# > (`^` flips the bits that are set in its second operand, and 5 is `101` in binary.)


# %%
@tilelang.jit
def shuffles(x):
    x: T.Tensor((32,), T.int32)
    out = T.empty((4, 32), T.int32)
    with T.Kernel(1, threads=32):
        lane = T.get_thread_binding()
        mine = x[lane]
        out[0, lane] = T.shfl_sync(mine, 3)  # from lane 3
        out[1, lane] = T.shfl_down(mine, 2)  # from lane + 2
        out[2, lane] = T.shfl_up(mine, 2)  # from lane - 2
        out[3, lane] = T.shfl_xor(mine, 4)  # from lane ^ 4
    return out


lanes = torch.arange(32, dtype=torch.int32)
got = [lanes, *simulate(shuffles, lanes).output]
for name, values in zip(["lane", "sync 3", "down 2", "up 2", "xor 4"], got, strict=True):
    print(f"{name:7}", "".join(f"{value:3}" for value in values.tolist()))

# %% [markdown]
# At the ends of `down` and `up`, a lane with nobody to ask gets its own value back. `xor` has no
# ends: it pairs the lanes off, and partners swap. If both partners add what they get, both have the
# pair's sum. Then the pairs can pair off. With four lanes:
#
# ```text
# lane        0       1       2       3
# start       a       b       c       d
# xor 1      a+b     a+b     c+d     c+d
# xor 2    a+b+c+d a+b+c+d a+b+c+d a+b+c+d
# ```
#
# This is chapter 3's tree with every lane doing the work, and it is called a **butterfly**. It is
# why every thread has its own copy of a reduction's result.
#
# A shuffle has a barrier's rule, on a smaller scale: **all 32 lanes must reach it**. A lane with no
# data stays in, and offers something harmless. A whole warp may skip it, though. In a block of
# several warps, a thread is lane `thread % 32` of warp `thread // 32`.
#
# For a few rounds like these, use `T.unroll(n)`. It is `T.serial(n)` with the steps written out one
# after another, so that the GPU has no counting to do. In your Python the counter `k` is still a
# placeholder, which has no `**`: write a power of two as `1 << k`.

# %% exercise="warp-sum"

# %% [markdown]
# Look through your kernel's CUDA for `__shared__` and `__syncthreads`. There should be neither: no
# warp ever waits for another.

# %%
print_cuda(simulate(warp_sum_kernel, torch.ones(8, 1024), 4))

# %% [markdown]
# From now on you may use the ready-made butterflies: `T.warp_reduce_sum(value)` gives every lane
# the warp's sum, and `T.warp_reduce_max` and `T.warp_reduce_min` do likewise.
#
# That completes the tools, and it is a good place for a break.
#
# ## How to time honestly
#
# > **Predict.** A friend times the addition of two vectors of 100 million float32s on an H100, and
# > reports 10 microseconds. Should you be impressed?

# %%
BANDWIDTH = 3.35e12  # bytes a second, as in chapter 1
print(f"the floor takes {3 * 4 * 100e6 / BANDWIDTH * 1e6:.0f} microseconds")

# %% [markdown]
# No: a time that beats the floor is a fault in the stopwatch. There are several to choose from.
#
# | The trap | The cure |
# |---|---|
# | A launch only joins a queue, and Python carries on. | Use **events**, which the GPU stamps. |
# | The first call compiles. | Call it once before you time it. |
# | The last run left the data in the GPU's **L2 cache**. | Read something larger between runs. |
# | Clocks drift, and other programs intrude. | Take a median, with rivals taking turns. |
# | The quickest kernel is one that skips the work. | Check the outputs of the timed runs. |
#
# The cache is the subtle one. A model runs other layers between two calls of one kernel, so its
# weights are seldom still there. The next cell times one addition in three ways. **It needs an
# NVIDIA GPU**, and without one it only says so.


# %%
def by_python(launch):
    start = time.perf_counter()
    launch()
    seconds = time.perf_counter() - start
    torch.cuda.synchronize()
    return 1e6 * seconds


def by_events(launch, *, cold):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    ballast.max()  # empties the cache, and keeps the GPU busy while Python queues the rest
    if not cold:
        launch()
    start.record()
    launch()
    end.record()
    end.synchronize()
    return 1000 * start.elapsed_time(end)


if torch.cuda.is_available():
    ballast = torch.zeros(2**27, device="cuda")
    a, b, c = torch.randn(3, 2**21, device="cuda")
    add = partial(torch.add, a, b, out=c)
    add()
    print(torch.cuda.get_device_name())
    for name, stopwatch in {
        "Python's clock": by_python,
        "events, warm cache": partial(by_events, cold=False),
        "events, cold cache": partial(by_events, cold=True),
    }.items():
        microseconds = statistics.median(stopwatch(add) for _ in range(21))
        print(f"{name}: {microseconds:.1f} µs, or {3 * c.nbytes / microseconds / 1e6:.2f} TB/s")
else:
    print("There is no NVIDIA GPU here, so nothing was timed.")

# %% [markdown]
# If you have a GPU, make the vectors 16 times as long. Python's clock should hardly notice, and the
# warm cache should lose its advantage, since the data no longer fits.
#
# `check` applies all five cures, and draws new inputs for every round. Your mark comes from the
# ratio of your time to the model answer's, on the same GPU in the same run.
#
# ## Keeping memory busy
#
# A GPU is made of **multiprocessors**, and each block runs on one of them. A load from global
# memory takes a long time, and a multiprocessor fills the wait by running its other warps. To reach
# the full bandwidth it needs many loads under way at once, from many warps or from many loads in
# each. But its warps share one set of registers.
#
# An H100's multiprocessor has
# [65,536 registers, and room for 64 warps in 32 blocks](https://modal.com/gpu-glossary/perf/occupancy).
#
# > **Predict.** A block holds a row of 4,096 floats in its registers. What goes wrong if it has
# > very few threads? And if it has very many?

# %%
OTHER_REGISTERS = 24  # a guess at what a thread needs for addresses and sums

print("threads  values each  a multiprocessor holds")
for threads in (16, 32, 128, 256, 1024):
    values = 4096 // threads
    registers = values + OTHER_REGISTERS
    rows = min(65536 // (registers * threads), 64 * 32 // threads, 32)
    held = f"{rows} rows, in {rows * threads // 32} warps" if registers <= 255 else "(it spills)"
    print(f"{threads:7} {values:12}  {held}")

# %% [markdown]
# A thread can have at most 255 registers. Beyond that the compiler **spills** values to memory,
# without a word, and even short of it there are few warps to switch between. At the other end,
# 1,024 threads leave room for just two rows. While those are busy with their reductions, nobody is
# loading anything. The best size lies between, and only the clock can say exactly where.
#
# The arithmetic matters less, but two savings are easy. Work out `1 / total` once and multiply,
# since a division takes several instructions. And
# `@tilelang.jit(pass_configs={"tl.enable_fast_math": True})` lets `T.exp` use the GPU's quick
# approximation, which the check's tolerance allows.
#
# Not every fast kernel needs thread indices. For this one, fragments are enough.

# %% exercise="fast-softmax"

# %% [markdown]
# At the timed width you want one read, one write, and the sign of `float4`: 16 sectors a request,
# with none unused.

# %%
wide = torch.randn(4, 4096)
simulate(partial(fast_softmax_kernel, 4096), wide, torch.empty_like(wide)).traffic

# %% [markdown]
# ## When bytes are not the limit
#
# Now the gate. Granite has 32 experts, but larger models have hundreds, so we will time the best 8
# of 256. Give each token a warp, and each lane holds 8 scores. Use a few warps to a block: with
# only one, the limit of 32 blocks would leave half of the 64 places for warps empty.
#
# Here the rounds take longer than the loads, so the thing to count is *instructions*. One of
# chapter 5's rounds looks at all 8 of a lane's scores, runs two butterflies, and looks at all 8
# again to strike one out. Eight such rounds hold the 80 shuffles that you counted there. Three
# ideas make that cheaper. The plain kernel earns the points for correctness, so you may write it
# first, and come back for these.
#
# ### 1. Compare integers
#
# Since the A100, NVIDIA's GPUs can find a warp's maximum in a single instruction, in place of five
# shuffles. On an H100 it takes only integers. `T.reinterpret(score, T.int32)` gives a float's bits
# as an integer, at no cost.
#
# > **Predict.** These floats are in order. Are their bits?

# %%
floats = torch.tensor([-torch.inf, -2.0, -1.0, -0.0, 0.0, 1.0, 2.0])
print(" float         bits  sign        size")
for value, bits in zip(floats.tolist(), floats.view(torch.int32).tolist(), strict=True):
    print(f"{value:6} {bits:12} {int(bits < 0):5} {bits & 0x7FFFFFFF:11}")

# %% [markdown]
# Half of them. A float is a sign bit and then a size, and sizes sort properly, so the positive
# floats are in order and the negative ones are backwards. You need a **key**: an integer that sorts
# as the float does. Make one from the last two columns, and see that both zeros get the same key.
# (In a kernel, the sign bit alone is `-(2**31)`. Written as `0x80000000`, it is too large for an
# int32.)
#
# The instruction has no name in TileLang, so you call CUDA's. Its companion is the **ballot**,
# which asks every lane a question, and gives them all the 32 answers as the bits of one integer.


# %%
@tilelang.jit
def show_of_hands(keys):
    keys: T.Tensor((32,), T.int32)
    out = T.empty((1,), T.int64)
    with T.Kernel(1, threads=32):
        lane = T.get_thread_binding()
        every_lane = T.uint32(0xFFFFFFFF)
        top = T.call_extern(T.int32, "__reduce_max_sync", every_lane, keys[lane])
        hands = T.ballot(keys[lane] == top)
        if lane == 0:
            out[0] = T.cast(hands, T.int64)
    return out


hands = simulate(show_of_hands, lanes % 10).output.item()
print(f"{hands:032b}   (lane 0 is on the right)")

# %% [markdown]
# Lanes 9, 19 and 29 tie. Each of them can see from `hands` whether a lower lane has its hand up, so
# they settle the tie with no auction. `T.ballot` gives a uint64, so first cast it to the uint32
# that a warp needs. Then these will read it:
#
# | You write | You get | If `hands` is `10100`, and `lane` is 4 |
# |---|---|---|
# | `(T.uint32(1) << lane) - 1` | a one for every lane below this | `01111` |
# | `(hands - 1) & ~hands` | a one for every lane below the first hand | `00011` |
# | `T.popcount(hands)` | the number of ones | 2 |
#
# For the lowest *lane* to mean the lowest *expert*, a lane must own a run of neighbours. Where the
# run is a multiple of four long, a `T.vectorized` loop asks for a `float4`:
#
# ```python
# for i in T.vectorized(4):  # one thread, and one instruction
#     mine[i] = x[start + i]  # `start` must be a multiple of 4
# ```
#
# A run of 8 takes two of those, and each request uses half of every sector. That bends this
# chapter's first rule, for the sake of cheaper rounds.
#
# ### 2. Sort once
#
# A round changes one lane out of 32, yet every lane searches its scores again. If each kept its own
# in order, its best would always be at the front.
#
# But registers have no addresses. A local array stays in them only while every index is known to
# the compiler, as it is in a `T.unroll` loop. Index it with *data*, and the whole array may move to
# memory. So we need a sort whose comparisons are fixed in advance: a **sorting network**.


# %%
@T.macro  # a piece of kernel, pasted in wherever it is called
def larger_first(values, i, j):
    larger = T.max(values[i], values[j])
    values[j] = T.min(values[i], values[j])
    values[i] = larger


def apply_network(values, pairs):  # plain Python, so this loop runs while tracing
    for i, j in pairs:
        larger_first(values, i, j)


@tilelang.jit
def sort_threes(x):
    x: T.Tensor((4, 3), T.int32)
    out = T.empty((4, 3), T.int32)
    with T.Kernel(1, threads=4):
        thread = T.get_thread_binding()
        mine = T.alloc_local((3,), T.int32)
        for i in T.unroll(3):
            mine[i] = x[thread, i]
        apply_network(mine, [(0, 1), (1, 2), (0, 1)])
        for i in T.unroll(3):
            out[thread, i] = mine[i]
    return out


threes = torch.tensor([[1, 2, 3], [2, 3, 1], [3, 1, 2], [5, 7, 5]], dtype=torch.int32)
simulate(sort_threes, threes).output

# %% [markdown]
# There is no `if` in it, and that matters too. A warp has one instruction at a time for all its
# lanes, so when they disagree at an `if`, it runs both branches in turn. For a cheap choice between
# two values, `T.Select(condition, a, b)` works out both and keeps one.
#
# That network is a bubble sort, which needs 28 comparisons for 8 values. Batcher's odd-even merge
# sort is a better one to look up, and a few lines of Python will list its pairs for any size.
#
# ### 3. Carry less
#
# A comparison above costs two instructions. If each key drags its index along, it costs a test and
# four choices, or more with ties. Yet of 256 indices, only 8 are ever wanted. Every lane hears each
# round's top key and ballot, so lane `k` can remember those of round `k`. Afterwards, 8 lanes can
# work out one index each, all at once. The ballot says which lane had the winner. Loading that
# lane's run again, and looking for the score, says where in the run it was.
#
# Two things to watch. A run may hold the same score twice, and win with both, so the second time
# must find the second match. And `T.popcount` gives an unsigned number: cast it to int32 before it
# goes into an index, or the compiler gives up the `float4`.
#
# This is the hardest speed exercise so far. Take the ideas one at a time, and check after each.

# %% exercise="warp-topk"

# %% [markdown]
# Find the loop over rounds in your kernel. Whatever is in it runs 8 times, and a loop inside that
# multiplies again. Could any of it be done once, before the rounds or after them?

# %%
scores = torch.randn(4, 256, generator=torch.Generator().manual_seed(0))
topk_idx = torch.empty(4, 8, dtype=torch.int64)
print_cuda(simulate(partial(warp_topk_kernel, 256, 8), scores, topk_idx))

# %% [markdown]
# ## The whole gate
#
# In chapter 5, the weights took a tile of 32 slots and two more reductions. Think of those slots as
# lanes, and most of the work has gone: one of the reductions looks for a maximum that you already
# know, since the winners come best first.
#
# Masked experts return as well, and with them the trouble that -inf meant both *masked* and
# *taken*. Every float was spoken for then. Is every key?

# %% exercise="fast-gate"

# %% [markdown]
# ## What it cost
#
# > **Predict.** A token brings 256 scores, and leaves with 8 indices and 8 weights. How long does
# > the floor take for 65,536 tokens?

# %%
floor = 65536 * (256 * 4 + 8 * 8 + 8 * 4)
print(f"{floor / 1e6:.0f} MB, or {floor / BANDWIDTH * 1e6:.0f} microseconds on an H100")

weights = torch.empty(4, 8)
simulate(partial(fast_gate_kernel, 256, 8), scores, topk_idx, weights).traffic

# %% [markdown]
# If you took the third idea, the table shows *more* bytes than chapter 5's gate moved, because the
# winners' scores are loaded twice. The second load finds them in the cache, and saves many
# instructions, which is why these two exercises have no budget. A count is a model of the cost.
# When it and an honest clock disagree, believe the clock. `docs/benchmarks.md` has the measured
# times of the model answers, beside PyTorch's.
#
# When a kernel is slower than its floor, ask these in order:
#
# | Question | Where to look | The usual cure |
# |---|---|---|
# | Does it move extra bytes? | `.traffic`, against the floor | fuse, and keep data on the chip |
# | Does it waste sectors? | sectors a request | neighbouring lanes, neighbouring addresses |
# | Do lanes queue at a bank? | bank conflicts | an odd stride |
# | Are enough loads under way? | values for each thread | vectors, and another block size |
# | Do warps wait for each other? | `__syncthreads` in `.cuda` | a warp for each row, and shuffles |
# | Are there too many instructions? | the innermost loop in `.cuda` | move work out of it |

# %%
progress()

# %% [markdown]
# **Next:** [7. Matrix products](07-matrix-products.ipynb). Every kernel so far has had little to do
# with each number. An expert's weights are used by every token that it gets, so there the
# multiplications themselves can set the limit.
