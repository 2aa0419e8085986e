"""The exact fused head, a tile of classes at a time, so that no logits or weight's gradient are held whole.

One pass finds each token's normaliser, and a second the loss and the gradients. PyTorch stores the logits in the call's
dtype, so their rounding is part of the size against which an error is measured.
"""

from collections.abc import Iterator
from functools import lru_cache
from operator import methodcaller
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harness.ops.call import GRADIENT
from harness.ops.dtypes import Array
from harness.ops.inputs import Inputs
from harness.ops.losses.exact import denominator
from harness.ops.products.base import in_type, product, tiles
from harness.ops.products.linear import with_bias
from harness.ops.softmax.exact import FROM_LOGS, log_slack
from harness.ops.values import Piece, Value, root_of_squares, times, total

if TYPE_CHECKING:
    from harness.ops.products.head import HeadCall


class _Normaliser(NamedTuple):
    """Each has one value for each token."""

    maximum: Array
    log_sum: Array
    size: Array  # how far log_sum moves if each logit is rounded
    mass: Array  # the sum of the targets


class ExactHead:
    def __init__(self, call: "HeadCall", inputs: Inputs, work: type) -> None:
        self.call, self.loss, self.tensors, self.work = call, call.loss, inputs.tensors, work
        tokens, classes, _ = call.loss.slices
        self.x = in_type(inputs.x, work).reshape(tokens, call.input.shape[-1])
        self.label = inputs.tensors["label"].reshape(tokens, classes if call.loss.soft else 1)
        self.kept = np.full((tokens, 1), True) if call.loss.soft else self.label != call.loss.ignore_index
        self.divisor = work(denominator(call.loss, inputs) if call.loss.reduction == "mean" else 1)
        self.factor = np.where(self.kept, in_type(inputs.upstream, work).reshape(-1, 1) / self.divisor, 0)
        self.tiles = tiles(classes, max(self.x.shape))
        self._logits = lru_cache(1)(self._logits_of)  # a small head has one tile, which both passes read

    def _of_classes(self, role: str, tile: slice) -> Array | None:
        return in_type(self.tensors[role][tile], self.work) if role in self.tensors else None

    def _logits_of(self, number: int) -> tuple[Array, Array, Array]:
        """A tile's weights, its logits, and their sizes."""
        tile = self.tiles[number]
        weight = in_type(self.tensors["linear_weight"][tile], self.work)
        logits = with_bias(product(self.x, weight.T), self._of_classes("linear_bias", tile))
        size = np.maximum(np.abs(logits.exact), logits.spread)
        return weight, logits.exact, np.where(logits.exact == -np.inf, 0, size)

    def _shares(self, tile: slice) -> Array:
        """The smoothed label."""
        label = self.label[:, tile] if self.loss.soft else self.label == np.arange(tile.start, tile.stop)
        smoothing = self.work(self.loss.smoothing)
        shares = in_type(label, self.work)
        return np.asarray(shares * (1 - smoothing) + smoothing / self.loss.slices.classes) if smoothing else shares

    def _targets(self, tile: slice) -> Array:
        weight = self._of_classes("weight", tile)
        return self._shares(tile) if weight is None else self._shares(tile) * weight

    def _normaliser(self) -> _Normaliser:
        maximum = np.full(self.kept.shape, np.finfo(self.work).min)
        summed, squares, mass = np.zeros((3, *self.kept.shape), self.work)
        for number, tile in enumerate(self.tiles):
            _, logits, size = self._logits(number)
            before, maximum = maximum, np.maximum(maximum, logits.max(1, keepdims=True))
            shrink, terms = np.exp(before - maximum), np.exp(logits - maximum)
            summed = summed * shrink + terms.sum(1, keepdims=True)
            squares = squares * shrink**2 + np.square(terms * size).sum(1, keepdims=True)
            mass = mass + self._targets(tile).sum(1, keepdims=True)
        return _Normaliser(maximum, np.log(summed), np.sqrt(squares) / summed, mass)

    def _reduced(self, losses: Value) -> Value:
        rows = losses.each(lambda part: np.where(self.kept, part, 0))
        if self.loss.reduction == "none":
            return rows
        spread, size = np.sqrt(np.square(rows.spread).sum()), abs(self.divisor)
        return Value(rows.exact.sum() / self.divisor, spread / size, rows.slack.sum() / size)

    def _of_targets(self, tile: slice, surprise: Array, size: Array) -> Iterator[Piece]:
        """The gradients of a soft label and of its class weights."""
        terms = Value(surprise * self.factor, size * np.abs(self.factor), log_slack(self.loss) * np.abs(self.factor))
        if "label_grad" in self.call.gradients:
            weight = self._of_classes("weight", tile)
            kept_share = (1 - self.work(self.loss.smoothing)) * (1 if weight is None else weight)
            value = Value(terms.exact * kept_share, *(part * np.abs(kept_share) for part in terms[1:]))
            leading = self.call.input.shape[:-1]
            place = (*[slice(None)] * len(leading), tile)
            yield Piece("label_grad", place, value.each(methodcaller("reshape", (*leading, surprise.shape[1]))))
        if "weight_grad" in self.call.gradients:
            shares = self._shares(tile)
            spread = total(shares * terms.scale(self.call.dtype), 0).spread
            yield Piece("weight_grad", (tile,), Value(times(shares, terms.exact).sum(0), spread[0]))

    def pieces(self) -> Iterator[Piece]:
        call, row = self.call, self._normaliser()
        losses = Value(np.zeros_like(row.mass), np.abs(row.mass) * row.size, np.abs(row.mass) * log_slack(self.loss))
        dx, of_labels = Value(np.zeros_like(self.x)), np.zeros_like(self.x)
        for number, tile in enumerate(self.tiles):
            (weight, logits, size), targets = self._logits(number), self._targets(tile)
            surprise = row.log_sum - (logits - row.maximum)
            some = np.flatnonzero(targets.any(1))  # with class indices, few tokens have a target in any one tile
            terms: Array = np.zeros((2, *row.mass.shape), self.work)
            terms[0, some] = times(targets[some], surprise[some]).sum(1, keepdims=True)
            terms[1, some] = total(times(targets[some], root_of_squares(surprise[some], size[some])), 1).spread
            losses = losses.plus(Value(*terms))
            if not call.gradients:
                continue
            if self.loss.soft:
                yield from self._of_targets(tile, surprise, root_of_squares(surprise, size, row.size))
            pulled, pushed = np.exp(-surprise) * times(self.factor, row.mass), times(targets, self.factor)
            slopes = pulled - pushed
            spread = root_of_squares(pulled * root_of_squares(size, np.hypot(row.size, FROM_LOGS)), pushed)
            sizes = Value(slopes, spread, times(np.abs(pulled), surprise)).scale(call.dtype)
            if GRADIENT in call.gradients:
                dx = dx.plus(product(slopes, weight, sizes))
                of_labels[some] += pushed[some] @ weight
            if "linear_weight_grad" in call.gradients:
                yield Piece("linear_weight_grad", (tile,), product(slopes.T, self.x, sizes.T))
            if "linear_bias_grad" in call.gradients:
                yield Piece("linear_bias_grad", (tile,), Value(slopes.sum(0), total(sizes, 0).spread[0]))
        yield call.whole("loss", self._reduced(losses))
        if GRADIENT in call.gradients:
            # The normaliser's error moves all of a token's probabilities together, so it does not average out.
            together = (dx.exact + of_labels) * np.hypot(row.size, FROM_LOGS)
            yield call.whole(GRADIENT, dx._replace(spread=np.hypot(dx.spread, together)))
