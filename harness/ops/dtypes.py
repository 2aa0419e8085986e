"""Element types, their spellings and their accumulators."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

FLOATS = ("float16", "bfloat16", "float32", "float64")
HALVES = ("float16", "bfloat16")
INDICES = ("int32", "int64")
LABELS = (*INDICES, "uint8")


class _NumpyDtypes(dict[str, np.dtype[Any]]):
    """Loads ml_dtypes when bfloat16 is first needed: that import takes most of a second."""

    def __missing__(self, name: str) -> np.dtype[Any]:
        if name != "bfloat16":
            raise KeyError(name)
        import ml_dtypes

        self[name] = np.dtype(ml_dtypes.bfloat16)
        _NAMES[self[name]] = name
        return self[name]


NUMPY = _NumpyDtypes({name: np.dtype(name) for name in (*FLOATS, *LABELS, "bool") if name != "bfloat16"})
_NAMES = {dtype: name for name, dtype in NUMPY.items()}
# Bits of the stored significand, and the largest exponent.
_FORMATS = {"float16": (10, 15), "bfloat16": (7, 127), "float32": (23, 127), "float64": (52, 1023)}
_SPELLINGS = {
    "fp16": "float16",
    "f16": "float16",
    "half": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "f32": "float32",
    "float": "float32",
    "fp64": "float64",
    "f64": "float64",
    "double": "float64",
    "long": "int64",
}


def canonical(spelling: str) -> str:
    """`fp32`, `Float32` and `torch.float32` are all `float32`. Unknown names come back lower-cased."""
    name = spelling.strip().lower().rpartition(".")[2]
    return _SPELLINGS.get(name, name)


def name_of(dtype: np.dtype[Any]) -> str:
    """The dtype's name; NumPy's own `name` is slow, and hides a foreign byte order."""
    return _NAMES.get(dtype) or str(dtype)


def accumulator(dtype: str) -> str:
    """The type in which PyTorch and our kernels compute on values stored as `dtype`."""
    return "float64" if dtype == "float64" else "float32"


def itemsize(dtype: str) -> int:
    return 2 if dtype in HALVES else NUMPY[dtype].itemsize


def epsilon(dtype: str) -> float:
    """The gap between 1 and the next number."""
    return 2.0 ** -_FORMATS[dtype][0]


def smallest_normal(dtype: str) -> float:
    return 2.0 ** (1 - _FORMATS[dtype][1])


def largest(dtype: str) -> float:
    return (2 - epsilon(dtype)) * 2.0 ** _FORMATS[dtype][1]


def convert(values: Array, dtype: str) -> Array:
    """Round to `dtype` as PyTorch does: the half types are reached by way of float32."""
    if values.dtype == NUMPY[dtype]:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype in HALVES:
            values = values.astype(np.float32, copy=False)
        return values.astype(NUMPY[dtype])


def widen(values: Array) -> Array:
    """Half values as float32, which NumPy can compute on; other values as they are."""
    return values.astype(np.float32) if values.dtype.itemsize == 2 else values
