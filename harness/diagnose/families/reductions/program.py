"""sum, mean and logsumexp as programs. The defaults are those of PyTorch on a CPU."""

import math
from collections.abc import Callable

from harness.arithmetic.functions import TORCH_EXP, TORCH_LOG
from harness.arithmetic.orders import Order
from harness.arithmetic.program import SumSite
from harness.arithmetic.rescaling import Online
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.reductions import choices as c
from harness.diagnose.families.softmax import choices as softmax


def divided(value: Value, count: int | Value, how: str) -> Value:
    """By one of the ways in choices.DIVISION."""
    w = value.writer
    n = count if isinstance(count, Value) else w.constant(count, value.dtype)
    if how == "wide_reciprocal":
        return (value.cast("float64") * (1.0 / n.cast("float64"))).cast(value.dtype)
    return value * (1.0 / n) if how.endswith("reciprocal") else value / n


def mean_of(terms: Value, add: Callable[[Value], Value], count: int | Value, how: str) -> Value:
    return add(divided(terms, count, how)) if how.startswith("each") else divided(add(terms), count, how)


def is_infinite(value: Value) -> Value:
    return value.writer.exact("equal", value.writer.exact("abs", value), math.inf)


def mean(w: Writer, x: Value, count: int, order: Order, dtype: str) -> Value:
    def add(terms: Value) -> Value:
        total = w.rounding(c.TOTAL, w.sum(c.ORDER, terms, count, order)).named("s")
        if dtype == "float16" and w.choose(c.RANGE) == dtype:
            return w.where(is_infinite(total.to(dtype)), total.to(dtype), total)
        return total

    return mean_of(x, add, w.rounding(c.COUNT, w.constant(count, x.dtype)), w.choose(c.DIVISION))


def mean_gradient(w: Writer, g: Value, count: int) -> Value:
    return divided(g, w.rounding(c.COUNT, w.constant(count, g.dtype)), w.choose(c.BACKWARD_DIVISION))


class LogSumExp:
    """`half` is the type that the tensors are stored in, if it is one. PyTorch rounds every step to it."""

    def __init__(self, w: Writer, x: Value, count: int, order: Order, half: str | None) -> None:
        self.w, self.x, self.count, self.order, self.half = w, x, count, order, half
        self.every_step = w.narrowing(c.EVERY_STEP, x.dtype, half)

    @line
    def maximum(self) -> Value:
        w = self.w
        how, top = w.choose(c.MAXIMUM), w.exact("max", self.x)
        if how == "none":
            return w.constant(0.0, top.dtype)
        if w.choose(c.INFINITE_MAXIMUM) == "kept":
            top = w.where(is_infinite(top.named("top")), 0.0, top)
        return (top if how == "row" else w.exact("larger", top, 0.0)).named("m")

    @line
    def shifted(self) -> Value:
        return self.w.rounding(softmax.SHIFTED, self.x - self.maximum).named("z")

    @line
    def exponentials(self) -> Value:
        e = self.w.function(softmax.EXP, self.shifted, TORCH_EXP)
        return self.w.rounding(softmax.EXPONENTIALS, self._flushed(e)).named("e")

    def _flushed(self, value: Value) -> Value:
        return self.w.exact("flush", value) if self.w.choose(softmax.SUBNORMALS) == "flushed" else value

    @line
    def sum(self) -> Value:
        w, terms = self.w, self.exponentials
        order = w.order(c.ORDER, self.order, SumSite(self.count, terms.dtype, "exponentials"))
        if not isinstance(order, Online):
            return w.rounding(c.TOTAL, w.arithmetic("sum", terms, detail=order)).named("s")
        total = w.arithmetic("online", self.x, detail=(order, w.recipe(softmax.EXP, None)))
        if w.choose(c.INFINITE_MAXIMUM) == "kept":
            total = w.where(w.exact("equal", w.exact("max", self.x), math.inf), math.inf, total)
        return w.rounding(c.TOTAL, total).named("s")

    @line
    def log_sum(self) -> Value:
        return self.w.rounding(softmax.LOG_SUM, self.w.function(softmax.LOG, self.sum, TORCH_LOG)).named("log_s")

    @line
    def result(self) -> Value:
        return (self.log_sum + self.maximum).named("y")

    def gradient(self, g: Value) -> Value:
        w, e = self.w, self.exponentials
        with w.rounding_every_step(self.every_step):
            how = w.choose(c.LOGSUMEXP_BACKWARD)
            if how == "steps":
                dx = e * (g / self.sum)
                if w.choose(softmax.THROUGH_MAXIMUM) == "flows":
                    missing = g - w.arithmetic("sum", dx.named("dz"), detail=self.order)
                    dx = w.where(w.exact("equal", self.x, self.maximum), dx + missing, dx)
                return self._flushed(dx)
            if how in ("divide", "reciprocal"):
                return self._flushed(g * (e / self.sum if how == "divide" else e * (1.0 / self.sum)))
            y = self.x - w.rounding(c.SAVED_RESULT, self.result) if how == "result" else self.shifted - self.log_sum
            return self._flushed(g * self._flushed(w.function(c.BACKWARD_EXP, y, w.recipe(softmax.EXP, None))))
