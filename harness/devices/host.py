"""The host device: the kernels' CUDA source, built by a C++ compiler and run on fibers."""

import ctypes
import mmap
import struct
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from harness.devices.base import MAX_THREADS, Device, Geometry
from harness.devices.compiler import find_compiler
from harness.devices.modules import CUDA_DIR, Module, Signature, header_text, signatures
from harness.errors import LaunchError
from harness.ops.dtypes import Array

# The odd size spreads the fibers' frames over the cache's sets.
STACK_BYTES = 32 * 1024 + 320
_WORD_FORMATS = {"int32": "i4x", "int64": "q", "float32": "f4x", "float64": "d"}
_FAULTS = {
    1: "some threads wait at a __syncthreads() that others never reach",
    2: "some lanes wait at a shuffle that others in its mask never reach",
    3: "the threads of a block wait at different __syncthreads()",
    4: "a lane shuffles with a mask that leaves it out",
}


def _entry_point(kernel: str, parameters: Signature) -> str:
    arguments = ", ".join(f"host::argument<{p.c_type}>(words, {i})" for i, p in enumerate(parameters.values()))
    return (
        f'extern "C" __attribute__((visibility("default"))) int launch_{kernel}(const host::Launch* launch) {{\n'
        f"  return host::run_grid(*launch, [](const void* words) {{ {kernel}({arguments}); }}, launch + 1);\n}}\n"
    )


def host_source(module: Module) -> str:
    """The module's own text between the host's header and one entry point for each kernel."""
    entry_points = [_entry_point(kernel, parameters) for kernel, parameters in signatures(module).items()]
    kernels = module.path.read_text("utf-8")
    return "\n".join(['#include "quick/cuda.h"', f'#line 1 "{module.path.name}"', kernels, *entry_points])


class HostDevice(Device):
    """`backwards` runs blocks and threads last first. `portable` avoids all processor-specific code."""

    name = "host"
    xp = np

    def __init__(self, *, backwards: bool = False, portable: bool = False) -> None:
        self.backwards = backwards
        self._options = ["-DZEROULP_PORTABLE"] * portable
        self._memory = mmap.mmap(-1, MAX_THREADS * STACK_BYTES, flags=mmap.MAP_PRIVATE | mmap.MAP_ANON)
        self.stacks = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self._entries: dict[tuple[Module, str], tuple[Callable[[bytes], int], struct.Struct]] = {}

    def address(self, array: Array) -> int:
        # NumPy's C struct starts with this pointer. `array.ctypes.data` would take a third of a small launch.
        return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value

    def _filled(self, array: Array, byte: int) -> Array:
        ctypes.memset(self.address(array), byte, array.nbytes)
        return array

    def from_host(self, array: Array) -> Array:
        return array

    def to_host(self, array: Array) -> Array:
        return array

    def build(self, module: Module) -> Path:
        options = [*module.defines, *self._options, f"-I{CUDA_DIR}"]
        return find_compiler().build(module.label, ".so", host_source(module), options, header_text())

    def _load(self, module: Module, kernel: str) -> tuple[Callable[[bytes], int], struct.Struct]:
        # PyDLL holds the GIL through a launch, which keeps two Python threads off the one set of stacks.
        entry = getattr(ctypes.PyDLL(str(self.build(module))), f"launch_{kernel}")
        words = ("Q" if p.pointer else _WORD_FORMATS[p.dtype] for p in signatures(module)[kernel].values())
        return entry, struct.Struct("=7Q" + "".join(words))

    def _run(self, module: Module, kernel: str, geometry: Geometry, values: Sequence[int | float]) -> None:
        key = module, kernel
        entry, layout = self._entries.get(key) or self._entries.setdefault(key, self._load(module, kernel))
        fault = entry(layout.pack(*geometry.grid, *geometry.block, self.stacks, STACK_BYTES, self.backwards, *values))
        if fault:
            raise LaunchError(f"{kernel} would hang or misbehave on a GPU: {_FAULTS[fault]}.")


@cache
def host_device() -> HostDevice:
    return HostDevice()
