# %% [markdown]
# # 15. MoE in MLX
#
# You have written the kernels of a mixture of experts, for two kinds of chip. The four chapters
# that remain put a whole model to work, on a machine that is too small for it.
#
# That is less hopeless than it sounds. Each of Granite's 24 layers has 32 experts, and a token uses
# 8. At any moment, nearly all of the model is doing nothing. So leave the experts on the disk, keep
# some in memory, and fetch the others in time: this is **offloading**. Today you build the layer,
# so that it does not care where its experts are. Chapter 16 decides which to keep, chapter 17 hides
# the wait for the rest, and in chapter 18 your parts generate text.
#
# The tool is [MLX](https://ml-explore.github.io/mlx/), an array library that looks like NumPy. Its
# kernels are written already, and what is left to you is where the bytes are, and when.
#
# > **Predict.** This cell multiplies a matrix by itself three times. Which of the two timed steps
# > takes longer, and by how much?

# %%

import time
from functools import partial

import mlx.core as mx
from IPython.display import display

from tilewise import check, hint, solution
from tilewise.moe.lessons import once_written, pending, random_experts, unpacking_layer
from tilewise.pictures.offload import bars, record, routing

mx.random.seed(0)
a = mx.random.normal((400, 400))
mx.eval(a)

start = time.perf_counter()
b = a @ a @ a @ a
middle = time.perf_counter()
mx.eval(b)
end = time.perf_counter()

print(f"on the {mx.default_device().type.name.upper()}")
print(f"b = a @ a @ a @ a  {(middle - start) * 1e3:8.3f} ms")
print(f"mx.eval(b)         {(end - middle) * 1e3:8.3f} ms")

# %% [markdown]
# The line with the products did none of them. MLX is **lazy**: an operation only adds a node to a
# graph, much as TileLang traced your kernels, and the graph runs when something needs its values.
#
# These chapters run on MLX's default device: a CPU, an NVIDIA GPU with MLX's CUDA build (see
# `docs/engine.md`), or a Mac's GPU through Metal, where they are untested. Marks are the same on
# any of them, because the checks count reads and compare values, and never use a stopwatch.
#
# ## What wakes it
#
# `pending(array)` lists the operations that have been recorded and not yet run.
#
# > **Predict.** Which of these five uses of `y` make MLX compute it?

# %%
uses = {
    "y.shape": lambda y: y.shape,
    "y * 2": lambda y: y * 2,
    "y[mx.argmax(y)]": lambda y: y[mx.argmax(y)],
    "y.tolist()": lambda y: y.tolist(),
    "if y[0] > 0": lambda y: bool(y[0] > 0),
}
for name, use in uses.items():
    y = mx.exp(mx.array([1.0, 3.0, 2.0]))
    use(y)
    print(f"after {name:16} pending: {pending(y)}")

# %% [markdown]
# Shapes are known without values, and one array can index another inside the graph. Only when a
# value must become a *Python* object does Python stop and wait. That includes `print`, `.item()`
# and `np.array`.
#
# On a GPU each wait is costly. Python normally runs ahead, queuing work, and during a wait that
# queue runs dry. A model that is all in memory waits once a token. Ours must ask the disk for
# experts by number, so it cannot avoid one wait in every layer. It should have no others.
#
# ## The router
#
# You wrote the gate in chapter 5, with its rule that of equal scores the lower index wins. In these
# four chapters *weights* only ever means the experts' matrices, as it did in chapter 7, so two of
# the gate's words change. And with TileLang gone, `T` is free to count tokens.
#
# | What it is | Until now | From here on | In Granite |
# |---|---|---|---|
# | the router's number for each expert | scores | **logits** | 32 a token |
# | the softmax of the chosen ones | weights | **scores** | 8 a token |
# | the chosen experts | `topk_idx` | `ids` | 8 a token |
# | the number of tokens | `num_tokens` | `T` | any |
# | the numbers in a token | `hidden` | `D` | 1,024 |
# | the numbers inside an expert | `inner` | `I` | 512 |
# | the experts in a layer | `num_experts` | `E` | 32 |
# | the experts for each token | `num_topk` | `K`, `top_k` | 8 |
#
# In MLX there are no rounds to write, because you can sort:

# %%
heights = mx.array([[30, 10, 20, 10], [5, 8, 7, 6]])
order = mx.argsort(heights, axis=-1)  # upwards, and equals stay in order
print(order)
print(mx.take_along_axis(heights, order, axis=-1))  # each row, by its own indices

# %% [markdown]
# An answer in these chapters is an ordinary function, so you can try it in a cell of your own. Take
# out any `print` of an array before you check it, for that is a wait. `hint("route_tokens")` works
# as before.

# %% exercise="moe-route"

# %% [markdown]
# Here is your router on six tokens, choosing 3 of 12 experts. (`once_written` only keeps the cell
# from failing while the answer is a stub.)

# %%
x, router = mx.random.normal((6, 64)), mx.random.normal((12, 64)) / 8
mx.eval(x, router)

with once_written():
    ids, scores = route_tokens(x, router, 3)
    print("pending:", ", ".join(pending(scores)))
    display(routing(ids, 12, scores))

# %% [markdown]
# Read it by columns, as the disk will. Some experts serve several tokens, and need be fetched only
# once. An empty column need not be fetched at all.
#
# ## What an expert weighs
#
# An expert is three matrices. `gate` and `up` each take a token's `D` numbers to `I`, chapter 2's
# SwiGLU combines the two, and `down` takes the result back to `D`. By Granite's
# [configuration](https://huggingface.co/ibm-granite/granite-3.1-1b-a400m-instruct/blob/main/config.json),
# `D` is 1,024 and `I` is 512.
#
# We store them at four bits, in the layout that your kernel multiplied by in chapter 7. Each weight
# is stored as its level, a whole number from 0 to 15, and each **group** of neighbours in a row
# shares a scale and a bias.
#
# > **Predict.** This row counts from -15 up to 0, twice. It packs into four words of 32 bits. What
# > are the scale and the bias? And the first word, in hexadecimal, where a digit is four bits?

# %%
row = (mx.arange(32.0) % 16 - 15)[None, :]
words, scales, biases = mx.quantize(row, group_size=32, bits=4)

print("words", [f"{word:#010x}" for word in words[0].tolist()])
print("scale", scales.item(), " bias", biases.item())

# %% [markdown]
# It is all as in chapter 7. A weight is `scale * level + bias`, and the first level goes in the
# *lowest* four bits, so you read each word from the right. (A scale may be negative here too: try
# the row without its `- 15`.)
#
# There is no kernel to write this time, and no loop either. Let broadcasting do the work.

# %% exercise="moe-dequantize"

# %% [markdown]
# > **Predict.** The scales and biases were bfloat16 in chapter 7, and are float32 here. With groups
# > of 64, how many bits does a "4-bit" weight really take? And how far from the original is it?

# %%
matrix = mx.random.normal((512, 1024))  # the size of one of Granite's
for bits in (8, 4, 2):
    packed = mx.quantize(matrix, group_size=64, bits=bits)
    size = sum(array.nbytes for array in packed)
    real_bits, megabytes = 8 * size / matrix.size, 24 * 32 * 3 * size / 1e6
    print(f"{bits} bits: really {real_bits:g}, so all the experts take {megabytes:,.0f} MB")

with once_written():
    for bits in (8, 4, 2):
        error = dequantize_rows(*mx.quantize(matrix, 64, bits), 64, bits) - matrix
        print(f"{bits} bits: off by {(error.std() / matrix.std()).item():.1%} of a typical weight")

# %% [markdown]
# Five bits, since each group of 64 carries 64 bits more. Now that you know what the bytes mean, you
# should never need to unpack them again: a float32 copy is over six times the size.
#
# ## The layer
#
# Three matrices of three arrays each make an expert **nine tensors**. We keep several experts as a
# dict of nine arrays, with a **row** of each array for each expert.

# %%
weights = random_experts(6, hidden=256, inner=128)
for name, array in weights.items():
    print(f"{name:18} {array.shape!s:14} {array.dtype}")

# %% [markdown]
# `mx.quantized_matmul` multiplies by packed weights directly, and unpacks each word in registers,
# as your kernel did. The last two axes of each argument are a matrix, and any before them are a
# batch. So six experts, each with an input of its own, are one call:

# %%
up = weights["up_proj.weight"], weights["up_proj.scales"], weights["up_proj.biases"]
inputs = mx.random.normal((6, 1, 256))  # for each expert, a matrix of one row

mx.quantized_matmul(inputs, *up, transpose=True, group_size=64, bits=4).shape

# %% [markdown]
# Keep that axis of 1. An input of shape `(6, 256)` is *one* matrix of six rows, and MLX, without a
# word, multiplies all six by the first expert.
#
# Our **fused layer** does everything from the tokens to their mixed output, as one graph with no
# wait in it. (It is still three matrix kernels, and a few small ones.) You will write it for three
# places that the experts might be in, changing one thing each time. As in chapter 9, a pair is a
# token and one of its experts, and a **slot** is the number of a row in the pool.
#
# | The experts are | and the layer is given |
# |---|---|
# | 1. **staged**: copied out, in the order of use | a row for each pair |
# | 2. in a **pool**, in any order | the pool, and a slot for each pair |
# | 3. in a **file** | a function that reads one expert |

# %% exercise="moe-staged"

# %% [markdown]
# ## Leaving the experts where they lie
#
# Someone has to do the staging. `array[slots]` copies the chosen rows, so each expert is read,
# written and read again, and once more for every token that shares it.
#
# Chapter 9 had the cure: give the kernel the whole pool and a list of row numbers, and let it look
# each one up as it goes. MLX calls that a **gathered** product. Here is `mx.gather_mm`, the version
# for plain floats, with a pool whose row `r` multiplies by `r`.
#
# > **Predict.** Token 0 is `[1, 1]` and wants rows 3 and 0. Token 1 is `[10, 10]` and wants rows 2
# > and 4. So we hope for 3, 0, 20 and 40. Which of the two shapes of input gives that?

# %%
pool = mx.stack([r * mx.eye(2) for r in range(5)])
tokens = mx.array([[1.0, 1.0], [10.0, 10.0]])
slots = mx.array([[3, 0], [2, 4]], mx.uint32)

for shape in [(2, 1, 2), (2, 1, 1, 2)]:
    out = mx.gather_mm(tokens.reshape(shape), pool, rhs_indices=slots)
    print(f"input {shape!s:13} output {out.shape}: {out[..., 0, 0].tolist()}")

# %% [markdown]
# Both run, and both give the right *shape*. Set aside the input's last two axes, which are the
# matrix, and the rest is broadcast against `slots`, from the right. A batch of `(2,)` lines up with
# the columns of `slots`, which are the picks. A batch of `(2, 1)` lines up with its rows, which are
# the tokens. With one token there is no difference, so a test that only generates text would never
# find the mistake.
#
# `mx.gather_qmm` is the same for packed weights. It takes the arguments of `mx.quantized_matmul`,
# and `rhs_indices`, which you must pass by name.

# %% exercise="moe-slots"

# %% [markdown]
# ## An id is not a slot
#
# The router names experts by **id**, and the layer wants **slots**. In a **resident** model, one
# that is all in memory, they are the same numbers, which makes them easy to confuse. The pool below
# holds experts 2, 0, 3, 1 and 5, in that order. `unpacking_layer` is a slow stand-in for your
# `fused_moe_slots`.
#
# > **Repair.** The translation from ids to slots is wrong, and nothing complains. Mend it, so that
# > the difference from the resident layer is 0.

# %%
held = mx.array([2, 0, 3, 1, 5])
pool = {name: array[held] for name, array in weights.items()}

x = mx.random.normal((2, 256))
ids, scores = mx.array([[0, 2], [3, 0]]), mx.array([[0.7, 0.3], [0.5, 0.5]])

slots = held[ids]

resident = unpacking_layer(x, ids, scores, weights, 64, 4)
offloaded = unpacking_layer(x, slots, scores, pool, 64, 4)
print("the slots hold", held[slots].tolist(), "and should hold", ids.tolist())
print("largest difference:", mx.abs(resident - offloaded).max().item())

# %% [markdown]
# <details><summary>The diagnosis</summary>
#
# `held` takes a slot to its id, and you need the other direction. A Python dict will do. To stay
# lazy, compare every id with every entry of `held`, and take the `argmax`. Try your repair on
# expert 5 too.
#
# </details>
#
# A wrong expert gives numbers of just the right size, and a model with one still writes sentences.
# MLX checks no index either, so a slot beyond the pool reads whatever lies there. Your only defence
# is the comparison that you just made: **the output must not depend on where the experts are.**
#
# ## From the file
#
# On disk, an expert is a **record**: its nine tensors side by side, padded to a fixed size. A
# `layout` says what is in it. A tensor takes `dtype.size` bytes for each of its elements.

# %%
layout = {name: (array.shape[1:], array.dtype) for name, array in weights.items()}
record(layout, stride=65536)

# %% [markdown]
# A file has only bytes. There are two ways to turn bytes into numbers, and only one is wanted here.
#
# > **Predict.** These eight bytes are the float32 values 1.0 and -2.0. What does each line print?

# %%
raw = mx.array(b"\x00\x00\x80\x3f\x00\x00\x00\xc0")
print("astype", raw.astype(mx.float32).tolist())
print("view  ", raw.view(mx.float32).tolist())

# %% [markdown]
# The other direction has a trap too. To read an expert, Python needs its id, and it is tempting to
# look straight into the array's memory. But the router's ids are a *slice*, the first `K` columns
# of a sort, and a slice may share its parent's memory:

# %%
ids = mx.array([[5, 2, 0, 1], [3, 4, 1, 0]], mx.uint32)[:, :2]
print("ids", ids.tolist(), "are stored with strides of", memoryview(ids).strides, "bytes")

# %% [markdown]
# A row of two ids takes 8 bytes, but the rows are 16 apart. Native code that reads four ids from
# the start gets 5, 2, 0 and 1: right for the first token, and wrong for every other. `.tolist()`
# knows about strides. It is also the one wait that this layer is allowed.

# %% exercise="moe-file"

# %% [markdown]
# Here is your layer on a file of 32 experts, as the number of tokens grows.
#
# > **Predict.** Chapter 9 counted the experts that Granite's tokens need. Here each token picks its
# > 8 at random. Do 4 such tokens need more records than real ones, or fewer?

# %%
weights = random_experts(32, hidden=256, inner=128)
file = [b"".join(bytes(memoryview(array[e])) for array in weights.values()) for e in range(32)]
fused = partial(unpacking_layer, group_size=64, bits=4)


def records_read(count):
    reads = []
    ids = mx.argsort(mx.random.uniform(shape=(count, 32)))[:, :8]
    x, scores = mx.ones((count, 256)), mx.full((count, 8), 1 / 8)
    fused_moe_file(x, ids, scores, lambda e: reads.append(e) or file[e], layout, fused)
    return len(reads)


with once_written():
    counts = {f"T = {count}": records_read(count) for count in (1, 2, 4, 8, 16)}
    display(bars("Records read, of 32.", counts, "{}"))

# %% [markdown]
# More, since real tokens share favourites, which the next chapter will put to use. Either way, a
# prompt of a few words needs most of the experts, but each read serves many tokens. The hard case
# is generating, one token at a time, when a record is read to be multiplied by a single vector.
#
# ## What it cost
#
# > **Predict.** Four tokens each use 8 experts from a pool. How much memory does the layer need on
# > top of the pool, if it unpacks the experts, if it stages them, and if it uses slots?

# %%
weights = random_experts(12, hidden=512, inner=256)
x, scores = mx.random.normal((4, 512)), mx.full((4, 8), 1 / 8)
slots = mx.argsort(mx.random.uniform(shape=(4, 12)))[:, :8]
mx.eval(x, scores, slots)


def stage_and_run():
    staged = {name: array[slots.flatten()] for name, array in weights.items()}
    mx.eval(staged)
    return fused_moe_staged(x, scores, staged, 64, 4)


def extra_megabytes(layer):
    mx.synchronize()
    before = mx.get_active_memory()
    mx.reset_peak_memory()
    mx.eval(layer())
    return (mx.get_peak_memory() - before) / 1e6


with once_written():
    costs = {
        "the pool itself": sum(array.nbytes for array in weights.values()) / 1e6,
        "unpacked": extra_megabytes(lambda: unpacking_layer(x, slots, scores, weights, 64, 4)),
        "staged": extra_megabytes(stage_and_run),
        "slots": extra_megabytes(lambda: fused_moe_slots(x, slots, scores, weights, 64, 4)),
    }
    display(
        bars(f"Peak memory, on the {mx.default_device().type.name.upper()}.", costs, "{:.2f} MB")
    )

# %% [markdown]
# Slots are at the floor: each weight is read where it lies, and only activations are written. That
# is the layer that the engine will run.
#
# The file version is right too, and needs no pool at all. But look at what it asks of the disk, for
# every token that Granite generates:

# %%
record_bytes = 3 * 512 * 1024 * 5 // 8
token_bytes = 24 * 8 * record_bytes
print(f"a record is {record_bytes:,} bytes, and a token reads {token_bytes / 1e6:.0f} MB")
for speed in (0.5, 3):
    print(f"at {speed} GB/s, that allows {speed * 1e9 / token_bytes:.1f} tokens a second")

# %% [markdown]
# No kernel can improve on that. The only way to go faster is to read less.
#
# ## What to keep
#
# - MLX records, and runs when Python needs a value. Know where each wait is.
# - Multiply by packed weights, and gather inside the product. Never copy an expert to use it.
# - An id is a place in the model, and a slot is a place in memory. Nothing checks either.
# - Test with several tokens, and against the resident model.
#
# **Next:** [16. Memory](16-memory.ipynb). The file version forgets every expert as soon as it has
# used it. A pool that remembers must be written to, and must choose what to forget.
