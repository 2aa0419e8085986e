"""Welford's update, which finds a row's mean and its sum of squared deviations in one pass."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from harness.arithmetic.orders import Chain, Halve, Lanes, Order, Pairs, Place, Tiles, in_runs, padded
from harness.arithmetic.rounding import Array, fma

_CHUNK = 16  # vectors that PyTorch's update takes before a merge
_MOST_STEPS = 512  # of one lane, in a Python loop


class _Moments(NamedTuple):
    count: int  # type: ignore[assignment]
    mean: Array
    squares: Array

    def part(self, index: tuple[slice | int, ...]) -> "_Moments":
        return _Moments(self.count, self.mean[index], self.squares[index])


def _one_by_one(x: Array, fused: bool) -> _Moments:
    mean = squares = np.zeros(len(x), x.dtype)
    for count, value in enumerate(x.T, 1):
        gap = value - mean
        mean = mean + gap / count
        squares = fma(gap, value - mean, squares) if fused else squares + gap * (value - mean)
    return _Moments(x.shape[1], mean, squares)


def _share(part: int, whole: int, like: Array) -> Array:
    return np.asarray(np.asarray(part, like.dtype) / np.asarray(whole, like.dtype))


def _of_chunks(vectors: Array) -> _Moments:
    """Of (..., steps, positions)."""
    mean, squares = vectors[..., 0, :], vectors[..., 0, :] * 0
    for step in range(1, vectors.shape[-2]):
        gap = vectors[..., step, :] - mean
        mean = fma(_share(1, step + 1, gap), gap, mean)
        squares = fma(gap, vectors[..., step, :] - mean, squares)
    return _Moments(vectors.shape[-2], mean, squares)


def _merged(a: _Moments | None, b: _Moments | None) -> _Moments | None:
    if a is None or b is None:
        return a or b
    gap = b.mean - a.mean
    step = _share(b.count, a.count + b.count, gap) * gap
    return _Moments(a.count + b.count, a.mean + step, fma(gap * a.count, step, a.squares + b.squares))


def _of_lanes(vectors: Array, lanes: int) -> _Moments | None:
    """Of (rows, vectors, positions). Chunks merge like the carries of a binary counter."""
    rows, count, positions = vectors.shape
    whole = count // _CHUNK
    chunks = []
    if whole:
        every = _of_chunks(vectors[:, : whole * _CHUNK].reshape(rows, whole, _CHUNK, positions))
        chunks = [every.part(np.s_[:, chunk]) for chunk in range(whole)]
    if count % _CHUNK:
        chunks.append(_of_chunks(vectors[:, whole * _CHUNK :]))
    levels: list[_Moments | None] = [None] * max(1, (len(chunks) - 1).bit_length())
    for done, chunk in enumerate(chunks, 1):
        for first in range(0, positions, lanes):
            levels[0] = _merged(levels[0], chunk.part(np.s_[:, first : first + lanes]))
        for level in range(1, len(levels)):
            if done % (1 << level):
                break
            levels[level], levels[level - 1] = _merged(levels[level], levels[level - 1]), None
    for higher in levels[1:]:
        levels[0] = _merged(levels[0], higher)
    return levels[0]


@dataclass(frozen=True)
class Welford:
    """Maps each row to (mean, sum of squared deviations). With `lanes` it is PyTorch's on a CPU."""

    fused: bool  # in the scalar update
    lanes: int = 0
    vector: int = 0  # stored elements in one register

    @property
    def words(self) -> str:
        return f"in {self.lanes} lanes, merged every {_CHUNK} steps" if self.lanes else "first to last"

    def __call__(self, x: Array, place: Place) -> Array:
        vectors, rest = in_runs(x, self.vector) if self.lanes else (None, x)
        count, mean, squares = _one_by_one(rest, self.fused)
        if vectors is not None and (lanes := _of_lanes(vectors, self.lanes)):
            for lane in range(self.lanes):
                share, gap = _share(lanes.count, count + lanes.count, x), lanes.mean[:, lane] - mean
                mean = fma(share, gap, mean)
                squares = squares + fma(gap * gap * share, float(count), lanes.squares[:, lane])
                count += lanes.count
        return np.stack([mean, squares], -1)


@dataclass(frozen=True)
class WelfordInLanes:
    """As GPU kernels have it: each lane updates its own moments, and those merge where `order` would add."""

    order: Order
    by_reciprocal: bool  # the mean moves by gap * (1 / count), and not by gap / count
    weighted: bool  # a merged mean is a weighted sum of the two, and not a step from one towards the other
    fused: bool

    @property
    def words(self) -> str:
        return self.order.words

    def _plus_product(self, a: Array, b: Array, c: Array) -> Array:
        return fma(b, c, a) if self.fused else np.asarray(a + b * c)

    def _of_each_lane(self, lanes: Lanes, x: Array) -> list[Array]:
        values = lanes.each_lanes_terms(x)
        present = lanes.each_lanes_terms(np.ones((1, x.shape[1]), x.dtype))
        count, (mean, squares) = np.zeros(present.shape[:-1], x.dtype), np.zeros((2, *values.shape[:-1]), x.dtype)
        for value, is_present in zip(np.moveaxis(values, -1, 0), np.moveaxis(present, -1, 0), strict=True):
            count, gap = count + is_present, (value - mean) * is_present
            n = np.maximum(count, 1)
            mean = self._plus_product(mean, gap, 1 / n) if self.by_reciprocal else mean + gap / n
            squares = self._plus_product(squares, gap, value - mean)
        return [count, mean, squares]

    def _merged(self, a: list[Array], b: list[Array]) -> list[Array]:
        count, gap = a[0] + b[0], b[1] - a[1]
        n = np.maximum(count, 1)
        if not self.weighted:
            share = b[0] / n
            mean, squares = (
                self._plus_product(a[1], gap, share),
                a[2] + self._plus_product(b[2], gap * gap * a[0], share),
            )
            return [count, mean, squares]
        # The lane that receives is `a`. PyTorch's and Apex's kernels weigh the gap by the count of the other.
        shares = [each * (1 / n) if self.by_reciprocal else each / n for each in (a[0], b[0])]
        mean = self._plus_product(shares[0] * a[1], shares[1], b[1])
        return [count, mean, self._plus_product(a[2] + b[2], gap * gap * b[0], shares[0])]

    def _joined(self, join: Order, moments: list[Array]) -> list[Array] | None:
        """Of the lanes along the last axis. None for a tree that no kernel merges in."""
        lanes = moments[0].shape[-1]
        if isinstance(join, Tiles):
            within = self._joined(
                join.within, [in_runs(padded(m, 0, -lanes % join.size), join.size)[0] for m in moments]
            )
            return within and self._joined(join.across, within)
        if join == Chain():
            return reduce(self._merged, ([m[..., lane] for m in moments] for lane in range(lanes)))
        if join not in (Halve(), Pairs()):
            return None
        moments = [padded(m, 0, (1 << (lanes - 1).bit_length()) - lanes) for m in moments]
        while half := moments[0].shape[-1] // 2:
            a, b = (np.s_[..., :half], np.s_[..., half:]) if join == Halve() else (np.s_[..., ::2], np.s_[..., 1::2])
            moments = self._merged([m[a] for m in moments], [m[b] for m in moments])
        return [m[..., 0] for m in moments]

    def __call__(self, x: Array, place: Place) -> Array:
        lanes, moments = self.order, None
        if isinstance(lanes, Lanes) and x.shape[1] <= _MOST_STEPS * lanes.count:
            is_plain = lanes == Lanes(lanes.count, lanes.across, lanes.width, lanes.ends)
            moments = self._joined(lanes.across, self._of_each_lane(lanes, x)) if is_plain else None
        return np.stack(moments[1:], -1) if moments else np.full((len(x), 2), np.nan, x.dtype)  # NaN matches nothing
