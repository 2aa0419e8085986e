"""Each family's program, choices and probes."""

import importlib
from typing import Any

from harness.ops import Call

_MODELS = {
    "softmax.SoftmaxCall": "softmax.model.SoftmaxModel",
    "losses.LossCall": "losses.model.LossModel",
    "reductions.ReductionCall": "reductions.model.ReductionModel",
    "norms.NormCall": "norms.model.NormModel",
}


def model_of(call: Call) -> Any:
    path = "reductions.model.LogSumExpModel" if call.op == "logsumexp" else _MODELS.get(call.operation.family)
    if path is None:
        return None
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)(call)
