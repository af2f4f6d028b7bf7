# %% [markdown]
# # 16. Memory
#
# The last chapter's layer read 8 experts, used them once and threw them away. Today it gets a pool
# that lasts. That takes three things: a cheap way to read an expert, a place to read it *into*, and
# a rule for which expert gives up its row.
#
# A rule can help only if the past says something about the future. Here is the recording that you
# met in chapter 9, a **trace** of the experts that the real Granite chose while it answered four
# prompts. (It has nothing to do with tracing a kernel.)
#
# > **Predict.** If routing were random, a token would share a quarter of its experts with the token
# > before, since each takes 8 of 32. What is the real share?

# %%
import os
import tempfile

import mlx.core as mx
import numpy as np
from IPython.display import display

from tilewise import check, hint, solution
from tilewise.moe import traces
from tilewise.moe.baselines import RandomPolicy
from tilewise.moe.lessons import once_written, random_experts, unpacking_layer
from tilewise.pictures.moe import hit_rates
from tilewise.pictures.offload import bars, record, routing, rows_over_time

trace = traces.public()
shared = (trace.ids[1:, :, :, None] == trace.ids[:-1, :, None, :]).any(axis=-1).mean()
print(f"{shared:.0%} of a token's experts were used by the token before. In layer 12:")
routing(trace.ids[:14, 12], trace.experts)

# %% [markdown]
# Nearly half, and the picture shows two reasons. Some columns have short runs, where an expert
# stays in use for a few tokens. Others are busy all the way down. Each pattern will give us a rule.
# First, though, the bytes.
#
# ## One read an expert
#
# A model's own file stores each tensor for all 32 experts together, so one expert lies in nine
# places. Every read is a system call and a round trip to the disk, and six of the nine would fetch
# only a sliver. So the engine repacks the experts once, into a **blob** of records.
#
# Every record has the same size, the **stride**, so finding one needs no index. Its **key** is
# `layer * 32 + expert`, and it starts at byte `key * stride`. The stride is rounded up to whole
# pages of 4,096 bytes, the unit in which most operating systems read and cache a file.

# %%
weights = random_experts(8, hidden=128, inner=64)
layout = {name: (array.shape[1:], array.dtype) for name, array in weights.items()}
sizes = [array[0].nbytes for array in weights.values()]
stride = -(-sum(sizes) // 4096) * 4096

folder = tempfile.TemporaryDirectory()
blob = os.open(f"{folder.name}/experts.blob", os.O_RDWR | os.O_CREAT)
for key in range(8):
    tensors = b"".join(bytes(memoryview(array[key])) for array in weights.values())
    os.write(blob, tensors.ljust(stride, b"\0"))

record(layout, stride)

# %% [markdown]
# In memory the nine tensors must part again, since each belongs in a different array. The system
# call `preadv` does that as it reads: it takes one offset and a *list* of buffers, and fills them
# in turn. A buffer here is a `memoryview`, which is Python's name for some bytes that belong to
# something else.
#
# > **Predict.** The file has ten bytes, and the buffers have room for six. What do they hold after
# > each read? Does the second raise an error?

# %%
with tempfile.TemporaryFile(buffering=0) as file:
    file.write(b"ABCDEFGHIJ")
    first, second = memoryview(bytearray(2)), memoryview(bytearray(4))
    for offset in (0, 7):
        count = os.preadv(file.fileno(), [first, second], offset)
        print(f"from byte {offset}: returned {count}, {bytes(first)}, {bytes(second)}")

# %% [markdown]
# No error. The second was a **short read**, and only its return value says so. The buffers hold
# three new bytes and three old ones. In a pool, that is the front of one expert joined to the back
# of another, and the model would run on it without complaint.
#
# A read can also stop short in the middle of a healthy file, for instance on a network drive, so a
# short read means "ask again". Only a count of 0 means the end.

# %% exercise="moe-blob"

# %% [markdown]
# Here is your loader on the real blob, and then on a disk that gives at most 6,000 bytes at a time.

# %%
with once_written():
    for most in (stride, 6000):

        def read(offset, buffers, most=most):
            count = min(most, os.preadv(blob, buffers, offset))
            print(f"  read at {offset:,} into {len(buffers)} buffers: {count:,} bytes")
            return count

        buffers = [memoryview(bytearray(size)) for size in sizes]
        load_record(read, 3, stride, buffers)
        right = bytes(buffers[-1]) == bytes(memoryview(weights["down_proj.biases"][3]))
        print("the last tensor is right:", right)

# %% [markdown]
# ## A place to read into
#
# You could read into scratch bytes, make an MLX array of them, and assign that to a row. That is
# two more copies of every expert. But `memoryview` works on an MLX array too, and the view is
# *writable*. So the disk can fill a row of the pool directly, and MLX need not be told:

# %%
pool = mx.zeros((3, 4), mx.uint8)
memory = memoryview(pool).cast("B")  # all 12 bytes, in one line

memory[4:8] = b"\x01\x02\x03\x04"
pool

# %% [markdown]
# Take the view of the whole array, and slice the *view*: `pool[1]` is a new array, with memory of
# its own. And `.cast` needs elements that lie side by side. For an array that may be a slice or a
# transpose, `bytes(memoryview(array))` gathers a copy of them, in row order.
#
# In the next chapter, Python threads in the background will fill rows, through views that they took
# long before. That works only as long as the array stays where it is.
#
# > **Predict.** A reader keeps a view of row 1. Meanwhile we put something in row 2, in the
# > ordinary way. Then the reader fills its row with sevens. The two runs differ only in a sum that
# > is built and never evaluated. Do the sevens arrive?


# %%
def address(array):
    return np.frombuffer(memoryview(array).cast("B"), np.uint8).ctypes.data


for graph_is_pending in (False, True):
    pool = mx.zeros((3, 4), mx.uint8)
    kept, before = memoryview(pool).cast("B")[4:8], address(pool)
    total = pool.sum() if graph_is_pending else None

    pool[2] = 9
    mx.eval(pool)
    moved = address(pool) != before

    if graph_is_pending or not moved:  # a view of memory that has been freed must not be written
        kept[:] = b"\x07" * 4
    print(f"graph pending: {graph_is_pending!s:5}  moved: {moved!s:5}  pool: {pool.tolist()}")

# %% [markdown]
# **The pool moved.** To MLX, `pool[2] = 9` is an operation like any other. It makes a *new* array,
# and points the name `pool` at it. If nothing else needs the old one, MLX reuses its memory, and it
# looks like a write in place. But the pending sum was promised the old values, so this time MLX
# copied the whole pool, and the sevens went to the copy that was left behind.
#
# In an engine this shows as a wrong expert now and then, depending on what was pending. It looks
# like a race, yet there is not a thread in sight, and no lock will cure it. The cure is an **owned
# pool**: allocate it once, and never let an MLX operation assign to it. One assignment anywhere is
# enough to break it.

# %% exercise="moe-pool"

# %% [markdown]
# Going behind MLX's back has a price. It can no longer protect a pending graph from *you*.
#
# > **Repair.** This pool has one row. It computes with expert 3, and then loads expert 5 and
# > computes with that. One of the two results is wrong. Which? Add one line to put it right.

# %%
x, one = mx.random.normal((1, 128), key=mx.random.key(0)), mx.ones((1, 1))

with once_written():
    pool, outputs = OwnedPool(layout, rows=1), {}
    for key in (3, 5):
        os.preadv(blob, pool.buffers(0), key * stride)
        arrays, slots = pool.select([0])
        outputs[key] = unpacking_layer(x, slots[None], one, arrays, 64, 4)

    for key, output in outputs.items():
        resident = unpacking_layer(x, mx.array([[key]]), one, weights, 64, 4)
        print(f"expert {key} is right: {mx.allclose(output, resident).item()}")

# %% [markdown]
# <details><summary>The diagnosis</summary>
#
# The first. Its graph says "use row 0", and by the time that it runs, row 0 holds expert 5. Call
# `mx.eval(outputs[key])` before the row is given away. `mx.async_eval` is not enough: it starts the
# work and does not wait for it.
#
# </details>
#
# ## What to forget
#
# One pool serves all 24 layers. When a layer needs a key that is there, that is a **hit**.
# Otherwise it is a **miss**, and if the pool is full, a **policy** must **evict** some other key.
# It may not pick one that this same layer needs, so those are **protected**. A pool with a policy
# is a **cache**, like a GPU's L2, but one that you control.
#
# None of that involves any bytes, so we can try a policy on the trace without running the model.
# Each **step** is the keys of one layer of one token.


# %%
def hit_rate(policy, steps, rows):
    held, hits = set(), 0
    for step in steps:
        for key in step:
            hits += key in held
            if key not in held and len(held) == rows:
                held.remove(policy.evict(set(step)))
            held.add(key)
            policy.touch(key)
    return hits / sum(map(len, steps))


steps = trace.head(96).steps()  # the reply to the first prompt
print(f"{len(steps):,} steps, such as {steps[1]}")
rate = hit_rate(RandomPolicy(), steps, 384)
print(f"with 384 rows for 768 experts, random eviction hits {rate:.1%}")

# %% [markdown]
# That is the figure to beat. The short runs in the first picture suggest a rule: what was used
# lately will be used again, so evict the least recently used key. That policy is called **LRU**.

# %% exercise="moe-lru"

# %% [markdown]
# > **Predict.** With half of the experts in memory, LRU beats random eviction. What does it get
# > with an eighth of them, where random eviction gets under 10%?

# %%
shares = [1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2, 3 / 4]


def curve(make_policy):
    return {share: hit_rate(make_policy(), steps, int(share * trace.records)) for share in shares}


curves = {"random": curve(RandomPolicy)}
with once_written():
    curves["LRU"] = curve(LRUPolicy)
hit_rates(curves)

# %% [markdown]
# Nothing at all, which is worse than chance. To see why, watch your policy on a model of four
# layers with one expert each, and a pool of three rows.


# %%
def watch(policy, keys, rows):
    row_of, moments = {}, []
    for key in keys:
        outcome = "hit" if key in row_of else "miss"
        if key not in row_of:
            row_of[key] = len(row_of) if len(row_of) < rows else row_of.pop(policy.evict({key}))
        policy.touch(key)
        moments.append((f"{key}\n{outcome}", {row: key for key, row in row_of.items()}))
    return rows_over_time("The key that is needed, and then the pool. Reads are outlined.", moments)


with once_written():
    display(watch(LRUPolicy(), [0, 1, 2, 3] * 4, rows=3))

# %% [markdown]
# A model is a loop. The key that has waited longest belongs to the layer that is *about to run*, so
# LRU always evicts just what is needed next. One token of Granite uses 24 x 8 = 192 keys, a quarter
# of them all, and that is where the curve leaps up.
#
# The busy columns suggest another rule: count each key's uses, and evict the least frequently used.
# That is **LFU**. Two details decide whether it works.
#
# - A count must outlive its key's row. Otherwise every key that comes back starts again at 1, and
#   is the first to go.
# - Counts must **decay**. Otherwise the favourites of an old conversation keep their rows for ever.
#   We halve all of them at intervals, so that a use loses half of its worth in each **half-life**.

# %% exercise="moe-lfu"

# %% [markdown]
# > **Predict.** Which half-life is best: one token, 16 tokens, or never halving? This run covers
# > the end of one reply and the start of the next.

# %%
two_replies = trace.head(144).steps()[48 * trace.layers :]
half_lives = {"1 token": 192, "4 tokens": 768, "16 tokens": 3072, "never": 10**9}

with once_written():
    rates = {name: hit_rate(LFUPolicy(n), two_replies, 384) for name, n in half_lives.items()}
    display(bars("Hit rate by half-life, with half of the experts in memory.", rates, "{:.1%}"))

# %% [markdown]
# With a short half-life only the latest use counts, and LFU turns into LRU. With a long one it is
# slow to notice a change of subject. Between them is a broad, flat top, so there is no need to tune
# it finely. The engine uses 16 tokens.
#
# ## Rows that never change hands
#
# If some experts are favourites whatever the subject, we could find them beforehand, load them at
# the start and **pin** them. A pinned key is always a hit, and the policy never hears of it.

# %% exercise="moe-pins"

# %% [markdown]
# The pins must come from *other* prompts than the one that we measure on. Choosing them from the
# same text would be a look at the future.
#
# > **Predict.** The pool has 96 rows, where LRU gets no hits. Does pinning help LRU? Does it help
# > LFU?

# %%
other_prompts = [key for step in trace.steps()[96 * trace.layers :] for key in step]


def hit_rate_with_pins(policy, count, rows=96):
    pins = set(choose_pins(other_prompts, count))
    unpinned = [[key for key in step if key not in pins] for step in steps]
    miss_rate = 1 - hit_rate(policy, unpinned, rows - count)
    return 1 - miss_rate * sum(map(len, unpinned)) / sum(map(len, steps))


with once_written():
    rates = {f"LRU, {n} pinned": hit_rate_with_pins(LRUPolicy(), n) for n in (0, 44, 88)}
    rates |= {f"LFU, {n} pinned": hit_rate_with_pins(LFUPolicy(3072), n) for n in (0, 44, 88)}
    display(bars("Hit rate with 96 rows.", rates, "{:.1%}"))

# %% [markdown]
# Pins rescue LRU, because they are out of its reach as the loop comes round. They do little for
# LFU, which finds the same favourites by itself, and can change its mind. Pin when you know
# something that a policy cannot learn in time.
#
# ## How good could it get?
#
# Every kernel in this course was measured against a floor, and a policy should be too. Suppose that
# you knew the whole future. László Bélády showed in 1966 what to do with it: **evict the key whose
# next use is furthest away**. Any other victim is wanted back sooner, so swapping it for this one
# can never cost a hit.
#
# No engine can run that rule, but on a trace we can.
#
# > **Predict.** Go back to the loop of four keys in three rows. When key 3 first arrives, which key
# > would Bélády evict? How many of the 16 uses can be hits?

# %% exercise="moe-belady"

# %% [markdown]
# ## What it cost

# %%
with once_written():
    print("hits on the loop of four:", belady_hits([[0], [1], [2], [3]] * 4, 3), "of 16")
    curves["LFU"] = curve(lambda: LFUPolicy(3072))
    curves["Bélády's bound"] = {
        share: belady_hits(steps, int(share * trace.records)) / (8 * len(steps)) for share in shares
    }
    display(hit_rates(curves))

# %% [markdown]
# LFU has no cliff. It loses to LRU only at a quarter, where LRU holds exactly the last token. And
# no policy, however clever, can go above the top line.
#
# The curves look close together, but time is spent on the *misses*. Here they are as waiting, with
# half of the experts in memory, and records of 983,040 bytes on a disk that reads 0.5 GB a second:

# %%
no_pool = 24 * 8 * 983_040 / 0.5e9 * 1000
waits = {"no pool": no_pool} | {
    name: no_pool * (1 - rates[1 / 2]) for name, rates in curves.items()
}
bars("Time on the disk for each token, calculated from the hit rates.", waits, "{:.0f} ms")

# %% [markdown]
# The pool has cut the wait to about a quarter, and a perfect policy could only halve it again.
# There is little more to gain by reading *less*.
#
# ## What to keep
#
# - Lay data out as it will be read: one record, one offset, one call. Check the count.
# - Memory that you write behind a library's back must be yours alone. Never assign to the pool, and
#   evaluate before you reuse a row.
# - A loop that is longer than the cache defeats LRU. Decayed counts survive it.
# - Measure a policy on a real trace, against Bélády's bound, and not on the text that you tuned it
#   on.
#
# **Next:** [17. Hiding the disk](17-hiding-the-disk.ipynb). While the disk reads, the processor
# waits, and while the processor works, the disk is idle. The reads that remain can start *sooner*.
