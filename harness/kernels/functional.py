"""The kernels as a library: Paddle's arguments, PyTorch's meaning, NumPy or CuPy arrays.

Each function returns its result and a `backward` function, from the result's gradient to the input's.
`backward.all` gives those of the weights, biases and soft labels too, by the arguments' names.
`backward` reads the arrays that went in and came out, so leave them unchanged until it has run.
"""

from contextlib import suppress
from typing import Any

from harness.devices.base import DeviceArray
from harness.errors import InvalidCall
from harness.kernels.agreement import withdraw
from harness.kernels.collectives import group_of
from harness.kernels.devices import device_of
from harness.kernels.execute import Backpropagation, bind_arrays, checked_upstream, execute
from harness.kernels.families import checked_indices
from harness.kernels.fast import shard_gradient
from harness.kernels.numerics import Numerics, Operands
from harness.ops.losses import LossCall


def run(op: str, numerics: str | Numerics, **arguments: Any) -> tuple[Any, Backpropagation]:
    outputs, backward = execute(*bind_arrays(op, arguments), numerics)
    results = tuple(outputs.values())
    return (results if len(results) > 1 else results[0]), backward


def softmax(
    x: DeviceArray, axis: int = -1, dtype: Any = None, *, numerics: str | Numerics = "fast"
) -> tuple[DeviceArray, Backpropagation]:
    """`dtype` converts the input first; the gradient comes back in the input's own dtype."""
    return run("softmax", numerics, x=x, axis=axis, dtype=dtype)


def log_softmax(
    x: DeviceArray, axis: int = -1, dtype: Any = None, *, numerics: str | Numerics = "fast"
) -> tuple[DeviceArray, Backpropagation]:
    """`dtype` converts the input first; the gradient comes back in the input's own dtype."""
    return run("log_softmax", numerics, x=x, axis=axis, dtype=dtype)


def cross_entropy(
    input: DeviceArray,
    label: DeviceArray,
    weight: DeviceArray | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    *,
    numerics: str | Numerics = "fast",
) -> tuple[DeviceArray, Backpropagation]:
    """Class indices have the input's shape without `axis`, or with size 1 there."""
    return run(
        "cross_entropy",
        numerics,
        input=input,
        label=label,
        weight=weight,
        ignore_index=ignore_index,
        reduction=reduction,
        soft_label=soft_label,
        axis=axis,
        use_softmax=use_softmax,
        label_smoothing=label_smoothing,
    )


def nll_loss(
    input: DeviceArray,
    label: DeviceArray,
    weight: DeviceArray | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    *,
    numerics: str | Numerics = "fast",
) -> tuple[DeviceArray, Backpropagation]:
    """The input holds log-probabilities, with classes on axis 1."""
    options = {"ignore_index": ignore_index, "reduction": reduction}
    return run("nll_loss", numerics, input=input, label=label, weight=weight, **options)


def softmax_with_cross_entropy(
    logits: DeviceArray,
    label: DeviceArray,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
    *,
    numerics: str | Numerics = "fast",
) -> tuple[Any, Backpropagation]:
    """The result is the loss, or (loss, softmax). The maximum is subtracted in either stable mode."""
    return run(
        "softmax_with_cross_entropy",
        numerics,
        logits=logits,
        label=label,
        soft_label=soft_label,
        ignore_index=ignore_index,
        numeric_stable_mode=numeric_stable_mode,
        return_softmax=return_softmax,
        axis=axis,
    )


def c_softmax_with_cross_entropy(
    logits: DeviceArray,
    label: DeviceArray,
    ignore_index: int = -100,
    ring_id: int = 0,
    rank: int = 0,
    nranks: int = 1,
    label_smoothing: float = 0.0,
    *,
    numerics: str | Numerics = "fast",
) -> tuple[tuple[DeviceArray, DeviceArray], Backpropagation]:
    """The result is (softmax, loss). `logits` is this rank's shard of the last axis; labels are global.

    Every rank of the ring makes the call. Shards lie in rank order, and their widths may differ.
    """
    arguments = {"logits": logits, "label": label, "ignore_index": ignore_index, "label_smoothing": label_smoothing}
    place = {"ring_id": ring_id, "rank": rank, "nranks": nranks}
    try:
        bound = bind_arrays("c_softmax_with_cross_entropy", arguments | place)
    except InvalidCall:
        with suppress(InvalidCall):
            withdraw(device_of("logits", logits), group_of(**place))
        raise
    outputs, backward = execute(*bound, numerics)
    return (outputs["softmax"], outputs["loss"]), backward


def c_softmax_with_cross_entropy_grad(
    softmax: DeviceArray,
    label: DeviceArray,
    loss_grad: DeviceArray,
    ignore_index: int = -100,
    ring_id: int = 0,
    rank: int = 0,
    nranks: int = 1,
    label_smoothing: float = 0.0,
    *,
    shard_widths: list[int] | None = None,
) -> DeviceArray:
    """The gradient of a shard's logits from its softmax, in `fast` numerics and with no communication.

    Shards are taken to be equal unless `shard_widths` lists them. For PyTorch's bits use the forward
    call's `backward`: PyTorch starts from log_softmax, whose bits the softmax does not determine.
    """
    arguments = {"logits": softmax, "label": label, "ignore_index": ignore_index, "label_smoothing": label_smoothing}
    place = {"ring_id": ring_id, "rank": rank, "nranks": nranks}
    device, call, tensors = bind_arrays("c_softmax_with_cross_entropy", arguments | place)
    assert isinstance(call, LossCall)
    widths = [call.slices.classes] * nranks if shard_widths is None else list(shard_widths)
    if len(widths) != nranks or widths[rank] != call.slices.classes:
        raise InvalidCall(f"shard_widths={widths} must list {nranks} widths, with {call.slices.classes} at {rank}.")
    indices = checked_indices(call, device.contiguous(tensors["label"]), sum(widths))
    operands = Operands(device.contiguous(tensors["input"]), indices)
    upstream = device.contiguous(checked_upstream(device, call, loss_grad))
    return shard_gradient(device, call, operands, upstream, sum(widths[:rank]), sum(widths))
