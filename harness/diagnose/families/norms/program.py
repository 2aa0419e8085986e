"""The forward pass of a norm as a program. The defaults are those of PyTorch's AVX2 build."""

from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from harness.arithmetic.choices import Choice, SumSite
from harness.arithmetic.functions import FUNCTIONS, HalfRsqrt
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Accumulator, Lanes, Order
from harness.arithmetic.program import Op
from harness.arithmetic.rounding import HALVES, epsilon, working_type
from harness.arithmetic.welford import Welford, WelfordInLanes
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.mean import DIVISION, divided, mean_of
from harness.diagnose.families.norms import choices as c
from harness.diagnose.families.reductions.choices import EVERY_STEP, WIDTH
from harness.diagnose.families.rows import BOTH_AXES, CLASSES
from harness.ops.norms.call import PARAMETERS, NormCall

_MOST_SERIAL_STEPS = 1 << 13  # of a Python loop
_WARP = 32
ALL_IN_FLOAT64 = Accumulator("float64", until="statistic")


class Statistics(NamedTuple):
    mean: Value | None
    deviations: Value
    variance: Value
    squares: Value | None = None  # their sum, if the variance is that divided by n


class NormForward:
    def __init__(self, w: Writer, call: NormCall) -> None:
        self.w, self.call, self.count = w, call, w.sizes[CLASSES]
        self.work = w.choose(WIDTH, working_type(call.dtype))
        self.every_step = w.narrowing(EVERY_STEP, self.work)
        self.torch_sum = TorchSum(register_lanes(self.work))
        self.order: Order = self.torch_sum  # the latest sum's along a row, which is the next one's default
        self.centred = w.choose(c.CENTRING, "centred" if call.centred else "plain") == "centred"
        self.half = call.dtype if call.dtype in HALVES and not self._is_widened() else None

    def _is_widened(self) -> bool:
        """As layer_norm(x.float()) is. Only PyTorch's own variance has another path for half tensors."""
        return self.formula == "welford" and self.w.choose(c.HALF_PATH) == "float32"

    def tensor(self, role: str) -> Value | None:
        spec, axes = self.call.tensors.get(role), (CLASSES,) if role in PARAMETERS else BOTH_AXES
        return None if spec is None else self.w.input(role, spec.dtype, axes).cast(self.work)

    @line
    def x(self) -> Value:
        """With fused_rms_norm's additions."""
        w, x = self.w, self.w.input("x", self.call.dtype, BOTH_AXES).cast(self.work)
        bias, residual = self.tensor("input_bias"), self.tensor("residual")
        if bias and residual:
            x, bias = w.rounding(c.BIASED_INPUT, x + bias, self.half), None
        last = bias or residual
        return w.rounding(c.ADDED_INPUT, x + last, self.half).named("total") if last else x

    @cached_property
    def formula(self) -> str:
        if not self.centred:
            return "two_passes"
        among = [how for how in c.VARIANCE.deeds if self.count <= _MOST_SERIAL_STEPS or not how.startswith("serial")]
        return str(self.w.choose(c.VARIANCE, among=among))

    def _row_sum(self, choice: Choice, terms: Value, factors: Value | None = None) -> Value:
        """A library's mean keeps its sum wide, even where every operator's result is rounded."""
        w = self.w
        if factors and self.every_step:
            terms, factors = terms * factors, None
        order = w.order(choice, self.order, SumSite(self.count, terms.dtype, "products" if factors else "plain"))
        self.order = self.order if isinstance(order, Accumulator) and order.dtype == "float64" else order
        return w.reduce((CLASSES,), order, terms, factors)

    def _is_wide(self, choice: Choice, terms: Literal["plain", "products"]) -> bool:
        site = SumSite(self.count, self.work, "plain" if self.every_step else terms)
        return self.w.order(choice, self.order, site) == ALL_IN_FLOAT64

    def _wide_mean(self, terms: Value, count: int) -> Value:
        return self.w.reduce((CLASSES,), TorchSum(4), terms.cast("float64")) / float(count)

    def average(self, terms: Value) -> Value:
        w = self.w
        with w.rounding_every_step(None):
            if self._is_wide(c.MEAN_SUM, "plain"):
                mean = self._wide_mean(terms, self.count).cast(self.work)
            else:
                mean = mean_of(terms, partial(self._row_sum, c.MEAN_SUM), self.count, w.choose(DIVISION))
        return mean.to(self.every_step)

    def _over(self, total: Value, count: int) -> Value:
        with self.w.rounding_every_step(None):
            return divided(total, count, self.w.choose(DIVISION)).to(self.every_step)

    @property
    def degrees(self) -> int:
        return self.count - int(self.w.choose(c.DEGREES))

    def _from_squares(self, mean: Value | None, deviations: Value, squares: Value) -> Statistics:
        return Statistics(mean, deviations, self._over(squares, self.degrees), squares)

    def _squares(self, terms: Value) -> Value:
        if narrow := None if self.every_step else self.w.narrowing(c.SQUARES, terms.dtype):
            return self._row_sum(c.SQUARES_SUM, (terms * terms).to(narrow))
        return self._row_sum(c.SQUARES_SUM, terms, terms)

    def _one_pass(self, terms: Value) -> Statistics:
        """E[t^2] - E[t]^2."""
        w, mean = self.w, self.average(terms)
        squares, fused = self._squares(terms), w.choose(c.SQUARED_MEAN)
        if fused == "squares":
            variance = w.fma(squares, 1.0 / w.constant(self.count, self.work), -(mean * mean))
        else:
            second = self._over(squares, self.count)
            variance = w.fma(-mean, mean, second) if fused == "mean" else second - mean * mean
        if w.choose(c.NEGATIVE_VARIANCE) == "clamped":
            variance = w.larger(variance, 0.0)
        if self.degrees != self.count:
            variance = variance * self.count / self.degrees
        return Statistics(mean, terms - mean, variance)

    def _corrected(self) -> Statistics:
        mean = self.average(self.x).named("rough_mean")
        about = self._one_pass((self.x - mean).named("gaps"))
        assert about.mean
        return about._replace(mean=mean + about.mean)

    def _shifted(self) -> Statistics:
        mean = self.average(self.x)
        return self._one_pass(self.x - mean)._replace(mean=mean, deviations=self.x - mean)

    def _by_squares(self) -> Statistics:
        w, once = self.w, self._one_pass(self.x)
        if w.choose(c.SECOND_PASS) == "never":
            return once
        assert once.mean
        harmless = w.equal(w.larger(4.0 * (once.mean * once.mean), once.variance), once.variance)
        pairs = zip(once[:3], self._corrected()[:3], strict=True)
        mean, deviations, variance = (w.where(harmless.named("small_mean"), a, b) for a, b in pairs if a and b)
        return Statistics(mean, deviations, variance)

    def _by_welford(self) -> Statistics:
        w, lanes = self.w, register_lanes(self.work)
        update: Welford | WelfordInLanes = Welford(fused=self.formula == "serial_fused")
        if self.formula == "lanes":
            order = w.order(c.WELFORD_LANES, Lanes(_WARP), SumSite(self.count, self.work))
            ways = (c.WELFORD_STEP, "reciprocal"), (c.WELFORD_MERGE, "weighted"), (c.WELFORD_FMA, "fused")
            update = WelfordInLanes(order, *(w.choose(choice) == value for choice, value in ways))
        if self.formula == "welford":
            update = Welford(self.half == "float16", lanes, 2 * lanes if self.half else lanes)
        moments = w.along(CLASSES, Op.WELFORD, self.x, update).named("moments")
        mean, squares = (w.along(CLASSES, Op.COLUMN, moments, place) for place in (0, 1))
        mean = w.rounding(c.MEAN, mean)
        return self._from_squares(mean, self.x - mean, squares)

    def _two_passes(self) -> Statistics:
        w = self.w
        mean = w.rounding(c.MEAN, self.average(self.x))
        if not self._is_wide(c.SQUARES_SUM, "products"):
            return self._from_squares(mean, self.x - mean, self._squares(self.x - mean))
        with w.rounding_every_step(None):
            x = self.x.cast("float64")
            gaps = x - self._wide_mean(x, self.count)
            variance = self._wide_mean(gaps * gaps, self.degrees).cast(self.work)
        return Statistics(mean, self.x - mean, variance.to(self.every_step))

    @cached_property
    def statistics(self) -> Statistics:
        x = self.x
        with self.w.rounding_every_step(self.every_step):
            if not self.centred:
                return self._from_squares(None, x, self._squares(x))
            ways = {"two_passes": self._two_passes, "squares": self._by_squares, "corrected": self._corrected}
            ways["shifted"] = self._shifted
            return ways.get(self.formula, self._by_welford)()

    @line
    def mean(self) -> Value:
        return self.statistics.mean.named("mean") if self.statistics.mean else self.w.constant(0.0, self.work)

    @line
    def deviations(self) -> Value:
        return self.statistics.deviations.named("d") if self.centred and self.mean else self.x

    @cached_property
    def epsilon(self) -> float:
        given, which = self.call.epsilon, self.w.choose(c.EPSILON_VALUE)
        named = {"given": given, "float32": float(np.float32(given)), "stored": epsilon(self.call.dtype)}
        return float(named.get(which, which))

    @line
    def under_root(self) -> Value:
        w, (*_, variance, squares) = self.w, self.statistics
        variance, place = w.rounding(c.MEAN_SQUARE, variance).named("variance"), w.choose(c.EPSILON)
        if place == "inside":
            if squares and w.choose(DIVISION) == "reciprocal" and w.choose(c.EPSILON_FMA, "unfused") == "fused":
                return w.fma(squares, 1.0 / w.constant(self.degrees, self.work), self.epsilon)
            return variance + self.epsilon
        if place == "to_sum":
            return variance + self.epsilon / self.count
        return w.larger(variance, self.epsilon) if place == "floor" else variance

    @line
    def bare_root(self) -> Value:
        return self.w.function(c.ROOT, self.under_root, CLASSES, FUNCTIONS["ieee.sqrt"])

    @line
    def root(self) -> Value:
        is_outside = self.w.choose(c.EPSILON) == "outside"
        return (self.bare_root + self.epsilon if is_outside else self.bare_root).named("root")

    @line
    def scale(self) -> Value:
        w = self.w
        if self.normalising == "divided" or w.choose(c.EPSILON) == "outside":
            return (1.0 / self.root).named("r")
        default = HalfRsqrt(self.every_step) if self.every_step in HALVES else FUNCTIONS["ieee.rsqrt"]
        return w.rounding(c.SCALE, w.function(c.RSQRT, self.under_root, CLASSES, default)).named("r")

    @cached_property
    def normalising(self) -> str:
        if not self.centred:
            return str(self.w.choose(c.NORMALISING, among=("scaled", "divided")))
        return str(self.w.choose(c.NORMALISING, "shifted" if self.half and self.formula == "welford" else "scaled"))

    @line
    def normalised(self) -> Value:
        if self.normalising in ("scaled", "divided"):
            z = self.scaled(self.deviations)
        else:
            shift = -(self.scale * self.mean)
            z = self.w.fma(self.x, self.scale, shift) if self.normalising == "shifted" else self.x * self.scale + shift
        return self.w.rounding(c.NORMALISED, z).named("z")

    @cached_property
    def weight(self) -> Value | None:
        w, weight = self.w, self.tensor("weight")
        if weight is None or w.choose(c.WEIGHT) == "ignored":
            return None
        return w.rounding(c.WEIGHT_ROUNDING, 1.0 + weight if w.choose(c.WEIGHT) == "plus_one" else weight)

    @cached_property
    def weighting(self) -> str:
        affine = ("affine",) if self.centred else ()
        among = {"scaled": ("last", "folded", "first", *affine), "divided": ("last", "first")}.get(self.normalising)
        return str(self.w.choose(c.WEIGHTING, among=among)) if self.weight and among else "last"

    def _last_factors(self) -> tuple[Value, Value] | None:
        """Of the product that the bias is added to, if there is one."""
        d, weight = self.deviations, self.weight
        if weight is None:
            return (d, self.scale) if self.normalising == "scaled" and not self.half else None
        if self.weighting == "first":
            return None if self.normalising == "divided" else (d * weight, self.scale)
        if self.weighting == "last":
            return self.normalised, weight
        return d if self.weighting == "folded" else self.x, self.scale * weight

    def _shift(self, scale: Value, bias: Value | None) -> Value:
        if bias is None:
            return -(self.mean * scale)
        fuses = self.w.choose(c.AFFINE_FMA, "unfused") == "fused"
        return self.w.fma(-self.mean, scale, bias) if fuses else bias - self.mean * scale

    def scaled(self, value: Value) -> Value:
        return value / self.root if self.normalising == "divided" else value * self.scale

    @line
    def result(self) -> Value:
        w, factors, bias = self.w, self._last_factors(), self.tensor("bias")
        if factors:
            product = factors[0] * factors[1]
        else:
            product = self.scaled(self.deviations * self.weight) if self.weight else self.normalised
        bias = bias if bias and w.choose(c.BIAS) == "added" else None
        if factors and self.weighting == "affine":
            bias = self._shift(factors[1], bias)
        if bias is None:
            return product
        own_kernel = self.call.centred  # in PyTorch, rms_norm's bias is another operator
        if not self.every_step and (narrow := w.narrowing(c.WEIGHTED, self.work, None if own_kernel else self.half)):
            return product.to(narrow) + bias
        fusing = c.BIAS_FMA if self.weight else c.LONE_BIAS_FMA
        if factors and w.choose(fusing, "fused" if own_kernel else "unfused") == "fused":
            return w.fma(*factors, bias)
        return product + bias
