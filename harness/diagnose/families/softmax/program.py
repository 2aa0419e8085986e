"""The softmax stage and its backward pass as a program. The defaults are those of PyTorch's AVX2 kernels."""

import math
from functools import partial
from typing import Any, NamedTuple

from harness.arithmetic.functions import EXACT_RECIPROCAL, LIBM_EXP, RECIPES, SLEEF_EXP, SLEEF_LOG, WithLeftovers
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.orders import Accumulator, Chain, Halve, Lanes, Leftover, Order
from harness.arithmetic.program import Choice, SumSite
from harness.arithmetic.rescaling import OfLogs, Online
from harness.arithmetic.rounding import HALVES
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.softmax import choices as c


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
            return WithLeftovers(SLEEF_EXP, LIBM_EXP, self.block, "columns")
        return WithLeftovers(SLEEF_EXP, LIBM_EXP, 8, "classes") if self.half and forward_softmax else SLEEF_EXP

    def order(self, products: bool = False) -> Order:
        if not self.last_axis:
            return Lanes(1, fused="all") if products else Chain()
        if self.classes < register_lanes(self.dtype):
            return Chain()
        if self.dtype == "float64" or self.classes < self.block:
            return Lanes(register_lanes(self.dtype), Chain())
        return Lanes(self.block, Halve(), fused="leftover" if products and not self.half else "")


class SoftmaxStage:
    def __init__(self, w: Writer, x: Value, rows: Rows, purpose: str = "") -> None:
        self.w, self.given, self.rows = w, x, rows
        self.own = partial(c.again, purpose=purpose)
        if x.dtype == "float32" and w.choose(self.own(c.STAGE_WIDTH)) == "float64":
            x = x.cast("float64")
        self.x = w.rounding(self.own(c.INPUT), x).named("x")
        self.every_step = w.narrowing(self.own(c.EVERY_STEP), x.dtype)
        multiple = w.choose(self.own(c.PADDING), among=[m for m in c.PADDING.deeds if m < max(2 * rows.classes, 33)])
        self.padding = multiple if multiple <= 1 else -rows.classes % multiple
        # Along the last axis PyTorch's half log_softmax stores its sum and its log.
        self._stored_sum = rows.half if rows.log and rows.last_axis else None

    def _real(self, value: Value) -> Value:
        return self.w.exact("first", value, detail=self.rows.classes) if self.padding else value

    def flushed(self, value: Value, choice: Choice = c.BACKWARD_SUBNORMALS) -> Value:
        return self.w.exact("flush", value) if self.w.choose(choice) == "flushed" else value

    @line
    def padded(self) -> Value:
        return self.w.exact("pad", self.x, detail=self.padding).named("padded") if self.padding else self.x

    @line
    def maximum(self) -> Value:
        how, top = self.w.choose(self.own(c.MAXIMUM)), self.w.exact("max", self.padded)
        if how == "none":
            return self.w.constant(0.0, top.dtype)
        return (top if how == "row" else self.w.exact("larger", top, 0.0)).named("m")

    @line
    def _shifted(self) -> Value:
        z = self.padded - self.maximum
        if limit := self.w.choose(self.own(c.CLAMP)):
            z = self.w.exact("larger", z, float(limit))
        return self.w.rounding(self.own(c.SHIFTED), z).named("z")

    @line
    def _exponentials(self) -> Value:
        e = self.w.function(self.own(c.EXP), self._shifted, self.rows.exp(not self.rows.log))
        return self.w.rounding(self.own(c.EXPONENTIALS), self.flushed(e, c.SUBNORMALS)).named("e")

    @property
    def shifted(self) -> Value:
        return self._real(self._shifted)

    @property
    def exponentials(self) -> Value:
        return self._real(self._exponentials)

    @property
    def _order(self) -> Order:
        rows = self.rows
        default = Leftover(8, Lanes(8)) if rows.half and rows.last_axis and not rows.log else rows.order()
        site = SumSite(rows.classes + self.padding, self.x.dtype, "exponentials")
        return self.w.order(self.own(c.CLASS_SUM), default, site)

    def sum_of(self, terms: Value) -> Value:
        w, order = self.w, self._order
        if isinstance(order, Online) and terms is self._exponentials:
            return w.arithmetic("online", self.padded, detail=(order, w.recipe(self.own(c.EXP), None)))
        if isinstance(order, Accumulator) and order.until == "log":
            terms = terms.cast(order.dtype)
        return w.arithmetic("sum", terms, detail=order)

    @line
    def sum(self) -> Value:
        return self.w.rounding(self.own(c.SUM), self.sum_of(self._exponentials), self._stored_sum).named("s")

    def log(self, value: Value) -> Value:
        return self.w.function(self.own(c.LOG), value, SLEEF_LOG).cast(self.x.dtype)

    @line
    def log_sum(self) -> Value:
        w = self.w
        has_a_one = self.rows.log and w.choose(self.own(c.MAXIMUM)) == "row"
        if has_a_one and w.choose(self.own(c.LARGEST_TERM)) == "apart":
            others = w.where(w.exact("is_argmax", self.padded), 0.0, self._exponentials)
            log = w.function(c.LOG1P, self.sum_of(others).named("others"), RECIPES["log1p"][0]).cast(self.x.dtype)
        else:
            log = self.log(self.sum)
        return w.rounding(self.own(c.LOG_SUM), log, self._stored_sum).named("log_s")

    @line
    def normaliser(self) -> Value:
        whole, w = self.maximum + self.log_sum, self.w
        if isinstance(self._order, OfLogs):
            functions = w.recipe(self.own(c.EXP), None), w.recipe(self.own(c.LOG), SLEEF_LOG)
            whole = w.arithmetic("logsumexp", self.padded, detail=(self._order, *functions))
        return whole.named("lse")

    def _log_for_each_class(self) -> Value:
        """An expression template takes the log anew for every element, and not always with the same function."""
        log_sum, log = self.log_sum, self.w.assignment.get(self.own(c.LOG))
        if isinstance(log, WithLeftovers) and log.along == "straddling_elements":
            return self.log(self.w.exact("spread", self.sum, self.x)).named("log_s")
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

    def _probabilities(self, formula: Choice, rounding: Choice, default: str = "") -> Value:
        w, rows = self.w, self.rows
        stored = None if default else rows.half
        how = w.choose(formula, default or ("reciprocal" if rows.last_axis else "divide"))
        if how == "exp_of_log" and w.choose(self.own(c.LOG_FORMULA)) == "log_of_softmax" and not default:
            how = "exp_of_late"  # each would be made of the other
        if how in ("exp_of_log", "exp_of_late"):
            y = self.log_probabilities if how == "exp_of_log" else self.x - self.normaliser
            p = w.function(c.SECOND_EXP, y, rows.exp())
        else:
            e = self.exponentials
            if rows.half and (block := w.choose(self.own(c.PARKED), 0 if rows.last_axis or rows.log else 16)):
                e = e.to(rows.half) if block == 1 else w.where(w.exact("leftover", e, detail=block), e.to(rows.half), e)
            if how == "reciprocal":
                p = e * w.function(c.RECIPROCAL, self.sum, EXACT_RECIPROCAL).cast(e.dtype)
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
        return (
            self
            if self.w.choose(c.SAVED) == "saved"
            else SoftmaxStage(self.w, self.given, self.rows, "in the backward pass")
        )

    def gradient(self, g: Value) -> Value:
        """The input's, given that of the stage's result."""
        w = self.w
        with w.rounding_every_step(w.narrowing(c.BACKWARD_STEPS, self.x.dtype)):
            is_wide = self.x.dtype == "float32" and w.choose(c.BACKWARD_WIDTH) == "float64"
            g = w.rounding(c.UPSTREAM, g.cast("float64" if is_wide else self.x.dtype))
            dx = self._log_backward(g, w.choose(c.LOG_BACKWARD)) if self.rows.log else self._softmax_backward(g)
            through = w.choose(c.THROUGH_MAXIMUM, among=["stopped", "flows", *["twice"] * self.rows.log])
            if through == "flows":
                dx = w.where(self._is_top, dx.named("dz") - self._backward_sum(dx), dx)
            elif through == "twice":
                total = self._backward_sum(g)
                dz = self._through_exp(-total / self.sum)
                dx = w.where(self._is_top, dx.named("dz") - (total + self._backward_sum(dz)), dx)
            return self.flushed(dx)

    @property
    def _is_top(self) -> Value:
        return self.w.exact("equal", self.x, self.w.exact("max", self.x)).named("top")

    def _backward_sum(self, terms: Value, factors: Value | None = None) -> Value:
        default = self.rows.order(products=not self.rows.log)
        return self.w.sum(c.BACKWARD_SUM, terms, self.rows.classes, default, factors).named("t")

    def _through_exp(self, g: Value) -> Value:
        dz = g * self.exponentials
        return dz if self.w.choose(c.EXP_SLOPE) == "itself" else dz * math.log(2) * math.log2(math.e)

    def _log_backward(self, g: Value, how: str) -> Value:
        if how == "through_softmax":
            return self._softmax_backward((g / self.probabilities).to(self.rows.half).named("dp"))
        total = self._backward_sum(g)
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
            g_top = w.exact("max", w.where(self._is_top, g, float("-inf"))).named("g_top")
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
