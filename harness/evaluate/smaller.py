"""The quick diagnosis of a large case: what the same call shows at a small shape.

Replaying a large case takes seconds. Where it is only a rounding away and a small call differs too, the small call's
differences are to be mended first, and one diagnosis of it serves every size.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from harness.diagnose.changes import key_of, rows_in
from harness.diagnose.classify import diagnose
from harness.diagnose.lab import OverBudget, Trial
from harness.diagnose.model import Inconclusive
from harness.errors import InvalidCall, Unsupported
from harness.evaluate.sides import Sides
from harness.findings import Diagnosis
from harness.ops import Call
from harness.ops.cutting import fitted, take
from harness.ops.dtypes import HALVES, convert, name_of
from harness.ops.manner import PLAIN
from harness.ops.seeded import generate
from harness.store.results import OutputError

_SAMPLES, _MANY_SAMPLES, _LENGTH = 12, 300, 23
_DRAWS = 24  # two orders often give one total, and two exps the same few rows
_ROUNDING, _ROUNDING_IN_HALVES = 16, 2  # epsilons


def _is_rounding(call: Call, errors: Sequence[OutputError]) -> bool:
    bound = _ROUNDING_IN_HALVES if call.dtype in HALVES else _ROUNDING
    return all(error.candidate <= max(bound, min(2 * (error.reference or 0), 1000)) for error in errors)


def _small_calls(trial: Trial) -> Iterator[Call]:
    """A half type hides most roundings in so few elements, so float32 comes next."""
    call, inputs = trial.call.made(**PLAIN._replace(gradients=trial.call.manner.gradients)._asdict()), trial.inputs
    call = call if trial.call.gradients else call.made(gradients="none")
    sizes = dict.fromkeys(range(len(call.input.shape)), 2)
    samples = _MANY_SAMPLES if rows_in(call) > _MANY_SAMPLES and not call.axes_of(call.main_output) else _SAMPLES
    sizes |= dict.fromkeys(call.sample_axes[:1], samples) | dict.fromkeys(call.reduced_axes[-1:], _LENGTH)
    for axis in sorted(sizes, key=lambda axis: -trial.call.input.shape[axis]):
        call, inputs = take(call, inputs, axis, np.arange(sizes[axis]) % call.input.shape[axis])
    yield call
    if call.dtype == call.input.dtype and call.dtype in HALVES:
        halves = {name: array for name, array in inputs.arrays.items() if name_of(array.dtype) in HALVES}
        yield fitted(call, inputs.changed(**{name: convert(array, "float32") for name, array in halves.items()}))


def _diagnosed(sides: Sides, mode: str, call: Call) -> Diagnosis | None:
    lab = sides.labs[mode]
    with suppress(Inconclusive, OverBudget, Unsupported):
        lab.start_case()
        for seed in range(_DRAWS):
            if (trial := lab.trial(call, generate(call, "normal", seed))).failing:
                diagnosis = diagnose(lab, trial)
                return diagnosis if diagnosis.findings else None
    return None


def explain_by_a_smaller_call(sides: Sides, mode: str, trial: Trial, errors: Sequence[OutputError]) -> Diagnosis | None:
    if not (errors and _is_rounding(trial.call, errors)):
        return None
    with suppress(InvalidCall):
        for call in _small_calls(trial):
            if (key := (mode, key_of(call))) not in sides.small_diagnoses:
                sides.small_diagnoses[key] = _diagnosed(sides, mode, call)
            if found := sides.small_diagnoses[key]:
                where = f"on the same call of {call.input.dtype} {list(call.input.shape)}"
                findings = tuple(
                    finding.only_indicated(where)._replace(outputs=outputs, detail=f"That was shown {where}.")
                    for finding in found.findings
                    if (outputs := tuple(name for name in finding.outputs if name in trial.failing))
                )
                if findings:
                    return Diagnosis(findings, ("This case itself was not replayed. `zeroulp explain` does that.",))
    return None
