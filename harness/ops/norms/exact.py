"""The exact layer_norm and rms_norm, and their gradients."""

from operator import methodcaller
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from harness.ops.call import GRADIENT
from harness.ops.dtypes import Array, widen
from harness.ops.inputs import Inputs, Outputs
from harness.ops.samples import rows_shape
from harness.ops.values import Value, root_of_squares, total

if TYPE_CHECKING:
    from harness.ops.norms.call import NormCall


class NormMeaning(NamedTuple):
    """Where two libraries' norms can be different functions. The defaults are PyTorch's."""

    epsilon: Literal["exact", "float32"] = "exact"
    frozen_weight: Literal["applied", "left_out"] = "applied"  # in the input's gradient, if the weight wants none


def _mean(rows: Array) -> Array:
    return np.asarray(rows.sum(axis=1, keepdims=True) / rows.shape[1])


def _size_of_mean(terms: Array) -> Array:
    summed = total(terms, 1)
    return np.asarray(np.maximum(np.abs(summed.exact), summed.spread) / terms.shape[1])


def _normalised(call: "NormCall", x: Value, meaning: NormMeaning) -> tuple[Value, Array]:
    """z = (x - mean) * r, and r."""
    deviations = x.exact - _mean(x.exact) if call.centred else x.exact
    if call.centred:
        deviations -= _mean(deviations)  # what rounding the mean left behind
    r = 1 / np.sqrt(_mean(deviations**2) + (np.float32(call.epsilon) if meaning.epsilon == "float32" else call.epsilon))
    z = deviations * r
    if not call.centred:
        return Value(z, x.spread * r), r
    # A large mean is taken off in the accumulator's type, so it costs that type's epsilons alone.
    return Value(z, root_of_squares(z, _size_of_mean(z)), _mean(np.abs(x.exact)) * r), r


def _input_gradient(call: "NormCall", z: Value, r: Array, h: Array) -> Value:
    """r * (h - z * mean(h * z) - mean(h)), where h is the upstream gradient times the weight."""
    products = h * z.exact
    dx, terms = h - z.exact * _mean(products), [h, z.spread * _size_of_mean(products)]
    slack = (z.spread + z.slack) * _mean(np.abs(products))
    if call.centred:
        dx, terms = dx - _mean(h), [*terms, _size_of_mean(h)]
        slack += (1 + z.spread * z.slack) * _mean(np.abs(h))
    return Value(dx * r, root_of_squares(*terms) * r, slack * r)


def _over_rows(terms: Value, dtype: str) -> Value:
    return total(terms.exact, 0)._replace(spread=total(terms.scale(dtype), 0).spread)


def exact_norm(call: "NormCall", inputs: Inputs, work: type, meaning: NormMeaning) -> dict[str, Value]:
    count, length = rows_shape(call)
    rows: Outputs = {
        name: widen(array).astype(work).reshape(count if name in ("input", "residual", "upstream") else 1, length)
        for name, array in inputs.arrays.items()
    }
    terms = [rows[role] for role in ("input", "input_bias", "residual") if role in rows]
    x = Value(sum(terms[1:], terms[0]), root_of_squares(*terms))
    weight, bias, g = rows.get("weight", 1), rows.get("bias", 0), rows["upstream"]
    z, r = _normalised(call, x, meaning)
    out = Value(z.exact * weight + bias, root_of_squares(z.spread * weight, bias), z.slack * np.abs(weight))
    results = {"out": out, "residual_out": x}
    if call.gradients:
        h = g if meaning.frozen_weight == "left_out" and "weight_grad" not in call.gradients else g * weight
        results[GRADIENT] = results["residual_grad"] = dx = _input_gradient(call, z, r, h)
        by_column = {
            "weight_grad": Value(g * z.exact, np.abs(g) * z.spread, np.abs(g) * z.slack),
            "bias_grad": Value(g),
            "input_bias_grad": dx,
        }
        for name in by_column.keys() & call.gradients:
            results[name] = _over_rows(by_column[name], call.spec(name).dtype)
    names = (*call.outputs, *call.gradients)
    return {name: results[name].each(methodcaller("reshape", call.spec(name).shape)) for name in names}
