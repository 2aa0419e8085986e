"""The cross entropy that another operation holds as a step."""

import math
from typing import Any

from harness.ops.arguments import TensorSpec
from harness.ops.infer import bind
from harness.ops.losses.call import LossCall


def loss_over_rows(logits: TensorSpec, soft: bool = False, **options: Any) -> LossCall:
    """Of these logits as (samples, classes). By default it has one loss for each sample."""
    rows = TensorSpec((math.prod(logits.shape[:-1]), logits.shape[-1]), logits.dtype)
    label = rows if soft else TensorSpec(rows.shape[:1], "int64")
    call = bind("cross_entropy", (rows, label), {"reduction": "none", "soft_label": soft} | options)
    assert isinstance(call, LossCall)
    return call
