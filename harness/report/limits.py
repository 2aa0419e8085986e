"""Whether a result that is not strict is still accurate enough: the gate's --max-error and --as-accurate."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from harness.errors import UsageError, brief, one_of, suggest
from harness.ops.dtypes import FLOATS, HALVES, canonical
from harness.store.results import COMPUTED, OutputError, Result
from harness.store.settings import ReferenceKind

MaxError: TypeAlias = float | Mapping[str, float] | None  # one for all outputs, or one for each dtype

FAULTS = ("semantics", "non_finite", "side_effect", "race", "memory")  # however small the error, these are no rounding
# In epsilons: beyond a kernel that rounds every step, and below one that lacks a term.
GROSS = {"bfloat16": 24.0, "float16": 128.0, "float32": 2.0**16, "float64": 2.0**16}


def max_error_of(texts: Sequence[str]) -> MaxError:
    """From the command line's `16` and `bfloat16=1`. A limit that names its dtype overrides one that does not."""
    limits: dict[str, float] = {}
    for text in sorted(texts, key=lambda text: ("=" in text, not text.startswith("halves"))):
        name, _, number = text.rpartition("=")
        try:
            limits |= dict.fromkeys({"": FLOATS, "halves": HALVES}.get(name, [canonical(name)]), float(number))
        except ValueError:
            raise UsageError(f"--max-error {brief(text)} is not a limit. Write it like 16 or bfloat16=1.") from None
    return limits or None


def _by_dtype(max_error: MaxError) -> Mapping[str, float]:
    if isinstance(max_error, Mapping):
        return {canonical(str(dtype)): limit for dtype, limit in max_error.items()}
    return {} if max_error is None else dict.fromkeys(FLOATS, max_error)


def check_limits(max_error: MaxError, as_accurate: float | None) -> None:
    """Raises UsageError for a limit that nothing could meet, or that anything would."""
    for dtype in _by_dtype(max_error).keys() - set(FLOATS):
        raise UsageError(f"--max-error: {brief(dtype)} is not a dtype. {suggest(dtype, FLOATS)}")
    limits = [("--max-error", limit) for limit in _by_dtype(max_error).values()]
    for flag, limit in limits if as_accurate is None else [*limits, ("--as-accurate", as_accurate)]:
        if not (isinstance(limit, int | float) and 0 <= limit < math.inf):
            raise UsageError(f"{flag} {limit} is out of range. Use a finite number from 0 up.")


def epsilons(error: float) -> str:
    if math.isinf(error):
        return "infinite"
    return f"{error:,.0f} epsilons" if 1000 <= error < 1e12 else f"{error:.4g} epsilons"


def faults_of(result: Result) -> list[str]:
    """A NaN or infinity of the reference's alone is no fault of the candidate's."""
    ours, theirs = (any(error[side] == math.inf for error in result.errors) for side in (1, 2))
    faults = [cause for cause in result.causes.split("+") if cause in FAULTS]
    return [cause for cause in faults if cause != "non_finite" or ours or not theirs]


def is_gross(result: Result) -> bool:
    """Whether some output of the candidate's is further off than rounding explains."""
    return any(
        error.candidate > GROSS.get(result.dtype_of(error.name), 0) and error.candidate > 2 * (error.reference or 0)
        for error in result.errors
    )


def _excess(own: float, other: float | None, limit: float | None, as_accurate: float | None, whose: str) -> str:
    """Why one side's error is too large, if it is. `whose` names the other side."""
    if not math.isfinite(own):
        return "is infinite, from a NaN, an infinity or a changed input"
    if limit is not None and own > limit:
        return f"is {epsilons(own)}, and the limit is {limit:g}"
    if as_accurate is None:
        return ""
    # A side that happens to round perfectly must not demand the same luck, and one that is NaN excuses nothing.
    allowed = as_accurate * (max(other, 1) if other is not None and math.isfinite(other) else 1)
    theirs = "not known" if other is None else "infinite" if math.isinf(other) else f"{other:.4g}"
    return "" if own <= allowed else f"is {epsilons(own)}; {whose} is {theirs}, which allows {allowed:.4g}"


def _broken_in(
    error: OutputError, dtype: str, max_error: MaxError, as_accurate: float | None, reference: ReferenceKind
) -> str:
    limit = _by_dtype(max_error).get(dtype)
    if limit is None and as_accurate is None:
        return f"no limit was given for {dtype}"
    if excess := _excess(error.candidate, error.reference, limit, as_accurate, "the reference's"):
        return f"the error {excess}"
    if reference == "pytorch" or error.reference is None:
        return ""
    # Two sides are near each other only if both are near the exact value.
    limit = GROSS.get(dtype) if limit is None else limit
    if reference == "itself":
        excess = _excess(error.reference, error.candidate, limit, as_accurate, "the whole batch's")
        return excess and f"one sample at a time, the error {excess}"
    excess = _excess(error.reference, None, limit, None, "")
    return excess and f"the reference's error {excess}"


def broken_limits(
    result: Result, max_error: MaxError, as_accurate: float | None, reference: ReferenceKind = "pytorch"
) -> list[str]:
    """A sentence for each reason why the result is not acceptable. With no limit, only a strict pass is."""
    if result.status not in COMPUTED:
        return [f"It is a {result.status}, so it has no error to measure."]
    if max_error is None and as_accurate is None:
        return [] if result.aligned else ["It is not a strict pass, or is one only by luck."]
    if result.status == "strict_pass" and reference != "itself":
        return []
    faults = faults_of(result)
    broken = [f"No limit accepts the cause {one_of(faults)}."] if faults else []
    if result.old_unit:
        return [*broken, "Its errors are in an earlier release's unit, which hid missing terms. Run it again."]
    if not result.errors:
        return broken or ["Its error from the exact value was not measured."]
    for error in result.errors:
        if reason := _broken_in(error, result.dtype_of(error.name), max_error, as_accurate, reference):
            broken.append(f"{error.name}: {reason}.")
    return broken
