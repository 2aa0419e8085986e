"""The operations that reach the dispatcher only as their steps. The last step completes the call."""

import sys
import weakref
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

import torch

from harness.ops import OPERATIONS
from harness.tracing.autocast import as_it_ran
from harness.tracing.operators import LAST_STEPS, Operator
from harness.tracing.watching import SeenCall

COMPOSITES = (*LAST_STEPS, "linear_cross_entropy")
_CATEGORICAL = torch.distributions.Categorical
_HEAD = getattr(getattr(torch.nn.functional, "linear_cross_entropy", None), "__code__", None)
_DEPTH = 10  # frames, from here to the function of PyTorch's that made the call


def _locals_of(code: CodeType | None) -> dict[str, Any]:
    """Empty unless that function is among the nearest callers."""
    frame: Any = sys._getframe(1)
    for _ in range(_DEPTH):
        if frame is None or frame.f_code is code:
            return dict(frame.f_locals) if frame else {}
        frame = frame.f_back
    return {}


class _Logits(NamedTuple):
    """They are held only as long as what was made of them."""

    owner: "weakref.ref[Any]"
    tensor: torch.Tensor
    version: int


def _version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _call(op: str, seen: SeenCall, **arguments: Any) -> SeenCall:
    return SeenCall(Operator(None, OPERATIONS[op].torch[0]), arguments, seen.result)


class Composites:
    def __init__(self) -> None:
        self._latest: dict[str, _Logits] = {}  # by the operation that may follow

    def _hold(self, op: str, owner: Any, logits: torch.Tensor) -> None:
        self._latest[op] = _Logits(weakref.ref(owner, lambda _: self._latest.pop(op, None)), logits, _version(logits))

    def _logits_of(self, op: str, owner: Any, seen: SeenCall) -> torch.Tensor | None:
        held = self._latest.get(op)
        if held is None or held.owner() is not owner or held.version != _version(held.tensor):
            return None
        return held.tensor if held.tensor.dtype == seen.result.dtype else None  # autocast may have widened a step

    def completed_by(self, seen: SeenCall) -> Iterator[SeenCall]:
        op, x = seen.operator.spelling.op, seen.arguments.get("input")
        if x is None or "out" in seen.arguments:
            return
        is_along_rows = seen.arguments.get("dim") in (-1, x.ndim - 1)
        if op == "log_softmax" and is_along_rows:
            self._hold("token_log_probs", seen.result, x)
        elif op == "token_log_probs" and is_along_rows and seen.arguments["index"].shape == (*x.shape[:-1], 1):
            if (logits := self._logits_of(op, x, seen)) is not None and not _version(x):
                yield _call(op, seen, logits=logits, index=seen.arguments["index"][..., 0])
        elif op == "logsumexp" and (given := _locals_of(_CATEGORICAL.__init__.__code__)):
            self._hold("entropy", given["self"], x)
        elif op == "entropy" and (given := _locals_of(_CATEGORICAL.entropy.__code__)):
            if (logits := self._logits_of(op, given["self"], seen)) is not None:
                yield _call(op, seen, logits=logits)
        elif op == "cross_entropy" and (given := _locals_of(_HEAD)):
            names = OPERATIONS["linear_cross_entropy"].arguments
            is_plain = as_it_ran(seen) == [seen] and x.dtype == given["input"].dtype and not given.get("out_features")
            if is_plain:
                yield _call("linear_cross_entropy", seen, **{name: given[name] for name in names if name in given})
