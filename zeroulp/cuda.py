"""Your own CUDA source, with one calling code for a GPU and for a machine without one."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.devices.user.host_kernel import KernelWarning
from harness.devices.user.kernel import Kernel, load_kernel

__all__ = ["Kernel", "KernelWarning", "kernel"]


def kernel(file: str | os.PathLike[str], name: str, options: Sequence[str] = ()) -> Kernel:
    """The __global__ function `name` of a .cu file, which needs no edits.

        softmax = zeroulp.cuda.kernel("softmax.cu", "softmax_forward<float>", options=["--use_fast_math"])
        softmax(grid, block, (out, x, rows, classes), shared_mem=0)

    With CuPy arrays or CUDA tensors it runs on their GPU. With NumPy arrays or CPU tensors it runs on the host, with
    an NVIDIA card's bits, and is checked for races and memory faults. A relative `file` is looked for beside the
    calling script, then in the current folder. `options` are nvcc's.
    """
    caller = sys._getframe(1).f_globals.get("__file__")
    return load_kernel(file, name, options, Path(caller).resolve().parent if caller else Path.cwd())
