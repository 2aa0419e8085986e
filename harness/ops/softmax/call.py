"""A call of softmax or log_softmax."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.ops.arguments import TensorSpec
from harness.ops.call import Library, Tensor, check_scores, checked_axis
from harness.ops.dtypes import INDICES, Array, convert
from harness.ops.inputs import Inputs
from harness.ops.meaning import Meaning
from harness.ops.registry import Operation
from harness.ops.slices import SliceCall
from harness.ops.softmax import logits
from harness.ops.softmax.exact import exact_softmax
from harness.ops.values import Value


@dataclass(frozen=True)
class SoftmaxCall(SliceCall):
    VALUES = logits.VALUES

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
        if self.input.dtype in INDICES:
            return {"input": np.rint(x).astype(self.input.dtype).reshape(self.input.shape)}
        if values == "non_finite":
            logits.spoil(rng, x)
        return {"input": convert(x, self.input.dtype).reshape(self.input.shape)}

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        return exact_softmax(self, inputs, work, meaning or Meaning())

    def put(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        options = {"dim": self.arguments["axis"], "dtype": library.dtype(self.arguments["dtype"])}
        return {"out": library.call(self.op, self.input.shape, tensors["input"], **options)}
