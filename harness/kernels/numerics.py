"""What every numerics provides. Arrays arrive checked, contiguous and on the device."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

from harness.kernels.collectives import Collectives
from harness.kernels.devices import Device, DeviceArray
from harness.ops.losses import LossCall
from harness.ops.slices import SliceCall

Backward: TypeAlias = Callable[[DeviceArray], DeviceArray]


class Operands(NamedTuple):
    """A loss's tensors. Class indices are int64, and the weight has the input's dtype."""

    x: DeviceArray
    label: DeviceArray
    weight: DeviceArray | None = None


class Shard(NamedTuple):
    """This rank's place in a class axis that is split over a group."""

    group: Collectives
    first_class: int
    all_classes: int


class Numerics(Protocol):
    """Results may have any shape with the right size and element order; the caller reshapes them."""

    def softmax(self, device: Device, call: SliceCall, x: DeviceArray, log: bool) -> tuple[DeviceArray, Backward]:
        """The result and the gradient are in `call.dtype`, whatever the dtype of `x`."""

    def loss(self, device: Device, call: LossCall, operands: Operands) -> tuple[DeviceArray, Backward]: ...

    def loss_softmax(self, device: Device, call: LossCall, x: DeviceArray) -> DeviceArray:
        """The softmax that a fused loss returns beside it."""

    def sharded_loss(
        self, device: Device, call: LossCall, operands: Operands, shard: Shard
    ) -> tuple[DeviceArray, DeviceArray, Backward]:
        """This rank's softmax, the loss, and the backward pass, which never communicates."""


def smoothing_shares(call: LossCall, classes: int) -> dict[str, float]:
    """What label smoothing leaves to the label and gives to each class, formed in double as PyTorch does."""
    return {"keep": 1.0 - call.smoothing, "spread": call.smoothing / classes if classes else math.inf}
