"""Converting and transposing tensors on a device."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.plans import Pieces, ceil_div, thread_each
from harness.ops import Slices
from harness.ops.dtypes import name_of

_SHARE = 8  # elements that one thread converts


def convert(device: Device, x: DeviceArray, dtype: str) -> DeviceArray:
    if name_of(x.dtype) == dtype:
        return x
    if name_of(x.dtype) == "int32":
        x = x.astype("int64")
    y = device.empty(x.shape, dtype)
    module = Module("movement.cu", dtype, source_dtype=name_of(x.dtype))
    device.launch(module, "convert", thread_each(ceil_div(x.size, _SHARE)), x=x, y=y, share=_SHARE, count=x.size)
    return y


def swap_middle_axes(device: Device, x: DeviceArray, outer: int, rows: int, columns: int, inner: int) -> DeviceArray:
    dtype = name_of(x.dtype)
    y = device.empty((outer, columns, rows, inner), dtype)
    sizes = {"outer": outer, "rows": rows, "columns": columns, "inner": inner}
    device.launch(Module("movement.cu", dtype), "swap_middle_axes", thread_each(x.size), x=x, y=y, **sizes)
    return y


def permute(device: Device, x: DeviceArray, order: Sequence[int]) -> DeviceArray:
    """A packed array with the axes in that order. It is a copy only if some element moves."""
    if list(order) == sorted(order):
        return x
    bits = x.view(f"u{x.itemsize}")  # not every CuPy can copy bfloat16
    return device.contiguous(bits.transpose(tuple(order))).view(x.dtype)


class Grouping(NamedTuple):
    """Reduced axes as the middle one of three. Where a kept axis separates them, they all move to the end."""

    shape: tuple[int, ...]
    order: tuple[int, ...]
    slices: Slices

    @classmethod
    @lru_cache(maxsize=1024)
    def of(cls, shape: tuple[int, ...], axes: tuple[int, ...]) -> "Grouping":
        long = [axis for axis in axes if shape[axis] != 1]
        first, end = (min(long), max(long) + 1) if long else (len(shape), len(shape))
        if all(axis in axes or shape[axis] == 1 for axis in range(first, end)):
            parts = shape[:first], shape[first:end], shape[end:]
            return cls(shape, tuple(range(len(shape))), Slices(*map(math.prod, parts)))
        kept = [axis for axis in range(len(shape)) if axis not in axes]
        outer, length = (math.prod(shape[axis] for axis in group) for group in (kept, axes))
        return cls(shape, (*kept, *axes), Slices(outer, length, 1))

    def gather(self, device: Device, x: DeviceArray) -> DeviceArray:
        return permute(device, x.reshape(self.shape), self.order)

    def map(self, device: Device, module: Module, kernel: str, output: str, **arguments: Any) -> DeviceArray:
        """Launches a kernel made with transform_slices on gathered inputs. The result has the first shape again."""
        result = device.empty(tuple(self.shape[axis] for axis in self.order), module.dtype)
        if result.size:
            (outer, length, inner), pieces = self.slices, Pieces.of_last_axis(self.slices, module.dtype)
            sizes = {"outer": outer, "length": length, "inner": inner, "width": pieces.width}
            device.launch(module, kernel, pieces.geometry, **{output: result}, **arguments, **sizes)
        return permute(device, result, [self.order.index(axis) for axis in range(len(self.shape))])
