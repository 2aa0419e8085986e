"""The exact sum, mean and logsumexp, and their gradients."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from harness.ops.call import Call
from harness.ops.dtypes import Array, convert, widen
from harness.ops.inputs import Inputs
from harness.ops.samples import from_rows, to_rows
from harness.ops.softmax.exact import FROM_LOGS, through_the_maximum
from harness.ops.values import Value, times, total


class ReductionMeaning(NamedTuple):
    """Where two libraries' reductions can be different functions. The defaults are PyTorch's."""

    infinite_maximum: Literal["kept", "nan"] = "kept"  # logsumexp of a slice with +inf, or with only -inf


def _sum(x: Array, g: Array, divisor: int) -> tuple[Value, Value]:
    return total(x, 1).each(lambda part: part / divisor), Value(np.broadcast_to(g / divisor, x.shape))


def _logsumexp(x: Array, g: Array, meaning: ReductionMeaning) -> tuple[Value, Value]:
    shift = x.max(axis=1, keepdims=True, initial=-np.inf)
    if meaning.infinite_maximum == "kept" or not x.size:
        shift = np.where(np.isinf(shift), 0, shift)
    log_sum = np.log(np.exp(x - shift).sum(axis=1, keepdims=True))
    log_p = (x - shift) - log_sum
    gradient = g * np.exp(log_p)
    size = np.abs(gradient)
    slack = through_the_maximum(times(size, -log_p), x.argmax(axis=1) if x.size else x, np.abs(g))
    return Value(shift + log_sum, np.hypot(shift, log_sum), 1), Value(gradient, FROM_LOGS * size, slack)


def exact_reduction(call: Call, inputs: Inputs, work: type, meaning: ReductionMeaning) -> dict[str, Value]:
    x: Array = to_rows(call, widen(convert(inputs.x, call.dtype))).astype(work)
    g: Array = widen(inputs.upstream).astype(work).reshape(len(x), 1)
    divisor = x.shape[1] if call.op == "mean" else 1
    out, gradient = _logsumexp(x, g, meaning) if call.op == "logsumexp" else _sum(x, g, divisor)
    gradients = {name: gradient.each(partial(from_rows, call)) for name in call.gradients}
    return {"out": out.each(lambda part: part.reshape(call.outputs["out"].shape)), **gradients}
