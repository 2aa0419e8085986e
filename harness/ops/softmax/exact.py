"""The exact softmax and its gradients, on (samples, classes)."""

from typing import NamedTuple

import numpy as np

from harness.ops.call import GRADIENT, Exact
from harness.ops.dtypes import Array, convert, widen
from harness.ops.inputs import Inputs, Outputs
from harness.ops.meaning import Meaning
from harness.ops.rows import from_rows, to_rows
from harness.ops.slices import SliceCall


class Softmax(NamedTuple):
    log_p: Array
    p: Array
    p_scale: Array  # rounding x - max moves p by that difference's size, in epsilons


def times(factor: Array, value: Array) -> Array:
    """A zero factor wins over infinity: a masked class with no target costs nothing."""
    return np.where(factor == 0, 0, factor * value)


def softmax_of(x: Array, meaning: Meaning) -> Softmax:
    if not x.size:
        return Softmax(x, x, x)
    shifted = x - x.max(axis=1, keepdims=True)
    if meaning.clamp is not None:
        shifted = np.maximum(shifted, meaning.clamp)
    e = np.exp(shifted)
    # Summing all but the largest term keeps log p accurate where p is nearly 1.
    rest = e.copy()
    rest[np.arange(len(e)), shifted.argmax(axis=1)] -= 1
    others = rest.sum(axis=1, keepdims=True)
    log_p, p = shifted - np.log1p(others), e / (1 + others)
    return Softmax(log_p, p, times(p, 1 - log_p))


def minus(softmax: Softmax, total: Array, terms: Array) -> Array:
    """p * total - terms, where total is the terms' sum, without cancellation at a p near 1."""
    result = softmax.p * total - terms
    rows, columns = np.nonzero(softmax.p > 0.5)
    rest = terms[rows].copy()
    rest[np.arange(len(rows)), columns] = 0
    result[rows, columns] = np.expm1(softmax.log_p[rows, columns]) * total[rows, 0] + rest.sum(axis=1)
    return np.asarray(result)


def input_rows(call: SliceCall, inputs: Inputs, work: type) -> Array:
    return to_rows(call, widen(convert(inputs.x, call.dtype))).astype(work)


def in_call_shapes(call: SliceCall, rows: Exact) -> Exact:
    """The outputs and wanted gradients, from their form as rows."""

    def shaped(name: str, array: Array) -> Array:
        whole = array.shape == (call.slices.samples, call.slices.classes)
        return from_rows(call, array) if whole else array.reshape(call.spec(name).shape)

    def chosen(results: Outputs) -> Outputs:
        return {name: shaped(name, results[name]) for name in (*call.outputs, *call.gradients)}

    return Exact(chosen(rows.values), chosen(rows.scales))


def exact_softmax(call: SliceCall, inputs: Inputs, work: type, meaning: Meaning) -> Exact:
    softmax = log_p, p, p_scale = softmax_of(input_rows(call, inputs, work), meaning)
    g: Array = to_rows(call, widen(inputs.upstream)).astype(work)
    if meaning.gradient == "no_upstream":
        g = np.ones_like(g)
    if call.op == "log_softmax":
        out, out_scale, terms = log_p, 1 - log_p, g
        scale = np.abs(g) + p_scale * np.abs(g).sum(axis=1, keepdims=True)
    else:
        out, out_scale, terms = p, p_scale, g * p
        scale = p_scale * (np.abs(g) + (np.abs(g) * p_scale).sum(axis=1, keepdims=True))
    gradient = -minus(softmax, terms.sum(axis=1, keepdims=True), terms)
    return in_call_shapes(call, Exact({"out": out, GRADIENT: gradient}, {"out": out_scale, GRADIENT: scale}))
