"""The one menu of ways to divide a sum by its count. A choice offers some of them, in words that suit its stage."""

from collections.abc import Callable

from harness.arithmetic.choices import Choice
from harness.arithmetic.program import Op
from harness.arithmetic.writing import Value

_OF_THE_SUM = {
    "divide": "divides by n",
    "reciprocal": "multiplies by 1 / n",
    "wide_reciprocal": "multiplies by 1 / n in float64",
}
_OF_EACH_TERM = {"each": "divides each term by n", "each_reciprocal": "multiplies each term by 1 / n"}

DIVISION = Choice("Mean", "formula", deeds=_OF_THE_SUM | _OF_EACH_TERM)
BACKWARD_DIVISION = Choice("Backward pass of the mean", "formula", deeds=_OF_THE_SUM)


def divided(value: Value, count: int | Value, how: str, is_stored: bool = True) -> Value:
    """The reciprocal of a count that is no stored tensor is not rounded to a half type."""
    w = value.writer
    n = count if isinstance(count, Value) else w.constant(count, value.dtype)
    if how == "wide_reciprocal":
        return (value.cast("float64") * (1.0 / n.cast("float64"))).cast(value.dtype)
    if how.endswith("reciprocal"):
        return value * (1.0 / n if is_stored else w.exact(Op.DIV, 1.0, n))
    return value / n


def mean_of(terms: Value, add: Callable[[Value], Value], count: int | Value, how: str, is_stored: bool = True) -> Value:
    if how in _OF_EACH_TERM:
        return add(divided(terms, count, how, is_stored))
    return divided(add(terms), count, how, is_stored)
