"""The order of an NVIDIA tensor core with a float32 accumulator: one step adds several exact products at once.

The rule and its constants are from Khattak and Mikaitis (north-numerical-computing/MATLAB-tensor-core), Hawkeye
(badasherez/gpu-simulator) and microsoft/MMA-Sim. The recorded steps that test it hold no zero, infinity, subnormal
result or chain of steps.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from harness.arithmetic.orders import Order, Place
from harness.arithmetic.rounding import Array

Tf32: TypeAlias = Literal["cut", "nearest_even", "nearest_away"]


class Core(NamedTuple):
    products: int  # of halves, in one step. A step takes half as many of tf32
    fraction_bits: int  # that each term keeps below the step's largest exponent
    least_exponent: int


CORES = {"Ampere": Core(8, 24, -132), "Hopper": Core(16, 25, -133)}  # Ada's is Ampere's, and Blackwell's is Hopper's
TF32: dict[Tf32, str] = {
    "cut": "cut to tf32",
    "nearest_even": "rounded to tf32",
    "nearest_away": "rounded to tf32 with ties away from zero",
}
_NO_EXPONENT = -4096  # of a zero, which plays no part in the alignment


def as_tf32(values: Array, how: Tf32) -> Array:
    """float32 values without their low 13 bits."""
    bits = values.astype(np.float32).view(np.uint32)
    added = 0xFFF + (bits >> 13 & 1) if how == "nearest_even" else 0x1000 if how == "nearest_away" else 0
    return np.where(np.isfinite(values), ((bits + added) & np.uint32(0xFFFFE000)).view(np.float32), values)


def _exponents(values: Array, least: int) -> Array:
    return np.where(values == 0, _NO_EXPONENT, np.maximum(np.frexp(values)[1] - 1, least))


def _toward_zero(sums: Array) -> Array:
    nearest = sums.astype(np.float32)
    is_beyond = (np.abs(nearest) > np.abs(sums)) & (np.abs(sums) < 2.0**128)
    return np.where(is_beyond, np.nextafter(nearest, np.float32(0)), nearest)


def step(core: Core, a: Array, b: Array, total: Array, least: int) -> Array:
    """total + sum(a * b) along the first axis. `least` is the exponent of a subnormal operand."""
    largest = (_exponents(a, least) + _exponents(b, least)).max(0)
    exponent = np.maximum(np.maximum(largest, _exponents(total, -126)), core.least_exponent)
    units = np.ldexp(1.0, core.fraction_bits - exponent)
    whole = np.trunc(np.multiply(a, b, dtype=np.float64) * units).sum(0) + np.trunc(total * units)
    return _toward_zero(whole / units)


@dataclass(frozen=True)
class TensorCores(Order):
    """One chain of steps along the sum."""

    card: str  # a key of CORES
    operands: str  # float16, bfloat16, or for float32 a key of TF32

    @property
    def _size(self) -> int:
        return CORES[self.card].products // (2 if self.is_tf32 else 1)

    @property
    def is_tf32(self) -> bool:
        return self.operands in TF32

    @property
    def words(self) -> str:
        narrowed = "".join(f", of operands {words}" for how, words in TF32.items() if how == self.operands)
        return f"as {self.card}'s tensor cores do, {self._size} products in a step{narrowed}"

    def _chain(self, a: Array, b: Array, total: Array) -> Array:
        """Along the first axis."""
        for how in TF32.keys() & {self.operands}:
            a, b = as_tf32(a, how), as_tf32(b, how)
        for start in range(0, len(a), self._size):
            run = slice(start, start + self._size)
            total = step(CORES[self.card], a[run], b[run], total, -14 if self.operands == "float16" else -126)
        return total

    def add(self, terms: Array, place: Place) -> Array:
        return self.dot(terms, np.ones_like(terms), place)

    def dot(self, a: Array, b: Array, place: Place) -> Array:
        return self._chain(np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0), np.zeros(a.shape[:-1], np.float32))

    def product(self, a: Array, b: Array, start: Array | None) -> Array:
        total = np.broadcast_to(np.float32(0) if start is None else start, (len(a), b.shape[1]))
        return self._chain(a.T[:, :, None], b[:, None, :], total)
