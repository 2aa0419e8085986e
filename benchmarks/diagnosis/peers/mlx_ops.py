"""MLX on the CPU, with its gradients."""

from collections.abc import Callable
from typing import Any

import mlx.core as mx
import mlx.nn
import numpy as np

ARRAYS = "numpy"


def _with_backward(function: Callable[..., Any], *arrays: Any) -> tuple[Any, Callable[[Any], Any]]:
    primals = [mx.array(each) for each in arrays]

    def backward(upstream: Any) -> Any:
        gradients = tuple(map(np.array, mx.vjp(function, primals, [mx.array(upstream)])[1]))
        return gradients if len(gradients) > 1 else gradients[0]

    return np.array(function(*primals)), backward


def softmax(x: Any, dim: int) -> Any:
    return _with_backward(lambda x: mx.softmax(x, dim), x)


def log_softmax(x: Any, dim: int) -> Any:
    return _with_backward(lambda x: mlx.nn.log_softmax(x, dim), x)


def cross_entropy(x: Any, target: Any, reduction: str = "mean") -> Any:
    return _with_backward(lambda x: mlx.nn.losses.cross_entropy(x, mx.array(target), reduction=reduction), x)


def logsumexp(x: Any, dim: Any, keepdim: bool = False) -> Any:
    return _with_backward(lambda x: mx.logsumexp(x, dim, keepdim), x)


def sum(x: Any, dim: Any, keepdim: bool = False) -> Any:
    return _with_backward(lambda x: mx.sum(x, dim, keepdim), x)


def layer_norm(x: Any, normalized_shape: Any, weight: Any, bias: Any, eps: float = 1e-5) -> Any:
    return _with_backward(lambda *arrays: mx.fast.layer_norm(*arrays, eps), x, weight, bias)


def rms_norm(x: Any, normalized_shape: Any, weight: Any, eps: float) -> Any:
    return _with_backward(lambda *arrays: mx.fast.rms_norm(*arrays, eps), x, weight)
