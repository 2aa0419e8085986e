"""A loss over classes and its gradient as a program. The defaults are those of PyTorch on a CPU."""

import math
from functools import cached_property

import numpy as np

from harness.arithmetic.choices import Choice, SumSite
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import NllCascade, TorchSum
from harness.arithmetic.orders import Accumulator, Kept, Lanes, Order
from harness.arithmetic.program import Axes, Op
from harness.arithmetic.rounding import working_type
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.losses import choices as c
from harness.diagnose.families.mean import mean_of
from harness.diagnose.families.rows import BOTH_AXES, CLASSES, SAMPLES
from harness.diagnose.families.softmax.choices import LOG, LOG_OF_P, LOG_PROBABILITIES
from harness.diagnose.families.softmax.program import Rows, SoftmaxStage
from harness.ops.losses.call import LossCall

_WITHOUT_WEIGHTS = ("from_lse", "mean_logit", "mean_shifted", "mean_of_logs", "shifted")  # they have no place for them
BLENDS = ("blend", "class_mean", "lerp", "logits", *_WITHOUT_WEIGHTS)


class Targets:
    """The labels and weights, under one meaning of them."""

    def __init__(self, w: Writer, call: LossCall, rows: Rows) -> None:
        self.w, self.call, self.rows = w, call, rows
        self.every_step = w.narrowing(c.LOSS_STEPS, working_type(rows.dtype), rows.half)
        self.torch_sum = TorchSum(register_lanes(rows.dtype))
        ways = [how for how in c.IGNORED.deeds if how != "smoothed" or call.smoothing]
        self.ignored = "dropped" if call.soft else w.choose(c.IGNORED, among=ways)
        self.keep, self.spread = self._shares() if call.smoothing else (1.0, 0.0)
        self.smoothing, self.dense = self.spread * rows.classes, call.soft or self.spread > 0
        applies = {"per_sample": self.dense, "label_only": self.dense and not call.soft}
        ways = [how for how in c.WEIGHTING.deeds if applies.get(how, True)]
        self.weighting = w.choose(c.WEIGHTING, among=ways) if call.weight else "unused"

    def _shares(self) -> tuple[float, float]:
        """Of the label, and of every class."""
        how, width = self.w.choose(c.SMOOTHING), self.w.choose(c.CONSTANTS)
        smoothing = self.call.smoothing if width == "double" else float(np.float32(self.call.smoothing))
        smoothing = 0.0 if how == "unused" else smoothing
        others = {"other_classes": max(self.rows.classes - 1, 1), "last_dimension": self.call.input.shape[-1]}
        spread = smoothing / others.get(how, self.rows.classes)
        keep = {"other_classes": 1 - smoothing - spread, "label_unscaled": 1.0}.get(how, 1 - smoothing)
        return (float(np.float32(keep)), float(np.float32(spread))) if width == "float32" else (keep, spread)

    def tensor(self, name: str, axes: Axes) -> Value:
        return self.w.input(name, self.call.dtype, axes).cast(self.rows.dtype)

    @property
    def weight(self) -> Value:
        return self.tensor("weight", (CLASSES,))

    @cached_property
    def kept(self) -> Value | None:
        if self.call.soft or self.ignored == "class_zero":
            return None
        return self.w.input("in_range" if self.ignored == "counted" else "kept", "bool", (SAMPLES,))

    def masked(self, value: Value) -> Value:
        return value if self.kept is None else self.w.where(self.kept, value, 0.0)

    @cached_property
    def index(self) -> Value:
        return self.w.input("label_or_0" if self.ignored == "class_zero" else "label", "int64", (SAMPLES,))

    def at_label(self, value: Value) -> Value:
        return self.w.exact(Op.PICK, value, self.index, along=(CLASSES,))

    @cached_property
    def is_label(self) -> Value:
        return self.w.equal(self.w.input("class", "int64", (CLASSES,)), self.index).named("is_label")

    @cached_property
    def label(self) -> Value:
        if self.call.soft:
            return self.tensor("label", BOTH_AXES)
        return self.is_label.cast(working_type(self.rows.dtype))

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
            stored = self.every_step and self.w.narrowing(c.SPREAD, spread.dtype, self.every_step)
            q = self.label * self.keep + spread.to(stored)
        in_float32 = not self.call.soft and self.w.choose(c.CONSTANTS) == "float32"
        return q.to("float32" if in_float32 else None).named("q")

    def by_class(self, value: Value) -> Value:
        return value * self.weight if self.weighting == "per_class" else value

    @line
    def targets(self) -> Value:
        return self.by_class(self.smoothed).named("target")

    @line
    def label_weight(self) -> Value:
        return self.at_label(self.weight).named("w")

    def by_label(self, value: Value) -> Value:
        return value * self.label_weight if self.weighting == "per_class" else value

    @line
    def share(self) -> Value:
        return self.w.sum(c.SHARE_SUM, self.smoothed, CLASSES, self.torch_sum, self.weight).named("share")

    def by_row(self, value: Value) -> Value:
        if self.weighting in ("per_sample", "label_only"):
            return value * (self.share if self.weighting == "per_sample" else self.label_weight)
        return value

    def row_sum(self, terms: Value, factors: Value | None = None) -> Value:
        return self.w.sum(c.TERMS_SUM, terms, CLASSES, self.torch_sum, factors)

    @line
    def mass(self) -> Value:
        return self.row_sum(self.targets).named("mass")

    def unless_zero(self, target: Value, value: Value) -> Value:
        """`value`, with zeros where there is no target if the kernel skips those classes."""
        if self.w.choose(c.ZERO_TARGET) == "multiplied":
            return value
        return self.w.where(self.w.equal(target, 0.0), 0.0, value)


class Loss(Targets):
    def __init__(self, w: Writer, call: LossCall, x: Value, rows: Rows) -> None:
        super().__init__(w, call, rows)
        self.x, self.from_logits = x, call.input_kind == "logits"

    @cached_property
    def stage(self) -> SoftmaxStage:
        return SoftmaxStage(self.w, self.x, CLASSES, self.rows)

    @line
    def y(self) -> Value:
        if self.from_logits:
            copy = None if self.every_step else self.w.narrowing(c.READ_LOGS, self.x.dtype)
            return self.stage.log_probabilities.cast(self.x.dtype).to(copy)
        if self.call.input_kind == "log_probabilities":
            return self.x
        y = self.w.function(LOG, self.x, CLASSES, FUNCTIONS["torch.log"])
        if floor := self.w.choose(c.LOG_OF_ZERO):
            y = self.w.larger(y, floor)
        return self.w.rounding(LOG_PROBABILITIES, y).named("y")

    @cached_property
    def terms(self) -> str:
        among = [how for how in c.TERMS.deeds if not (self.call.soft and how in BLENDS)]
        if not self.call.soft or self.weighting == "per_class":
            among = [how for how in among if how not in c.TERMS.unfaithful]
        if not self.from_logits:
            among = [how for how in among if how in ("blend", "class_mean", "label", "targets")]
        if self.weighting == "per_class":
            among = [how for how in among if how not in _WITHOUT_WEIGHTS]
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
        small = w.function(c.SOFTPLUS_EXP, -abs(r), CLASSES, self.rows.exp()).named("u")
        return w.larger(r, 0.0) + w.function(c.LOG1P, small, CLASSES, FUNCTIONS["torch.log1p"])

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
        if how in c.TERMS.unfaithful:
            whole, x = (stage.normaliser, stage.x) if how == "lse_once" else (stage.log_sum, stage.shifted)
            return whole - self.row_sum(self.unless_zero(self.targets, x), self.targets)
        if how == "shifted":
            at_label = self.at_label(stage.shifted) * self.keep
            return stage.log_sum - self.w.fma(self.row_sum(stage.shifted), self.spread, at_label)
        classes, smoothing = float(self.rows.classes), self.smoothing
        if how == "from_lse":
            return stage.normaliser - self.row_sum(stage.x) * smoothing / classes - self.at_label(stage.x) * self.keep
        if how == "mean_logit":
            return (stage.normaliser - self.row_sum(stage.x) / classes) * smoothing + self.nll * self.keep
        if how == "mean_shifted":
            return (stage.log_sum - self.row_sum(stage.shifted) / classes) * smoothing + self.nll * self.keep
        if how == "mean_of_logs":
            logs = self.w.function(LOG_OF_P, stage.probabilities, CLASSES, FUNCTIONS["torch.log"])
            return self.nll * self.keep - self.row_sum(logs) / classes * smoothing
        logits = self.row_sum(self.by_class(stage.x * -self.spread))
        if self.weighting == "per_class":
            in_each_row = Value(self.w, self.weight.step, self.weight.dtype, BOTH_AXES)  # an order may depend on it
            level = stage.normaliser * self.spread * self.row_sum(in_each_row)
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
        has_terms = self.terms in ("blend", "class_mean", "label", "targets")
        return has_terms and self.weighting in ("per_class", "unused") and self.w.choose(c.REDUCING) == "terms"

    @property
    def _batch_order(self) -> Order:
        if self.call.soft:
            return self.torch_sum
        return Accumulator(self.rows.half, NllCascade()) if self.rows.half else NllCascade()

    @cached_property
    def _mean_width(self) -> str:
        if self.call.reduction != "mean" or self.x.dtype != "float32":
            return "same"
        return str(self.w.choose(c.MEAN_WIDTH, among=None if self.every_step else ("same", "float64")))

    def _total(self, choice: Choice, terms: Value, default: Order) -> Value:
        """Over the samples, and over the classes too if the terms have them."""
        w, factors = self.w, None
        is_weighted_nll = not self.call.soft and self.weighting == "per_class" and terms.step == self.nll.step
        may_fuse = is_weighted_nll and not self.every_step and self._mean_width == "same"
        terms = terms.cast("float64") if self._mean_width == "float64" else terms
        count = math.prod(w.sizes[axis] for axis in terms.axes)
        kept = self.kept if count == w.sizes[SAMPLES] else None
        order = w.order(
            choice, default, SumSite(count, terms.dtype, "products" if may_fuse else "plain", kept is not None)
        )
        if may_fuse and isinstance(order, Lanes) and order.fused:
            terms, factors = self.masked(self.surprise), self.label_weight
        total = w.reduce(terms.axes, order, terms, factors, kept)
        stays_wide = self._mean_width == "wide" and choice in (c.BATCH_SUM, c.WEIGHT_SUM)
        return w.rounding(c.TOTALS, total if stays_wide else total.to(w.every_step))

    def _count(self, marks: Value | None) -> Value:
        if marks is None:
            return self.w.constant(float(self.w.sizes[SAMPLES]), self.x.dtype)
        return self.w.along(SAMPLES, Op.COUNT, marks).cast(self.x.dtype)

    def _denominator(self, weight_sum: Choice, order: Order) -> Value:
        how, classes = self.w.choose(c.DENOMINATOR), float(self.rows.classes)
        weighted = self.weighting != "unused"
        if weighted and how in ("targets", "targets_by_class"):
            if how == "targets":
                return self._total(weight_sum, self.masked(self.share), order)
            return self._total(weight_sum, self.w.exact(Op.SPREAD, self.share, self.x), order)
        if weighted and not self.call.soft and how in ("standard", "all_weights"):
            weights = self.masked(self.label_weight) if how == "standard" else self.label_weight
            return self._total(weight_sum, weights, order)
        if how == "one":
            return self.w.constant(1.0, self.x.dtype)
        count = self._count(self.kept if how in ("standard", "kept", "targets") else None)
        return self.w.exact(Op.MUL, count, classes) if how in ("elements", "targets_by_class") else count

    def _nonzero(self, denominator: Value) -> Value:
        if self.w.choose(c.EMPTY_MEAN) == "nan":
            return denominator
        return self.w.where(self.w.equal(denominator, 0.0), 1.0, denominator)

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

    def _reduced(self, choice: Choice, terms: Value, default: Order) -> Value:
        if self.call.reduction == "sum":
            return self._total(choice, terms, default)

        def add(summed: Value) -> Value:
            total = self._total(choice, summed, default)
            return total.named("total") if summed is terms else total

        how, n = self.w.choose(c.MEAN), self.uniform_denominator if choice is c.UNIFORM_SUM else self.denominator
        if self._mean_width == "wide" and choice is c.BATCH_SUM:
            n = self._nonzero(self._denominator(c.WEIGHT_SUM, self._batch_order))
        return mean_of(terms, add, n, how, is_stored=not self.call.soft)  # for soft labels it is a Python number

    @line
    def loss(self) -> Value:
        if self.call.reduction == "none":
            return self.losses
        if not self.apart:
            return self._reduced(c.BATCH_SUM, self.losses, self._batch_order)
        if self.terms in BLENDS:
            nll = self._reduced(c.BATCH_SUM, self.nll, self._batch_order)
            return self._blend(nll, self._reduced(c.UNIFORM_SUM, self.uniform, self.torch_sum))
        return -self._reduced(c.BATCH_SUM, self.masked(self.products), self.torch_sum)
