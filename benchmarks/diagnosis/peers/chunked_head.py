"""PyTorch's own chunked linear_cross_entropy. ZEROULP_HEAD_OPTIONS holds its options as JSON."""

import json
import os
from typing import Any

import torch

import zeroulp

_OPTIONS = json.loads(os.environ.get("ZEROULP_HEAD_OPTIONS", "{}"))


def linear_cross_entropy(x: torch.Tensor, linear_weight: torch.Tensor, target: torch.Tensor, **options: Any) -> Any:
    if options.get("label_smoothing") or target.is_floating_point():
        raise zeroulp.Unsupported("with those it takes its two plain steps")
    wide = {"acc_dtype": torch.float32} if _OPTIONS.get("acc_dtype") and x.itemsize == 2 else {"acc_dtype": None}
    chunking = torch.nn.LinearCrossEntropyOptions(**_OPTIONS | wide, allow_retain_graph=True)
    return torch.nn.functional.linear_cross_entropy(x, linear_weight, target, **options, options=chunking)
