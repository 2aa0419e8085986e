"""What the softmax and its losses share: one axis of classes."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self, TypeAlias

from harness.errors import InvalidCall, one_of
from harness.ops.arguments import TensorSpec
from harness.ops.call import Call
from harness.ops.dtypes import FLOATS
from harness.ops.inputs import Inputs

InputKind: TypeAlias = Literal["logits", "probabilities", "log_probabilities"]


class Slices(NamedTuple):
    """A contiguous tensor seen as (outer, classes, inner). One slice runs along the classes."""

    outer: int
    classes: int
    inner: int

    @property
    def samples(self) -> int:
        return self.outer * self.inner

    @classmethod
    def along(cls, shape: tuple[int, ...], axis: int) -> "Slices":
        if not shape:
            return cls(1, 1, 1)
        return cls(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))


@dataclass(frozen=True)
class SliceCall(Call):
    axis: int  # never negative
    slices: Slices = field(init=False)

    def __post_init__(self) -> None:
        vars(self)["slices"] = Slices.along(self.input.shape, self.axis)

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return (self.axis,) if self.input.shape else ()

    @property
    def on_last_axis(self) -> bool:
        return self.axis >= len(self.input.shape) - 1

    @property
    def facets(self) -> dict[str, object]:
        return {"axis": "last" if self.on_last_axis else "inner"}

    def simplified(self, inputs: Inputs) -> Iterator[tuple[Self, Inputs]]:
        shape = self.input.shape
        for axis in (axis for axis in self.sample_axes if shape[axis] == 1 and len(shape) > 2):
            axes = {name: self.axes_of(name) for name in inputs.arrays}
            values = inputs.changed(
                **{name: a.squeeze(axes[name].index(axis)) for name, a in inputs.arrays.items() if axis in axes[name]}
            )
            moved = -1 if self.on_last_axis else self.axis - (axis < self.axis)
            with suppress(InvalidCall):
                yield self.fitted(values, **({"axis": moved} if "axis" in self.arguments else {})), values
        yield from super().simplified(inputs)


def check_scores(name: str, x: TensorSpec, min_rank: int = 1) -> None:
    if x.dtype not in FLOATS:
        raise InvalidCall(f"{name} has the dtype {x.dtype}. Use {one_of(FLOATS)}.")
    if len(x.shape) < min_rank:
        raise InvalidCall(f"{name} has the shape {list(x.shape)}. Use {min_rank} or more dimensions.")


def shard_widths(classes: int, nranks: int) -> list[int]:
    """How a case splits its class axis: as evenly as it can, with the wider shards first."""
    return [classes // nranks + (rank < classes % nranks) for rank in range(nranks)]
