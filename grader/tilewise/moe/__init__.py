"""An engine that runs a mixture of experts with only some of its experts in memory.

A *record* is one expert's tensors, side by side in a blob file, and its *key* is
`layer * experts + expert`. A *row* of the pool holds one record. This package is the frame: the
files, threads and clocks. The decisions are made by parts (see `parts`), which are the answers to
the course's exercises and so are not here.
"""

import os

# MLX's CUDA build raises an error after too many graphs of new shapes. Here a graph's shape follows
# the order in which reads end, so new ones are to be expected.
os.environ.setdefault("MLX_ENABLE_CACHE_THRASHING_CHECK", "0")
# Or an NVIDIA GPU would round the inputs of float32 products to 10 bits, and only in some kernels.
os.environ.setdefault("MLX_ENABLE_TF32", "0")
