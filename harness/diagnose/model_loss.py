"""The rest of the replay model: from log-probabilities to a loss, and back."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from harness.backends.functional import TORCH_FUNCTIONS
from harness.backends.tensors import from_tensor, to_tensor
from harness.diagnose.choices import FORWARD_FIELDS, Choices
from harness.diagnose.model_softmax import SoftmaxModel, Stack, rounded
from harness.diagnose.summations import KEPT, OWN, Rows, Summation, Unsuitable
from harness.ops import GRADIENT, Slices, rebind
from harness.ops.dtypes import Array, convert, widen
from harness.ops.losses.to_torch import _loss_of_logs

_TARGET_FORMS = ("targets", "targets_fused", "expanded")


def _cast(choices: Choices, g: Array) -> Array:
    """The gradient that reaches the softmax stage."""
    point, dtype = choices.narrowed or ("", "")
    return rounded(g, dtype).astype(g.dtype) if point == "result_cast" else g


class Labels:
    """A stack's labels, weights and upstream gradients, as tensors of `dtype` would hold them."""

    def __init__(self, stack: Stack, dtype: str) -> None:
        call, draws = stack.call, stack.draws
        self.upstream = rounded(np.concatenate([draw.upstream.reshape(-1) for draw in draws]), dtype)
        given: list[Any] = [draw.label for draw in draws]
        if call.soft:
            self.kept, self.shares = np.ones((len(stack.x), 1), bool), rounded(stack.rows(given), dtype)
        else:
            self.index = np.concatenate([label.reshape(-1) for label in given]).astype(np.int64)
            self.kept = (self.index != call.ignore_index)[:, None]
            self.shares = ((self.index[:, None] == np.arange(call.slices.classes)) & self.kept).astype(
                self.upstream.dtype
            )
        weight = draws[0].weight  # the same in every draw
        self.weight = rounded(np.ones(call.slices.classes) if weight is None else weight, dtype)
        self.of_label = self.kept * 1 if call.soft else (self.shares * self.weight).sum(axis=1, keepdims=True)
        self.of_label = self.of_label.astype(self.weight.dtype)


def _of_logs(call, y, target, weight):
    class Shaped:
        soft, smoothing, reduction, ignore_index = call.soft, call.smoothing, call.reduction, call.ignore_index
        torch_shape, slices = y.shape, Slices.along(tuple(y.shape), 1)

    class Library:
        def call(self, name, shape, *tensors, **options):
            return TORCH_FUNCTIONS[name](*tensors, **options)

    return _loss_of_logs(Shaped, Library(), (), y, target, weight)


class LossModel:
    def __init__(self, softmax: SoftmaxModel, choices: Choices, dtype: str) -> None:
        self.softmax, self.choices, self.dtype = softmax, choices, dtype
        self.stack, self.call, self.parts = softmax.stack, softmax.stack.call, softmax.parts
        self.labels: Labels = self.stack.remember(("labels", dtype), lambda: Labels(self.stack, dtype))
        self.y = rounded(softmax.log_probabilities, dtype)
        self.keep, self.spread = 1 - self.call.smoothing, self.call.smoothing / self.call.slices.classes
        self._key = (dtype, softmax.dtype, softmax.choices)

    def _round(self, values: Array) -> Array:
        return rounded(values, self.dtype)

    def _by_torch(self, reduced: bool, upstream: Array) -> tuple[Array, Array]:
        """PyTorch's own loss of these log-probabilities, and their gradient."""
        stack, call, labels = self.stack, self.call, self.labels
        if not reduced and call.reduction != "none":
            call = stack.remember("unreduced", lambda: rebind(stack.call, reduction="none"))

        def tensor(values: Array) -> torch.Tensor:
            return to_tensor(convert(np.array(values, order="C"), self.dtype), self.parts.device)

        y = tensor(stack.laid_out(self.y)).requires_grad_()
        if call.soft:
            target = tensor(stack.laid_out(labels.shares))
        else:
            target = to_tensor(labels.index, self.parts.device).reshape(y.shape[0], *y.shape[2:])
        weight, pieces = call.weight and tensor(labels.weight), len(stack.draws) if reduced else 1
        pairs = zip(y.chunk(pieces), target.chunk(pieces), strict=True)
        loss = torch.stack([_of_logs(call, *pair, weight) for pair in pairs]).reshape(-1)
        (gradient,) = torch.autograd.grad(loss, y, tensor(upstream.reshape(-1)))
        return widen(from_tensor(loss)), widen(stack.as_rows(from_tensor(gradient)))

    def _terms_sum(self, terms: Array) -> Array:
        return self._round(self.stack.total(self.choices.terms_sum, terms, None, None, self.dtype))

    @cached_property
    def smoothed(self) -> Array:
        shares = self.labels.shares
        if not self.call.smoothing:
            return shares
        if self.choices.terms == "targets_fused":
            return self.parts.fma(shares, np.array(self.keep, shares.dtype), np.array(self.spread, shares.dtype))
        return self._round(self._round(shares * self.keep) + self._round(np.array(self.spread)))

    @cached_property
    def targets(self) -> Array:
        return np.asarray(self._round(self.smoothed * self.labels.weight) * self.labels.kept)

    def _sample_losses(self) -> Array:
        how, labels, y = self.choices.terms, self.labels, self.y
        if how == "expanded":
            normaliser = self.softmax.maximum + self.softmax.log_sum
            mass, dot = self._terms_sum(self.targets), self._terms_sum(self.targets * self.softmax.x)
            return np.asarray(normaliser * mass - dot)
        if how in _TARGET_FORMS:
            return self._terms_sum(np.where(self.targets == 0, 0, self._round(self.targets * -y)))
        if self.call.soft or how == "soft_label":
            return -self._terms_sum(self._round(self._round(y * self.smoothed) * labels.weight))
        nll = self._round(-np.where(labels.shares == 0, 0, y).sum(axis=1, keepdims=True) * labels.of_label)
        if not self.call.smoothing:
            return nll
        uniform = -self._terms_sum(self._round(y * labels.weight))
        uniform = (
            self._round(uniform / y.shape[1]) * self.call.smoothing if how == "class_mean" else uniform * self.spread
        )
        return self._round(nll * self.keep) + self._round(uniform)

    @cached_property
    def sample_losses(self) -> Array:
        key = ("losses", *self._key, self.choices.terms, self.choices.terms_sum)
        losses = self.stack.remember(key, lambda: np.where(self.labels.kept, self._round(self._sample_losses()), 0))
        return self.softmax.through("losses", losses).reshape(len(self.stack.draws), -1)

    def _batch_sum(self, how: Summation, terms: Array) -> Array:
        """Of (draws, samples). The reference's own is nll_loss's, which skips the ignored samples."""
        ignored = ~self.labels.kept.reshape(terms.shape)
        if how == KEPT:
            return np.array([self.parts.operator(torch.sum, t[~skip]) for t, skip in zip(terms, ignored, strict=True)])

        def own_sum(terms: Array, _: Array | None) -> Array:
            def totals(values: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
                nll_loss = TORCH_FUNCTIONS["nll_loss"]
                return torch.stack(
                    [nll_loss(v[:, None], t, reduction="sum") for v, t in zip(values, target, strict=True)]
                )

            target = (ignored[:, ::-1] if getattr(how, "flipped", False) else ignored) * -100
            return widen(self.parts.operator(totals, convert(-terms, self.dtype), target))

        rows = Rows(
            self.parts, np.zeros(len(terms), int), lambda t: self.parts.operator(lambda v: v.sum(1), t), own_sum
        )
        return how.total(rows, terms)

    @cached_property
    def _reduces_as_reference(self) -> bool:
        switched = {"terms", "terms_sum", "batch_sum", "weight_sum", "mean"} & set(self.choices.switched)
        narrows = (self.choices.narrowed or [""])[0] in ("losses", "every")
        return not (switched or narrows or self.stack.meaning.denominator == "samples")

    @cached_property
    def denominator(self) -> Array:
        weights, choices = self.labels.of_label.reshape(len(self.stack.draws), -1), self.choices
        if self.call.reduction != "mean":
            return np.ones(len(weights), weights.dtype)
        if self.stack.meaning.denominator == "samples":
            return np.full(len(weights), self.call.slices.samples, weights.dtype)
        if self.call.weight is None or self.call.soft:
            return np.asarray(weights.sum(axis=1))
        how = choices.batch_sum if choices.weight_sum == OWN else choices.weight_sum
        return self._round(self.stack.remember(("weights", self.dtype, how), lambda: self._batch_sum(how, weights)))

    def loss(self) -> Array:
        choices, losses = self.choices, self.sample_losses
        if self.call.reduction == "none":
            return losses.reshape(-1)
        if self._reduces_as_reference:
            return self._reference_pass()[0]
        if choices.mean == "each":
            return self._batch_sum(choices.batch_sum, self._round(losses / self.denominator[:, None]))
        if (
            choices.mean == "own"
            and getattr(choices.batch_sum, "dtype", None) == "float64"
            and choices.weight_sum == OWN
        ):
            # A wide accumulator is usually divided before it is rounded.
            weights = self.labels.of_label.reshape(losses.shape).sum(axis=1, dtype=np.float64)
            return np.asarray(losses.sum(axis=1, dtype=np.float64) / (weights if self.call.reduction == "mean" else 1))
        total = self._round(self._batch_sum(choices.batch_sum, losses))
        return total * (1 / self.denominator) if choices.mean == "reciprocal" else total / self.denominator

    def _reference_pass(self) -> tuple[Array, Array]:
        key = ("reference", *self._key)
        result: tuple[Array, Array] = self.stack.remember(key, lambda: self._by_torch(True, self.labels.upstream))
        return result

    @cached_property
    def scale(self) -> Array:
        """The gradient of each sample's loss."""
        upstream = self.labels.upstream
        if self.call.reduction != "none":
            how = self.choices.mean if self.choices.scale == "own" else self.choices.scale
            upstream = upstream * (1 / self.denominator) if how == "reciprocal" else upstream / self.denominator
            upstream = np.repeat(self._round(upstream), self.call.slices.samples)
        return np.where(self.labels.kept, upstream[:, None], 0)

    def _gradient_of_logs(self) -> Array:
        labels, how = self.labels, self.choices.terms
        if how in _TARGET_FORMS or not (self.call.soft or self.call.smoothing or self.call.reduction != "none"):
            return self._round(-self.scale * self.targets)
        if how == "soft_label":
            return self._round(self._round(-self.scale * labels.weight) * self.smoothed)
        if how == "class_mean":
            uniform = self._round(self._round(-self.scale * self.call.smoothing) / self.y.shape[1]) * labels.weight
            return self._round(
                self._round(uniform) + self._round(-self.scale * self.keep) * labels.of_label * labels.shares
            )
        if self.call.reduction != "none" and self._reduces_as_reference and self.choices.scale == "own":
            return self._reference_pass()[1]
        key = ("gradient of logs", self.dtype, self.scale.tobytes())
        gradient: Array = self.stack.remember(key, lambda: self._by_torch(False, self.scale)[1])
        return gradient

    def gradient(self) -> Array:
        how, softmax, choices = self.choices.backward, self.softmax, self.choices
        if how == "target_first":
            per_class = -self.targets / softmax.x if self.call.input_kind == "probabilities" else -self.targets
            return np.where(self.targets == 0, 0, per_class * self.scale)
        if how not in ("minus_target", "minus_label"):
            return softmax.log_gradient(choices, _cast(choices, rounded(self._gradient_of_logs(), softmax.dtype)))
        p = softmax.saved_probabilities(choices).astype(self.y.dtype)
        if how == "minus_label":
            return np.asarray((p - self.smoothed) * (self.scale * self.labels.of_label))
        mass = self._terms_sum(self.targets) if self.call.soft or self.call.smoothing else self.labels.of_label
        return np.asarray(self.parts.fma(p, mass, -self.targets) * self.scale)


def replay(stack: Stack, choices: Choices, name: str) -> Array:
    """One output under these choices: a tensor as rows, a loss flat. Raises Unsuitable."""
    call, dtype = stack.call, choices.run_as or stack.call.dtype
    if choices.terms == "expanded" and call.input_kind != "logits":
        raise Unsuitable
    if name == GRADIENT and choices.saved == "recomputed":
        choices = choices._replace(**{field: Choices._field_defaults[field] for field in FORWARD_FIELDS[1:]})
    forward = Choices(**{name: getattr(choices, name) for name in FORWARD_FIELDS})
    if name == GRADIENT and forward.narrowed and forward.narrowed[0] == "result_cast":
        forward = forward.reverted("narrowed")  # the backward pass reads the result from before the cast
    softmax: SoftmaxModel = stack.remember(forward, lambda: SoftmaxModel(stack, forward, choices.softmax_as or dtype))
    loss = LossModel(softmax, choices, dtype) if call.is_loss else None

    def output() -> Array:
        if name == "loss" and loss:
            return loss.loss()
        if name != GRADIENT:
            return softmax.log_probabilities if call.op == "log_softmax" else softmax.probabilities
        if loss:
            return softmax.through("gradient", loss.gradient())
        g = stack.remember(("upstream", dtype), lambda: rounded(stack.rows([d.upstream for d in stack.draws]), dtype))
        backward = softmax.softmax_gradient if call.op == "softmax" else softmax.log_gradient
        return softmax.through("gradient", backward(choices, _cast(choices, g)))

    if name == GRADIENT:
        return rounded(rounded(rounded(rounded(output(), softmax.dtype), dtype), call.dtype), call.input.dtype)
    return rounded(rounded(output(), dtype), call.dtype)
