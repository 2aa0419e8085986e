"""The orders of well-known libraries, which kernels written with their operators inherit."""

from dataclasses import dataclass

import numpy as np

from harness.arithmetic.orders import (
    Chain,
    Compensated,
    Halve,
    Lanes,
    Leftover,
    Order,
    Pairs,
    Place,
    Tiles,
    chain,
    in_runs,
    padded,
)
from harness.arithmetic.rounding import Array

_LEAF = 1024  # vectors that Eigen adds without splitting them


def _cascade(terms: Array) -> Array:
    """Tiles of 16, then runs of 16 of those, on four levels."""
    size = 1 << max(4, max(terms.shape[-1] - 1, 0).bit_length() // 4)
    total = np.zeros(terms.shape[:-1], terms.dtype)
    for _ in range(3):
        if terms.shape[-1] < size:
            break
        whole, rest = in_runs(terms, size)
        total, terms = total + chain(rest), chain(whole)
    return total + chain(terms)


def _four_cascades(terms: Array) -> Array:
    whole, rest = in_runs(terms, 4)
    sums = _cascade(whole.swapaxes(-1, -2))
    return chain(np.concatenate([sums[..., :1], rest, sums[..., 1:]], -1))


@dataclass(frozen=True)
class TorchSum(Order):
    """torch.sum on a CPU. It keeps to 256-bit registers under AVX-512 too."""

    lanes: int
    halves: bool = False  # a load holds two registers of terms, and adds them at once
    side_by_side: bool = True  # columns are summed in blocks, as they are when no other axis is reduced

    words = "in torch.sum's order"

    def add(self, terms: Array, place: Place) -> Array:
        loaded = self.lanes * (1 + self.halves)
        if place.inner > 1 and self.side_by_side:
            leftover = place.in_leftover_column(4 * self.lanes if place.inner >= loaded else 4)
            return np.where(leftover.reshape(-1, *[1] * (terms.ndim - 2)), _four_cascades(terms), _cascade(terms))
        if place.inner > 1 or terms.shape[-1] < loaded:
            return _four_cascades(terms)
        whole, rest = in_runs(terms, loaded)
        if self.halves:
            whole = whole[..., : self.lanes] + whole[..., self.lanes :]
        return chain(np.concatenate([rest, _four_cascades(whole.swapaxes(-1, -2))], -1))


@dataclass(frozen=True)
class TorchDot(Order):
    """The sums along a row in the backward pass of PyTorch's layer_norm on a CPU."""

    lanes: int
    halves: bool = False
    mixed: bool = False  # half terms beside float32 parameters

    words = "in the vector lanes of PyTorch's layer_norm"

    def as_lanes(self, count: int) -> Order:
        if count < self.lanes + self.halves:
            return Chain()
        if not self.halves:
            return Lanes(self.lanes, Halve() if self.lanes == 8 else Chain(), fused="leftover")
        if count < 2 * self.lanes:
            return Lanes(self.lanes, Halve() if self.mixed else Chain(), fused="all")
        return Lanes(2 * self.lanes, fused="all")

    def add(self, terms: Array, place: Place) -> Array:
        return self.as_lanes(terms.shape[-1]).add(terms, place)

    def dot(self, a: Array, b: Array, place: Place) -> Array:
        return self.as_lanes(a.shape[-1]).dot(a, b, place)


@dataclass(frozen=True)
class LastVector(Order):
    """The leftover terms come from a masked load of the row's last whole vector, as in Paddle's layer_norm."""

    lanes: int
    across: Order

    @property
    def words(self) -> str:
        return f"in {self.lanes} lanes, with the leftover terms in the last lanes"

    def add(self, terms: Array, place: Place) -> Array:
        if terms.shape[-1] < self.lanes:
            return chain(terms)
        whole, rest = in_runs(terms, self.lanes)
        return self.across.add(chain(whole.swapaxes(-1, -2)) + padded(rest, self.lanes - rest.shape[-1], 0), place)


@dataclass(frozen=True)
class NllCascade(Order):
    """The total of PyTorch's nll_loss on a CPU. A skipped sample skips its carry too."""

    words = "in nll_loss's order, which carries partial sums every 16 samples"

    def add(self, terms: Array, place: Place) -> Array:
        levels = [np.zeros(terms.shape[:-1], terms.dtype)] * 8
        for last in range(0, terms.shape[-1] + 15, 16):
            run = terms[..., max(last - 15, 0) : last + 1]
            levels[0] = chain(np.concatenate([levels[0][..., None], run], -1))
            if last >= terms.shape[-1]:
                break
            carries = np.True_ if place.kept is None else place.kept[:, last]
            for level in range(7):
                if last >> 4 * level & 15:
                    break
                levels[level + 1] = np.where(carries, levels[level + 1] + levels[level], levels[level + 1])
                levels[level] = np.where(carries, np.zeros_like(levels[level]), levels[level])
        return chain(np.stack(levels, -1))


@dataclass(frozen=True)
class NumpySum(Order):
    """numpy.sum along a contiguous axis."""

    words = "in numpy.sum's order"

    def add(self, terms: Array, place: Place) -> Array:
        if terms.dtype in (np.float32, np.float64):
            return np.asarray(np.ascontiguousarray(terms).sum(-1))
        if terms.shape[-1] <= 128:
            return Leftover(8, Lanes(8, Pairs())).add(terms, place)
        half = terms.shape[-1] // 16 * 8
        return np.asarray(self.add(terms[..., :half], place) + self.add(terms[..., half:], place))


@dataclass(frozen=True)
class EigenSum(Order):
    """Eigen's sum along a tensor's last axis, as in TensorFlow. The sizes are those of its TensorReduction.h."""

    lanes: int

    words = "in Eigen's order"

    def _leaf(self, terms: Array, place: Place) -> Array:
        vectors, rest = in_runs(terms, self.lanes)
        if not vectors.size:
            return chain(rest)
        fours, others = in_runs(vectors.swapaxes(-1, -2), 4)
        sums = np.concatenate([chain(fours.swapaxes(-1, -2)), others], -1) if fours.size else others
        return np.asarray(Halve().add(chain(sums), place) + chain(rest))

    def _by_halves(self, terms: Array, start: int, place: Place) -> Array:
        """It cuts at a multiple of the lanes in the whole tensor, in which the terms begin at `start`."""
        count = terms.shape[-1]
        if count <= _LEAF * self.lanes:
            return self._leaf(terms, place)
        cut = (count + 1) // 2 + -(start + (count + 1) // 2) % self.lanes
        return np.asarray(self._by_halves(terms[..., :cut], start, place) + self._by_halves(terms[..., cut:], 0, place))

    def add(self, terms: Array, place: Place) -> Array:
        if terms.shape[-1] <= _LEAF * self.lanes:
            return self._leaf(terms, place)
        starts = (place.rows * terms.shape[-1] % self.lanes).tolist()
        return np.concatenate(
            [self._by_halves(row[None], start, place) for row, start in zip(terms, starts, strict=True)]
        )


@dataclass(frozen=True)
class CascadeOfFours(Order):
    """One lane of XLA's sums on a CPU, as read from jaxlib 0.10."""

    words = "four at a time on three levels, then with Kahan's compensation"

    def add(self, terms: Array, place: Place) -> Array:
        if terms.shape[-1] <= 64:
            return Tiles(4, Chain(), Tiles(4)).add(terms, place)
        sums = padded(terms, 0, 64 - terms.shape[-1] % 64)  # it always ends with a partial run, even an empty one
        for _ in range(3):
            sums = chain(in_runs(sums, 4)[0])
        return Compensated().add(sums, place)
