"""The exact layer_norm and rms_norm, and their gradients."""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from harness.ops.call import GRADIENT, Exact
from harness.ops.dtypes import Array, accumulator, epsilon, widen
from harness.ops.inputs import Inputs, Outputs
from harness.ops.samples import rows_shape

if TYPE_CHECKING:
    from harness.ops.norms.call import NormCall


class NormMeaning(NamedTuple):
    """Where two libraries' norms can be different functions. The defaults are PyTorch's."""

    epsilon: Literal["exact", "float32"] = "exact"
    frozen_weight: Literal["applied", "left_out"] = "applied"  # in the input's gradient, if the weight wants none


def _mean(rows: Array) -> Array:
    return np.asarray(rows.sum(axis=1, keepdims=True) / rows.shape[1])


def exact_norm(call: "NormCall", inputs: Inputs, work: type, meaning: NormMeaning) -> Exact:
    count, length = rows_shape(call)
    rows: Outputs = {
        name: widen(array).astype(work).reshape(count if call.full_shape(name) == call.input.shape else 1, length)
        for name, array in inputs.arrays.items()
    }
    terms = [rows[role] for role in ("input", "input_bias", "residual") if role in rows]
    x, x_scale = sum(terms[1:], terms[0]), sum(map(np.abs, terms[1:]), np.abs(terms[0]))
    weight, bias, g = rows.get("weight", 1), rows.get("bias", 0), rows["upstream"]

    deviations = x - _mean(x) if call.centred else x
    if call.centred:
        deviations -= _mean(deviations)  # what rounding the mean left behind
    r = 1 / np.sqrt(_mean(deviations**2) + (np.float32(call.epsilon) if meaning.epsilon == "float32" else call.epsilon))
    z = deviations * r

    def z_scale_in(dtype: str) -> Array:
        if not call.centred:
            return np.asarray(x_scale * r)
        # A large mean costs its size in the accumulator's epsilons, which for the halves are far smaller.
        finer = epsilon(accumulator(dtype)) / epsilon(dtype)
        return np.asarray(np.abs(z) + _mean(np.abs(z)) + finer * _mean(x_scale) * r)

    z_scale, weight_dtype = z_scale_in(call.dtype), call.tensors.get("weight", call.input).dtype
    h = g if meaning.frozen_weight == "left_out" and "weight_grad" not in call.gradients else g * weight
    dx = h - z * _mean(h * z)
    dx_scale = np.abs(h) + z_scale * _mean(np.abs(h * z)) + np.abs(z) * _mean(np.abs(h) * z_scale)
    if call.centred:
        dx, dx_scale = dx - _mean(h), dx_scale + _mean(np.abs(h))

    def results(out: Array, total: Array, dx: Array, g: Array, z: Array) -> Outputs:
        by_row = {"out": out, "residual_out": total, GRADIENT: dx, "residual_grad": dx}
        by_column = {"weight_grad": g * z, "bias_grad": g, "input_bias_grad": dx}
        return {
            name: (by_row[name] if name in by_row else by_column[name].sum(axis=0)).reshape(call.spec(name).shape)
            for name in (*call.outputs, *call.gradients)
        }

    out_scale = z_scale * np.abs(weight) + np.abs(bias)
    scales = results(out_scale, x_scale, dx_scale * r, np.abs(g), z_scale_in(weight_dtype))
    return Exact(results(z * weight + bias, x, dx * r, g, z), scales)
