# %% [markdown]
# # 0. A tour
#
# A language model spends nearly all of its time inside a few dozen small programs called
# **kernels**. In this course you write them, from a plain copy up to the pieces of a
# mixture-of-experts model, and you learn to say how fast each one *could* be before you run it.
# You need Python and a little NumPy or PyTorch. You do not need a GPU.
#
# Here is a whole kernel. It adds 100 to each of twelve numbers, and a GPU would split that job
# among several workers.
#
# > **Predict.** How many workers does it use, and which of them handles `x[6]`? Decide, then run
# > the cell with **Shift+Enter**. The first run takes a few seconds to load the compiler.

# %%
import tilelang
import tilelang.language as T
import torch

from tilewise import check, hint, progress, simulate, solution


@tilelang.jit  # this function describes a kernel
def add_100(x):
    x: T.Tensor((12,), T.float32)  # what comes in
    out = T.empty((12,), T.float32)  # what goes out

    with T.Kernel(3, threads=4) as block:  # start 3 blocks of 4 threads
        for i in T.Parallel(4):  # share this loop among the block's threads
            out[block * 4 + i] = x[block * 4 + i] + 100

    return out


x = torch.arange(12.0)
run = simulate(add_100, x)  # like add_100(x), but needs no GPU
run.output

# %% [markdown]
# There are two right answers, because a GPU has two sizes of worker. `T.Kernel(3, threads=4)`
# starts, or **launches**, three **blocks**. Each runs the indented code by itself, and the only
# difference between them is the number in `block`. Inside a block, `T.Parallel` deals the loop out
# to four **threads**.
#
# So `x[6]` belongs to block 1, and within it to thread 2. The simulator watched every load and
# store, so you can look:

# %%
run.touches("out", by="block")

# %%
run.touches("out", by="thread")

# %% [markdown]
# The piece of data that one block works on is its **tile**. In TileLang you say how the data is cut
# into tiles and what happens to one tile, and the compiler finds work for each thread.
#
# Real kernels have thousands of blocks, usually of 128 threads or more. We keep the numbers small
# whenever there is a picture, so that you can count. A loop need not be as long as the block has
# threads: if it is longer, each thread takes several steps, and if it is shorter, some sit idle.
#
# ## This only looks like Python
#
# > **Predict.** The loop below covers twelve elements in all. How many times is the line printed,
# > and what does it show for `i`?


# %%
@tilelang.jit
def chatty(x):
    x: T.Tensor((12,), T.float32)
    out = T.empty((12,), T.float32)
    with T.Kernel(3, threads=4) as block:
        for i in T.Parallel(4):
            print("i is", i, "and the element is", x[block * 4 + i])
            out[block * 4 + i] = x[block * 4 + i]
    return out


run = simulate(chatty, x)

# %% [markdown]
# Once, and with no numbers in it. (`bx` is the compiler's name for the block.)
#
# Your Python does not run on the GPU. It runs beforehand, on your computer, with *placeholders* for
# `block`, `i` and the data, and TileLang writes down what is done to them. This is called
# **tracing**. The record is then translated to CUDA, and that is what the GPU runs:

# %%
cuda = simulate(add_100, x).cuda
print(cuda[cuda.rfind("extern") :] or "This machine's TileLang cannot generate CUDA.")

# %% [markdown]
# The loop has gone: each thread does one element, and finds it from its block and thread numbers.
#
# Keep the two times apart and most of TileLang's surprises go away.
#
# | | While tracing | On the GPU |
# |---|---|---|
# | Happens | once for each shape | for every block and thread |
# | Knows | shapes, types, tile sizes | the data |
# | Written with | plain Python: `print`, `math`, lists | `T.` operations, elements like `x[i]` |
#
# It also explains why a kernel cannot call PyTorch: while your Python runs, there is no data to
# give it. And it sets one trap that catches nearly everybody.
#
# > **Predict.** This kernel is meant to give -1 for a negative element and 1 for any other. Tracing
# > has no data, so it goes through the `if` to record what is inside. What is `sign` afterwards?


# %%
@tilelang.jit
def signs(x):
    x: T.Tensor((4,), T.float32)
    out = T.empty((4,), T.float32)
    with T.Kernel(1, threads=4):
        for i in T.Parallel(4):
            sign = 1.0
            if x[i] < 0:
                sign = -1.0
            out[i] = sign
    return out


mixed = torch.tensor([3.0, -2.0, 5.0, -7.0])
run = simulate(signs, mixed)
print(run.output)
run

# %% [markdown]
# Every element is -1. A GPU gives the same wrong answer and says nothing. The simulator runs the
# same trace through the same compiler, and also tells you which line is at fault.
#
# To choose between two values on the GPU, write `sign = T.if_then_else(x[i] < 0, -1.0, 1.0)`. Put
# that in the cell above, in place of the three lines about `sign`, and run it again. (The message's
# other suggestion, `T.alloc_var`, makes a variable that really lives on the GPU. You will not need
# one until chapter 6.)
#
# ## How a check works
#
# Every exercise has a contract, a cell with a `TODO`, and a `check`. This first one brings in two
# things that all later kernels use. `T.const("N")` means "whatever length `x` turns out to have".
# `BLOCK_N`, the tile size, is an ordinary Python number chosen by the caller.
#
# Get it wrong on purpose first: put `2 * x[i]` in the blank, run the cell, run the check, and read
# what it says. Then mend it.

# %% exercise="warm-up"

# %% [markdown]
# `check` took the text of your cell and traced it. It ran the result on several inputs, its
# **cases**, and compared the outputs with values computed in double precision. It used your NVIDIA
# GPU if you have one, and the simulator if not; the verdict says which.
#
# | Verdict | Meaning |
# |---|---|
# | ✓ Passed | Right on every case. Any right kernel passes, however you wrote it. |
# | ✗ Not yet | You get the line, the smallest case that fails, and something to try. |
# | ○ Not attempted | The cell is still as it was given. Did you run it after editing? |
# | ? Not graded | The grader could not tell. That is never counted as wrong. |
#
# Some cases are hidden and unfriendly, though never outside the contract. In a class those run only
# when you hand in, so test the contract's edges yourself. A check runs the whole of the answer's
# cell, so keep such experiments in cells of their own.
#
# When you are stuck, `hint("double_kernel")` gives a nudge, and a stronger one each time you ask.
# `solution("double_kernel")` shows a model answer, unless your instructor has kept those back. It
# teaches most when you read it *after* your own has passed.
#
# ## What it cost
#
# A GPU can do arithmetic far faster than it can fetch the numbers, so the first question about any
# kernel is how many bytes it moves: its **traffic**. The fewest possible, with each input read once
# and each output written once, is the **floor**.
#
# > **Predict.** A float32 takes four bytes. What is the floor for `add_100`?

# %%
simulate(add_100, x).traffic

# %% [markdown]
# From the next chapter on, most exercises give extra points for keeping within a **budget** of
# traffic, at or near the floor. Bytes are counted, not timed, so a laptop and a data centre give
# you the same mark. (Chapter 1 explains the column about sectors.)
#
# ## Where this is going
#
# One model runs through the whole course: IBM's
# [Granite 3.1 1B-A400M](https://huggingface.co/ibm-granite/granite-3.1-1b-a400m-instruct), a small
# **mixture of experts** (MoE). It reads text in **tokens**, each a word or a piece of one, and
# carries a token through 24 layers as a vector of 1,024 numbers.
#
# A layer has two halves. In the first, attention, the token consults the ones before it: that is
# chapter 8. The second holds 32 little networks, the **experts**, and sends the token through just
# 8 of them:
#
# | What happens to the token | Kernel | Chapter |
# |---|---|---|
# | Its 1,024 numbers are scaled to a standard size | RMSNorm | 3 |
# | A **router** gives each of the 32 experts a score | matrix product | 7 |
# | It picks the best 8 | top-k | 5 |
# | Their scores become weights that sum to 1 | softmax | 4 |
# | The token is sent to those experts | gather | 1 |
# | Each turns it into two vectors of 512 numbers | matrix product | 7 |
# | It combines the two into one | SwiGLU | 2 |
# | It turns that into a result of 1,024 numbers | matrix product | 7 |
# | The 8 results are weighted, and added to the token | multiply, add | 2 |
#
# Three quarters of the experts sit idle for any one token, and that is where the road leads: to
# an engine that leaves half of the experts on disk, and fetches them just before the router asks.
#
# | Chapters | You learn to | You build |
# |---|---|---|
# | 1 to 5 | write right kernels that move few bytes | the steps above, but for the products |
# | 6 to 9 | make them fast on a GPU | matrix products, attention, a whole MoE layer |
# | 10 to 14 | carry them to another kind of chip | kernels for Ascend, in TileLang and PTO |
# | 15 to 18 | run a model with half of its experts on disk | the engine, in MLX |
#
# Some exercises in chapters 6 to 9 also have **speed points**, for your kernel's time against the
# model answer's. Only those points need an NVIDIA GPU. Without one they are left ungraded, and the
# rest of your mark stands.
#
# `progress()` shows how far you have come. It is saved beside your notebooks.

# %%
progress()

# %% [markdown]
# **Next:** [1. Copy](01-copy.ipynb). No arithmetic at all, so that you can give your whole
# attention to where the data is and who moves it.
