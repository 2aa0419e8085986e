"""The order of a residual's experiments: how the call was made, and then the arithmetic of the plain call."""

from collections.abc import Sequence

from harness.diagnose.calls import batches, history, manner, reruns
from harness.diagnose.classify import diagnose, diagnose_refusal
from harness.diagnose.fused.explain import diagnose_product
from harness.diagnose.lab import Trial
from harness.evaluate.sides import Sides
from harness.evaluate.smaller import explain_by_a_smaller_call
from harness.findings import Diagnosis
from harness.ops import Call, Inputs
from harness.ops.dtypes import HALVES
from harness.store.results import OutputError

_GROSS, _GROSS_IN_HALVES = 1000, 16  # epsilons


def explain_residual(
    sides: Sides, mode: str, trial: Trial, errors: Sequence[OutputError] = (), quick: bool = False
) -> Diagnosis:
    candidate, reference = sides.candidates[mode], sides.references[mode]
    # State in native code goes unseen, so any gross error is also tried as a first call.
    gross = _GROSS_IN_HALVES if trial.call.dtype in HALVES else _GROSS
    suspect = candidate.traces().keeps_state or any(error.candidate > gross for error in errors)
    if suspect and sides.afresh and (found := history.explain(candidate, sides.afresh, trial)):
        return found
    if sides.settings.reference == "rowwise":
        return batches.explain(candidate, trial)
    if trial.call.HAS_PRODUCTS:  # its experiments choose their own sizes
        return manner.explain(candidate, reference, trial, lambda plain: diagnose_product(sides.labs[mode], plain))
    if quick and not suspect and (found := explain_by_a_smaller_call(sides, mode, trial, errors)):
        return found
    return manner.explain(candidate, reference, trial, lambda plain: diagnose(sides.labs[mode], plain))


def explain_error(sides: Sides, mode: str, call: Call, inputs: Inputs) -> Diagnosis | None:
    """For a candidate that raised. Unless it does so every time, a changed call that runs shows nothing."""
    candidate = sides.candidates[mode]
    passing = reruns.passing_error(candidate, call, inputs)
    if not passing and (found := manner.explain_error(candidate, call, inputs)):
        return found
    if sides.afresh and (found := history.explain_error(candidate, sides.afresh, call, inputs)):
        return found
    return passing or diagnose_refusal(sides.labs[mode], call, inputs)
