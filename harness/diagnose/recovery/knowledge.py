"""What is known of a side's program for a call, and what of that carries over from a simpler call."""

from typing import NamedTuple

from harness.arithmetic.choices import Assignment, Choice
from harness.ops import Call


class Recovered(NamedTuple):
    """The fields `by_rows` leave out totals, such as a mean loss, which often match by chance."""

    assignment: Assignment
    replayed: frozenset[str] = frozenset()  # the outputs whose bits it gave on the draws that it was fitted to
    failed: frozenset[str] = frozenset()  # those that a search did not fit
    failed_by_rows: frozenset[str] = frozenset()
    settled: frozenset[Choice] = frozenset()  # the choices behind the replayed outputs
    settled_by_rows: frozenset[Choice] = frozenset()
    is_far: bool = False  # no program came near its results


def _from_another_dtype(known: Recovered, simpler: Recovered) -> Recovered:
    """Takes the formulas from float32, which shows them best, and its other choices only where none is known."""
    formulas = {choice for choice in simpler.settled if choice.cause in ("formula", "semantics")}
    unsettled_orders = {choice for choice in known.assignment if choice.kind == "order"} - known.settled
    own = {choice: value for choice, value in known.assignment.items() if choice not in formulas | unsettled_orders}
    return known._replace(assignment={**simpler.assignment, **own}, settled=known.settled | formulas)


def _from_the_same_dtype(known: Recovered, simpler: Recovered, same_shape: bool) -> Recovered:
    """Everything carries over. An order from another shape is only a guess."""
    settled = {choice for choice in simpler.settled if same_shape or choice.kind != "order"}
    return known._replace(assignment={**known.assignment, **simpler.assignment}, settled=known.settled | settled)


def carried_over(call: Call, simpler_calls: list[tuple[Call, Recovered]]) -> Recovered:
    known = Recovered({})
    for other, simpler in simpler_calls:
        if simpler.is_far and other.input.shape != call.input.shape:
            continue  # a kernel that is written for long rows may be plain wrong on short ones
        if other.dtype == call.dtype:
            known = _from_the_same_dtype(known, simpler, other.input.shape == call.input.shape)
        else:
            known = _from_another_dtype(known, simpler)
        known = known._replace(failed=known.failed | simpler.failed)
        if other.input == call.input:  # the very same rows
            known = known._replace(
                failed_by_rows=known.failed_by_rows | simpler.failed_by_rows,
                settled_by_rows=known.settled_by_rows | simpler.settled_by_rows,
            )
    return known
