"""What can still be said when there is no proof. Each finding here rests on something that was seen."""

from contextlib import suppress

from harness.diagnose.hints import gross, rounding, subtle
from harness.diagnose.lab import Lab, OverBudget, Trial
from harness.diagnose.model import AnyModel, Inconclusive
from harness.diagnose.recovery.replay import Replay
from harness.findings import Finding
from harness.ops.dtypes import HALVES
from harness.ops.exact import Exact


def _named_meanings(trial: Trial, replay: Replay, is_large: bool) -> list[Finding]:
    """For a large error: the choices under which both programs come within rounding of their sides."""
    model = replay.model
    names = [name for name in trial.failing if name in model.outputs]
    pairs = zip(replay.on_case, replay.assignments, strict=True)
    if not names or any(sample.only(names).far_from(model.program(each, names)) for sample, each in pairs):
        return []
    found = rounding.switches(trial, replay, names, "with that, a replay comes within rounding of each side")
    meanings = [finding for finding in found if finding.cause in ("semantics", "non_finite")]
    if meanings or not is_large or trial.call.dtype in HALVES:  # in a half type, a fault can pass for rounding
        return meanings
    return [finding for finding in found[:1] if finding.cause == "precision"]


def _small_faults(lab: Lab, trial: Trial, replay: Replay, truth: Exact) -> list[Finding]:
    for experiment in (subtle.rows_apart, subtle.steady_error, subtle.on_ordinary_inputs):
        with suppress(Inconclusive, OverBudget):
            if findings := experiment(lab, trial, replay, truth):
                return findings
    return []


def indicate(lab: Lab, model: AnyModel | None, trial: Trial, replay: Replay | None, truth: Exact) -> list[Finding]:
    """If the candidate computes another function and no choice names it, only that is reported, and no rounding."""
    large = gross.non_finite(lab, model, trial, truth) + gross.beyond(lab, model, trial, truth)
    if replay is None:
        return large
    named = _named_meanings(trial, replay, bool(large))
    if not named and (unnamed := large or _small_faults(lab, trial, replay, truth)):
        return unnamed
    if not set(trial.failing) <= set(replay.model.outputs):
        return named
    roundings = rounding.within_rounding(lab, trial, replay)
    return named + [finding for finding in roundings if all(finding.key != other.key for other in named)]
