# %% [markdown]
# # 13. PTO: the vector section
#
# In the last three chapters a compiler stood between you and the chip, and turned one `T.copy` into
# whatever the pipes needed. What does it turn it *into*? One answer is **PTO**, an instruction set
# for Ascend whose operands are not numbers but whole tiles. Here you write it yourself: one line of
# Python, one instruction.
#
# Two real tools do the work. **ptodsl** runs your Python and records the instructions as text, a
# `.pto` file. **ptoas**, the assembler, checks that text, gives each tile an address and puts in
# the flags. Only the last step is ours: the result runs on the same simulated 910B as before. (If
# the first import fails, ptoas has no build for this machine. `tilewise doctor` says more.)
#
# > **Predict.** This kernel has no loop, its tile holds 8 rows, and it is launched with one block.
# > How many of the 16 rows does it double?

# %%
import torch
from IPython.display import display
from ptodsl import pto

from tilewise import check, hint, simulate, solution
from tilewise.pto import FOR_910B
from tilewise.pto.listing import side_by_side

F32 = pto.ptr(pto.f32, "gm")


@pto.jit(**FOR_910B)
def double(x: F32, out: F32):
    x_view = pto.make_tensor_view(x, shape=[16, 32], strides=[32, 1])
    out_view = pto.make_tensor_view(out, shape=[16, 32], strides=[32, 1])
    with pto.section("vector"):
        row = pto.get_subblock_idx() * 8
        tile = pto.alloc_tile(shape=[8, 32], dtype=pto.f32)
        source = pto.partition_view(x_view, offsets=[row, 0], sizes=[8, 32])
        target = pto.partition_view(out_view, offsets=[row, 0], sizes=[8, 32])
        pto.tile.load(source, tile)
        pto.tile.muls(tile, 2.0, tile)
        pto.tile.store(tile, target)


x, out = torch.arange(16.0)[:, None].repeat(1, 32), torch.zeros(16, 32)
simulate(double, x, out, blocks=1)
out[:, 0]

# %% [markdown]
# All of them. We are back on the 910B, where a block is one cube core and two vector cores. Both
# vector cores run `section("vector")`, and `get_subblock_idx()` is the `vid` of chapter 10. Its
# `cid` is `get_block_idx()`.
#
# Every kernel in this chapter and the next is these six steps. Learn the steps, and look the names
# up when you need them.
#
# | Step | Call | What it does |
# |---|---|---|
# | **View** | `make_tensor_view` | gives a bare pointer a shape, and strides counted in elements |
# | **Allocate** | `alloc_tile` | reserves room on the chip, in UB unless you say otherwise |
# | **Slice** | `partition_view` | names a **partition** of a view, by its corner and its sizes |
# | **Load** | `tile.load` | copies the partition to the tile, on MTE2 |
# | **Compute** | `tile.muls`, `tile.add`, ... | works on whole tiles, on V |
# | **Store** | `tile.store` | copies the tile to a partition, on MTE3 |
#
# The first three move no data. In the last three **the destination comes last**, where the
# adapter's `T.tile.add` has it first. An `s` at the end of a name means that one operand is a
# scalar. A kernel returns nothing, so the caller brings `out`. And `simulate(double, x, out,
# blocks=1)` stands for ptodsl's own launch, `double[1, stream](x, out)`, which needs an NPU.
#
# Here is what ptodsl recorded:

# %%
side_by_side(double)

# %% [markdown]
# It is nearly line for line. Each `%name` is a value that is defined once, and an instruction lists
# what it reads in `ins` and what it writes in `outs`.
#
# Your turn, with a second input and more than one block. This is the add that returns the experts'
# output to Granite's token. `hint("pto_add_kernel")` will give you a nudge.

# %% exercise="pto-add"

# %% [markdown]
# ## What the assembler adds
#
# You wrote no flag, and yet three pipes took turns on your tiles without a hazard.
#
# > **Predict.** In `double`, which pipe must wait for which? Write down the flags that you would
# > have set in chapter 11, and then see what ptoas did.

# %%
side_by_side(double, after_ptoas=True)

# %% [markdown]
# MTE2 signals V, and V signals MTE3. Each set follows the instruction that writes, and each wait
# comes just before the one that reads. The tile has gained an `addr`, too.
#
# Both are favours that you asked for in the decorator. `FOR_910B` is only a dictionary:

# %%
FOR_910B

# %% [markdown]
# | Option | Meaning |
# |---|---|
# | `target="a3"` | PTO's name for the 910B's architecture |
# | `backend="emitc"` | ptoas writes C++, which the vendor's compiler turns into machine code |
# | `mode="explicit"` | you say which core runs what, with sections |
# | `insert_sync=True` | ptoas sets the flags; otherwise you do, with `pto.set_flag` |
# | `--pto-level=level2` | ptoas plans the addresses. Without it, every tile needs your `addr=` |
#
# > **Go further.** Decorate `double` with `@pto.jit(**FOR_910B | {"insert_sync": False})`, display
# > its simulation, and add pairs such as `pto.set_flag("MTE2", "V")` and `pto.wait_flag("MTE2",
# > "V")` until it has no faults.
#
# ## Nothing is clipped
#
# TileLang cut a copy short at the edge of a tensor. It could, because it knew the tensor's shape. A
# PTO kernel is handed a pointer, and the shape in a view is only your word.
#
# > **Predict.** Give `double` 13 rows. Which core goes wrong, and on which line?

# %%
simulate(double, x[:13], torch.zeros(13, 32))

# %% [markdown]
# The second core, as it loads. The simulator stops there. A chip would carry on, and store three
# rows over whatever lies after `out`.
#
# A tile therefore has two sizes. Its `shape` is the room that it takes, and is fixed when the
# kernel is traced. Its **valid shape** is the corner of that room which is in use, and may be
# computed as the kernel runs. Instructions work on the valid corner alone.
#
# ```text
# shape=[8, 8], valid_shape=[3, 5]      # # # # # . . .
#                                       # # # # # . . .
#                                       # # # # # . . .
#                                       . . . . . . . .     and four more rows like this
# ```
#
# The next kernel uses that to double a vector of any length. It has three more things that are new:
#
# - `length: pto.index` is a number that arrives at run time, so one compiled kernel serves every
#   length. Python's `min` cannot see such a number, and `pto.min` can.
# - `for ... in range(...)` becomes a loop on the chip, and `if` becomes a branch there.
# - Given a view and `offsets`, a load or a store cuts its own partition, of the valid shape.


# %%
@pto.jit(**FOR_910B)
def double_any(x: F32, out: F32, length: pto.index):
    x_view = pto.make_tensor_view(x, shape=[1, length], strides=[length, 1])
    out_view = pto.make_tensor_view(out, shape=[1, length], strides=[length, 1])
    with pto.section("vector"):
        if pto.get_subblock_idx() == 0:
            for start in range(0, length, 8):
                count = pto.min(8, length - start)
                tile = pto.alloc_tile(shape=[1, 8], dtype=pto.f32, valid_shape=[1, count])
                pto.tile.load(x_view, tile, offsets=[0, start])
                pto.tile.muls(tile, 2.0, tile)
                pto.tile.store(tile, out_view, offsets=[0, start])


doubled = torch.zeros(11)
simulate(double_any, torch.arange(11.0), doubled, 11)
doubled

# %% [markdown]
# Allocating inside the loop costs nothing: the tile has one address, chosen before the kernel runs.
#
# But this kernel leaves a core idle, and a second block would only repeat the first one's work. On
# a GPU you launched a block for every tile. Here the habit is to launch about as many blocks as the
# chip has, and let each core loop over its share. Cut the matrix into **bands**, each as many rows
# high as a tile, and deal them out: with four cores, core 1 takes bands 1, 5, 9 and so on.
# `pto.get_block_num()` says how many blocks were launched.

# %% exercise="pto-add-ragged"

# %% [markdown]
# Here is your kernel on 40 rows, with one block. Five bands do not divide between two cores.
#
# > **Predict.** In your loop, can the load for one band overlap the store of the band before it?
# > Think about which tiles they use.

# %%
a, b = torch.randn(2, 40, 256)
simulate(pto_ragged_add_kernel, a, b, torch.zeros(40, 256), 40, 256).timeline()

# %% [markdown]
# Not if it goes into the tile that is being stored, and any later loads queue up behind it. ptoas
# makes a kernel *safe*, by holding each pipe back until its tile is free. It does not make it fast:
# double buffering takes a second set of tiles, and allocating those is still your job.
#
# ## One number for each row
#
# Softmax needs a maximum and a sum for each row. In PTO those live in a **column**, a tile of shape
# `[8, 1]`. But the 32-byte rule of chapter 10 holds for every row of a tile, and these rows would
# have 4 bytes. So a column is declared `blayout="ColMajor"`: stored downwards, its 8 numbers make
# one run of 32 bytes.
#
# | Instruction | Takes | Gives |
# |---|---|---|
# | `rowsum`, `rowmax`, `rowmin` | a tile | a column |
# | `rowexpandsub`, `rowexpanddiv`, ... | a tile and a column | each row with its own number |
# | `exp`, `log`, `sqrt`, `abs`, ... | a tile | a tile |
#
# > **Predict.** This kernel makes each row start from 0, by subtracting its minimum. Its rows have
# > 5 numbers, in a tile 8 wide. In chapter 4 the padding had to be filled with care. What must it
# > hold here?


# %%
@pto.jit(**FOR_910B)
def from_zero(x: F32, out: F32):
    x_view = pto.make_tensor_view(x, shape=[4, 5], strides=[5, 1])
    out_view = pto.make_tensor_view(out, shape=[4, 5], strides=[5, 1])
    with pto.section("vector"):
        row = pto.get_subblock_idx() * 2
        tile = pto.alloc_tile(shape=[8, 8], dtype=pto.f32, valid_shape=[2, 5])
        least = pto.alloc_tile(shape=[8, 1], dtype=pto.f32, valid_shape=[2, 1], blayout="ColMajor")
        pto.tile.load(x_view, tile, offsets=[row, 0])
        pto.tile.rowmin(tile, least)
        pto.tile.rowexpandsub(tile, least, tile)
        pto.tile.store(tile, out_view, offsets=[row, 0])


shifted = torch.zeros(4, 5)
run = simulate(from_zero, 100 + torch.arange(20.0).reshape(4, 5) ** 2, shifted)
display(shifted, run.memory())

# %% [markdown]
# Anything at all. A reduction stops at the valid columns, so the padding is never read.
#
# The map has a surprise, though: you allocated two tiles, and there are four. A row reduction needs
# scratch as large as its input, which ptodsl allocates. A `rowexpand` needs more, which ptoas adds.
# Both count against UB.

# %% exercise="pto-softmax"

# %% [markdown]
# > **Predict.** Your five instructions all run on V, one after another. Does ptoas need to put
# > anything between them?

# %%
side_by_side(pto_softmax_kernel, after_ptoas=True)

# %% [markdown]
# A barrier between each pair, since each reads what the last one wrote, and a pipe starts an
# instruction before the last has finished. Look also at the set *before* the loop. It lets the
# first pass through the wait at the top: in chapter 11 you had to remember that yourself.
#
# ## Reading .pto
#
# You will read .pto more often than you write it. It is what ptoas's errors quote, and what other
# compilers hand to ptoas. So far you have seen it abridged. Here are three lines of `from_zero` as
# they really are:

# %%
for line in str(from_zero).splitlines():
    if "col_major" in line:
        print(line.strip(), end="\n\n")

# %% [markdown]
# They are long because every operand is followed by its type, and a tile's type says everything
# that is fixed about it:
#
# ```text
# !pto.tile_buf<vec, 8x1xf32, valid=2x1, blayout=col_major>
#               |    |        |          stored column by column
#               |    |        the valid shape, with ? for a size known only at run time
#               |    the shape and the element type
#               the memory: vec is UB
# ```
#
# To read a listing, start at the `tstore` and work backwards, asking of each tile which instruction
# last had it in `outs`. Skip the types until something surprises you.
#
# | In .pto | In Python |
# |---|---|
# | `pto.tsub ins(%a, %b) outs(%c)` | `pto.tile.sub(a, b, c)` |
# | `pto.addi`, `pto.subi`, `pto.muli`, `pto.mini` | `+`, `-`, `*` and `pto.min` on integers |
# | `arith.addi`, `arith.minsi`, ... | the same, as ptoas spells them |
# | `pto.index_cast` | nothing: ptodsl converts between integer types for you |
# | `scf.for %i = %a to %b step %c` | `for i in range(a, b, c)` |
# | `scf.if %c` | `if c` |

# %% exercise="pto-reading"

# %% [markdown]
# Compare your kernel's listing with the one that you were given. The numbers after `%` may differ.

# %%
side_by_side(pto_listing_kernel)

# %% [markdown]
# ## Older ptodsl
#
# ptodsl is young, and many kernels and tutorials that you will find use an older spelling. The six
# steps are the same, so porting one is a matter of this table.
#
# | Older ptodsl | Today (ptoas 0.80) |
# |---|---|
# | `from ptodsl import jit`, `@jit(...)` | `@pto.jit(...)` |
# | `npu_arch="dav-2201"` | `target="a3"` |
# | `enable_insert_sync=True` | `insert_sync=True` |
# | `block_dim=8`, in the decorator | `kernel[8, stream](...)`, at the launch |
# | `meta_data=...`, and `x: "ptr"` | types written in place: `x: pto.ptr(pto.f32, "gm")` |
# | `pto.const(128)` for every number | plain `128` |
# | `pto.as_tensor(type, ptr=x, shape=, strides=)` | `pto.make_tensor_view(x, shape=, strides=)` |
# | `pto.section.vector()`, `pto.section.cube()` | `pto.section("vector")`, `pto.section("cube")` |
# | `pto.alloc_tile(type)` | `pto.alloc_tile(shape=, dtype=)` |
# | `pto.slice_view(type, source=v, offsets=, sizes=)` | `pto.partition_view(v, offsets=, sizes=)` |
# | `pto.load`, `pto.add`, `pto.store` | `pto.tile.load`, `pto.tile.add`, `pto.tile.store` |
# | in .pto: `pto.tadd %x, %y, %z` | `pto.tadd ins(%x, %y) outs(%z)` |
#
# Take care with `pto.load`, `pto.add` and `pto.store`. They still exist, but now work on one
# number.
#
# > **Repair.** Someone began to port this kernel, which should square 128 numbers. Three lines are
# > still in the older spelling. And one more line is spelled perfectly, and wrong: you will meet it
# > once the kernel runs.


# %%
@pto.jit(**FOR_910B)
def square(x: F32, out: F32):
    x_view = pto.make_tensor_view(x, shape=[2, 64], strides=[64, 1])
    out_view = pto.make_tensor_view(out, shape=[2, 64], strides=[64, 1])
    with pto.section.vector():
        row = pto.get_block_idx()
        tile = pto.alloc_tile(shape=[1, 64], dtype=pto.f32)
        source = pto.slice_view(source=x_view, offsets=[row, 0], sizes=[1, 64])
        pto.load(source, tile)
        pto.tile.mul(tile, tile, tile)
        pto.tile.store(tile, out_view, offsets=[row, 0])


numbers, squares = torch.arange(1.0, 129.0), torch.zeros(128)
display(simulate(square, numbers, squares, blocks=1))
print(f"{(squares == numbers**2).sum()} of 128 are right")

# %% [markdown]
# The last fault is an easy one to make. A vector section runs on *two* cores in each block, and a
# kernel that asks only for its block's number gives them both the same work.
#
# ## What it cost
#
# > **Predict.** Your softmax gets the router's 32 scores for each of 256 tokens. How many times the
# > floor does it move? And how much sooner does it finish with 16 blocks than with 1? With 24?

# %%
scores, weights = torch.randn(256, 32), torch.zeros(256, 32)
for blocks in (1, 4, 16, 24):
    run = simulate(pto_softmax_kernel, scores, weights, 256, 32, blocks=blocks)
    print(f"{blocks:2} blocks: {run.cycles:6,} modelled cycles")
run.traffic

# %% [markdown]
# It sits on the floor, with any number of blocks. The time falls until every vector core has just
# one band: 256 tokens make 32 bands of 8, which is 16 blocks. After that, more blocks only add idle
# cores. These cycles come from the simulator and not from a chip, so trust their ratios more than
# their size.
#
# ## What to keep
#
# - View, allocate, slice, load, compute, store. The destination comes last.
# - Two vector cores run each block's vector section. Give them different work.
# - Nothing is clipped. `shape` is room, `valid_shape` is work, and the edge is yours to find.
# - ptoas adds addresses, scratch and flags. Read its output to see what your kernel really does.
#
# **Next:** [14. PTO: the cube section](14-pto-cube.ipynb). The third core of each block has been
# idle all this time, and it is the one that runs the experts.
