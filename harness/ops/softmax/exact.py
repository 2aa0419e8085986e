"""The exact softmax and its gradients, on (samples, classes)."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from harness.ops.call import GRADIENT
from harness.ops.dtypes import HALVES, Array, convert, widen
from harness.ops.inputs import Inputs
from harness.ops.meaning import Meaning
from harness.ops.rows import from_rows, to_rows
from harness.ops.slices import SliceCall
from harness.ops.values import Value, root_of_squares, times, total

# A gradient's probabilities are mostly taken again from stored logs, whose rounding moves them most. They count twice.
FROM_LOGS = 2


class Softmax(NamedTuple):
    log_p: Array
    p: Array
    slack: Array  # of p: rounding its exponent moves it by the exponent's size, in epsilons
    top: Array  # the place of each row's maximum


def through_the_maximum(slack: Array, top: Array, size: Array) -> Array:
    """Autograd sends a subtracted maximum the sum of its row's gradients, which is 0 but for roundings of that size."""
    if slack.size:
        slack[np.arange(len(slack)), top] += size[:, 0]
    return slack


def log_slack(call: SliceCall) -> int:
    """Of a log-probability near 0. A half kernel may form it as x - (max + log(sum)) in float32, with a large max."""
    return 32 if call.dtype in HALVES else 1


def softmax_of(x: Array, meaning: Meaning) -> Softmax:
    if not x.size:
        return Softmax(x, x, x, x)
    rows, top = np.arange(len(x)), x.argmax(axis=1)
    log_p = x - x[rows, top, None]
    if meaning.clamp is not None:
        log_p = np.maximum(log_p, meaning.clamp)
    p = np.exp(log_p)
    # Summing all but the largest term keeps log p accurate where p is nearly 1.
    p[rows, top] -= 1
    others = p.sum(axis=1, keepdims=True)
    p[rows, top] += 1
    log_p -= np.log1p(others)
    p /= 1 + others
    return Softmax(log_p, p, times(p, -log_p), top)


def minus(softmax: Softmax, total: Array, terms: Array) -> Array:
    """p * total - terms, where total is the terms' sum, without cancellation at a p near 1."""
    result = softmax.p * total - terms
    rows, columns = np.divmod(np.flatnonzero(softmax.p > 0.5), max(terms.shape[1], 1))
    rest = terms[rows]
    rest[np.arange(len(rows)), columns] = 0
    result[rows, columns] = np.expm1(softmax.log_p[rows, columns]) * total[rows, 0] + rest.sum(axis=1)
    return np.asarray(result)


def input_rows(call: SliceCall, inputs: Inputs, work: type) -> Array:
    return to_rows(call, widen(convert(inputs.x, call.dtype))).astype(work)


def in_call_shapes(call: SliceCall, rows: Mapping[str, Value]) -> dict[str, Value]:
    """The outputs and wanted gradients, from their form as rows."""

    def shaped(name: str, array: Array) -> Array:
        whole = array.shape == (call.slices.samples, call.slices.classes) and array.size == call.spec(name).size
        return (from_rows(call, array) if whole else array).reshape(call.spec(name).shape)

    return {name: rows[name].each(partial(shaped, name)) for name in (*call.outputs, *call.gradients)}


def _log_softmax_gradient(softmax: Softmax, g: Array) -> Value:
    """g - p * sum(g)"""
    summed = total(g, 1)
    spread = root_of_squares(g, softmax.p * (FROM_LOGS * summed.exact))
    slack = (softmax.p + softmax.slack) * np.maximum(np.abs(summed.exact), summed.spread)
    return Value(-minus(softmax, summed.exact, g), spread, through_the_maximum(slack, softmax.top, summed.spread))


def _softmax_gradient(softmax: Softmax, g: Array) -> Value:
    """p * (g - sum(g * p))"""
    terms = g * softmax.p
    summed = total(terms, 1)
    size = root_of_squares(g, np.maximum(np.abs(summed.exact), summed.spread))
    slack = softmax.slack * size + softmax.p * total(g * softmax.slack, 1).spread
    slack = through_the_maximum(slack, softmax.top, summed.spread)
    return Value(-minus(softmax, summed.exact, terms), softmax.p * size, slack)


def exact_softmax(call: SliceCall, inputs: Inputs, work: type, meaning: Meaning) -> dict[str, Value]:
    softmax, is_log = softmax_of(input_rows(call, inputs, work), meaning), call.op == "log_softmax"
    rows = {"out": Value(softmax.log_p, slack=log_slack(call)) if is_log else Value(softmax.p, slack=softmax.slack)}
    if call.gradients:
        g: Array = to_rows(call, widen(inputs.upstream)).astype(work)
        rows[GRADIENT] = (_log_softmax_gradient if is_log else _softmax_gradient)(softmax, g)
    return in_call_shapes(call, rows)
