# %% [markdown]
# # 8. Attention
#
# An expert sees one token at a time, so it cannot tell what "it" refers to. In the first half of
# each of Granite's layers, before the experts, each token gets to consult the others. It asks with
# a **query**. Every token offers a **key**, which says what it is about, and a **value**, which is
# what it has to tell.
#
# A query's **score** for a key is their dot product. Softmax turns the scores into **shares**, and
# the result is the values, mixed in those shares. That is **attention**.
#
# > **Predict.** The query below points the same way as the second key, and partly as the fourth.
# > Roughly what comes out?

# %%
import math

import tilelang
import tilelang.language as T
import torch
from IPython.display import display

from tilewise import check, hint, simulate, solution

query = torch.tensor([0.0, 3.0])
keys = torch.tensor([[1.0, 0.0], [0.0, 1.0], [0.0, -1.0], [0.7, 0.7]])
values = torch.tensor([10.0, 20.0, 30.0, 40.0])

scores = keys @ query
shares = scores.softmax(dim=0)
print("value  score  share")
for value, score, share in zip(values, scores, shares, strict=True):
    print(f"{value:5.0f} {score:6.1f} {share:6.2f} {'#' * round(30 * share.item())}")
print(f"result: {shares @ values:.1f}")

# %% [markdown]
# Mostly 20, pulled some way towards 40. It is a table look-up that gives a little of every near
# match. In a model, queries, keys and values are all vectors of `D` numbers, and every token asks
# at once:
#
# ```text
# scores = q @ k.T / sqrt(D)      (N, D) @ (D, M)  ->  (N, M)     chapter 7
# shares = softmax(scores)        along each row       (N, M)     chapter 4
# out    = shares @ v             (N, M) @ (M, D)  ->  (N, D)     chapter 7
# ```
#
# A sum of `D` random products is about `sqrt(D)` in size, and the division keeps a wide query from
# giving everything to one key. All this is done several times side by side, in **heads** that have
# nothing to do with each other. By its
# [configuration](https://huggingface.co/ibm-granite/granite-3.1-1b-a400m-instruct/blob/main/config.json),
# Granite has 16 heads with `D` = 64, and takes up to 131,072 tokens. (It also uses a smaller scale,
# and lets pairs of heads share their keys and values. Neither changes the kernel's design.)
#
# You already have a kernel for each of the three lines. Why not call them in turn?
#
# > **Predict.** With 4,096 tokens, how much larger is `scores` than `q`?

# %%
heads, width = 16, 64
print(" tokens  q, k, v and out      scores  three kernels move")
for tokens in (256, 4096, 131_072):
    floor, middle = 4 * heads * tokens * width * 2, heads * tokens * tokens * 2
    passes = (floor + 4 * middle) / floor  # scores and shares are each written, and read back
    print(f"{tokens:7,} {floor / 1e6:13,.0f} MB {middle / 1e6:8,.0f} MB {passes:9,.0f} x the floor")

# %% [markdown]
# Sixty-four times, and that is with scores of only two bytes. The inputs grow with the number of
# tokens, but the scores grow with its square, until one layer's would not fit in the GPU at all.
# And nobody wants them: they are made only to be used up. So this chapter is one long fusion, in
# which **the scores never leave the block**.
#
# ## One product into the next
#
# The first product leaves its result in a fragment. `T.gemm` will take a fragment as its *left*
# operand, so that result can go into the second product without leaving the registers. It need only
# be copied to a bfloat16 fragment, since tensor cores multiply 16-bit numbers.
#
# > **Repair.** This kernel cubes a matrix in that way, and the compiler refuses it. Run it, and
# > read on for the reason. `clear_accum=True` makes `T.gemm` overwrite its accumulator, in place of
# > a `T.clear`.


# %%
@tilelang.jit
def cube(x):
    x: T.Tensor((32, 32), T.bfloat16)
    out = T.empty((32, 32), T.float32)
    with T.Kernel(1, threads=64):
        tile = T.alloc_shared((32, 32), T.bfloat16)
        squared = T.alloc_fragment((32, 32), T.float32)
        narrow = T.alloc_fragment((32, 32), T.bfloat16)
        cubed = T.alloc_fragment((32, 32), T.float32)
        T.copy(x, tile)
        T.gemm(tile, tile, squared, clear_accum=True)
        T.copy(squared, narrow)
        T.gemm(narrow, tile, cubed, clear_accum=True)
        T.copy(cubed, out)
    return out


ones = torch.ones(32, 32).bfloat16()
simulate(cube, ones)

# %% [markdown]
# The block has two warps, threads 0 to 31 and 32 to 63, and `T.gemm` must divide its result between
# them. How it does so is its **policy**. Here are the first 16 rows of a result under the default
# policy, and then under `FullRow`.
#
# > **Predict.** To make a row of the second product, a warp needs that *whole* row of the first. In
# > which picture does it have it?


# %%
@tilelang.jit
def one_product(x, policy):
    x: T.Tensor((32, 32), T.bfloat16)
    out = T.empty((32, 32), T.float32)
    with T.Kernel(1, threads=64):
        tile = T.alloc_shared((32, 32), T.bfloat16)
        squared = T.alloc_fragment((32, 32), T.float32)
        T.copy(x, tile)
        T.gemm(tile, tile, squared, clear_accum=True, policy=policy)
        T.copy(squared, out)
    return out


for policy in (T.GemmWarpPolicy.Square, T.GemmWarpPolicy.FullRow):
    display(simulate(one_product, ones, policy).touches("squared", by="thread"))

# %% [markdown]
# In the second. In the first, half of each row is in the other warp's registers, out of reach. Give
# both of `cube`'s products `policy=T.GemmWarpPolicy.FullRow`, and it compiles. Attention gains
# twice from that, because a row's maximum and sum then take only shuffles among four lanes, and no
# barrier.
#
# Now put a softmax between the two products, for a sequence short enough that one tile holds all
# its keys. Two things to settle first:
#
# - **Divide last.** Dividing each share by the total, or the finished mixture by it, comes to the
#   same thing. The second way will matter in a moment.
# - **Mind the padding.** Chapter 7's products needed no mask, and chapter 4's softmax did.
#
# > **Predict.** Three keys sit in a tile of four, so the last key and its value are zeros. All
# > three real values are 10. A value of 0 adds nothing to the mixture, so is the result still 10?

# %%
for score in (5.0, 0.0, -5.0):
    shares = torch.tensor([score, score, score, 0.0]).softmax(dim=0)
    print(f"real scores of {score:4}: {shares @ torch.tensor([10.0, 10.0, 10.0, 0.0]):.2f}")

# %% [markdown]
# No. A key of zeros scores 0, and takes its share away from the others. Nor can you cure that by
# padding the *keys* with `-inf`, since a query may have negative numbers or zeros in it. It is the
# *scores* that must be masked, between the first product and the maximum.
#
# The heads give every tensor a third axis, so a corner has three indices. A tile still has two, and
# lies along the last two axes: `T.copy(q[head, row, 0], tile)` fills it from that one head.

# %% exercise="attention-tile"

# %% [markdown]
# Your kernel on one head of 128 tokens. Look for the scores in the table of global traffic.

# %%
torch.manual_seed(8)
q, k, v = torch.randn(3, 1, 128, 64).bfloat16()
simulate(attention_tile_kernel, q, k, v, 64, 128).traffic

# %% [markdown]
# They are not there. The only excess is that each of the two blocks reads `k` and `v` for itself.
#
# ## More keys than fit
#
# A tile of scores takes registers, so it cannot grow much past 128 keys. The block must walk along
# the keys, and you met that difficulty in chapter 4: no share is known until the last score has
# been seen. Online softmax kept a running maximum and a running total, and then made a *second*
# sweep to write the shares.
#
# But attention does not need the shares. It needs only their mixture of the values, and if you
# divide last, that is one more running sum:
#
# ```text
# total = exp(s[0] - top)        + exp(s[1] - top)        + ...
# mixed = exp(s[0] - top) * v[0] + exp(s[1] - top) * v[1] + ...        out = mixed / total
# ```
#
# > **Repair.** Here is chapter 4's loop with that sum added. The values lie between 10 and 40, so
# > no mixture of them can lie outside that range. At which step does this one go wrong? Mend one
# > line.

# %%
row_scores, row_values = [2.0, 1.0, 5.0, 4.0], [10.0, 20.0, 30.0, 40.0]
top, total, mixed = -math.inf, 0.0, 0.0

print("score  value  factor  mixed / total  should be")
for seen, (score, value) in enumerate(zip(row_scores, row_values, strict=True), 1):
    new_top = max(top, score)
    factor, share = math.exp(top - new_top), math.exp(score - new_top)
    total = total * factor + share
    mixed = mixed + share * value
    top = new_top
    right = torch.tensor(row_scores[:seen]).softmax(dim=0) @ torch.tensor(row_values[:seen])
    print(f"{score:5} {value:6} {factor:7.3f} {mixed / total:14.2f} {right:10.2f}")

# %% [markdown]
# At the third, when the maximum rises. Every term of `mixed` was measured against the old maximum,
# just as those of `total` were, so the same factor puts them all right. Once it is mended,
# `mixed / total` is at every step the exact attention over the keys so far. There is no second
# sweep, and nothing is approximated. This is **flash attention**.
#
# In the kernel, a step takes a tile of keys, for a tile of queries:
#
# | In the loop above | In the kernel | Lasts for |
# |---|---|---|
# | `score`, `share` | `(queries, keys)`, from the first product | one step |
# | `factor` | a number for each query | one step |
# | `top`, `total` | a number for each query | the whole sweep |
# | `mixed` | `(queries, D)`, the second product's accumulator | the whole sweep |
#
# The last column says where each `T.clear` goes. And since `T.gemm` adds to its accumulator, you
# rescale `mixed` *before* the second product.
#
# Get it right first, with tiles of 64 and a plain `T.serial` loop. The section after the exercise
# is about making it fast.

# %% exercise="flash-attention"

# %% [markdown]
# Here is a test that needs every step to be right. Among 500 keys, one is made to match each query
# far better than the rest. Some come early and must survive every later tile, and others come last
# and must displace all that went before. Each value holds its key's place, in hundreds.

# %%
needles = torch.tensor([0, 130, 260, 499])
q, k = torch.randn(1, 4, 64).bfloat16(), torch.randn(1, 500, 64).bfloat16()
k[0, needles] = 4 * q[0]
v = (torch.arange(500) / 100)[None, :, None].repeat(1, 1, 64).bfloat16()
run = simulate(flash_attention_kernel, q, k, v)
run if run.errors else [round(place, 1) for place in run.output[0, :, 0].tolist()]

# %% [markdown]
# ## Making it fast
#
# Begin with what chapter 7 taught: large tiles, a pipeline, and a result that leaves through shared
# memory. Every block reads all of a head's keys and values, so it is the number of *queries* in a
# block that sets the reuse. Make the head the grid's *second* number, so that the blocks which run
# together belong to one head, and find its keys and values in L2.
#
# > **Predict.** The exercise is timed at a larger model's width, `D` = 128. Which runs out first as
# > the tiles grow: registers, or shared memory?

# %%
print("queries  keys  threads  stages  registers a thread  shared KiB (227 at most)")
for queries, keys, threads, stages in [
    (64, 64, 128, 2),
    (128, 64, 256, 2),
    (128, 128, 128, 2),
    (128, 128, 256, 2),
    (128, 128, 256, 4),
    (128, 256, 256, 2),
]:
    registers = queries * (keys + keys // 2 + 128) // threads  # scores, 16-bit shares, mixed
    shared = (queries + stages * 2 * keys) * 128 * 2 // 1024
    verdict = "" if registers <= 255 and shared <= 227 else "too large"
    print(f"{queries:7} {keys:5} {threads:8} {stages:7} {registers:19} {shared:11}  {verdict}")

# %% [markdown]
# Either can, so the choice is narrow. Then comes something that a plain product did not have. Each
# score takes part in two products, and between them in a softmax, which the tensor cores cannot
# help with.
#
# > **Predict.** A score costs `4 * D` FLOPs of products, and one exponential. Surely the
# > exponential is too small to matter?

# %%
rates = {"products": 989e12 / (4 * 128), "exponential": 3.9e12, "other instruction": 67e12 / 2}
for name, scores_a_second in rates.items():
    print(f"{name:18} {rates['products'] / scores_a_second:5.0%} of the products' time")

# %% [markdown]
# It takes half as long as both products together. (989 trillion FLOPs a second is the height of the
# dashed roof. The rate for exponentials is the one that the
# [FlashAttention-3 paper](https://arxiv.org/abs/2407.08608) gives for an H100.) Every other
# instruction that you spend on each score adds its part too. So go through the loop and ask of each
# line whether every score really needs it.
#
# - **Use base 2.** The hardware has `exp2`, and finds `exp(x)` as `exp2(x * log2(e))`. Call
#   `T.exp2` yourself, with `tl.enable_fast_math` as in chapter 6, and fold `log2(e)` into the
#   scale.
# - **Scale inside the exponential.** A positive scale does not change which score is largest, so
#   take the maximum of the raw scores. Then `score * scale - top * scale` is one multiply-add,
#   since the second term is the same all along the row. The factor needs the scale as well.
# - **Mask only where there is padding.** That is the last step at most. An `if` on the step's
#   number is the same for every thread, and costs next to nothing.
# - **Find the factor once for each row**, and not again for each element of `mixed`.
#
# What remains can be hidden. With 256 threads, a block is two teams of four warps, each with its
# own queries. While one team takes exponentials, the other can have the tensor cores. To encourage
# that, give each step one stretch of products and one of softmax, by letting the values lag a step
# behind the keys:
#
# ```text
#                step 0             step 1             step 2             afterwards
# as written     K0  softmax  V0    K1  softmax  V1    K2  softmax  V2
# with a lag     K0  softmax        K1  V0  softmax    K2  V1  softmax    V2
# ```
#
# `K1` is the product with tile 1 of the keys, and `V0` the one with tile 0 of the values. Think
# about when `mixed` must now be rescaled. Mind the two ends as well. Step 0 has no tile before it,
# and must not ask for tile -1. And the product afterwards needs a shared tile of its own, because
# those that a pipeline fills cannot be used outside it.
#
# Try the lag last, and make one change at a time, with a `check` after each.
#
# ## No looking ahead
#
# Granite learns by predicting each token from those before it, so a token must not see what comes
# later. In **causal** attention, query `i` sees keys 0 to `i`, and no others.
#
# That gives you a test which needs no model answer: change the last token, and no earlier result
# may move.
#
# > **Repair.** This version hides the future by zeroing its shares. Why does it fail the test? Move
# > the mask, and change what it fills in, so that the first three rows move by exactly 0.


# %%
def causal_in_torch(q, k, v):
    future = torch.ones(len(q), len(k), dtype=torch.bool).triu(diagonal=1)
    scores = q @ k.T / math.sqrt(q.shape[1])
    return scores.softmax(dim=1).masked_fill(future, 0) @ v


text = torch.randn(4, 8)
edited = torch.cat([text[:3], 3 * torch.randn(1, 8)])
moved = causal_in_torch(text, text, text) - causal_in_torch(edited, edited, edited)
print("each row moved by", [round(change, 3) for change in moved.abs().amax(dim=1).tolist()])

# %% [markdown]
# The later keys had already been counted in the total. A hidden key is like padding: its score must
# be `-inf` before the softmax sees it.
#
# A mask makes the result right, but it saves no work. Think of the scores in tiles.
#
# > **Predict.** There are 512 tokens, with 64 queries to a block and 32 keys to a step. Of the 128
# > tiles, how many does the mask cut through? How many does it hide completely?


# %%
def draw_tiles(tokens, queries, keys):
    visible = torch.ones(tokens, tokens).tril()
    seen = visible.reshape(tokens // queries, queries, -1, keys).mean(dim=(1, 3))
    for block, row in enumerate(seen.tolist()):
        print(f"block {block}  ", *("#" if s == 1 else "\\" if s else "." for s in row))
    whole, hidden = (seen == 1).sum(), (seen == 0).sum()
    print(f"\n# visible: {whole}    \\ cut: {seen.numel() - whole - hidden}    . hidden: {hidden}")


draw_tiles(512, 64, 32)

# %% [markdown]
# Nearly half are hidden, and a block can simply stop before it reaches them. A loop's bound may be
# any expression in the block's number. Use the picture to test your formula, with other sizes too.
#
# In chapter 4, a row whose first tile was all `-inf` turned to NaN. Some rows here do have a whole
# tile of `-inf`: find one in the picture. Why is that harmless this time?
#
# <details><summary>Answer</summary>
#
# A row's *first* tile always holds key 0, which every query sees. Its maximum is finite from then
# on, so a later tile of `-inf` just adds zeros.
#
# </details>

# %% exercise="causal-attention"

# %% [markdown]
# The same test, on your kernel. From token 100 on, the text is replaced. The picture calls an
# output wrong if it moved, and this time you want some: they should begin exactly at row 100.

# %%
text = torch.randn(1, 128, 64).bfloat16()
edited = torch.cat([text[:, :100], torch.randn(1, 28, 64).bfloat16()], dim=1)
before, after = (simulate(causal_attention_kernel, x, x, x, 64, 64) for x in (text, edited))
after if after.errors else after.outputs(before.output)

# %% [markdown]
# ## What it cost
#
# > **Predict.** Your causal kernel gets 256 tokens, and then 512. The floor doubles. What happens
# > to its traffic?

# %%
print("tokens  floor KiB  yours  with no skipping  three kernels")
for tokens in (256, 512):
    q, k, v = torch.randn(3, 1, tokens, 64).bfloat16()
    yours = simulate(causal_attention_kernel, q, k, v, 64, 64).traffic.global_bytes
    floor = 4 * q.nbytes
    unskipped = 2 * q.nbytes + tokens // 64 * (k.nbytes + v.nbytes)
    unfused = floor + 4 * tokens * tokens * 2
    print(f"{tokens:6} {floor >> 10:10} {yours >> 10:6} {unskipped >> 10:17} {unfused >> 10:14}")

# %% [markdown]
# It about triples. Each block reads the keys and values again, so this traffic still grows with the
# square of the length. But the blocks of one head all read the *same* small arrays at about the
# same time, which is the best case for L2. The scores of three kernels are all different, and far
# too many to cache. And the memory that you must *allocate* now grows only in step with the tokens,
# which is what makes long prompts possible at all. `docs/benchmarks.md` has the model answer's
# time, beside PyTorch's.
#
# > **Go further.** When Granite writes its reply, it keeps the earlier keys and values, and has
# > just one new query for each head. That is chapter 7's single token again, with no reuse, and it
# > gives your kernel only 16 blocks. So split the *keys* among blocks, and let each finish with its
# > own `top`, `total` and `mixed`. How would a second kernel merge two such results? You have
# > already written the formula.
#
# ## What to keep
#
# - The largest array in a computation need not exist. Make it a tile at a time, and use each tile
#   up.
# - Divide last, and rescale *everything* that was measured against the old maximum.
# - Mask the scores, before the maximum. Skip the tiles that the mask would hide.
# - Beside tensor cores, ordinary arithmetic is slow. Count what you spend on each score.
#
# **Next:** [9. An MoE layer](09-moe-layer.ipynb). The gate, the gather, the products and SwiGLU
# come together, with a different number of tokens for every expert.
