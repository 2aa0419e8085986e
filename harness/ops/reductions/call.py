"""A call of sum, mean or logsumexp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.errors import InvalidCall, Unsupported
from harness.ops import samples
from harness.ops.arguments import SpelledAxes, TensorSpec
from harness.ops.call import Call, Library, Tensor, checked_axis
from harness.ops.dtypes import FLOATS, HALVES, Array, canonical
from harness.ops.inputs import Inputs
from harness.ops.reductions.exact import ReductionMeaning, exact_reduction
from harness.ops.registry import Operation
from harness.ops.values import Value

_MASKS = ("masked", "masked_head", "masked_tail", "masked_slices")
_EXACT_TYPES = ("bool", "uint8", "int8", "int16", "int32", "int64")


def _checked_axes(x: TensorSpec, given: tuple[int, ...] | None) -> tuple[int, ...]:
    axes = [checked_axis(x, axis) for axis in given or ()]
    if len(set(axes)) < len(axes):
        raise InvalidCall(f"axis={list(given or ())} names an axis twice. Name each once.")
    return tuple(sorted(axes) if axes and x.shape else range(len(x.shape)))


def _mask(rng: np.random.Generator, shape: tuple[int, ...], values: str) -> Array:
    """Where the input is -inf: scattered, at one end of each sample, or all through every other sample too."""
    count, length = shape
    if values in ("masked_head", "masked_tail"):
        head = np.arange(length) < np.resize([length - 1, length * 7 // 8, length // 2], (count, 1))
        return head if values == "masked_head" else head[:, ::-1]
    mask = rng.random(shape, np.float32) < 0.3
    if values == "masked_slices":
        mask[::2] = True
    return mask


@dataclass(frozen=True)
class ReductionCall(Call):
    reduced: tuple[int, ...]  # rising, and never negative
    keepdim: bool

    VALUES = (*samples.VALUES, "very_negative", *_MASKS)

    @classmethod
    def from_paddle(
        cls, operation: Operation, positional: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Sequence[Any], Mapping[str, Any]]:
        if operation.name != "sum":
            return positional, keywords
        dtype = positional[2] if len(positional) > 2 else keywords.get("dtype")
        if isinstance(dtype, str) and canonical(dtype) in _EXACT_TYPES:
            raise Unsupported(f"a sum in {dtype} is exact in any order, so there is no rounding to compare.")
        if isinstance(dtype, bool) and len(positional) == 3:  # where PyTorch has keepdim
            return positional[:2], {**keywords, "keepdim": dtype}
        return positional, keywords

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        dim = arguments.get("dim")
        return arguments | {"dim": SpelledAxes.of(dim)} if isinstance(dim, list | tuple) else arguments

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        x, keepdim = arguments["x"], arguments["keepdim"]
        if x.dtype not in FLOATS:
            reason = "an integer sum is exact in any order" if x.dtype in _EXACT_TYPES else "it is not a real float"
            raise Unsupported(f"{operation.name} of {x.dtype} is not compared: {reason}.")
        axes = _checked_axes(x, arguments["axis"])
        shape = operation.signature.placed(x.shape, axes).shape("out", keepdim=keepdim)
        return cls(
            operation, arguments, x, {"out": TensorSpec(shape, arguments.get("dtype") or x.dtype)}, axes, keepdim
        )

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return self.reduced

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        x = samples.draw_rows(rng, self, values)
        if values == "very_negative":
            x = x * 4 - 900
        elif values in _MASKS:
            x[_mask(rng, x.shape, values)] = -np.inf
        return {"input": samples.as_input(self, x)}

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        return exact_reduction(self, inputs, work, meaning or ReductionMeaning())

    def put(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        given, options = self.arguments["axis"], {}
        if self.op == "logsumexp":  # PyTorch wants its axes named
            given = given or self.reduced or (0,)
        else:
            options["dtype"] = library.dtype(self.arguments["dtype"])
        dim = given.kind(given) if isinstance(given, SpelledAxes) else given[0] if len(given or ()) == 1 else given
        shape = self.outputs["out"].shape
        return {"out": library.call(self.op, shape, tensors["input"], dim=dim, keepdim=self.keepdim, **options)}

    @property
    def facets(self) -> dict[str, object]:
        if not self.sample_axes:
            return {"axis": "all"}
        if len(self.reduced) > 1:
            return {"axis": "several"}
        return {"axis": "last" if self.reduced[0] == len(self.input.shape) - 1 else "inner"}

    def instability(self, cuda: bool) -> str:
        return "processor" if self.op == "logsumexp" and not cuda and self.dtype not in HALVES else ""
