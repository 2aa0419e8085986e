"""Matrix products in any order of summation, and the orders that only a whole product can have."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arithmetic.orders import Chain, Lanes, Order, Place
from harness.arithmetic.program import Axes, Step
from harness.arithmetic.rounding import Array, fused_chain

FUSED_CHAIN = Lanes(1, fused="all")
_BLOCK_TERMS = 1 << 21  # spread out at a time


def _by_dots(order: Order, a: Array, b: Array, start: Array | None) -> Array:
    shape = (len(a), b.shape[1], a.shape[1])
    left, right = np.broadcast_to(a[:, None, :], shape), np.broadcast_to(b.T, shape)
    if order == FUSED_CHAIN:
        return fused_chain(left, right, np.broadcast_to(a.dtype.type(0) if start is None else start, shape[:2]))
    if start is not None and order == Chain():
        return order.add(np.dstack([np.broadcast_to(start, shape[:2]), left * right]), Place(np.arange(len(a))))
    if start is not None:  # it has several running sums, so no one start. NaN matches nothing
        return np.full(shape[:2], np.nan, a.dtype)
    left, right = left.reshape(-1, shape[2]), right.reshape(-1, shape[2])
    return order.dot(left, right, Place(np.zeros(len(left), int))).reshape(shape[:2])


def multiply(order: Order, a: Array, b: Array, start: Array | None = None) -> Array:
    """a @ b, with each sum begun from its column's `start`. An order may have a `product` of its own."""
    if own := getattr(order, "product", None):
        return np.asarray(own(a, b, start))
    rows = max(_BLOCK_TERMS // b.size, 1)
    return np.concatenate([_by_dots(order, a[row : row + rows], b, start) for row in range(0, len(a), rows)])


def run_product(step: Step, operands: list[Array], axes: Axes) -> Array:
    """Op.PRODUCT, on the interpreter's arrays over three axes."""
    rows, columns, along = (axes.index(axis) for axis in (*step.axes, *step.along))
    results = []
    for a, b, *start in zip(*operands, strict=True):
        left, right = a.transpose(rows, along, columns)[..., 0], b.transpose(along, columns, rows)[..., 0]
        results.append(multiply(step.details[0], left, right, start[0].reshape(-1) if start else None))
    return np.expand_dims(np.stack(results), 1 + along)


class _OfWholeMatrices:
    def add(self, terms: Array, place: Place) -> Array:
        raise TypeError("this is the order of a whole matrix product, and not of one sum")


@dataclass(frozen=True)
class TorchProduct(_OfWholeMatrices, Order):
    """PyTorch's own on this CPU, which is closed source or generated. It chooses by shape and by strides."""

    dtype: str  # in which it takes its operands and gives its result

    @property
    def words(self) -> str:
        return f"as PyTorch's {self.dtype} matrix product does on this processor"

    def product(self, a: Array, b: Array, start: Array | None) -> Array:
        import torch

        def tensor(array: Array) -> Any:
            return torch.tensor(array).to(getattr(torch, self.dtype))

        result = tensor(a) @ tensor(b) if start is None else torch.addmm(tensor(start), tensor(a), tensor(b))
        return np.asarray(result.double().numpy(), a.dtype)


@dataclass(frozen=True)
class SplitK(_OfWholeMatrices, Order):
    size: int
    within: Order

    @property
    def words(self) -> str:
        return f"in parts of {self.size:,} (split k), each {self.within.inner_words}, then the parts first to last"

    def product(self, a: Array, b: Array, start: Array | None) -> Array:
        total = multiply(self.within, a[:, : self.size], b[: self.size], start)
        for first in range(self.size, len(b), self.size):
            total = total + multiply(self.within, a[:, first : first + self.size], b[first : first + self.size])
        return total
