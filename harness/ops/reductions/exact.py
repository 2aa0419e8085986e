"""The exact sum, mean and logsumexp, and their gradients."""

from typing import Literal, NamedTuple

import numpy as np

from harness.ops.call import GRADIENT, Call, Exact
from harness.ops.dtypes import Array, convert, widen
from harness.ops.inputs import Inputs, Outputs
from harness.ops.samples import from_rows, to_rows


class ReductionMeaning(NamedTuple):
    """Where two libraries' reductions can be different functions. The defaults are PyTorch's."""

    infinite_maximum: Literal["kept", "nan"] = "kept"  # logsumexp of a slice with +inf, or with only -inf


def _sum(x: Array, g: Array, divisor: int) -> Exact:
    share = np.broadcast_to(g / divisor, x.shape)
    values = {"out": x.sum(axis=1) / divisor, GRADIENT: share}
    return Exact(values, {"out": np.abs(x).sum(axis=1) / divisor, GRADIENT: np.abs(share)})


def _logsumexp(x: Array, g: Array, meaning: ReductionMeaning) -> Exact:
    shift = x.max(axis=1, keepdims=True, initial=-np.inf)
    if meaning.infinite_maximum == "kept" or not x.size:
        shift = np.where(np.isinf(shift), 0, shift)
    log_sum = np.log(np.exp(x - shift).sum(axis=1, keepdims=True))
    log_p = (x - shift) - log_sum
    gradient = g * np.exp(log_p)
    # Rounding the exponent moves a probability by the exponent's size, in epsilons.
    gradient_scale = np.where(gradient == 0, 0, np.abs(gradient) * (1 - log_p))
    scales = {"out": np.abs(shift) + np.abs(log_sum) + 1, GRADIENT: gradient_scale}
    return Exact({"out": shift + log_sum, GRADIENT: gradient}, scales)


def exact_reduction(call: Call, inputs: Inputs, work: type, meaning: ReductionMeaning) -> Exact:
    x: Array = to_rows(call, widen(convert(inputs.x, call.dtype))).astype(work)
    g: Array = widen(inputs.upstream).astype(work).reshape(len(x), 1)
    rows = _logsumexp(x, g, meaning) if call.op == "logsumexp" else _sum(x, g, x.shape[1] if call.op == "mean" else 1)

    def shaped(results: Outputs) -> Outputs:
        out = results["out"].reshape(call.outputs["out"].shape)
        return {"out": out, **{name: from_rows(call, results[name]) for name in call.gradients}}

    return Exact(shaped(rows.values), shaped(rows.scales))
