# %% [markdown]
# # 4. Softmax
#
# Granite's router gives each expert a score, and the experts' outputs are then mixed in proportion.
# Scores can be any numbers at all. Proportions must be positive and sum to 1. How do you get from
# one to the other?
#
# > **Predict.** The obvious way is to divide each score by their sum. Four experts score 2, 1, 0
# > and -5. Which of them gets the largest weight?

# %%
import math

import tilelang
import tilelang.language as T
import torch
from IPython.display import display

from tilewise import check, hint, simulate, solution


@tilelang.jit
def shares(scores):
    scores: T.Tensor((4,), T.float32)
    out = T.empty((4,), T.float32)
    with T.Kernel(1, threads=4):
        tile = T.alloc_fragment((4,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.copy(scores, tile)
        T.reduce_sum(tile, total, dim=0)
        for j in T.Parallel(4):
            out[j] = tile[j] / total[0]
    return out


torch.set_printoptions(sci_mode=False)
scores = torch.tensor([2.0, 1.0, 0.0, -5.0])
simulate(shares, scores).output

# %% [markdown]
# The worst one. The sum is negative, so the order is turned upside down, and a sum of 0 would have
# been worse still. Shares make sense only for positive numbers, so first pass each score through
# `exp`, which makes everything positive and keeps the order:

# %%
simulate(shares, scores.exp()).output

# %% [markdown]
# That is **softmax**. A lead of 1 in score becomes a factor of *e*, about 2.7, in weight.
#
# ```text
# softmax(x)[j] = exp(x[j]) / (exp(x[0]) + exp(x[1]) + ...)
# ```
#
# Granite uses it to mix experts, to decide which earlier tokens to attend to, and to choose its
# next token. The formula is one line, and you will write the kernel four times. Each new version
# changes one thing, to cope with an input that defeats the one before.
#
# First, just the definition, in one kernel, for a matrix with a row of scores for each token. As
# before, `hint("softmax_tile_kernel")` will give you a nudge.

# %% exercise="softmax-tile"

# %% [markdown]
# ## The same answer, on paper
#
# Add a constant `c` to every score in a row. Since `exp(x + c) = exp(x) * exp(c)`, the top and the
# bottom of the fraction both grow by `exp(c)`, and it cancels. **Softmax depends only on the
# differences between scores.**
#
# > **Predict.** Here are seven copies of one row, shifted by -200, -100, -50, 0, 50, 100 and 200.
# > All seven have the same softmax. For which of them does your kernel find it?

# %%
shifts = torch.tensor([-200.0, -100.0, -50.0, 0.0, 50.0, 100.0, 200.0])
shifted = torch.arange(8.0) - 4 + shifts[:, None]
simulate(softmax_tile_kernel, shifted, 4).outputs(shifted.softmax(dim=1))

# %% [markdown]
# Only the middle three. A float32 holds all of these scores with ease, but not their exponentials:

# %%
for score in (-200, -100, -50, 0, 50, 88, 89):
    print(f"exp({score:4}) = {torch.tensor(float(score)).exp().item():.3g}")

float32 = torch.finfo(torch.float32)
print(f"full precision from exp({math.log(float32.tiny):.1f}) to exp({math.log(float32.max):.1f})")

# %% [markdown]
# Above that range `exp` overflows to `inf`, as it did in chapter 2, and `inf / inf` is NaN. Below
# it, `exp` **underflows**: it loses digits and then becomes 0, and `0 / 0` is NaN too. One NaN is
# enough, since every sum that it enters in a later layer becomes NaN as well.
#
# The cure is the fact that set the trap. A shift does not change the answer, so you may shift each
# row to wherever suits you before you take `exp`.
#
# > **Predict.** You could subtract the row's first score, its mean or its maximum. Which of them is
# > safe for the row `[-500, 0, 500]`?

# %%
row = torch.tensor([-500.0, 0.0, 500.0])
for name, shift in {"first": row[0], "mean": row.mean(), "maximum": row.max()}.items():
    print(f"{name:8} exp gives {(row - shift).exp().tolist()}")

# %% [markdown]
# With the maximum subtracted, every exponential is at most 1, and one of them is exactly 1. So the
# sum lies between 1 and the length of the row, and dividing by it is always safe. Small terms still
# underflow, but beside a 1 they were too small to matter.
#
# This time the cell is not blank. Run it, and then the picture below the check, *before* you change
# anything, so that you see the fault as well as the cure.

# %% exercise="softmax-stable"

# %% [markdown]
# The seven shifted rows again. Once the kernel is repaired, none of them has a fault.

# %%
run = simulate(softmax_stable_kernel, shifted, 4)
display(run, run.outputs(shifted.softmax(dim=1)))

# %% [markdown]
# ## Padding, twice over
#
# So far a row has filled its tile exactly. Granite has 32 experts, which suits us, but a row of
# attention scores has one entry for each token so far, and that can be any number.
#
# > **Predict.** Six equal scores should get a sixth each. They sit in a tile of eight, padded with
# > zeros. What do the six weights sum to if the scores are all 10? All 0? All -10?

# %%
for score in (10.0, 0.0, -10.0):
    padded = torch.tensor([score] * 6 + [0.0] * 2)
    print(f"scores of {score:5}: the real weights sum to {padded.softmax(0)[:6].sum():.4f}")

# %% [markdown]
# To softmax, 0 is not nothing. It is an ordinary score, and the padding competes for weight like
# two extra experts. With high scores you would hardly notice, and with low ones it takes nearly
# all.
#
# The author of the next kernel knew that. It computes the **log-sum-exp**, `log(sum(exp(x)))`: the
# logarithm of softmax's denominator, which a model needs for its training loss. It subtracts the
# maximum, and it masks the sum. For six equal scores, the answer should be the score plus `log(6)`,
# or about 1.79 more.
#
# > **Repair.** One row of the four comes out wrong. Which, and why? Mend the kernel so that it
# > still has just one `T.if_then_else`.


# %%
@tilelang.jit
def log_sum_exp(x):
    x: T.Tensor((4, 6), T.float32)
    out = T.empty((4,), T.float32)
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((4, 8), T.float32)
        top = T.alloc_fragment((4,), T.float32)
        total = T.alloc_fragment((4,), T.float32)
        for i, j in T.Parallel(4, 8):
            tile[i, j] = x[i, j]
        T.reduce_max(tile, top, dim=1)
        for i, j in T.Parallel(4, 8):
            tile[i, j] = T.if_then_else(j < 6, T.exp(tile[i, j] - top[i]), 0)
        T.reduce_sum(tile, total, dim=1)
        for i in T.Parallel(4):
            out[i] = top[i] + T.log(total[i])
    return out


levels = torch.tensor([[300.0], [0.0], [-30.0], [-300.0]]).repeat(1, 6)
run = simulate(log_sum_exp, levels)
print("got     ", run.output)
print("expected", levels.logsumexp(dim=1))
run

# %% [markdown]
# There are two reductions, and the mask guards only the second. In both negative rows the padding
# wins the maximum, so nothing is subtracted. The row of -30s survives that, since any shift is
# right on paper. The row of -300s underflows.
#
# You need a padding value that is the identity for a maximum, *and* that `exp` turns into the
# identity for a sum. Models use the same value on purpose, to forbid an expert or to hide a later
# token, so the next check has it among the real scores too.

# %% exercise="softmax-padded"

# %% [markdown]
# Follow the two columns of padding through your kernel: what do they hold before `exp`, and after?

# %%
simulate(softmax_padded_kernel, torch.arange(12.0).reshape(2, 6) - 20, 2, 8).steps()

# %% [markdown]
# ## A row that does not fit
#
# To choose its next token, Granite takes a softmax over its whole vocabulary: 49,155 scores, by its
# [configuration](https://huggingface.co/ibm-granite/granite-3.1-1b-a400m-instruct/blob/main/config.json).
# Rounded up to a power of two that is 65,536, or 512 for each of 128 threads, which is more than a
# thread has registers for. The block must walk along the row in tiles, as in chapter 3.
#
# But each stage needs the one before it to have seen the *whole* row. The plain way takes three
# **sweeps** along it:
#
# 1. Read the row, to find the maximum.
# 2. Read it again, to sum `exp(x - maximum)`.
# 3. Read it a third time, and write the result.
#
# The last cannot start early: even the first weight depends on the last score. Could the first two
# be one? Try summing against the largest score *so far*.
#
# > **Predict.** After the tile `[1, 3]` the maximum is 3, and the sum is `exp(1 - 3) + exp(3 - 3)`.
# > The next tile holds a 5, so you wish you had subtracted 5. The first tile is gone. Can you put
# > the sum right without it?

# %%
have = math.exp(1 - 3) + math.exp(3 - 3)
want = math.exp(1 - 5) + math.exp(3 - 5)
print(f"have {have:.4f}, want {want:.4f}: a factor of {want / have:.4f}")
print(f"exp(3 - 5) = {math.exp(3 - 5):.4f}")

# %% [markdown]
# You can, because every term is out by the same factor:
#
# ```text
# exp(x - new) = exp(x - old) * exp(old - new)
# ```
#
# One multiplication corrects the whole sum, however many scores went into it. So two numbers, a
# maximum and a sum, are all that you need to remember about any stretch of a row. This is **online
# softmax**, and it is also what lets chapter 8's flash attention work through its scores without
# ever storing them. Here it is in plain Python, one score at a time.
#
# > **Predict.** On which of the six steps is the factor not 1?

# %%
row = [1, 3, 5, 2, 5, 6]
top, total = -math.inf, 0.0

print("score  maximum  factor     sum")
for score in row:
    new_top = max(top, score)
    factor = math.exp(top - new_top)
    total = total * factor + math.exp(score - new_top)
    top = new_top
    print(f"{score:5} {top:8} {factor:7.4f} {total:7.4f}")

print(f"knowing the maximum all along: {sum(math.exp(score - 6) for score in row):.4f}")

# %% [markdown]
# Only when a new record is set. Notice three things before you turn this into a kernel:
#
# - The maximum never falls, so the factor is never above 1 and cannot overflow.
# - The first step needs no special case. Its factor is `exp(-inf)`, which is 0, and so is the sum.
# - The old and the new maximum are needed *at the same time*, so they need separate homes.
#
# In the kernel, a step takes a tile where this loop takes a score, and `top` and `total` are
# fragments with an element for each row. The factor applies once a row, so it belongs in a loop
# over the rows alone. Remember the tour's trap: `top = new_top` would only rename things while
# tracing. To change what a fragment holds, assign to its elements or use `T.copy`.
#
# This is the longest kernel so far. Write the first sweep, read it against the loop above, and only
# then add the second.

# %% exercise="softmax-online"

# %% [markdown]
# Step through your kernel on two rows of two tiles. The first row rises, so its second tile sets a
# record and its sum must be rescaled. The second row falls. Watch the running maximum of each.

# %%
rising = torch.arange(16.0) / 2
simulate(softmax_kernel, torch.stack([rising, rising.flip(0)]), 2, 8).steps()

# %% [markdown]
# > **Go further.** That contract promised finite scores. Suppose that a row's whole first tile is
# > `-inf`. Put `-math.inf` at the front of `row` in the Python loop, and see what happens. Which
# > subtraction is to blame, and how would you guard it?
#
# ## What it cost
#
# The floor for softmax is one read and one write of the matrix.
#
# > **Predict.** How many times the floor does your padded kernel move? Your online kernel? And what
# > would three sweeps move?

# %%
scores = torch.randn(8, 1024)
one_tile = simulate(softmax_padded_kernel, scores, 4, 1024)
online = simulate(softmax_kernel, scores, 4, 128)
display(one_tile.traffic, online.traffic)

# %% [markdown]
# | Kernel | Reads | Writes | Times the floor | Longest row |
# |---|---|---|---|---|
# | One tile | 1 | 1 | 1 | what a block can hold |
# | Online | 2 | 1 | 1.5 | any |
# | Three sweeps | 3 | 1 | 2 | any |
#
# Online softmax takes every exponential twice, and rescales as well. Is that arithmetic a worry?

# %%
online.roofline(one_tile=one_tile)

# %% [markdown]
# No. Both kernels are far to the left, where memory sets the speed, so arithmetic is cheap and
# passes are dear. That also means that the cleverest kernel is not always the best. When a
# row fits in a tile, as a router's 32 scores do, the simple kernel moves a third less. Keep both,
# and let the caller choose by the length of the row.
#
# ## What to keep
#
# - Subtract the row's maximum before `exp`. It changes nothing on paper, and everything in float32.
# - Mask with `-inf` as you load, and both reductions are safe.
# - A running sum can follow a rising maximum: multiply it by `exp(old - new)`.
# - Test with rows that are huge, wholly negative and ragged. `torch.randn` on whole tiles would
#   have passed your very first kernel.
#
# **Next:** [5. Top-k gating](05-topk-gating.ipynb). Softmax gives every expert some weight, but
# Granite runs only 8 of the 32. To pick them, a reduction must say *where* the maximum is.
