"""A launch, checked against the kernel's parameters as the compiler reports them. CUDA itself checks none."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from harness.devices.base import MAX_BLOCK, MAX_GRID, MAX_THREADS
from harness.devices.user.arrays import ArrayView, view_of
from harness.devices.user.card_limits import MAX_SHARED_BYTES
from harness.errors import LaunchError, brief, counted
from harness.ops.dtypes import NUMPY

Dim3 = tuple[int, int, int]
Argument = ArrayView | bytes  # an array, or a value's own bytes

# either_device.h writes these codes.
_KINDS = ("", "bool", "int{}", "uint{}", "float{}", "float16", "bfloat16")
_POINTER, _CONSTANT, _BYTE = 16, 32, 256


class Parameter(NamedTuple):
    name: str
    dtype: str  # of the value, or of what it points to. Empty for void and for structs
    size: int  # likewise, in bytes
    pointer: bool
    constant: bool

    def __str__(self) -> str:
        kind = self.dtype or (f"{self.size}-byte struct" if self.size else "void")
        return f"{'const ' * self.constant}{kind}{'*' * self.pointer} {self.name}"


def parameters_from(codes: Sequence[int], names: Sequence[str]) -> tuple[Parameter, ...]:
    names = names if len(names) == len(codes) else [""] * len(codes)
    return tuple(
        Parameter(
            name or f"argument {position}",
            _KINDS[code % _POINTER].format(code // _BYTE * 8),
            code // _BYTE,
            bool(code & _POINTER),
            bool(code & _CONSTANT),
        )
        for position, (code, name) in enumerate(zip(codes, names, strict=True), 1)
    )


class Launch(NamedTuple):
    grid: Dim3
    block: Dim3
    shared_bytes: int
    parameters: tuple[Parameter, ...]
    arguments: tuple[Argument, ...]

    @property
    def arrays(self) -> list[tuple[Parameter, ArrayView]]:
        return [(p, a) for p, a in zip(self.parameters, self.arguments, strict=True) if isinstance(a, ArrayView)]


def _is_integer(value: object) -> bool:
    return isinstance(value, numbers.Integral | np.bool_)


def _dim3(kernel: str, what: str, given: Any, limits: Dim3) -> Dim3:
    sizes = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not 1 <= len(sizes) <= 3 or not all(map(_is_integer, sizes)):
        raise LaunchError(f"{kernel}: {what} must be an integer, or a tuple of up to three, but is {brief(given)}.")
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    if not all(1 <= size <= limit for size, limit in zip((x, y, z), limits, strict=True)):
        raise LaunchError(f"{kernel}: CUDA has no {what} of {(x, y, z)}. Use sizes from 1 up to {limits}.")
    return x, y, z


def _fits_pointer(parameter: Parameter, array: ArrayView) -> bool:
    if array.dtype == parameter.dtype or not parameter.dtype or parameter.dtype in ("int8", "uint8"):
        return True  # void, structs and bytes are how kernels take memory of any type
    if array.itemsize != parameter.size:
        return False
    # Signs may differ, and halves travel as 16-bit integers where a library has no type for them.
    integers = sum("float" not in dtype for dtype in (parameter.dtype, array.dtype))
    return integers == 2 or (integers == 1 and parameter.size == 2)


def _scalar(parameter: Parameter, value: Any) -> bytes | None:
    if not parameter.dtype:
        raw = value.tobytes() if isinstance(value, np.ndarray | np.void) else value
        return raw if isinstance(raw, bytes) and len(raw) == parameter.size else None
    if "float" in parameter.dtype:
        if not isinstance(value, numbers.Real | NUMPY["bfloat16"].type):
            return None
        with np.errstate(over="ignore"):
            return np.array(float(value), NUMPY[parameter.dtype]).tobytes()
    signed = parameter.dtype.startswith("int")
    limit = 2 if parameter.dtype == "bool" else 2 ** (8 * parameter.size - signed)
    if not _is_integer(value) or not -limit * signed <= int(value) < limit:
        return None
    return int(value).to_bytes(parameter.size, "little", signed=signed)


def _argument(kernel: str, parameter: Parameter, value: Any) -> Argument:
    array = view_of(value)
    if parameter.pointer:
        if value is None:
            return bytes(8)
        if array and _fits_pointer(parameter, array):
            return array
        wanted = f"a NumPy, torch or CuPy array{f' of {parameter.dtype}' if parameter.dtype else ''}, or None"
    elif (raw := _scalar(parameter, value)) is not None:
        return raw
    elif parameter.dtype:
        wanted = f"a number that fits {parameter.dtype}"
    else:
        wanted = f"a struct of {counted(parameter.size, 'byte')}, as bytes or a NumPy record"
    found = f"an array of {array.dtype}" if array else brief(value)
    raise LaunchError(f"{kernel}: {parameter.name} must be {wanted}, but is {found}.")


def checked_launch(
    kernel: str, parameters: tuple[Parameter, ...], grid: Any, block: Any, values: Sequence[Any], shared_mem: Any
) -> Launch:
    grid, block = _dim3(kernel, "grid", grid, MAX_GRID), _dim3(kernel, "block", block, MAX_BLOCK)
    if math.prod(block) > MAX_THREADS:
        raise LaunchError(f"{kernel}: a block of {block} has {math.prod(block)} threads. Use at most {MAX_THREADS}.")
    if not _is_integer(shared_mem) or not 0 <= shared_mem <= MAX_SHARED_BYTES:
        raise LaunchError(f"{kernel}: shared_mem={brief(shared_mem)} must be bytes, from 0 to {MAX_SHARED_BYTES}.")
    if len(values) != len(parameters):
        listed = ", ".join(map(str, parameters))
        raise LaunchError(f"{kernel} takes {counted(len(parameters), 'argument')} ({listed}), but got {len(values)}.")
    arguments = tuple(_argument(kernel, parameter, value) for parameter, value in zip(parameters, values, strict=True))
    return Launch(grid, block, int(shared_mem), parameters, arguments)
