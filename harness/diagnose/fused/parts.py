"""What an operation around a matrix product tells the experiments of this package."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from harness.arithmetic.rounding import HALVES, NARROWER, rounded
from harness.arithmetic.tensor_cores import TF32, as_tf32
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import Array, convert
from harness.ops.manner import UPSTREAM
from harness.ops.products import ProductCall

_Call = TypeVar("_Call", bound=ProductCall)


@dataclass(frozen=True, eq=False)
class Point:
    """A point at which a kernel may round an intermediate. Its value is a dtype, or None where nothing rounds."""

    stage: str
    subject: str
    is_forward: bool = False

    def values(self, call: Any) -> list[Any]:
        return [None, *narrower(call.dtype)]

    def deed(self, value: Any) -> str:
        return f"rounds {self.subject} to {value}" if value else f"does not round {self.subject} to a narrower type"


Roundings: TypeAlias = Mapping[Point, Any]


def narrower(dtype: str) -> tuple[str, ...]:
    return (dtype,) if dtype in HALVES else NARROWER[dtype]


def stored(values: Any, dtype: str | None) -> Array:
    """float64 values after a trip through a dtype, or through one of the ways to tf32."""
    array = np.asarray(values, np.float64)
    for how in TF32.keys() & {dtype}:
        return as_tf32(array, how).astype(np.float64)
    return rounded(array, dtype) if dtype else array


class _Operands(Point):
    def values(self, call: Any) -> list[Any]:
        tf32 = ["cut", "nearest_even"] if call.dtype == "float32" else []
        return [None] if call.dtype in HALVES else [None, *narrower(call.dtype), *tf32]

    def deed(self, value: Any) -> str:
        return f"multiplies operands that are {TF32[value]}" if value in TF32 else super().deed(value)


OPERANDS = _Operands("Matrix products", "their operands", is_forward=True)


def times(a: Array, b: Array, roundings: Roundings) -> Array:
    return np.asarray(stored(a, roundings.get(OPERANDS)) @ stored(b, roundings.get(OPERANDS)))


class Shaping(NamedTuple):
    """What some kernels do to their logits or scores, and PyTorch does not: cap * tanh(factor * z / cap)."""

    factor: float = 1.0
    cap: float = 0.0  # none

    def of(self, z: Array) -> tuple[Array, Any]:
        """The new values, and their slope."""
        if not self.cap:
            return z if self.factor == 1 else z * self.factor, self.factor
        tanh = np.tanh(z * (self.factor / self.cap))
        return tanh * self.cap, (1 - tanh**2) * self.factor


class InnerSum(NamedTuple):
    """A sum inside a kernel, whose terms an experiment can set and whose result it can see."""

    stage: str
    noun: str  # for its terms
    outputs: tuple[str, ...]  # that it moves
    call: Call
    shape: tuple[int, int]  # the sums that one call asks for, and the terms of each
    inputs: Callable[[Array, float], Inputs]  # from terms of that shape, and the size of a small one
    read: Callable[[Outputs], Array]  # a number for each, which grows or falls with it
    lacks_last: bool = False  # the kernel's own last term is needed to steer it


def filled(call: Call, **arrays: Any) -> Inputs:
    """The call's inputs from arrays that broadcast to them, by role. The others are 0, and the upstream gradient 1."""

    def whole(name: str) -> Array:
        shape, dtype = call.spec(name)
        return np.array(
            np.broadcast_to(convert(np.asarray(arrays.get(name, name == UPSTREAM)), dtype), shape), order="C"
        )

    return Inputs(tensors={role: whole(role) for role in call.tensors}, upstream=whole(UPSTREAM))


def one_hot(size: int, place: int) -> Array:
    return np.asarray(np.arange(size) == place % size, np.float32)


class Stage(NamedTuple):
    """The softmax or the loss inside a kernel, as a call of its own."""

    call: Call
    enclosing: Callable[[Call, Inputs], tuple[Call, Inputs]]  # for any call of that operation. Raises InvalidCall
    how: str  # the way in which it is laid bare


class Parts(ABC, Generic[_Call]):
    POINTS: tuple[Point, ...]  # in the order of the arithmetic
    SHAPED = ""  # the intermediate that a temperature or a soft cap would change

    def __init__(self, call: _Call) -> None:
        self.call = call

    @abstractmethod
    def run(self, inputs: Inputs, roundings: Roundings, shaping: Shaping) -> Outputs:
        """At least the outputs and the usual gradients, in any shape: exact, but for `roundings`."""

    @abstractmethod
    def small(self) -> _Call:
        """The same call at a size for which `run` is quick, and that has enough results to tell roundings apart."""

    @abstractmethod
    def sums(self) -> Iterator[InnerSum]: ...

    def starts(self) -> Iterator[Roundings]:
        """Usual sets of roundings, from which to search."""
        yield {}

    def stage(self) -> Stage | None:
        return None
