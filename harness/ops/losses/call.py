"""A call of a loss over classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.errors import InvalidCall
from harness.ops.arguments import TensorSpec
from harness.ops.call import Library, Tensor, check_scores
from harness.ops.dtypes import FLOATS, HALVES, Array
from harness.ops.infer import without_axis
from harness.ops.inputs import Inputs
from harness.ops.losses import contract, drawing, to_torch
from harness.ops.losses.exact import denominator, exact_loss
from harness.ops.meaning import Meaning
from harness.ops.registry import Operation
from harness.ops.slices import InputKind, SliceCall
from harness.ops.values import Value

_PLANE_PER_BLOCK = 1024 * 128  # positions that one block of PyTorch's N-D nll_loss adds on a GPU


def without_legacy_flags(arguments: dict[str, Any]) -> dict[str, Any]:
    """The deprecated flags win over `reduction`, as in PyTorch."""
    average, reduce = arguments.pop("size_average", None), arguments.pop("reduce", None)
    if average is not None or reduce is not None:
        arguments["reduction"] = "none" if reduce is False else "sum" if average is False else "mean"
    return arguments


@dataclass(frozen=True)
class LossCall(SliceCall):
    label: TensorSpec
    weight: TensorSpec | None = None
    input_kind: InputKind = "logits"
    soft: bool = False  # the label holds probabilities, whatever soft_label says
    reduction: str = "none"
    ignore_index: int = -100
    smoothing: float = 0.0
    nranks: int = 1

    VALUES = drawing.VALUES

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        return cls(operation, arguments, **contract.RULES[operation.name](arguments))

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        arguments = without_legacy_flags(arguments)
        x, target = arguments["input"], arguments["target"]
        if "axis" in operation.arguments and isinstance(x, TensorSpec) and isinstance(target, TensorSpec):
            arguments |= {"axis": 1 if len(x.shape) > 2 else -1, "soft_label": target.dtype in FLOATS}
        return arguments

    @classmethod
    def from_sweep(cls, operation: Operation, x: TensorSpec, keys: Mapping[str, Any]) -> dict[str, Any]:
        kind = keys.get("label", "soft" if keys.get("soft_label") else "hard")
        if kind == "soft" and "soft_label" not in operation.arguments:
            raise InvalidCall(f"{operation.name} takes no soft labels.")
        if kind == "soft" and keys.get("ignore_index", -1) >= 0:
            raise InvalidCall("soft labels have no class index to ignore.")
        check_scores("input", x, min_rank=2 if operation.name == "nll_loss" else 1)
        # An axis out of range wraps here; binding the call then rejects it.
        axis = keys.get("axis", 1 if operation.name == "nll_loss" else -1)
        axes = operation.signature.placed(x.shape, (axis % len(x.shape) if isinstance(axis, int) else 0,))
        arguments: dict[str, Any] = {"weight": TensorSpec(axes.shape("weight"), x.dtype)} if keys.get("weight") else {}
        if kind == "soft":
            return arguments | {"label": x, "soft_label": keys.get("soft_label", True)}
        shape = axes.shape("label", keepdim=kind == "hard_keepdim" or "reduction" not in operation.arguments)
        return arguments | {"label": TensorSpec(shape, keys.get("label_dtype", "int64"))}

    def _form_of(self, name: str) -> int:
        return int({"label": self.soft, "loss": self.reduction != "none"}.get(name, 0))

    def check_values(self, values: str) -> None:
        drawing.check(self, values)

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        return drawing.draw(rng, self, values)

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        return exact_loss(self, inputs, work, meaning or Meaning())

    def put(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return to_torch.put(self, library, tensors)

    @property
    def sharded(self) -> bool:
        return "nranks" in self.arguments

    @property
    def functions(self) -> Sequence[str]:
        if self.input_kind != "logits":
            return ["nll_loss"]
        return ["cross_entropy", "softmax"] if "softmax" in self.outputs else ["cross_entropy"]

    @property
    def differentiable_roles(self) -> Sequence[str]:
        return list(self.tensors) if self.soft else ["input"]  # nll_loss has no gradient for its weight

    @property
    def torch_shape(self) -> tuple[int, ...]:
        """The input's, with classes on axis 1: as it is if they are there, as rows if they are last, else moved."""
        if self.on_last_axis:
            return self.slices.outer, self.slices.classes
        first, *others = without_axis(self.input.shape, self.axis)
        return first, self.slices.classes, *others

    @property
    def facets(self) -> dict[str, object]:
        facets = super().facets | {"label": "soft" if self.soft else "hard", "reduction": self.reduction}
        facets |= {"weight": self.weight is not None, "smoothing": self.smoothing > 0}
        return facets | {name: self.arguments[name] for name in ("use_softmax", "nranks") if name in self.arguments}

    def instability(self, cuda: bool) -> str:
        if not cuda:
            return "processor" if self.input_kind == "probabilities" and self.dtype not in HALVES else ""
        samples, _, *plane = self.torch_shape
        if self.reduction == "none" or self.soft or not plane:
            return ""
        blocks = samples * max(1, (math.prod(plane) + 1023) // _PLANE_PER_BLOCK)
        return "atomics" if blocks > 2 else ""  # two blocks' totals add up alike in either order

    def as_sum(self, inputs: Inputs) -> tuple[Self, Any]:
        if self.reduction != "mean":
            return self, 1
        return self.rebind(reduction="sum"), denominator(self, inputs)
