"""Whether a result that is not strict is still accurate enough: the gate's --max-error and --as-accurate."""

import math

from harness.errors import UsageError
from harness.store.results import COMPUTED, OutputError, Result


def check_limits(max_error: float | None, as_accurate: float | None) -> None:
    """Raises UsageError for a limit that nothing could meet, or that anything would."""
    for flag, limit in (("--max-error", max_error), ("--as-accurate", as_accurate)):
        if limit is not None and not (isinstance(limit, int | float) and 0 <= limit < math.inf):
            raise UsageError(f"{flag} {limit} is out of range. Use a finite number from 0 up.")


def epsilons(error: float) -> str:
    if math.isinf(error):
        return "infinite"
    return f"{error:,.0f} epsilons" if 1000 <= error < 1e12 else f"{error:.4g} epsilons"


def _excess(error: OutputError, max_error: float | None, as_accurate: float | None) -> str:
    if not math.isfinite(error.candidate):
        return "the error is infinite, from a NaN, an infinity or a changed input"
    measured = f"the error is {epsilons(error.candidate)}"
    if max_error is not None and error.candidate > max_error:
        return f"{measured}, and the limit is {max_error:g}"
    if as_accurate is None:
        return ""
    # A reference that happens to round perfectly must not demand the same luck.
    allowed = as_accurate * max(error.reference or 0, 1)
    if error.candidate <= allowed:
        return ""
    theirs = "not known" if error.reference is None else f"{error.reference:.4g}"
    return f"{measured}; the reference's is {theirs}, which allows {allowed:.4g}"


def broken_limits(result: Result, max_error: float | None, as_accurate: float | None) -> list[str]:
    """A sentence for each reason why the result is not acceptable. With no limit, only a strict pass is."""
    if result.status == "strict_pass":
        return []
    if result.status not in COMPUTED:
        return [f"It is a {result.status}, so it has no error to measure."]
    if max_error is None and as_accurate is None:
        return ["It is not a strict pass."]
    if not result.errors:
        return ["Its error from the exact value was not measured."]
    excesses = ((error.name, _excess(error, max_error, as_accurate)) for error in result.errors)
    return [f"{name}: {excess}." for name, excess in excesses if excess]
