"""Liger's cross entropy, fused head and softmax under Triton's interpreter, which computes with NumPy."""

import os
from typing import Any

import torch

import zeroulp

os.environ["TRITON_INTERPRET"] = "1"
from liger_kernel.transformers.functional import liger_cross_entropy, liger_fused_linear_cross_entropy, liger_softmax


def _check(x: torch.Tensor) -> None:
    if x.dim() != 2 or x.dtype != torch.float32:
        raise zeroulp.Unsupported("this benchmark gives it rows of float32")


def softmax(x: torch.Tensor, dim: int) -> Any:
    _check(x)
    return liger_softmax(x)


def cross_entropy(x: torch.Tensor, target: torch.Tensor, **options: Any) -> Any:
    _check(x)
    if target.is_floating_point():
        raise zeroulp.Unsupported("it takes class indices")
    return liger_cross_entropy(x.clone(), target, **options)  # it writes the gradient over its input


def linear_cross_entropy(
    x: torch.Tensor,
    linear_weight: torch.Tensor,
    target: torch.Tensor,
    linear_bias: torch.Tensor | None = None,
    weight: torch.Tensor | None = None,
    **options: Any,
) -> Any:
    _check(x)
    if target.is_floating_point():
        raise zeroulp.Unsupported("it takes class indices")
    return liger_fused_linear_cross_entropy(x, linear_weight, target, linear_bias, weight, **options)
