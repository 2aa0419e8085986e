"""The exact token log-probabilities, entropy and KL divergence, and their gradients."""

from typing import TYPE_CHECKING

import numpy as np

from harness.ops.call import GRADIENT
from harness.ops.dtypes import Array, accumulator, smallest_normal, widen
from harness.ops.inputs import Inputs
from harness.ops.losses.rows import loss_over_rows
from harness.ops.meaning import Meaning
from harness.ops.rows import to_rows
from harness.ops.slices import SliceCall
from harness.ops.softmax.exact import in_call_shapes, input_rows, log_slack, softmax_of, through_the_maximum
from harness.ops.values import Value, root_of_squares, times, total

if TYPE_CHECKING:
    from harness.ops.distributions.call import KlDivCall


def token_log_probs(call: SliceCall, inputs: Inputs, work: type) -> dict[str, Value]:
    """Minus the cross entropy of each row."""
    loss = loss_over_rows(call.input)
    tensors = {role: array.reshape(loss.spec(role).shape) for role, array in inputs.tensors.items()}
    found = loss.exact(Inputs(tensors=tensors, upstream=inputs.upstream.reshape(-1)), work)
    negated = {name: value._replace(exact=-value.exact) for name, value in found.items()}
    return in_call_shapes(call, {"out": negated["loss"], GRADIENT: negated[GRADIENT]})


def entropy(call: SliceCall, inputs: Inputs, work: type) -> dict[str, Value]:
    """-sum(p * log p), whose gradient is -p * (log p + entropy)."""
    softmax = softmax_of(input_rows(call, inputs, work), Meaning())
    p, log_p = softmax.p, np.where(softmax.p == 0, 0, softmax.log_p)
    h = total(-p * log_p, 1)
    rows = {"out": h._replace(slack=log_slack(call) + total(softmax.slack * log_p, 1).spread)}
    if call.gradients:
        g: Array = widen(inputs.upstream).astype(work).reshape(-1, 1)
        size = root_of_squares(log_p, h.exact, 1) * np.abs(g)  # the 1 comes twice, with opposite signs
        floor = smallest_normal(accumulator(call.dtype))  # a subnormal probability is off by its own steps
        slack = (softmax.slack + floor) * size + p * np.abs(g) * log_slack(call)
        slack = through_the_maximum(slack, softmax.top, total(p * size, 1).spread)
        rows[GRADIENT] = Value(-p * (log_p + h.exact) * g, p * size, slack)
    return in_call_shapes(call, rows)


def kl_div(call: "KlDivCall", inputs: Inputs, work: type) -> dict[str, Value]:
    """q * (log q - x). A class with no target costs nothing, even where the input masks it."""
    x = input_rows(call, inputs, work)
    target: Array = to_rows(call, widen(inputs.tensors["label"])).astype(work)
    q, log_q = (np.exp(target), target) if call.log_target else (target, np.log(target))
    loss = Value(times(q, log_q - x), times(q, root_of_squares(log_q, x)))
    g: Array = widen(inputs.upstream).astype(work) / call.divisor
    if call.reduction == "none":
        g = g.reshape(x.shape)
    else:
        loss = Value(loss.exact.sum() / call.divisor, np.sqrt(np.square(loss.spread).sum()) / call.divisor)
    rows = {"loss": loss, GRADIENT: Value(-q * g)}
    if "label_grad" in call.gradients:
        factor = q * g if call.log_target else g
        size = times(np.abs(factor), root_of_squares(log_q, x, 1))
        rows["label_grad"] = Value(times(factor, log_q + 1 - x), size)
    return in_call_shapes(call, rows)
