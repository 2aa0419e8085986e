"""The values that a search tries for one choice, the likeliest first."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, Decision, SumSite
from harness.arithmetic.functions import FUNCTIONS, Function, is_table, known_functions, with_leftovers
from harness.arithmetic.guesses import listed_orders, neighbours, variants
from harness.arithmetic.orders import Accumulator, Lanes, Order
from harness.diagnose.model import AnyModel
from harness.errors import ZeroulpError
from harness.ops.dtypes import HALVES


class Effort(IntEnum):
    QUICK = 0  # formulas, named functions, and orders like those that the side uses elsewhere
    SHORT = 1  # then the common orders
    COMMON = 2  # then other formulas afresh, and functions read as tables
    THOROUGH = 3  # then the rare orders, and trees read from the side


@cache
def cuda_functions(kind: str) -> tuple[Function, ...]:
    """They need a C++ compiler, so they are tried late, and left out without one."""
    try:
        FUNCTIONS["cuda.expf"].compute(np.zeros(1, np.float32))
    except ZeroulpError:
        return ()
    return known_functions(kind, of_cuda=True)


def _in_use(assignment: Assignment, kind: str) -> list[Any]:
    """An author who has written one exp or one sum is likely to use it again."""
    return list(dict.fromkeys(value for choice, value in assignment.items() if choice.kind == kind))


def other_orders(
    model: AnyModel, choice: Choice, decision: Decision, assignment: Assignment, effort: Effort
) -> Iterator[Order]:
    site = decision.options
    assert isinstance(site, SumSite)
    if effort >= Effort.COMMON and any(map(is_table, assignment.values())):  # each try is costly, so few are made
        yield Accumulator("float64" if site.dtype == "float32" else "longdouble")
    yield from variants(decision.value, site)
    yield decision.default
    if effort >= Effort.COMMON:
        yield from model.guesses(choice, site)
    for order in dict.fromkeys([*_in_use(assignment, "order"), decision.value]):
        has_idle_lanes = isinstance(order, Lanes) and order.count >= site.count  # `across` is the same sum
        if not has_idle_lanes:
            yield order
        yield from neighbours(order, site)
    if effort >= Effort.COMMON:
        yield from listed_orders(site, rare=effort == Effort.THOROUGH)


def other_functions(
    model: AnyModel, choice: Choice, decision: Decision, assignment: Assignment, effort: Effort
) -> Iterator[Any]:
    yield from _in_use(assignment, choice.kind)
    yield from decision.options
    if effort >= Effort.COMMON:
        yield from cuda_functions(choice.kind)
        if model.call.dtype not in HALVES:
            yield from with_leftovers(decision.value, model.inner)


def other_listed(choice: Choice, decision: Decision, dtype: str, large_error: bool, unusual_inputs: bool) -> list[Any]:
    """Leaves out what these inputs cannot show, or what would cause a larger error than the one that is seen."""
    if large_error:
        return list(decision.options)
    if choice.is_exceptional and not choice.unfaithful and not unusual_inputs:
        return [decision.default]
    if choice.subject == "every step" and dtype not in HALVES:  # float64 with every step in float32 is float32
        return [None]
    if choice.kind == "rounding":
        return [option for option in decision.options if option in (None, dtype)]
    return list(decision.options)
