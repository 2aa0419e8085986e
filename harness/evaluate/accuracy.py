"""How far each side is from the exact value, for a case of any size."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from harness.compare import unequal
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import FLOATS, Array, convert, epsilon, name_of, smallest_normal, widen
from harness.ops.exact import exact
from harness.sides.usage import AFTER, AGAIN
from harness.store.results import OutputError

PIECE_ELEMENTS = 1 << 21  # the exact value takes up to 200 bytes an element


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


class _Piece(NamedTuple):
    name: str
    place: tuple[slice, ...]  # in that output
    values: Array
    scales: Array


def _blocks(call: Call, inputs: Inputs, cuts: dict[int, slice]) -> Iterator[tuple[Call, Inputs, dict[int, slice]]]:
    """The case in groups of samples, each with the part of every cut axis that it covers."""
    axis = next((axis for axis in call.sample_axes if call.input.shape[axis] > 1 and axis not in cuts), None)
    if axis is None or call.input.size <= PIECE_ELEMENTS:
        yield call, inputs, cuts
        return
    size = call.input.shape[axis]
    step = max(1, size * PIECE_ELEMENTS // call.input.size)
    for start in range(0, size, step):
        places = np.arange(start, min(start + step, size))
        yield from _blocks(*call.take(inputs, axis, places), cuts | {axis: slice(start, start + step)})


def _pieces(call: Call, inputs: Inputs, meaning: Any) -> Iterator[_Piece]:
    work = np.longdouble if "float64" in (call.dtype, call.input.dtype) else np.float64
    if call.input.size <= PIECE_ELEMENTS or meaning is not None:  # another meaning has another denominator
        values, scales = exact(call, inputs, meaning, work)
        yield from (_Piece(name, (), values[name], scales[name]) for name in values)
        return
    summed, divisor = call.as_sum(inputs)
    totals: dict[str, Any] = {}
    for part, its_inputs, cuts in _blocks(summed, inputs, {}):
        truth = exact(part, its_inputs, None, work)
        for name, array in truth.values.items():
            both = np.stack([array, truth.scales[name]])
            if name == call.main_output or name not in call.outputs:
                both = np.where(both == 0, 0, both / divisor) if name in call.gradients else both / divisor
            axes = call.axes_of(name)
            if cuts.keys() <= set(axes):
                yield _Piece(name, tuple(slice(None) if a is None else cuts.get(a, slice(None)) for a in axes), *both)
            else:
                totals[name] = totals.get(name, 0) + both
    yield from (_Piece(name, (), *map(np.asarray, both)) for name, both in totals.items())


def _gaps(values: Array, truth: Array) -> Array:
    """|values - truth|: zero where both are the same NaN or infinity, and infinite where only one is."""
    gaps: Array = np.abs(widen(values).astype(truth.dtype) - truth)
    if np.isfinite(gaps).all():
        return gaps
    nearest = convert(truth.astype(np.float64), name_of(values.dtype))
    return np.where(np.isfinite(gaps), gaps, np.where(unequal(values, nearest), np.inf, 0))


def _ulp_of(truth: Array, dtype: str) -> Array:
    size = np.maximum(np.abs(np.nan_to_num(truth, nan=1, posinf=1, neginf=1)), smallest_normal(dtype))
    return np.asarray(np.ldexp(size.dtype.type(epsilon(dtype)), np.frexp(size)[1] - 1))


class _Tally:
    """One side's errors."""

    def __init__(self) -> None:
        self.epsilons: dict[str, float] = {}
        self.wild, self.total_ulp, self.worst_ulp = 0, 0.0, 0.0

    def add(self, name: str, values: Array, differing: Array, piece: _Piece) -> None:
        dtype, truth = name_of(values.dtype), piece.values.reshape(-1)
        gaps = _gaps(values, truth)
        gaps[np.isinf(gaps) & ~differing] = 0  # a NaN that both sides give is PyTorch's own
        unit = (np.nan_to_num(piece.scales.reshape(-1), nan=1, posinf=1) + smallest_normal(dtype)) * epsilon(dtype)
        self.epsilons[name] = max(self.epsilons.get(name, 0), float((gaps / unit).max(initial=0)))
        ulp = gaps[differing] / _ulp_of(truth[differing], dtype)
        self.wild += int(np.count_nonzero(np.isinf(ulp)))
        self.total_ulp += float(ulp[np.isfinite(ulp)].sum())
        self.worst_ulp = max(self.worst_ulp, float(ulp.max(initial=0)))


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def measure(call: Call, inputs: Inputs, actual: Outputs, expected: Outputs | None, meaning: Any = None) -> Accuracy:
    """The closer side is the one with fewer wild elements, and then the smaller total error."""
    sides = [actual] if expected is None else [actual, expected]
    tallies = [_Tally() for _ in sides]
    with np.errstate(all="ignore"):
        for piece in _pieces(call, inputs, meaning):
            for name in (piece.name, piece.name + AGAIN):
                if name in actual and name_of(actual[name].dtype) in FLOATS:
                    parts = [np.asarray(side[name][piece.place]).reshape(-1) for side in sides]
                    differing = unequal(*parts) if expected else np.ones(parts[0].shape, bool)
                    for tally, part in zip(tallies, parts, strict=True):
                        tally.add(name, part, differing, piece)
    for role, array in inputs.arrays.items():
        if role + AFTER in actual:
            for tally, side in zip(tallies, sides, strict=True):
                tally.epsilons[role + AFTER] = np.inf if unequal(side[role + AFTER], array).any() else 0.0
    errors = tuple(
        OutputError(name, _rounded(error, 4), _rounded(tallies[1].epsilons[name], 4) if expected else None)
        for name, error in tallies[0].epsilons.items()
    )
    if expected is None:
        return Accuracy(errors)
    ours, theirs = ((tally.wild, tally.total_ulp) for tally in tallies)
    closer = "tie" if ours == theirs else "candidate" if ours < theirs else "reference"
    return Accuracy(errors, closer, *(_rounded(tally.worst_ulp, 3) for tally in tallies))
