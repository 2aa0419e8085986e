"""Builds a driver against the CUDA headers of the installed torch, which are included where they lie."""

import ctypes
import re
import tempfile
from functools import cache
from pathlib import Path

from harness.backends.pinned_torch import torch
from harness.devices.cache import cached
from harness.devices.compiler import find_compiler

DRIVER_DIR = Path(__file__).parent
TORCH_DIR = Path(torch.__file__).parent

# These need the CUDA toolkit. They are shadowed by empty files, and the drivers declare what is used of them.
_EMPTIED = [
    "ATen/cuda/CUDAContext.h",
    "ATen/native/cuda/KernelUtils.cuh",
    "ATen/native/cuda/jit_utils.h",
    "c10/cuda/CUDACachingAllocator.h",
    "cuda.h",
    "cuda_fp16.h",
    "thrust/pair.h",
    "thrust/tuple.h",
]
_LAUNCH = re.compile(r"\b(?P<kernel>\w+<[^<>;]*>)\s*<<<(?P<shape>[^;]*?)>>>\s*(?P<arguments>\([^;]*\));")
# nvcc fuses a product into the sum that follows it. Our kernels spell each fusion out; here the compiler finds them.
_OPTIONS = ["-std=c++20", "-fexceptions", "-O1", "-fexpensive-optimizations", "-ffp-contract=fast", "-w"]
_OPTIONS += ["-U__F16C__"]  # c10::Half then converts in plain C++, which spares parsing immintrin.h
_LIBRARIES = [f"-L{TORCH_DIR / 'lib'}", f"-Wl,-rpath,{TORCH_DIR / 'lib'}", "-ltorch_cpu", "-lc10"]


def _preprocessed(driver: str) -> str:
    with tempfile.TemporaryDirectory() as shadows:
        for name in _EMPTIED:
            Path(shadows, name).parent.mkdir(parents=True, exist_ok=True)
            Path(shadows, name).touch()
        folders = [f"-I{folder}" for folder in (DRIVER_DIR, shadows, TORCH_DIR / "include")]
        return find_compiler().run(f'#include "{driver}"', [*_OPTIONS, *folders, "-E", "-P"])


def _as_cpp(cuda: str) -> str:
    """The only changes to PyTorch's text, made in memory: launches become calls, and shared memory static."""
    launched = _LAUNCH.sub(r"launch([&] { \g<kernel>\g<arguments>; }, \g<shape>);", cuda)
    return launched.replace("extern __shared__", "extern").replace("__shared__", "static")


@cache
def library(driver: str) -> ctypes.PyDLL:
    compiler, source = find_compiler(), _as_cpp(_preprocessed(driver))
    options = [*_OPTIONS, *_LIBRARIES]

    def compile_to(path: Path) -> None:
        compiler.run(source, [*options, "-o", str(path)])

    ingredients = [source, compiler.macros, *compiler.command, *options]
    return ctypes.PyDLL(str(cached(f"torch-header-{Path(driver).stem}", ".so", ingredients, compile_to)))
