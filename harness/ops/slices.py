"""What the softmax and its losses share: one axis of classes."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from harness.ops.call import Call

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


def shard_widths(classes: int, nranks: int) -> list[int]:
    """How a case splits its class axis: as evenly as it can, with the wider shards first."""
    return [classes // nranks + (rank < classes % nranks) for rank in range(nranks)]
