"""The order of the experiments on a plain call. evaluate/causes.py first rules out what calls/ looks for.

1. Run each side again.
2. Recover both sides' programs, and put them to the verifier.
3. Without a proof, hold the outputs against the exact value, and say what was seen.
"""

from contextlib import suppress

import numpy as np

from harness.compare import unequal
from harness.diagnose.calls.reruns import unrepeatable
from harness.diagnose.families import model_of
from harness.diagnose.hints.indicate import indicate
from harness.diagnose.hints.paddle_meaning import paddle_differences
from harness.diagnose.lab import Lab, OverBudget, Trial, differing
from harness.diagnose.model import LARGE, AnyModel, Inconclusive
from harness.diagnose.recovery.replay import Replay, replay
from harness.diagnose.verify import observed
from harness.errors import InvalidCall
from harness.findings import Diagnosis, Finding
from harness.ops import Call, Inputs
from harness.ops.cutting import take
from harness.ops.exact import exact

SLICE_ELEMENTS = LARGE
WHOLE_ELEMENTS = 1 << 22  # a larger case is not replayed whole, so nothing about it is proven by replay


def _nondeterminism(lab: Lab, trial: Trial, repeats: int) -> list[Finding]:
    findings = []
    sides = ("candidate", lab.candidate, trial.actual), ("reference", lab.reference, trial.expected)
    for who, side, first in sides:
        runs = (lab.run(side, trial.call, trial.inputs) for _ in range(repeats))
        changed = next(filter(None, (differing(again, first) for again in runs)), None)
        lab.notes.append(f"Run again, the {who} {'gives other bits' if changed else 'repeats its bits'}.")
        if changed:
            findings.append(unrepeatable(who, changed))
    return findings


def _failing_slice(lab: Lab, trial: Trial) -> Trial | None:
    """The samples around the first difference, if they fail alone."""
    call, inputs = trial.call, trial.inputs
    name = max(trial.failing, key=lambda name: trial.actual[name].size)
    place = np.unravel_index(unequal(trial.actual[name], trial.expected[name]).argmax(), trial.actual[name].shape)
    first = dict(zip(call.axes_of(name), place, strict=True))
    for axis in trial.call.sample_axes:
        size = call.input.shape[axis]
        if (count := max(SLICE_ELEMENTS * size // call.input.size, 2)) < size:
            start = min(int(first.get(axis, 0)) // count * count, size - count)
            call, inputs = take(call, inputs, axis, np.arange(start, start + count))
    sliced = lab.trial(call, inputs)
    lab.notes.append(f"A slice of shape {list(call.input.shape)} {'still fails' if sliced.failing else 'passes'}.")
    return sliced if sliced.failing and call.input.size <= WHOLE_ELEMENTS else None


def _model_of(call: Call) -> AnyModel | None:
    return model_of(call) if call.input.size else None


def _investigate(lab: Lab, trial: Trial) -> Diagnosis:
    model, replayed = _model_of(trial.call), None
    try:
        if findings := _nondeterminism(lab, trial, 1):
            return Diagnosis(tuple(findings))
        replayed = replay(lab, model, trial) if model else None
        if replayed and replayed.proven:
            return Diagnosis(tuple(replayed.proven), programs=replayed.programs)
        if findings := _nondeterminism(lab, trial, 9 if trial.call.input.size <= 20_000 else 1):
            return Diagnosis(tuple(findings))
    except Inconclusive as error:
        lab.notes.append(f"An experiment could not run: {error}")
    except OverBudget:
        lab.notes.append("The probe budget ran out. A larger --probe-budget may show more.")
    return _without_proof(lab, model, trial, replayed)


def _in_the_replayed_outputs(lab: Lab, model: AnyModel, trial: Trial, names: list[str]) -> list[Finding]:
    """Findings for just these outputs. They are only indicated, since other outputs differ too."""
    part = trial.differing_only_in(names)
    if not part.failing or part.failing == trial.failing:
        return []
    with suppress(Inconclusive, OverBudget):
        experiment = f"a replay gives both sides' bits in {' and '.join(part.failing)}, but not in the other outputs"
        return [f._replace(evidence="indicated", experiment=experiment) for f in replay(lab, model, part).proven]
    return []


def _without_proof(lab: Lab, model: AnyModel | None, trial: Trial, replayed: Replay | None) -> Diagnosis:
    work = np.longdouble if trial.call.dtype == "float64" else np.float64
    truth = exact(trial.call, trial.inputs, lab.meaning(trial.call), work)
    findings = paddle_differences(lab, trial, truth, work) or indicate(lab, model, trial, replayed, truth)
    if not findings and model and replayed:
        findings = _in_the_replayed_outputs(lab, model, trial, replayed.replayed)
    return Diagnosis(tuple(findings), programs=replayed.programs if replayed else "")


def _too_large(lab: Lab, trial: Trial) -> Diagnosis:
    """Diagnoses a slice of the case, so the findings are only indicated."""
    with suppress(Inconclusive, OverBudget):  # a slice may have too few blocks to race
        if findings := _nondeterminism(lab, trial, 1):
            return Diagnosis(tuple(findings))
    with suppress(Inconclusive, InvalidCall, OverBudget):
        if part := _failing_slice(lab, trial):
            found = _investigate(lab, part)
            if found.cause == "nondeterministic":
                return found
            return found._replace(findings=tuple(f.only_indicated("on a slice") for f in found.findings))
    return _without_proof(lab, None, trial, None) if trial.call.input.size <= 8 * WHOLE_ELEMENTS else Diagnosis()


def diagnose(lab: Lab, trial: Trial) -> Diagnosis:
    """Why two sides' outputs differ, given that their shapes and dtypes agree."""
    model = _model_of(trial.call)
    lab.start_case(model.ordinary_values(trial.inputs) if model else "normal")
    with np.errstate(all="ignore"):
        diagnosis = (_investigate if trial.call.input.size <= WHOLE_ELEMENTS else _too_large)(lab, trial)
    budget = "" if lab.probe_budget is None else f" of a budget of {lab.probe_budget:,}"
    lab.notes.append(f"The candidate was asked for {lab.rows_spent:,} rows{budget}, shared probes included.")
    return diagnosis._replace(experiments=tuple(lab.notes))


def diagnose_refusal(lab: Lab, call: Call, inputs: Inputs) -> Diagnosis | None:
    """For a candidate that raised: does it run on other values of the same call?"""
    lab.start_case()
    model = _model_of(call)
    for stage, words, varied_call, varied, _ in model.ablations(inputs) if model else ():
        if varied_call is call:
            with suppress(Inconclusive, OverBudget):
                lab.ask(call, varied)
                deeds = "raises an error on these values", "takes them"
                finding = Finding(
                    "semantics", stage, *deeds, experiment="it was run on both", detail=f"It runs {words}."
                )
                return Diagnosis((observed(finding),))
    return None
