"""The exact value of a loss and its gradients."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from harness.ops.call import GRADIENT, Exact
from harness.ops.dtypes import Array, widen
from harness.ops.inputs import Inputs, Outputs
from harness.ops.meaning import Meaning
from harness.ops.rows import to_rows
from harness.ops.softmax.exact import in_call_shapes, input_rows, minus, softmax_of, times

if TYPE_CHECKING:
    from harness.ops.losses.call import LossCall


def _smoothed(call: "LossCall", labels: Array, meaning: Meaning) -> Array:
    classes, smoothing = max(labels.shape[1], 1), labels.dtype.type(call.smoothing)
    if not call.smoothing or meaning.smoothing == "unused":
        return labels
    if meaning.smoothing == "float32":
        rounded = np.float32(call.smoothing)
        narrow = labels if call.soft else labels.astype(np.float32)
        return np.asarray(narrow * (1 - rounded) + rounded / np.float32(call.input.shape[-1]), labels.dtype)
    if meaning.smoothing == "other_classes":
        return np.asarray(labels * (1 - smoothing) + (1 - labels) * smoothing / max(classes - 1, 1))
    return np.asarray(labels * (1 if meaning.smoothing == "label_unscaled" else 1 - smoothing) + smoothing / classes)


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
        index = label.reshape(-1).astype(np.int64)
        if meaning.ignored == "class_zero":
            index = np.where(index == call.ignore_index, 0, index)
        else:
            kept = index != call.ignore_index if meaning.ignored == "dropped" else (index >= 0) & (index < classes)
        labels = (np.clip(index, 0, max(classes - 1, 0))[:, None] == np.arange(classes)).astype(work)
    unweighted = inputs.weight is None or meaning.weight == "unused"
    weight: Array = np.ones(classes, work) if inputs.weight is None or unweighted else widen(inputs.weight).astype(work)
    shares = _smoothed(call, labels, meaning)
    of_label = (labels * weight).sum(axis=1)
    of_shares = np.ones(samples, work) if unweighted else (shares * weight).sum(axis=1)
    factor = {"per_sample": of_shares[:, None], "label_only": of_label[:, None]}.get(meaning.weight, weight)
    denominator = {
        "standard": samples if call.soft else of_label[kept].sum(),
        "samples": samples,
        "kept": kept.sum(),
        "targets": of_shares[kept].sum(),
        "all_weights": of_label.sum(),
        "elements": samples * classes,
        "unignored_elements": (of_shares * (shares != call.ignore_index).sum(axis=1)).sum(),
        "one": 1,
    }[meaning.denominator]
    if call.reduction != "mean" or (denominator == 0 and meaning.empty_mean == "zero"):
        denominator = 1
    return _Targets(shares, shares if unweighted else shares * factor, kept[:, None], work(denominator))


def denominator(call: "LossCall", inputs: Inputs) -> Any:
    """Of PyTorch's mean."""
    if call.soft:
        return call.slices.samples
    index = inputs.tensors["label"].astype(np.int64).reshape(-1)
    kept = index[index != call.ignore_index]
    return kept.size if inputs.weight is None else widen(inputs.weight)[kept].astype(np.longdouble).sum()


def _other_gradients(call: "LossCall", inputs: Inputs, shares: Array, terms: Array) -> Outputs:
    """Of soft labels and class weights, given each class's -log p times its sample's upstream gradient."""
    weight = 1 if inputs.weight is None else widen(inputs.weight).astype(terms.dtype)
    keep = 1 - terms.dtype.type(call.smoothing)
    return {"label_grad": terms * weight * keep, "weight_grad": times(shares, terms).sum(axis=0)}


def exact_loss(call: "LossCall", inputs: Inputs, work: type, meaning: Meaning) -> Exact:
    x = input_rows(call, inputs, work)
    shares, weighted, kept, divisor = _targets(call, inputs, meaning, work)
    mass = weighted.sum(axis=1, keepdims=True)
    values, scales = {}, {}
    if call.input_kind == "logits":
        softmax = log_p, values["softmax"], scales["softmax"] = softmax_of(x, meaning)
        slope, slope_scale = minus(softmax, mass, weighted), softmax.p_scale * mass + weighted
        if meaning.gradient == "p_minus_q":
            slope = slope + softmax.p * mass * (1 / shares.sum(axis=1, keepdims=True) - 1)
    elif call.input_kind == "probabilities":
        log_p, slope = np.log(x), times(-weighted, 1 / x)
        log_p = log_p if meaning.log_of_zero is None else np.where(x == 0, meaning.log_of_zero, log_p)
        slope_scale = np.abs(slope)
    else:
        log_p, slope, slope_scale = x, -weighted, weighted

    upstream = widen(inputs.upstream).astype(x.dtype).reshape(-1, 1)
    factor = (np.ones_like(upstream) if meaning.gradient == "no_upstream" else upstream) / divisor
    values[GRADIENT], scales[GRADIENT] = (
        np.where(kept, slope * factor, 0),
        np.where(kept, slope_scale * abs(factor), 0),
    )
    for results, terms in ((values, -log_p), (scales, 1 + np.abs(log_p))):
        losses = np.where(kept, times(weighted, terms), 0).sum(axis=1)
        results["loss"] = losses if call.reduction == "none" else np.asarray(losses.sum() / divisor)
    if call.gradients.keys() - {GRADIENT}:
        values |= _other_gradients(call, inputs, shares, -log_p * factor)
        scales |= _other_gradients(call, inputs, shares, (1 + np.abs(log_p)) * np.abs(factor))
    return in_call_shapes(call, Exact(values, scales))
