"""Welford's update, which finds a row's mean and its sum of squared deviations in one pass."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.arithmetic.orders import Place, in_runs
from harness.arithmetic.rounding import Array, fma

_CHUNK = 16  # vectors that PyTorch's update takes before a merge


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
