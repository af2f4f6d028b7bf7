# %% [markdown]
# # 17. Hiding the disk
#
# A good policy leaves a few misses in every layer, and the layer stops for each. The disk and the
# processor are two machines, and could work at once, as copying and computing did in your pipelined
# kernels. What stops them?
#
# To see, we **replay** Granite's trace on a **virtual clock**. No bytes move, and each action has a
# set cost: a layer takes 1 unit to compute, and a read takes 0.25. So every time in this chapter is
# simulated, and the same on any machine. The engine's **frame** runs the loop, with a plain
# **baseline** for each part that you do not give it. That includes the policy, which is random.
#
# > **Predict.** With half of the experts in memory, about three of a layer's eight are misses. What
# > share of the time is spent waiting? What is the disk doing for the rest?

# %%
import threading
import time

import mlx.core as mx
import numpy as np
from IPython.display import display

from tilewise import check, hint, solution
from tilewise.moe import traces
from tilewise.moe.cache import Settings
from tilewise.moe.lessons import once_written
from tilewise.moe.parts import Parts
from tilewise.moe.replay import replay
from tilewise.pictures.moe import timeline
from tilewise.pictures.offload import bars, rows_over_time

trace = traces.public()
TOKENS = 24


def run(parts, **settings):
    return replay(trace.head(TOKENS), parts, Settings(rows=384, **settings))


def draw(reports):
    """Six layers of the last token, under the time for an average token."""
    named = {f"{name}, {r.elapsed / TOKENS:.1f} a token. Here": r for name, r in reports.items()}
    display(timeline(named, layers=range(12, 18)))


on_demand = run(Parts())
draw({"On demand": on_demand})

# %% [markdown]
# About two fifths, and for the rest the disk is idle. They take turns, because a layer's experts
# are chosen by its router, and the router needs the output of the layer before. In a kernel you
# always knew which tile came next. Here the only way to start early is to **guess**.
#
# This chapter has six parts to write, and a natural break after the third.
#
# ## Asking the next router early
#
# A layer does not replace a token's vector. It *adds* to it: `hidden = hidden + layer(hidden)`.
# That running sum is chapter 2's residual stream, and one layer changes it only a little. So show
# the next layer's router the stream as it is now, and it should choose much as it will when its
# turn comes. That needs no training, and costs one small product. Python fetches the guesses
# together with this layer's ids, so they add no wait either.
#
# The trace has such guesses, made while the real model ran, best first.
#
# > **Predict.** Guessing "the same as for the last token" gets under half of the 8 experts. How
# > many do the router's 8 best guesses get?


# %%
def recall(guesses, ids):
    """The share of the experts that were used which were among the guesses."""
    return (ids[..., :, None] == guesses[..., None, :]).any(axis=-1).mean()


ids, guesses = trace.ids[:, 1:], trace.guesses[:, 1:]  # nothing comes before layer 0
recalls = {"as for the last token": recall(ids[:-1], ids[1:])}
recalls |= {f"{n} early guesses": recall(guesses[..., :n], ids) for n in (8, 12, 16)}
bars("Recall on Granite's trace.", recalls, "{:.1%}")

# %% [markdown]
# Seven of the eight, and with a few spare guesses, nearly all. A guess decides only what is *read*.
# The real router still decides what is used, so a bad guess can cost time, but never change a
# token.

# %% exercise="moe-predict"

# %% [markdown]
# How little must a layer change the stream? Here your predictor sees a random state, which is then
# disturbed before the same router really chooses.

# %%
mx.random.seed(0)
router, norm_weight = mx.random.normal((32, 256)), mx.ones(256)


def choices(states):
    return np.array([predict_experts(state, norm_weight, router, 8, 1e-6) for state in states])


with once_written():
    now, change = mx.random.normal((2, 100, 1, 256))
    early = choices(now)
    recalls = {
        f"{size:.0%}": recall(early, choices(now + size * change)) for size in (0.1, 0.3, 1, 3)
    }
    display(bars("Recall of 8 guesses, by the size of the change.", recalls, "{:.0%}"))

# %% [markdown]
# It fails gently. Now, where should a guessed record go? Not straight into the pool, where every
# wrong guess would evict an expert that has earned its row. There are three better places.
#
# ## First place: the page cache
#
# The operating system keeps what it has lately read, in memory that no program is using. So read
# the guessed records in the background, and *throw the bytes away*. When the real read comes, it is
# only a copy. Nothing touches the pool, so nothing can go wrong with it.
#
# All that you have to decide is what to read. Guesses are ranked, so a budget keeps the best. And a
# disk prefers one long read to several short ones, so neighbours are joined.

# %% exercise="moe-warm"

# %% [markdown]
# > **Predict.** 16 guesses recall more than 8. Do they make the model faster?

# %%
runs = {"On demand": on_demand}
with once_written():
    for count in (8, 16):
        warmed = run(Parts(warm=pages_to_warm), prefetch="pages", guesses=count)
        runs[f"Page cache, {count} guesses"] = warmed
    draw(runs)

# %% [markdown]
# Eight help, and sixteen are worse than none. A wrong guess holds the disk for as long as a right
# one, and the real misses queue behind it. We will come back to that.
#
# The page cache has two more faults. It is memory too, which we are not counting and do not
# control, and on a machine that is really short of it, the pages may be gone before they are used.
#
# ## Second place: a staging buffer
#
# So keep the bytes, in a buffer of our own with a few numbered slots. These are not rows of the
# pool, and unlike chapter 15's staged experts, no layer computes on them. If the router then asks
# for a record that is there, it is copied into the pool, and a miss has become almost a hit.
#
# Each layer brings new guesses for the same slots. But a read takes time, and once it has started
# it cannot be stopped. Below, a read is a generator that writes two bytes at each `next`, so that
# we can play the part of an unlucky scheduler.
#
# > **Predict.** Layer 1 guesses expert A, and that read is slow. Layer 2 reuses the slot for B, and
# > waits properly until B's read has ended. What is in the slot?


# %%
def reading(letter, slot):
    for start in range(0, len(slot), 2):
        slot[start : start + 2] = letter * 2
        yield


slot = bytearray(b"........")
read_a, read_b = reading(b"A", slot), reading(b"B", slot)

for read in (read_a, read_b, read_b, read_b, read_a, read_b, read_a):
    next(read)
    print("A" if read is read_a else "B", "writes:", slot.decode())

# %% [markdown]
# Some of each, though B's read did all that it should. Two rules prevent that:
#
# 1. A slot belongs to its read until that read *ends*, even if nobody wants the record any more.
# 2. Each round of guesses has a number, its **generation**, which its reads carry. A read that ends
#    with an old number is **stale**. It gives its slot back, and is never believed.
#
# Your class keeps the books, and the frame does the reading. That split is what makes such faults
# testable: with real threads the bad order might come once in a million runs, but the check simply
# calls your methods in that order.

# %% exercise="moe-staging"

# %% [markdown]
# Here is the same bad luck, with your class in charge of two slots. The read of key 1 outlives its
# generation.

# %%
with once_written():
    staging, reads, moments = Staging(2), {}, []
    for generation, event in [(1, [1, 2]), (1, 2), (2, [3, 4]), (2, 3), (2, 1), (3, [5, 6])]:
        if isinstance(event, list):
            heading = f"begin {generation}\n{event}"
            started = staging.begin(generation, event, set())
            reads |= {key: (generation, key, slot) for key, slot in started}
        else:
            heading = f"finish\nkey {event}"
            staging.finish(*reads.pop(event))
        filling = {slot: f"({key})" for _, key, slot in reads.values()}
        ready = {slot: key for key, slot in staging.take(generation).items()}
        moments.append((heading, filling | ready))
    display(rows_over_time("A key in brackets is still being read.", moments, "slot"))

# %% [markdown]
# Key 4 went unread, for want of a slot. That is only a missed chance, and the right price to pay.
#
# ## Third place: the side region
#
# Staging copies every good guess, and forgets every bad one at the next layer, though an expert
# that was nearly chosen for this token may well be chosen for the next. Both faults have one cure.
# Set aside some rows *of the pool's own arrays* for guesses:
#
# ```text
#            main region: experts that were used           side region: guesses
#   row   |  0  |  1  |  2  |  3  |  ...  | 367 |     | 368 | 369 |  ...  | 383 |
# ```
#
# To `gather_qmm` a row is a row, so a guess is used where it lies. Bad guesses push out only each
# other. And when one comes true, the regions swap a row *number*, and no byte moves.
#
# But now the layer computes on rows that are written in the background, so the table that lists
# them must never be ahead of the bytes, nor behind them.
#
# > **Repair.** This row changes hands from A to B. At every moment, the layer may look a key up and
# > use its row. Put the four steps in an order that is safe at every line.

# %%
row, listed = bytearray(b"AAAAAAAA"), {"A"}
steps = {
    "list B": lambda: listed.add("B"),
    "read the first half": lambda: row.__setitem__(slice(0, 4), b"BBBB"),
    "read the second half": lambda: row.__setitem__(slice(4, 8), b"BBBB"),
    "unlist A": lambda: listed.remove("A"),
}

for name, step in steps.items():
    step()
    safe = all(row == key.encode() * 8 for key in listed)
    print(f"{name:21} {row.decode()}  listed: {sorted(listed)!s:11} {'safe' if safe else 'WRONG'}")

# %% [markdown]
# <details><summary>The diagnosis</summary>
#
# Unlist A, read, and list B last. In between, the row belongs to nobody, and a lookup of either key
# is a miss, which is slow and right. It is the rule of a barrier in shared memory: write, and only
# then let others read.
#
# </details>
#
# The three moves are called **reserve**, **fill** and **publish**. When the region is full, the key
# that has been *predicted* least often gives up its row.

# %% exercise="moe-side"

# %% [markdown]
# > **Predict.** The region has rows 8 and 9. Keys 1 and 2 arrive, and 1 is guessed again. Whose row
# > does key 3 get? Then key 1 comes true, and the main region offers row 0 for it. Where does key 4
# > go?

# %%
script = [("reserve", 1), ("reserve", 2), ("publish", 1), ("publish", 2), ("reserve", 1)]
script += [("reserve", 3), ("publish", 3), ("exchange", 1), ("reserve", 4), ("publish", 4)]

with once_written():
    side, filling, moments = SideRegion([8, 9]), {}, []
    for method, key in script:
        if method == "publish":
            side.publish(key)
            del filling[key]
        elif method == "exchange":
            side.exchange(key, 0)
        elif (row := side.reserve(key, set())) is not None:
            filling[key] = row
        held = {row: f"({key})" for key, row in filling.items()}
        moments.append((f"{method}\n{key}", held | {r: k for k, r in side.contents().items()}))
    display(rows_over_time("The side region. A key in brackets is being read.", moments))

# %% [markdown]
# ## Looking in both
#
# When the real routing arrives, every key needs a row: in the side region, in the main region, or
# one that is cleared for it. So far the frame has done that for one key at a time, reading and
# computing each before it looks at the next. Settling the whole layer at once lets all of its reads
# start together, and leaves one `gather_qmm` for all eight experts.
#
# It also opens a trap.
#
# > **Predict.** The pool has two rows, with keys 3 and 4, and 3 is the older. The layer needs 7 and
# > 3. This lookup evicts the oldest key for each miss. How many reads does it ask for? And what if
# > the layer needs 3 and 7, in that order?

# %%
for keys in ([7, 3], [3, 7]):
    main, rows, reads = {3: 0, 4: 1}, [], 0
    for key in keys:
        if key not in main:
            main[key] = main.pop(next(iter(main)))
            reads += 1
        rows.append(main[key])
    holds = {row: key for key, row in main.items()}
    print(f"needs {keys}: reads {reads}, and computes with {[holds[row] for row in rows]}")

# %% [markdown]
# In one order it evicts a key that it must read straight back. In the other it evicts a key whose
# row it has already handed out, and computes with expert 7 twice. That is why chapter 16's `evict`
# takes a protected set.
#
# And if a layer needs more keys than there are rows, as a long prompt may? There is no right row to
# return, and *any* row gives plausible numbers, so the lookup must raise an error. The frame avoids
# that by serving such a layer in several groups.

# %% exercise="moe-demand"

# %% [markdown]
# Here are your side region and lookup together, with the same 384 rows in all.

# %%
with once_written():
    parts = Parts(side=SideRegion, demand=demand_lookup)
    aside = {
        f"Side region, {count} guesses": run(parts, prefetch="side", spare_rows=16, guesses=count)
        for count in (8, 16)
    }
    draw({"On demand": on_demand} | aside)

# %% [markdown]
# With 8 guesses, most of the waiting has gone. With 16 it is back, for the same reason as before.
# Look at the last picture: the layer is stalled for a record that it needs, while the disk works
# through guesses that are already known to be wrong.
#
# ## The background reader
#
# The reads are done by **worker** threads. Python runs only one thread's code at a time, under its
# global interpreter lock, but a thread lets go of that lock while it waits for the disk, and so
# does MLX while it computes. So the overlap is real.
#
# Whoever asks for a read gets a **ticket**, to ask about it later. What the workers lack is
# judgement about which read to do next. Three rules supply it:
#
# - **Priority.** A read that a layer is waiting for is **urgent**, and goes before any guess.
# - **Second thoughts.** Once the routing is known, a guess that still waits is either **promoted**
#   to urgent or **cancelled**.
# - **A cap** on how many guesses, or *speculative* reads, may run at once.
#
# > **Predict.** Why is priority not enough? Two workers are idle, and six guesses come in. A moment
# > later there is a miss. It goes to the front of the line. When does it start?
#
# Only when a guess ends, since both workers are busy and a read cannot be stopped. Priority orders
# the reads that *wait*. The cap keeps a worker free.

# %% exercise="moe-reader"

# %% [markdown]
# Here is that very case, on real threads. One lock guards your queue, so it needs none of its own.
# The read itself, for which a short sleep stands in, happens outside the lock.


# %%
def order_of_starting(queue):
    changed, tickets, names, started = threading.Condition(), [], {}, []

    def read(ticket):
        time.sleep(0.05)
        with changed:
            queue.finish(ticket)
            dispatch()
            changed.notify_all()

    def dispatch():
        while (ticket := queue.start()) is not None:
            started.append(names.pop(ticket))
            threading.Thread(target=read, args=[ticket]).start()

    with changed:
        for name in [*["guess"] * 6, "MISS"]:
            tickets.append(queue.submit(urgent=name == "MISS"))
            names[tickets[-1]] = name
            dispatch()
        at_once = len(started)
        changed.wait_for(lambda: all(map(queue.ready, tickets)), timeout=5)  # frees the lock
    return f"at once {started[:at_once]}, and later {started[at_once:]}"


with once_written():
    for cap in (2, 1):
        print(f"cap {cap}:", order_of_starting(ReadQueue(workers=2, speculative_cap=cap)))

# %% [markdown]
# ## What it cost
#
# The floor is the model with every expert in memory: 24 layers at 1 unit each.
#
# > **Predict.** With your queue, are 16 guesses still worse than 8? Which of the three places comes
# > closest to the floor?

# %%
with once_written():
    places = {"page cache": ("pages", 0), "staging": ("staging", 8), "side region": ("side", 16)}
    parts = Parts(
        warm=pages_to_warm, staging=Staging, side=SideRegion, demand=demand_lookup, queue=ReadQueue
    )
    reports = {"on demand": run(parts)} | {
        f"{name}, {count} guesses": run(parts, prefetch=place, spare_rows=spare, guesses=count)
        for name, (place, spare) in places.items()
        for count in (8, 16)
    }
    times = {name: report.elapsed / TOKENS for name, report in reports.items()}
    reads = {name: report.reads / TOKENS for name, report in reports.items()}
    display(bars("Simulated time for a token.", times | {"the floor": trace.layers}))
    display(bars("Records read for a token.", reads, "{:.0f}"))

# %% [markdown]
# The side region, and with a queue that can change its mind, too many guesses now cost it very
# little. Notice that every fast run reads *more* than the slow one. Chapter 16 cut the bytes. This
# one spends some of them again, in time that the disk would have spent idle, and that works only
# while it has some.
#
# ## What to keep
#
# - A guess may decide what is read, and never what is used.
# - Reserve, fill, publish. Memory belongs to a read until the read ends, wanted or not.
# - Protect what this step needs, and when there is no right answer, raise an error.
# - Work that may be wasted goes last, can be cancelled, and never gets every worker.
# - Keep decisions apart from threads, and you can test every order of events.
#
# **Next:** [18. The engine](18-engine.ipynb). Your layer, pool, policy and reader have only met in
# checks and replays. Now they run the real Granite, on a real clock.
