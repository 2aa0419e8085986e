"""The kinds of argument that ops.yaml names, and the check of each."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from harness.errors import InvalidCall, brief, one_of
from harness.ops import dtypes

REDUCTIONS = ("none", "sum", "mean")
BATCH_REDUCTIONS = (*REDUCTIONS, "batchmean")
MAX_RANK = 32


class TensorSpec(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f'Tensor({list(self.shape)},"{self.dtype}")'

    @classmethod
    def of(cls, array: Any) -> "TensorSpec":
        return cls(tuple(array.shape), dtypes.name_of(array.dtype))


class SpelledAxes(tuple[int, ...]):
    """Axes that a call in PyTorch's signature gave as a list or a tuple. A module gets them in that form."""

    kind: type = tuple

    @classmethod
    def of(cls, given: list[Any] | tuple[Any, ...]) -> "SpelledAxes":
        axes = cls(_axis("dim", axis) for axis in given)
        axes.kind = list if isinstance(given, list) else tuple
        return axes


def _tensor(name: str, value: Any) -> TensorSpec:
    if not isinstance(value, TensorSpec):
        raise InvalidCall(f'{name}={brief(value)} is not a tensor such as Tensor([4, 3],"float32").')
    if len(value.shape) > MAX_RANK:
        raise InvalidCall(f"{name} has {len(value.shape)} dimensions. Use at most {MAX_RANK}.")
    if value.shape and min(value.shape) < 0:
        raise InvalidCall(f"{name} has the shape {list(value.shape)}. Use sizes of 0 or more.")
    return value


def _integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise InvalidCall(f"{name}={brief(value)} is not a whole number. Use one such as 0 or -1.")
    if not -(2**63) <= value < 2**63:
        raise InvalidCall(f"{name} does not fit in 64 bits. Use a smaller number.")
    return int(value)


def _axis(name: str, value: Any) -> int:
    # A traced line keeps only the shape of an axis given as a tensor; the last axis is valid for any rank.
    if isinstance(value, TensorSpec) and value.size == 1 and value.dtype in dtypes.INDICES:
        return -1
    return _integer(name, value)


def _axes(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, TensorSpec) and value.dtype in dtypes.INDICES:  # as in _axis: the last ones
        if value.size > MAX_RANK:
            raise InvalidCall(f"{name}={value} names {value.size} axes. Use at most {MAX_RANK}.")
        return tuple(range(-value.size, 0))
    if isinstance(value, SpelledAxes):
        return value
    if isinstance(value, list | tuple):
        return tuple(_axis(name, axis) for axis in value)
    return (_axis(name, value),)


def _shape(name: str, value: Any) -> tuple[int, ...]:
    return tuple(_integer(name, size) for size in (value if isinstance(value, list | tuple) else [value]))


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not -1e308 < float(value) < 1e308:
        raise InvalidCall(f"{name}={brief(value)} is not a finite number. Use one such as 1e-5.")
    return float(value)


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InvalidCall(f"{name}={brief(value)} is not a flag. Use True or False.")
    return bool(value)


def _fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value < 0 or not value <= 1:
        raise InvalidCall(f"{name}={brief(value)} is not a number from 0 to 1. Use one such as 0.1.")
    return abs(float(value))


def _reduction(name: str, value: Any, known: tuple[str, ...] = REDUCTIONS) -> str:
    if not isinstance(value, str) or value not in known:
        raise InvalidCall(f"{name}={brief(value)} is not a reduction. Use {one_of(known)}.")
    return value


def _dtype(name: str, value: Any) -> str:
    spelling = dtypes.name_of(np.dtype(value)) if isinstance(value, np.dtype | type) else value
    if not isinstance(spelling, str) or dtypes.canonical(spelling) not in dtypes.FLOATS:
        raise InvalidCall(f"{name}={brief(value)} is not a floating dtype. Use {one_of(dtypes.FLOATS)}.")
    return dtypes.canonical(spelling)


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "tensor": _tensor,
    "integer": _integer,
    "axis": _axis,
    "axes": _axes,
    "shape": _shape,
    "flag": _flag,
    "number": _number,
    "number_or_none": lambda name, value: None if value is None else _number(name, value),
    "fraction": _fraction,
    "reduction": _reduction,
    "batch_reduction": lambda name, value: _reduction(name, value, BATCH_REDUCTIONS),
    "dtype": _dtype,
}
