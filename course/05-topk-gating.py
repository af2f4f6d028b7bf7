# %% [markdown]
# # 5. Top-k gating
#
# In every layer of Granite, the router gives each token 32 scores, one for each expert. Its last
# step, the **gate**, picks the best 8 and decides how much each of them counts. Until now your
# kernels have answered *how much?* This one must answer *which?*, and that is less forgiving: a sum
# that is off in its last bit is still a good sum, but an index that is off by one is a different
# expert.
#
# This gate has only its name in common with SwiGLU's `gate` vector in chapter 2.
#
# So how do 32 threads, each holding one score, agree on who won?
#
# > **Predict.** This kernel counts the experts that have a token's top score. What does it give for
# > the three tokens? For which of them is "the best expert" not yet a well-defined thing?

# %%
from functools import partial

import tilelang
import tilelang.language as T
import torch

from tilewise import check, hint, progress, simulate, solution


@tilelang.jit
def count_best(scores):
    num_tokens = T.const("num_tokens")
    scores: T.Tensor((num_tokens, 8), T.float32)
    count = T.empty((num_tokens,), T.int32)

    with T.Kernel(num_tokens, threads=8) as token:
        tile = T.alloc_fragment((8,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        is_top = T.alloc_fragment((8,), T.int32)
        total = T.alloc_fragment((1,), T.int32)

        T.copy(scores[token, :], tile)
        T.reduce_max(tile, top, dim=0)
        for e in T.Parallel(8):
            is_top[e] = T.if_then_else(tile[e] == top[0], 1, 0)
        T.reduce_sum(is_top, total, dim=0)
        count[token] = total[0]

    return count


scores = torch.tensor(
    [
        [1.0, 4.0, 2.0, 0.0, 3.0, 9.0, 5.0, 6.0],
        [2.0, 7.0, 1.0, 7.0, 0.0, 3.0, 7.0, 4.0],
        [-5.0, -8.0, -1.0, -9.0, -3.0, -6.0, -3.0, -7.0],
    ]
)
run = simulate(count_best, scores)
run.output

# %% [markdown]
# Token 1 has three best experts. Step through its block, because the whole chapter is made of this
# one move: **reduce, let every element compare itself with the result, and reduce again**.

# %%
run.steps(block=1)

# %% [markdown]
# Two details are worth a second look. After a reduction every thread has its own copy of the
# result, so all of them can use `top[0]`. (All of them store `total[0]` too, which is harmless,
# since they agree.) And comparing floats with `==` is safe for once: a maximum does no rounding, so
# it *is* one of the scores.
#
# ## From the maximum to its place
#
# The index of the maximum is called the **argmax**. Here is the obvious way to get it: whoever has
# the top score writes down its own index. This `if` is not the trap from the tour: it guards a
# store, which tracing records, where that one changed a Python name.
#
# > **Predict.** Which tokens does this get right? What does it give for the others?


# %%
@tilelang.jit
def hands_up(scores):
    num_tokens = T.const("num_tokens")
    scores: T.Tensor((num_tokens, 8), T.float32)
    best_idx = T.empty((num_tokens,), T.int32)

    with T.Kernel(num_tokens, threads=8) as token:
        tile = T.alloc_fragment((8,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        T.copy(scores[token, :], tile)
        T.reduce_max(tile, top, dim=0)
        for e in T.Parallel(8):
            if tile[e] == top[0]:
                best_idx[token] = e

    return best_idx


simulate(hands_up, scores)

# %% [markdown]
# It is the race from chapter 3, in a form that only a tie brings out. Three threads write to
# `best_idx[1]`, and nothing says whose write survives. A test on random float32 scores would almost
# never notice. But models often compute their scores in bfloat16, which has just 128 values from
# one power of two to the next.
#
# > **Predict.** Draw 32 random scores for each of 100,000 tokens. In bfloat16, how often do the 8th
# > and 9th best tie, so that the tie decides which expert runs: one token in 10,000, in 1,000, or
# > in 100?

# %%
many = torch.randn(100_000, 32, generator=torch.Generator().manual_seed(0))
for dtype in (torch.float32, torch.bfloat16):
    ordered = many.to(dtype).sort(dim=1, descending=True).values
    print(f"{dtype}: {(ordered[:, 7] == ordered[:, 8]).sum():,} tokens tie for the last place")

# %% [markdown]
# With these random scores it is more than one in 100, and a token meets 24 gates. If ties fell by
# chance, the same prompt could give different text from one run to the next. So the contract
# settles them: **of equal scores, the lower index wins**. (`torch.topk` makes no such promise. A
# stable sort does, and we will use one to get expected values.)
#
# The rule also tells you how to mend the race. "The lowest index of those with the top score" is a
# minimum, and you know how threads agree on a minimum. Hold an auction in which the lowest **bid**
# wins:
#
# | Expert | 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 |
# |---|---|---|---|---|---|---|---|---|
# | Score | 2 | **7** | 1 | **7** | 0 | 3 | **7** | 4 |
# | Bid | ? | 1 | ? | 3 | ? | ? | 6 | ? |
#
# What goes in place of `?` is for you to decide. `T.reduce_min` is called just as `T.reduce_max`
# is, and works on integers too, though they have no infinity. Keep the bids in int32, which takes
# one register, and cast only the winner to int64, the type that PyTorch uses for indices.

# %% exercise="argmax"

# %% [markdown]
# The stub asks for a block of 32 threads, which is one warp. Threads in a warp can read each
# other's registers directly, by an instruction called a **shuffle**, so its reductions need no
# shared memory. Here is your kernel on the tied token. Follow the bids.

# %%
simulate(argmax_kernel, scores, 32).steps(block=1)

# %% [markdown]
# ## The runner-up
#
# To find the second best, **strike out** the best by giving it a score of -inf, and look again.
# The kernel below does that to measure how sure the router is: the gap between a token's best score
# and its second best. The simulator finds no fault in it.
#
# > **Predict.** Work out the three gaps by hand. Which one will the kernel get wrong?


# %%
@tilelang.jit
def lead(scores):
    num_tokens = T.const("num_tokens")
    scores: T.Tensor((num_tokens, 8), T.float32)
    gap = T.empty((num_tokens,), T.float32)

    with T.Kernel(num_tokens, threads=8) as token:
        tile = T.alloc_fragment((8,), T.float32)
        first = T.alloc_fragment((1,), T.float32)
        second = T.alloc_fragment((1,), T.float32)

        T.copy(scores[token, :], tile)
        T.reduce_max(tile, first, dim=0)
        for e in T.Parallel(8):
            if tile[e] == first[0]:
                tile[e] = -T.infinity(T.float32)
        T.reduce_max(tile, second, dim=0)
        gap[token] = first[0] - second[0]

    return gap


best_two = scores.topk(2).values
run = simulate(lead, scores)
print(run.output)
run.outputs(best_two[:, 0] - best_two[:, 1])

# %% [markdown]
# **Repair it** before you read on. `run.steps(block=1)` shows where it goes astray, and you have
# already written the lines that it lacks. You are done when the picture has no cross.
#
# <details><summary>The diagnosis</summary>
#
# It strikes out by *score*, so all three sevens go at once, and a dead heat is reported as a lead
# of 3. Only one expert won. Find its index, and strike out the element with that *index*.
#
# </details>
#
# You may have tried `tile[winner[0]] = ...`, and been refused. A fragment is dealt out among the
# threads' registers, and the compiler must know whose register a line means before there is any
# data. So turn the question round: loop over the whole tile, and let each element ask "is it me?"
#
# ## A kernel factory
#
# Do that *k* times and you have top-k. First, though, a second way to write a kernel, which you
# will meet in most TileLang libraries.
#
# A gate has two kinds of size. The numbers of experts and of picks are fixed for the life of the
# model, and the compiler should know them. The number of tokens changes with every call. A
# **factory** keeps the two apart: it is a function that takes the fixed sizes, and returns a kernel
# that takes the tensors. This one makes a very poor gate, which ignores the scores and deals the
# experts out in turn.


# %%
@tilelang.jit
def take_turns(num_experts: int, num_topk: int):  # plain Python numbers, known while tracing
    num_tokens = T.dynamic("num_tokens")  # known only when the kernel is called

    @T.prim_func
    def kernel(
        scores: T.Tensor((num_tokens, num_experts), T.float32),
        topk_idx: T.Tensor((num_tokens, num_topk), T.int64),  # an output is a parameter too
    ):
        with T.Kernel(num_tokens, threads=32) as token:
            for k in T.Parallel(num_topk):
                topk_idx[token, k] = T.cast((token * num_topk + k) % num_experts, T.int64)

    return kernel


topk_idx = torch.empty(3, 3, dtype=torch.int64)
simulate(partial(take_turns, 8, 3), scores, topk_idx)
topk_idx

# %% [markdown]
# There is no `T.empty`: the caller allocates the output, and the kernel fills it. On a GPU you
# would write `gate = take_turns(8, 3)` once, and then `gate(scores, topk_idx)` for every batch. The
# first step compiles, so for the simulator we put it off with `partial`.
#
# Because `num_experts` is a plain number, a factory can work out its own tile size. The next stub
# does.

# %% exercise="topk-gate"

# %% [markdown]
# Watch your kernel pick three experts for the tied token. It should take 1, 3 and 6, in that order,
# and leave one more -inf in the tile after each round.

# %%
simulate(partial(topk_gate_kernel, 8, 3), scores, topk_idx).steps(block=1)

# %% [markdown]
# ## When -inf means two things
#
# A router is not always free to choose any expert. In a large model, some may be on a machine that
# this token must not be sent to. The usual way to rule an expert out is to **mask** it, as you
# masked padding: set its score to -inf before the gate sees it.
#
# > **Predict.** Only experts 0 and 2 are left for this token, and the gate must pick four. What
# > does your kernel give? Follow rounds three and four by hand.

# %%
inf = float("inf")
masked = torch.tensor([[5.0, -inf, 3.0, -inf, -inf, -inf, -inf, -inf]])
picks = torch.full((1, 4), -1)
simulate(partial(topk_gate_kernel, 8, 4), masked, picks)
picks  # stays at -1 until topk_gate_kernel is written

# %% [markdown]
# A kernel that strikes out with -inf gives `[0, 2, 0, 0]`. After two rounds the whole tile is -inf,
# everybody ties, and the lowest index wins, although it has won already. The kernel kept its
# contract, which promised finite scores. But see what the repeats do to the next step, which takes
# a softmax of the chosen scores to weigh the experts:

# %%
for chosen in ([0, 2, 1, 3], [0, 2, 0, 0]):
    shares = masked[0, chosen].softmax(dim=0)
    print(f"picks {chosen}: expert 2 gets {shares[1]:.1%} of the weight")

# %% [markdown]
# No crash and no NaN, only a slightly worse model, which is the hardest kind of fault to find.
#
# The cause is that -inf now means both *masked* and *taken*, and the kernel cannot tell which. A
# special value works only while the data can never contain it. Moving to another one, such as
# -1e30, just moves the fault. When every value is spoken for, the extra fact needs a place of its
# own.
#
# The output must still have `num_topk` columns, so masked experts will fill the spare ones. That is
# harmless: the softmax gives each a weight of 0.
#
# You may want to test two things at once. In a kernel, `and`, `or` and `not` work on conditions as
# they do in Python. A number is not a condition, though: write `flag == 0`, and not `not flag`.

# %% exercise="topk-masked"

# %% [markdown]
# Step through the token that went wrong, and see what your kernel knows in round three that the
# last one did not.

# %%
simulate(partial(masked_topk_kernel, 8, 4), masked, picks).steps()

# %% [markdown]
# ## From scores to weights
#
# Granite's gate has one more job: the softmax of the 8 chosen scores gives the **weights** with
# which the experts' outputs are mixed. In PyTorch, with our rule for ties, the whole gate is this:


# %%
def torch_gate(scores, num_topk):
    ordered, experts = scores.sort(dim=1, descending=True, stable=True)
    return experts[:, :num_topk], ordered[:, :num_topk].softmax(dim=1)


batch = torch.cat([scores, masked, torch.full((1, 8), -inf)])
expected_idx, expected_weights = torch_gate(batch, 4)
expected_weights

# %% [markdown]
# Look at the last two rows. A masked expert needs no special care, since `exp(-inf)` is 0. But a
# token with *every* expert masked, such as a dummy that pads a batch, has a maximum of -inf, and
# `-inf - -inf` is NaN. One NaN spreads to everything that is computed from it, so your gate will
# give that token weights of 0.
#
# There is no need for a second kernel. Each round already has a chosen score in its hands, and has
# been throwing it away. To keep it in slot `k` of a fragment, ask "is it me?" again: only one
# thread holds that slot, so `chosen[k] = ...` outside `T.Parallel` will not do.

# %% exercise="fused-gate"

# %% [markdown]
# Here are both of your outputs against PyTorch's, with its NaNs replaced by 0.

# %%
topk_idx, weights = torch.empty(5, 4, dtype=torch.int64), torch.empty(5, 4)
run = simulate(partial(fused_gate_kernel, 8, 4), batch, topk_idx, weights)
run.outputs(expected_idx, expected_weights.nan_to_num(0))

# %% [markdown]
# ## What it cost
#
# > **Predict.** At Granite's sizes a token brings 32 float32 scores, and leaves with 8 int64
# > indices and 8 float32 weights. What is the floor for 100 tokens? Do eight rounds make your
# > kernel move more than that?

# %%
topk_idx, weights = torch.empty(100, 8, dtype=torch.int64), torch.empty(100, 8)
simulate(partial(fused_gate_kernel, 32, 8), many[:100], topk_idx, weights).traffic

# %% [markdown]
# The floor is 128 + 64 + 32 = 224 bytes a token, or 22,400 in all, and the rounds add nothing to
# it, because they happen in registers. Compare two other ways to get the same result:
#
# | Design | Bytes a token | Times the floor |
# |---|---|---|
# | Your fused gate | 224 | 1 |
# | Top-k writes the chosen scores, and a softmax reads them back | 224 + 32 + 32 = 288 | 1.3 |
# | Fused, but every round reads the scores again | 8 x 128 + 64 + 32 = 1,120 | 5 |
#
# Yet here, bytes are not the whole story. A warp reduces 32 values in five shuffles, halving the
# field each time, and each shuffle waits for the one before. Two reductions a round for eight
# rounds make a chain of 2 x 8 x 5 = 80 shuffles, all to move 224 bytes. Double `num_topk` and that
# chain doubles, while the traffic grows only from 224 bytes to 320.
#
# The floor says how fast a kernel could be if nothing else held it up. Once a kernel reaches it,
# counting bytes has no more to teach you, and it is time to measure on a GPU.
#
# > **To think about.** There is a top-k with no rounds at all. Each expert counts how many others
# > beat it, and that count is its slot. How must "beat" treat ties, so that no two experts claim
# > one slot? How many comparisons does a token take with 32 experts, and with 256? Write it under a
# > name of your own, and compare it with `torch_gate`.
#
# ## What you have built
#
# But for the matrix products, which are chapter 7's, you now have a kernel of your own for every
# step in the tour's table:
#
# | The token is | By | Which taught you |
# |---|---|---|
# | scaled to a standard size | `rmsnorm_kernel` | threads combine values by reducing |
# | given 8 experts | `topk_gate_kernel` | a choice is a reduction too, and ties need a rule |
# | given their weights | `fused_gate_kernel` | subtract the maximum, and mind the padding |
# | sent to those experts | `gather_rows_kernel` | a kernel is tiles moving between memories |
# | gated inside each | `swiglu_kernel` | fusing saves the bytes between two steps |
# | added to their outputs | `vector_add_kernel` | arithmetic goes one element at a time |
#
# The same three questions served for every one of them, and will serve for the next kernel that you
# meet. Which thread holds which element? What happens at the edges: the ragged tile, the tie, the
# infinity? And how far is it from the floor?

# %%
progress()

# %% [markdown]
# **Next:** [6. Threads and warps](06-threads-and-warps.ipynb). Your kernels are right, and now they
# must be fast. You take the threads over from the compiler, learn to time a kernel honestly, and
# get rid of those 80 shuffles.
