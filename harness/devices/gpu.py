"""The GPU device: CuPy loads a cubin and launches on the current device and stream.

Keep this file thin. A machine without a GPU cannot run it.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.devices.base import Device, DeviceArray, Geometry
from harness.devices.modules import Module, signatures
from harness.devices.nvrtc import INSTALL, cubin_path, nvrtc_version
from harness.errors import UsageError
from harness.ops.dtypes import NUMPY, Array

_OLDEST_ARCH = 75  # the oldest that CUDA 13 compiles for
_OLD_DRIVER = (
    "CUDA 13 needs a driver of release 580 or later. With one for CUDA 12, uninstall cupy-cuda13x and "
    "nvidia-cuda-nvrtc, and install zeroulp's gpu-cuda12 extra."
)


def current_arch(cupy: Any) -> int:
    """Of CuPy's current card: 90 for sm_90."""
    return int(cupy.cuda.Device().compute_capability)


class GpuFunction:
    """One kernel of a cubin, ours or a user's. Made and launched with its card as CuPy's current device."""

    def __init__(self, cupy: Any, cubin: Path, symbol: str) -> None:
        self._function = cupy.RawModule(path=str(cubin)).get_function(symbol)

    def launch(self, grid: Sequence[int], block: Sequence[int], values: Sequence[Any], shared_bytes: int = 0) -> None:
        """The values are NumPy's. CuPy would pass a Python int as int64 and a float as double, whatever is wanted."""
        if shared_bytes:  # the default limit of 48 KB counts static shared memory too, so any size may need this
            self._function.max_dynamic_shared_size_bytes = shared_bytes
        self._function(grid, block, tuple(values), shared_mem=shared_bytes)


class GpuDevice(Device):
    name = "gpu"

    def __init__(self, cupy: Any) -> None:
        self.xp = cupy
        self._kernels: dict[tuple[int, Module, str], tuple[GpuFunction, list[Any]]] = {}

    def address(self, array: DeviceArray) -> int:
        return int(array.data.ptr)

    def _filled(self, array: DeviceArray, byte: int) -> DeviceArray:
        if array.size:
            array.reshape(-1).view(np.uint8).fill(byte)
        return array

    # Elements travel as integers of their size, so that CuPy never has to convert a bfloat16.
    def from_host(self, array: Array) -> DeviceArray:
        return self.xp.asarray(array.view(f"i{array.itemsize}")).view(array.dtype)

    def to_host(self, array: DeviceArray) -> Array:
        on_host: Array = array.view(f"i{array.itemsize}").get().view(array.dtype)
        return on_host

    def capacity(self) -> tuple[int, int]:
        """Multiprocessors, and threads on each."""
        attributes = self.xp.cuda.Device().attributes
        return attributes["MultiProcessorCount"], attributes["MaxThreadsPerMultiProcessor"]

    def _run(self, module: Module, kernel: str, geometry: Geometry, values: Sequence[int | float]) -> None:
        key = (self.xp.cuda.runtime.getDevice(), module, kernel)
        if key not in self._kernels:
            types = [np.uint64 if p.pointer else NUMPY[p.dtype].type for p in signatures(module)[kernel].values()]
            self._kernels[key] = GpuFunction(self.xp, cubin_path(module, f"sm_{current_arch(self.xp)}"), kernel), types
        function, types = self._kernels[key]
        function.launch(*geometry, [kind(value) for kind, value in zip(types, values, strict=True)])


@cache
def gpu_device() -> GpuDevice:
    try:
        import cupy

        runtime = cupy.cuda.runtime
        capabilities = [int(cupy.cuda.Device(index).compute_capability) for index in range(runtime.getDeviceCount())]
        driver, needed = runtime.driverGetVersion() // 1000, int(nvrtc_version().partition(".")[0])
    except (ImportError, RuntimeError) as error:
        remedy = INSTALL if isinstance(error, ImportError) else "It needs a visible GPU and a driver."
        remedy = _OLD_DRIVER if "InsufficientDriver" in str(error) else remedy
        raise UsageError(f"No GPU can be used through CuPy ({error}). {remedy} Or use --device cpu.") from error
    if min(capabilities, default=0) < _OLDEST_ARCH:
        raise UsageError(
            f"A visible GPU is sm_{min(capabilities, default=0)}, and the kernels need sm_{_OLDEST_ARCH} or later. "
            "Choose another with CUDA_VISIBLE_DEVICES, or use --device cpu."
        )
    if driver < needed:
        raise UsageError(
            f"The NVIDIA driver is for CUDA {driver}, and cannot load what NVRTC {needed} builds. "
            f"{_OLD_DRIVER} Or use --device cpu."
        )
    return GpuDevice(cupy)
