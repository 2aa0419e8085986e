"""Families of logits, as (outer, classes, inner)."""

import itertools

import numpy as np

from harness.ops.draws import bell, levels
from harness.ops.dtypes import FLOATS, NUMPY, Array, accumulator, largest
from harness.ops.slices import SliceCall, shard_widths

_MASKS = ("masked", "masked_shard", "one_finite", "masked_head", "masked_tail")
VALUES = (
    "normal",
    "uniform",
    "large",
    "very_negative",
    "lowest",
    *_MASKS,
    "non_finite",
    "zeros",
    "ties",
    "peaked",
    "levels",
)
# (spread, offset) of a bell whose standard deviation is 1. exp overflows above 710 and vanishes below -745.
_BELLS = {"large": (30.0, 800.0), "very_negative": (4.0, -900.0)}
_PEAKS = (1000.0, 9.0, 120.0, 25.0, 14.0)


def _scattered_mask(rng: np.random.Generator, call: SliceCall, values: str, spared: Array) -> Array:
    mask = rng.random(call.slices, np.float32) < (0.3 if values == "masked" else 1.0)
    np.put_along_axis(mask, spared, False, axis=1)
    return mask


def _shard_mask(rng: np.random.Generator, call: SliceCall, nranks: int) -> Array:
    widths = shard_widths(call.slices.classes, max(nranks, 2))
    hidden = int(rng.random() * len(widths))
    start = sum(widths[:hidden])
    mask = np.zeros(call.slices, bool)
    mask[:, start : start + widths[hidden]] = widths[hidden] < call.slices.classes
    return mask


def run_lengths(call: SliceCall) -> Array:
    """How many classes `masked_head` and `masked_tail` hide in each sample: all but one, 7/8 or half, in turn."""
    outer, classes, inner = call.slices
    lengths = np.resize([classes - 1, classes * 7 // 8, classes // 2], outer * inner)
    return lengths.reshape(outer, 1, inner)


def _mask(rng: np.random.Generator, call: SliceCall, values: str, labels: Array | None, nranks: int) -> Array:
    outer, classes, inner = call.slices
    spared = (rng.random((outer, 1, inner)) * classes).astype(np.int64)
    if values == "masked_shard":
        return _shard_mask(rng, call, nranks)
    if values in ("masked_head", "masked_tail"):
        head = np.arange(classes)[:, None] < run_lengths(call)
        return head if values == "masked_head" else head[:, ::-1]
    return _scattered_mask(rng, call, values, spared if labels is None else np.where(labels < 0, spared, labels))


def _add_peaks(rng: np.random.Generator, x: Array, labels: Array | None) -> None:
    """One class towers over the rest: the last, the first, any, or the label's, in turn."""
    outer, classes, inner = x.shape
    anywhere = (rng.random((outer, 1, inner)) * classes).astype(np.int64)
    turn = np.arange(outer * inner).reshape(outer, 1, inner)
    own = anywhere if labels is None else np.where(labels < 0, anywhere, labels)
    places = np.choose(turn % 4, [classes - 1, 0, anywhere, own])
    heights = np.take(_PEAKS, turn % len(_PEAKS)).astype(x.dtype)
    np.put_along_axis(x, places, np.take_along_axis(x, places, axis=1) + heights, axis=1)


def _unmasked(rng: np.random.Generator, call: SliceCall, values: str) -> Array:
    dtype, shape = call.input.dtype if call.input.dtype in FLOATS else "float32", tuple(call.slices)
    if values == "zeros":
        return np.zeros(shape, NUMPY[accumulator(dtype)])
    if values == "uniform":  # PaddleAPITest's own range
        return (rng.random(shape, NUMPY[accumulator(dtype)]) - 0.5) * 1.2
    if values == "lowest":
        return np.full(shape, -largest(dtype), NUMPY[accumulator(dtype)])
    if values == "ties":
        return np.asarray(np.floor(rng.random(shape, NUMPY[accumulator(dtype)]) * 3) - 1)
    spread, offset = _BELLS.get(values, (2.0, 0.0))
    x = bell(rng, shape, dtype, spread)
    if offset:
        x += offset
    if values == "levels":
        x += levels(rng, (call.slices.outer, 1, call.slices.inner), x.dtype)
    return x


def draw(
    rng: np.random.Generator, call: SliceCall, values: str, labels: Array | None = None, nranks: int = 1
) -> tuple[Array, Array | None]:
    """The logits, and where they are -inf. `labels` is (outer, 1, inner), with -1 for an ignored sample."""
    x, mask = _unmasked(rng, call, values), None
    if x.size and values == "peaked":
        _add_peaks(rng, x, labels)
    if x.size and call.input.dtype in FLOATS and values in _MASKS:
        mask = _mask(rng, call, values, labels, nranks)
        x[mask] = -np.inf
    return x, mask


def spoil(rng: np.random.Generator, x: Array) -> None:
    """Puts a NaN, +inf or nothing but -inf into every other slice."""
    outer, classes, inner = x.shape
    samples = range(0, min(outer * inner, 60) if classes else 0, 2)
    for sample, poison in zip(samples, itertools.cycle([np.nan, np.inf, -np.inf])):
        place = slice(None) if poison == -np.inf else int(rng.random() * classes)
        x[sample // inner, place, sample % inner] = poison
