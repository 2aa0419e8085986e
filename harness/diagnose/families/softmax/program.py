"""The softmax stage and its backward pass as a program. The defaults are those of PyTorch's AVX2 kernels."""

import math
from functools import cache, partial
from typing import Any, NamedTuple

from harness.arithmetic.choices import Choice
from harness.arithmetic.functions import FUNCTIONS, WithLeftovers
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.orders import Chain, Halve, Lanes, Leftover, Order
from harness.arithmetic.program import Op
from harness.arithmetic.rescaling import OfLogs
from harness.arithmetic.rounding import HALVES
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.softmax import choices as c
from harness.diagnose.families.softmax.exponentials import Defaults, SumOfExponentials

_SLEEF_EXP, _LIBM_EXP = FUNCTIONS["sleef.exp"], FUNCTIONS["libm.exp"]


class Rows(NamedTuple):
    """What PyTorch picks its kernel by."""

    classes: int
    last_axis: bool
    log: bool  # log_softmax, and not softmax
    dtype: str

    @property
    def half(self) -> str | None:
        return self.dtype if self.dtype in HALVES else None

    @property
    def block(self) -> int:
        return 16 if self.half else register_lanes(self.dtype)

    def exp(self, forward_softmax: bool = False) -> Any:
        if not self.last_axis:
            return WithLeftovers(_SLEEF_EXP, _LIBM_EXP, self.block, "columns")
        return WithLeftovers(_SLEEF_EXP, _LIBM_EXP, 8, "classes") if self.half and forward_softmax else _SLEEF_EXP

    def order(self, products: bool = False) -> Order:
        if not self.last_axis:
            return Lanes(1, fused="all") if products else Chain()
        if self.classes < register_lanes(self.dtype):
            return Chain()
        if self.dtype == "float64" or self.classes < self.block:
            return Lanes(register_lanes(self.dtype), Chain())
        return Lanes(self.block, Halve(), fused="leftover" if products and not self.half else "")


@cache
def _defaults(rows: Rows) -> Defaults:
    is_half_row = rows.half and rows.last_axis
    order = Leftover(8, Lanes(8)) if is_half_row and not rows.log else rows.order()
    stored = rows.half if is_half_row and rows.log else None
    return Defaults(rows.exp(forward_softmax=not rows.log), FUNCTIONS["sleef.log"], order, sums=stored)


class SoftmaxStage(SumOfExponentials):
    """`purpose` tells a second stage's choices from the first's."""

    def __init__(self, w: Writer, x: Value, axis: str, rows: Rows, purpose: str = "") -> None:
        self.given, self.rows, self.takes_log, own = x, rows, rows.log, partial(c.again, purpose)
        if x.dtype == "float32" and w.choose(own(c.STAGE_WIDTH)) == "float64":
            x = x.cast("float64")
        super().__init__(w, w.rounding(own(c.INPUT), x).named("x"), axis, _defaults(rows), own)
        multiple = w.choose(own(c.PADDING), among=[m for m in c.PADDING.deeds if m < max(2 * rows.classes, 33)])
        if padding := multiple if multiple <= 1 else -rows.classes % multiple:
            self.row, self.count = w.along(axis, Op.PAD, self.x, padding).named("padded"), rows.classes + padding

    def _unpadded(self, value: Value) -> Value:
        return value if self.row is self.x else self.w.along(self.axis, Op.FIRST, value, self.rows.classes)

    @property
    def shifted(self) -> Value:
        return self._unpadded(self.row_shifted)

    @property
    def exponentials(self) -> Value:
        return self._unpadded(self.row_exponentials)

    def _difference(self) -> Value:
        z, limit = super()._difference(), self.w.choose(self.own(c.CLAMP))
        return self.w.larger(z, float(limit)) if limit else z

    @line
    def normaliser(self) -> Value:
        whole, w = self.maximum + self.log_sum, self.w
        if isinstance(self.order, OfLogs):
            log = w.which_function(self.own(c.LOG), self.defaults.log)
            whole = w.along(self.axis, Op.LOGSUMEXP, self.row, self.order, self.exp, log).to(self.every_step)
        return whole.named("lse")

    def _log_for_each_class(self) -> Value:
        """An expression template takes the log anew for every element, and not always with the same function."""
        log_sum, log = self.log_sum, self.w.assignment.get(self.own(c.LOG))
        if isinstance(log, WithLeftovers) and log.along == "straddling_elements":
            return self.log(self.w.exact(Op.SPREAD, self.sum, self.x)).named("log_s")
        return log_sum

    @line
    def log_probabilities(self) -> Value:
        how = self.w.choose(self.own(c.LOG_FORMULA))
        if how == "shifted":
            y = self.shifted - self._log_for_each_class()
        elif how == "late":
            y = self.x - self.normaliser
        elif how == "last":
            y = (self.x - self.log_sum) - self.maximum
        else:
            y = self.log(self.probabilities)
        return self.w.rounding(self.own(c.LOG_PROBABILITIES), y, self.rows.half if self.rows.log else None).named("y")

    def _exponentials_again(self) -> Value:
        """A CPU library's second loop over the logits may leave other elements to its scalar exp than the first."""
        if self.rows.half or self.rows.classes % self.rows.block == 0 or getattr(self.exp, "cuda", ""):
            return self.exponentials
        if self.w.which_function(c.EXP_AGAIN, self.exp) == self.exp:
            return self.exponentials
        return self.flushed(self.w.function(c.EXP_AGAIN, self.shifted, self.axis, self.exp))

    def _probabilities(self, formula: Choice, rounding: Choice, default: str = "") -> Value:
        w, rows = self.w, self.rows
        stored = None if default else rows.half
        how = w.choose(formula, default or ("reciprocal" if rows.last_axis else "divide"))
        if how == "exp_of_log" and w.choose(self.own(c.LOG_FORMULA)) == "log_of_softmax" and not default:
            how = "exp_of_late"  # or the probabilities and their logs would each depend on the other
        if how in ("exp_of_log", "exp_of_late"):
            y = self.log_probabilities if how == "exp_of_log" else self.x - self.normaliser
            p = w.function(c.SECOND_EXP, y, self.axis, rows.exp())
        else:
            e = self._exponentials_again() if default else self.exponentials
            if rows.half and (block := w.choose(self.own(c.PARKED), 0 if rows.last_axis or rows.log else 16)):
                parked = e.to(rows.half)
                e = parked if block == 1 else w.where(w.along(self.axis, Op.LEFTOVER, e, block), parked, e)
            if how == "reciprocal":
                p = e * w.function(c.RECIPROCAL, self.sum, self.axis, FUNCTIONS["ieee.reciprocal"]).cast(e.dtype)
            else:
                p = (e / self.sum).cast(e.dtype)
        p = self.flushed(p, c.BACKWARD_SUBNORMALS if default else c.SUBNORMALS)
        return w.rounding(rounding, p, stored).named("p")

    @line
    def probabilities(self) -> Value:
        return self._probabilities(self.own(c.PROBABILITY), self.own(c.PROBABILITIES))

    @line
    def backward_probabilities(self) -> Value:
        return self._probabilities(c.BACKWARD_PROBABILITY, c.BACKWARD_PROBABILITIES, default="exp_of_log")

    def for_backward(self) -> "SoftmaxStage":
        if self.w.choose(c.SAVED) == "saved":
            return self
        return SoftmaxStage(self.w, self.given, self.axis, self.rows, "in the backward pass")

    def gradient(self, g: Value, total: Value | None = None) -> Value:
        """The input's, given that of the stage's result. `total` is a row's sum of `g`, if no kernel adds that up."""
        w = self.w
        with w.rounding_every_step(w.narrowing(c.BACKWARD_STEPS, self.x.dtype)):
            is_wide = self.x.dtype == "float32" and w.choose(c.BACKWARD_WIDTH) == "float64"
            g = w.rounding(c.UPSTREAM, g.cast("float64" if is_wide else self.x.dtype))
            dx = self._log_backward(g, w.choose(c.LOG_BACKWARD), total) if self.rows.log else self._softmax_backward(g)
            through = w.choose(c.THROUGH_MAXIMUM, among=None if self.rows.log else ("stopped", "flows"))
            if through == "flows":
                dx = w.where(self._is_top, dx.named("dz") - self._backward_sum(dx), dx)
            elif through == "twice":
                total = total or self._backward_sum(g)
                dz = self._through_exp(-total / self.sum)
                dx = w.where(self._is_top, dx.named("dz") - (total + self._backward_sum(dz)), dx)
            return self.flushed(dx, c.BACKWARD_SUBNORMALS)

    @property
    def _is_top(self) -> Value:
        return self.w.equal(self.x, self.w.along(self.axis, Op.MAX, self.x)).named("top")

    def _backward_sum(self, terms: Value, factors: Value | None = None) -> Value:
        default = self.rows.order(products=not self.rows.log)
        return self.w.sum(c.BACKWARD_SUM, terms, self.axis, default, factors).named("t")

    def _through_exp(self, g: Value) -> Value:
        dz = g * self.exponentials
        return dz if self.w.choose(c.EXP_SLOPE) == "itself" else dz * math.log(2) * math.log2(math.e)

    def _log_backward(self, g: Value, how: str, total: Value | None = None) -> Value:
        if how == "through_softmax":
            return self._softmax_backward((g / self.probabilities).to(self.rows.half).named("dp"))
        total = total or self._backward_sum(g)
        if how in ("steps", "steps_fused"):
            base = self.w.choose(c.LOG_SLOPE)
            factor = -total * math.log(base) / (self.sum * math.log(base)) if base else -total / self.sum
            return g + self._through_exp(factor) if how == "steps" else self.w.fma(self.exponentials, factor, g)
        p = self.backward_probabilities
        return self.w.fma(-p, total, g) if how == "fused" else g - p * total

    def _softmax_backward(self, g: Value) -> Value:
        w, how = self.w, self.w.choose(c.SOFTMAX_BACKWARD)
        if how.startswith("steps"):
            return self._through_exp(self._step_by_step(g, how))
        p = self.probabilities
        if how == "through_log":
            return self._log_backward((g * p).to(self.rows.half).named("dy"), "fused")
        if how == "difference":
            dx = (g - self._backward_sum(g, p)) * p
        else:
            stored = w.narrowing(c.PRODUCTS, p.dtype)
            products = (g * p).to(stored).named("gp")
            total = self._backward_sum(products) if stored else self._backward_sum(g, p)
            dx = w.fma(-p, total, products) if how == "products_fused" else products - p * total
        if w.choose(c.TOP_CLASS) == "apart":
            g_top = w.along(self.axis, Op.MAX, w.where(self._is_top, g, float("-inf"))).named("g_top")
            dx = w.where(self._is_top, p * self._backward_sum(p, g_top - g), dx)
        return dx

    def _step_by_step(self, g: Value, how: str) -> Value:
        """The gradient of the exponentials, as autograd systems form it."""
        e, s = self.exponentials, self.sum
        if how == "steps":
            return g / s - self._backward_sum(g, e / s / s)
        if how == "steps_reciprocal":
            return g * (1.0 / s) - self._backward_sum(g, e) * ((1.0 / s) * (1.0 / s))
        total = self._backward_sum(g * (1.0 / (s * s)), e)
        if how == "steps_fused":
            return self.w.fma(g, 1.0 / s, -total)
        return (g / s if how == "steps_squared" else g * (1.0 / s)) - total
