"""Which device runs a call of the kernel library: a GPU through CuPy, or the host."""

import numpy as np

from harness.devices.base import Device
from harness.devices.gpu import gpu_device
from harness.devices.host import host_device
from harness.errors import InvalidCall

__all__ = ["device_of", "gpu_device", "host_device"]


def device_of(name: str, array: object) -> Device:
    """NumPy arrays run on the host, and CuPy arrays on their GPU."""
    if isinstance(array, np.ndarray | np.generic):
        return host_device()
    if type(array).__module__.partition(".")[0] == "cupy":
        return gpu_device()
    raise InvalidCall(f"{name} is a {type(array).__name__}. Use a NumPy array or a CuPy array.")
