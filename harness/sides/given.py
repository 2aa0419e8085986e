"""A call that a program makes, with its own tensors, as a checked call and arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from harness.errors import InvalidCall
from harness.ops import Call, TensorSpec
from harness.ops.dtypes import Array, canonical
from harness.ops.infer import bind_torch, named_arguments
from harness.ops.manner import Placement
from harness.ops.registry import Spelling
from harness.sides.tensors import from_tensor

_ALIGNMENT = 16  # bytes; kernels pick their vector loads by it


class _Given(TensorSpec):
    """Takes a tensor through binding, which finds its role."""

    tensor: Any


def is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) or (hasattr(value, "__array__") and not isinstance(value, np.generic | type))


def spec_of(tensor: Any) -> TensorSpec:
    dtype = getattr(tensor.dtype, "as_numpy_dtype", None)  # TensorFlow's
    dtype = np.dtype(dtype) if dtype else tensor.dtype
    return TensorSpec(tuple(tensor.shape), dtype.name if isinstance(dtype, np.dtype) else canonical(str(dtype)))


def _argument(name: str, value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return str(value)
    if not is_tensor(value):
        return value
    if name == "dim":
        return int(value)
    if isinstance(value, torch.Tensor) and (value.layout != torch.strided or value.is_nested or value.is_meta):
        raise InvalidCall(f"{name} is sparse, nested or without data. Use a dense one.")
    given = _Given(*spec_of(value))
    given.tensor = value
    return given


def values_of(tensor: Any) -> Array:
    """A packed copy."""
    if not isinstance(tensor, torch.Tensor):
        array = np.asarray(tensor)
        return np.array(array, array.dtype.newbyteorder("="), order="C")
    return from_tensor(tensor).copy()


def placement_of(tensor: Any) -> Placement | None:
    """Its strides, and how far it starts from an aligned address. None if it is packed, or runs backwards."""
    if isinstance(tensor, torch.Tensor):
        placement = Placement(tensor.stride(), tensor.data_ptr() % _ALIGNMENT // tensor.itemsize)
    elif isinstance(tensor, np.ndarray) and all(step >= 0 and step % tensor.itemsize == 0 for step in tensor.strides):
        strides = tuple(step // tensor.itemsize for step in tensor.strides)
        placement = Placement(strides, tensor.ctypes.data % _ALIGNMENT // tensor.itemsize)
    else:
        return None
    return None if placement.is_packed(tuple(tensor.shape)) else placement


def bind_given(
    spelling: Spelling, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Call, dict[str, Any]]:
    """The call with its tensors' strides, and those tensors by role. Raises InvalidCall or Unsupported."""
    named = named_arguments(spelling, positional, keywords)
    call = bind_torch(spelling, {name: _argument(name, value) for name, value in named.items()})
    tensors = {role: spec.tensor for role, spec in call.tensors.items() if isinstance(spec, _Given)}
    call = call.rebind(**{call.operation.roles[role]: TensorSpec(*spec) for role, spec in call.tensors.items()})
    placements = {role: placement_of(tensor) for role, tensor in tensors.items()}
    return call.made(placements=tuple((role, place) for role, place in placements.items() if place)), tensors


def wanting_gradients(call: Call, tensors: Mapping[str, Any]) -> list[str]:
    return [role for role in call.differentiable_roles if getattr(tensors[role], "requires_grad", False)]
