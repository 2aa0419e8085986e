"""A loss in Paddle's signature, put to functions with those of torch.nn.functional."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from harness.ops.call import Library, Tensor
from harness.ops.infer import without_axis

if TYPE_CHECKING:
    from harness.ops.losses.call import LossCall


def to_torch_layout(call: "LossCall", tensor: Tensor) -> Tensor:
    if call.axis == 1:
        return tensor
    return tensor.reshape(call.torch_shape) if call.on_last_axis else tensor.movedim(call.axis, 1).contiguous()


def _reshaped(tensor: Tensor, shape: tuple[int, ...], wanted: tuple[int, ...]) -> Tensor:
    """Even a reshape that changes nothing is a step for autograd, and small cases run by the thousand."""
    return tensor if shape == wanted else tensor.reshape(wanted)


def _target(call: "LossCall", label: Tensor, samples: tuple[int, ...]) -> Tensor:
    if call.soft:
        return to_torch_layout(call, label)
    label = _reshaped(label, call.label.shape, samples)
    # PyTorch takes uint8 only for rows, and its smoothing wraps ignore_index around to a class.
    takes_bytes = call.label.dtype == "uint8" and len(samples) == 1 and not call.smoothing
    return label if takes_bytes or call.label.dtype == "int64" else label.long()


def _loss_of_logs(
    call: "LossCall", library: Library, shape: tuple[int, ...], y: Tensor, target: Tensor, weight: Tensor | None
) -> Tensor:
    """What PyTorch's cross_entropy does after log_softmax, operator by operator."""
    smoothing, classes = call.smoothing, call.slices.classes
    spread = smoothing / classes if classes else math.inf
    per_class = None if weight is None else weight.reshape(-1, *[1] * (len(call.torch_shape) - 2))
    if call.soft:
        terms = y * (target * (1 - smoothing) + spread if smoothing else target)
        terms = terms if per_class is None else terms * per_class
        if call.reduction == "none":
            return -terms.sum(1)
        return -terms.sum() / (call.slices.samples if classes else 0) if call.reduction == "mean" else -terms.sum()
    options = {"weight": weight, "ignore_index": call.ignore_index, "reduction": call.reduction}
    nll = library.call("nll_loss", shape, y, target, **options)
    if not smoothing:
        return nll
    ignored = target == call.ignore_index
    uniform = (-(y if per_class is None else y * per_class).sum(1)).masked_fill(ignored, 0.0)
    if call.reduction != "none":
        uniform = uniform.sum()
    if call.reduction == "mean":
        uniform = uniform / ((~ignored).sum() if weight is None else weight[target[~ignored]].sum())
    return (1 - smoothing) * nll + uniform * spread


def put(call: "LossCall", library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    x, weight = to_torch_layout(call, tensors["input"]), tensors.get("weight")
    samples = without_axis(call.torch_shape, 1)
    target, shape = _target(call, tensors["label"], samples), samples if call.reduction == "none" else ()
    options = {"weight": weight, "ignore_index": call.ignore_index, "reduction": call.reduction}
    scores = x.detach().clone() if "softmax" in call.outputs else None  # the loss may overwrite x
    if call.input_kind == "probabilities":
        loss = _loss_of_logs(call, library, shape, x.log(), target, weight)
    elif call.input_kind == "logits":
        loss = library.call("cross_entropy", shape, x, target, **options, label_smoothing=call.smoothing)
    else:
        loss = library.call("nll_loss", shape, x, target, **options)
    outputs = {"loss": _reshaped(loss, shape, call.outputs["loss"].shape)}
    if scores is not None:
        softmax = library.call("softmax", call.torch_shape, scores, dim=1, dtype=None)
        outputs["softmax"] = softmax.reshape(call.input.shape) if call.on_last_axis else softmax.movedim(1, call.axis)
    return outputs
