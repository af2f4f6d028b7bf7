# %% [markdown]
# # 2. Elementwise
#
# A copy does nothing to the numbers that it moves. How much slower does it get if it does
# something?
#
# In an **elementwise** kernel, each output depends only on the inputs at the same place. In this
# chapter you write the ones that Granite's experts need, and find out what really sets their speed.
#
# > **Predict.** This kernel evaluates 3x² + 2x + 1 for eight float32s. It mentions `tile[i]`
# > three times on the right. How many bytes of global memory does it move, compared with a copy?

# %%
import tilelang
import tilelang.language as T
import torch

from tilewise import check, hint, simulate, solution


@tilelang.jit
def quadratic(x):
    x: T.Tensor((8,), T.float32)
    out = T.empty((8,), T.float32)

    with T.Kernel(2, threads=4) as block:
        tile = T.alloc_fragment((4,), T.float32)
        T.copy(x[block * 4], tile)
        for i in T.Parallel(4):
            tile[i] = 3 * tile[i] * tile[i] + 2 * tile[i] + 1
        T.copy(tile, out[block * 4])

    return out


x = torch.arange(8.0)
run = simulate(quadratic, x)
print(run.output)
run.traffic

# %% [markdown]
# Exactly as many: 32 bytes in and 32 out. It *is* a copy, with a loop in the middle, and the loop
# touches only registers. Its work shows up in a new column. A **FLOP** is one floating-point
# operation, such as an add or a multiply, and there are five for each element.
#
# Watch block 1's tile arrive, change, and leave:

# %%
run.steps(block=1)

# %% [markdown]
# ## Repair: one element at a time
#
# If you know NumPy, your fingers will want to leave the loop out. Let them, once.


# %%
@tilelang.jit
def squares(x):
    x: T.Tensor((8,), T.float32)
    out = T.empty((8,), T.float32)
    with T.Kernel(2, threads=4) as block:
        tile = T.alloc_fragment((4,), T.float32)
        T.copy(x[block * 4], tile)
        tile = tile * tile
        T.copy(tile, out[block * 4])
    return out


simulate(squares, x)

# %% [markdown]
# A tile is a place, not a value. TileLang *moves* whole tiles, but it *calculates* with single
# elements, and `T.Parallel` is how you say "for all of them". Mend `squares`, and run it again.
#
# An element is not a Python number or a PyTorch tensor, either. `+`, `-`, `*`, `/` and comparisons
# work as usual, and most other things have a `T.` spelling:
#
# | Out of habit | In a kernel |
# |---|---|
# | `v ** 2` | `v * v` |
# | `max(v, w)`, `min(v, w)` | `T.max(v, w)`, `T.min(v, w)` |
# | `v.exp()`, `math.sqrt(v)` | `T.exp(v)`, `T.sqrt(v)` |
# | `v.float()` | `T.cast(v, T.float32)` |
# | `for i in range(n)` | `for i in T.Parallel(n)`: with `range`, every thread does all `n` steps |
#
# The loop's body may also read and write global memory directly, as it did in the tour. The guards
# of chapter 1 apply there too. So you have two styles, and the first is often a little faster,
# because a tile's loads all go out together:
#
# | Style | Indices in the loop | Suits |
# |---|---|---|
# | Copy in, loop over the fragment, copy out | `tile[i]` | a tile that goes through several steps |
# | Loop straight over the tensors | `x[start + i]` | a short formula, in fewer lines |
#
# Use either for the first exercise. It is how a layer's result is added back to the token that it
# came from. A token is thus a running sum, from the first layer to the last, which is called the
# **residual stream**.

# %% exercise="vector-add"

# %% [markdown]
# In your kernel, the three tensors should be cut up in just the same way, ragged tail and all.

# %%
ten = torch.arange(10.0)
simulate(vector_add_kernel, ten, ten, 4, T.float32).touches("a", "b", "out")

# %% [markdown]
# ## Broadcasting is an index left out
#
# PyTorch has rules for **broadcasting**, which stretch a small tensor to fit a larger one. A kernel
# needs none. You write the formula for one element, and give each tensor the indices that it has.
#
# > **Predict.** `bias` has one number for each column. The blocks take two rows each. Which blocks
# > read `bias[0]`?


# %%
@tilelang.jit
def add_bias(src, bias):
    src: T.Tensor((6, 4), T.float32)
    bias: T.Tensor((4,), T.float32)
    out = T.empty((6, 4), T.float32)
    with T.Kernel(3, threads=8) as block:
        for i, j in T.Parallel(2, 4):
            out[block * 2 + i, j] = src[block * 2 + i, j] + bias[j]
    return out


run = simulate(add_bias, torch.zeros(6, 4), torch.tensor([1.0, 2.0, 3.0, 4.0]))
print(run.output)
run.touches("bias", "out")

# %% [markdown]
# All three: the `+` in the picture means that block 0 was not alone. Any number of blocks may
# *read* one element. Only writes need a single owner.
#
# A mixture of experts broadcasts the other way. The router gives a token a weight for each expert
# that it visits, and the expert's whole row of results is multiplied by that one number.

# %% exercise="scale-rows"

# %% [markdown]
# With tiles of 2 by 4, each weight should be read by the blocks that lie along its row, and by no
# others.

# %%
weights = torch.tensor([0.5, 0.25, 1.0, 0.0, 2.0])
simulate(scale_rows_kernel, torch.ones(5, 8), weights, 2, 4).touches("weights", "out")

# %% [markdown]
# ## Store narrow, calculate wide
#
# If bytes are the cost, smaller numbers are cheaper. Models are usually stored in **bfloat16**,
# which takes two bytes. It has the range of float32, but only 8 significant bits to float32's 24.
# Between 256 and 512, it can hold only the even integers.
#
# `T.cast(value, dtype)` converts one element. Both outputs below are bfloat16, and so are the
# inputs.
#
# > **Predict.** What is 256 + 1 + 1, each way?


# %%
@tilelang.jit
def sum_of_three(x):
    x: T.Tensor((3,), T.bfloat16)
    out = T.empty((2,), T.bfloat16)
    with T.Kernel(1, threads=1):
        out[0] = x[0] + x[1] + x[2]

        a = T.cast(x[0], T.float32)
        b = T.cast(x[1], T.float32)
        c = T.cast(x[2], T.float32)
        out[1] = T.cast(a + b + c, T.bfloat16)
    return out


simulate(sum_of_three, torch.tensor([256, 1, 1], dtype=torch.bfloat16)).output

# %% [markdown]
# Arithmetic on bfloat16 rounds after *every step*. 257 does not exist, so 256 + 1 falls back to
# 256, and then does so again. In float32 the sum reaches 258, which bfloat16 can hold.
#
# So **widen as you load, and narrow once, as you store**. It costs no traffic, because named values
# such as `a` live in registers. `T.copy` into a float32 fragment widens too.
#
# ## Fusion
#
# A Granite expert turns a token into two vectors of 512 numbers, `gate` and `up`, and combines them
# with a function called **SwiGLU**:
#
# ```text
# out = gate * sigmoid(gate) * up        sigmoid(x) = 1 / (1 + exp(-x))
# ```
#
# The **sigmoid** climbs smoothly from 0 to 1. A very negative gate shuts its element off, and a
# positive one lets it through. In a kernel it is `T.sigmoid`, or you can build it from `T.exp`.
#
# Two more names that you will meet: the first two factors together are `silu(gate)`, and a function
# that stands between a network's matrices, as SwiGLU does, is its **activation**.
#
# Write `gate * torch.sigmoid(gate) * up` in PyTorch, and each of the three operations is a kernel
# of its own. Let us do the same, for one token's 8 experts.
#
# > **Predict.** Call it a **pass** when a kernel reads or writes one whole tensor. How many passes
# > do the three kernels make between them? How many does the floor allow?


# %%
@tilelang.jit
def sigmoid_step(x):
    N = T.const("N")
    x: T.Tensor((N,), T.bfloat16)
    out = T.empty((N,), T.bfloat16)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as block:
        for i in T.Parallel(128):
            out[block * 128 + i] = T.sigmoid(x[block * 128 + i])
    return out


@tilelang.jit
def multiply_step(a, b):
    N = T.const("N")
    a: T.Tensor((N,), T.bfloat16)
    b: T.Tensor((N,), T.bfloat16)
    out = T.empty((N,), T.bfloat16)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as block:
        for i in T.Parallel(128):
            out[block * 128 + i] = a[block * 128 + i] * b[block * 128 + i]
    return out


gate, up = torch.randn(2, 8 * 512, dtype=torch.bfloat16)

first = simulate(sigmoid_step, gate)
second = simulate(multiply_step, gate, first.output)
third = simulate(multiply_step, second.output, up)

moved = [step.traffic.global_bytes for step in (first, second, third)]
print(f"{moved} bytes: {sum(moved):,} in all, or {sum(moved) // gate.nbytes} passes")

# %% [markdown]
# Eight passes, where three would do: read `gate`, read `up`, write `out`. Registers do not outlive
# their kernel, so each step has to leave its result in global memory, only for the next to fetch it
# straight back.
#
# Doing all the steps in one kernel is called **fusion**, and it is the commonest reason to write a
# kernel of your own.

# %% exercise="swiglu"

# %%
fused = simulate(swiglu_kernel, gate, up, 128)
fused.traffic

# %% [markdown]
# A fused kernel moves 24,576 bytes in place of 65,536, for the same arithmetic. It is more accurate
# as well, because it rounds to bfloat16 once and not three times.
#
# ## Repair: right on paper
#
# Here is a relative of the sigmoid, straight from the textbook:
# `tanh(x) = (exp(2 * x) - 1) / (exp(2 * x) + 1)`. Its true value is always between -1 and 1.
#
# > **Predict.** The largest float32 is about 3.4 x 10³⁸, or `exp(88.7)`. Which of the eight inputs
# > go wrong: the very negative ones, the very positive ones, or both?


# %%
@tilelang.jit
def textbook_tanh(x):
    x: T.Tensor((8,), T.float32)
    out = T.empty((8,), T.float32)
    with T.Kernel(1, threads=8):
        for i in T.Parallel(8):
            value = x[i]
            grown = T.exp(2 * value)
            out[i] = (grown - 1) / (grown + 1)
    return out


extremes = torch.tensor([-1000.0, -50, -1, 0, 1, 40, 50, 1000])
run = simulate(textbook_tanh, extremes)
print(run.output)
run.outputs(torch.tanh(extremes))

# %% [markdown]
# Only 50 and 1,000. A result that is too small becomes 0, which does no harm here. One that is too
# large **overflows** to infinity, and what happens next depends on where the infinity goes:
#
# | Expression | Gives |
# |---|---|
# | `1 / inf` | 0, usually just what you wanted |
# | `inf / inf`, `inf * 0`, `inf - inf` | NaN, "not a number" |
# | any arithmetic on NaN | NaN, so one bad element spreads through a model |
#
# Mend the kernel in two ways. First use `T.if_then_else(condition, this, that)` to give large
# inputs their answer directly. Then take that out, and rearrange the formula so that an infinite
# `grown` is harmless.
#
# <details><summary>The two repairs</summary>
#
# `T.if_then_else(value > 20, 1.0, (grown - 1) / (grown + 1))`. By 20, tanh is 1 to every digit that
# float32 has, and the branch that is not chosen has no effect on the result.
#
# `1 - 2 / (grown + 1)` is the same function, and only ever divides by the infinity. That is also
# why the sigmoid is written `1 / (1 + exp(-x))`, and not `exp(x) / (exp(x) + 1)`.
#
# Both still lose digits very near 0, so outside a lesson, use `T.tanh`.
#
# </details>
#
# ## Two outputs
#
# Training runs each kernel backwards. Given `d_out`, how much the model's error changes with each
# output, it needs the same for each input: the **gradients** `d_gate` and `d_up`. The calculus is
# done for you in the contract.
#
# Both formulas use the sigmoid, which the forward kernel has already calculated once. We could have
# saved it, at the price of a pass to write it and another to read it. It is cheaper to calculate it
# again. And since the two gradients share their inputs, one kernel should produce both: it makes
# two tensors with `T.empty`, and returns the pair.

# %% exercise="swiglu-backward"

# %% [markdown]
# PyTorch can differentiate the formula by itself, which makes an independent test of both your
# kernel and our calculus. Here it is on the inputs that broke `textbook_tanh`. The tolerance allows
# for one rounding to bfloat16.

# %%
wide_gate = extremes.double().requires_grad_()
wide_up = torch.full((8,), 3.0).double().requires_grad_()
(wide_gate * torch.sigmoid(wide_gate) * wide_up).sum().backward()

d_out = torch.ones(8, dtype=torch.bfloat16)
run = simulate(swiglu_backward_kernel, extremes.bfloat16(), 3 * d_out, d_out, 8)
run.outputs(wide_gate.grad, wide_up.grad, rtol=2**-8, atol=1e-5)

# %% [markdown]
# ## What it cost
#
# We have been counting bytes and treating arithmetic as free. Is that fair? By its
# [specifications](https://glennklockwood.com/garden/processors/h100), in one second an H100 SXM can
# move 3.35 trillion bytes and do 67 trillion float32 FLOPs. It does both at once, so whichever
# takes longer sets the time. They balance at 67 / 3.35 = **20 FLOPs for each byte**.
#
# > **Predict.** A float32 add does one FLOP for 12 bytes. SwiGLU backwards is the busiest kernel
# > that you have written. Does it reach 20 FLOPs a byte?

# %%
added = simulate(vector_add_kernel, gate.float(), up.float(), 128, T.float32)
backward = simulate(swiglu_backward_kernel, gate, up, torch.ones_like(up), 128)
backward.roofline(SwiGLU=fused, vector_add=added)

# %% [markdown]
# This picture is a **roofline**. A kernel's FLOPs for each byte place it from left to right, and
# the roof above that place is the fastest that it can calculate. Under the slope, it is waiting for
# memory, and we call it **memory-bound**. Only under the flat part does arithmetic set the pace.
# (The dashed roof is for matrix multiplication, which has hardware of its own.)
#
# All three kernels are far down the slope, even SwiGLU backwards ("this kernel"). The count is
# rough, since it takes a sigmoid as one FLOP when it is really several instructions, but charge ten
# for it and they are all still on the slope.
#
# So, how much slower does a copy get if it does some arithmetic? Hardly at all. What you pay for is
# passes. For a prompt of 4,096 tokens, through all 24 of Granite's layers:

# %%
elements = 4096 * 8 * 512 * 24  # tokens, experts a token, expert width, layers

for name, passes in [("three kernels", 8), ("fused", 3)]:
    total = passes * elements * 2
    print(f"{name}: {total / 1e9:.1f} GB, {total / 3.35e12 * 1e3:.2f} ms to move")
print(f"arithmetic, even at 12 FLOPs an element: {12 * elements / 67e12 * 1e3:.2f} ms")

# %% [markdown]
# Before you go on, see whether you can answer these without looking back.
#
# 1. `out = a * b + c` runs as two kernels. How many passes does fusing them save?
# 2. Why is `T.cast(a[i] * b[i], T.float32)` no more accurate than `a[i] * b[i]`?
# 3. You halve the FLOPs in your SwiGLU kernel. How much faster should you expect it to be?
#
# <details><summary>Answers</summary>
#
# 1. Two of six: the product is no longer written, nor read back.
# 2. The product has been rounded to its operands' type before the cast sees it.
# 3. Hardly at all. It is memory-bound, and moves the same bytes as before.
#
# </details>

# %% [markdown]
# **Next:** [3. Reduce](03-reduce.ipynb). So far no output has needed more than its own few inputs.
# To add up a row, threads have to work together.
