"""Sides that keep their intermediate values in types of different widths, whatever their formulas and orders are."""

from typing import NamedTuple

import numpy as np

from harness.arithmetic.choices import Assignment
from harness.arithmetic.orders import Accumulator
from harness.compare import unequal
from harness.diagnose.counting import ENOUGH
from harness.diagnose.draws import ordinary_draws
from harness.diagnose.lab import Lab, Trial
from harness.diagnose.model import LARGE, AnyModel
from harness.findings import Finding
from harness.ops.dtypes import HALVES, convert
from harness.ops.exact import exact

_STAGE = "Working precision"
_SERIES, _ELEMENTS, _MOST_DRAWS = 4, 512, 128
_MANY = 0.03  # of the elements. Steps in float32 move about one half-type result in a thousand
_ROUNDED_ONCE = "gives the exact value rounded once"


class _Counts(NamedTuple):
    elements: int
    between_the_sides: int
    candidate: int  # the elements that are not the exact value rounded once
    reference: int

    def are_many(self, count: int) -> bool:
        return count >= max(ENOUGH, _MANY * self.elements)


def _counts(lab: Lab, model: AnyModel, names: list[str]) -> dict[str, _Counts]:
    """On ordinary inputs, since the case's own may cancel, or be too few."""
    call, totals = model.call, {name: np.zeros(4, int) for name in names}
    wanted = min(
        -(-_ELEMENTS // min(call.spec(name).size for name in names)), _MOST_DRAWS, 32 * LARGE // call.input.size
    )
    count = max(lab.affordable(wanted * model.samples, 8) // model.samples, 1)
    for draw in ordinary_draws(lab, model, count, _SERIES):
        trial, truth = lab.trial(call, draw), exact(call, draw, lab.meaning(call), np.float64)
        for name, total in totals.items():
            sides = trial.actual[name], trial.expected[name]
            nearest = convert(truth.values[name], call.spec(name).dtype)
            total += [nearest.size, unequal(*sides).sum(), *(unequal(side, nearest).sum() for side in sides)]
    return {name: _Counts(*total.tolist()) for name, total in totals.items()}


def _adds_in_a_half(model: AnyModel, reference: Assignment, name: str) -> bool:
    """Then another order moves as many elements as another rounding does."""
    values = model.program(reference, [name]).assignment.values()
    return any(isinstance(value, Accumulator) and value.dtype in HALVES for value in values)


def _deeds(counts: _Counts, dtype: str, order_shows: bool) -> tuple[str, str] | None:
    if not counts.are_many(counts.between_the_sides):
        return None
    if dtype not in HALVES:
        if counts.candidate > counts.elements / 200:
            return None
        return f"{_ROUNDED_ONCE}, as computing in a wider type does", "does not"
    narrow = f"is further from the exact value than one rounding, as when intermediate values are {dtype}"
    sides = counts.candidate, counts.reference
    if all(map(counts.are_many, sides)):
        return None if order_shows else (narrow, "is too, but in other elements")
    if max(sides) < 8 * min(sides):
        return None
    return (
        (narrow, f"nearly always {_ROUNDED_ONCE}")
        if sides[0] > sides[1]
        else (f"nearly always {_ROUNDED_ONCE}", narrow)
    )


def other_widths(lab: Lab, model: AnyModel, trial: Trial, names: list[str], reference: Assignment) -> list[Finding]:
    """For these outputs of the case. No order or function in float32 accounts for what this finds."""
    names = [name for name in names if trial.call.spec(name).dtype == trial.call.dtype != "float64"]
    found: dict[tuple[str, str], list[str]] = {}
    for name, counts in _counts(lab, model, names).items() if names else ():
        if deeds := _deeds(counts, trial.call.dtype, _adds_in_a_half(model, reference, name)):
            found.setdefault(deeds, []).append(name)
    experiment = "on ordinary inputs both sides were held against the exact value"
    return [
        Finding(
            "precision",
            _STAGE,
            *deeds,
            tuple(outputs),
            experiment=experiment,
            detail=f"That is in {' and '.join(outputs)}.",
        )
        for deeds, outputs in found.items()
    ]
