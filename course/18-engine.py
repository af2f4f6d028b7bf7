# %% [markdown]
# # 18. The engine
#
# Over three chapters you have built a fused layer, a pool, its policies, a predictor and a reader,
# and each was checked alone. Today they run together, inside a real model, with half of its experts
# left on the disk. How little speed can that cost?
#
# First, the thing that it must never cost.
#
# > **Predict.** A small model has 64 experts. We give it room for 16, and when it needs another, we
# > throw one out *at random*. For how many tokens does it agree with a model that holds them all?

# %%
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import mlx.core as mx
import numpy as np

from tilewise import check, hint, progress, solution
from tilewise.moe import small, traces
from tilewise.moe.cache import Settings
from tilewise.moe.lessons import once_written
from tilewise.moe.model import Engine, generate, resident
from tilewise.moe.parts import Parts
from tilewise.moe.readers import Timing
from tilewise.moe.replay import replay
from tilewise.pictures.moe import hit_rates, timeline

scratch = tempfile.TemporaryDirectory()
small_pack = small.packed(Path(scratch.name))
prompt = [3, 1, 4, 1, 5]  # any tokens will do: this model's weights are random

print("resident ", list(generate(resident(small_pack), prompt, 12)))
with Engine(small_pack, Parts(), Settings(rows=16)) as engine:
    print("offloaded", list(engine.generate(prompt, 12)))
print(f"hit rate {engine.report().hit_rate:.0%}")

# %% [markdown]
# For all of them. A bad policy or a wrong guess costs a read, and never a token, because the router
# alone decides which experts are used. So an engine has an unusually sharp test: **its output must
# not depend on its memory.** Everything else in this chapter is about time.
#
# ## Your parts
#
# The model comes from mlx-lm, MLX's library of language models, with its attention, its router and
# its loop over tokens. In each layer, one module has been swapped, the one that holds the experts.
# In its place stands chapter 17's frame, which has the threads and the file, and calls on your
# parts for every decision:
#
# | For each layer, the frame | with |
# |---|---|
# | 1. waits for the routing, and for a guess at the next layer's | `predict_experts` |
# | 2. finds each expert's row, or a row to read it into | `demand_lookup`, `LFUPolicy` |
# | 3. starts reading the misses, and behind them the guesses | `ReadQueue`, `SideRegion` |
# | 4. fills those rows, on other threads | `load_record`, `OwnedPool` |
# | 5. computes, and writes no row until MLX has finished | `fused_moe_slots` |
#
# The first cell ran it with `Parts()`: the plain baselines, which are right and slow. The next cell
# opens your notebooks for chapters 15 to 17, so **save them first**. It checks each answer again
# and takes those that pass. For any other it borrows the model answer, if your installation has
# them, or else keeps the baseline. The lesson describes what finished parts do, so with baselines
# some of its gains will be missing from your pictures.

# %%
from tilewise.saved_parts import saved_parts

saved = saved_parts(".", borrow=True)  # with borrow=False, only your own work runs
saved

# %% [markdown]
# ## Where the time goes
#
# A stopwatch gives a different answer on every machine, so we begin on the virtual clock again,
# with the routing recorded from Granite. A read takes 0.25, and a layer 1.0: that is 0.1 for each
# of its eight experts, and 0.2 for attention and the router.
#
# > **Predict.** With no cache, how long does a layer take? And with half of the experts in memory,
# > if three uses in four are hits?

# %%
trace = traces.public().head(64)
half, quarter = trace.records // 2, trace.records // 4
mine = Parts.of(saved.entries)
with_lru = Parts.of({name: part for name, part in saved.entries.items() if name != "LFUPolicy"})
guessing = Settings(half, prefetch="side", spare_rows=8, guesses=6, workers=3, speculative_cap=2)


def compare(runs):
    for name, run in runs.items():
        print(
            f"{name:22} {run.elapsed / run.steps:.2f} a layer (simulated), "
            f"{run.hit_rate:4.0%} hits, {run.reads / run.steps:.1f} reads a layer"
        )


runs = {
    "No cache": replay(trace, mine, Settings(rows=8, keep=False)),
    "LRU": replay(trace, with_lru, Settings(half)),
    "LFU": replay(trace, mine, Settings(half)),
    "LFU and guesses": replay(trace, mine, guessing),
}
compare(runs)
timeline(runs, token=56, layers=range(8, 14))

# %% [markdown]
# Eight reads make a layer 3.0, and two would make it 1.5. Read each picture downwards: wherever the
# *compute* line has a gap, the *wait* line says why, and the lines below say for what.
#
# A cache and a guess help in different ways. The cache makes reads **fewer**. Guessing makes them
# slightly *more*, but moves them **earlier**, under the previous layer's arithmetic, where they
# cost nothing.
#
# ## Do not wait for the slowest
#
# Some waits remain, since some guesses are wrong. Look at one. The processor is idle for want of
# one or two experts, while the other six or seven lie ready in the pool.
#
# Why wait? No expert's output depends on another's. They meet only in the weighted sum at the end.
#
# > **Predict.** A layer has seven hits and one miss, which arrives at 0.25. If the hits are
# > computed first, how long does the processor wait? How many misses, read one after another, can a
# > layer have before it waits at all?
#
# Work it out by hand, and then for any layer. The exercise counts in whole numbers, so a read is 25
# and an expert 10.

# %% exercise="moe-engine-overlap"

# %%
with once_written():
    print("misses   wait for all   compute what has arrived")
    for misses in range(9):
        arrivals = [25 * (n + 1) for n in range(misses)] + [0] * (8 - misses)
        print(f"{misses:6} {max(arrivals) + 80:14} {finish_time(arrivals, 10):26}")

# %% [markdown]
# Two misses are free, and the third nearly so. From there the disk sets the pace: the layer ends
# one expert after the last read.
#
# The frame does this when `overlap` is on. It calls your fused layer on the experts that are
# present, then on those that have arrived meanwhile, and puts the outputs back in the router's
# order *before* they are summed. That last step matters. As in chapters 3 and 9, floating-point
# addition depends on order, and a sum in order of arrival would let the disk's timing change the
# output.
#
# > **Predict.** Overlap needs no predictor and wastes no read. Does it make guessing pointless?
# > Answer for half of the experts in memory, and for a quarter.

# %%
for rows in (half, quarter):
    print(f"{rows} rows of {trace.records}")
    runs = {
        "Guesses": replay(trace, mine, replace(guessing, rows=rows)),
        "Overlap": replay(trace, mine, Settings(rows, overlap=True)),
        "Guesses and overlap": replay(trace, mine, replace(guessing, rows=rows, overlap=True)),
    }
    compare(runs)
timeline(runs, token=56, layers=range(8, 14))

# %% [markdown]
# With half, nearly: a layer has about two misses, and its own hits hide them. With a quarter (the
# pictures) it has more than four, and fewer hits to hide them behind. Only a guess can use the time
# that the disk would otherwise spend idle at the end of the layer before.
#
# ## The floor
#
# Chapter 17 took the resident model's time as the engine's floor. That holds only while the disk
# has time to spare. The processor must do all of the arithmetic, and the disk all of the reads. At
# best they work at the same time, and the busier of them sets the pace:
#
# ```text
# time for a layer  >=  max(compute, reads * time for a read)
# ```
#
# That is the roofline again, one level further from the chip. While compute is the larger, hide
# reads. Once the disk is, there is nowhere left to hide them, and every wasted guess is paid for.
#
# > **Repair.** Someone saw that more guesses catch more of the right experts, and that more workers
# > start them sooner, and turned everything up. On a disk half as fast, their engine loses to one
# > that never guesses. Compare its time with its floor. Then change *one* number so that it wins.

# %%
slow_disk = Timing(read=0.5)
eager = replace(guessing, guesses=14, spare_rows=24, workers=16, speculative_cap=16, overlap=True)

runs = {
    "No guesses": replay(trace, mine, Settings(half, overlap=True), slow_disk),
    "Eager": replay(trace, mine, eager, slow_disk),
}
compare(runs)
for name, run in runs.items():
    print(f"{name:22} floor {max(1.0, run.reads / run.steps * slow_disk.read):.2f}")
timeline(runs, token=56, layers=range(8, 14))

# %% [markdown]
# It is already at its floor, so no cleverer schedule can help: it must read less. A layer uses
# eight experts, so of fourteen guesses at least six are wrong, and those tend to be rare experts,
# just the ones that the pool does not hold.
#
# There are two cures. Guess fewer, or lower the cap. A guess that is still *waiting* when the
# routing arrives can be cancelled for nothing, but one that has started must run to its end.
#
# ## How much memory?
#
# The floor depends on the reads, the reads on the hit rate, and the hit rate on the memory. To
# choose a budget you want the whole curve. You could replay the trace once for each of 768 sizes,
# but for LRU one pass is enough.
#
# Keep every key ever used in a pile, with the latest on top. An LRU pool of 3 rows holds the top 3,
# and a pool of 300 the top 300. It is *the same pile*, whatever the size. So when a key is used,
# its depth in the pile answers for every pool at once: it is a hit in those with more rows than
# that.
#
# > **Predict.** The uses are A B C B A. How deep is B at its second use, and A at its? What is the
# > smallest pool in which both are hits?

# %% exercise="moe-engine-depths"

# %% [markdown]
# B is under one key, and A under two, so three rows will do. Now the same for Granite. LFU has no
# such pile here, so it is replayed at a few sizes.
#
# > **Predict.** In chapter 16, LRU's curve leapt up from 0 somewhere below a quarter of the
# > experts. Depths say exactly where. A token uses 8 experts in each of 24 layers: what is the
# > least depth that a key can have?

# %%
curves = {}
keys = [key for step in trace.steps() for key in step]
with once_written():
    depths = [depth for depth in stack_depths(keys) if depth is not None]
    hits = np.bincount(depths, minlength=trace.records).cumsum()
    curves["LRU, from depths"] = {
        (d + 1) / trace.records: n / len(keys) for d, n in enumerate(hits)
    }

shares = (1 / 16, 1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)
sized = {s: replay(trace, mine, replace(guessing, rows=int(s * trace.records))) for s in shares}
curves["LFU"] = {share: run.hit_rate for share, run in sized.items()}
curves["LFU, or guessed in advance"] = {s: 1 - run.misses / run.uses for s, run in sized.items()}
hit_rates(curves)

# %% [markdown]
# Between two uses of an expert come the 23 other layers, with 8 keys each, so no depth is below
# 184. With that many rows or fewer, LRU never hits, and the whole cliff lies in the next few rows.
# No curve reaches 100%: each expert's first use is a miss, even with room for them all.
#
# ## The real thing
#
# So far the routing was real and the time was simulated. Now the threads, the file and the clock
# are real too.
#
# > **This step downloads 2.7 GB.** Set `REAL = True` to fetch
# > [Granite 3.1 1B-A400M](https://huggingface.co/ibm-granite/granite-3.1-1b-a400m-instruct)
# > (Apache-2.0) and pack it at 4 bits, which takes another 0.9 GB of disk under `~/.cache`. Both
# > happen only once. On a CPU the cells below then take a minute or two. With `REAL = False` they
# > run the small model, which talks nonsense, and whose experts are so small that its times are
# > mostly Python's. The engine is tested on Linux CPUs and on CUDA, and untested on Metal.

# %%
REAL = False

from tilewise.moe.blob import throttled
from tilewise.moe.budget import tuned
from tilewise.moe.sources import Text, open_pack

GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
pack = open_pack(GRANITE, progress=True) if REAL else small_pack
text = Text(pack)
prompt = text.encode("Why is the sea salty? Answer in one sentence.", system="Be brief.")
settings = tuned(pack.records // 2, pack.top_k, pack.records, mine)

print(f"{pack.records} experts of {pack.stride:,} bytes, on MLX's {mx.default_device().type.name}")
print(f"{settings.rows} rows, {settings.spare_rows} of them for {settings.guesses} guesses a layer")

# %% [markdown]
# A fast SSD would hide your work, and so would the page cache, which by now holds the whole blob.
# So the disk is slowed to 0.5 GB/s, about what a SATA drive gives. Three engines answer the same
# question: the resident model, one with no cache, and yours.


# %%
def speak(name, stream):
    tokens, times = [], []

    def noted():
        for token in stream:
            tokens.append(token)
            times.append(time.perf_counter())
            yield token

    print(f"{name}: ", end="")
    for piece in text.stream(noted()):
        print(piece, end="", flush=True)
    print(f"\n    {(len(times) - 1) / (times[-1] - times[0]):.1f} tokens a second")
    return tokens


expected = speak("Resident", generate(resident(pack), prompt, 32))
runs, same = {}, {}
for name, chosen in {"No cache": Settings(pack.top_k, keep=False), "Yours": settings}.items():
    with pack.reading() as read, Engine(pack, mine, chosen, throttled(read, 0.5e9)) as engine:
        same[name] = speak(name, engine.generate(prompt, 32)) == expected
    runs[name] = run = engine.report()
    print(f"    {run.reads * pack.stride / 1e6:,.0f} MB read, {run.stalled:.2f} s of waiting")

print("\nThe same tokens as the resident model:", same)
print("Rows of your pool that differ from the disk:", engine.wrong_rows())
timeline(runs, token=-2, layers=range(1, 4))

# %% [markdown]
# Those are the two checks to keep for any engine that you write: the output does not depend on the
# memory, and every row equals its bytes on disk.
#
# Whatever else your machine is doing moves the speeds, and with the small model yours may well be
# the slowest. The bytes and the waiting, which include the prompt's, show what your parts saved.
#
# In this timeline a read's bar begins when a worker takes it up, so reads that queue for the slow
# disk overlap. With Granite, compare its shape with the simulated ones above. Where they differ,
# the virtual clock has left something out: Python's own time, or a thread that woke late.
#
# The same engine is a command, which also shares each layer's experts among your CPU's cores. In a
# terminal, in the folder of your notebooks, this checks your parts again and runs them:
#
# ```text
# tilewise moe generate --parts . --memory 50% --max-tokens 40 --prompt "Why is the sea salty?"
# ```
#
# > **Go further.** A GPU computes an expert far sooner than a CPU does, and the disk is no faster
# > for it. Replay the trace with `Timing(expert=0.01, dense=0.02)`. Which side of the floor are you
# > on now? Which of this chapter's tricks still pays, and what would you buy first: memory, or a
# > faster disk?
#
# ## What to keep
#
# - An engine's output must not depend on its memory. Test that before you time anything.
# - A cache makes reads fewer. Guesses and overlap make them earlier.
# - The floor is the busier of processor and disk. Find out which it is before you tune.
# - Record a trace once, and try ideas on a virtual clock. Then confirm the best on a real one.
#
# You began by copying a vector from a GPU's memory into its registers, and have ended by feeding a
# model from a disk. The distances grew, and the questions stayed the same: what has to move, how
# often, and what can be computed while it does?

# %%
progress()
