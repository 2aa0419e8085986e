"""A call of a loss over classes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.errors import InvalidCall
from harness.ops.arguments import TensorSpec
from harness.ops.call import Library, Tensor
from harness.ops.dtypes import FLOATS, HALVES, INDICES, LABELS, Array
from harness.ops.infer import with_size, without_axis
from harness.ops.inputs import Inputs
from harness.ops.losses import contract, drawing, to_torch
from harness.ops.losses.exact import denominator, exact_loss
from harness.ops.meaning import PADDLE_CPU_CLAMP, PADDLE_LOG_OF_ZERO, Meaning
from harness.ops.registry import Operation
from harness.ops.slices import InputKind, SliceCall, check_scores
from harness.ops.values import Value

_PLANE_PER_BLOCK = 1024 * 128  # positions that one block of PyTorch's N-D nll_loss adds on a GPU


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
    is_loss = True  # read by programs written for the first release

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        return cls(operation, arguments, **contract.RULES[operation.name](arguments))

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        average, reduce = arguments.pop("size_average", None), arguments.pop("reduce", None)
        if average is not None or reduce is not None:  # the deprecated flags win, as in PyTorch
            arguments["reduction"] = "none" if reduce is False else "sum" if average is False else "mean"
        x, target = arguments["input"], arguments["target"]
        if "axis" in operation.arguments and isinstance(x, TensorSpec) and isinstance(target, TensorSpec):
            arguments |= {"axis": 1 if len(x.shape) > 2 else -1, "soft_label": target.dtype in FLOATS}
        return arguments

    @classmethod
    def sweep_keys(cls, operation: Operation) -> dict[str, tuple[str, ...]]:
        return {"label": ("hard", "hard_keepdim", "soft"), "label_dtype": LABELS}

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
        axis = axis % len(x.shape) if isinstance(axis, int) else 0
        arguments: dict[str, Any] = {"weight": TensorSpec((x.shape[axis],), x.dtype)} if keys.get("weight") else {}
        if kind == "soft":
            return arguments | {"label": x, "soft_label": keys.get("soft_label", True)}
        keeps_axis = kind == "hard_keepdim" or "reduction" not in operation.arguments
        shape = with_size(x.shape, axis, 1) if keeps_axis else without_axis(x.shape, axis)
        return arguments | {"label": TensorSpec(shape, keys.get("label_dtype", "int64"))}

    def check_values(self, values: str) -> None:
        drawing.check(self, values)

    def check_inputs(self, inputs: Inputs) -> None:
        if not self.soft:
            contract.check_indices(inputs.tensors["label"], self.slices.classes, self.ignore_index)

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
    def main_output(self) -> str:
        return "loss"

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

    def paddle_meaning(self, on_cpu: bool) -> Meaning:
        if self.sharded:
            return Meaning()
        meaning = Meaning(clamp=PADDLE_CPU_CLAMP if on_cpu else None, log_of_zero=PADDLE_LOG_OF_ZERO)
        counts_all = self.op == "cross_entropy" and self.weight is None and self.ignore_index < 0
        meaning = meaning._replace(empty_mean="nan" if counts_all else "zero")
        if not (self.soft or self.smoothing):
            return meaning._replace(denominator="samples" if counts_all else "standard")
        return meaning._replace(
            ignored="counted",
            weight="per_sample",
            smoothing="float32",
            denominator="targets" if self.ignore_index < 0 else "unignored_elements",
            gradient="p_minus_q",
        )

    def put_as_paddle(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        from harness.ops.losses import as_paddle  # imports torch

        return as_paddle.put(self, library, tensors)

    def axes_of(self, name: str) -> tuple[int | None, ...]:
        return (self.axis,) if name.startswith("weight") else super().axes_of(name)

    def take(self, inputs: Inputs, axis: int, places: Array) -> tuple[Self, Inputs]:
        if axis == self.axis and not self.soft:
            label = inputs.tensors["label"]
            renumbered = np.arange(self.slices.classes) % len(places)
            renumbered[places] = np.arange(len(places))
            kept = label.astype(np.int64) != self.ignore_index
            moved = np.where(kept, renumbered[np.where(kept, label, 0)], label)
            inputs = inputs.changed(label=moved.astype(label.dtype))
        return super().take(inputs, axis, places)

    def simplified(self, inputs: Inputs) -> Iterator[tuple[Self, Inputs]]:
        for simpler, values in super().simplified(inputs):
            if simpler.ignore_index != self.ignore_index and self.label.dtype in INDICES:
                label = values.tensors["label"]
                values = values.changed(label=np.where(label == self.ignore_index, simpler.ignore_index, label))
            # Under another kind of input the same numbers would mean something else.
            if (simpler.input_kind, simpler.reduction) == (self.input_kind, self.reduction):
                yield simpler, values
        for reduction in {"mean": ("none", "sum"), "sum": ("none",)}.get(self.reduction, ()):
            yield self.rebind(reduction=reduction), inputs

    def as_sum(self, inputs: Inputs) -> tuple[Self, Any]:
        if self.reduction != "mean":
            return self, 1
        return self.rebind(reduction="sum"), denominator(self, inputs)
