"""Paddle's softmax, written with PyTorch's operators, for `--meaning paddle`."""

from typing import Any

import torch
from torch import Tensor

from harness.ops.meaning import PADDLE_CPU_CLAMP
from harness.ops.slices import SliceCall


class _WithValue(torch.autograd.Function):
    """Gives `value` going forward, and passes the gradient to `x` untouched."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, value: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


def with_value(x: Tensor, value: Tensor) -> Tensor:
    result: Tensor = _WithValue.apply(x, value.detach())  # type: ignore[no-untyped-call]
    return result


def clamped(call: SliceCall, x: Tensor) -> Tensor:
    if x.is_cuda or not x.numel():
        return x
    x = x.to(getattr(torch, call.dtype))
    return with_value(x, (x - x.amax(call.axis, keepdim=True)).clamp_min(PADDLE_CPU_CLAMP))
