"""The reductions and norms of the library. functional.py says what its functions return."""

from collections.abc import Sequence
from typing import Any

from harness.devices.base import DeviceArray
from harness.kernels.execute import Backpropagation
from harness.kernels.functional import run
from harness.kernels.numerics import Numerics

Axes = int | Sequence[int] | None


def sum(
    x: DeviceArray, axis: Axes = None, dtype: Any = None, keepdim: bool = False, *, numerics: str | Numerics = "fast"
) -> tuple[DeviceArray, Backpropagation]:
    """`axis=None` is every axis. `dtype` converts the input first; the gradient comes back in the input's dtype."""
    return run("sum", numerics, x=x, axis=axis, dtype=dtype, keepdim=keepdim)


def mean(
    x: DeviceArray, axis: Axes = None, keepdim: bool = False, *, dtype: Any = None, numerics: str | Numerics = "fast"
) -> tuple[DeviceArray, Backpropagation]:
    """A half total is divided before it is rounded, so it does not overflow."""
    return run("mean", numerics, x=x, axis=axis, keepdim=keepdim, dtype=dtype)


def logsumexp(
    x: DeviceArray, axis: Axes = None, keepdim: bool = False, *, numerics: str | Numerics = "fast"
) -> tuple[DeviceArray, Backpropagation]:
    """A slice that is empty or all -inf gives -inf."""
    return run("logsumexp", numerics, x=x, axis=axis, keepdim=keepdim)


def layer_norm(
    x: DeviceArray,
    normalized_shape: int | Sequence[int],
    weight: DeviceArray | None = None,
    bias: DeviceArray | None = None,
    epsilon: float = 1e-5,
    *,
    numerics: str | Numerics = "fast",
) -> tuple[DeviceArray, Backpropagation]:
    """The weight and bias have the normalised shape or are flat, and may be float32 beside a half input."""
    options = {"weight": weight, "bias": bias, "epsilon": epsilon}
    return run("layer_norm", numerics, x=x, normalized_shape=normalized_shape, **options)


def rms_norm(
    input: DeviceArray,
    normalized_shape: int | Sequence[int],
    weight: DeviceArray | None = None,
    eps: float | None = 1e-5,
    *,
    numerics: str | Numerics = "fast",
) -> tuple[DeviceArray, Backpropagation]:
    """`eps=None` is PyTorch's default: the epsilon of float32, or of float64 for that dtype."""
    return run("rms_norm", numerics, input=input, normalized_shape=normalized_shape, weight=weight, eps=eps)


def fused_rms_norm(
    x: DeviceArray,
    norm_weight: DeviceArray,
    norm_bias: DeviceArray | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: DeviceArray | None = None,
    residual: DeviceArray | None = None,
    *,
    numerics: str | Numerics = "fast",
) -> tuple[Any, Backpropagation]:
    """rms_norm of x + bias + residual, plus norm_bias. With a residual the result is (out, that sum)."""
    tensors = {"x": x, "norm_weight": norm_weight, "norm_bias": norm_bias, "bias": bias, "residual": residual}
    return run("fused_rms_norm", numerics, epsilon=epsilon, begin_norm_axis=begin_norm_axis, **tensors)
