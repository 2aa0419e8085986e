"""A loss over classes and its gradient as a program. The defaults are those of PyTorch on a CPU."""

from functools import cached_property

import numpy as np

from harness.arithmetic.functions import RECIPES, TORCH_LOG
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import NllCascade, TorchSum
from harness.arithmetic.orders import Accumulator, Kept, Order
from harness.arithmetic.program import Choice
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.losses import choices as c
from harness.diagnose.families.softmax.choices import LOG, LOG_PROBABILITIES
from harness.diagnose.families.softmax.program import Rows, SoftmaxStage
from harness.ops.losses.call import LossCall

BLENDS = ("blend", "class_mean", "lerp", "logits", "from_lse", "mean_logit", "shifted")


class Targets:
    """The labels and weights, under one meaning of them."""

    def __init__(self, w: Writer, call: LossCall, rows: Rows) -> None:
        self.w, self.call, self.rows = w, call, rows
        self.every_step = w.narrowing(c.LOSS_STEPS, "float64" if rows.dtype == "float64" else "float32", rows.half)
        self.torch_sum = TorchSum(register_lanes(rows.dtype))
        self.ignored = (
            "dropped" if call.soft else w.choose(c.IGNORED, among=[*c.IGNORED.deeds][: 3 + bool(call.smoothing)])
        )
        self.keep, self.spread = self._shares() if call.smoothing else (1.0, 0.0)
        self.smoothing, self.dense = self.spread * rows.classes, call.soft or self.spread > 0
        among = [*c.WEIGHTING.deeds][: 2 + self.dense + (self.dense and not call.soft)]
        self.weighting = w.choose(c.WEIGHTING, among=among) if call.weight else "unused"

    def _shares(self) -> tuple[float, float]:
        """Of the label, and of every class."""
        how, width = self.w.choose(c.SMOOTHING), self.w.choose(c.CONSTANTS)
        smoothing = self.call.smoothing if width == "double" else float(np.float32(self.call.smoothing))
        smoothing *= how != "unused"
        others = {"other_classes": max(self.rows.classes - 1, 1), "last_dimension": self.call.input.shape[-1]}
        spread = smoothing / others.get(how, self.rows.classes)
        keep = {"other_classes": 1 - smoothing - spread, "label_unscaled": 1.0}.get(how, 1 - smoothing)
        return (float(np.float32(keep)), float(np.float32(spread))) if width == "float32" else (keep, spread)

    def tensor(self, name: str) -> Value:
        return self.w.input(name, self.call.dtype).cast(self.rows.dtype)

    @cached_property
    def kept(self) -> Value | None:
        if self.call.soft or self.ignored == "class_zero":
            return None
        return self.w.input("in_range" if self.ignored == "counted" else "kept")

    def masked(self, value: Value) -> Value:
        return value if self.kept is None else self.w.where(self.kept, value, 0.0)

    @cached_property
    def index(self) -> Value:
        return self.w.input("label_or_0" if self.ignored == "class_zero" else "label")

    def at_label(self, value: Value) -> Value:
        return self.w.exact("pick", value, self.index)

    @cached_property
    def is_label(self) -> Value:
        return self.w.exact("equal", self.w.input("class"), self.index).named("is_label")

    @cached_property
    def label(self) -> Value:
        if self.call.soft:
            return self.tensor("label")
        work = "float64" if self.rows.dtype == "float64" else "float32"
        return self.w.step("cast", (self.is_label,), work, work)

    @line
    def smoothed(self) -> Value:
        if not self.spread:
            return self.label
        how = self.w.choose(c.SMOOTHED_LABEL, among=("unfused", "fused") if self.call.soft else None)
        if how == "filled":
            q = self.w.where(self.is_label, self.w.constant(self.keep + self.spread, self.label.dtype), self.spread)
        elif how == "fused":
            q = self.w.fma(self.label, self.keep, self.spread)
        else:
            spread = self.w.constant(self.spread, self.label.dtype)
            q = self.label * self.keep + spread.to(self.every_step)
        in_float32 = not self.call.soft and self.w.choose(c.CONSTANTS) == "float32"
        return q.to("float32" if in_float32 else None).named("q")

    def by_class(self, value: Value) -> Value:
        return value * self.tensor("weight") if self.weighting == "per_class" else value

    @line
    def targets(self) -> Value:
        return self.by_class(self.smoothed).named("target")

    @line
    def label_weight(self) -> Value:
        return self.at_label(self.tensor("weight")).named("w")

    def by_label(self, value: Value) -> Value:
        return value * self.label_weight if self.weighting == "per_class" else value

    @line
    def share(self) -> Value:
        weight = self.tensor("weight")
        return self.w.sum(c.SHARE_SUM, self.smoothed, self.rows.classes, self.torch_sum, weight).named("share")

    def by_row(self, value: Value) -> Value:
        if self.weighting in ("per_sample", "label_only"):
            return value * (self.share if self.weighting == "per_sample" else self.label_weight)
        return value

    def row_sum(self, terms: Value, factors: Value | None = None) -> Value:
        return self.w.sum(c.TERMS_SUM, terms, self.rows.classes, self.torch_sum, factors)

    @line
    def mass(self) -> Value:
        return self.row_sum(self.targets).named("mass")

    def unless_zero(self, target: Value, value: Value) -> Value:
        """`value`, with zeros where there is no target if the kernel skips those classes."""
        if self.w.choose(c.ZERO_TARGET) == "multiplied":
            return value
        return self.w.where(self.w.exact("equal", target, 0.0), 0.0, value)


class Loss(Targets):
    def __init__(self, w: Writer, call: LossCall, x: Value, rows: Rows) -> None:
        super().__init__(w, call, rows)
        self.x, self.from_logits = x, call.input_kind == "logits"

    @cached_property
    def stage(self) -> SoftmaxStage:
        return SoftmaxStage(self.w, self.x, self.rows)

    @line
    def y(self) -> Value:
        if self.from_logits:
            copy = None if self.every_step else self.w.narrowing(c.READ_LOGS, self.x.dtype)
            return self.stage.log_probabilities.cast(self.x.dtype).to(copy)
        if self.call.input_kind == "log_probabilities":
            return self.x
        y = self.w.function(LOG, self.x, TORCH_LOG)
        if floor := self.w.choose(c.LOG_OF_ZERO):
            y = self.w.exact("larger", y, floor)
        return self.w.rounding(LOG_PROBABILITIES, y).named("y")

    @cached_property
    def terms(self) -> str:
        among = [how for how in c.TERMS.deeds if not (self.call.soft and how in BLENDS)]
        if not self.from_logits:
            among = [how for how in among if how in ("blend", "class_mean", "label", "targets")]
        if self.weighting == "per_class":  # these have no place for a class's weight
            among = [how for how in among if how not in ("from_lse", "mean_logit", "shifted")]
        how: str = self.w.choose(c.TERMS, among=among) if self.dense else "blend"
        return how

    def sum_of_others(self, stage: SoftmaxStage) -> Value:
        return stage.sum_of(self.w.where(self.is_label, 0.0, stage.exponentials)).named("others")

    @line
    def surprise(self) -> Value:
        """The label's loss, before any weight."""
        w, how = self.w, self.w.choose(c.LABEL_LOSS) if self.from_logits else "picked"
        if how == "picked":
            return -self.at_label(self.y)
        stage = self.stage
        if how == "max_last":
            return (stage.log_sum - self.at_label(stage.x)) + stage.maximum
        r = (stage.log(self.sum_of_others(stage)) + stage.maximum - self.at_label(stage.x)).named("r")
        small = w.function(c.SOFTPLUS_EXP, -w.exact("abs", r), self.rows.exp()).named("u")
        return w.exact("larger", r, 0.0) + w.function(c.LOG1P, small, RECIPES["log1p"][0])

    @line
    def nll(self) -> Value:
        return self.masked(self.by_label(self.surprise)).named("nll")

    @line
    def uniform(self) -> Value:
        total = -self.row_sum(self.by_class(self.y))
        return (total if self.ignored == "smoothed" else self.masked(total)).named("uniform")

    @line
    def products(self) -> Value:
        """Minus each class's term."""
        if self.terms == "label":
            return self.by_class(self.unless_zero(self.smoothed, self.y) * self.smoothed)
        return self.unless_zero(self.targets, self.y) * self.targets

    def _blend(self, nll: Value, uniform: Value) -> Value:
        if self.terms == "class_mean":
            return nll * self.keep + uniform / float(self.rows.classes) * self.smoothing
        return nll * self.keep + uniform * self.spread

    def _dense_losses(self) -> Value:
        how = self.terms
        if how == "label" and self.weighting == "per_class":
            return -self.row_sum(self.products)
        if how in ("label", "targets"):
            return -self.row_sum(self.unless_zero(self.targets, self.y), self.targets)
        if how == "lerp":
            return self.nll + (self.uniform / float(self.rows.classes) - self.nll) * self.smoothing
        stage = self.stage
        if how == "expanded":
            return stage.normaliser * self.mass - self.row_sum(self.unless_zero(self.targets, stage.x), self.targets)
        if how == "shifted":
            at_label = self.at_label(stage.shifted) * self.keep
            return stage.log_sum - self.w.fma(self.row_sum(stage.shifted), self.spread, at_label)
        classes, smoothing = float(self.rows.classes), self.smoothing
        if how == "from_lse":
            return stage.normaliser - self.row_sum(stage.x) * smoothing / classes - self.at_label(stage.x) * self.keep
        if how == "mean_logit":
            return (stage.normaliser - self.row_sum(stage.x) / classes) * smoothing + self.nll * self.keep
        logits = self.row_sum(self.by_class(stage.x * -self.spread))
        if self.weighting == "per_class":
            level = stage.normaliser * self.spread * self.row_sum(self.tensor("weight"))
        else:
            level = stage.normaliser * smoothing
        return self.nll * self.keep + (logits + level)

    @line
    def losses(self) -> Value:
        if not self.dense:
            losses = self.nll
        elif self.terms in ("blend", "class_mean"):
            losses = self._blend(self.nll, self.uniform)
        else:
            losses = self.masked(self._dense_losses())
        return self.w.rounding(c.LOSSES, self.by_row(losses)).named("losses")

    @cached_property
    def apart(self) -> bool:
        """Whether the batch is summed term by term, as PyTorch does with smoothing and with soft labels."""
        if not self.dense or self.call.reduction == "none":
            return False
        possible = self.terms in ("blend", "class_mean", "label", "targets") and self.weighting in (
            "per_class",
            "unused",
        )
        return possible and self.w.choose(c.REDUCING) == "terms"

    @property
    def _batch_order(self) -> Order:
        if self.call.soft:
            return self.torch_sum
        return Accumulator(self.rows.half, NllCascade()) if self.rows.half else NllCascade()

    @cached_property
    def _wide(self) -> bool:
        return self.call.reduction == "mean" and self.x.dtype == "float32" and self.w.choose(c.MEAN_WIDTH) == "float64"

    def _total(self, choice: Choice, terms: Value, default: Order, classes: int = 1) -> Value:
        terms, kept = terms.cast("float64") if self._wide else terms, self.kept if classes == 1 else None
        total = self.w.total(choice, terms, self.call.slices.samples * classes, default, kept)
        return self.w.rounding(c.TOTALS, total)

    def _count(self, marks: Value | None) -> Value:
        if marks is None:
            return self.w.constant(float(self.call.slices.samples), self.x.dtype)
        return self.w.exact("count", marks).cast(self.x.dtype)

    def _denominator(self, weight_sum: Choice, order: Order) -> Value:
        how, classes = self.w.choose(c.DENOMINATOR), float(self.rows.classes)
        weighted = self.weighting != "unused"
        if weighted and how in ("targets", "targets_by_class"):
            if how == "targets":
                return self._total(weight_sum, self.masked(self.share), order)
            return self._total(weight_sum, self.w.exact("spread", self.share, self.x), order, self.rows.classes)
        if weighted and not self.call.soft and how in ("standard", "all_weights"):
            return self._total(
                weight_sum, self.masked(self.label_weight) if how == "standard" else self.label_weight, order
            )
        if how == "one":
            return self.w.constant(1.0, self.x.dtype)
        count = self._count(self.kept if how in ("standard", "kept", "targets") else None)
        return self.w.exact("mul", count, classes) if how in ("elements", "targets_by_class") else count

    def _nonzero(self, denominator: Value) -> Value:
        if self.w.choose(c.EMPTY_MEAN) == "nan":
            return denominator
        return self.w.where(self.w.exact("equal", denominator, 0.0), 1.0, denominator)

    @line
    def denominator(self) -> Value:
        total = self._denominator(c.WEIGHT_SUM, self._batch_order)
        stored = self.w.narrowing(c.COUNT, total.dtype, None if self.call.soft else self.rows.half)
        return self._nonzero(total.to(stored)).named("n")

    @line
    def uniform_denominator(self) -> Value:
        if self.ignored == "smoothed" and self.weighting == "unused" and self.w.choose(c.UNIFORM_COUNT) == "samples":
            return self._count(None)
        return self._nonzero(self._denominator(c.UNIFORM_WEIGHT_SUM, Kept(self.torch_sum))).named("n_uniform")

    def reciprocal(self, n: Value) -> Value:
        """For soft labels the count is a Python number, whose reciprocal is not stored in a tensor."""
        return self.w.exact("div", 1.0, n) if self.call.soft else 1.0 / n

    def _reduced(self, choice: Choice, terms: Value, default: Order, classes: int = 1) -> Value:
        how = self.w.choose(c.MEAN) if self.call.reduction == "mean" else "sum"
        if how == "sum":
            return self._total(choice, terms, default, classes)
        n = self.uniform_denominator if choice is c.UNIFORM_SUM else self.denominator
        if how.startswith("each"):
            return self._total(choice, terms / n if how == "each" else terms * self.reciprocal(n), default, classes)
        total = self._total(choice, terms, default, classes).named("total")
        return total / n if how == "divide" else total * self.reciprocal(n)

    @line
    def loss(self) -> Value:
        if self.call.reduction == "none":
            return self.losses
        if not self.apart:
            return self._reduced(c.BATCH_SUM, self.losses, self._batch_order)
        if self.terms in BLENDS:
            nll = self._reduced(c.BATCH_SUM, self.nll, self._batch_order)
            return self._blend(nll, self._reduced(c.UNIFORM_SUM, self.uniform, self.torch_sum))
        return -self._reduced(c.BATCH_SUM, self.masked(self.products), self.torch_sum, self.rows.classes)
