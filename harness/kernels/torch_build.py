"""What differs between PyTorch's CPU and CUDA builds, as the compatible kernels need to know it."""

import math
from typing import NamedTuple, Protocol

from harness.devices.base import Device, DeviceArray
from harness.kernels.numerics import Operands
from harness.kernels.plans import LanePlan
from harness.kernels.strides import TorchView
from harness.ops import Slices
from harness.ops.losses import LossCall
from harness.ops.slices import SliceCall


class Layout(NamedTuple):
    """A tensor as PyTorch's kernels see it. (N, C, 1) and (N, C) have the same slices but other bits."""

    slices: Slices
    last_axis: bool

    @classmethod
    def of_softmax(cls, call: SliceCall) -> "Layout":
        return cls(call.slices, call.on_last_axis)

    @classmethod
    def of_loss(cls, call: LossCall) -> "Layout":
        """Classes on the last axis are flattened to rows; from any other axis they move to axis 1."""
        if call.on_last_axis:
            return cls(call.slices, True)
        shape = call.input.shape
        others = shape[: call.axis] + shape[call.axis + 1 :]
        return cls(Slices(others[0], shape[call.axis], math.prod(others[1:])), len(shape) == 2)


class Stretch(NamedTuple):
    """The part of each row that one rank sums, and the running sums that it is handed and hands on."""

    begin: int
    width: int
    progress: DeviceArray | None


class TorchBuild(Protocol):
    @property
    def cuda(self) -> bool: ...

    def forward_order(self, layout: Layout, source_dtype: str, dtype: str, log: bool, address: int = 0) -> LanePlan:
        """The order of softmax's sum of exponentials, for an input at `address`."""

    def backward_order(self, layout: Layout, dtype: str, address: int = 0) -> LanePlan:
        """The order of the backward pass's sum, for a summed tensor at `address`."""

    def softmax_sums_apart(self, dtype: str) -> bool:
        """Whether softmax and log_softmax of one row can reach different sums of exponentials."""

    def reads_as_is(self, source_dtype: str, dtype: str) -> bool:
        """Whether softmax with `dtype=` converts inside its kernel, not before it."""

    def sum(self, device: Device, x: DeviceArray, slices: Slices, stretch: Stretch | None = None) -> DeviceArray:
        """torch.sum over the middle axis. With a stretch, only the rows' last one gives the sums."""

    def reduce(self, device: Device, x: TorchView, axes: tuple[int, ...], dtype: str, mean: bool) -> DeviceArray:
        """torch.sum or torch.mean with `dtype=`, over any axes of a tensor with any strides."""

    def sum_progress_size(self, slices: Slices, dtype: str) -> int:
        """Accumulator values a row that `sum` hands from one stretch to the next."""

    def nll_total(
        self, device: Device, call: LossCall, operands: Operands, layout: Layout
    ) -> tuple[DeviceArray, DeviceArray]:
        """nll_loss's sum or mean, and its total weight."""
