"""The fused head's exact program, its three sums, and the cross entropy inside it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.arithmetic.library_orders import NllCascade
from harness.arithmetic.orders import Accumulator, Place
from harness.diagnose.changes import retyped
from harness.diagnose.fused.parts import (
    OPERANDS,
    InnerSum,
    Parts,
    Point,
    Roundings,
    Shaping,
    Stage,
    filled,
    narrower,
    one_hot,
    stored,
    times,
)
from harness.errors import InvalidCall
from harness.ops import GRADIENT, Call, Inputs, Outputs, TensorSpec
from harness.ops.dtypes import Array, convert
from harness.ops.losses import LossCall
from harness.ops.losses.rows import loss_over_rows
from harness.ops.products import HeadCall
from harness.ops.products.base import in_type

LOGITS = Point("Logits", "them", is_forward=True)
BEFORE_BIAS = Point("Bias", "the logits, before the bias is added,", is_forward=True)
LOG_SUM = Point("Sum over classes", "the sum and its log", is_forward=True)
NORMALISER = Point("Logsumexp", "it", is_forward=True)
LOG_PROBABILITIES = Point("Log-probabilities", "them", is_forward=True)
PROBABILITIES = Point("Probabilities", "them")
TARGETS = Point("Backward pass of the loss", "each token's share of the upstream gradient")
SLOPES = Point("Gradient of the logits", "it")
UNSCALED = Point("Upstream gradient", "the gradients, before it multiplies them,")
WEIGHT_GRADIENT = "linear_weight_grad"
_OPTIONS = ("weight", "reduction", "ignore_index", "label_smoothing")
_VISIBLE = 16  # a logit that stands out from any vocabulary of zeros


class HeadParts(Parts[HeadCall]):
    POINTS = (
        OPERANDS,
        LOGITS,
        BEFORE_BIAS,
        LOG_SUM,
        NORMALISER,
        LOG_PROBABILITIES,
        PROBABILITIES,
        TARGETS,
        SLOPES,
        UNSCALED,
    )
    SHAPED = "Logits"

    def _targets(self, inputs: Inputs, g: Any, dtype: str | None) -> Array:
        """What multiplies each -log p, for an upstream gradient g. Each of PyTorch's steps rounds to `dtype`."""
        loss, (tokens, classes, _), step = self.call.loss, self.call.loss.slices, partial(stored, dtype=dtype)
        weight = np.ones(classes) if inputs.weight is None else in_type(inputs.weight, float)
        keep, spread, is_mean = 1 - loss.smoothing, loss.smoothing / classes, loss.reduction == "mean"
        if loss.soft:
            shares = step(step(in_type(inputs.tensors["label"], float).reshape(tokens, classes) * keep) + step(spread))
            return step(step(step(g / (tokens if is_mean else 1)) * weight) * shares)
        label = inputs.tensors["label"].reshape(tokens, 1)
        kept = label != loss.ignore_index
        is_label = (label == np.arange(classes)) & kept
        weights, count, uniform_count = is_label @ weight, 1.0, 1.0
        if is_mean:
            count = uniform_count = float(step(weights.sum()))
            if inputs.weight is None:
                uniform_count = float(kept.sum())
            elif dtype:
                count = Accumulator(dtype, NllCascade()).add(weights[None], Place(np.zeros(1, int), kept=kept.T))[0]
        at_label = np.where(is_label, step(step(step(g * keep) / count) * weight), 0)
        return step(at_label + np.where(kept, step(step(step(g * spread) / uniform_count) * weight), 0))

    def run(self, inputs: Inputs, roundings: Roundings, shaping: Shaping) -> Outputs:
        def at(point: Point, values: Array) -> Array:
            return stored(values, roundings.get(point))

        weight, bias = in_type(inputs.tensors["linear_weight"], float), inputs.tensors.get("linear_bias")
        x, g = in_type(inputs.x, float).reshape(-1, weight.shape[1]), in_type(inputs.upstream, float).reshape(-1, 1)
        logits = times(x, weight.T, roundings)
        logits = logits if bias is None else at(BEFORE_BIAS, logits) + in_type(bias, float)
        logits, slope = shaping.of(at(LOGITS, logits))
        maximum = logits.max(1, keepdims=True)
        log_sum = at(LOG_SUM, np.log(at(LOG_SUM, np.exp(logits - maximum).sum(1, keepdims=True))))
        log_p = at(LOG_PROBABILITIES, logits - at(NORMALISER, maximum + log_sum))
        targets = self._targets(inputs, 1.0, None)
        losses = -(targets * np.where(targets == 0, 0, log_p)).sum(1)
        outputs = {"loss": losses if self.call.loss.reduction == "none" else losses.sum()}
        if not self.call.gradients:
            return outputs
        is_late = bool(roundings.get(UNSCALED)) and self.call.loss.reduction != "none"
        targets = self._targets(inputs, 1.0 if is_late else g, roundings.get(TARGETS))
        slopes = at(SLOPES, (at(PROBABILITIES, np.exp(log_p)) * targets.sum(1, keepdims=True) - targets) * slope)
        gradients = {GRADIENT: times(slopes, weight, roundings), WEIGHT_GRADIENT: times(slopes.T, x, roundings)}
        return outputs | {name: at(UNSCALED, each) * g if is_late else each for name, each in gradients.items()}

    def starts(self) -> Iterator[Roundings]:
        yield {}
        for dtype in narrower(self.call.dtype):
            yield dict.fromkeys((LOGITS, LOG_SUM, LOG_PROBABILITIES, TARGETS, SLOPES), dtype)
            yield dict.fromkeys((LOGITS, SLOPES), dtype)

    def of_shape(self, tokens: int, hidden: int, classes: int, soft: bool = False, **options: Any) -> HeadCall:
        """With none of the options that are not given."""
        dtype = self.call.dtype
        plain = {"linear_bias": None, "weight": None, "ignore_index": -100, "label_smoothing": 0.0}
        return self.call.rebind(
            input=TensorSpec((tokens, hidden), dtype),
            linear_weight=TensorSpec((classes, hidden), dtype),
            target=TensorSpec((tokens, classes), dtype) if soft else TensorSpec((tokens,), "int64"),
            **plain | options,
        )

    def _options(self, classes: int) -> dict[str, Any]:
        options = {name: self.call.arguments[name] for name in (*_OPTIONS, "linear_bias")}
        given = [name for name in ("weight", "linear_bias") if options[name]]
        return options | dict.fromkeys(given, TensorSpec((classes,), self.call.dtype)) | {"ignore_index": -100}

    def small(self) -> HeadCall:
        if self.call.gradients:
            return self.of_shape(48, 32, 80, self.call.loss.soft, **self._options(80))
        return self.of_shape(256, 32, 80, self.call.loss.soft, **self._options(80) | {"reduction": "none"})

    def _batch_sum(self, tokens: int, hidden: int, classes: int) -> InnerSum:
        """Its terms are class weights, as only those can make a token's loss negative."""
        weight = TensorSpec((classes,), self.call.dtype)
        call = self.of_shape(tokens, hidden, classes, weight=weight, reduction="sum").made(gradients="none")

        def of_weights(terms: Array, small: float) -> Inputs:
            values, label = np.unique(terms[0] / _VISIBLE, return_inverse=True)  # or a float16 loss would overflow
            return filled(call, weight=np.pad(values, (0, classes - len(values))), label=label)

        stage = "Loss, over tokens"
        return InnerSum(stage, "tokens", ("loss",), call, (1, tokens), of_weights, lambda found: found["loss"][None])

    def sums(self) -> Iterator[InnerSum]:
        (tokens, classes, _), hidden = self.call.loss.slices, self.call.input.shape[-1]
        if classes < 2:
            return
        call, label = self.of_shape(tokens, hidden, classes), classes - 1
        by_token = call.rebind(reduction="none").made(gradients="none")

        def of_logits(terms: Array, small: float) -> Inputs:
            return filled(
                by_token, input=terms, linear_weight=one_hot(classes, 0)[:, None] * _VISIBLE / small, label=label
            )

        def of_classes(terms: Array, small: float) -> Inputs:
            return filled(call, linear_weight=np.pad(terms.T, ((0, 1), (0, 0))), label=label)

        def of_tokens(terms: Array, small: float) -> Inputs:
            return filled(call, input=terms.T, label=label)

        for stage, row in (("Weight's gradient, over tokens", 0), ("Weight's gradient at a label, over tokens", label)):

            def read(outputs: Outputs, row: int = row) -> Array:
                return np.asarray(outputs[WEIGHT_GRADIENT][row])

            yield InnerSum(stage, "tokens", (WEIGHT_GRADIENT,), call, (hidden, tokens), of_tokens, read)
        if self.call.loss.reduction != "none" and classes >= 4:
            yield self._batch_sum(tokens, hidden, classes)
        stage, shape = "Input's gradient, over classes", (hidden, classes - 1)
        yield InnerSum(stage, "classes", (GRADIENT,), call, shape, of_classes, lambda found: found[GRADIENT][0], True)
        stage, shape = "Logits, over the hidden axis", (tokens, hidden)
        yield InnerSum(stage, "features", self.call.wanted, by_token, shape, of_logits, lambda found: found["loss"])

    def stage(self) -> Stage:
        def enclosing(loss: Call, inputs: Inputs) -> tuple[Call, Inputs]:
            if not isinstance(loss, LossCall) or len(loss.input.shape) != 2 or loss.slices.classes > 512:
                raise InvalidCall("no head of a small width holds this call.")
            tokens, classes, _ = loss.slices
            own = HeadParts(retyped(self.call, loss.dtype))
            call = own.of_shape(
                tokens, classes, classes, loss.soft, **{name: loss.arguments[name] for name in _OPTIONS}
            )
            tensors = {**inputs.tensors, "linear_weight": convert(np.eye(classes), loss.dtype)}
            tensors["label"] = tensors["label"].reshape(call.spec("label").shape)
            upstream = inputs.upstream.reshape(call.spec("loss").shape)
            return call.made(gradients="input" if loss.gradients else "none"), Inputs(
                tensors=tensors, upstream=upstream
            )

        options = {name: value for name, value in self._options(32).items() if name in _OPTIONS}
        loss = loss_over_rows(TensorSpec((12, 32), self.call.dtype), self.call.loss.soft, **options)
        return Stage(
            loss if self.call.gradients else loss.made(gradients="none"), enclosing, "the identity as its weight"
        )
