"""A call of token_log_probs, entropy or kl_div. The classes are on the last axis."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.errors import InvalidCall
from harness.ops.arguments import TensorSpec
from harness.ops.call import check_scores
from harness.ops.distributions import drawing, exact
from harness.ops.dtypes import HALVES, Array, convert
from harness.ops.inputs import Inputs
from harness.ops.losses.call import without_legacy_flags
from harness.ops.losses.drawing import draw as draw_loss
from harness.ops.losses.rows import loss_over_rows
from harness.ops.registry import Operation
from harness.ops.slices import SliceCall
from harness.ops.softmax import logits
from harness.ops.values import Value


def _checked_logits(x: TensorSpec) -> TensorSpec:
    """Gives the result's shape and dtype."""
    check_scores("logits", x)
    if not x.shape[-1]:
        raise InvalidCall(f"logits has the shape {list(x.shape)}, with no classes. Use at least one.")
    return TensorSpec(x.shape[:-1], x.dtype)


@dataclass(frozen=True)
class TokenLogProbsCall(SliceCall):
    VALUES = (*logits.VALUES, "none_ignored")

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        x, index = arguments["logits"], arguments["index"]
        out = _checked_logits(x)
        if index != (wanted := TensorSpec(out.shape, "int64")):
            raise InvalidCall(f"index is {index}. Use one class for each row of logits: {wanted}.")
        return cls(operation, arguments, x, {"out": out}, len(out.shape))

    @classmethod
    def from_sweep(cls, operation: Operation, x: TensorSpec, keys: Mapping[str, Any]) -> dict[str, Any]:
        return {"index": TensorSpec(x.shape[:-1], "int64")}

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        drawn = draw_loss(rng, loss_over_rows(self.input), values, ignores=False)
        return {role: drawn[role].reshape(spec.shape) for role, spec in self.tensors.items()}

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        return exact.token_log_probs(self, inputs, work)


@dataclass(frozen=True)
class EntropyCall(SliceCall):
    VALUES = logits.VALUES

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        x = arguments["logits"]
        return cls(operation, arguments, x, {"out": _checked_logits(x)}, len(x.shape) - 1)

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        x, _ = logits.draw(rng, self, values)
        if values == "non_finite":
            logits.spoil(rng, x)
        return {"input": convert(x, self.dtype).reshape(self.input.shape)}

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        return exact.entropy(self, inputs, work)

    def instability(self, cuda: bool) -> str:
        return "" if cuda or self.dtype in HALVES else "processor"


@dataclass(frozen=True)
class KlDivCall(SliceCall):
    reduction: str
    log_target: bool

    VALUES = drawing.VALUES

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        x, target, reduction = arguments["input"], arguments["target"], arguments["reduction"]
        check_scores("input", x)
        if target != x:
            raise InvalidCall(f"target is {target}. Use the shape and dtype of input: {x}.")
        outputs = {"loss": TensorSpec(x.shape if reduction == "none" else (), x.dtype)}
        return cls(operation, arguments, x, outputs, len(x.shape) - 1, reduction, arguments["log_target"])

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        return without_legacy_flags(arguments)

    @classmethod
    def from_sweep(cls, operation: Operation, x: TensorSpec, keys: Mapping[str, Any]) -> dict[str, Any]:
        return {"target": x}

    def _form_of(self, name: str) -> int:
        return int(name == "loss" and self.reduction != "none")

    @property
    def divisor(self) -> int:
        return {"mean": self.input.size, "batchmean": self.input.shape[0]}.get(self.reduction, 1)

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        drawn = drawing.draw(rng, self, values, self.log_target)
        return {role: convert(array, self.dtype).reshape(self.input.shape) for role, array in drawn.items()}

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        return exact.kl_div(self, inputs, work)

    def as_sum(self, inputs: Inputs) -> tuple[Self, Any]:
        return (self, 1) if self.reduction == "none" else (self.rebind(reduction="sum"), self.divisor)

    @property
    def facets(self) -> dict[str, object]:
        return {"reduction": self.reduction, "log_target": self.log_target}

    def instability(self, cuda: bool) -> str:
        """A target that holds probabilities meets torch.log in no step: xlogy takes the C library's."""
        return "processor" if self.log_target and not cuda and self.dtype not in HALVES else ""
