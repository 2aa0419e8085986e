"""Paddle's meaning of each call, written with PyTorch's operators, for `--meaning paddle`."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.errors import NoCounterpart
from harness.ops import Call
from harness.ops.call import Library
from harness.ops.losses.call import LossCall
from harness.ops.losses.to_torch import to_torch_layout
from harness.ops.meaning import PADDLE_CPU_CLAMP, PADDLE_LOG_OF_ZERO
from harness.ops.norms import NormCall
from harness.ops.reductions import ReductionCall
from harness.ops.slices import SliceCall
from harness.ops.softmax import SoftmaxCall
from harness.sides.paddle_meaning import paddle_meaning


class _WithValue(torch.autograd.Function):
    """Gives `value` going forward, and passes the gradient to `x` untouched."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, value: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


def _with_value(x: Tensor, value: Tensor) -> Tensor:
    result: Tensor = _WithValue.apply(x, value.detach())  # type: ignore[no-untyped-call]
    return result


def _clamped(call: SliceCall, x: Tensor) -> Tensor:
    if x.is_cuda or not x.numel():
        return x
    x = x.to(getattr(torch, call.dtype))
    return _with_value(x, (x - x.amax(call.axis, keepdim=True)).clamp_min(PADDLE_CPU_CLAMP))


def _or_one(denominator: Tensor) -> Tensor:
    return torch.where(denominator == 0, 1, denominator)


def _hard_loss(call: LossCall, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    x, label, weight = tensors["input"], tensors["label"], tensors.get("weight")
    label = label.long()
    ignored = (label == call.ignore_index).reshape(call.slices.outer, 1, call.slices.inner)
    if call.input_kind == "probabilities":
        # Only the label's probability is read, so the others get no gradient, even where they are zero.
        picked = torch.arange(call.slices.classes, device=x.device)[:, None] == label.reshape(ignored.shape)
        x = torch.where(picked & ~ignored, x.reshape(call.slices), 1).reshape(x.shape)
    elif "softmax" not in call.outputs:
        x = x.reshape(call.slices).masked_fill(ignored, 0).reshape(x.shape)
    tensors = {**tensors, "input": x}
    if call.reduction != "mean":
        return call.put(library, tensors)
    kept = label[label != call.ignore_index]
    counts_ignored = call.op == "cross_entropy" and weight is None and call.ignore_index < 0
    if counts_ignored and kept.numel() < label.numel():
        return {"loss": call.rebind(reduction="sum").put(library, tensors)["loss"] / label.numel()}
    if not (counts_ignored or (kept.numel() if weight is None else weight[kept].sum())):
        call = call.rebind(reduction="sum")
    return call.put(library, tensors)


def _soft_targets(call: LossCall, label: Tensor, x: Tensor) -> Tensor:
    """In PyTorch's layout. Paddle rounds the smoothing constants to float32, and a one-hot label too."""
    classes = call.slices.classes
    if call.soft:
        target: Tensor = to_torch_layout(call, label)
    elif ((label < 0) | (label >= classes)).any():
        raise NoCounterpart("Paddle rejects a label outside the classes, ignore_index included, under smoothing.")
    else:
        target = torch.nn.functional.one_hot(label.reshape(-1).long(), classes).float()
    if call.smoothing:
        smoothing = torch.tensor(call.smoothing, dtype=torch.float32)
        target = target * float(1 - smoothing) + float(smoothing / call.input.shape[-1])
    return target.to(x.dtype)


def _soft_loss(call: LossCall, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    x, label, weight = tensors["input"], tensors["label"], tensors.get("weight")
    if not call.on_last_axis and (weight is not None or not call.soft):
        raise NoCounterpart("Paddle weighs and smooths along the last axis, though the classes are on another.")
    outputs = call.put(library, tensors) if "softmax" in call.outputs else {}
    x = to_torch_layout(call, x)
    target = _soft_targets(call, label, x)
    if call.input_kind == "probabilities":
        losses = -(
            target * _with_value(x.log(), x.log().clamp_min(max(PADDLE_LOG_OF_ZERO, torch.finfo(x.dtype).min)))
        ).sum(1)
    else:
        # Paddle's gradient is p - q, which is the derivative only where q sums to 1.
        normaliser = x.logsumexp(1)
        losses = library.call("cross_entropy", tuple(normaliser.shape), x, target, reduction="none")
        losses = losses + (1 - target.sum(1)) * (normaliser - normaliser.detach())
    shares = torch.ones_like(losses) if weight is None else target @ weight.to(x.dtype)
    losses = losses * shares
    if call.reduction == "none":
        return outputs | {"loss": losses.reshape(call.outputs["loss"].shape)}
    if call.reduction == "sum":
        return {"loss": losses.sum()}
    if call.ignore_index >= 0:
        shares = shares * (target != call.ignore_index).sum(1)
    return {
        "loss": losses.sum() / (shares.sum() if weight is None and call.ignore_index < 0 else _or_one(shares.sum()))
    }


@singledispatch
def put_as_paddle(call: Call, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return call.put(library, tensors)


@put_as_paddle.register
def _softmax(call: SoftmaxCall, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return call.put(library, {"input": _clamped(call, tensors["input"])})


@put_as_paddle.register
def _loss(call: LossCall, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    if call.sharded:
        return call.put(library, tensors)
    if call.input_kind == "logits":
        tensors = {**tensors, "input": _clamped(call, tensors["input"])}
    return (_soft_loss if call.soft or call.smoothing else _hard_loss)(call, library, tensors)


@put_as_paddle.register
def _reduction(call: ReductionCall, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    out = call.put(library, tensors)["out"]
    if call.op != "logsumexp" or tensors["input"].is_cuda or not call.input.size:
        return {"out": out}
    return {"out": out * (out.detach() * 0 + 1)}  # 1, or NaN where the result is infinite


@put_as_paddle.register
def _norm(call: NormCall, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    call = call.rebind(**{call.operation.keywords["eps"]: float(np.float32(call.epsilon))})
    outputs, meaning = call.put(library, tensors), paddle_meaning(call, not tensors["input"].is_cuda)
    if meaning.frozen_weight == "left_out" and "weight" in tensors and "weight_grad" not in call.gradients:
        unweighted = call.put(library, {**tensors, "weight": torch.ones_like(tensors["weight"])})
        return {"out": _with_value(unweighted["out"], outputs["out"])}
    return outputs
