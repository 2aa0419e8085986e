"""Whether the candidate computes Paddle's function of the same name, where no replay has proven a cause."""

from typing import Any

import numpy as np

from harness.diagnose.lab import Lab, Trial
from harness.findings import Finding
from harness.ops import Outputs
from harness.ops.dtypes import convert, epsilon, name_of, smallest_normal, widen
from harness.ops.exact import Exact, exact
from harness.sides.paddle_meaning import PADDLE_WORDS, paddle_meaning

_ROUNDING = 16  # epsilons of the terms behind a value


def _misfits(outputs: Outputs, truth: Exact) -> tuple[str, ...]:
    """The outputs that are further from `truth` than rounding, or a flush near zero, would take them."""
    names = []
    for name, values in truth.values.items():
        dtype = name_of(outputs[name].dtype)
        scales = np.nan_to_num(truth.scales[name].astype(np.float64), posinf=0)
        nearest = widen(convert(values.astype(np.float64), dtype))
        allowed = _ROUNDING * (epsilon(dtype) * scales + smallest_normal(dtype))
        if not np.isclose(widen(outputs[name]), nearest, rtol=0, atol=allowed, equal_nan=True).all():
            names.append(name)
    return tuple(names)


def paddle_differences(lab: Lab, trial: Trial, truth: Exact, work: type) -> list[Finding]:
    """Empty unless the candidate fits Paddle's exact value and not PyTorch's. Names each point that the fit needs."""
    call, paddles = trial.call, paddle_meaning(trial.call, lab.device == "cpu")
    points = [point for point in PADDLE_WORDS if hasattr(paddles, point)]
    if lab.paddle_meaning or not points or not _misfits(trial.actual, truth):
        return []

    def misfits(meaning: Any) -> tuple[str, ...]:
        return _misfits(trial.actual, exact(call, trial.inputs, meaning, work))

    if misfits(paddles):
        return []
    experiment = f"under Paddle's meaning it is within {_ROUNDING} epsilons of the exact value"
    return [
        Finding("semantics", *PADDLE_WORDS[point], outputs, experiment=experiment)
        for point in points
        if (outputs := misfits(paddles._replace(**{point: paddles._field_defaults[point]})))
    ]
