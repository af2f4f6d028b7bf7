# %% [markdown]
# # 9. An MoE layer
#
# You have a gate that chooses experts, and a matrix product that keeps the tensor cores busy. They
# do not yet fit together. The product wants many tokens that share one matrix, and the gate has
# just sent every token somewhere different. This chapter closes the gap, and ends with a whole
# layer of Granite's experts in a race with PyTorch. Allow two sittings.
#
# Here are six tokens, each of which chose two of five experts. Call one such choice a **pair**: a
# token, and one of its experts. A pair's **rank** is its column, 0 for the token's first choice.
#
# > **Predict.** Line the twelve pairs up by expert, keeping each expert's tokens in order. Number
# > the places from 0. Where do token 3's two pairs land?

# %%
from functools import partial

import tilelang
import tilelang.language as T
import torch
from torch.nn.functional import silu

from tilewise import check, hint, progress, simulate, solution
from tilewise.moe import traces
from tilewise.pictures import groups

topk_idx = torch.tensor([[3, 0], [1, 3], [3, 4], [0, 3], [4, 1], [3, 0]], dtype=torch.int32)
groups.permutation(topk_idx)

# %% [markdown]
# In rows 1 and 8. Each expert's pairs now lie together, in a **group**, and a group is a matrix
# that can be multiplied by that expert's weights. Notice how uneven they are: expert 3 has five
# rows, and expert 2 has none. (The indices are int32 from here on, which is all that they need.)
#
# Here is the whole layer in PyTorch. An expert is chapter 2's SwiGLU between two products. The
# first takes a token of `hidden` numbers to a `gate` and an `up` of `inner` numbers each, with the
# two matrices stacked as `gate_up`. The second, `down`, brings it back. (In Granite, `hidden` is
# 1,024 and `inner` is 512.) In this chapter's code, `weights` always means chapter 5's: how much
# each pair counts. You will write a kernel for each numbered step.

# %%
torch.manual_seed(0)
hidden, inner = 16, 8
x = torch.randn(6, hidden).bfloat16()
weights = torch.randn(6, 2).softmax(dim=1)
gate_up = (torch.randn(5, 2 * inner, hidden) / hidden**0.5).bfloat16()
down = (torch.randn(5, hidden, inner) / inner**0.5).bfloat16()


def grouped(rows, counts, matrices):
    parts = zip(rows.split(counts.tolist()), matrices, strict=True)
    return torch.cat([group.float() @ matrix.float().T for group, matrix in parts])


counts = topk_idx.flatten().bincount(minlength=5)  # 1. count
offsets = torch.cat([torch.tensor([0]), counts.cumsum(0)]).int()

pair_of_row = topk_idx.flatten().argsort(stable=True)  # 2. permute
row_of_pair = pair_of_row.argsort().view(6, 2).int()
sorted_x = x[pair_of_row // 2]

gate, up = grouped(sorted_x, counts, gate_up).chunk(2, dim=1)  # 3. multiply
activations = (silu(gate) * up).bfloat16()
results = grouped(activations, counts, down).bfloat16()

out = (weights[..., None] * results[row_of_pair]).sum(dim=1)  # 4. combine
print("counts ", counts.tolist())
print("offsets", offsets.tolist())

# %% [markdown]
# The group of expert `e` runs from `offsets[e]` up to `offsets[e + 1]`. Check that against the
# picture, and see what it says for expert 2.
#
# Is the sorting worth it? Without it, every pair fetches an expert for itself. With it, an expert
# is fetched once for its whole group. The course comes with a recording of the experts that Granite
# really chose as it wrote four replies, so we can count.
#
# > **Predict.** Each token takes 8 of 32 experts. How many different experts do 4 tokens need? And
# > 64 tokens?

# %%
chosen = torch.from_numpy(traces.public().ids[:, 12])  # one layer, from the middle of the model
EXPERT_BYTES = 3 * 1024 * 512 * 2  # gate, up and down, in bfloat16

print("tokens   pairs   experts   MB by pair   MB by group")
for tokens in (1, 4, 16, 64, len(chosen)):
    pairs, used = chosen[:tokens].numel(), len(chosen[:tokens].unique())
    megabytes = [n * EXPERT_BYTES / 1e6 for n in (pairs, used)]
    print(f"{tokens:6}{pairs:8}{used:10}{megabytes[0]:13,.0f}{megabytes[1]:14,.0f}")

sizes = chosen.flatten().bincount()
print(f"\nIn the last line, the groups have from {sizes.min()} to {sizes.max()} rows.")

# %% [markdown]
# For one token it saves nothing. But there are only 32 experts to fetch, however many tokens come,
# so the saving grows without limit. And real groups are as uneven as our toy ones. No kernel in
# this chapter may assume anything about their sizes.
#
# ## Counting together
#
# Until now, a thread has known where it would write before it saw any data. To count, it must read
# an index and add 1 *there*, and another thread may have read the same index.
#
# > **Predict.** This kernel counts each token's first choice. Which experts' counts can you trust?


# %%
@tilelang.jit
def first_choices(topk_idx):
    topk_idx: T.Tensor((6, 2), T.int32)
    votes = T.empty((5,), T.int32)
    with T.Kernel(1, threads=32):
        for e in T.Parallel(5):
            votes[e] = 0
    with T.Kernel(6, threads=1) as token:
        expert = topk_idx[token, 0]
        votes[expert] += 1
    return votes


run = simulate(first_choices, topk_idx)
print(run.output)
run

# %% [markdown]
# All but expert 3's. `+=` is a load, an addition and a store. Three blocks each load 0, and each
# store 1. No barrier can mend that, since barriers do not reach across blocks.
#
# `T.atomic_add(votes[expert], 1)` is an **atomic** addition: the memory system does all three
# steps as one, and rivals take turns. **Repair the kernel** with it, and expert 3 should get 3.
#
# The kernel has a second novelty: two `with T.Kernel` statements. Each is a launch of its own, and
# the second starts when every block of the first has finished. That is the barrier between blocks
# that chapter 6 could not give you. Here it makes sure that the zeros are in place before anyone
# adds to them.
#
# Turns take time, though, and Granite's pairs all queue at just 32 addresses. Atomics work on
# shared memory too, so let each block keep a private tally there, and add only its totals to the
# global one. A block of 256 tokens then makes 32 global additions in place of 256 x 8 = 2,048.
#
# | You write | It does |
# |---|---|
# | `T.atomic_add(tally[e], n)` | `tally[e] += n`, safely, in shared or global memory |
# | `T.sync_threads()` | goes between a tally's atomics and any plain read or write of it |
# | `T.cumsum(tile, dim=0)` | turns a shared tile into its running totals, in place |
#
# Running totals are also called a **scan**. You repaired one in chapter 6, and may now use
# TileLang's.

# %% exercise="count-tokens"

# %% [markdown]
# Here is your kernel on Granite's real choices. The counts stay at 0 until you have written it.

# %%
real_counts, real_offsets = torch.zeros(32, dtype=torch.int32), torch.zeros(33, dtype=torch.int32)
simulate(partial(count_tokens_kernel, 32, 8), chosen.int(), real_counts, real_offsets)
for e in range(12):
    print(
        f"expert {e:2}, from row {real_offsets[e]:4}: {real_counts[e]:3}",
        "█" * int(real_counts[e] // 4),
    )

# %% [markdown]
# ## A row for every pair
#
# A pair now knows where its group starts, but not its own place in it. An atomic can settle that
# too. With `return_prev=True` it gives back the value that it found, like the machine that hands
# out numbered **tickets** at a counter.
#
# > **Predict.** Five tokens want the five rows of expert 3. Can two get the same ticket? Which
# > ticket does token 0 get?


# %%
@tilelang.jit
def take_tickets(topk_idx):
    topk_idx: T.Tensor((6, 2), T.int32)
    ticket = T.empty((6, 2), T.int32)
    with T.Kernel(1, threads=32):
        issued = T.alloc_shared((5,), T.int32)
        T.clear(issued)
        T.sync_threads()
        for token, rank in T.Parallel(6, 2):
            ticket[token, rank] = T.atomic_add(issued[topk_idx[token, rank]], 1, return_prev=True)
    return ticket


ticket = simulate(take_tickets, topk_idx).output
print("tokens ", (topk_idx == 3).nonzero()[:, 0].tolist())
print("tickets", ticket[topk_idx == 3].tolist())

# %% [markdown]
# No two get the same. But the second question has no answer. An atomic promises that everyone gets
# a turn, and says nothing of the order. The simulator shows one order, and a GPU may choose another
# on every run.
#
# That is fine while the rows stay hidden inside a layer. It is a nuisance once anyone looks: you
# cannot compare two runs, and training, which sums over a group's rows, would round differently
# each time. So the next contract asks for the **stable** order, in which a group's tokens keep the
# order that they came in.
#
# A scan gives that order with no queue. Take one expert, and flag the pairs that name it:
#
# | Pair | 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11 |
# |---|---|---|---|---|---|---|---|---|---|---|---|---|
# | Its expert | **3** | 0 | 1 | **3** | **3** | 4 | 0 | **3** | 4 | 1 | **3** | 0 |
# | Flag | 1 | 0 | 0 | 1 | 1 | 0 | 0 | 1 | 0 | 0 | 1 | 0 |
# | Scan | 1 | 1 | 1 | 2 | 3 | 3 | 3 | 4 | 4 | 4 | 5 | 5 |
# | Row | 5 | | | 6 | 7 | | | 8 | | | 9 | |
#
# > **Predict.** How does the last line follow from the scan and `offsets`? If a block could hold
# > only six pairs at a time, what would it have to remember from the first six?

# %% exercise="permute-tokens"

# %% [markdown]
# Your second launch, seen from `sorted_x`. With a block for each token, the numbers down this map
# are the `token` line at the foot of the chapter's first picture.

# %%
rows_out, x_out = torch.empty_like(row_of_pair), torch.empty_like(sorted_x)
run = simulate(partial(permute_tokens_kernel, 5, 2, hidden), x, topk_idx, offsets, rows_out, x_out)
run.touches("sorted_x", by="block")

# %% [markdown]
# ## Many products in one launch
#
# The PyTorch version loops over the experts. That is a launch for each, most of them too small to
# fill a GPU. Worse, `counts.tolist()` makes Python wait until the GPU has counted, and the GPU then
# waits for Python. A **grouped GEMM** does all of the products in one launch, and the sizes never
# leave the GPU: each block reads `offsets` for itself.
#
# Tiles have one height, though, and groups have many. Here is the skeleton of a grouped kernel, in
# which an "expert" just writes its own number into its rows, in tiles of four.
#
# > **Predict.** Expert 0 has three rows. What does its tile do with the fourth?


# %%
@tilelang.jit
def stamp(offsets):
    offsets: T.Tensor((6,), T.int32)
    owner = T.empty((12,), T.int32)
    with T.Kernel(5, threads=4) as expert:
        start, end = offsets[expert], offsets[expert + 1]
        for tile in T.serial(T.ceildiv(end - start, 4)):  # a bound that comes from the data
            for i in T.Parallel(4):
                owner[start + tile * 4 + i] = expert
    return owner


run = simulate(stamp, offsets)
run.outputs(topk_idx.flatten().sort().values)

# %% [markdown]
# **Repair it**, so that every cell is a dot.
#
# <details><summary>The diagnosis</summary>
#
# Since chapter 1, a ragged tile has been forgiven, because writes past the end of a tensor are
# dropped. But the end of a group is in the *middle* of a tensor. What lies beyond it is another
# expert's rows, and the two blocks race for them. Nobody but you knows that edge, so you must test
# for it.
#
# </details>

# %% [markdown]
# Reading over the edge does no harm, since the extra rows of the product are simply not stored.
#
# Now put a real product in the skeleton, and fuse as you did in chapter 2. If one block computes
# the same columns of both `gate` and `up`, it can apply SwiGLU while they are still in registers.
# Neither ever reaches global memory, and each tile of `sorted_x` serves two products.

# %% exercise="grouped-swiglu"

# %% [markdown]
# > **Predict.** Here are the same groups, with five experts that are each a whole tile wide. How
# > many of the five does your kernel read?

# %%
wide_x, matrices = torch.randn(12, 64).bfloat16(), torch.randn(5, 2 * 64, 64).bfloat16()
got = torch.empty(12, 64, dtype=torch.bfloat16)
run = simulate(partial(grouped_swiglu_kernel, 5, 64, 64), wide_x, offsets, matrices, got)
print(f"{run.traffic.bytes_by_tensor['gate_up'] / matrices[0].nbytes:g} experts were read")
run.touches("activations", by="block")

# %% [markdown]
# Four. The loop of expert 2 ran no times, and its weights were never touched. That is the promise
# of a mixture of experts, kept by a kernel: you pay for the experts that you use.
#
# The product with `down` is the same kernel with one accumulator, so we leave it until the end.
#
# ## The way back
#
# A token's results now lie scattered among the groups, and must be weighed and summed. The sum can
# be seen from either end. Each row could **scatter**: add itself to its token, with an atomic. Or
# each token could gather, as in chapter 1: fetch its own rows, and add them up in registers.
#
# > **Predict.** Atomics gave exact counts in any order. Here are three results for one element. Do
# > the two orders give the same sum?

# %%
for dtype in (torch.float32, torch.bfloat16):
    a, b, c = torch.tensor([100.0, 0.2, -100.0], dtype=dtype)
    print(f"{dtype}: a + b + c = {a + b + c:.7f}, and a + c + b = {a + c + b:.7f}")

# %% [markdown]
# No. As you saw in chapter 3, floats round after every addition, so the order matters. Scattering
# would give answers that change from run to run, and in bfloat16 it can lose a small term whole. It
# would also need an output cleared beforehand, and would update each element eight times. Gathering
# has none of these faults, and all that it needs is `row_of_pair`, which you kept. **Where you have
# the choice, give every output one owner.**

# %% exercise="combine"

# %%
got = torch.empty_like(x)
run = simulate(partial(combine_kernel, 2, hidden), results, row_of_pair, weights, got)
run.outputs(out, rtol=2**-7)

# %% [markdown]
# ## Experts in a pool
#
# One more change, which costs the kernels nothing. From chapter 15 on, the model will not fit in
# memory. The experts will stay on disk, and only some will sit in a **pool** of numbered **slots**,
# each the size of one expert. Whoever manages the pool translates experts to slots before the layer
# runs.
#
# > **Predict.** Our four busy experts are loaded into a pool of six slots, in no special order.
# > What must change in the layer?

# %%
slot_of_expert = torch.tensor([4, 0, -1, 5, 2], dtype=torch.int32)  # expert 2 is not loaded
pool_gate_up = torch.full((6, *gate_up.shape[1:]), torch.nan, dtype=torch.bfloat16)
for expert in (0, 1, 3, 4):
    pool_gate_up[slot_of_expert[expert]] = gate_up[expert]

slots = slot_of_expert[topk_idx]
print("slots:", slots.tolist())
print("every pair finds its matrix:", torch.equal(pool_gate_up[slots], gate_up[topk_idx]))

# %% [markdown]
# Only the names. The layer groups by slot, and never learns which expert is which. Slots that no
# token names may hold anything, so their contents must not reach a result, even multiplied by 0.
#
# ## The whole layer
#
# Your last kernel puts all of the launches in one function. What passed between them becomes
# **scratch**: global memory that lives for one call, and starts as garbage. Make it with
# `T.alloc_global(shape, dtype)`, before the first launch. The rows are now private, so tickets will
# do.
#
# As you paste launches together, look at their names. TileLang can confuse two shared tiles that
# have the same one, and it refuses a block's number that is named like an earlier loop's counter.
#
# Get a plain version through the check first. Then ask what there is to win.
#
# > **Predict.** An H100 moves 3.35 TB a second, and its tensor cores do 989 trillion FLOPs. Which
# > limits the layer for one token? Which for 4,096?

# %%
print("tokens   µs to move   µs to multiply")
for tokens in (1, 16, 256, 1024, 4096):
    used = len(chosen[:tokens].unique())
    floor = used * EXPERT_BYTES + 2 * tokens * 1024 * 2  # the experts, and x in and out
    flops = tokens * 8 * 2 * (3 * 1024 * 512)  # a multiplication and an addition for each weight
    print(f"{tokens:6}{floor / 3.35e12 * 1e6:13.1f}{flops / 989e12 * 1e6:17.1f}")

# %% [markdown]
# So there are two different kernels to write. With few tokens the job is to stream the weights: use
# tiles of 16 or 32 rows, many blocks, and as few launches as you can. With many, it is to keep the
# tensor cores busy. A factory knows `tokens`, and can choose with a plain Python `if`. The exercise
# is timed at 4,096 tokens, where four things matter.
#
# **1. A block for each tile.** With a block for each expert, everyone waits for the largest group.
# Share out tiles instead, and start every group on a new tile, so that no tile has two owners:

# %%
groups.tiles(topk_idx, rows=4)

# %% [markdown]
# A small table, here `[0, 1, 3, 3, 4]`, tells each tile whose it is. The edge that you had to test
# for has gone, so the products can be chapter 7's fast kernel, moving whole tiles through a
# pipeline. Nobody reads a spare row's result, but do give it a real token to work on.
#
# The grid must be fixed before the routing is known. Make it large enough for the worst routing,
# mark the tiles left over with -1, and let their blocks leave at once with `T.thread_return()`.
#
# > **Predict.** Each group wastes less than one tile. So how many tiles are always enough? And with
# > tiles of 128 rows, what share of the rows is real for 16 tokens?

# %%
print("tokens   real rows in tiles of 16   of 128")
for tokens in (1, 16, 64, len(chosen)):
    sizes = chosen[:tokens].flatten().bincount()
    shares = [sizes.sum() / ((sizes / rows).ceil().sum() * rows) for rows in (16, 128)]
    print(f"{tokens:6}{shares[0]:27.0%}{shares[1]:9.0%}")

# %% [markdown]
# `pairs // rows + pool` tiles are always enough. Tall tiles are nearly all padding for a small
# batch, and come into their own as the groups grow.
#
# **2. Narrow scratch.** The sorted tokens, the activations and the results each have a row for
# every pair, and each is written once and read at least once.
#
# > **Predict.** At 4,096 tokens, is that more or less than the weights of all 32 experts?

# %%
elements = 4096 * 8 * (1024 + 512 + 1024)
print(f"all the weights:    {32 * EXPERT_BYTES / 1e6:4.0f} MB")
for name, size in (("float32", 4), ("bfloat16", 2)):
    moved = 2 * elements * size
    print(f"{name + ' scratch:':20}{moved / 1e6:4.0f} MB, {moved / 3.35e12 * 1e6:.0f} µs to move")

# %% [markdown]
# Several times more, and in float32 it takes longer than the arithmetic. The copy engine cannot
# convert types either, so float32 scratch also costs the pipeline its fastest loads.
#
# This version of TileLang cannot allocate bfloat16 scratch. The way round is to allocate int16, and
# treat the bits as bfloat16: through `T.view` for a `T.copy` to or from a shared tile, and with
# `T.reinterpret` for single elements. This kernel passes a matrix through scratch, in by the first
# way and out by the second.


# %%
@tilelang.jit
def there_and_back(rows: int):
    @T.prim_func
    def kernel(x: T.Tensor((rows, 64), T.bfloat16), out: T.Tensor((rows, 64), T.bfloat16)):
        bits = T.alloc_global((rows, 64), T.int16)
        scratch = T.view(bits, dtype=T.bfloat16)  # the same memory, under another type
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((rows, 64), T.bfloat16)
            T.copy(x, tile)
            T.copy(tile, scratch)
        with T.Kernel(rows, threads=64) as row:
            for j in T.Parallel(64):
                out[row, j] = T.reinterpret(bits[row, j], T.bfloat16)

    return kernel


sent, received = torch.randn(16, 64).bfloat16(), torch.zeros(16, 64).bfloat16()
simulate(partial(there_and_back, 16), sent, received)
torch.equal(sent, received)

# %% [markdown]
# **3. Copy the tokens, or look them up?** `sorted_x` need not exist. As in chapter 7's convolution,
# a block can fill its tile straight from `x`, given the token of each row. That saves a launch and
# a trip through memory, but gives up the copy engine, which moves only rectangles. Try both. The
# model answer looks tokens up when they are few, and copies them when they are many.
#
# > **A compiler fault to avoid.** Suppose that a `T.Pipelined` loop fills one tile with
# > `T.Parallel` and others with `T.copy`. TileLang 0.1.16 starts to refill the first as soon as the
# > *first copied* tile has had its last use, even if a later `T.gemm` still needs it. So copy first
# > the tile that is used last: if you multiply by `gate` and then `up`, copy `up` and then `gate`.
# > The simulator reports the wrong order when the loop has more steps than stages.
#
# **4. Few launches.** Clearing, counting, scanning and placing took four launches, with almost
# nothing to do in each. All of the indices fit in L2 many times over, so it can be quicker for each
# block to count them all for itself than to wait for a launch that counts them once. For the first
# time, moving *more* bytes is the way to go faster.
#
# The model answer also lets each launch get ready while the one before it ends. `T.pdl_trigger()`
# allows the next to start early, and `T.pdl_sync()` makes it wait before it uses any results. Leave
# that polish until last.
#
# Your rival is PyTorch's sort, its `grouped_mm` and its elementwise kernels. `docs/benchmarks.md`
# has the measured times.

# %% exercise="moe-layer"

# %% [markdown]
# ## What it cost
#
# Here is your layer on a small pool, with four tokens that use three of its six slots.
#
# > **Predict.** Which tensors account for most of the bytes? How many times is each used expert
# > read?

# %%
layer = {
    "x": torch.randn(4, 256).bfloat16(),
    "slots": torch.tensor([[5, 0], [0, 5], [2, 5], [5, 2]], dtype=torch.int32),
    "weights": torch.full((4, 2), 0.5),
    "gate_up": torch.randn(6, 2 * 128, 256).bfloat16() / 16,
    "down": torch.randn(6, 256, 128).bfloat16() / 16,
    "out": torch.empty(4, 256, dtype=torch.bfloat16),
}
run = simulate(partial(moe_layer_kernel, 4, 256, 128, 6, 2), *layer.values())
moved = run.traffic.bytes_by_tensor
print(f"three experts hold {3 * (layer['gate_up'][0].nbytes + layer['down'][0].nbytes):9,} bytes")
print(f"read from the pool {moved['gate_up'] + moved['down']:9,}")
print(f"everything else    {moved.total() - moved['gate_up'] - moved['down']:9,}")

# %% [markdown]
# If the first two lines agree, each expert that was needed was read once, and the rest not at all.
# If the third is large, you are carrying the spare rows of tall tiles, which short ones would save.
# For a few tokens, a good layer costs what it costs to fetch its experts. Remember that when they
# have to come from a disk.
#
# > **To think about.** With a single token, every group has one row or none. Which of your launches
# > are then doing nothing useful? Could chapter 7's GEMV do the layer in two?
#
# ## What you have built
#
# | Step | The difficulty | The tool |
# |---|---|---|
# | count | the data decides who writes where | atomics, tallied in shared memory first |
# | permute | atomics keep no order | flags and a scan |
# | multiply | sizes that only the GPU knows | blocks that look up their own work |
# | combine | many results for one output | a gather, so that each output has one owner |
#
# **Next:** [10. UB and tiles](10-ub-and-tiles.ipynb). Chapters 10 to 14 take these kernels to
# another kind of chip, Huawei's Ascend, where you arrange by hand much of what the compiler has
# done for you here. Chapters 15 to 18 come back to the pool, and ask the question that this layer
# left to someone else: which experts should be in it?

# %%
progress()
