"""Between a program's tensors and their bytes. All of it runs under `unseen`, except `standing_for`."""

import ctypes
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import xxhash

from harness.errors import InvalidCall
from harness.ops.dtypes import Array
from harness.tracing.models.records import Value, Values
from harness.tracing.unseen import check_readable, never_compiled, unseen

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_NAMES = {kind: str(kind).removeprefix("torch.") for kind in vars(torch).values() if isinstance(kind, torch.dtype)}
_C: Any = torch._C
# The dispatch keys of ordinary CPU tensors, made in inference mode or not. Most tensors need no other check.
_ORDINARY = {
    keys.raw_repr()
    for own in [_C.DispatchKeySet(_C.DispatchKey.CPU).add(_C.DispatchKey.AutocastCPU)]
    for keys in (own, own.add(_C.DispatchKey.AutogradCPU).add(_C.DispatchKey.ADInplaceOrView))
}


@lru_cache(maxsize=1024)
def _memory_of(size: int) -> Any:
    return ctypes.c_char * size


def _dense(tensor: Any) -> Any:
    """Raises InvalidCall for a tensor whose values lie in no one place."""
    if type(tensor) not in _PLAIN_TYPES and hasattr(tensor, "_local_tensor"):  # this rank's part of a DTensor
        tensor = tensor._local_tensor
    if type(tensor) is torch.Tensor and tensor.is_nested:
        return tensor.to_padded_tensor(0.0)
    if tensor.is_sparse:
        return tensor.to_dense()
    if tensor.is_meta or tensor.is_quantized:
        raise InvalidCall("a tensor has no plain values.")
    check_readable(tensor)
    if tensor.numel() and not tensor.untyped_storage().nbytes():  # as FSDP leaves a weight between its uses
        raise InvalidCall("a tensor's memory has been freed.")
    return tensor


def _packed(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor)


def _memory(tensor: torch.Tensor) -> Array:
    """Tensor.numpy() would forbid resizing the tensor's storage from then on."""
    if not (size := tensor.nbytes):
        return np.empty(0, np.uint8)
    memory = _memory_of(size).from_address(tensor.data_ptr())
    memory.owner = tensor
    return np.frombuffer(memory, np.uint8)


def bytes_of(tensor: torch.Tensor) -> Array:
    """Packed. They may be the tensor's own memory, so copy what is to be kept."""
    is_packed = tensor.is_cpu and tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())
    return _memory(tensor if is_packed else _packed(tensor))


def digest(data: Any) -> str:
    return xxhash.xxh3_64_hexdigest(data)  # SHA-256 of a model's weights takes longer than the model


def read(tensor: torch.Tensor, data: dict[str, Array] | None = None) -> Value:
    """Its bytes go into `data`."""
    if _C._dispatch_keys(tensor).raw_repr() in _ORDINARY and tensor.data_ptr():
        own = _memory(tensor if tensor.is_contiguous() else _packed(tensor))
    else:
        try:
            own = bytes_of(tensor := _dense(tensor))
        except (InvalidCall, RuntimeError):
            return Value(_NAMES[tensor.dtype], (), "")
    value = Value(_NAMES[tensor.dtype], tuple(tensor.shape), digest(own))
    if data is not None:
        data[value.digest] = own
    return value


def read_all(tensors: dict[str, torch.Tensor], data: dict[str, Array] | None = None) -> Values:
    return {path: read(tensor, data) for path, tensor in tensors.items()}


def tensor_of(value: Value, data: Array) -> torch.Tensor:
    """On the CPU, in the memory of `data`."""
    dtype = getattr(torch, value.dtype)
    if not data.size:
        return torch.empty(value.shape, dtype=dtype)
    return torch.from_numpy(data).view(dtype).reshape(value.shape)


def overwrite(tensor: Any, value: Value, data: Array) -> None:
    """Autograd does not see it."""
    source, target = tensor_of(value, data), getattr(tensor, "_local_tensor", tensor)
    if target.is_nested:
        for row, padded in zip(target.unbind(), source, strict=True):
            row.copy_(padded[tuple(map(slice, row.shape))])
    else:
        target.copy_(source)


class _StandsFor(torch.autograd.Function):
    """Other values in a tensor's place, which pass their gradient on to it."""

    @staticmethod
    @never_compiled
    def forward(ctx: Any, tensor: Any, value: Value, data: Array) -> torch.Tensor:
        is_plain = type(tensor) in _PLAIN_TYPES and tensor.layout == torch.strided and not tensor.is_nested
        if is_plain and 0 not in tensor.stride():  # its strides may decide which kernel runs next
            new = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=tensor.device)
        else:
            new = tensor.to_dense().clone() if tensor.is_sparse else tensor.clone()
        with unseen():
            overwrite(new, value, data)
        return new.to_sparse() if tensor.is_sparse else new

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return gradient, None, None


def standing_for(tensor: torch.Tensor, value: Value, data: Array) -> torch.Tensor:
    """A new tensor, since this one may be a view of a weight or of the caller's input."""
    new: torch.Tensor = _StandsFor.apply(tensor, value, data)  # type: ignore[no-untyped-call]
    return new
