"""NumPy, torch and CuPy arrays as a kernel sees them: an address, and the bytes that belong to it."""

from typing import Any, NamedTuple

import numpy as np


class ArrayView(NamedTuple):
    address: int  # of the first element
    begin: int  # of the lowest byte, which negative strides put before it
    end: int
    dtype: str
    itemsize: int
    gpu: int | None  # its index; None on the host
    writable: bool
    owner: Any


def _library(value: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def is_torch(value: object) -> bool:
    return "torch" in _library(value) and hasattr(value, "data_ptr")


def view_of(value: Any) -> ArrayView | None:
    """None if it is not an array that a kernel can be given."""
    gpu, writable = None, True
    if isinstance(value, np.ndarray) and value.dtype.isnative and not value.dtype.hasobject:
        address, itemsize, strides, writable = value.ctypes.data, value.itemsize, value.strides, value.flags.writeable
    elif is_torch(value) and value.device.type in ("cpu", "cuda") and str(value.layout) == "torch.strided":
        address, itemsize, gpu = value.data_ptr(), value.element_size(), value.device.index if value.is_cuda else None
        strides = tuple(stride * itemsize for stride in value.stride())
    elif "cupy" in _library(value) and hasattr(value, "strides"):
        address, itemsize, strides, gpu = value.data.ptr, value.itemsize, value.strides, value.device.id
    else:
        return None
    reaches = [(size - 1) * stride for size, stride in zip(value.shape, strides, strict=True)]
    begin, end = address + sum(min(r, 0) for r in reaches), address + sum(max(r, 0) for r in reaches) + itemsize
    if 0 in value.shape:
        begin = end = address
    return ArrayView(address, begin, end, str(value.dtype).removeprefix("torch."), itemsize, gpu, writable, value)
