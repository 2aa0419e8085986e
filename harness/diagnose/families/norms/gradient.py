"""The backward pass of a norm as a program."""

from functools import cached_property

from harness.arithmetic.choices import Choice, SumSite
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import TorchDot, TorchSum
from harness.arithmetic.orders import Accumulator, Chain, Lanes, Order
from harness.arithmetic.program import Op
from harness.arithmetic.writing import Value, line
from harness.diagnose.families.mean import BACKWARD_DIVISION, DIVISION, divided
from harness.diagnose.families.norms import choices as c
from harness.diagnose.families.norms.program import NormForward
from harness.diagnose.families.rows import BOTH_AXES, CLASSES, SAMPLES


class NormGradients:
    def __init__(self, norm: NormForward) -> None:
        self.norm, self.w, self.every_step = norm, norm.w, norm.every_step
        self.g = self.w.input("g", norm.call.dtype, BOTH_AXES).cast(norm.work)
        self.mixed = bool(norm.half) and any(spec.dtype != norm.half for spec in norm.call.tensors.values())
        # A kernel with PyTorch's variance is likely to have its backward pass too.
        self.like_torch = norm.centred and norm.formula == "welford"

    @cached_property
    def formula(self) -> str:
        among = [how for how in c.BACKWARD.deeds if how != ("cubed" if self.norm.centred else "linear")]
        return str(self.w.choose(c.BACKWARD, "linear" if self.like_torch else "steps", among))

    def _saved(self, value: Value) -> Value:
        return self.w.rounding(c.SAVED, value, self.norm.half if self.like_torch and not self.mixed else None)

    @cached_property
    def weight(self) -> Value | None:
        return self.norm.weight if self.norm.weight and self.w.choose(c.BACKWARD_WEIGHT) == "applied" else None

    @line
    def h(self) -> Value:
        return self.w.rounding(c.WEIGHTED_UPSTREAM, self.g * self.weight).named("h") if self.weight else self.g

    def _sum(self, terms: Value, factors: Value | None = None) -> Value:
        norm = self.norm
        default = TorchDot(register_lanes(norm.work), bool(norm.half), self.mixed)
        order = default if self.formula == "linear" else norm.order
        self.w.order(c.BACKWARD_SUM, order, SumSite(norm.count, terms.dtype, "products"))
        return self.w.sum(c.BACKWARD_SUM, terms, CLASSES, order, factors)

    def _over_n(self, value: Value) -> Value:
        forward = self.w.choose(DIVISION)
        how = self.w.choose(BACKWARD_DIVISION, forward if forward in BACKWARD_DIVISION.deeds else "divide")
        return divided(value, self.norm.count, how)

    def _plus_product(self, base: Value, a: Value, b: Value) -> Value:
        return self.w.fma(a, b, base) if self.w.choose(c.BACKWARD_FMA, "unfused") == "fused" else base + a * b

    def _linear(self) -> Value:
        w, g, weight, x = self.w, self.g, self.weight, self.norm.x
        mean, r = self._saved(self.norm.mean), self._saved(self.norm.scale)
        if weight and w.choose(c.LINEAR_WEIGHT) == "first":
            g, weight = self.h, None
        if weight and not self.mixed:
            with_x, plain = self._sum(g * x, weight), self._sum(g, weight)
        else:
            with_x, plain = self._sum(self.h, x), self._sum(self.h)
        share = 1.0 / w.constant(self.norm.count, x.dtype)
        slope = (w.fma(plain.named("sum_h"), mean, -with_x.named("sum_hx")) * r * r * r * share).named("slope")
        offset = w.fma(-slope, mean, -(plain * r * share)).named("offset")
        return w.fma(slope, x, r * g * weight if weight else r * g) + offset

    def _projection(self) -> Value:
        norm, h, z = self.norm, self.h, self._z
        by_n = self.formula == "scaled_by_n"

        def reduced(total: Value) -> Value:
            return total if by_n else self._over_n(total)

        along, base = reduced(self._sum(h, z)).named("along_z"), h * float(norm.count) if by_n else h
        if norm.degrees != norm.count:
            along = along * norm.count / norm.degrees
        if not norm.centred:
            rest = self._plus_product(base, -z, along)
        else:
            level, when = reduced(self._sum(h)).named("level"), self.w.choose(c.MEAN_TERM)
            if when == "together":
                rest = base - self._plus_product(level, z, along)
            elif when == "first":
                rest = self._plus_product(base - level, -z, along)
            else:
                rest = self._plus_product(base, -z, along) - level
        if by_n:
            return rest * self._over_n(self._saved(norm.scale))
        return rest / norm.root if norm.normalising == "divided" else rest * self._saved(norm.scale)

    @line
    def _z(self) -> Value:
        norm = self.norm
        if norm.normalising == "divided":
            return norm.deviations / norm.root
        mean = self._saved(norm.mean)
        return (norm.deviations if mean is norm.mean else norm.x - mean) * self._saved(norm.scale)

    def _cubed(self) -> Value:
        x, r = self.norm.x, self._saved(self.norm.scale)
        factor = -(1.0 / self.w.constant(self.norm.count, x.dtype)) * r * r * self._sum(self.h, x)
        return self._plus_product(r * self.h, r, factor * x)

    @line
    def _of_the_scale(self) -> Value:
        """The gradient of r * weight, where the weight is multiplied into the reciprocal root."""
        norm = self.norm
        return self.g * norm.x - self.g * norm.mean if norm.weighting == "affine" else self.g * norm.deviations

    def _of_variance(self) -> Value:
        norm, h, d = self.norm, self.h, self.norm.deviations
        if self.weight and norm.weighting != "last":
            h, d = (self.g, d * self.weight) if norm.weighting == "first" else (self._of_the_scale, self.weight)
        outside, divides = self.w.choose(c.EPSILON) == "outside", norm.normalising == "divided"
        how = self.w.choose(c.ROOT_SLOPE, among=("root", "squared") if outside or divides else None)
        if how == "cube":
            return -0.5 * self._sum(h, d) * (norm.scale * norm.scale * norm.scale)
        if how == "cube_in_pairs":
            return (self._sum(h, d) * norm.scale) * (-0.5 * (norm.scale * norm.scale))
        if how == "quotient":
            return self._sum(h, d) * (-0.5 * (norm.scale / norm.under_root))
        root = norm.bare_root
        if how == "squared":
            return -self._sum(h * (1.0 / (norm.root * norm.root)), d) * (0.5 / root)
        of_root = self._sum(h, d / norm.root / norm.root) if divides else self._sum(h, d) * (norm.scale * norm.scale)
        return -of_root / (2.0 * root)

    @line
    def _of_deviations(self) -> Value:
        norm = self.norm
        if self.weight is None or norm.weighting == "last":
            return norm.scaled(self.h)
        return norm.scaled(self.g) * self.weight if norm.weighting == "first" else self.g * (norm.scale * self.weight)

    def _steps(self) -> Value:
        """As autograd systems differentiate a formula that is written with their operators."""
        norm, d, dv = self.norm, self.norm.deviations, self._of_variance().named("dv")
        direct = self._of_deviations.named("direct")
        how = self.w.choose(
            c.SQUARE_SLOPE, "doubled" if norm.statistics.squares or norm.formula != "two_passes" else "whole"
        )
        share = self._over_n(dv) if norm.degrees == norm.count else dv / norm.degrees
        squared = norm.x if norm.formula == "squares" else d
        if how == "whole":
            through = (2 / norm.degrees * dv) * d
            dx = direct + through
        else:
            through = share * (2.0 * squared)
            twice = direct + share * squared + share * squared
            dx = twice if how == "twice" else self._plus_product(direct, share, 2.0 * squared)
        if not norm.centred:
            narrow = self.w.narrowing(c.PATHS, dx.dtype) if norm.half and not self.every_step else None
            return direct.to(narrow) + through.to(narrow) if narrow else dx  # as when x.float() is written twice
        if norm.formula == "shifted":
            through = through + self._over_n(-dv * (2.0 * norm.average(d)))
            dx = direct + through
        if how in ("whole", "stopped"):
            of_mean = -self._sum(direct)
        elif norm.formula == "squares":
            of_square, of_mean = -dv * norm.mean, -self._sum(direct)
            of_mean = of_mean + of_square + of_square if how == "twice" else of_mean + 2.0 * of_square
        else:
            of_mean = -self._sum(direct) - self._sum(through) if how == "apart" else -self._sum(dx)
        by_mean, last = self._over_n(of_mean), self.w.choose(c.GATHERING)
        if last == "mean_last":
            return dx + by_mean
        return direct + by_mean + through if last == "variance_last" else direct + (through + by_mean)

    @line
    def of_input(self) -> Value:
        _ = self.norm.statistics  # the forward sums come first, since their order is the default here
        ways = {"linear": self._linear, "steps": self._steps, "cubed": self._cubed}
        return ways.get(self.formula, self._projection)().named("dx")

    def _over_rows(self, choice: Choice, terms: Value, factors: Value | None = None, halves: bool = False) -> Value:
        w, norm = self.w, self.norm
        default: Order = TorchSum(register_lanes(norm.work), halves)
        if self.like_torch:
            default = Lanes(1, fused="all") if factors else Chain()
            default = Accumulator(norm.half, default) if norm.half else default
        order = w.order(choice, default, SumSite(w.sizes[SAMPLES], terms.dtype, "products" if factors else "plain"))
        return w.reduce((SAMPLES,), order, terms, factors)

    @line
    def of_weight(self) -> Value:
        w, norm = self.w, self.norm
        g, z = self.g, norm.normalised
        if norm.weighting == "first":
            g, z = norm.scaled(g), norm.deviations
        elif norm.weighting != "last":
            g, z = self._of_the_scale, w.exact(Op.SPREAD, norm.scale, g)
        if norm.centred and w.choose(c.PARAMETER_Z, "shifted" if self.like_torch else "forward") == "shifted":
            r = self._saved(norm.scale)
            g, z = self.g, w.fma(r, norm.x, -(r * self._saved(norm.mean)))
        if narrow := self.every_step or w.narrowing(c.WEIGHT_TERMS, norm.work):
            return self._over_rows(c.WEIGHT_SUM, (g * z).to(narrow), halves=bool(norm.half))
        return self._over_rows(c.WEIGHT_SUM, g, z)

    def of_bias(self, upstream: Value) -> Value:
        return self._over_rows(c.BIAS_SUM, upstream, halves=bool(self.norm.half) and not self.mixed)
