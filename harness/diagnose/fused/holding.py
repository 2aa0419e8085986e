"""Where a side rounds, found by holding it against exact programs that round at each point.

A half result hides the order of a float32 sum in nearly all its elements. So the program that rounds where the side
does gives nearly all its bits, and one that rounds elsewhere gives far fewer. In a wider type the right program comes
within that type's rounding, and any other is a half type's away.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from harness.diagnose.fused.parts import Parts, Point, Roundings, Shaping, stored
from harness.findings import Finding
from harness.ops import Inputs, Outputs
from harness.ops.dtypes import HALVES, Array, epsilon, smallest_normal, widen
from harness.ops.exact import exact

_FEWEST_ELEMENTS = 32
_WIDE_ROUNDING = 32  # epsilons
_CLOSE = 0.2  # the share of an output's elements that the right program may miss
_TIMES_WORSE, _MORE_MISSES = 2.5, 16  # that rule a value out
_GAIN = 0.03  # of the distance, which is a logarithm


class Held:
    """One side's outputs on some inputs."""

    def __init__(self, parts: Parts[Any], inputs: Inputs, outputs: Outputs, shaping: Shaping) -> None:
        self.parts, self.inputs, self.shaping, self.dtype = parts, inputs, shaping, parts.call.dtype
        scales, known = exact(parts.call, inputs, work=np.float64).scales, parts.run(inputs, {}, shaping)
        names = [name for name in parts.call.wanted if name in known and outputs[name].size >= _FEWEST_ELEMENTS]
        self.outputs = {name: widen(outputs[name]).astype(float).reshape(-1) for name in names}
        self._units = {
            name: (scales[name].reshape(-1) + smallest_normal(self.dtype)) * epsilon(self.dtype) for name in names
        }
        self._tried: dict[frozenset[Any], tuple[float, dict[str, int]]] = {}

    def _gaps(self, roundings: Roundings, shaping: Shaping) -> dict[str, Array]:
        found, half = self.parts.run(self.inputs, roundings, shaping), self.dtype if self.dtype in HALVES else None
        return {name: np.abs(stored(found[name], half).reshape(-1) - own) for name, own in self.outputs.items()}

    def epsilons_from(self, shaping: Shaping) -> float:
        """On the whole, so that the tiniest elements do not decide."""
        shares = [np.nan_to_num(gap).sum() / self._units[name].sum() for name, gap in self._gaps({}, shaping).items()]
        return float(np.mean(shares)) if shares else 0.0

    def _measured(self, roundings: Roundings) -> tuple[float, dict[str, int]]:
        """A distance to search by, and the elements that it misses in each output."""
        key = frozenset(item for item in roundings.items() if item[1])
        if key not in self._tried:
            allowed, most = 0 if self.dtype in HALVES else _WIDE_ROUNDING, 1 / epsilon(self.dtype)
            gaps = {n: np.fmin(gap / self._units[n], most) for n, gap in self._gaps(roundings, self.shaping).items()}
            distance = sum(math.log(gap.mean() + max(allowed / 8, 1e-3)) for gap in gaps.values())
            self._tried[key] = distance, {name: int(np.count_nonzero(gap > allowed)) for name, gap in gaps.items()}
        return self._tried[key]

    def distance(self, roundings: Roundings) -> float:
        return self._measured(roundings)[0]

    def misses(self, roundings: Roundings) -> dict[str, int]:
        return self._measured(roundings)[1]

    def _descend(self, roundings: Roundings) -> Roundings:
        while True:
            points = self.parts.POINTS
            others = ({**roundings, point: value} for point in points for value in point.values(self.parts.call))
            best = min(others, key=self.distance)
            if self.distance(best) > self.distance(roundings) - _GAIN:
                return roundings
            roundings = best

    def best(self) -> Roundings:
        """With no rounding that it does not need."""
        if not any(self.misses({}).values()):
            return {}
        found: Roundings = {}
        for start in sorted(self.parts.starts(), key=self.distance)[:3]:
            found = min(found, self._descend(start), key=self.distance)
            if all(count <= _CLOSE * self.outputs[name].size for name, count in self.misses(found).items()):
                break
        for point in reversed(self.parts.POINTS):
            if self.distance(plainer := {**found, point: None}) < self.distance(found) + _GAIN:
                found = plainer
        return found

    def against(self, best: Roundings, point: Point, value: Any) -> list[str]:
        """The outputs that rule a value out."""
        own, other = self.misses(best), self.misses({**best, point: value})
        return [
            name
            for name, count in own.items()
            if count <= _CLOSE * self.outputs[name].size
            and other[name] >= max(_TIMES_WORSE * count, count + _MORE_MISSES)
        ]


class Reading(NamedTuple):
    roundings: Roundings
    ruled_out: dict[Point, dict[Any, list[str]]]  # each other value, with the outputs that speak against it
    inexact: tuple[str, ...]  # the outputs in which many elements are not the exact value rounded once

    @classmethod
    def of(cls, held: Held) -> "Reading":
        best, ruled_out = held.best(), {}
        for point in held.parts.POINTS:
            others = (value for value in point.values(held.parts.call) if value != best.get(point))
            ruled_out[point] = {value: held.against(best, point, value) for value in others}
        inexact = (name for name, count in held.misses({}).items() if count > _CLOSE * held.outputs[name].size)
        return cls(best, ruled_out, tuple(inexact))

    def deed(self, point: Point) -> str:
        """Nothing, unless every other value is ruled out."""
        return point.deed(self.roundings.get(point)) if all(self.ruled_out[point].values()) else ""


def differences(parts: Parts[Any], candidate: Reading, reference: Reading) -> list[Finding]:
    """The points at which each side rules out the other's value."""
    findings = []
    experiment = (
        "an exact program that rounds there gives nearly all of the side's results, and one that does not misses many"
    )
    for point in parts.POINTS:
        theirs, ours = candidate.roundings.get(point), reference.roundings.get(point)
        deeds = candidate.deed(point), reference.deed(point)
        if theirs != ours and any(deeds):
            shown = candidate.ruled_out[point][ours], reference.ruled_out[point][theirs]
            if all(shown):
                outputs = parts.call.wanted if point.is_forward else tuple(dict.fromkeys(shown[0] + shown[1]))
                findings.append(Finding("precision", point.stage, *deeds, outputs, experiment=experiment))
    return findings


def unplaced(dtype: str, candidate: Reading, reference: Reading, differing: list[str]) -> Finding | None:
    """For half outputs in which the sides differ in many elements, where no point was found."""
    outputs = tuple(name for name in differing if name in candidate.inexact + reference.inexact)
    narrow = f"is further from the exact value than one rounding, as when intermediate values are {dtype}"
    theirs, ours = (not set(outputs).isdisjoint(side.inexact) for side in (candidate, reference))
    deeds = narrow if theirs else "", "is too, but in other elements" if theirs and ours else narrow if ours else ""
    experiment = "on ordinary inputs both sides were held against the exact value"
    return Finding("precision", "Working precision", *deeds, outputs, experiment=experiment) if outputs else None
