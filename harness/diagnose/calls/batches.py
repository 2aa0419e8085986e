"""Why a batch and its samples, one at a time, give other bits: the batch size at which that begins."""

import math

import numpy as np

from harness.diagnose.calls.reruns import attempt, changed, differs_from_itself, unrepeatable
from harness.diagnose.lab import Trial
from harness.diagnose.verify import observed
from harness.findings import Diagnosis, Finding
from harness.ops.cutting import take
from harness.sides.base import Side

_ONE_BY_ONE = 64  # batch sizes up to this are all tried, and larger ones are bisected


def _first(candidate: Side, trial: Trial, axis: int, count: int) -> Trial | None:
    """The first `count` along an axis as a batch of their own, if that too differs from its samples alone."""
    places = np.arange(count)
    call, inputs = take(trial.call, trial.inputs, axis, places)
    alone = {name: array.take(places, trial.call.axes_of(name).index(axis)) for name, array in trial.expected.items()}
    together = attempt(candidate, call, inputs)
    return Trial(call, inputs, together, alone) if together and changed(together, alone) else None


def _shortest(candidate: Side, trial: Trial, axis: int) -> Trial:
    agrees, differs, shortest = 0, trial.call.input.shape[axis], trial
    while differs - agrees > 1:
        count = agrees + 1 if agrees < _ONE_BY_ONE else (agrees + differs) // 2
        if found := _first(candidate, trial, axis, count):
            differs, shortest = count, found
        else:
            agrees = count
    return shortest


def explain(candidate: Side, trial: Trial) -> Diagnosis:
    names = changed(trial.actual, trial.expected)
    if differs_from_itself(candidate, trial.call, trial.inputs, trial.actual):
        return Diagnosis((unrepeatable("candidate", names),))
    axes = trial.call.batch_axes
    for axis in axes:
        trial = _shortest(candidate, trial, axis)
    shape = trial.call.input.shape
    size = math.prod(shape[axis] for axis in axes)
    finding = Finding(
        "batch_dependence",
        "Batch",
        "gives a sample other bits among others than alone",
        outputs=names,
        experiment="the same samples were run together and one at a time",
        detail=f"The bits change at a batch size of {size:,}, the shape {list(shape)}, and at no smaller one tried.",
    )
    notes = ("Run again, the candidate gives no other bits.", f"The first {size:,} samples already differ as a batch.")
    return Diagnosis((observed(finding),), notes)
