"""A call of linear_cross_entropy, the fused head of a language model: linear, then cross_entropy."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.errors import InvalidCall, Unsupported
from harness.ops.arguments import TensorSpec
from harness.ops.call import Library, Tensor, check_scores
from harness.ops.draws import bell, levels
from harness.ops.dtypes import FLOATS, NUMPY, Array, accumulator, convert
from harness.ops.inputs import Inputs
from harness.ops.losses import LossCall, drawing
from harness.ops.losses.rows import loss_over_rows
from harness.ops.products.base import ProductCall, check_alike
from harness.ops.products.head_exact import ExactHead
from harness.ops.registry import Operation
from harness.ops.signature import Axes
from harness.ops.values import Piece

_SPREADS = {"uniform": 0.25, "peaked": 8.0, "zeros": 0.0}  # of the logits; otherwise 2
_LEVELS = {"large": 120.0, "very_negative": -120.0}  # beyond the range of exp in float32
_OF_LABELS = ("all_ignored", "none_ignored", "padded", "zero_weights", "unnormalised", "one_hot")
_USUAL_CLASSES = 5


@dataclass(frozen=True)
class HeadCall(ProductCall):
    loss: LossCall  # its second step, on the logits as rows

    VALUES = ("normal", *_SPREADS, *_LEVELS, "levels", "large_mean", "masked", *_OF_LABELS)

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        x, weight, target = arguments["input"], arguments["linear_weight"], arguments["target"]
        check_scores("input", x)
        if len(x.shape) > 2:
            raise InvalidCall(f"input has the shape {list(x.shape)}. Use [tokens, hidden], as PyTorch needs.")
        for name in ("linear_weight", "linear_bias", "weight"):
            check_alike(name, arguments[name], x)
        shapes = {role: arguments[name].shape for role, name in operation.roles.items() if arguments[name]}
        operation.signature.matched({role: shape for role, shape in shapes.items() if role != "label"})
        logits, soft = TensorSpec((*x.shape[:-1], weight.shape[0]), x.dtype), target.dtype in FLOATS
        if target not in (logits, indices := TensorSpec(x.shape[:-1], "int64")):
            raise InvalidCall(f"target is {target}. Use class indices, {indices}, or probabilities, {logits}.")
        if not weight.shape[0]:
            raise InvalidCall(f"linear_weight has the shape {list(weight.shape)}, with no classes. Use at least one.")
        if soft and arguments["ignore_index"] != -100:
            raise InvalidCall("soft labels have no class index to ignore.")
        options = {name: arguments[name] for name in ("weight", "reduction", "ignore_index", "label_smoothing")}
        outputs = {"loss": TensorSpec(x.shape[:-1] if options["reduction"] == "none" else (), x.dtype)}
        return cls(operation, arguments, x, outputs, loss_over_rows(logits, soft, **options))

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments.pop("options", None) is not None:
            raise Unsupported("linear_cross_entropy is compared without options. Set them inside your function.")
        return {name: value for name, value in arguments.items() if name != "ignore_index" or value is not None}

    @classmethod
    def from_sweep(cls, operation: Operation, x: TensorSpec, keys: Mapping[str, Any]) -> dict[str, Any]:
        check_scores("input", x)
        classes, kind = keys.get("classes", _USUAL_CLASSES), keys.get("label", "hard")
        if kind == "hard_keepdim":
            raise InvalidCall("linear_cross_entropy takes no labels with an axis for the classes.")
        soft, hard = TensorSpec((*x.shape[:-1], classes), x.dtype), TensorSpec(x.shape[:-1], "int64")
        optional = {name: TensorSpec((classes,), x.dtype) for name in ("linear_bias", "weight") if keys.get(name)}
        weight = TensorSpec((classes, x.shape[-1]), x.dtype)
        return {"linear_weight": weight, "target": soft if kind == "soft" else hard, **optional}

    @cached_property
    def axes(self) -> Axes:
        return self.operation.signature.matched({role: self.spec(role).shape for role in ("input", "linear_weight")})

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return (len(self.input.shape) - 1,)

    def _form_of(self, name: str) -> int:
        return int({"label": self.loss.soft, "loss": self.loss.reduction != "none"}.get(name, 0))

    @property
    def differentiable_roles(self) -> Sequence[str]:
        return [role for role in self.tensors if self.loss.soft or role not in ("label", "weight")]

    @property
    def facets(self) -> dict[str, object]:
        facets = {name: value for name, value in self.loss.facets.items() if name not in ("axis", "use_softmax")}
        return facets | {"bias": "linear_bias" in self.tensors}

    @property
    def largest_size(self) -> int:
        return max(self.input.size, self.spec("linear_weight").size, self.loss.input.size)

    def put(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        options = {role: tensors.get(role) for role in ("linear_bias", "weight")}
        options |= {name: self.arguments[name] for name in ("reduction", "label_smoothing")}
        if not self.loss.soft:  # PyTorch rejects even the default beside probabilities
            options["ignore_index"] = self.loss.ignore_index
        given = (tensors[role] for role in ("input", "linear_weight", "label"))
        return {"loss": library.call(self.op, self.spec("loss").shape, *given, **options)}

    def check_values(self, values: str) -> None:
        self.loss.check_values(values)
        if values == "masked" and ("linear_bias" not in self.tensors or self.loss.soft):
            raise InvalidCall("values=masked needs a linear_bias, and class indices as labels. Use another family.")

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        loss, dtype, hidden = self.loss, self.dtype, self.input.shape[-1]
        tokens, classes, _ = loss.slices
        x = bell(rng, (tokens, hidden), dtype)
        weight = bell(rng, (classes, hidden), dtype, _SPREADS.get(values, 2.0) / math.sqrt(max(hidden, 1)))
        if values in (*_LEVELS, "levels"):  # one feature that every class reads alike
            weight[:, :1], x[:, :1] = (
                8,
                (levels(rng, (tokens, 1), x.dtype) if values == "levels" else _LEVELS[values]) / 8,
            )
        elif values == "large_mean":  # so a weight's gradient grows with the number of tokens
            x += 1
        drawn = {"input": x, "linear_weight": weight, "linear_bias": bell(rng, (classes,), dtype, 0.5)}
        drawn["weight"] = drawing.class_weights(rng, classes, values)
        if loss.soft:
            drawn["label"] = drawing.soft_labels(rng, loss.slices, NUMPY[accumulator(dtype)], None, values)
        else:
            drawn["label"] = label = drawing.hard_labels(rng, loss, values)
            if values == "masked":
                drawn["linear_bias"][(rng.random(classes) < 0.3) & ~np.isin(np.arange(classes), [0, *label])] = -np.inf
        return {role: convert(drawn[role], spec.dtype).reshape(spec.shape) for role, spec in self.tensors.items()}

    def pieces(self, inputs: Inputs, work: type) -> Iterator[Piece]:
        yield from ExactHead(self, inputs, work).pieces()
