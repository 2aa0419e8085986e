"""sum, mean and logsumexp as programs. The defaults are those of PyTorch on a CPU."""

import math
from itertools import groupby

from harness.arithmetic.choices import Choice
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Order, Tiles
from harness.arithmetic.program import Op
from harness.arithmetic.rescaling import Online
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.mean import BACKWARD_DIVISION, DIVISION, divided, mean_of
from harness.diagnose.families.reductions import choices as c
from harness.diagnose.families.softmax import choices as softmax
from harness.diagnose.families.softmax.exponentials import Defaults, SumOfExponentials

_IN_LOGSUMEXP = {
    softmax.EVERY_STEP: c.EVERY_STEP,
    softmax.MAXIMUM: c.MAXIMUM,
    softmax.CLASS_SUM: c.ORDER,
    softmax.SUM: c.TOTAL,
}


def torch_order(shape: tuple[int, ...], axes: tuple[int, ...], dtype: str, halves: bool) -> Order:
    """`dtype` is the accumulator's, and `halves` says that the terms are stored in a half type."""
    long = [axis for axis, size in enumerate(shape) if size != 1]
    groups = [math.prod(shape[a] for a in group) for reduced, group in groupby(long, axes.__contains__) if reduced]
    if len(groups) < 2:
        return TorchSum(register_lanes(dtype), halves)
    return Tiles(groups[-1], TorchSum(register_lanes(dtype), side_by_side=False))


def _is_infinite(value: Value) -> Value:
    return value.writer.equal(abs(value), math.inf)


def mean(w: Writer, x: Value, axis: str, order: Order, dtype: str) -> Value:
    def add(terms: Value) -> Value:
        total = w.rounding(c.TOTAL, w.sum(c.ORDER, terms, axis, order)).named("s")
        if dtype == "float16" and w.choose(c.RANGE) == dtype:
            return w.where(_is_infinite(total.to(dtype)), total.to(dtype), total)
        return total

    return mean_of(x, add, w.rounding(c.COUNT, w.constant(w.sizes[axis], x.dtype)), w.choose(DIVISION))


def mean_gradient(w: Writer, g: Value, axis: str) -> Value:
    return divided(g, w.rounding(c.COUNT, w.constant(w.sizes[axis], g.dtype)), w.choose(BACKWARD_DIVISION))


def _own(choice: Choice) -> Choice:
    return _IN_LOGSUMEXP.get(choice, choice)


class LogSumExp(SumOfExponentials):
    """`half` is the type that the tensors are stored in, if it is one. PyTorch rounds every step to it."""

    def __init__(self, w: Writer, x: Value, axis: str, order: Order, half: str | None) -> None:
        super().__init__(w, x, axis, Defaults(FUNCTIONS["torch.exp"], FUNCTIONS["torch.log"], order, half), _own)

    def _largest(self) -> Value:
        top = super()._largest()
        if self.w.choose(c.INFINITE_MAXIMUM) == "kept":
            return self.w.where(_is_infinite(top.named("top")), 0.0, top)
        return top

    def sum_of(self, terms: Value) -> Value:
        w, total = self.w, super().sum_of(terms)
        if isinstance(self.order, Online) and w.choose(c.INFINITE_MAXIMUM) == "kept":
            return w.where(w.equal(w.along(self.axis, Op.MAX, self.x), math.inf), math.inf, total)
        return total

    @line
    def result(self) -> Value:
        return (self.log_sum + self.maximum).named("y")

    @line
    def _reciprocal(self) -> Value:
        return self.w.function(softmax.RECIPROCAL, self.sum, self.axis, FUNCTIONS["ieee.reciprocal"])

    def gradient(self, g: Value) -> Value:
        w, e = self.w, self.row_exponentials
        with w.rounding_every_step(self.every_step):
            how = w.choose(c.LOGSUMEXP_BACKWARD)
            if how.startswith("steps"):
                dx = e * (g / self.sum if how == "steps" else g * self._reciprocal)
                if w.choose(softmax.THROUGH_MAXIMUM) == "flows":
                    missing = g - w.reduce((self.axis,), self.defaults.order, dx.named("dz")).to(self.every_step)
                    dx = w.where(w.equal(self.x, self.maximum), dx + missing, dx)
                return self.flushed(dx)
            if how in ("divide", "reciprocal"):
                return self.flushed(g * divided(e, self.sum, how))
            y = self.x - w.rounding(c.SAVED_RESULT, self.result) if how == "result" else self.row_shifted - self.log_sum
            return self.flushed(g * self.flushed(w.function(c.BACKWARD_EXP, y, self.axis, self.exp)))
