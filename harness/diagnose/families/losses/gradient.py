"""The backward pass of a loss as a program."""

from functools import cached_property

from harness.arithmetic.writing import Value, line
from harness.diagnose.families.losses import choices as c
from harness.diagnose.families.losses.program import BLENDS, Loss
from harness.diagnose.families.mean import divided
from harness.diagnose.families.rows import SAMPLES
from harness.diagnose.families.softmax.choices import BACKWARD_SUBNORMALS


class LossWithGradient(Loss):
    @cached_property
    def _scaling(self) -> str:
        return str(self.w.choose(c.SCALE)) if self.call.reduction == "mean" else "none"

    @cached_property
    def _given(self) -> Value:
        g = self.tensor("g", (SAMPLES,) if self.call.reduction == "none" else ())
        return g if self.w.choose(c.UPSTREAM_USED) == "used" else self.w.constant(1.0, g.dtype)

    @cached_property
    def _is_stored(self) -> bool:
        """As by a fused loss that writes the gradient during its forward pass."""
        return bool(self.rows.half and self.w.choose(c.STORED_GRADIENT))

    @cached_property
    def upstream(self) -> Value:
        return self.w.constant(1.0, self._given.dtype) if self._is_stored else self._given

    def _scaled(self, g: Value, uniform: bool = False) -> Value:
        """The gradient of each row's term, given that of the reduced one."""
        if self._scaling in ("divide", "reciprocal"):
            n = (self.uniform_denominator if uniform else self.denominator).cast(g.dtype)
            g = divided(g, n, self._scaling, is_stored=not self.call.soft)
        return g

    @line
    def scale(self) -> Value:
        if self._scaling == "last":
            return self.w.constant(1.0, self.upstream.dtype)
        return self.by_row(self._scaled(self.upstream)).named("scale")

    @line
    def of_logs(self) -> Value:
        """The gradient of the log-probabilities."""
        w, scale = self.w, self.scale
        if not self.dense:
            return w.where(self.is_label, self.masked(self.by_label(-scale)), 0.0).named("dy")
        if self.terms not in BLENDS:
            dy = self.by_class(-scale) * self.smoothed if self.terms == "label" else -scale * self.targets
            return self.masked(dy).named("dy")
        apart = self.apart and self._scaling not in ("last", "after")
        g = self.upstream if apart else scale
        by_a_mean = self.terms in ("class_mean", "lerp")
        share = g * (self.smoothing if by_a_mean else self.spread)
        at_label = g - share if self.terms == "lerp" else g * self.keep
        if apart:
            at_label, share = self._scaled(at_label), self._scaled(share, uniform=True)
        if by_a_mean:
            share = share / float(self.rows.classes)
        share = share if self.ignored == "smoothed" else self.masked(share)
        return (self.by_class(-share) + w.where(self.is_label, self.masked(self.by_label(-at_label)), 0.0)).named("dy")

    def _fused_gradient(self, how: str) -> Value:
        """From the softmax in one step."""
        w, stage = self.w, self.stage.for_backward()
        p = stage.backward_probabilities.cast(self.x.dtype)
        if how.startswith("minus_target") and (self.dense or self.weighting != "unused"):
            mass = self.mass if self.dense else self.by_label(w.constant(1.0, p.dtype))
            slope = w.fma(p, mass, -self.targets) if how == "minus_target" else p * mass - self.targets
            return stage.flushed(slope * self.scale, BACKWARD_SUBNORMALS)
        scale = self.scale if self.call.soft else self.by_label(self.scale)
        if how == "scaled":
            return stage.flushed(p * scale - self.smoothed * scale, BACKWARD_SUBNORMALS)
        slope = p - self.smoothed
        if how == "label_then_spread":
            slope = (p - self.label * self.keep) - self.spread
        elif how == "spread_then_label":
            slope = (p - self.spread) - self.label * self.keep
        if how == "others":
            at_label = -self.sum_of_others(stage) / stage.sum
            if self.spread:
                at_label = at_label - self.spread + self.smoothing
            slope = w.where(self.is_label, at_label, slope)
        return stage.flushed(slope * scale, BACKWARD_SUBNORMALS)

    def _through_logsumexp(self) -> Value:
        """As autograd does for smoothing that is written with logsumexp. No sum over the classes comes back."""
        g, classes = self.masked(self.scale), float(self.rows.classes)
        at_label, even = g * self.keep, g * self.smoothing
        total, share = at_label + even, even / classes
        if self.terms == "from_lse":
            total, share = g, g / classes * self.smoothing
        dy = -(share + self.w.where(self.is_label, at_label, 0.0))
        return self.stage.for_backward().gradient(dy.named("dy"), -total).cast(self.x.dtype)

    def _direct_gradient(self, how: str) -> Value:
        """Without a softmax stage."""
        slope = self.of_logs if how == "through_logs" else -self.targets
        if self.call.input_kind == "probabilities":
            slope = self.unless_zero(self.masked(self.targets), slope / self.x)
        return slope if how == "through_logs" else self.masked(slope * self.scale)

    def _formula(self) -> str:
        if not self.dense and self.weighting == "unused":
            return str(self.w.choose(c.PLAIN_BACKWARD))
        among = ["through_logs", "minus_target", "minus_target_unfused", "minus_label", "scaled"]
        if not (self.call.soft or (self.spread and self.weighting == "per_class")):
            among += ["others", "label_then_spread", "spread_then_label"] if self.spread else ["others"]
        if self.spread and not self.call.soft and self.weighting == "unused":
            among += ["through_logsumexp"]
        likely = self.w.assignment.get(c.PLAIN_BACKWARD)
        return str(self.w.choose(c.LOSS_BACKWARD, likely if likely in among else None, among))

    @line
    def gradient(self) -> Value:
        w = self.w
        if not self.from_logits:
            dx = self._direct_gradient(w.choose(c.LOSS_BACKWARD, among=["through_logs", "target_first"]))
        elif (how := self._formula()) == "through_logsumexp":
            dx = self._through_logsumexp()
        elif how != "through_logs":
            dx = self.masked(self._fused_gradient(how))
        else:
            dx = self.stage.for_backward().gradient(self.of_logs).cast(self.x.dtype)
            if self.kept is not None and w.choose(c.IGNORED_GRADIENT) == "zeroed":
                dx = self.masked(dx)
        if self._scaling in ("last", "after"):
            dx = dx / self.denominator.cast(dx.dtype)
        dx = self.by_row(dx) * self.upstream if self._scaling == "last" else dx
        return dx.to(self.rows.half) * self._given if self._is_stored else dx

    @line
    def label_gradient(self) -> Value:
        of_smoothed = self.by_class(-self.scale) * self.y
        return of_smoothed * self.keep if self.spread else of_smoothed
