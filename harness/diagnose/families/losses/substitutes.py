"""Each row's loss from a kernel that gives only a mean or a sum, or that takes only soft labels."""

from contextlib import suppress

import numpy as np

from harness.diagnose.changes import rebound, resized
from harness.diagnose.model import Ask, Inconclusive
from harness.ops import Inputs, Outputs
from harness.ops.dtypes import NUMPY
from harness.ops.losses.call import LossCall


def _row_by_row(ask: Ask, call: LossCall, inputs: Inputs, kept: list[int]) -> list[Outputs]:
    """The mean or the sum of a single row is that row's loss."""

    def one_row(row: int) -> Inputs:
        upstream = inputs.upstream.reshape(-1)[[row]].reshape(())
        return inputs.changed(input=inputs.x[[row]], label=inputs.tensors["label"][[row]], upstream=upstream)

    def with_reduction(reduction: str) -> list[Outputs]:
        single = rebound(resized(call, 0, 1), reduction=reduction)
        return [ask(single, one_row(row)) for row in kept]

    with suppress(Inconclusive):
        return with_reduction("mean")
    return with_reduction("sum")


def _as_one_hot(ask: Ask, call: LossCall, inputs: Inputs, kept: list[int]) -> list[Outputs]:
    one_hot = np.arange(call.slices.classes) == inputs.tensors["label"].reshape(-1, 1)
    soft = rebound(call, label=call.input, soft_label=True, ignore_index=-100)
    upstream = inputs.upstream.reshape(soft.outputs["loss"].shape)
    inputs = inputs.changed(label=one_hot.astype(inputs.x.dtype), upstream=upstream)
    with suppress(Inconclusive):
        outputs = ask(soft, inputs)
        return [{name: values[row] for name, values in outputs.items()} for row in kept]
    return _row_by_row(ask, soft, inputs, kept)


def row_losses(ask: Ask, call: LossCall, inputs: Inputs) -> Outputs:
    """Raises Inconclusive if the kernel takes none of the other calls either."""
    has_rows = len(call.input.shape) == 2 and call.on_last_axis
    if not (has_rows and call.op == "cross_entropy" and call.reduction == "none") or call.weight:
        raise Inconclusive("it refuses the call")
    label = inputs.tensors["label"]
    kept = [row for row in range(len(label)) if call.soft or label[row].item() != call.ignore_index]
    try:
        rows = _row_by_row(ask, call, inputs, kept)
    except Inconclusive:
        if call.soft:
            raise
        rows = _as_one_hot(ask, call, inputs, kept)
    specs = {name: call.spec(name) for name in (*call.outputs, *call.gradients)}
    outputs = {name: np.zeros(spec.shape, NUMPY[spec.dtype]) for name, spec in specs.items()}
    for row, results in zip(kept, rows, strict=True):
        for name, values in outputs.items():
            values[row] = results[name].reshape(values.shape[1:])
    return outputs
