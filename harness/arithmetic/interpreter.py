"""The one interpreter. It remembers its steps' results, so a program that differs late costs only its last steps."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from harness.arithmetic.functions import Table, is_table, with_table
from harness.arithmetic.orders import Place, padded
from harness.arithmetic.products import run_product
from harness.arithmetic.program import Axes, Op, Program, Step
from harness.arithmetic.rounding import Array, cast, flushed, fma, rounded

_REMEMBERED_BYTES = 1 << 26
_TABLE_COST = 1024  # for each element, against one addition
_MOST_ENTRIES = 512  # of a table in a stored program

# Each takes the operands, and then the details.
_ELEMENTWISE: dict[Op, Callable[..., Any]] = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: np.divide,
    Op.FMA: fma,
    Op.NEG: np.negative,
    Op.ABS: np.abs,
    Op.LARGER: np.maximum,
    Op.EQUAL: np.equal,
    Op.WHERE: np.where,
    Op.SPREAD: lambda x, other: np.broadcast_to(x, other.shape),
    Op.FLUSH: flushed,
    Op.ROUND: rounded,
    Op.CAST: cast,
}
_ALONG_THE_LAST_AXIS: dict[Op, Callable[..., Any]] = {
    Op.IS_ARGMAX: lambda x: np.arange(x.shape[-1]) == x.argmax(-1, keepdims=True),
    Op.PAD: lambda x, count: padded(x, 0, count),
    Op.FIRST: lambda x, count: x[..., :count],
    Op.MAX: lambda x: x.max(-1, keepdims=True),
    Op.COUNT: lambda marks: marks.sum(-1, keepdims=True).astype(np.float32),
    Op.PICK: lambda x, index: np.take_along_axis(x, index, -1),
    Op.COLUMN: lambda x, index: x[..., index : index + 1],
}
# These depend on where a row stands. Each takes that place, the operands as (rows, terms), and the details.
_BY_ROWS: dict[Op, Callable[..., Any]] = {
    Op.FUNCTION: lambda place, x, function: function(x, place),
    Op.WELFORD: lambda place, x, update: update(x, place),
    Op.ONLINE: lambda place, x, order, exp: order.add_exponentials(x, exp, place),
    Op.LOGSUMEXP: lambda place, x, order, exp, log: order.logsumexp(x, exp, log, place),
    Op.LEFTOVER: lambda place, x, block: place.in_leftover_column(block),
}


class _Rows(NamedTuple):
    """How one step sees its operands as (rows, terms)."""

    order: tuple[int, ...]  # moves the axes of the terms to the end
    back: tuple[int, ...]
    shape: tuple[int, ...]  # of the axes before those
    place: Place


@lru_cache(maxsize=256)
def _rows_of(axes: Axes, sizes: tuple[int, ...], inner: int, first_row: int, result: Axes, along: Axes) -> _Rows:
    """`sizes` starts with the number of draws."""
    others = [axis for axis in axes if axis not in along]
    order = (0, *(1 + axes.index(axis) for axis in (*others, *along)))
    lengths = {axis: sizes[1 + axes.index(axis)] if axis in result else 1 for axis in others}
    if along != axes[-1:]:
        inner = math.prod(lengths[axis] for axis in axes[axes.index(along[-1]) + 1 :])
    count = math.prod(lengths.values())
    first = first_row * count // sizes[1] if axes[0] in result else 0
    place = Place(np.tile(np.arange(first, first + count), sizes[0]), inner)
    return _Rows(order, tuple(np.argsort(order).tolist()), (sizes[0], *lengths.values()), place)


def _reduce(place: Place, operands: list[Array], order: Any) -> Any:
    if operands[-1].dtype == bool:
        place, operands = place._replace(kept=operands[-1]), operands[:-1]
    return order.add(*operands, place) if len(operands) == 1 else order.dot(*np.broadcast_arrays(*operands), place)


def _cost(step: Step, axes: Axes) -> int:
    """Of each element, against one addition."""
    if not step.along or not step.axes:
        return 1
    if step.op is Op.REDUCE:
        return 3 if len(step.operands) == 1 and step.along == axes[-1:] else 4
    if step.op is Op.FUNCTION and step.details[0].kind == "exp":
        return 3
    return 8 if step.op in (Op.ONLINE, Op.WELFORD) else 1


class Interpreter:
    """Runs programs on several draws of one call's inputs.

    Each array is (draws, *the program's axes), with a length of 1 along an axis that it lacks. `samples` is the size
    of the first axis, and `inner` the distance in the side's memory between neighbours along the last. For a piece of a
    larger tensor, `first_row` is where it starts.
    """

    def __init__(self, inputs: Mapping[str, Array], samples: int, inner: int = 1, first_row: int = 0) -> None:
        self.inputs, self.inner, self.first_row = inputs, inner, first_row
        lengths: list[int] = np.max([array.shape for array in inputs.values()], 0).tolist()
        self.draws, self._sizes = lengths[0], (lengths[0], samples, *lengths[2:])
        self._numbers: dict[tuple[Any, ...], int] = {}  # equal steps on equal operands share one
        self._latest: tuple[Program, list[int]] | None = None
        self._results: dict[int, Any] = {}
        self._bytes, self._most_bytes = 0, max(_REMEMBERED_BYTES, *(16 * array.nbytes for array in inputs.values()))
        self._entries: dict[Table, dict[float, float]] = {}
        self.tables_read = 0  # each takes many calls of a side
        self.work = 0  # elements read by the steps that were not remembered

    def _numbered(self, program: Program) -> list[int]:
        if self._latest is None or self._latest[0] is not program:
            numbers: list[int] = []
            for op, operands, dtype, axes, along, details in program.steps:
                key = (op, dtype, axes, along, details, *[numbers[operand] for operand in operands])
                numbers.append(self._numbers.setdefault(key, len(self._numbers)))
            self._latest = program, numbers
        return self._latest[1]

    def run(self, program: Program, names: Iterable[str]) -> dict[str, Array]:
        if self._bytes > self._most_bytes:
            self._numbers, self._results, self._bytes, self._latest = {}, {}, 0, None
        numbers = self._numbered(program)

        def result(index: int) -> Any:
            if numbers[index] not in self._results:
                step = program.steps[index]
                operands = [result(operand) for operand in step.operands]
                value = self._results[numbers[index]] = self._compute(step, operands, program.axes)
                self.work += max([each.size for each in operands], default=0) * _cost(step, program.axes)
                self._bytes += value.nbytes
            return self._results[numbers[index]]

        with np.errstate(all="ignore"):
            return {name: result(program.outputs[name]) for name in names}

    def _compute(self, step: Step, operands: list[Array], axes: Axes) -> Any:
        if step.op in _ELEMENTWISE:
            return _ELEMENTWISE[step.op](*operands, *step.details)
        if step.op in _ALONG_THE_LAST_AXIS:
            axis = 1 + axes.index(step.along[0])
            moved = [operand.swapaxes(axis, -1) for operand in operands]
            return _ALONG_THE_LAST_AXIS[step.op](*moved, *step.details).swapaxes(axis, -1)
        if step.op is Op.INPUT:
            return self.inputs[step.details[0]]
        if step.op is Op.CONSTANT:
            return np.full((1,) * len(self._sizes), step.details[0], step.dtype)
        if step.op is Op.PRODUCT:
            return run_product(step, operands, axes)
        rows = _rows_of(axes, self._sizes, self.inner, self.first_row, step.axes, step.along)
        flat, details = [self._as_rows(operand, rows) for operand in operands], step.details
        if any(map(is_table, details)):
            self.tables_read += 1
            self.work += flat[0].size * _TABLE_COST
            if flat[0].size <= _MOST_ENTRIES:
                details = tuple(with_table(detail, self._recording) for detail in details)
        if step.op is Op.REDUCE:
            result = _reduce(rows.place, flat, *details)
        else:
            result = _BY_ROWS[step.op](rows.place, *flat, *details)
        return result.reshape(*rows.shape, -1, *[1] * (len(step.along) - 1)).transpose(rows.back)

    def _as_rows(self, values: Array, rows: _Rows) -> Array:
        values, count = values.transpose(rows.order), len(rows.place.rows)
        terms = values.shape[len(rows.shape) :]
        if values.shape != rows.shape + terms:
            values = np.broadcast_to(values, rows.shape + terms)
        if len(terms) > 1:  # into the order of memory
            values = values.reshape(count, -1, self.inner, terms[-1]).swapaxes(2, 3)
        return values.reshape(count, -1)

    def _recording(self, table: Table) -> Table:
        def read(x: Array) -> Array:
            values = table.compute(x)
            self._entries.setdefault(table, {}).update(zip(x.ravel().tolist(), values.ravel().tolist(), strict=True))
            return values

        return replace(table, read=read)

    def with_entries(self, program: Program) -> Program:
        """The program without its need for a side: each table holds what was read of it here, if that was little."""

        def filled(table: Table) -> Table:
            return Table(table.kind, table.words, tuple(self._entries.get(table, {}).items()))

        steps = (step._replace(details=tuple(with_table(d, filled) for d in step.details)) for step in program.steps)
        return program._replace(steps=list(steps))
