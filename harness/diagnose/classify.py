"""The order of the experiments on a plain call. evaluate/causes.py first rules out what calls/ looks for.

1. Run each side again.
2. Recover both sides' programs, and put them to the verifier.
3. Without a proof, hold the outputs against the exact value, and say what was seen.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from harness.diagnose.calls.reruns import unrepeatable
from harness.diagnose.families import model_of
from harness.diagnose.hints.indicate import indicate
from harness.diagnose.hints.paddle_meaning import paddle_differences
from harness.diagnose.lab import Lab, OverBudget, Trial, differing
from harness.diagnose.large import proven_in_pieces, slice_of
from harness.diagnose.model import LARGE, WHOLE_ELEMENTS, AnyModel, Inconclusive
from harness.diagnose.recovery.replay import Replay, established, replay
from harness.diagnose.verify import Proof, observed
from harness.errors import InvalidCall
from harness.findings import Diagnosis, Finding
from harness.ops import Call, Inputs
from harness.ops.exact import exact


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


def _model_of(call: Call) -> AnyModel | None:
    return model_of(call) if call.input.size else None


def _investigate(lab: Lab, trial: Trial) -> tuple[Diagnosis, Proof | None]:
    model, replayed = _model_of(trial.call), None
    try:
        if findings := _nondeterminism(lab, trial, 1):
            return Diagnosis(tuple(findings)), None
        replayed = replay(lab, model, trial) if model else None
        if replayed and replayed.proven:
            return Diagnosis(tuple(replayed.proven), programs=replayed.programs), replayed.proof
        if findings := _nondeterminism(lab, trial, 9 if trial.call.input.size <= 20_000 else 1):
            return Diagnosis(tuple(findings)), None
    except Inconclusive as error:
        lab.notes.append(f"An experiment could not run: {error}")
    except OverBudget:
        lab.notes.append("The probe budget ran out. A larger --probe-budget may show more.")
    return _without_proof(lab, model, trial, replayed), None


def _without_proof(lab: Lab, model: AnyModel | None, trial: Trial, replayed: Replay | None) -> Diagnosis:
    work = np.longdouble if trial.call.dtype == "float64" else np.float64
    truth = exact(trial.call, trial.inputs, lab.meaning(trial.call), work)
    findings = paddle_differences(lab, trial, truth, work) or indicate(lab, model, trial, replayed, truth)
    return Diagnosis(tuple(findings), programs=replayed.programs if replayed else "")


def _of_a_slice(finding: Finding, call: Call) -> Finding:
    """Its rows and values are not the case's own."""
    where = f"on a slice of shape {list(call.input.shape)}"
    detail = f"That was shown {where}. {finding.detail}".strip()
    return finding._replace(detail=detail) if finding.detail or finding.evidence == "indicated" else finding


def _from_slices(lab: Lab, model: AnyModel | None, trial: Trial) -> Diagnosis | None:
    """A kernel may launch in another way for few rows, so a larger slice follows if the first one's programs miss."""
    found = None
    for elements in (LARGE, WHOLE_ELEMENTS):
        if not (part := slice_of(lab, trial, elements)):
            break
        diagnosis, proof = _investigate(lab, part) if part.failing else (Diagnosis(), None)
        if diagnosis.cause == "nondeterministic":
            return diagnosis
        if diagnosis.findings:
            findings = (_of_a_slice(f.only_indicated("on a slice"), part.call) for f in diagnosis.findings)
            found = diagnosis._replace(findings=tuple(findings))
        if not model or (part.failing and not proof):
            break
        own = model.for_call(part.call)
        proof = proof or established(lab, own)
        if whole := proven_in_pieces(lab, model, trial, own, proof):
            return whole._replace(findings=tuple(_of_a_slice(finding, part.call) for finding in whole.findings))
    return found


def _too_large(lab: Lab, model: AnyModel | None, trial: Trial) -> Diagnosis:
    with suppress(Inconclusive, OverBudget):  # a slice may have too few blocks to race
        if findings := _nondeterminism(lab, trial, 1):
            return Diagnosis(tuple(findings))
    with suppress(Inconclusive, InvalidCall, OverBudget):
        if found := _from_slices(lab, model, trial):
            return found
    return _without_proof(lab, None, trial, None) if trial.call.input.size <= 8 * WHOLE_ELEMENTS else Diagnosis()


def _of_failing_outputs(findings: Sequence[Finding], failing: list[str]) -> tuple[Finding, ...]:
    """A finding names only outputs that differ in this case, and is dropped if it touches none of them."""
    kept = (finding for finding in findings if not finding.outputs or set(finding.outputs) & set(failing))
    return tuple(finding._replace(outputs=tuple(n for n in finding.outputs if n in failing)) for finding in kept)


def diagnose(lab: Lab, trial: Trial) -> Diagnosis:
    """Why two sides' outputs differ, given that their shapes and dtypes agree."""
    model = _model_of(trial.call)
    lab.start_case(model.ordinary_values(trial.inputs) if model else "normal")
    with np.errstate(all="ignore"):
        is_large = trial.call.input.size > WHOLE_ELEMENTS
        diagnosis = _too_large(lab, model, trial) if is_large else _investigate(lab, trial)[0]
    budget = "" if lab.probe_budget is None else f" of a budget of {lab.probe_budget:,}"
    lab.notes.append(f"The candidate was asked for {lab.rows_spent:,} rows{budget}, shared probes included.")
    if diagnosis.cause != "nondeterministic":
        diagnosis = diagnosis._replace(findings=_of_failing_outputs(diagnosis.findings, trial.failing))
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
