"""Fills the memory that `torch.empty` and its kin hand out, so that a result which was never written cannot be right.

A large allocation comes zeroed from the system, and a small one often still holds an earlier call's answer.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial, wraps
from typing import Any

import numpy as np
import torch

from harness.compare import bits
from harness.ops.dtypes import Array

# By the size of an element. Each is a NaN in every float type of that size, with a payload that nothing else gives.
POISON = {1: 0x7F, 2: 0x7FFB, 4: 0x7FFB_7FFB, 8: 0x7FFB_7FFB_7FFB_7FFB}
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# Every other factory, in Python or in a C++ extension, reaches one of these.
_ALLOCATORS = ("empty.memory_format", "empty_strided", "resize_")


def is_poison(values: Array) -> Array:
    return np.asarray(bits(values) == POISON[values.itemsize])


def _allocate(kernel: Any, keys: Any, first: Any, *arguments: Any, **options: Any) -> torch.Tensor:
    keeps_values = isinstance(first, torch.Tensor) and first.untyped_storage().nbytes() > 0  # a resize
    tensor: torch.Tensor = kernel.call_boxed(keys, first, *arguments, **options)
    if tensor.dtype is torch.bool and not keeps_values:
        tensor.data.fill_(True)
    elif tensor.itemsize in POISON and not keeps_values:
        tensor.data.view(_INTEGERS[tensor.itemsize]).fill_(POISON[tensor.itemsize])
    return tensor


@cache
def _poisoning_kernels(key: str) -> dict[str, Callable[..., torch.Tensor]]:
    return {name: partial(_allocate, torch.library.get_kernel(f"aten::{name}", key)) for name in _ALLOCATORS}


@contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch warns only once that a kernel is replaced, and that once is left for the user's own."""
    always = torch.is_warn_always_enabled()
    torch.set_warn_always(True)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        torch.set_warn_always(always)


@contextmanager
def poisoned_tensors(device: str) -> Iterator[None]:
    """Replaces the allocators' kernels. A dispatch mode would change which kernels PyTorch's other operators pick."""
    library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
    try:
        with _quietly():
            for name, kernel in _poisoning_kernels(device.upper()).items():
                library.impl(name, kernel, device.upper(), with_keyset=True, allow_override=True)  # type: ignore[no-untyped-call]
        yield
    finally:
        library._destroy()  # type: ignore[no-untyped-call]


@cache
def _poisoning(allocate: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(allocate)
    def poisoned(*arguments: Any, **options: Any) -> Any:
        array = allocate(*arguments, **options)
        dtype = array.dtype
        if dtype.itemsize in POISON and (dtype.kind in "fiu" or dtype.type.__name__ == "bfloat16"):
            array.view(f"u{dtype.itemsize}").fill(POISON[dtype.itemsize])
        return array

    return poisoned


@contextmanager
def poisoned_arrays() -> Iterator[None]:
    """Likewise for NumPy and CuPy. Numba compiles `np.empty` by its identity, so beside it NumPy is left alone."""
    names = ("cupy",) if "numba" in sys.modules else ("numpy", "cupy")
    with ExitStack() as stack:
        for module in filter(None, map(sys.modules.get, names)):
            for name in ("empty", "empty_like"):
                stack.callback(setattr, module, name, allocate := getattr(module, name))
                setattr(module, name, _poisoning(allocate))
        yield
