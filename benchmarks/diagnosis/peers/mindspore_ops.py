"""MindSpore on the CPU, with its gradients. The diagnosis was not developed against it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops

import zeroulp

ARRAYS = "numpy"
ms.set_device("CPU")
with suppress(SystemError):  # built for NumPy 1, it fails once on first meeting NumPy 2
    ms.Tensor(np.ones(1, np.float32)) * ms.Tensor(np.ones(1, np.float32))


def _with_backward(function: Callable[..., Any], *arrays: Any) -> tuple[Any, Callable[[Any], Any]]:
    primals = [ms.Tensor(each) for each in arrays]

    def backward(upstream: Any) -> Any:
        def weighted(*tensors: Any) -> Any:
            return (function(*tensors) * ms.Tensor(upstream)).sum()

        gradients = ms.grad(weighted, tuple(range(len(primals))))(*primals)
        return tuple(each.asnumpy() for each in gradients) if len(primals) > 1 else gradients.asnumpy()

    return function(*primals).asnumpy(), backward


def softmax(x: Any, dim: int) -> Any:
    return _with_backward(lambda x: ops.softmax(x, dim), x)


def log_softmax(x: Any, dim: int) -> Any:
    return _with_backward(lambda x: ops.log_softmax(x, dim), x)


def cross_entropy(x: Any, target: Any, reduction: str = "mean") -> Any:
    """The fused kernel. ops.cross_entropy takes 20 times as long for each call."""
    is_soft = target.dtype.kind == "f"
    if not is_soft and (target < 0).any():
        raise zeroulp.Unsupported("it has no ignore_index")
    label = ms.Tensor(target if is_soft else target.astype(np.int32))
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=not is_soft, reduction=reduction)
    return _with_backward(lambda x: loss(x, label), x)


def logsumexp(x: Any, dim: Any, keepdim: bool = False) -> Any:
    return _with_backward(lambda x: ops.logsumexp(x, dim, keepdim), x)


def sum(x: Any, dim: Any, keepdim: bool = False) -> Any:
    return _with_backward(lambda x: ops.sum(x, dim, keepdim), x)


def layer_norm(x: Any, normalized_shape: Any, weight: Any, bias: Any, eps: float = 1e-5) -> Any:
    axis = x.ndim - len(normalized_shape)
    return _with_backward(lambda *tensors: ops.LayerNorm(axis, axis, eps)(*tensors)[0], x, weight, bias)
