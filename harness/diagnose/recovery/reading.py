"""Reading a sum's tree or a function's table from a side, when no guess fits."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from harness.arithmetic.choices import Choice, SumSite
from harness.arithmetic.functions import FUNCTIONS, Table
from harness.arithmetic.loops import read_loops
from harness.arithmetic.orders import ByRow, Order
from harness.arithmetic.patterns import pattern_of
from harness.arithmetic.program import Program
from harness.arithmetic.rounding import epsilon
from harness.arithmetic.trees import MOST_TERMS, NotATree, Questions, read_tree
from harness.diagnose.changes import key_of, rows_in
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel, Ask, Inconclusive
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import HALVES, Array
from harness.sides.base import Side

_MOST_TREES = 8
_ROWS_FOR_LOOPS, _FEWEST_FOR_LOOPS = 5000, 100
_TABLE_ROWS = 100_000  # a table is read anew for every sample, and a smaller budget would not last
_CRUDEST = 2.0**-6  # relative. A table that is further off would hide another function
_STEPS = np.arange(1, 65)  # every type holds these arguments exactly
_TYPICAL = {"exp": -_STEPS / 8, "log": 1 + _STEPS / 16, "rsqrt": _STEPS / 8, "reciprocal": 1 + _STEPS / 16}


def _by_row(site: SumSite, questions: Questions) -> Order:
    """Reads one row's tree, gives it to every row with the same answers, and repeats for the other rows."""
    orders: list[Order] = []
    chosen: dict[int, int] = {}
    answers: list[Array] = []

    def ask(row: int, i: Array, j: Array, k: Array) -> Array:
        answers.append(questions(i, j, k).reshape(len(i), -1))
        return answers[-1][:, row]

    waiting = [0]
    while waiting:
        if len(orders) == _MOST_TREES:
            raise NotATree
        answers.clear()
        orders.append(pattern_of(read_tree(site.count, partial(ask, waiting[0])), site))
        table = np.concatenate(answers)
        chosen |= dict.fromkeys(np.flatnonzero((table == table[:, waiting[:1]]).all(0)).tolist(), len(orders) - 1)
        waiting = [row for row in range(table.shape[1]) if row not in chosen]
    return orders[0] if len(orders) == 1 else ByRow(tuple(orders), tuple(chosen[row] for row in sorted(chosen)))


def _order(site: SumSite, questions: Questions) -> Order | None:
    with suppress(NotATree, Inconclusive):
        return _by_row(site, questions)
    return None


def _exact(kind: str, x: Array) -> Array:
    return FUNCTIONS["ieee.reciprocal" if kind == "reciprocal" else f"exact.{kind}"].compute(x)


def _guarded(kind: str, dtype: str, read: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Gives NaN, so that no program matches, wherever the side's value is far from the true function's."""

    def compute(x: Array) -> Array:
        if x.dtype != dtype:  # or a wider program could match a side that is not wider
            return np.full_like(x, np.nan)
        exact = _exact(kind, x)
        asked = np.isfinite(x) & np.isfinite(exact) & (exact != 0)
        arguments, places = np.unique(x[asked], return_inverse=True)
        values = exact.copy()
        try:
            values[asked] = read(arguments)[places] if arguments.size else 0
        except Inconclusive:
            return np.full_like(x, np.nan)
        near = np.abs(values - exact) <= _CRUDEST * np.abs(exact) + 2 * np.finfo(x.dtype).smallest_normal
        return np.where(near | ~asked, values, np.nan)

    return compute


def _is_scaled(x: Array, errors: Array, dtype: str) -> bool:
    """Whether these are the errors of exp(a * x), which is another temperature and no approximation."""
    slope = float(errors @ x / (x @ x))
    return abs(slope) > 4 * epsilon(dtype) and bool(np.std(errors - slope * x) < np.std(errors) / 3)


def _table(kind: str, dtype: str, read: Callable[[Array], Array]) -> Table | None:
    compute, x = _guarded(kind, dtype, read), _TYPICAL[kind].astype(dtype)
    values, exact = compute(x), _exact(kind, x)
    errors = values.astype(np.float64) / exact - 1
    if not np.isfinite(errors).all():
        return None
    if kind == "exp" and _is_scaled(x, errors, dtype):
        return None
    worst = float(np.abs(errors).max())
    size = f"{math.ceil(worst / epsilon(dtype)):,} ULP" if worst < 1000 * epsilon(dtype) else f"{worst:.1g} (relative)"
    return Table(kind, f"its own {kind}, read as a table: within {size} on {len(x)} arguments", read=compute)


class _Rationed:
    """Refuses calls beyond a number of rows, so that one reading cannot use up the whole budget."""

    def __init__(self, ask: Ask) -> None:
        self.ask, self.rows = ask, 0

    def __call__(self, call: Call, inputs: Inputs) -> Outputs:
        self.rows -= rows_in(call)
        if self.rows < 0:
            raise Inconclusive("the probe budget is too small to read this tree")
        return self.ask(call, inputs)


def _loops(site: SumSite, questions: Questions, most: int) -> tuple[Order, ...]:
    found: list[list[Order]] = []
    with suppress(Inconclusive):
        found.extend(islice(read_loops(site.count, questions), most))
    return tuple(chain.from_iterable(found))


def _orders(lab: Lab, side: Side, model: AnyModel, choice: Choice, site: SumSite, first_only: bool) -> Iterator[Order]:
    rationed, allowed = _Rationed(partial(lab.probe, side)), lab.affordable(1 << 40, 6)
    if site.count not in model.sizes.values() or site.count < 3:  # a padded row has terms that no question reaches
        return
    key = side is lab.candidate, key_of(model.call), choice, site
    ways = list(enumerate(model.questions(choice, rationed)))
    if site.count <= MOST_TERMS:
        for way, questions in ways if site.count * site.count.bit_length() <= allowed else ():
            rationed.rows = allowed
            if order := lab.remember((key, way), partial(_order, site, questions)):
                yield order
    elif allowed >= _FEWEST_FOR_LOOPS:
        # The later attempts ask many more questions, so they are made in one way only.
        attempts = [(1, way) for way in ways] + [(3, way) for way in ways[:1]]
        for most, (way, questions) in attempts[:1] if first_only else attempts:
            rationed.rows = min(allowed, _ROWS_FOR_LOOPS)
            yield from lab.remember((key, way, most), partial(_loops, site, questions, most))


def _tables(lab: Lab, side: Side, model: AnyModel, choice: Choice, program: Program) -> Iterator[Table | None]:
    """An exp is read with no help from the program. Each search gets the same table, so a replay reads it once."""
    for way, read in enumerate(model.tables(choice, partial(lab.probe, side), program.assignment)):
        table = partial(_table, choice.kind, model.call.dtype, read)
        key = side is lab.candidate, key_of(model.call), choice, way
        yield lab.remember(key, table) if choice.kind == "exp" else table()


def readings(
    lab: Lab, side: Side, model: AnyModel, choice: Choice, program: Program, first_only: bool = False
) -> Iterator[Any]:
    """Values for one choice. A half type hides a table, which then comes from float32."""
    site, dtype = program.decisions[choice].options, model.call.dtype
    if isinstance(site, SumSite):
        yield from _orders(lab, side, model, choice, site, first_only)
    elif choice.kind in _TYPICAL and dtype not in HALVES and lab.affordable(_TABLE_ROWS, 1) == _TABLE_ROWS:
        yield from filter(None, _tables(lab, side, model, choice, program))
