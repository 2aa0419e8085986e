"""The one interpreter. It remembers its steps' results, so a program that differs late costs only its last steps."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from harness.arithmetic.functions import is_table
from harness.arithmetic.orders import Place, padded
from harness.arithmetic.program import Program
from harness.arithmetic.rounding import Array, cast, flushed, fma, rounded

_REMEMBERED_BYTES = 1 << 26

_COSTS = {"exp": 3, "sum": 3, "dot": 4, "down": 4, "online": 8, "welford": 8}  # against one addition
_TABLE_COST = 256

_PLAIN: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "spread": lambda value, like: np.broadcast_to(value, like.shape),
    "fma": fma,
    "larger": np.maximum,
    "equal": np.equal,
    "where": np.where,
    "flush": flushed,
    "max": lambda x: x.max(-1, keepdims=True),
    "is_argmax": lambda x: np.arange(x.shape[-1]) == x.argmax(-1, keepdims=True),  # the first of equal maxima
    "pick": lambda x, index: np.take_along_axis(x, index, -1),
    "count": lambda marks: marks.sum((1, 2), keepdims=True).astype(np.float32),
}
_WITH_DETAIL: dict[str, Callable[..., Any]] = {
    "round": rounded,
    "cast": cast,
    "pad": lambda x, count: padded(x, 0, count),
    "column": lambda x, place: x[..., place : place + 1],
    "first": lambda x, count: x[..., :count],
}


class Interpreter:
    """Tiles programs on several draws of one call's inputs, each stacked as (draws, samples, classes)."""

    def __init__(self, inputs: Mapping[str, Array], samples: int, inner: int = 1) -> None:
        self.inputs, self.draws, self.samples = inputs, len(next(iter(inputs.values()))), samples
        self.place = Place(np.tile(np.arange(samples), self.draws), inner)
        self._numbers: dict[tuple[Any, ...], int] = {}  # equal steps on equal operands share one
        self._latest: tuple[Program, list[int]] | None = None
        self._results: dict[int, Any] = {}
        self._bytes = 0
        self.tables_read = 0  # each takes many calls of a side
        self.work = 0  # elements read by the steps that were not remembered

    def forget(self) -> None:
        self._numbers, self._results, self._bytes, self._latest = {}, {}, 0, None

    def _numbered(self, program: Program) -> list[int]:
        if self._latest is None or self._latest[0] is not program:
            numbers: list[int] = []
            for op, operands, detail in program.steps:
                key = (op, detail, *[numbers[operand] for operand in operands])
                numbers.append(self._numbers.setdefault(key, len(self._numbers)))
            self._latest = program, numbers
        return self._latest[1]

    def run(self, program: Program, names: Iterable[str]) -> dict[str, Array]:
        if self._bytes > max(_REMEMBERED_BYTES, 16 * max(array.nbytes for array in self.inputs.values())):
            self.forget()
        numbers = self._numbered(program)

        def result(step: int) -> Any:
            if numbers[step] not in self._results:
                op, operands, detail = program.steps[step]
                values = [result(operand) for operand in operands]
                value = self._results[numbers[step]] = self._compute(op, detail, *values)
                self.work += max([each.size for each in values], default=0) * _COSTS.get(op, 1)
                self._bytes += getattr(value, "nbytes", 0)
            return self._results[numbers[step]]

        with np.errstate(all="ignore"):
            return {name: result(program.outputs[name]) for name in names}

    def _rows(self, values: Array) -> Array:
        if values.shape[:2] != (self.draws, self.samples):
            values = np.broadcast_to(values, (self.draws, self.samples, values.shape[2]))
        return values.reshape(self.draws * self.samples, -1)

    def _compute(self, op: str, detail: Any, *operands: Any) -> Any:
        if op in _PLAIN:
            return _PLAIN[op](*operands)
        if op in _WITH_DETAIL:
            return _WITH_DETAIL[op](*operands, detail)
        if op in ("input", "constant"):
            return self.inputs[detail] if op == "input" else np.full((1, 1, 1), *detail)
        if op == "leftover":
            return self.place.in_leftover_column(detail).reshape(self.draws, self.samples, 1)
        if op in ("total", "down"):
            return (self._total if op == "total" else self._down)(detail, *operands)
        rows = [self._rows(operand) for operand in operands]
        function = detail[1] if op in ("online", "logsumexp") else detail
        if is_table(function):
            self.tables_read += 1
            self.work += rows[0].size * _TABLE_COST
        if op == "sum":
            result = detail.add(*rows, self.place)
        elif op == "dot":
            result = detail.dot(*np.broadcast_arrays(*rows), self.place)
        elif op == "online":
            order, exp = detail
            result = order.add_exponentials(*rows, exp, self.place)
        elif op == "logsumexp":
            order, exp, log = detail
            result = order.logsumexp(*rows, exp, log, self.place)
        else:  # a function, or anything else that maps rows to rows
            result = detail(*rows, self.place)
        return result.reshape(self.draws, self.samples, -1)

    def _down(self, order: Any, *factors: Array) -> Any:
        """Adds each class by itself: the terms, or the products of two factors."""
        classes = factors[0].shape[2]
        columns = [factor.swapaxes(1, 2).reshape(-1, self.samples) for factor in factors]
        place = Place(np.tile(np.arange(classes), self.draws), classes)
        return (order.add if len(factors) == 1 else order.dot)(*columns, place).reshape(self.draws, 1, classes)

    def _total(self, order: Any, terms: Array, kept: Array | None = None) -> Any:
        """Adds everything, in the order of memory."""
        classes = terms.shape[2]
        flat = self._rows(terms).reshape(self.draws, -1, self.place.inner, classes).swapaxes(2, 3)
        place = Place(np.zeros(self.draws, int), 1, None if kept is None else kept.reshape(self.draws, -1))
        return order.add(flat.reshape(self.draws, -1), place).reshape(self.draws, 1, 1)
