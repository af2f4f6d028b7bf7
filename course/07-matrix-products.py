# %% [markdown]
# # 7. Matrix products
#
# The router has chosen, and the tokens have reached their experts. Nearly all that an expert then
# does is multiply them by three matrices, its **projections**. `gate` and `up` each take a token's
# 1,024 numbers to the 512 that chapter 2's SwiGLU combines, and `down` takes the result back to
# 1,024. The numbers in those matrices are the expert's **weights**: learned once, unlike chapter
# 5's weights, which are new for every token.
#
# Take one projection. Each token is a row of `a`, each output has a row of weights in `b`, and
# every pair of rows gives one number:
#
# ```text
# out[m, n] = a[m, 0] * b[n, 0] + a[m, 1] * b[n, 1] + ...
# ```
#
# That is `a @ b.T`, known as a **matmul**, or as **GEMM**, for general matrix multiply. In this
# chapter you go from that one line to a race with NVIDIA's own library. Allow two sittings. Only
# the timing needs a GPU.
#
# > **Predict.** This kernel gives each output to one thread. With 16 by 16 matrices, how many times
# > is each element of `b` read?

# %%
import tilelang
import tilelang.language as T
import torch

from tilewise import check, hint, simulate, solution


@tilelang.jit
def by_definition(a, b):
    a: T.Tensor((16, 16), T.float32)
    b: T.Tensor((16, 16), T.float32)
    out = T.empty((16, 16), T.float32)
    with T.Kernel(16, threads=16) as m:
        n = T.get_thread_binding()
        total = T.alloc_var(T.float32, init=0)
        for k in T.serial(16):
            total += a[m, k] * b[n, k]
        out[m, n] = total
    return out


torch.manual_seed(7)
simulate(by_definition, torch.randn(16, 16), torch.randn(16, 16)).traffic

# %% [markdown]
# Sixteen times, once by each block. `a` gets off lightly, because a block's threads all want the
# same element at the same moment, and share one load. That is the clue to this whole chapter. Until
# now, a kernel far from its floor had made a slip. Here the definition itself uses every number
# again and again, and the craft lies in making one fetch serve many uses.
#
# ## One token
#
# Start where there is nothing to reuse. While a model writes its reply it has one new token at a
# time, so `a` is a single row, and each weight is used exactly once. This case has a name of its
# own, **GEMV**, for matrix times vector.
#
# You know every part of it. It is chapter 3's sum of long rows, with chapter 2's rule: store
# narrow, calculate wide.

# %% exercise="gemv"

# %% [markdown]
# Here is your kernel on part of an expert: 64 of its rows, each as long as Granite's tokens.
#
# > **Predict.** A weight takes two bytes. How much arithmetic does it take part in? So on which
# > part of the roof will the kernel sit?

# %%
token, weights = torch.randn(1024).bfloat16(), torch.randn(64, 1024).bfloat16()
one_token = simulate(gemv_kernel, token, weights, 16, 256)
one_token.roofline()

# %% [markdown]
# One multiplication and one addition, so about one FLOP a byte, far down the slope. A good GEMV
# takes as long as reading its weights, and no cleverness with the arithmetic can improve on that.
# There are just two ways forward: use each weight for more tokens, or make the weights smaller. We
# will take them in that order.
#
# ## Many tokens
#
# Mind the letters. By a custom of matrix products, `M` now counts the rows of the output and `N`
# its columns, the other way round from chapters 1 to 6. `K` is the axis that is summed over.
#
# Give a block a whole **tile of the output**. It needs a strip of `a` and a strip of `b`, and walks
# along the two together:
#
# ```text
#          a  (M, K)                 b  (N, K)               out  (M, N)
#     +----+----+----+          +----+----+----+          +----+----+----+
#     |    |    |    |          |    |    |    |          |    |    |    |
#     +----+----+----+          +----+----+----+          +----+----+----+
# row | A0 | A1 | A2 |          |    |    |    |      row |    |    | ## |
#     +----+----+----+          +----+----+----+          +----+----+----+
#     |    |    |    |      col | B0 | B1 | B2 |          |    |    |    |
#     +----+----+----+          +----+----+----+          +----+----+----+
#                                                                     col
#                  ##  =  A0 @ B0.T  +  A1 @ B1.T  +  A2 @ B2.T
# ```
#
# At each step it brings one tile of each into shared memory, where all of its threads can reach
# them. Every element of `A0` then meets every row of `B0` with no further trip to global memory.
#
# > **Predict.** You double both sides of the output tile. By how much do a step's loads grow? And
# > its arithmetic? What if you double the step along `K` instead?


# %%
def flops_a_byte(rows, columns, step):
    return 2 * rows * columns * step / (2 * (rows + columns) * step)


print("output tile  step  FLOPs a byte")
for rows, columns, step in [(1, 1, 32), (32, 32, 32), (64, 64, 32), (64, 64, 64), (16, 256, 64)]:
    print(f"{rows:4} x {columns:<4} {step:5} {flops_a_byte(rows, columns, step):13.1f}")

# %% [markdown]
# Loads grow with the tile's *sides*, and arithmetic with its *area*. The step cancels out. And 16
# by 256 holds as many outputs as 64 by 64, for less than half the reuse. So you want an output tile
# that is large and roughly square.
#
# ## Tensor cores
#
# The product of two tiles has hardware of its own. A **tensor core** multiplies small 16-bit
# matrices in one instruction, and adds the result to float32 sums. It is the dashed roof in the
# picture above, and `T.gemm` is how you reach it.
#
# | In `T.gemm(left, right, total)` | The rule |
# |---|---|
# | What it does | `total += left @ right`, or `left @ right.T` with `transpose_B=True` |
# | `left` and `right` | bfloat16 tiles in shared memory |
# | `total`, the **accumulator** | a float32 fragment |
# | Sizes | multiples of 16, with at least 16 by 8 outputs for each warp |
# | Who calls it | the whole block together, as for a reduction |
#
# > **Repair.** This kernel squares a matrix. Every element is 1, so every result should be 16. Read
# > the first row of the table again, and mend it.


# %%
@tilelang.jit
def square(x):
    x: T.Tensor((16, 16), T.bfloat16)
    out = T.empty((16, 16), T.float32)
    with T.Kernel(1, threads=32):
        tile = T.alloc_shared((16, 16), T.bfloat16)
        total = T.alloc_fragment((16, 16), T.float32)
        T.copy(x, tile)
        T.gemm(tile, tile, total)
        T.copy(total, out)
    return out


simulate(square, torch.ones(16, 16).bfloat16())

# %% [markdown]
# `T.gemm` *adds*, which is just what a walk along `K` needs, so the accumulator must start at 0.
#
# The map of `out` shows which thread held each sum. You did not choose that pattern, and nor did
# the compiler: it is wired into the tensor core. A thread has two neighbours here and two there,
# and a row is shared among four threads. You can ignore that for now, but it comes back twice: when
# you store the tile quickly, and in the next chapter.

# %% exercise="tiled-gemm"

# %% [markdown]
# > **Predict.** All three matrices are 256 by 256. With output tiles of 32 by 32, how many times
# > does your kernel read `a`? With tiles of 128 by 128?

# %%
a, b = torch.randn(2, 256, 256).bfloat16()
small_tiles = simulate(tiled_gemm_kernel, a, b, 32, 32, 64)
large_tiles = simulate(tiled_gemm_kernel, a, b, 128, 128, 64)
for name, run in {"small": small_tiles, "large": large_tiles}.items():
    print(f"{name} tiles: `a` is read {run.traffic.bytes_by_tensor['a'] / a.nbytes:g} times")
large_tiles.roofline(small_tiles=small_tiles, one_token=one_token)

# %% [markdown]
# Eight times, and twice: once for each column of tiles. The kernel has climbed the slope, yet even
# large tiles fall short of the corner where the dashed roof turns flat. The rest of the reuse has
# to happen *between* blocks, in the L2 cache, which these counts leave out. We will come back to
# that.
#
# ## A product in disguise
#
# Tensor cores are so much faster than anything else on the chip that it pays to turn other work
# into matrix products. Granite reads only text, but a model that reads pictures often starts with a
# **convolution**: it slides a small filter over the image, and at each place multiplies and sums.
#
# Each output is a sum of products, then, between the filter and one **patch** of the image. Write
# each patch out as a row, and you have a matrix. Here is that matrix for 3 by 3 patches of a tiny
# image, with zeros where a patch hangs over the edge.
#
# > **Predict.** In how many rows will the value 6 appear?

# %%
image = torch.arange(1.0, 13.0).reshape(3, 4)
patches = torch.nn.functional.unfold(image[None], 3, padding=1).T
print(image.int(), patches.int(), sep="\n\n")

right_minus_left = torch.tensor([0.0, 0, 0, -1, 0, 1, 0, 0, 0])
print("\nfiltered:", (patches @ right_minus_left).reshape(3, 4).int(), sep="\n")

# %% [markdown]
# In nine. Stack many filters as the rows of `b`, and the convolution is `patches @ b.T`. But to
# build `patches` is to write the image nine times over, and then read it all back.
#
# There is no need. `T.gemm` sees only tiles in shared memory, and does not care how they got there.
# So let the matrix stay imaginary, and work out where each element lives as you fill the tile. This
# is **implicit GEMM**, and chapter 9 uses the same idea to fetch an expert's tokens.
#
# All that it takes is to undo a flattening. Row 6 of `patches` is the pixel at
# `y, x = 6 // 4, 6 % 4`, or `(1, 2)`. Column 5 is the place `(1, 2)` in the filter, one step to the
# right of its middle. So that element is `image[1, 3]`, which is 8. Check it above. A real image
# adds one more axis, with several **channels** for each pixel.

# %% exercise="conv2d"

# %% [markdown]
# Your kernel, with two filters, on a picture of a box. One finds upright edges, and one level ones.

# %%
box = torch.zeros(6, 8, 1).bfloat16()
box[2:4, 2:6] = 1
filters = torch.stack([right_minus_left, right_minus_left.reshape(3, 3).T.flatten()]).bfloat16()
run = simulate(conv2d_kernel, box, filters, 64, 32, 32)
run if run.errors else run.output.T.reshape(2, 6, 8).int()

# %% [markdown]
# ## Keeping the tensor cores fed
#
# Your loop loads, waits, multiplies, and loads again. While it waits, the tensor cores do nothing.
# Yet the next step's addresses are known from the start. With room for several copies of each tile,
# called **stages**, later loads can be on their way while this step multiplies.
#
# Here is a toy model, in made-up ticks. A load takes 4 to arrive, a product takes 2, and a stage
# can be refilled only when its product is done.
#
# > **Predict.** How many stages does it take before the products follow one another with no gap?


# %%
def pipeline(stages, steps=6, load=4, product=2):
    finished = []
    print(f"{stages} stage{'s' * (stages > 1)}")
    for step in range(steps):
        asked = finished[step - stages] if step >= stages else 0
        start = max([asked + load, *finished])
        finished.append(start + product)
        print(f"  step {step} |{' ' * asked}{'-' * load:.<{start - asked}}{'#' * product}")


print("- loading    . waiting its turn    # multiplying")
for stages in (1, 2, 3):
    pipeline(stages)

# %% [markdown]
# Three: one in use, and two more to cover a load that lasts as long as two products. A fourth would
# gain nothing. This is a **pipeline**, and you need not build it by hand. Write `T.Pipelined` for
# `T.serial`, and the compiler makes the copies of each shared tile, and puts in the waits.
#
# > **Repair.** If three stages are good, perhaps eight are better. Work out how much shared memory
# > this kernel asks for, and then find the most stages that it can have.


# %%
@tilelang.jit
def add_tiles(x, stages: int):
    x: T.Tensor((1024, 128), T.float32)
    out = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=256):
        tile = T.alloc_shared((128, 128), T.float32)
        total = T.alloc_fragment((128, 128), T.float32)
        T.clear(total)
        for step in T.Pipelined(8, num_stages=stages):
            T.copy(x[step * 128, 0], tile)
            for i, j in T.Parallel(128, 128):
                total[i, j] += tile[i, j]
        T.copy(total, out)
    return out


simulate(add_tiles, torch.ones(1024, 128), stages=8)

# %% [markdown]
# Every stage is a whole tile. Now see what the compiler makes of that one word, with two stages.
# These are just the lines of the CUDA that divide the work and do the waiting:

# %%
signs = "threadIdx.x) <", "else", "int step", "wait", "tma", "arrive("
for line in simulate(add_tiles, torch.ones(1024, 128), stages=2).cuda.splitlines():
    if any(sign in line for sign in signs):
        print(line if len(line) < 80 else line[:76] + " ...")

# %% [markdown]
# One loop has become two. The compiler added threads whose only job is to wait for a free stage and
# ask for the next tile. `tma_load` hands that to a copy engine, which moves the whole tile by
# itself. Your own threads, after the `else`, wait for a full stage, use it, and announce that it is
# free. This is **warp specialisation**. It works best when the loop's loads are plain `T.copy`
# calls from global to shared memory.
#
# Three more things separate a pipelined kernel from a fast one.
#
# **Registers limit the tile.** The accumulator lives in them, and a thread has at most 255. Half of
# that is a safe share, so a larger tile needs more threads. An H100's fastest product is done by
# four warps together, on 64 rows at a time, so use 128 or 256 threads, and at least 64 rows for
# each 128.
#
# **The result leaves in scraps.** Look back at who holds the accumulator. A thread's two neighbours
# make 4 bytes of bfloat16, and a warp's store touches eight rows for half a sector each. Copy the
# fragment to a shared bfloat16 tile first, and that can go out in whole **lines**, runs of four
# sectors. It costs no extra room: the compiler reuses the stages' memory once the loop is over.
#
# **Blocks that run together should share.** An H100 SXM has
# [132 multiprocessors](https://glennklockwood.com/garden/processors/h100), and starts blocks on
# them roughly in order, with the *first* of a block's numbers changing fastest. So a grid launched
# `as (across, down)` goes along each row of `out`. Any strip of `a` or `b` that several blocks want
# can come from L2. `T.use_swizzle(panel)`, placed inside `T.Kernel`, changes the order: blocks go
# down `panel` rows of the grid before they move across.
#
# > **Predict.** The grid is 64 tiles each way. How many different strips do the first 132 blocks
# > need in the usual order, a panel of 1? Which panel needs the fewest?

# %%
for panel in (1, 4, 8, 16, 64):
    rows = len({block // (64 * panel) * panel + block % panel for block in range(132)})
    columns = len({block // panel % 64 for block in range(132)})
    print(f"panel {panel:2}: {rows:2} strips of a + {columns:2} of b = {rows + columns}")

# %% [markdown]
# It is the same rule one level up: the blocks in flight form a tile of tiles, and that should be
# roughly square too. Your rival is **cuBLAS**, the library behind PyTorch's `@`.

# %% exercise="fast-gemm"

# %% [markdown]
# ## Let the machine choose
#
# Larger tiles reuse more, but leave room for fewer stages, and make fewer blocks to share out among
# the multiprocessors. The best balance changes with the shape and with the GPU, so nobody derives
# it. They **autotune**: list the plausible settings, drop those that fail, and time the rest.
#
# This cell does that for your `tiled_gemm_kernel`, at the size of one of an expert's matrices with
# 256 tokens. The simulator does the sifting, on a corner of the problem. **The timing needs an
# NVIDIA GPU**, and is left out without one.
#
# > **Predict.** The largest tile that fits has the most reuse. Why might it still lose?

# %%
from tilelang.profiler import do_bench

tokens, weights = torch.randn(256, 1024).bfloat16(), torch.randn(512, 1024).bfloat16()

for tiles in [(32, 32, 64), (128, 128, 64), (128, 128, 512)]:
    trial = simulate(tiled_gemm_kernel, a, b, *tiles)
    if trial.errors:
        print(tiles, "is dropped:", trial.errors[0].message)
        continue
    blocks = len(tokens) // tiles[0] * (len(weights) // tiles[1])
    print(f"{tiles}: {flops_a_byte(*tiles):.0f} FLOPs a byte, in {blocks} blocks")
    if torch.cuda.is_available():
        arguments = tokens.cuda(), weights.cuda(), *tiles
        milliseconds = do_bench(lambda arguments=arguments: tiled_gemm_kernel(*arguments))
        print(f"    {1000 * milliseconds:.1f} µs on {torch.cuda.get_device_name()}")

# %% [markdown]
# Eight blocks leave 124 of the 132 multiprocessors idle. Settings that win at 4,096 tokens can be
# poor at 256, which is why libraries carry many kernels and choose among them by shape. It is also
# your opening: you know your model's shapes, and the library's authors did not.
#
# TileLang packages this loop as a decorator, which goes above `@tilelang.jit`:
# `@tilelang.autotune(configs=[{"BLOCK_M": 64, ...}, ...])`. Use either to explore, and then write
# the winning numbers into your answer. Time the winner afresh before you quote it, since the best
# of many noisy timings is partly luck.
#
# ## Four bits a weight
#
# None of that helps a single token, whose time is the time to read the weights. So shrink them.
# **Quantisation** takes a row's weights in **groups** of 64, lays 16 evenly spaced **levels**
# across each group's range, and stores only the number `q` of the nearest:
#
# ```text
# weight = scale * q + bias        q from 0 to 15, with one scale and one bias for the group
# ```
#
# We use the layout of MLX, the library in which you will run Granite from chapter 15 on. Let it
# quantise the weights from the last cell.
#
# > **Predict.** The scale and the bias are bfloat16. How many bits does a weight really cost?

# %%
import mlx.core as mx
import numpy as np

quantised = mx.quantize(
    mx.array(weights.float().numpy()).astype(mx.bfloat16), group_size=64, bits=4
)
packed = torch.from_numpy(np.array(quantised[0]))
scales, biases = (torch.tensor(part.tolist()).bfloat16() for part in quantised[1:])

for name, part in {"packed": packed, "scales": scales, "biases": biases}.items():
    print(f"{name}: {part.dtype} {tuple(part.shape)}")
print("bits a weight:", 8 * (packed.nbytes + scales.nbytes + biases.nbytes) / weights.numel())

# %% [markdown]
# Eight levels share a 32-bit **word**. A hexadecimal digit is four bits, so you can read them by
# eye.
#
# > **Predict.** Compare the word with the column `q`. At which end is the first weight?

# %%
word, scale, bias = packed[0, 0].item(), scales[0, 0].item(), biases[0, 0].item()
by_mlx = mx.dequantize(quantised[0], *(part.astype(mx.float32) for part in quantised[1:]))
print(f"word {word:08x}, scale {scale:.4f}, bias {bias:.4f}\n")
print("q   scale * q + bias  MLX says  original")
for place, digit in enumerate(reversed(f"{word:08x}")):
    ours, theirs = scale * int(digit, 16) + bias, by_mlx[0, place].item()
    assert abs(ours - theirs) < 1e-6
    print(f"{digit} {ours:18.3f} {theirs:9.3f} {weights[0, place]:9.3f}")

# %% [markdown]
# On the right, in the lowest bits. In a kernel, `word >> 4` drops one level off that end, and
# `word & 15` keeps only the level that is there. Notice that a scale can be negative, when MLX
# counts down from the top of the range.
#
# Each weight has moved, by up to about half a level, and that is the price. The gain is real only
# if they stay packed until they reach a register. Unpack them into global memory first, and you
# move more bytes than you did before.
#
# That is enough for a right answer. A fast one has a new difficulty.
#
# > **Predict.** Memory now delivers weights 3.6 times as quickly. How many instructions can you
# > spend on each before arithmetic becomes the limit?

# %%
instructions_a_second = 67e12 / 2  # the float32 roof counts a multiply-add as two FLOPs
for name, bits in {"bfloat16": 16, "4-bit": 4.5}.items():
    weights_a_second = 3.35e12 * 8 / bits
    print(f"{name}: {instructions_a_second / weights_a_second:.1f} instructions a weight")

# %% [markdown]
# Now count the plain kernel's. It shifts, masks, casts the level, applies the scale and bias,
# widens `x`, and multiplies and adds. That is six before it has loaded anything. Four ideas bring
# it down.
#
# **1. Take the scale and the bias outside.** They are the same throughout a group, so for any run
# of weights within one,
#
# ```text
# sum((scale * q + bias) * x)  =  scale * sum(q * x)  +  bias * sum(x)
# ```
#
# **2. Share the work on `x`.** Loading it, widening it and summing it do not depend on the row. Let
# a thread take the same columns of several rows. If it asks for all those rows' words before it
# uses any, 16 bytes at a time, it also keeps many loads under way, as chapter 6 advised.
#
# **3. Do not cast.** Turning an integer into a float goes through a slower unit than multiplication
# does. `T.reinterpret(bits, T.float32)` is free, but surely it gives nonsense?
#
# > **Predict.** Take the bits of the integers 1, 5 and 15 as float32s. Are they in proportion?

# %%
for bits in (0x0, 0x1, 0x5, 0xF, 0x50, 0x500):
    value = torch.tensor(bits, dtype=torch.int32).view(torch.float32).item()
    print(f"{bits:#06x} is {value:9.3g}, or {value * 2.0**149:4.0f} * 2**-149")

# %% [markdown]
# Exactly so. The very smallest floats, the **subnormals**, are evenly spaced, and an integer below
# 2²³ read as one is just that integer times 2⁻¹⁴⁹. A GPU multiplies them at full speed, and you can
# undo a power of two without any rounding. That leaves one mask and one multiply-add for a weight.
#
# Two cautions. Multiply so tiny a number by an ordinary `x`, and the product has no digits left. So
# first boost `x` by a large power of two, and put the rest of the 2¹⁴⁹ into the finished sum: no
# float32 could hold all of it. The contract's limits on size leave room for that. And leave off
# chapter 6's `tl.enable_fast_math`, because with it a GPU treats subnormals as 0.
#
# **4. Do not shift, either.** The last two lines show a level of 5 left where it lay, one and two
# digits up. It comes out exactly 16 or 256 times too large. Which other factor of the product could
# make up for that, once for all of the thread's rows? The trick reaches only the low 23 bits, so
# the upper half of a word still needs one shift. (With a loop's counter, write 16 to the power `j`
# as `1 << (4 * j)`.)

# %% exercise="quant-gemv"

# %% [markdown]
# ## What it cost
#
# Your kernel, on the weights that MLX packed, against MLX's own unpacking. The picture marks any
# output that differs by more than its rounding to bfloat16.

# %%
four_bits = simulate(quant_gemv_kernel, token, packed[:64], scales[:64], biases[:64])
expected = (by_mlx[:64] @ mx.array(token.float().numpy())).tolist()
four_bits.outputs(expected, rtol=2**-8, atol=1e-3)

# %% [markdown]
# For each token, Granite reads three matrices of 512 by 1,024 for each of 8 experts, in each of 24
# layers. That alone sets a limit on how fast it can write:

# %%
used = 3 * 512 * 1024 * 8 * 24
for name, bits in {"bfloat16": 16, "4-bit": 4.5}.items():
    size = used * bits / 8
    print(f"{name}: {size / 1e6:.0f} MB a token, which an H100 reads in {size / 3.35e6:.0f} µs")

# %% [markdown]
# From a disk, the same saving is the difference between waiting and not. `docs/benchmarks.md` has
# the measured times of both model answers, beside PyTorch's.
#
# ## What to keep
#
# | Tokens for each weight | The limit | What helps |
# |---|---|---|
# | One, or a few | reading the weights | fewer bits, unpacked in registers |
# | Hundreds, or more | the tensor cores | large tiles, a pipeline, blocks that share L2 |
#
# - Reuse grows with the output tile. Registers limit the tile, and shared memory the stages.
# - `T.gemm` adds to a float32 accumulator. Clear it once, and round it once.
# - A tile can be filled from anywhere, so a matrix need not exist to be multiplied.
# - Reason your way to a few candidates, and let the clock choose among them.
#
# **Next:** [8. Attention](08-attention.ipynb). Two matrix products with a softmax between them, and
# a matrix in the middle that is too large to store.
