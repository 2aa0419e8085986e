"""Whether one result is worse than what a baseline holds for its case."""

import math
from typing import NamedTuple

from harness.ops.dtypes import FLOATS, HALVES, epsilon
from harness.report.baseline import Accepted, bits_text
from harness.report.limits import GROSS, epsilons, faults_of
from harness.store.results import COMPUTED, OutputError, Result

DEATHS = ("crash", "timeout")

# The limits below are in epsilons.
# An error up to this never counts as doubled: an equally good order of adding took one from 0.98 to 1.97.
_LUCK, _LUCK_IN_HALVES = 2, 1  # a half type is rounded once, from a wider sum
_SUMS = 1000  # no order of adding is further off than this, in the longest rows of the default sweep
_FEW_ROUNDINGS = 32
_SOUND_IN_HALVES = 4  # their sums are wide, so only the rounding of a stored tensor adds to the last one
# What each `unstable` mark explains: another last bit of a log or a product, or a total's blocks in another order.
_MARKS = {"processor": 2, "contraction": 4, "atomics": 16}

_COARSEST = 2**-5  # as a share of the terms: a few roundings to bfloat16
_ROUNDING_CAUSES = ("reduction_order", "math_function", "precision", "formula")
_HIDDEN_FAULTS = ("race", "memory")  # the outputs may look right until the kernel meets a card
_ALWAYS_SEEN = (*_HIDDEN_FAULTS, "side_effect")  # also by a run without diagnosis


class Bits(NamedTuple):
    """Digests of a case's outputs, where they are known."""

    candidate: str
    reference: str


class Regression(NamedTuple):
    kind: str  # the heading that lists it
    reason: str = ""


_STOPPED = "cases that stopped passing"
_NON_FINITE = "accepted residuals that turned non-finite"
_GREW = "accepted residuals whose error more than doubled"
_FAULT = "accepted residuals with a new fault"
_UNMEASURED = "accepted residuals that changed and are far off, where the baseline has errors in another unit"
_UNEXCUSED = "unstable cases that moved further than their mark explains"
_SILENT = "cases that failed loudly or were skipped, and now give a wrong answer"


def _reference_error(error: OutputError) -> float:
    """Where it is unknown or infinite it excuses nothing."""
    return error.reference if error.reference is not None and math.isfinite(error.reference) else 0


def _beyond(result: Result, bound: float, in_halves: float | None = None) -> str:
    """The first error that is over the bound, and over twice the reference's, in words.

    A half type has a lower bound, since a result of all zeros is only 128 epsilons of bfloat16 off.
    """
    for error in result.errors:
        dtype = result.dtype_of(error.name)
        allowed = min(bound, in_halves or GROSS[dtype]) if dtype in HALVES else bound
        if error.candidate > max(allowed, 2 * _reference_error(error)):
            return f"{error.name}: the error is {epsilons(error.candidate)}."
    return ""


def _one_sided_non_finite(result: Result) -> bool:
    """A NaN or infinity where the reference has none, unless the reference is the side that is wrong."""
    if result.errors:
        return any(math.isinf(error.candidate) for error in result.errors)
    return math.inf in (result.max_ulp, result.max_abs_diff) and result.closer != "candidate"


def _lost_pass(result: Result, mark: str) -> Regression | None:
    """For a case that passed. Its error was then the reference's."""
    if not mark or result.status not in COMPUTED or set(faults_of(result)) - {"non_finite"}:
        return Regression(_STOPPED)
    slack = _MARKS.get(mark, 0)
    for error in result.errors:
        reference = slack if error.reference is None else _reference_error(error)
        allowed = slack + reference * (2 if mark == "atomics" else 1)
        if error.candidate > allowed:
            reason = f"{error.name}: the error is {epsilons(error.candidate)}, and {mark} explains {allowed:.4g}."
            return Regression(_UNEXCUSED, reason)
    if result.errors and mark != "contraction":
        return None
    explained = result.unstable_ulp if mark == "contraction" else slack
    if result.max_ulp is None or result.max_ulp > explained:
        return Regression(_UNEXCUSED, f"The mark {mark} explains {explained:,g} ULP.")
    return None


def _errors_grew(was: Accepted, result: Result, slack: float) -> Regression | None:
    before = was["errors"]
    for error in result.errors:
        old = before.get(error.name, _reference_error(error))
        allowed = max(2 * old, old + slack, _LUCK_IN_HALVES if result.dtype_of(error.name) in HALVES else _LUCK)
        takes_the_references = error.candidate == error.reference != math.inf  # this output was aligned
        if error.candidate > allowed and not takes_the_references:
            reason = f"{error.name}: the error was {epsilons(old)}, and is now {epsilons(error.candidate)}."
            return Regression(_NON_FINITE if math.isinf(error.candidate) else _GREW, reason)
    return _spread(was, result)


def _spread(was: Accepted, result: Result) -> Regression | None:
    """The worst error does not grow when a fault spreads from one row to all."""
    count, old_count = result.mismatched or 0, was.get("mismatched", math.inf)
    if count > 2 * old_count and _beyond(result, _FEW_ROUNDINGS if _is_fault(result) else _SUMS):
        return Regression(_GREW, f"{old_count:,} elements differed, and now {count:,} do.")
    return None


def _distances_grew(was: Accepted, result: Result, slack: float) -> Regression | None:
    """Where the two results have no errors in one unit."""
    if _one_sided_non_finite(result) and was["max_ulp"] != math.inf:
        return Regression(_NON_FINITE)
    pairs = [(was["max_ulp"], result.max_ulp or 0)]
    if "error_ulp" in was and result.candidate_error_ulp is not None:
        pairs.append((was["error_ulp"], result.candidate_error_ulp))  # it may move away, toward the exact value
    if all(new > max(2 * old, old + slack, 1) for old, new in pairs):
        return Regression(_GREW, f"It was {pairs[-1][0]:,g} ULP off, and is now {pairs[-1][1]:,g}.")
    return None


def _is_fault(result: Result) -> bool:
    return result.cause not in ("", "unexplained", "nondeterministic", *_ROUNDING_CAUSES)


def _outgrew_its_cause(cause: str, result: Result) -> Regression | None:
    """A baseline of format 1 has no errors, but a cause still says how large one can have been."""
    if cause not in _ROUNDING_CAUSES:
        is_new = cause not in ("", "non_finite") and result.cause == "non_finite"
        return Regression(_NON_FINITE) if is_new and _one_sided_non_finite(result) else None
    if _one_sided_non_finite(result):
        return Regression(_NON_FINITE)
    coarsest = _COARSEST / epsilon(result.dtype) if result.dtype in FLOATS else math.inf
    if _is_fault(result):
        bound = min(_FEW_ROUNDINGS, coarsest)
    elif cause == result.cause:
        bound = max(coarsest, _SUMS)
    else:
        bound = _SUMS if cause == "reduction_order" else max(coarsest, _FEW_ROUNDINGS)
    if excess := _beyond(result, bound):
        return Regression(_FAULT, f"{excess} It was accepted as {cause}, which cannot explain that.")
    if not result.errors and _is_fault(result):
        return Regression(_FAULT, f"It was accepted as {cause}.")
    return None


def _worse_in_another_unit(was: Accepted, result: Result, slack: float) -> Regression | None:
    """One of the two is of format 2. Distances in ULP and infinite errors mean the same in both."""
    if (was.get("max_ulp"), was.get("mismatched")) == (result.max_ulp, result.mismatched):
        return None
    if any(math.isinf(e.candidate) and was["errors"].get(e.name) != math.inf for e in result.errors):
        return Regression(_NON_FINITE)
    if not (excess := _beyond(result, _LUCK, _LUCK_IN_HALVES)):
        return None
    if _beyond(result, _SUMS, _SOUND_IN_HALVES):
        return Regression(_UNMEASURED, excess)
    return _distances_grew(was, result, slack) if "max_ulp" in was else None


def _worse_residual(was: Accepted, result: Result, slack: float) -> Regression | None:
    """For a case that gave comparable outputs then, and gives outputs now."""
    if result.cause == "shape_or_dtype":
        return Regression(_FAULT)
    causes_before = was.get("causes", was["cause"]).split("+")
    if new := [cause for cause in faults_of(result) if cause in _ALWAYS_SEEN and cause not in causes_before]:
        return Regression(_FAULT, f"It now has the cause {new[0]}.")
    if was["status"] == "within_tolerance" and result.status == "mismatch" and not slack:
        return Regression("accepted residuals that left their tolerance")
    if "errors" in was and result.errors:
        if dropped := was["errors"].keys() - {error.name for error in result.errors}:
            return Regression(_FAULT, f"{min(dropped)} is no longer compared.")
        same_unit = was.get("old_unit", False) == result.old_unit
        return (_errors_grew if same_unit else _worse_in_another_unit)(was, result, slack)
    if "max_ulp" in was and result.max_ulp is not None:
        return _distances_grew(was, result, slack)
    if "errors" in was:
        return Regression(_FAULT, "Its error can no longer be measured.")
    return _outgrew_its_cause(was["cause"], result)


def _new_meaning(was: Accepted, result: Result) -> Regression | None:
    """For a case that was diagnosed as rounding alone. Another function is worse however small its error."""
    was_rounding = set(was.get("causes", was["cause"]).split("+")) <= set(_ROUNDING_CAUSES)
    if was_rounding and result.errors and "semantics" in faults_of(result):
        return Regression(_FAULT, f"It was accepted as {was['cause']}, and now has the cause semantics.")
    return None


def regression(was: Accepted | None, result: Result, was_unstable: bool, bits: Bits) -> Regression | None:
    """`was` is None for a case that passed, and `bits` are both sides' at that time.

    A mark excuses only if the baseline had one too, and the processor only if the reference's bits did move.
    """
    same_reference = result.unstable == "processor" and bool(bits.reference) and bits.reference == result.reference_bits
    mark = result.unstable if was_unstable and not same_reference else ""
    if result.status == "strict_pass":
        became_unstable = was is None and result.unstable and not was_unstable
        return Regression("passing cases that became unstable") if became_unstable else None
    if was is None:
        if mark == "processor" and bits.candidate and bits.candidate == bits_text(result) and not faults_of(result):
            return None  # only the reference has moved
        return _lost_pass(result, mark)
    if was["status"] in COMPUTED and result.status not in COMPUTED:
        fate = "now raise" if result.status == "candidate_error" else "are no longer compared"
        return Regression(f"accepted residuals that {fate}")
    if result.status not in COMPUTED:
        return None
    is_mended = was["cause"] in _HIDDEN_FAULTS and result.cause not in _HIDDEN_FAULTS  # its old distance was luck
    if was["status"] in COMPUTED and was["cause"] != "shape_or_dtype" and not is_mended:
        return _worse_residual(was, result, _MARKS.get(mark, 0)) or _new_meaning(was, result)
    excess = _beyond(result, _SUMS, _SOUND_IN_HALVES)
    is_new_shape = result.cause == "shape_or_dtype" != was["cause"]
    is_wrong = excess or _one_sided_non_finite(result) or faults_of(result) or is_new_shape
    return Regression(_SILENT, excess) if is_wrong else None
