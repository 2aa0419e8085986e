"""PyTorch, set up so that x86-64 machines agree: AVX2 kernels and one thread. Importing this changes the process."""

import os
import warnings

from numpy._core._multiarray_umath import __cpu_features__

# PyTorch obeys this blindly, and reads it once, when it first picks a kernel.
if __cpu_features__.get("AVX2") and __cpu_features__.get("FMA3"):
    os.environ["ATEN_CPU_CAPABILITY"] = "avx2"

import torch

torch.set_num_threads(1)
warnings.filterwarnings("ignore", "reduction: 'mean' divides")  # kl_div's default, which a sweep must ask for too

__all__ = ["torch"]
