"""How a tensor would lie in PyTorch's memory. Our kernels read packed arrays, but PyTorch's sums follow strides."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from harness.devices.base import Device, DeviceArray
from harness.kernels.movement import convert, permute
from harness.ops.dtypes import name_of
from harness.ops.manner import packed_strides

Shape = tuple[int, ...]
Strides = tuple[int, ...]  # in elements
_HOST_ALIGNMENT, _GPU_ALIGNMENT = 16, 512  # of a fresh array, in bytes


class TorchView(NamedTuple):
    """Packed values, with the strides and the address of the tensor that PyTorch would hold them in."""

    values: DeviceArray
    strides: Strides
    phase: int = 0  # elements past the alignment of a fresh tensor

    @classmethod
    def of(cls, device: Device, array: DeviceArray) -> "TorchView":
        """An array as a caller gave it. One that runs backwards has no counterpart in PyTorch, and counts as packed."""
        values, size = device.contiguous(array), array.itemsize
        strides = tuple(stride // size for stride in array.strides)
        if min(strides, default=0) < 0:
            return cls(values, packed_strides(values.shape))
        alignment = _HOST_ALIGNMENT if device.name == "host" else _GPU_ALIGNMENT
        return cls(values, strides, device.address(device.xp.asarray(array)) % alignment // size)

    def converted(self, device: Device, dtype: str) -> "TorchView":
        """As `Tensor.to`: a new tensor has no gaps, but keeps the order of the axes."""
        if name_of(self.values.dtype) == dtype:
            return self
        return TorchView(convert(device, self.values, dtype), result_strides(self.values.shape, self.strides))


def broadcast_strides(shape: Shape, repeated: Collection[int]) -> Strides:
    """Of a packed tensor that has size 1 on the `repeated` axes and is expanded to `shape`."""
    small = tuple(1 if axis in repeated else size for axis, size in enumerate(shape))
    return tuple(0 if axis in repeated else stride for axis, stride in enumerate(packed_strides(small)))


def _fastest_first(shape: Shape, axes: Sequence[int], operands: Sequence[Strides]) -> list[int]:
    """The order in which TensorIterator walks `axes`. The first operand that repeats along neither of two decides."""

    def slower(a: int, b: int) -> bool | None:
        for strides in operands:
            if strides[a] and strides[b] and strides[a] != strides[b]:
                return strides[a] > strides[b]
            if strides[a] and strides[a] == strides[b] and shape[a] > shape[b]:
                return True
        return None

    order = [axis for axis in reversed(axes) if shape[axis] != 1]
    for start in range(1, len(order)):  # not `sorted`: with undecided pairs the result depends on the algorithm
        moving = start
        for earlier in reversed(range(start)):
            verdict = slower(order[earlier], order[moving])
            if verdict:
                order[earlier], order[moving] = order[moving], order[earlier]
                moving = earlier
            elif verdict is not None:
                break
    return order


def result_strides(shape: Shape, *operands: Strides) -> Strides:
    """Of the result of an elementwise operator on tensors with these strides."""
    strides, step = [1] * len(shape), 1
    for axis in _fastest_first(shape, range(len(shape)), operands):
        strides[axis] = step
        step *= shape[axis]
    return tuple(strides)


class Loop(NamedTuple):
    size: int
    stride: int


class SumLoops(NamedTuple):
    """The loops of PyTorch's sum, fastest first. Axes that continue one another in memory are one loop."""

    reduced: list[Loop]
    kept: list[Loop]
    order: list[int]  # the axes of other sizes than 1, slowest first: the kept ones, then the reduced ones

    @classmethod
    def of(cls, shape: Shape, strides: Strides, axes: Collection[int]) -> "SumLoops":
        reduced = _fastest_first(shape, sorted(axes), [strides])
        kept = [axis for axis in reversed(range(len(shape))) if axis not in axes and shape[axis] != 1]
        return cls(_joined(shape, strides, reduced), _joined(shape, strides, kept), [*reduced, *kept][::-1])

    def arranged(self, device: Device, values: DeviceArray, inner_loop: int | None = None) -> DeviceArray:
        """The values packed in the loops' order, except that loop number `inner_loop` becomes the fastest."""
        long = sorted(self.order)
        sizes = tuple(values.shape[axis] for axis in long)
        axes = [long.index(axis) for axis in self.order]
        if inner_loop is not None:
            before = size_of([*self.reduced, *self.kept][:inner_loop])
            through = size_of([*self.reduced, *self.kept][: inner_loop + 1])
            steps = {axis: math.prod(sizes[faster] for faster in axes[place + 1 :]) for place, axis in enumerate(axes)}
            axes.sort(key=lambda axis: before <= steps[axis] < through)
        return permute(device, values.reshape(sizes), axes)


def _joined(shape: Shape, strides: Strides, axes: Sequence[int]) -> list[Loop]:
    loops: list[Loop] = []
    for axis in axes:
        if loops and loops[-1].size * loops[-1].stride == strides[axis]:
            loops[-1] = Loop(loops[-1].size * shape[axis], loops[-1].stride)
        else:
            loops.append(Loop(shape[axis], strides[axis]))
    return loops


def size_of(loops: Sequence[Loop]) -> int:
    return math.prod(loop.size for loop in loops)
