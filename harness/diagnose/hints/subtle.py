"""Another function, whose error is so small that its size alone would pass for rounding.

Each experiment takes the same arguments, so that indicate.py can try them in turn.
"""

import numpy as np

from harness.compare import unequal
from harness.diagnose.changes import in_dtype
from harness.diagnose.distance import epsilons_off
from harness.diagnose.draws import ordinary_draws
from harness.diagnose.hints import gross
from harness.diagnose.lab import Lab, Trial
from harness.diagnose.locate import along, places
from harness.diagnose.model import LARGE
from harness.diagnose.recovery.replay import Replay
from harness.findings import Finding
from harness.ops import Call, Inputs
from harness.ops.dtypes import HALVES, Array, epsilon, widen
from harness.ops.exact import Exact, exact

_NUDGE = 2.0**-5  # changes every rounding error, even in bfloat16, but hardly changes a systematic one
_NUDGES = 3
_STANDS_OUT = 4  # times the error of the other rows, or of one rounding. A half kernel may round several times
_FEWEST_ROWS = 6  # among fewer, one stands out by chance


def _total(errors: Array) -> float:
    return float(np.abs(errors).sum(where=np.isfinite(errors)))


def _errors(lab: Lab, call: Call, inputs: Inputs) -> dict[str, Array]:
    outputs, truth = lab.ask(call, inputs), exact(call, inputs, lab.meaning(call))
    return {name: (outputs[name] - truth.values[name]) / truth.scales[name] for name in truth.values}


def steady_error(lab: Lab, trial: Trial, replay: Replay, truth: Exact) -> list[Finding]:
    """An error that the candidate makes in float64 too, and that stays when the inputs move a little."""
    if trial.call.dtype == "float64" or trial.call.input.size > LARGE:
        return []
    call, inputs = in_dtype(trial.call, trial.inputs, "float64")
    wide = lab.trial(call, inputs)

    def shares_it(name: str) -> bool:
        own, scales = widen(trial.actual[name]), truth.scales[name]
        return _total((own - wide.actual[name]) / scales) < 0.8 * _total((own - truth.values[name]) / scales)

    if not (names := list(filter(shares_it, trial.failing))):
        return []
    errors, rng = _errors(lab, call, inputs), np.random.default_rng(0)
    # A float32 constant is a steady error in float64, but only a rounding in float32.
    least = epsilon(trial.call.dtype) / (2 if trial.call.dtype in HALVES else 1)
    names = [name for name in names if (np.abs(errors[name]) > least).any()]
    for _ in range(_NUDGES if names else 0):
        nudge = rng.uniform(-_NUDGE, _NUDGE, inputs.x.shape) * np.minimum(np.abs(inputs.x), 1)
        moved = _errors(lab, call, inputs.changed(input=np.asarray(inputs.x + nudge)))
        names = [name for name in names if _total(moved[name] - errors[name]) < _total(errors[name]) / 4]
    wide = wide.differing_only_in(names)
    found = gross.beyond(lab, replay.model.for_call(call), wide, exact(call, inputs, lab.meaning(call)))
    found = [finding for finding in found if finding.cause != "precision"]  # its float64 path's width is not this one's
    shared = f"; its {trial.call.dtype} result has the same error"
    return [finding._replace(experiment=f"in float64 {finding.experiment}{shared}") for finding in found]


def on_ordinary_inputs(lab: Lab, trial: Trial, replay: Replay, truth: Exact) -> list[Finding]:
    """Where terms cancel, the case's own rounding errors hide a fault that other values of the same call show."""
    model = replay.model
    missed = [name for name in trial.failing if name not in replay.replayed]
    if not missed or model.call.input.size > LARGE:
        return []
    other = lab.trial(model.call, ordinary_draws(lab, model, 1, 0)[0])
    other = other.differing_only_in(missed)
    found = gross.beyond(lab, model, other, exact(other.call, other.inputs, lab.meaning(other.call)))
    return [finding._replace(experiment=f"on ordinary inputs, {finding.experiment}") for finding in found]


def rows_apart(lab: Lab, trial: Trial, replay: Replay, truth: Exact) -> list[Finding]:
    """A few rows that a program which fits ordinary inputs misses, and which are much further off than the others."""
    sample, model = replay.on_case[0], replay.model
    names = [name for name in trial.failing if name in replay.replayed and len(sample.outputs[name][0]) >= _FEWEST_ROWS]
    replayed = sample.only(names).replay(model.program(replay.assignments[0], names))
    for name in names:
        missed = unequal(*np.broadcast_arrays(replayed[name][0], sample.outputs[name][0]))
        rows = along(missed, 0)
        if not 0 < rows.sum() < len(rows) / 2:
            continue
        errors = model.view(name, epsilons_off(trial.actual[name], truth.values[name], truth.scales[name]))
        there, elsewhere = errors[rows].max(), errors[~rows].max()
        if there > _STANDS_OUT * max(elsewhere, _STANDS_OUT if trial.call.dtype in HALVES else 1):
            experiment = f"a replay gives its bits in the other rows, which are within {elsewhere:.2g} epsilons"
            detail = f"In {name} it touches {places(model, trial.inputs, missed)}, by up to {there:.3g} epsilons."
            deed = "treats some rows in another way than the rest, and is further from the exact value there"
            return [Finding("semantics", "Result", deed, "", (name,), experiment=experiment, detail=detail)]
    return []
