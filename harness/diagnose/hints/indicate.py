"""What can still be said when there is no proof. Each finding here rests on something that was seen."""

from contextlib import suppress
from functools import partial

import numpy as np

from harness.arithmetic.choices import Assignment
from harness.diagnose.differences import shared_deed
from harness.diagnose.draws import like_the_case, ordinary_draws
from harness.diagnose.hints import gross, rounding, subtle
from harness.diagnose.lab import Lab, OverBudget, Trial
from harness.diagnose.model import AnyModel, Inconclusive
from harness.diagnose.recovery.replay import Replay
from harness.diagnose.samples import Sample, observe
from harness.findings import Finding
from harness.ops.dtypes import HALVES
from harness.ops.exact import Exact

_SERIES = 5  # of draws


def _comes_near(samples: list[Sample], assignment: Assignment, switches: Assignment | None = None) -> bool:
    program = samples[0].model.program({**assignment, **(switches or {})}, list(samples[0].outputs))
    return not any(sample.far_from(program) for sample in samples)


def _named_meanings(lab: Lab, trial: Trial, replay: Replay, is_large: bool) -> list[Finding]:
    """For a large error: the choices under which both programs come within rounding of their sides."""
    model, names = replay.model, [name for name in trial.failing if name in replay.model.outputs]
    evidence = [[sample.only(names)] for sample in replay.on_case]
    if not names or not all(map(_comes_near, evidence, replay.assignments)):
        return []
    found = rounding.switches(trial, replay, names, replay.assignments)
    named = {choice: finding for choice, finding in found.items() if finding.cause in ("semantics", "non_finite")}
    if not named and is_large and trial.call.dtype not in HALVES:  # in a half type, a fault can pass for rounding
        named = {choice: finding for choice, finding in list(found.items())[:1] if finding.cause == "precision"}
    if not named:
        return []
    # A search chose these for the case, so they must also fit inputs that it has not seen.
    draws = [*like_the_case(model, trial, _SERIES), *ordinary_draws(lab, model, 1, _SERIES)]
    rng = np.random.default_rng(_SERIES)
    draws += [draw for choice in named for draw in model.draws_against_lookalikes(choice, draws[-1], rng)]
    try:
        for samples, side in zip(evidence, (lab.candidate, lab.reference), strict=True):
            samples += [observe(lab, side, model, [draw]).only(names) for draw in draws]
    except (Inconclusive, OverBudget):
        return []
    if not all(map(_comes_near, evidence, replay.assignments)):
        return []
    for choice, finding in named.items():
        if choice.cause == "semantics":
            pairs = zip(evidence, replay.assignments, strict=True)
            deeds = [shared_deed(choice, model.program(a, names), partial(_comes_near, s, a)) for s, a in pairs]
            named[choice] = finding._replace(candidate=deeds[0], reference=deeds[1])
    experiment = "with that, a replay comes within rounding of each side, on fresh inputs too"
    return [finding._replace(experiment=experiment) for finding in named.values()]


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
    named = _named_meanings(lab, trial, replay, bool(large))
    if not named and (unnamed := large or _small_faults(lab, trial, replay, truth)):
        return unnamed
    modelled = trial.differing_only_in([name for name in trial.failing if name in replay.model.outputs])
    roundings = rounding.within_rounding(lab, modelled, replay) if modelled.failing else []
    return named + [finding for finding in roundings if all(finding.stage != other.stage for other in named)]
