# %% [markdown]
# # 14. PTO: the cube section
#
# Most of Granite's arithmetic is in its experts' matrices. In chapter 9 you ran them on a GPU, by
# sorting the tokens into a group for each expert. Nobody knows a group's size until the router has
# run, and the cube knows only tiles of a fixed shape, which nothing clips. How do you keep it fed?
#
# You will get there in three steps: a plain matmul, a kernel that sorts the tokens by expert, and
# one matmul for all the experts at once. First, the smallest product that the cube can make.
#
# > **Predict.** This multiplies two matrices of 16 by 16. How many tiles does it need? An add on
# > a vector core needs at most three.

# %%
import torch
from IPython.display import display
from ptodsl import pto

from tilewise import check, hint, simulate, solution
from tilewise.pto import FOR_910B
from tilewise.pto.listing import side_by_side

F16, F32 = pto.ptr(pto.f16, "gm"), pto.ptr(pto.f32, "gm")
MAT = {"memory_space": "mat", "blayout": "ColMajor", "slayout": "RowMajor"}
LEFT = {"memory_space": "left", "blayout": "RowMajor", "slayout": "RowMajor"}
RIGHT = {"memory_space": "right", "blayout": "RowMajor", "slayout": "ColMajor"}
ACC = {"memory_space": "acc", "blayout": "ColMajor", "slayout": "RowMajor", "fractal_size": 1024}
SQUARE = {"shape": [16, 16], "strides": [16, 1]}


@pto.jit(**FOR_910B)
def one_product(a: F16, b: F16, out: F32):
    with pto.section("cube"):
        a_mat = pto.alloc_tile(shape=[16, 16], dtype=pto.f16, **MAT)
        b_mat = pto.alloc_tile(shape=[16, 16], dtype=pto.f16, **MAT)
        left = pto.alloc_tile(shape=[16, 16], dtype=pto.f16, **LEFT)
        right = pto.alloc_tile(shape=[16, 16], dtype=pto.f16, **RIGHT)
        product = pto.alloc_tile(shape=[16, 16], dtype=pto.f32, **ACC)
        pto.tile.load(pto.make_tensor_view(a, **SQUARE), a_mat)
        pto.tile.load(pto.make_tensor_view(b, **SQUARE), b_mat)
        pto.tile.mov(a_mat, left)
        pto.tile.mov(b_mat, right)
        pto.tile.matmul(left, right, product)
        pto.tile.store(product, pto.make_tensor_view(out, **SQUARE))


a, out = torch.arange(256.0).reshape(16, 16).half(), torch.zeros(16, 16)
run = simulate(one_product, a, 2 * torch.eye(16).half(), out)
display(out[:2, :8], run.timeline())

# %% [markdown]
# Five, and four pipes. The cube reads only from L0A and L0B, and `load` cannot fill those,
# so each operand stops in L1 on the way. It is chapter 11's road, under new names.
#
# | PTO's name | Memory | Holds | Filled by | On pipe |
# |---|---|---|---|---|
# | `mat` | L1 | either operand, fresh from GM | `load` | MTE2 |
# | `left` | L0A | the left operand | `mov` | MTE1 |
# | `right` | L0B | the right operand | `mov` | MTE1 |
# | `acc` | L0C | the product, in float32 | `matmul` | M |
#
# The `store` from `acc` goes straight to GM, on FIX.
#
# The rest of each dictionary is a **layout**. These tiles are stored as fractals, little squares of
# 16 by 16. `blayout` is the order of the fractals in the tile, and `slayout` the order of the
# numbers in a fractal. The names draw the path that your eye takes: **Z** goes along the rows, and
# **N** down the columns.
#
# ```text
#  Z:  0 1      N:  0 2       mat, acc   NZ   fractals in N order, numbers in Z order
#      2 3          1 3       left       ZZ
#                             right      ZN   a column of the right operand lies together
# ```
#
# You never rearrange anything yourself: `load`, `mov` and `store` do so as they copy. You only have
# to declare what each memory expects, so the stubs bring these four dictionaries with them.
#
# ## A longer sum
#
# L0A holds 64 KiB, so a real product is made in steps along `K`, the axis that is summed over. The
# running sum stays in `acc` until it is complete. There are two instructions for that:
#
# ```text
# pto.tile.matmul(left, right, total)               total  = left @ right
# pto.tile.matmul_acc(total, left, right, total)    total += left @ right
# ```
#
# > **Predict.** What would go wrong if every step used the first? And if every step used the
# > second? When your kernel passes, try both, and see what the check says.

# %% exercise="pto-matmul"

# %% [markdown]
# Your kernel on one tile of `out`, with four steps along `K`.
#
# > **Predict.** Which pipe is the busiest: the one that multiplies, or one that fetches?

# %%
a, b = torch.randn(64, 256).half(), torch.randn(256, 64).half()
simulate(pto_matmul_kernel, a, b, torch.zeros(64, 64), 64, 64, 256).timeline()

# %% [markdown]
# MTE2, by far. With tiles of this size the cube spends most of its time waiting for operands. Keep
# that in mind: it will decide what the experts cost.
#
# ## The wrong core
#
# A cube core has no UB and no V pipe, and a vector core has no L1 or L0. Each section is compiled
# for one of them, so an instruction in the wrong section asks for hardware that is not there.
#
# > **Repair.** An expert's product is followed by an activation, here a ReLU, `max(x, 0)`, in place
# > of Granite's SwiGLU. This kernel was started from a copy of the product's. ptoas accepts it.
# > Mend it. How many cores run your version, and does each have its own rows?


# %%
@pto.jit(**FOR_910B)
def activate(product: F32, out: F32):
    with pto.section("cube"):
        tile = pto.alloc_tile(shape=[16, 16], dtype=pto.f32)
        pto.tile.load(pto.make_tensor_view(product, **SQUARE), tile, offsets=[0, 0])
        pto.tile.relu(tile, tile)
        pto.tile.store(tile, pto.make_tensor_view(out, **SQUARE), offsets=[0, 0])


simulate(activate, torch.randn(16, 16), torch.zeros(16, 16))

# %% [markdown]
# Why not put both sections in one kernel? On the 910B the product would have to pass through GM in
# any case, with a flag between the cores, as in chapter 11. And ptoas 0.80 inserts its flags as
# though one core ran both sections. So in this chapter a kernel has one section, and the end of one
# launch is the signal for the next.
#
# Choose the section by the work, then. Products go to the cube. Everything else goes to the vector
# cores, even work with no arithmetic in it at all.
#
# ## Sorting tokens by expert
#
# The cube wants 16 rows at a time, all for the same matrix. The router gives the opposite: for each
# token, a list of experts. The cure is chapter 9's. Here are five tokens, each choosing two of four
# experts, which makes ten pairs.
#
# > **Predict.** Line the pairs up expert by expert. Which rows belong to expert 2? Which to expert
# > 1?


# %%
def plan(chosen, experts):
    """The row that each pair goes to, and the row at which each expert starts."""
    places = chosen.flatten().argsort(stable=True).argsort().reshape(chosen.shape)
    counts = chosen.flatten().bincount(minlength=experts)
    return places.int(), torch.cat([counts.new_zeros(1), counts.cumsum(0)]).int()


chosen = torch.tensor([[2, 0], [3, 2], [0, 2], [2, 3], [0, 3]])
places, starts = plan(chosen, experts=4)
print("places", places.tolist())
print("starts", starts.tolist())

# %% [markdown]
# Expert 2 has rows 3 to 6. Expert 1 starts at row 3 and stops there too: nobody chose it. Those two
# small tables are the whole plan. They are chapter 9's `row_of_pair` and `offsets`, renamed because
# PTO has its own use for the word *offsets*. There you made them with atomics and a scan. Here they
# are given, and what is left is to move the tokens, which Ascend's libraries call **token
# permute**.
#
# Chapter 1's gather read a token again for every expert that wanted it. Turn that inside out, as
# you did in chapter 9: read each token once, and write it to all its places.
#
# For that the kernel must read a number from memory and use it as an offset. That is scalar work,
# on pipe S, and needs no view and no tile:
#
# ```text
# value = pto.load(pointer, i)      element i, counting as if the tensor were flat
# ```

# %% exercise="pto-token-permute"

# %% [markdown]
# The five tokens again, each filled with its own number. Then Granite's sizes, at which chapter 1's
# gather moved 1.78 times the floor.

# %%
tokens = torch.arange(5.0)[:, None].repeat(1, 16).half()
permuted = torch.zeros(10, 16).half()
simulate(pto_permute_kernel, tokens, places, permuted, 5, 16, 2)
print("row by row, the tokens are", permuted[:, 0].int().tolist())

torch.manual_seed(0)
eight_each, _ = plan(torch.randn(16, 32).topk(8).indices, experts=32)
batch, sorted_batch = torch.randn(16, 1024).half(), torch.zeros(128, 1024).half()
simulate(pto_permute_kernel, batch, eight_each, sorted_batch, 16, 1024, 8).traffic

# %% [markdown]
# ## One matmul for all the experts
#
# Now each expert's rows lie together, and you could launch your matmul once for each. But that is
# 32 launches for one layer, and Python would have to wait for the router to learn their sizes. A
# **grouped matmul**, chapter 9's grouped GEMM, is a single launch that reads `starts` for itself.
# (Here each expert's matrix is stored `K` by `N`, like your matmul's `b`, so nothing is
# transposed.)
#
# ```text
#  rows of x      weights         rows of out
#  0 1 2       @  expert 0   ->   0 1 2
#                 expert 1                       no rows, so it is never read
#  3 4 5 6     @  expert 2   ->   3 4 5 6
#  7 8 9       @  expert 3   ->   7 8 9
# ```
#
# > **Predict.** A tile on the cube has at least 16 rows, and expert 0 has 3. Suppose that you load
# > and store all 16 anyway. In a large batch, none of them is out of bounds. What
# > goes wrong?
#
# Rows 3 to 15 are multiplied by the wrong expert, and stored over the right results, perhaps just
# as another block is storing those. As in chapter 9, this ragged edge is in the *middle* of a
# tensor. On the GPU you tested each row. Here the cure is `valid_shape`, which the cube honours as
# the vector cores do.

# %% exercise="pto-grouped-matmul"

# %% [markdown]
# Your two kernels together take chapter 9's layer as far as its first product. Here they are
# against PyTorch, which looks up an expert's matrix for every pair.

# %%
tokens, weights = torch.randn(5, 64).half(), torch.randn(4, 64, 64).half()
permuted, products = torch.zeros(10, 64).half(), torch.zeros(10, 64)

simulate(pto_permute_kernel, tokens, places, permuted, 5, 64, 2)
run = simulate(pto_grouped_matmul_kernel, permuted, weights, starts, products, 10, 4, 64, 64)

expected = torch.einsum("tk,tjkn->tjn", tokens.float(), weights[chosen].float())
print(f"largest difference: {(products[places] - expected).abs().max():.1e}")
run.timeline()

# %% [markdown]
# Three products for four experts. And `products[places]` put the results back in token order, so
# the same table serves for the way home.
#
# ## Attention in pieces
#
# One more kernel completes the set, and it comes from the other half of Granite's layer. When a
# model generates text, one new token attends to thousands of earlier ones. That is a single row of
# work, so to keep many cores busy the *context* is cut into parts. Each part gets an ordinary
# attention, two products on the cube with a softmax between them. Then the parts must be merged,
# which is the question that chapter 8 left you with.
#
# > **Predict.** Each part's result is a weighted average of its own values. Is the whole just the
# > mean of the two?

# %%
scores, values = torch.tensor([1.0, 2.0, 5.0, 6.0]), torch.tensor([10.0, 20.0, 30.0, 40.0])
halves = (slice(0, 2), slice(2, 4))
parts = torch.stack([scores[half].softmax(0) @ values[half] for half in halves])
lse = torch.stack([scores[half].logsumexp(0) for half in halves])

print(f"the whole            {scores.softmax(0) @ values:.4f}")
print(f"mean of the parts    {parts.mean():.4f}")
print(f"softmax(lse) @ parts {lse.softmax(0) @ parts:.4f}")

# %% [markdown]
# No: the second half has the higher scores, and deserves nearly all the weight. Each part divided
# by its own sum of exponentials, and so forgot how large that sum was. Have it hand over the sum's
# logarithm as well, the log-sum-exp of chapter 4, or **lse**, and the parts can be weighed again.
# This is the **attention update**. It is chapter 4's online softmax, between kernels instead of
# within one.
#
# It has no product in it, so it belongs to the vector cores. A token of Granite's has 16 heads,
# each with 64 numbers and an lse of its own, and that makes a small puzzle. `exp`, `max` and `div`
# take only row-major tiles, while `rowexpandmul` wants its numbers in a column. But a 1 by 16 row
# and a column-major 16 by 1 column are the *same 64 bytes*:
#
# ```text
# column = pto.tile.reshape(row, shape=[16, 1], blayout="ColMajor")
# ```
#
# That copies nothing. It is a second name for the tile, and sees whatever is written to the first.

# %% exercise="pto-attention-update"

# %% [markdown]
# Your kernel also returns the merged lse, so its result is a part like any other. Here it joins
# three parts of a context, in two launches. Then find your reshapes in the listing: did ptoas give
# them an address?

# %%
scores, values = 4 * torch.randn(2, 16, 90), torch.randn(90, 64)
pieces = [
    (s.softmax(-1) @ v, s.logsumexp(-1))
    for s, v in zip(scores.chunk(3, dim=-1), values.chunk(3), strict=True)
]
so_far = pieces[0]
for piece in pieces[1:]:
    merged = torch.zeros(2, 16, 64), torch.zeros(2, 16)
    simulate(pto_attention_update_kernel, *so_far, *piece, *merged, 2)
    so_far = merged

print(f"largest difference: {(so_far[0] - scores.softmax(-1) @ values).abs().max():.1e}")
side_by_side(pto_attention_update_kernel, after_ptoas=True)

# %% [markdown]
# It gave them none: a second name takes no room in UB.
#
# ## What it cost
#
# Back to the experts, with 32 of them and 8 for each token as in Granite, but with small matrices.
#
# > **Predict.** One token needs 8 experts' matrices. Do 16 tokens move 16 times as many bytes?

# %%
torch.manual_seed(0)
weights = torch.randn(32, 128, 128).half()

print("tokens  experts used  KiB moved  KiB a token  modelled cycles a token")
for count in (1, 4, 16, 48):
    _, starts = plan(torch.randn(count, 32).topk(8).indices, experts=32)
    rows = 8 * count
    x, products = torch.randn(rows, 128).half(), torch.zeros(rows, 128)
    run = simulate(pto_grouped_matmul_kernel, x, weights, starts, products, rows, 32, 128, 128)
    used, moved = (starts.diff() > 0).sum(), run.traffic.global_bytes / 1024
    print(f"{count:6} {used:13} {moved:10,.0f} {moved / count:12,.0f} {run.cycles / count:24,.0f}")

# %% [markdown]
# Far fewer. The bytes are mostly weights, and an expert's matrix costs the same to fetch for one
# row as for sixteen. So the cost follows the number of *experts used*, and a batch shares it out.
#
# Now read the first row again, because that is a model answering one person: one token at a time,
# eight matrices fetched, and each used for a single row. No kernel can mend that. What is left is
# to choose *where the matrices are fetched from*, and when.
#
# ## What to keep
#
# - GM to `mat`, `mat` to `left` and `right`, a product into `acc`, and `acc` to GM.
# - Start a sum with `matmul`, and go on with `matmul_acc`.
# - Products go in the cube section, and everything else in the vector section. ptoas will not tell
#   you if you mix them up.
# - Sort the tokens by expert, and let one kernel read the groups' bounds from memory.
# - Keep the lse beside a softmax's result, and you can merge it with another later.
#
# **Next:** [15. MoE in MLX](15-moe-in-mlx.ipynb). The last part of the course builds an engine that
# leaves half of the experts on disk.
