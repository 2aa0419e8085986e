"""A loss's input values: labels, scores and class weights, drawn in that order."""

from typing import TYPE_CHECKING, Any

import numpy as np

from harness.errors import InvalidCall
from harness.ops.dtypes import Array, convert
from harness.ops.slices import Slices, shard_widths
from harness.ops.softmax import logits

if TYPE_CHECKING:
    from harness.ops.losses.call import LossCall

_NEEDS_INDICES = ("all_ignored", "none_ignored", "padded")
_NEEDS_SOFT_LABELS = ("unnormalised", "one_hot")
VALUES = (*logits.VALUES, *_NEEDS_INDICES, *_NEEDS_SOFT_LABELS, "zero_weights")
_IGNORED_SHARE = 0.2


def check(call: "LossCall", values: str) -> None:
    if values in _NEEDS_INDICES and call.soft:
        raise InvalidCall(f"values={values} needs class indices as labels. Use another family.")
    if values in _NEEDS_SOFT_LABELS and not call.soft:
        raise InvalidCall(f"values={values} needs soft labels. Use another family.")
    if values == "zero_weights" and call.weight is None:
        raise InvalidCall("values=zero_weights needs class weights. Use another family.")
    if call.nranks > max(call.slices.classes, 1):
        raise InvalidCall(f"nranks={call.nranks} leaves a rank with no classes. Use at most {call.slices.classes}.")


def _move_to_edges(call: "LossCall", values: str, labels: Array, classes: int) -> None:
    """Puts labels where the family needs them."""
    if values in ("masked_head", "masked_tail"):
        left = call.slices.classes - logits.run_lengths(call).reshape(-1)
        labels[:] = labels % left if values == "masked_tail" else classes - 1 - labels % left
    elif values == "none_ignored":
        # The ends of the range and of its tiles, and what ignore_index becomes when it is wrapped or cut to a byte.
        tile = 1 << max((classes - 1).bit_length() - 1, 0)
        edges = np.array([-1, tile, tile - 1, 0, call.ignore_index, call.ignore_index % 256]) % classes
        labels[: len(edges)] = edges[: len(labels)]
        labels[labels == call.ignore_index] = (call.ignore_index + 1) % classes


def hard_labels(rng: np.random.Generator, call: "LossCall", values: str, ignores: bool = True) -> Array:
    """Flat labels. Given two samples or more, at least one is ignored and one is kept."""
    limits = np.iinfo(call.label.dtype)
    samples, classes = call.slices.samples, min(call.slices.classes, limits.max + 1)
    draws = rng.random((2, samples))
    labels: Array = (draws[0] * classes).astype(np.int64)
    if not samples:
        return labels
    ignored = draws[1] < _IGNORED_SHARE
    if call.nranks > 1:
        ends = np.cumsum(shard_widths(classes, call.nranks))
        edges = np.stack([ends[:-1] - 1, ends[:-1]], axis=1).ravel()
        chosen = np.flatnonzero(~ignored)[: len(edges)]
        labels[chosen] = np.roll(edges, int(rng.random() * len(edges)))[: len(chosen)]
    kept = draws[1].argmax()
    ignored[draws[1].argmin()], ignored[kept] = True, False
    if labels[kept] == call.ignore_index:
        labels[kept] = (labels[kept] + 1) % classes
    _move_to_edges(call, values, labels, classes)
    if values == "padded":  # a prompt and padding around one short answer
        ignored[:] = True
        ignored[samples // 2 : samples // 2 + max(1, samples // 8)] = False
    if ignores and values != "none_ignored" and limits.min <= call.ignore_index <= limits.max:
        labels[ignored | (values == "all_ignored")] = call.ignore_index
    return labels


def _normalised(values: Array) -> Array:
    values /= values.sum(axis=1, keepdims=True, dtype=np.float64)
    return values


def probabilities(x: Array) -> Array:
    """A softmax in base 2, with a straight line between powers in place of the exponential."""
    shifted = np.maximum(x - x.max(axis=1, keepdims=True), -2000)
    whole = np.floor(shifted)
    return _normalised(np.ldexp(1 + (shifted - whole), whole.astype(np.int32)))


def soft_labels(rng: np.random.Generator, slices: Slices, dtype: Any, mask: Array | None, values: str) -> Array:
    outer, _, inner = slices
    shares: Array = np.square(rng.random(slices, dtype)) + 0.01
    if mask is not None:
        shares[mask] = 0
    if values == "one_hot" and shares.size:
        shares = (shares == shares.max(axis=1, keepdims=True)).astype(dtype)
    shares = _normalised(shares)
    if values == "unnormalised":
        shares *= np.resize([2.5, 0.0, 0.4, 1.0], (outer, 1, inner)).astype(dtype)
    return shares


def class_weights(rng: np.random.Generator, classes: int, values: str) -> Array:
    weight = rng.random(classes) * 1.5 + 0.25
    if values == "zero_weights":
        weight[::2] = 0
    return weight


def draw(rng: np.random.Generator, call: "LossCall", values: str, ignores: bool = True) -> dict[str, Array]:
    outer, _, inner = call.slices
    labels = None if call.soft else hard_labels(rng, call, values, ignores)
    spared = None
    if labels is not None and values != "normal":
        spared = np.where(labels == call.ignore_index, -1, labels).reshape(outer, 1, inner)
    x, mask = logits.draw(rng, call, values, spared, call.nranks)
    if x.size and call.input_kind == "probabilities":
        x = probabilities(x)
    elif x.size and call.input_kind == "log_probabilities":
        x = x - x.max(axis=1, keepdims=True) - 0.3
    if values == "non_finite":
        logits.spoil(rng, x)

    if labels is None:
        label = convert(soft_labels(rng, call.slices, x.dtype, mask, values), call.label.dtype)
    else:
        label = labels.astype(call.label.dtype, copy=False)
    tensors = {
        "input": convert(x, call.input.dtype).reshape(call.input.shape),
        "label": label.reshape(call.label.shape),
    }
    if call.weight:
        tensors["weight"] = convert(class_weights(rng, call.weight.size, values), call.weight.dtype)
    return tensors
