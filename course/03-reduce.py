# %% [markdown]
# # 3. Reduce
#
# Until now each thread has had its own element of the output, and has never needed to know that the
# others exist. But Granite scales every token by its overall size, and that one number depends on
# all 1,024 of the token's values. Turning many values into one is a **reduction**. How do threads
# work on a single result together?
#
# > **Predict.** Eight threads each add one of the numbers 1 to 8 to a total in shared memory, where
# > all of them can reach it. What is the total afterwards?

# %%
import tilelang
import tilelang.language as T
import torch

from tilewise import check, hint, simulate, solution


@tilelang.jit
def all_at_once(x):
    x: T.Tensor((8,), T.float32)
    out = T.empty((1,), T.float32)
    with T.Kernel(1, threads=8):
        total = T.alloc_shared((1,), T.float32)
        T.clear(total)  # set every element to 0
        for j in T.Parallel(8):
            total[0] += x[j]
        T.copy(total, out)
    return out


x = torch.arange(1.0, 9.0)
run = simulate(all_at_once, x)
print(run.output)
run

# %% [markdown]
# Not 36. `+=` is three steps: read, add, write. All eight threads read 0, each adds its own number,
# and each writes over the others. One write survives, and nothing says which. A result that depends
# on who gets there first is a **race**. A GPU does not report it, and may even give the right
# answer on the day you test.
#
# ## A tree instead of a queue
#
# The threads could take turns, but then seven would always be waiting. Better to pair them up, so
# that no two additions in a round touch the same number:
#
# ```text
# start      1   2   3   4   5   6   7   8
#             \ /     \ /     \ /     \ /
# round 1      3       7      11      15
#               \_____/         \_____/
# round 2         10              26
#                   \_____________/
# round 3                 36
# ```
#
# Each round halves what is left, so a token's 1,024 values need only 10 rounds. `T.reduce_sum`
# builds the tree for you.


# %%
@tilelang.jit
def as_a_tree(x):
    x: T.Tensor((8,), T.float32)
    out = T.empty((1,), T.float32)
    with T.Kernel(1, threads=8):
        tile = T.alloc_fragment((8,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.copy(x, tile)
        T.reduce_sum(tile, total, dim=0)
        T.copy(total, out)
    return out


simulate(as_a_tree, x).output

# %% [markdown]
# It is not called the way `torch.sum` is:
#
# - **The source comes first** and the result second, as in `T.copy`.
# - **It returns nothing.** You allocate the result, and it writes there.
# - **`dim` is the axis that disappears.** A `(4, 8)` tile gives `(8,)` with `dim=0`, and `(4,)`
#   with `dim=1`.
# - **The whole block calls it together**, so it never goes inside `T.Parallel`.
#
# `T.reduce_max` and `T.reduce_min` work in the same way.
#
# ## Who holds the total?
#
# Perhaps shared memory was the whole trouble. A fragment lives in registers, which are private, so
# no thread can write over another's.
#
# > **Predict.** This kernel sums four rows of eight ones, with `+=` into a fragment. Does it get 8?


# %%
@tilelang.jit
def in_private(x):
    x: T.Tensor((4, 8), T.float32)
    out = T.empty((4,), T.float32)
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((4, 8), T.float32)
        total = T.alloc_fragment((4,), T.float32)
        T.copy(x, tile)
        T.clear(total)
        for i, j in T.Parallel(4, 8):
            total[i] += tile[i, j]
        T.copy(total, out)
    return out


run = simulate(in_private, torch.ones(4, 8))
print(run.output)
run.touches("tile", "total", by="thread")

# %% [markdown]
# It gets 1. Every element of a fragment has an **owner**, the thread in whose registers it sits.
# Row 0 of `tile` is spread over threads 0 to 7. They all use `total[0]`, so the compiler gives each
# of them a copy: that is the `+` in the picture. Each thread adds its one element to its own copy,
# and then just one of the copies is stored.
#
# So in shared memory the threads collide, and in registers they never meet. A reduction is the
# meeting: each thread adds up what it owns, the threads swap partial sums in a tree, and *every*
# copy ends up holding the whole total.
#
# Now do it properly, for a matrix with more rows than one block takes. A corner in a matrix has two
# indices, even when the tile holds whole rows: they start at column 0. If you are stuck, call
# `hint("row_sum_tile_kernel")`.

# %% exercise="row-sum-tile"

# %% [markdown]
# Here is your kernel on ten short rows, four to a block. A row is read and summed by a single
# block, which is why blocks never need to talk to each other.

# %%
simulate(row_sum_tile_kernel, torch.ones(10, 8), 4).touches("src", "out", by="block")

# %% [markdown]
# ## Rows longer than a tile
#
# A block's registers are few, and a row can be as long as it likes. The block must then walk along
# it, a tile at a time, keeping a running total. That takes a new kind of loop.
#
# | Loop | Its steps run | A step may use an earlier step's result |
# |---|---|---|
# | `T.Parallel(n)` | at once, shared among the threads | no |
# | `T.serial(n)` | in order, each by the whole block | yes |
#
# The kernel below uses both. It adds up what three experts returned for one token: one expert after
# another, but all eight columns at once. This `+=` is safe, because each `total[j]` has one owner.
#
# > **Repair.** Something else is wrong. Find it by reading, then run the cell to see whether the
# > simulator agrees. Mend it so that you get eight 3s.


# %%
@tilelang.jit
def add_experts(results):
    results: T.Tensor((3, 8), T.float32)
    out = T.empty((8,), T.float32)
    with T.Kernel(1, threads=8):
        total = T.alloc_fragment((8,), T.float32)
        for expert in T.serial(3):
            for j in T.Parallel(8):
                total[j] += results[expert, j]
        T.copy(total, out)
    return out


run = simulate(add_experts, torch.ones(3, 8))
print(run.output)
run

# %% [markdown]
# A new fragment holds garbage, which the simulator shows as NaN. `T.clear(total)` sets it to 0, and
# `T.fill(total, value)` to anything you like. Both work in place and return nothing. Where did you
# put yours? Move it inside the `T.serial` loop, and explain what you get.
#
# `as_a_tree` got away without a starting value because a reduction overwrites its result. In a
# loop, that would throw away every tile but the last. You can ask for the other behaviour:
#
# | Call | In NumPy's terms | Needs a starting value |
# |---|---|---|
# | `T.reduce_sum(tile, total, dim=1)` | `total[:] = tile.sum(1)` | no |
# | `T.reduce_sum(tile, total, dim=1, clear=False)` | `total += tile.sum(1)` | yes |
# | `T.reduce_max(tile, top, dim=1, clear=False)` | `top[:] = maximum(top, tile.max(1))` | yes |

# %% exercise="reduce-sum"

# %% [markdown]
# Step through one block of your kernel, on two rows of 12 with tiles 8 wide.
#
# > **Predict.** The second tile is ragged. What will be in its last four columns, and does it
# > matter?

# %%
simulate(reduce_sum_kernel, torch.arange(24.0).reshape(2, 12), 2, 8).steps()

# %% [markdown]
# Zeros, which add nothing, so the sum is right.
#
# Your kernel adds in a different order from PyTorch, and from your neighbour's kernel. In floating
# point, that changes the answer:

# %%
big, one = torch.tensor(1e8), torch.tensor(1.0)
print("(big + one) - big =", ((big + one) - big).item())
print("(big - big) + one =", ((big - big) + one).item())

# %% [markdown]
# Each addition rounds to about seven digits, and there is no room for the 1 beside 100,000,000. So
# the check accepts any error that float32 additions could make in *some* order. When you test a
# reduction of your own, compare with a tolerance, never with `==`.
#
# ## When the padding wins
#
# A read past the edge of a tensor gives 0. Your sum relied on that, and was lucky.
#
# > **Predict.** Six prices go into a tile of eight. What does this kernel say is the cheapest?


# %%
@tilelang.jit
def cheapest(prices):
    prices: T.Tensor((6,), T.float32)
    out = T.empty((1,), T.float32)
    with T.Kernel(1, threads=8):
        tile = T.alloc_fragment((8,), T.float32)
        least = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(8):
            tile[j] = prices[j]
        T.reduce_min(tile, least, dim=0)
        T.copy(least, out)
    return out


run = simulate(cheapest, torch.tensor([7.0, 4.0, 9.0, 3.0, 8.0, 5.0]))
print(run.output)
run

# %% [markdown]
# A price that is not on the list. An elementwise kernel can compute nonsense on its padding,
# because that nonsense is never stored. A reduction mixes the padding into a result that *is*
# stored. The simulator points this out, but cannot call it a fault: your sum did the same, and was
# right.
#
# Every reduction has one value that changes nothing, its **identity**: 0 for a sum, 1 for a
# product. That is the value to pad with, and the value to start a running result from. Putting it
# in place of the padding is called **masking**:
#
# ```python
# tile[j] = T.if_then_else(j < 6, prices[j], identity)
# ```
#
# > **Repair.** What is the identity for a minimum? Mend `cheapest`, so that it would still be right
# > if every price were 10³⁵. Infinity is written `T.infinity(T.float32)`.
#
# Masking takes a loop. It does not help to fill a tile with the identity and then `T.copy` into it,
# because the copy writes its zeros over yours.
#
# Bugs of this kind survive testing. A maximum padded with zeros is right whenever the row has one
# positive value, as a long row of `torch.randn` practically always does. The next check is less
# kind.

# %% exercise="row-max"

# %% [markdown]
# The same picture as for the sum, with every value negative. Look at the end of the second tile.

# %%
simulate(row_max_kernel, torch.arange(24.0).reshape(2, 12) - 30, 2, 8).steps()

# %% [markdown]
# ## There and back
#
# Often the reduction is only the middle of the job: you want to *use* a row's number on each of its
# elements. Nothing new is needed. Every thread that owns part of row `i` has a copy of `total[i]`,
# so it can simply read it. This kernel subtracts each row's mean.
#
# > **Predict.** The rows have 6 values. Why not dodge the padding, with a tile exactly 6 wide?


# %%
@tilelang.jit
def centre(x, BLOCK_M: int):
    M = T.const("M")
    x: T.Tensor((4, M), T.float32)
    out = T.empty((4, M), T.float32)
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((4, BLOCK_M), T.float32)
        total = T.alloc_fragment((4,), T.float32)
        T.copy(x[0, 0], tile)
        T.reduce_sum(tile, total, dim=1)
        for i, j in T.Parallel(4, BLOCK_M):
            out[i, j] = tile[i, j] - total[i] / M
    return out


x = torch.arange(24.0).reshape(4, 6)
simulate(centre, x, 6)

# %% [markdown]
# The tree halves the threads in every round, and 6 does not halve all the way down to 1. Some other
# widths happen to compile, but powers of two are the ones to rely on. So round the width up, and
# live with the padding. Loops over a fragment should cover its whole width too, `BLOCK_M` and not
# `M`, or the compiler may find no way to deal it out. The guards drop the extra stores.
#
# The *caller* does the rounding. `tilelang.next_power_of_2` is ordinary Python and needs an
# ordinary number, while inside the kernel `M` starts out as a placeholder.

# %%
width = tilelang.next_power_of_2(x.shape[1])
print("width:", width)
simulate(centre, x, width).output

# %% [markdown]
# You now have all the parts of **RMSNorm**, the first thing that happens to a token in each of
# Granite's layers. It divides the token by the *root* of the *mean* of its *squares*, so that
# whatever comes next always sees values of about the same size. Then it multiplies each column by a
# learned weight.
#
# The row `[1, 1, 1, 1, 1, 7]` has squares that sum to 54, a mean square of 9, and so is divided by
# 3. A small `eps` is added under the root, so that a row of zeros is not divided by 0. `T.rsqrt(v)`
# gives `1 / sqrt(v)` in one step.
#
# To change a row's number, give it a loop of its own, over the rows alone. In a loop over elements,
# a thread would change it again for each element that it owns. And keep the result in a fragment,
# since a name given inside a loop ends with that loop.

# %% exercise="rmsnorm"

# %% [markdown]
# ## What it cost
#
# Spell RMSNorm out in PyTorch, and each operation is a kernel of its own. Count the passes, as in
# chapter 2: how often does something the size of `src` go to or from global memory?
#
# | Operation | Reads | Writes |
# |---|---|---|
# | `squares = src * src` | 1 | 1 |
# | `scale = rsqrt(squares.mean(1) + eps)` | 1 | next to nothing |
# | `scaled = src * scale` | 1 | 1 |
# | `out = scaled * weight` | 1 | 1 |
#
# That is 7 passes, where the floor is 2.
#
# > **Predict.** Your kernel gets 16 of Granite's tokens, four to a block. Does it reach the floor
# > exactly? If not, which line is over?

# %%
tokens, weight = torch.randn(16, 1024), torch.ones(1024)
simulate(rmsnorm_kernel, tokens, weight, 4, 1024, 1e-6).traffic

# %% [markdown]
# `src` is read once and `out` is written once. The reduction adds no global traffic at all, because
# it happens inside the block. The only excess is `weight`, which each of the four blocks must read
# for itself. Try 8 rows to a block and watch it shrink. (It is just 4 KiB, and a GPU keeps so small
# and popular an array in its cache, which is why the budget left it out.)
#
# ## What to keep
#
# - `+=` in `T.Parallel` is safe only if each step has its own target. To combine across threads,
#   reduce.
# - A running result gets its starting value once, before the `T.serial` loop.
# - Pad with the reduction's identity, and start from it too. For a maximum, it is `-inf`.
# - Make tiles powers of two, and remember that `M`, not the tile's width, is how many values you
#   have.
#
# **Next:** [4. Softmax](04-softmax.ipynb). A maximum and a sum in one kernel, where the second
# depends on the first, and a way to find both in a single read all the same.
