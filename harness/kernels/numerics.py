"""What every numerics provides. Arrays arrive checked, contiguous and on the device."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

from harness.devices.base import Device, DeviceArray
from harness.kernels.collectives import Collectives
from harness.kernels.norms import NormOperands
from harness.kernels.strides import Strides, TorchView
from harness.ops.distributions import KlDivCall
from harness.ops.losses import LossCall
from harness.ops.slices import SliceCall

Arrays: TypeAlias = dict[str, DeviceArray]
Backward: TypeAlias = Callable[[DeviceArray], DeviceArray]  # from the result's gradient to the input's
# From the result's gradient and the roles that want one, to at least those gradients, in any float dtype.
Gradients: TypeAlias = Callable[[TorchView, Collection[str]], Arrays]


@dataclass(frozen=True)
class LossBackward:
    """A Backward that also gives the gradients of a soft label and its class weights."""

    of_input: Backward
    of_targets: Gradients

    def __call__(self, g: DeviceArray) -> DeviceArray:
        return self.of_input(g)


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

    @property
    def name(self) -> str:
        """Ranks whose numerics have different names would not agree."""

    def softmax(self, device: Device, call: SliceCall, x: DeviceArray, log: bool) -> tuple[DeviceArray, Backward]:
        """The result and the gradient are in `call.dtype`, whatever the dtype of `x`."""

    def loss(
        self, device: Device, call: LossCall, operands: Operands, strides: Strides | None = None
    ) -> tuple[DeviceArray, LossBackward]:
        """`strides` are those that the input had before it was packed."""

    def loss_softmax(self, device: Device, call: LossCall, x: DeviceArray) -> DeviceArray:
        """The softmax that a fused loss returns beside it."""

    def sharded_loss(
        self, device: Device, call: LossCall, operands: Operands, shard: Shard
    ) -> tuple[DeviceArray, DeviceArray, Backward]:
        """This rank's softmax, the loss, and the backward pass, which never communicates."""

    def sum(
        self, device: Device, x: TorchView, axes: tuple[int, ...], dtype: str, mean: bool
    ) -> tuple[DeviceArray, Backward]:
        """The result and the gradient are in `dtype`."""

    def logsumexp(self, device: Device, x: TorchView, axes: tuple[int, ...]) -> tuple[DeviceArray, Backward]: ...

    def token_log_probs(
        self, device: Device, call: SliceCall, x: DeviceArray, index: DeviceArray
    ) -> tuple[DeviceArray, Backward]: ...

    def entropy(self, device: Device, call: SliceCall, x: TorchView) -> tuple[DeviceArray, Backward]: ...

    def kl_div(
        self, device: Device, call: KlDivCall, x: DeviceArray, target: TorchView
    ) -> tuple[DeviceArray, Gradients]: ...

    def normalise(self, norm: NormOperands) -> tuple[Arrays, Gradients]: ...


def smoothing_shares(call: LossCall, classes: int) -> dict[str, float]:
    """What label smoothing leaves to the label and gives to each class, formed in double as PyTorch does."""
    return {"keep": 1.0 - call.smoothing, "spread": call.smoothing / classes if classes else math.inf}
