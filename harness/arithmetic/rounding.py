"""Number formats, and the two operations that NumPy lacks: rounding in place of a cast, and a fused multiply-add."""

import ctypes
import ctypes.util
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

HALVES = ("float16", "bfloat16")
NARROWER = {"float32": HALVES, "float64": (*HALVES, "float32")}
_MEASURED = 1 << 13  # the most differences whose size `misfit` measures
DIGITS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53, "longdouble": 64}


@cache
def numpy_type(dtype: str) -> np.dtype[Any]:
    if dtype != "bfloat16":
        return np.dtype(dtype)
    import ml_dtypes  # takes most of a second

    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def working_type(dtype: str) -> str:
    """The type in which values stored as `dtype` are held and computed."""
    return "float32" if dtype in HALVES else dtype


def epsilon(dtype: str) -> float:
    return 2.0 ** (1 - DIGITS[dtype])


def cast(values: Array, dtype: str) -> Array:
    """The half types are reached by way of float32, as in PyTorch."""
    return values.astype(working_type(dtype), copy=False).astype(numpy_type(dtype), copy=False)


def rounded(values: Array, dtype: str) -> Array:
    """The values after a trip through `dtype`."""
    if dtype == "float16" and values.size > 512:  # NumPy takes twenty times as long
        return through_torch(lambda x: x.float().half().to(x.dtype), values)
    return cast(values, dtype).astype(values.dtype, copy=False)


def flushed(values: Array) -> Array:
    return np.where(np.abs(values) < np.finfo(values.dtype).smallest_normal, 0, values)


def _packed(array: Array) -> Array:
    is_packed = array.flags.carray and min(array.strides, default=0) >= 0  # NumPy ignores an axis of length 1
    return array if is_packed else np.array(array, order="C")


def through_torch(function: Callable[..., Any], *arrays: Array) -> Array:
    import torch

    result: Array = function(*map(torch.from_numpy, map(_packed, arrays))).numpy()
    return result


def fma_by_libm(a: Array, b: Array, c: Array) -> Array:
    number = ctypes.c_float if a.dtype == np.float32 else ctypes.c_double
    function = getattr(_libm(), "fmaf" if a.dtype == np.float32 else "fma")
    function.restype, function.argtypes = number, [number] * 3
    return np.asarray(np.frompyfunc(function, 3, 1)(a, b, c), a.dtype)


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("m"))


def _fma_by_torch(a: Array, b: Array, c: Array) -> Array:
    return through_torch(lambda a, b, c: c.addcmul(a, b), a, b, c)


@cache
def _torch_fuses(dtype: np.dtype[Any]) -> bool:
    """addcmul is a hundred times faster than libm through ctypes, but fuses only where its compiler chose to."""
    a, b = (1 + np.random.default_rng(0).random((2, 3, 67))).astype(dtype)
    factors = (b, b[:, :1], b[:1, :1])  # each kind of broadcast has a loop of its own
    return all(_fma_by_torch(a, f, -a * f).all() and _fma_by_torch(f, a, -a * f).all() for f in factors)


def fma(a: Array | float, b: Array | float, c: Array | float) -> Array:
    """a * b + c, rounded once."""
    dtype = np.result_type(a, b, c)
    operands = (np.asarray(value, dtype) for value in (a, b, c))
    return (_fma_by_torch if _torch_fuses(dtype) else fma_by_libm)(*operands)


def fused_chain(a: Array, b: Array, total: Array, stored: str | None = None) -> Array:
    """Adds each product along the last axis onto `total` by an fma, and rounds the result to `stored`."""
    if a.dtype != np.float32:
        for step in range(a.shape[-1]):
            total = fma(a[..., step], b[..., step], total)
            total = rounded(total, stored) if stored else total
        return total
    # Ten times as fast. float64 holds each product, and rounding twice is wrong once in 2^29 steps.
    for product in np.multiply(np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0), dtype=np.float64, order="C"):
        total = (total + product).astype(np.float32)
        total = rounded(total, stored) if stored else total
    return total


def are_equal(actual: Array, expected: Array) -> bool:
    differing = np.count_nonzero(actual != expected)
    return not differing or bool(differing == np.count_nonzero(np.isnan(actual) & np.isnan(expected)))


def misfit(actual: Array, expected: Array, dtype: str) -> float:
    """Zero for equal values. Otherwise about the share that differs, and more where they differ by many ULP."""
    differing = actual != expected
    if not len(places := np.flatnonzero(differing)):
        return 0.0
    if actual.shape != expected.shape:
        actual, expected = np.broadcast_arrays(actual, expected)
    a, b = actual.reshape(-1), expected.reshape(-1)
    if np.count_nonzero(np.isnan(b)):
        places = places[~(np.isnan(a[places]) & np.isnan(b[places]))]
    measured = places[:: len(places) // _MEASURED + 1]
    a, b = a[measured], b[measured]
    ulps = np.fmin(np.abs(a - b) / np.maximum(np.abs(a), np.abs(b)) / epsilon(dtype), 2.0**80)
    return float((1 + np.log2(1 + ulps) / 4).sum() / len(ulps)) * len(places) / differing.size if len(places) else 0.0
