"""Functions of NumPy or JAX arrays, as functions of torch tensors. Reproducers carry this source."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch


def as_numpy(value: Any) -> Any:
    """A tensor, with its strides, or a dtype. Anything else stays as it is."""
    if isinstance(value, torch.dtype):
        return as_numpy(torch.empty(0, dtype=value)).dtype
    if not isinstance(value, torch.Tensor):
        return value
    if value.dtype != torch.bfloat16:
        return value.numpy(force=True)
    import ml_dtypes

    return value.detach().view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)


def as_torch(array: Any, device: Any = "cpu") -> Any:
    """A copy of an array. Anything else stays as it is."""
    if isinstance(array, torch.Tensor) or not hasattr(array, "__array__"):
        return array
    array = np.array(array, order="C")
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(array).to(device)


def over_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        result = function(*map(as_numpy, arguments), **{name: as_numpy(value) for name, value in options.items()})
        return as_torch(result, arguments[0].device)

    return call


def over_jax(function: Callable[..., Any]) -> Callable[..., Any]:
    import jax

    enable_x64 = getattr(jax if hasattr(jax, "enable_x64") else jax.experimental, "enable_x64")  # noqa: B009

    def as_jax(value: Any) -> Any:
        return jax.numpy.array(as_numpy(value)) if isinstance(value, torch.Tensor) else as_numpy(value)

    def call(*arguments: Any, **options: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(arguments)) | options
        moving = [key for key, value in given.items() if getattr(value, "requires_grad", False)]
        # Only a float64 call turns on JAX's 64-bit mode, which would also widen a function's own constants.
        wide = any(getattr(value, "dtype", value) is torch.float64 for value in given.values())
        precision, device = (lambda: enable_x64(True)) if wide else nullcontext, arguments[0].device

        def of_moving(*arrays: Any) -> Any:
            values = {key: as_jax(value) for key, value in given.items()} | dict(zip(moving, arrays, strict=True))
            return function(*[values.pop(place) for place in range(len(arguments))], **values)

        class ByVjp(torch.autograd.Function):
            @staticmethod
            def forward(ctx: Any, *tensors: torch.Tensor) -> Any:
                result, ctx.pull_back = jax.vjp(of_moving, *map(as_jax, tensors))
                return as_torch(result, device)

            @staticmethod
            def backward(ctx: Any, upstream: torch.Tensor) -> Any:
                with precision():
                    return tuple(as_torch(gradient, device) for gradient in ctx.pull_back(as_jax(upstream)))

        with precision():
            if not moving:
                return as_torch(of_moving(), device)
            return ByVjp.apply(*(given[key] for key in moving))  # type: ignore[no-untyped-call]

    return call
