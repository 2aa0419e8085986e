"""Functions of NumPy, JAX or TensorFlow arrays, as functions of torch tensors. Reproducers carry this source.

Each adapter gives a tensor, or a tensor and its backward function. `with_backward` hands the latter to autograd.
"""

from collections.abc import Callable, Mapping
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
    array = np.asarray(array).copy(order="C")
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(array).to(device)


def is_pair(result: Any) -> bool:
    """Whether a function has returned its result together with a backward function."""
    return isinstance(result, tuple) and len(result) == 2 and callable(result[1])


def named_gradients(backward: Any, upstream: Any) -> dict[Any, Any]:
    """By their tensors' names, or by those tensors' places in the signature. Our own library's are under `all`."""
    found = getattr(backward, "all", backward)(upstream)
    if isinstance(found, Mapping):
        return dict(found)
    return dict(enumerate(found if isinstance(found, tuple | list) else [found]))


class GivenBackward(torch.autograd.Function):
    """A result that autograd did not see being computed. `pull_back` gives the gradients of `tensors`."""

    @staticmethod
    def forward(ctx: Any, result: torch.Tensor, pull_back: Any, *tensors: torch.Tensor) -> torch.Tensor:
        ctx.pull_back = pull_back
        return result.detach()

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> Any:
        return None, None, *ctx.pull_back(upstream)


def with_backward(function: Callable[..., Any], places: list[str], roles: dict[str, str]) -> Callable[..., Any]:
    """`places` has the role of each tensor of the signature, in order, and `roles` that of each name for one."""

    def call(*arguments: Any, **options: Any) -> Any:
        given = dict(zip(places, arguments, strict=False)) | {roles[w]: v for w, v in options.items() if w in roles}
        moving = {role: value for role, value in given.items() if getattr(value, "requires_grad", False)}
        histories = [tensor.grad_fn for tensor in moving.values()]
        returned = function(*arguments, **options)
        if not is_pair(returned):
            return returned
        result, backward = returned
        if not moving or not isinstance(result, torch.Tensor):
            return result
        if histories != [tensor.grad_fn for tensor in moving.values()]:
            raise ValueError("a function with its own backward function must detach a tensor before it writes to it")

        def pull_back(upstream: torch.Tensor) -> list[Any]:
            known: dict[Any, str] = {**dict(enumerate(places)), **roles}
            found = {}
            for key, gradient in named_gradients(backward, upstream).items():
                if key not in known and gradient is not None:
                    raise ValueError(f"backward gave a gradient for {key!r}, and the tensors are {', '.join(places)}")
                found[known.get(key)] = gradient
            for role, tensor in moving.items():
                gradient = found.get(role)
                if gradient is None:
                    raise ValueError(f"backward gave no gradient for the {role}")
                # Autograd would convert the one and sum the other down, and so hide a wrong dtype or shape.
                if not isinstance(gradient, torch.Tensor):
                    raise TypeError(f"backward gave a {type(gradient).__name__} as the gradient of the {role}")
                if (gradient.dtype, gradient.shape) != (tensor.dtype, tensor.shape):
                    was, wanted = (f"{each.dtype} {list(each.shape)}" for each in (gradient, tensor))
                    raise ValueError(f"backward gave {was} as the gradient of the {role}, which is {wanted}")
            return [found[role] for role in moving]

        return GivenBackward.apply(result.detach(), pull_back, *moving.values())  # type: ignore[no-untyped-call]

    return call


def over_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        device = arguments[0].device
        result = function(*map(as_numpy, arguments), **{name: as_numpy(value) for name, value in options.items()})
        if not is_pair(result):
            return as_torch(result, device)

        def backward(upstream: torch.Tensor) -> dict[Any, Any]:
            return {key: as_torch(each, device) for key, each in named_gradients(result[1], as_numpy(upstream)).items()}

        return as_torch(result[0], device), backward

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

        def backward(upstream: torch.Tensor) -> dict[Any, Any]:
            with precision():
                gradients = pull_back(as_jax(upstream))
            return {key: as_torch(gradient, device) for key, gradient in zip(moving, gradients, strict=True)}

        with precision():
            if not moving:
                return as_torch(of_moving(), device)
            result, pull_back = jax.vjp(of_moving, *(as_jax(given[key]) for key in moving))
            return as_torch(result, device), backward

    return call


def over_tensorflow(function: Callable[..., Any]) -> Callable[..., Any]:
    import tensorflow as tf

    def as_tensorflow(value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return tf.as_dtype(as_numpy(value))
        return tf.constant(np.array(as_numpy(value), order="C")) if isinstance(value, torch.Tensor) else value

    def call(*arguments: Any, **options: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(arguments)) | options
        values, device = {key: as_tensorflow(value) for key, value in given.items()}, arguments[0].device
        moving = {key: values[key] for key, value in given.items() if getattr(value, "requires_grad", False)}
        # Persistent, since a program may go back through one call twice.
        tape = tf.GradientTape(persistent=True, watch_accessed_variables=False)
        with tape if moving else nullcontext():
            for tensor in moving.values():
                tape.watch(tensor)
            result = function(*[values.pop(place) for place in range(len(arguments))], **values)

        def backward(upstream: torch.Tensor) -> dict[Any, Any]:
            gradients = tape.gradient(result, list(moving.values()), as_tensorflow(upstream))
            return {
                key: as_torch(tf.convert_to_tensor(gradient), device)  # a gather's gradient is sparse
                for key, gradient in zip(moving, gradients, strict=True)
                if gradient is not None
            }

        return (as_torch(result, device), backward) if tf.is_tensor(result) else as_torch(result, device)

    return call
