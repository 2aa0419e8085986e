"""A call of softmax or log_softmax."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.ops.arguments import TensorSpec
from harness.ops.call import Library, Tensor, checked_axis
from harness.ops.dtypes import INDICES, Array, convert
from harness.ops.inputs import Inputs
from harness.ops.meaning import PADDLE_CPU_CLAMP, Meaning
from harness.ops.registry import Operation
from harness.ops.slices import SliceCall, check_scores
from harness.ops.softmax import logits
from harness.ops.softmax.exact import exact_softmax
from harness.ops.values import Value


@dataclass(frozen=True)
class SoftmaxCall(SliceCall):
    VALUES = logits.VALUES

    # Programs written for the first release read a loss's fields from any call.
    is_loss, label, weight, soft, nranks = False, None, None, False, 1
    input_kind, reduction, ignore_index, smoothing = "logits", "none", -100, 0.0

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        x, dtype = arguments["x"], arguments["dtype"]
        if dtype is None or x.dtype not in INDICES:
            check_scores("x", x, min_rank=0)
        outputs = {"out": TensorSpec(x.shape, dtype or x.dtype)}
        return cls(operation, arguments, x, outputs, checked_axis(x, arguments["axis"]))

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        arguments.pop("_stacklevel", None)
        if arguments.get("dim") is None and isinstance(x := arguments["input"], TensorSpec):
            arguments["dim"] = 0 if len(x.shape) in (0, 1, 3) else 1  # PyTorch's deprecated guess
        return arguments

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        x, _ = logits.draw(rng, self, values)
        if not self.differentiable:
            return {"input": np.rint(x).astype(self.input.dtype).reshape(self.input.shape)}
        if values == "non_finite":
            logits.spoil(rng, x)
        return {"input": convert(x, self.input.dtype).reshape(self.input.shape)}

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        return exact_softmax(self, inputs, work, meaning or Meaning())

    def put(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        options = {"dim": self.arguments["axis"], "dtype": library.dtype(self.arguments["dtype"])}
        return {"out": library.call(self.op, self.input.shape, tensors["input"], **options)}

    def paddle_meaning(self, on_cpu: bool) -> Meaning:
        return Meaning(clamp=PADDLE_CPU_CLAMP if on_cpu else None)

    def put_as_paddle(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        from harness.ops.softmax.as_paddle import clamped  # imports torch

        return self.put(library, {"input": clamped(self, tensors["input"])})
