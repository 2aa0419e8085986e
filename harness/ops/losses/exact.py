"""The exact value of a loss and its gradients."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from harness.ops.call import GRADIENT
from harness.ops.dtypes import Array, widen
from harness.ops.inputs import Inputs
from harness.ops.meaning import Meaning
from harness.ops.rows import to_rows
from harness.ops.softmax.exact import (
    FROM_LOGS,
    Softmax,
    in_call_shapes,
    input_rows,
    log_slack,
    minus,
    softmax_of,
    through_the_maximum,
)
from harness.ops.values import Value, root_of_squares, times, total

if TYPE_CHECKING:
    from harness.ops.losses.call import LossCall


def _smoothed(call: "LossCall", labels: Array, meaning: Meaning) -> Array:
    if not call.smoothing:
        return labels
    if meaning.smoothing == "float32":
        rounded = np.float32(call.smoothing)
        narrow = labels if call.soft else labels.astype(np.float32)
        return np.asarray(narrow * (1 - rounded) + rounded / np.float32(call.input.shape[-1]), labels.dtype)
    smoothing = labels.dtype.type(call.smoothing)
    return np.asarray(labels * (1 - smoothing) + smoothing / max(labels.shape[1], 1))


class _Targets(NamedTuple):
    shares: Array  # the smoothed label
    weighted: Array  # what multiplies -log p
    kept: Array
    denominator: Any


def _targets(call: "LossCall", inputs: Inputs, meaning: Meaning, work: type) -> _Targets:
    label = inputs.tensors["label"]
    samples, classes = call.slices.samples, call.slices.classes
    kept = np.ones(samples, bool)
    if call.soft:
        labels: Array = to_rows(call, widen(label)).astype(work)
    else:
        index, labels = label.reshape(-1).astype(np.int64), np.zeros((samples, classes), work)
        kept = index != call.ignore_index if meaning.ignored == "dropped" else (index >= 0) & (index < classes)
        labels[np.arange(samples), np.clip(index, 0, max(classes - 1, 0))] = 1
    weighted = shares = _smoothed(call, labels, meaning)
    of_shares: Array = np.ones(samples, work)
    if inputs.weight is not None:
        weighted = shares * widen(inputs.weight).astype(work)
        of_shares = weighted.sum(axis=1)
        weighted = shares * of_shares[:, None] if meaning.weight == "per_sample" else weighted
    count: Any = 1
    if call.reduction == "mean" and meaning.denominator == "unignored_elements":
        count = (of_shares * (shares != call.ignore_index).sum(axis=1)).sum()
    elif call.reduction == "mean":
        counts = {"standard": denominator(call, inputs), "samples": samples, "targets": of_shares[kept].sum()}
        count = counts[meaning.denominator]
    return _Targets(shares, weighted, kept, work(1 if count == 0 and meaning.empty_mean == "zero" else count))


def denominator(call: "LossCall", inputs: Inputs) -> Any:
    """Of PyTorch's mean."""
    if call.soft:
        return call.slices.samples
    index = inputs.tensors["label"].astype(np.int64).reshape(-1)
    kept = index[index != call.ignore_index]
    return kept.size if inputs.weight is None else widen(inputs.weight)[kept].astype(np.longdouble).sum()


def _logit_slopes(softmax: Softmax, targets: _Targets, mass: Array, meaning: Meaning) -> Value:
    """p * sum(q) - q"""
    slope = minus(softmax, mass, targets.weighted)
    if meaning.gradient == "p_minus_q":
        slope += softmax.p * mass * (1 / targets.shares.sum(axis=1, keepdims=True) - 1)
    slack = through_the_maximum(softmax.slack * np.abs(mass), softmax.top, np.abs(mass))
    return Value(slope, root_of_squares(softmax.p * (FROM_LOGS * mass), targets.weighted), slack)


def _gradient(slopes: Value, factor: Array, kept: Array) -> Value:
    """Each row's slopes times its factor. An ignored row is 0, whatever it holds."""
    parts = [slopes.exact * factor, *(part * np.abs(factor) for part in slopes[1:])]
    for part in parts:
        if len(part) == len(kept):
            part[~kept] = 0
    return Value(*parts)


def _loss(call: "LossCall", targets: _Targets, log_p: Array, slack: Array) -> Value:
    summed = total(times(targets.weighted, log_p), 1)
    rows = Value(-summed.exact, summed.spread, slack).each(lambda part: np.where(targets.kept, part[:, 0], 0))
    if call.reduction == "none":
        return rows
    size = abs(targets.denominator)
    spread = np.sqrt(np.square(rows.spread).sum())
    return Value(rows.exact.sum() / targets.denominator, spread / size, rows.slack.sum() / size)


def _other_gradients(call: "LossCall", inputs: Inputs, shares: Array, log_p: Array, factor: Array) -> dict[str, Value]:
    """Of soft labels and class weights."""
    weight = 1 if inputs.weight is None else widen(inputs.weight).astype(log_p.dtype)
    terms, slack = -log_p * factor, log_slack(call) * np.abs(factor)
    kept_share = weight * (1 - log_p.dtype.type(call.smoothing))
    return {
        "label_grad": Value(terms * kept_share, slack=slack * np.abs(kept_share)),
        "weight_grad": total(times(shares, terms), 0)._replace(slack=(np.abs(shares) * slack).sum(axis=0)),
    }


def exact_loss(call: "LossCall", inputs: Inputs, work: type, meaning: Meaning) -> dict[str, Value]:
    x, targets, rows = input_rows(call, inputs, work), _targets(call, inputs, meaning, work), {}
    mass = targets.weighted.sum(axis=1, keepdims=True)
    slack = np.abs(mass) * log_slack(call)
    if call.input_kind == "logits":
        softmax = softmax_of(x, meaning)
        log_p, slopes = softmax.log_p, _logit_slopes(softmax, targets, mass, meaning)
        rows["softmax"] = Value(softmax.p, slack=softmax.slack)
    elif call.input_kind == "probabilities":
        log_p, slopes = np.log(x), Value(times(-targets.weighted, 1 / x))
        log_p = log_p if meaning.log_of_zero is None else np.where(x == 0, meaning.log_of_zero, log_p)
    else:
        log_p, slopes, slack = x, Value(-targets.weighted), np.zeros_like(mass)
    factor = widen(inputs.upstream).astype(x.dtype).reshape(-1, 1) / targets.denominator
    rows |= {"loss": _loss(call, targets, log_p, slack), GRADIENT: _gradient(slopes, factor, targets.kept)}
    if call.gradients.keys() - {GRADIENT}:
        rows |= _other_gradients(call, inputs, targets.shares, log_p, factor)
    return in_call_shapes(call, rows)
