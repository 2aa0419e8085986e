"""Comparing a tensor of the candidate with the parts of the reference's that stand for it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from harness.compare import unequal
from harness.ops.dtypes import Array
from harness.store.traces import Gap
from harness.tracing.models.records import Bytes, Value
from harness.tracing.models.values import bytes_of, tensor_of
from harness.tracing.sources.slices import Piece, Slices, sliced, whole
from harness.tracing.unseen import unseen

_CHUNK = 1 << 18  # elements in float64 at a time


def epsilon_of(dtype: str) -> float:
    kind = getattr(torch, dtype, None)
    return torch.finfo(kind).eps if isinstance(kind, torch.dtype) and (kind.is_floating_point or kind.is_complex) else 0


def numbers(value: Value, data: Array) -> Array:
    """In a type that NumPy computes with, and that holds them exactly."""
    with unseen():
        tensor = tensor_of(value, data)
        return (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()


def _sums(ours: Array, theirs: Array, differs: Array) -> list[float]:
    """Of the squared differences, of the reference's squares, and of the products of the two."""
    wide = np.complex128 if "c" in ours.dtype.kind + theirs.dtype.kind else np.float64
    step, base = np.subtract(ours, theirs, dtype=wide), theirs.astype(wide)
    if not np.isfinite(step.sum()):  # such as a mask's infinities, which count only where they differ
        step, base = np.where(differs, step, 0), np.where(np.isfinite(base), base, 0)
    return [np.einsum("i,i", a, b.conj()).real for a, b in ((step, step), (base, base), (step, base))]


def gap_between(ours: Array, theirs: Array) -> Gap:
    """Of two arrays of numbers. As everywhere in zeroulp, NaN equals NaN and -0 equals +0."""
    ours, theirs = (np.ascontiguousarray(each).reshape(-1) for each in (ours, theirs))
    differing, sums = 0, np.zeros(3)
    with np.errstate(all="ignore"):
        for start in range(0, ours.size, _CHUNK):
            a, b = ours[start : start + _CHUNK], theirs[start : start + _CHUNK]
            differs = unequal(a, b)
            differing += int(np.count_nonzero(differs))
            sums += _sums(a, b, differs)
        squares, norm, along = sums.tolist()
    if not differing:
        return Gap(0, ours.size)
    if not math.isfinite(squares) or not 0 < norm < math.inf:
        return Gap(differing, ours.size, math.inf)
    is_a_multiple = along * along > 0.9 * squares * norm and differing > max(8, ours.size // 4)
    return Gap(differing, ours.size, math.sqrt(squares / norm), 1 + along / norm if is_a_multiple else 1.0)


class Match(NamedTuple):
    gap: Gap | None = None  # None if they are equal
    is_guess: bool = False
    target: Array | None = None  # the candidate's bytes with the reference's values, where that changes any
    is_mended: bool = True  # with the target, no difference is left
    their_dtype: str = ""
    paired: Array | None = None  # which of the elements have a counterpart, unless all do


def _elements(value: Value, data: Array, shape: tuple[int, ...]) -> Array:
    width = data.size // math.prod(shape) if data.size else 1
    return data.view(f"u{width}" if width <= 8 else f"V{width}").reshape(shape)


def _part(value: Value, data: Array, slices: Slices, side: int) -> Array:
    """A view, even of a tensor without axes."""
    index: Any = (*slices.indices[side], ...)
    part: Array = _elements(value, data, slices.shapes[side])[index]
    return part


def _packed(elements: Array) -> Array:
    return np.ascontiguousarray(elements).reshape(-1).view(np.uint8)


def _as_numbers(dtype: str, parts: Sequence[Array]) -> Array:
    flat = np.concatenate([part.reshape(-1) for part in parts]) if len(parts) > 1 else parts[0]
    return numbers(Value(dtype, (flat.size,), ""), _packed(flat))


def _converted(part: Array, dtype: str, like: Array, to: str) -> Array:
    with unseen():
        tensor = tensor_of(Value(dtype, part.shape, ""), _packed(part)).to(getattr(torch, to))
        return bytes_of(tensor).view(like.dtype).reshape(part.shape)


def _kind(dtype: str) -> str:
    return "float" if "float" in dtype else "int" if "int" in dtype else dtype


def match(value: Value, data: Bytes, others: Sequence[tuple[Piece | None, Value]], their_data: Bytes) -> Match | None:
    """None if they cannot be compared."""
    if not value.digest or not all(theirs.digest and _kind(theirs.dtype) == _kind(value.dtype) for _, theirs in others):
        return None
    if others[0] == (None, value):
        return Match()
    cuts = [sliced(value.shape, v.shape, piece) if piece else whole(value.shape, v.shape) for piece, v in others]
    slices = [each for each in cuts if each]
    if len(slices) < len(cuts) or all(each.is_empty for each in slices):
        return None
    is_guess, dtype = any(each.is_guess for each in slices), others[0][1].dtype
    if value.digest in data and all(theirs.digest in their_data for _, theirs in others):
        theirs = [_part(v, their_data[v.digest], s, 1) for (_, v), s in zip(others, slices, strict=True)]
        return _by_values(value, data[value.digest], slices, theirs, dtype)._replace(is_guess=is_guess)
    if others[0][0] or dtype != value.dtype:
        return None
    return Match() if value.digest == others[0][1].digest else Match(Gap(), is_guess, None, False, dtype)


def _by_values(value: Value, data: Array, slices: list[Slices], theirs: list[Array], dtype: str) -> Match:
    def parts_of(array: Array) -> list[Array]:
        return [_part(value, array, each, 0) for each in slices]

    def all_equal(first: list[Array], second: list[Array]) -> bool:
        return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))

    ours = parts_of(data)
    if dtype == value.dtype and all_equal(ours, theirs):
        return Match()
    their_numbers = _as_numbers(dtype, theirs)
    gap = gap_between(_as_numbers(value.dtype, ours), their_numbers)
    target = data.copy()
    wanted = theirs if dtype == value.dtype else [_converted(each, dtype, ours[0], value.dtype) for each in theirs]
    for part, values in zip(written := parts_of(target), wanted, strict=True):
        part[...] = values
    is_mended = all_equal(written, wanted)  # samples that share one tensor may want different values in it
    if dtype != value.dtype:
        is_mended = not gap_between(_as_numbers(value.dtype, written), their_numbers).differing
    changes = not np.array_equal(target, data)
    paired = np.zeros(slices[0].shapes[0], bool)
    for each in slices:
        paired.reshape(each.shapes[0])[each.indices[0]] = True
    where = None if paired.all() else paired.reshape(-1)
    return Match(gap if gap.differing else None, False, target if changes else None, is_mended, dtype, where)
