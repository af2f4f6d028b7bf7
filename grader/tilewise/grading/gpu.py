"""The track of TileLang kernels for NVIDIA GPUs."""

from tilewise.grading.kernels import Platform
from tilewise.hardware import nvidia_gpu

JOBS = "tilewise.grading.jobs"
_LOOK = "Work out this element by hand, and follow it through `simulate(...).steps()`."
run = Platform(JOBS, "cuda", "NVIDIA GPU", nvidia_gpu, how_to_look=_LOOK).run
