"""token_log_probs, entropy and kl_div in the `fast` numerics."""

from collections.abc import Collection
from typing import Any

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.fast_reductions import sum_slices
from harness.kernels.movement import convert
from harness.kernels.numerics import Arrays, Backward, Gradients
from harness.kernels.plans import Pieces, free_team_each
from harness.kernels.strides import TorchView
from harness.ops import Slices
from harness.ops.distributions import KlDivCall
from harness.ops.dtypes import accumulator
from harness.ops.slices import SliceCall

_FILE = "fast_distributions.cu"


def _of_each_row(
    device: Device, call: SliceCall, kernel: str, saved: str, saved_size: int, **sources: DeviceArray
) -> tuple[DeviceArray, Backward]:
    """`saved` names the values that the backward pass keeps of each row."""
    module, teams = Module(_FILE, call.dtype), free_team_each(call.slices, call.dtype)
    rows, classes, _ = call.slices
    shared: dict[str, Any] = {saved: device.empty((rows, saved_size), accumulator(call.dtype)), **sources}
    out = device.empty(rows, call.dtype)
    device.launch(module, kernel, teams, out=out, rows=rows, classes=classes, **shared)

    def backward(g: DeviceArray) -> DeviceArray:
        dx = device.empty((rows, classes), call.dtype)
        device.launch(module, f"{kernel}_gradient", teams, g=g, dx=dx, rows=rows, classes=classes, **shared)
        return dx

    return out, backward


def token_log_probs(
    device: Device, call: SliceCall, x: DeviceArray, index: DeviceArray
) -> tuple[DeviceArray, Backward]:
    return _of_each_row(device, call, "token_log_probs", "normalisers", 2, x=x, index=index)


def entropy(device: Device, call: SliceCall, x: DeviceArray) -> tuple[DeviceArray, Backward]:
    return _of_each_row(device, call, "entropy", "moments", 3, x=x)


def kl_div(device: Device, call: KlDivCall, x: DeviceArray, target: DeviceArray) -> tuple[DeviceArray, Gradients]:
    module, wide, reduced = Module(_FILE, call.dtype), accumulator(call.dtype), call.reduction != "none"
    pieces = Pieces.of(Slices(1, x.size, 1), call.dtype)
    shared: dict[str, Any] = {"target": target, "log_target": call.log_target, "count": x.size, "width": pieces.width}
    if reduced:
        sums = device.empty(pieces.per_slice, wide)
        device.launch(module, "kl_terms", pieces.geometry, x=x, terms=None, sums=sums, **shared)
        loss = convert(device, sum_slices(device, sums, Slices(1, sums.size, 1), wide, call.divisor), call.dtype)
    else:
        loss = device.empty(x.size, call.dtype)
        device.launch(module, "kl_terms", pieces.geometry, x=x, terms=loss, sums=None, **shared)

    def gradients(g: TorchView, wanted: Collection[str]) -> Arrays:
        results = {role: device.empty(x.size, call.dtype) for role in wanted}
        divisor = float(call.divisor) if reduced else 0.0
        for role, out in results.items():
            sources = {"x": x if role == "label" else None, "g": g.values, "divisor": divisor}
            device.launch(module, "kl_gradient", pieces.geometry, out=out, **sources, **shared)
        return results

    return loss, gradients
