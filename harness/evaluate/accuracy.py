"""How far each side is from the exact value."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from harness.compare import unequal
from harness.evaluate.pieces import over_pieces
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import Array, convert, epsilon, name_of, smallest_normal, widen
from harness.ops.exact import error_dtype
from harness.ops.values import Piece
from harness.sides.usage import AFTER, AGAIN
from harness.store.results import OutputError

_EXPONENT_BITS = np.uint64(0x7FF << 52)

# Entered around the exact value, which for a real head takes minutes. A runner stops its case's clock here.
around_exact: Callable[[], AbstractContextManager[object]] = nullcontext


class Accuracy(NamedTuple):
    errors: tuple[OutputError, ...]
    closer: str = ""  # candidate, reference or tie
    candidate_ulp: float | None = None  # the worst, over the elements where the sides differ
    reference_ulp: float | None = None

    def __str__(self) -> str:
        if not self.closer:
            return ""
        verdict = "neither" if self.closer == "tie" else f"the {self.closer}"
        distances = f"candidate {self.candidate_ulp:,g} ULP, reference {self.reference_ulp:,g} ULP"
        return f"From the exact value, at worst: {distances}. On the whole {verdict} is closer."


class _Tally(NamedTuple):
    """One side's errors in one output. Those in ULP are over the elements where the sides differ."""

    epsilons: float = 0.0
    worst_ulp: float = 0.0
    wild: int = 0  # NaNs and infinities in error
    total_ulp: float = 0.0

    def plus(self, other: "_Tally") -> "_Tally":
        worst = max(self.epsilons, other.epsilons), max(self.worst_ulp, other.worst_ulp)
        return _Tally(*worst, self.wild + other.wild, self.total_ulp + other.total_ulp)


def _finite(numbers: Array) -> Array:
    return numbers if np.isfinite(numbers).all() else np.nan_to_num(numbers, nan=1, posinf=1, neginf=1)


def _ulp_of(truth: Array, dtype: str) -> Array:
    if truth.dtype == np.float64:
        binade = (_finite(truth).view(np.uint64) & _EXPONENT_BITS).view(np.float64)
    else:
        fraction, exponent = np.frexp(_finite(truth))
        binade = np.ldexp((fraction != 0).astype(truth.dtype), exponent - 1)
    return np.asarray(np.maximum(binade, smallest_normal(dtype)) * epsilon(dtype))


def _tally(values: Array, truth: Array, unit: Array, per_ulp: Array, excused: Array) -> _Tally:
    """`per_ulp` is 0 where the sides agree. A NaN or infinity in error counts unless it is `excused`."""
    gaps, wild = np.abs(widen(values) - truth), 0
    if not np.isfinite(gaps.sum()):
        odd = ~np.isfinite(gaps)
        nearest = convert(truth[odd].astype(np.float64), name_of(values.dtype))
        wild, gaps[odd] = int(np.count_nonzero(unequal(values[odd], nearest) & ~excused[odd])), 0
    ulp = gaps * per_ulp
    if wild:
        return _Tally(np.inf, np.inf, wild, float(ulp.sum()))
    return _Tally(float((gaps / unit).max(initial=0)), float(ulp.max(initial=0)), 0, float(ulp.sum()))


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def measure(
    call: Call, inputs: Inputs, actual: Outputs, expected: Outputs | None, meaning: Any = None, trusted: bool = True
) -> Accuracy:
    """The closer side is the one with fewer wild elements, and then the smaller total error.

    A NaN that the candidate shares with a `trusted` reference is no error of its own.
    """
    sides = [actual] if expected is None else [actual, expected]

    def tallies_of(piece: Piece) -> dict[str, list[_Tally]]:
        dtype, truth, found = error_dtype(call, piece.name), piece.value.exact.reshape(-1), {}
        unit = (_finite(piece.value.scale(dtype).reshape(-1)) + smallest_normal(dtype)) * epsilon(dtype)
        for name in actual.keys() & {piece.name, piece.name + AGAIN}:
            parts = [np.asarray(side[name][piece.place]).reshape(-1) for side in sides]
            differing = unequal(*parts) if expected else np.ones(truth.shape, bool)
            per_ulp = differing / _ulp_of(truth, name_of(parts[0].dtype))
            found[name] = [_tally(part, truth, unit, per_ulp, ~differing & trusted) for part in parts]
        return found

    tallies = {name: [_Tally()] * len(sides) for name in actual}
    with around_exact():
        for found in over_pieces(call, inputs, meaning, tallies_of):
            tallies |= {name: list(map(_Tally.plus, tallies[name], more)) for name, more in found.items()}
    for role, array in inputs.arrays.items():
        if role + AFTER in actual:
            tallies[role + AFTER] = [
                _Tally(np.inf if unequal(side[role + AFTER], array).any() else 0) for side in sides
            ]
    errors = tuple(
        OutputError(name, _rounded(pair[0].epsilons, 4), _rounded(pair[1].epsilons, 4) if expected else None)
        for name, pair in tallies.items()
    )
    if expected is None:
        return Accuracy(errors)
    ours, theirs = (reduce(_Tally.plus, side) for side in zip(*tallies.values(), strict=True))
    closer = "tie" if ours[2:] == theirs[2:] else "candidate" if ours[2:] < theirs[2:] else "reference"
    return Accuracy(errors, closer, _rounded(ours.worst_ulp, 3), _rounded(theirs.worst_ulp, 3))
