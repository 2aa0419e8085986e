"""The other functions that fused kernels compute on purpose: a temperature, a soft cap, and dropped gradients."""

from collections.abc import Callable

import numpy as np

from harness.diagnose.fused.head import WEIGHT_GRADIENT, HeadParts
from harness.diagnose.fused.holding import Held
from harness.diagnose.fused.parts import Shaping, filled, one_hot
from harness.diagnose.lab import Lab
from harness.findings import Finding
from harness.ops.dtypes import HALVES, widen

_FACTORS, _CAPS = np.geomspace(1 / 32, 32, 21), np.geomspace(2, 512, 17)
_WITHIN_ROUNDING, _WITHIN_WIDE_ROUNDING = 4, 64  # epsilons, on average
_TIMES_NEARER = 8
_LEAST_BITS, _MOST_BITS = 5, 24  # of the probabilities that are tried, below 1


def _plainest_best(distance: Callable[[float], float], grid: np.ndarray) -> float:
    """The number with the fewest digits, or the reciprocal of one, that is about as good as any."""
    place = int(np.argmin([distance(value) for value in grid]))
    low, high = grid[max(place - 1, 0)], grid[min(place + 1, len(grid) - 1)]
    for _ in range(24):
        first, second = low + (high - low) * 0.45, low + (high - low) * 0.55
        low, high = (low, second) if distance(first) < distance(second) else (first, high)
    best = float(low + high) / 2
    plain = (value for n in range(1, 6) for value in (float(f"{best:.{n}g}"), 1 / float(f"{1 / best:.{n}g}")))
    allowed = 1.05 * distance(best)
    return next((value for value in plain if distance(value) <= allowed), best)


def shaping_of(held: Held) -> Shaping:
    """Nothing, unless it brings the exact program from far off to within rounding."""
    distance = held.epsilons_from
    allowed, plain = _WITHIN_ROUNDING if held.dtype in HALVES else _WITHIN_WIDE_ROUNDING, distance(Shaping())
    if plain <= allowed / _TIMES_NEARER:
        return Shaping()
    factor = _plainest_best(lambda value: distance(Shaping(factor=value)), _FACTORS)
    cap = _plainest_best(lambda value: distance(Shaping(cap=value)), _CAPS)
    best = min(Shaping(factor=factor), Shaping(cap=cap), key=distance)
    return best if distance(best) <= min(allowed, plain / _TIMES_NEARER) else Shaping()


def shaping_finding(stage: str, theirs: Shaping, ours: Shaping) -> Finding:
    def deed(shaping: Shaping) -> str:
        if shaping.cap:
            return f"caps them softly, as c * tanh(x / c) with c about {shaping.cap:.3g}"
        if shaping.factor != 1:
            return f"multiplies them by about {shaping.factor:.3g}, which is a temperature of {1 / shaping.factor:.3g}"
        return "leaves them as the call has them"

    experiment = "an exact program with that comes within rounding of the side, and is far off without"
    return Finding("semantics", stage, deed(theirs), deed(ours), experiment=experiment)


def dropped_gradients(lab: Lab, parts: HeadParts) -> Finding | None:
    """Gives one class nearly all the probability, and sees whether a far class still gets its share of a gradient."""
    call = parts.of_shape(16, 16, 1024).made(gradients="all")

    def is_dropped(bits: int) -> bool:
        weight = (1 - one_hot(1024, 0))[:, None] * one_hot(16, 0) * -(bits + 0.5) * np.log(2)
        trial = lab.trial(call, filled(call, input=one_hot(16, 0), linear_weight=weight, label=1, upstream=1024))
        theirs, ours = (widen(outputs[WEIGHT_GRADIENT])[-1, 0] for outputs in (trial.actual, trial.expected))
        return bool(theirs == 0 and ours != 0)

    most = 16 if call.dtype == "float16" else _MOST_BITS  # or its own underflow would drop them
    if not is_dropped(most):
        return None
    least = next(bits for bits in range(_LEAST_BITS, most + 1) if is_dropped(bits))
    if least == _LEAST_BITS:
        return None
    rest = np.exp2(-least - 0.5)
    deed = f"drops them where a class's probability is as low as {rest / (1 + 1023 * rest):.2g}"
    experiment = "such classes get a gradient of exactly 0, and likelier ones do not"
    return Finding(
        "semantics", "Small gradients", deed, "keeps them", tuple(parts.call.gradients), experiment=experiment
    )
