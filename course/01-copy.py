# %% [markdown]
# # 1. Copy
#
# The router has picked eight experts for a token. How do the token's numbers *get* to them?
#
# Somebody has to copy them, and a copy is the right first kernel. Every kernel brings data in and
# sends data out, and in most of them that takes longer than the arithmetic in between. By the end
# of this chapter you will have written the kernel that delivers tokens to an expert.
#
# > **Predict.** `src` holds 0, 10, 20, ... 110, and `staged` has room for four numbers. What does
# > `T.copy(src[5], staged)` put there: one number, that number four times, or something else?

# %%
import tilelang
import tilelang.language as T
import torch

from tilewise import check, hint, simulate, solution


@tilelang.jit
def excerpt(src, start: int):
    src: T.Tensor((12,), T.float32)
    out = T.empty((4,), T.float32)

    with T.Kernel(1, threads=4):
        staged = T.alloc_shared((4,), T.float32)
        held = T.alloc_fragment((4,), T.float32)
        T.copy(src[start], staged)  # from, to
        T.copy(staged, held)
        T.copy(held, out)

    return out


tens = 10 * torch.arange(12.0)
run = simulate(excerpt, tens, 5)
run.output

# %% [markdown]
# Four different numbers. To `T.copy`, `src[5]` is a **corner**: the place where a tile starts. The
# other argument says how big the tile is. You can also spell the size out with a slice.
#
# | You write | It moves |
# |---|---|
# | `T.copy(src[5], tile)` | as many elements as `tile` holds, starting at `src[5]` |
# | `T.copy(src[5:9], tile)` | the same four, with the size spelled out |
# | `T.copy(tile, out[8])` | all of `tile`, into `out` from `out[8]` on |
# | `T.copy(src[5], out[8])` | one element, because neither side gives a size |
#
# The source always comes first. There is no loop to write: the block's threads share the work.
#
# ## Three places to keep a number
#
# Those four numbers took the scenic route, through every kind of memory that you will use. Step
# through their journey:

# %%
run.steps()

# %% [markdown]
# | Place | Made by | Who can see it | Room on an H100 |
# |---|---|---|---|
# | **Global memory** | arguments, `T.empty` | every block, and PyTorch | 80 GB |
# | **Shared memory** | `T.alloc_shared` | the threads of one block | 227 KB a block |
# | A **fragment**, in registers | `T.alloc_fragment` | each thread, its own part | 1 KB a thread |
#
# (The H100 is an NVIDIA data-centre GPU, and the sizes are from its
# [tuning guide](https://docs.nvidia.com/cuda/hopper-tuning-guide). A thread's kilobyte is 255
# registers of four bytes.)
#
# Global memory is on separate chips beside the processor: vast, and slow to reach. The other two
# are on the processor itself: tiny, quick, and gone when the block ends. So nearly every kernel has
# the same plan. Bring a tile in, work on it there, and send the result out.
#
# A fragment looks like one array, but it is dealt out among the threads like a hand of cards, and a
# thread cannot see another's hand. Shared memory is the table in the middle. **Use a fragment
# unless threads need each other's elements.**
#
# ## A tile for each block
#
# `excerpt` had one block. To cover a whole vector, start a block for each tile, as `add_100` did in
# the tour, and let each work out from its number which tile is its own. This time the `T.Kernel`
# line is yours to write, so keep three numbers apart:
#
# | Number | Is | In `add_100` |
# |---|---|---|
# | the tile size, `BLOCK_N` | the elements that one block takes | 4 |
# | the first argument of `T.Kernel` | how many tiles there are | 3 |
# | `threads` | how many share a tile's work; it appears in no index | 4, by chance |
#
# If you get stuck, run `hint("copy_tiles_kernel")` in a new cell.

# %% exercise="copy-tiles"

# %% [markdown]
# Here is your kernel on sixteen elements, in tiles of four: smaller than any that the check uses,
# so that you can count. Each block should read one unbroken run of `src`, and write the same run of
# `out`.

# %%
simulate(copy_tiles_kernel, torch.arange(16.0), 4).touches("src", "out")

# %% [markdown]
# Nothing says that block 0 goes first. A GPU runs blocks in any order, many at once, and your
# kernel is right only because no block depends on another.
#
# ## Over the edge
#
# Real lengths are seldom a multiple of the tile. Ten elements in tiles of four leave a **ragged**
# tail of two. `10 // 4` is 2 blocks, which never reach the tail. `T.ceildiv(10, 4)` rounds up to 3,
# and then the last tile hangs over the end.
#
# > **Predict.** `tens` has twelve elements, and we ask for four starting at `tens[10]`. Do we get a
# > crash, a short answer, garbage, or something else?

# %%
run = simulate(excerpt, tens, 10)
run.output

# %% [markdown]
# Zeros. TileLang knows the shape of each tensor, and wherever an index might fall outside it, the
# compiler adds a test called a **guard**:
#
# - a load from beyond the edge of a tensor gives 0, which we call **padding**;
# - a store beyond the edge is dropped.
#
# For a copy, the two fit together perfectly: the zeros that come in are the very elements that
# never go out, so there is no need to shorten the last tile. Remember the zeros, though. In chapter
# 3 they come back to bite.
#
# The next kernel also takes the element type as an argument. Like `BLOCK_N`, `dtype` is known while
# tracing, so each type gets its own compiled kernel. Be careful: if the two sides of a `T.copy`
# have different types, it converts without a word.

# %% exercise="copy"

# %% [markdown]
# Ten elements, in tiles of four. The last block should have only two to its name.

# %%
simulate(copy_kernel, torch.arange(10.0), 4, T.float32).touches("src", "out")

# %% [markdown]
# ## Repair: a tile has no guards
#
# Guards protect tensors in global memory, and nothing else. The kernel below should reverse each
# run of four elements, turning `0 1 2 3 4 5 6 7` into `3 2 1 0 7 6 5 4`. The thread that writes the
# first element needs the one that another thread loaded, so this is a job for shared memory.
#
# > **Predict.** One index is wrong. Find it before you run the cell. Will any block get the right
# > answer?


# %%
@tilelang.jit
def reverse_fours(src):
    src: T.Tensor((8,), T.float32)
    out = T.empty((8,), T.float32)
    with T.Kernel(2, threads=4) as block:
        start = block * 4
        tile = T.alloc_shared((4,), T.float32)
        T.copy(src[start], tile)
        for i in T.Parallel(4):
            out[start + i] = tile[start + 3 - i]
    return out


run = simulate(reverse_fours, torch.arange(8.0))
run

# %%
run.outputs([3, 2, 1, 0, 7, 6, 5, 4])

# %% [markdown]
# Block 0 is right by luck, because its `start` is 0. A test with a single tile would have passed.
# Block 1 reads past the end of its tile, and a GPU would hand it whatever happened to be there.
#
# Mend the line, and run both cells again until the map is clean.
#
# <details><summary>The repair</summary>
#
# Read `tile[3 - i]`. A kernel has two systems of coordinates. An index into a *tensor* counts from
# the start of the tensor, so it needs `start`. An index into a *tile* counts from 0 in every block,
# because every block has a tile of its own.
#
# </details>
#
# ## Two dimensions
#
# A batch of tokens is a matrix, with a row for each token. To cut it into rectangles, give
# `T.Kernel` two counts. It starts a **grid** of blocks, and each gets two numbers. This kernel has
# no input: each block signs its tile with those numbers, as the two digits of an integer.


# %%
@tilelang.jit
def signed_tiles(HEIGHT: int, WIDTH: int):
    out = T.empty((2 * HEIGHT, 3 * WIDTH), T.int32)
    with T.Kernel(2, 3, threads=8) as (down, across):
        for i, j in T.Parallel(HEIGHT, WIDTH):
            out[down * HEIGHT + i, across * WIDTH + j] = 10 * down + across
    return out


simulate(signed_tiles, 2, 4).output

# %% [markdown]
# The tile at the bottom right says 12: it is one down and two across. The numbers come in the same
# order as the counts, and they mean rows and columns only because we used them that way.
#
# Everything else doubles up too. A tile's shape has two sizes, a corner such as `src[row, col]` has
# two indices, and each axis has its own guard.

# %% exercise="copy-2d"

# %% [markdown]
# > **Predict.** A 5 by 10 matrix is cut into tiles of 2 by 4. How many blocks are there, and how
# > many of them get a full tile?

# %%
simulate(copy_2d_kernel, torch.ones(5, 10), 2, 4).touches("out")

# %% [markdown]
# Nine blocks, and only four full tiles. (The picture gives each block a single number, counting
# along the grid's first axis first.) Small examples are mostly edge, which is what makes them good
# tests.
#
# ## Why tiles are wide
#
# The contract asked for tiles at least 32 wide, but let them be just one row high. Here is why.
#
# Memory has only one dimension. A matrix is stored a row at a time, so neighbours in a row are
# neighbours in memory, while neighbours in a column are a whole row apart. Now add two facts about
# the hardware:
#
# - Threads run in teams of 32, called **warps**. When a warp reaches a load, its 32 threads make
#   one request together. A block of 128 threads is four warps.
# - Global memory is not sold by the byte. It comes in **sectors** of 32 bytes, eight float32s, and
#   to get any part of a sector you fetch all of it.
#
# > **Predict.** One warp loads 32 float32s along a row, and then 32 down a column. How many sectors
# > does each request need?


# %%
@tilelang.jit
def borders(src):
    src: T.Tensor((32, 32), T.float32)
    out = T.empty((2, 32), T.float32)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(32):
            top = src[0, i]
            left = src[i, 0]
            out[0, i] = top
            out[1, i] = left
    return out


simulate(borders, torch.ones(32, 32)).traffic

# %% [markdown]
# Both loads ask for 128 bytes. Along the row, those fill 4 sectors exactly. Down the column, each
# thread's element is in a different sector, so the GPU fetches 32 of them: 1,024 bytes, to use 128.
#
# A request that wastes nothing is called **coalesced**. To get one, **let neighbouring threads
# touch neighbouring addresses**. `T.copy` and `T.Parallel` deal out the last axis that way, so a
# tile that is wide along the last axis is all it takes.
#
# So read the sectors column as a cost for what was asked, not as a score. With a large tile, the
# compiler has each thread load four neighbouring float32s at once. A request is then 512 bytes, and
# 16 sectors waste nothing.
#
# ## Tokens to experts
#
# Back to the question that we began with. Suppose that the router sends tokens 4, 1 and 5 to one
# expert. The expert wants them side by side in a matrix of its own. In PyTorch that is a
# **gather**:

# %%
tokens = 10 * torch.arange(6.0)[:, None] + torch.arange(8.0)
chosen = torch.tensor([4, 1, 5], dtype=torch.int32)
tokens[chosen]

# %% [markdown]
# It is still a copy. But until now a block could calculate where to read, and here it has to *look
# it up*. That needs no new syntax: an element of an integer tensor can be used as an index, and a
# block can give it a name, as it did with `start`.
#
# There is one catch. The expert gets three tokens now, perhaps forty from the next batch, and
# sometimes none. A size declared with `T.const` is baked into the kernel, so each new count would
# mean compiling again. Declare it with `T.dynamic`, and it is passed in when the kernel runs.
#
# | | `T.const("N")` | `T.dynamic("R")` |
# |---|---|---|
# | Known | when the kernel is compiled | when it runs |
# | Compiled | once for each value | once |
# | Can count blocks, and be used in indices | yes | yes |
# | Can be the size of a tile | yes | no |
# | Can be 0 | no | yes |
#
# A tile with one axis can be copied to or from a corner with two. It lies along the last axis, so
# it is a piece of one row.

# %% exercise="gather-rows"

# %% [markdown]
# The writes should be as orderly as ever. The reads should jump about, and leave three rows of
# `src` untouched.

# %%
simulate(gather_rows_kernel, tokens, chosen, 8).touches("src", "out")

# %% [markdown]
# Jumping from row to row wastes no sectors. A warp stays within one row, and there its addresses
# are still neighbours.
#
# ## What it cost
#
# Now at Granite's size: 16 tokens of 1,024 numbers, each sent to 8 experts. One gather can serve
# all the experts, if we join their lists end to end.
#
# > **Predict.** The floor reads each token once and writes it 8 times. Your kernel reads it afresh
# > for each expert. How many times the floor is that?

# %%
batch = torch.randn(16, 1024)
eight_each = torch.arange(16, dtype=torch.int32).repeat(8)
simulate(gather_rows_kernel, batch, eight_each, 128).traffic

# %% [markdown]
# Sixteen rows move for each token, where nine would do: 16 / 9 is 1.78. A GPU's cache may well
# remember a row from one read to the next, but the count gives no credit for luck. Your three plain
# copies sat exactly on the floor.
#
# Bytes turn into time with one division. By its
# [specifications](https://glennklockwood.com/garden/processors/h100), an H100 SXM's global memory
# has a **bandwidth** of 3.35 TB a second at best. For a prompt of 4,096 tokens:

# %%
BANDWIDTH = 3.35e12  # bytes a second
row_bytes = 1024 * 4

for name, rows_moved in [("the floor", 1 + 8), ("a read for every write", 8 + 8)]:
    moved = 4096 * rows_moved * row_bytes
    print(f"{name}: {moved / 1e6:.0f} MB, {moved / BANDWIDTH * 1e6:.0f} microseconds")

# %% [markdown]
# You have just estimated a kernel's speed without running it. If a measurement comes close to the
# floor's time, stop tuning: the only way left to go faster is to move fewer bytes.
#
# Before you go on, see whether you can answer these without looking back.
#
# 1. Why does `T.copy(src[start], out[start])` not copy a tile?
# 2. What does a load past the end of a tensor give? And past the end of a tile?
# 3. Tiles of 32 by 1 and of 1 by 32 move the same bytes. Which would you choose, and why?
#
# <details><summary>Answers</summary>
#
# 1. Both sides are corners, so nothing gives a size, and one element moves.
# 2. Zero, thanks to the guard. A tile has no guard, so it could give anything.
# 3. 1 by 32. It lies along a row, so a warp needs 4 sectors of float32s and not 32.
#
# </details>

# %% [markdown]
# **Next:** [2. Elementwise](02-elementwise.ipynb). The tiles stay as they are, and we do some
# arithmetic while the numbers are passing through. It turns out to be almost free.
