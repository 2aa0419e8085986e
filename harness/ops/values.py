"""An exact value, and the size against which an error in it is measured.

An error is counted in epsilons of an element's scale. That is the larger of its own magnitude and, for a sum, the root
of its terms' squares. To this are added:

- What the steps in the accumulator's type lose: the size of an exponent, 1 for a logarithm near 0, a norm's mean, and
  in a gradient the sum that autograd sends to a row's maximum. In a half type these count only as float32 roundings.
- The dtype's smallest normal number, so that a subnormal result's error is counted in subnormal steps.

A probability in the gradient of log_softmax, a loss or logsumexp counts twice, because most kernels take it from a
stored logarithm.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from harness.ops.dtypes import HALVES, Array, epsilon

_FLOAT32_STEPS = 8  # roundings that a kernel of a half type may spend on its steps in float32


class Value(NamedTuple):
    """One output. `spread` and `slack` are numbers, or arrays that broadcast to its shape."""

    exact: Array
    # Of a sum: the root of its terms' squares, which is how far it moves if each term is rounded. The sum of their
    # magnitudes would grow so large in a long row that a whole missing term could hide below it.
    spread: Any = 0
    slack: Any = 0  # what steps in the accumulator's type lose, in its epsilons: the rounding of an exponent, say

    def scale(self, dtype: str) -> Array:
        """An error is counted in epsilons of this, for a result that is stored as `dtype`."""
        share = _FLOAT32_STEPS * epsilon("float32") / epsilon(dtype) if dtype in HALVES else 1
        return np.asarray(np.maximum(np.abs(self.exact), self.spread) + share * self.slack)

    def each(self, change: Callable[[Array], Any]) -> "Value":
        """With `change` applied to each part at the value's whole shape, as to reshape or scale them."""
        shape = np.shape(self.exact)
        return Value(*(np.asarray(change(np.broadcast_to(part, shape))) for part in self))

    def plus(self, other: "Value") -> "Value":
        """For two parts of one sum."""
        exact = np.asarray(self.exact + other.exact)
        return Value(exact, np.hypot(self.spread, other.spread), self.slack + other.slack)


class Piece(NamedTuple):
    """A part of one output's exact value."""

    name: str
    place: tuple[slice, ...]  # in that output
    value: Value


def total(terms: Array, axis: int) -> Value:
    """The sum along an axis, which stays with a size of 1."""
    return Value(terms.sum(axis, keepdims=True), np.sqrt(np.square(terms).sum(axis, keepdims=True)))


def root_of_squares(*terms: Any) -> Array:
    """As np.hypot, for any number of terms and several times as quick."""
    return np.asarray(np.sqrt(sum(map(np.square, terms[1:]), np.square(terms[0]))))


def times(factor: Any, value: Any) -> Array:
    """A zero factor wins over infinity: a masked class with no target costs nothing."""
    product = np.asarray(factor * value)
    return np.where(factor == 0, 0, product) if np.isnan(product).any() else product
