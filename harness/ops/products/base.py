"""What the operations around a matrix product share."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np

from harness.errors import InvalidCall
from harness.ops.arguments import TensorSpec
from harness.ops.call import Call
from harness.ops.dtypes import Array, widen
from harness.ops.inputs import Inputs
from harness.ops.values import Piece, Value

TILE_ELEMENTS = 1 << 20  # of the intermediate that the exact value holds at a time


def tiles(count: int, across: int) -> list[slice]:
    """Cuts an axis so that a tile, with `across` elements for each place, is small. There is always one."""
    step = max(TILE_ELEMENTS // max(across, 1), 1)
    return [slice(start, min(start + step, count)) for start in range(0, max(count, 1), step)]


def in_type(array: Array, work: type) -> Array:
    return widen(array).astype(work)


def spread_of(a: Array, b: Array) -> Array:
    """The root of the squares of each element's terms in a @ b. Only float64 has a quick product."""
    return np.asarray(np.sqrt(np.square(a, dtype=np.float64) @ np.square(b, dtype=np.float64)))


def product(a: Array, b: Array, sizes: Array | None = None) -> Value:
    """`sizes` are those against which the errors of a's elements are measured, if a is itself a result."""
    return Value(a @ b, spread_of(a if sizes is None else sizes, b))


def check_alike(name: str, tensor: TensorSpec | None, x: TensorSpec) -> None:
    if tensor and tensor.dtype != x.dtype:
        raise InvalidCall(f"{name} is {tensor.dtype} beside {x.dtype} input. Use one dtype for both.")


@dataclass(frozen=True)
class ProductCall(Call):
    """Its intermediates and gradients can be far larger than its input, so it cuts its own pieces."""

    HAS_PRODUCTS = True

    @abstractmethod
    def pieces(self, inputs: Inputs, work: type) -> Iterator[Piece]: ...

    @property
    def wanted(self) -> tuple[str, ...]:
        return *self.outputs, *self.gradients

    def whole(self, name: str, value: Value) -> Piece:
        return Piece(name, (), value.each(methodcaller("reshape", self.spec(name).shape)))

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        found = {name: Value(*(np.zeros(self.spec(name).shape, work) for _ in Value._fields)) for name in self.wanted}
        for name, place, value in self.pieces(inputs, work):
            for whole, part in zip(found[name], value, strict=True):
                whole[place] = part
        return found

    def instability(self, cuda: bool) -> str:
        return "" if cuda else "processor"
