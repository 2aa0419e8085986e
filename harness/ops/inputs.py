"""The values of a call's tensors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from harness.ops.dtypes import Array
from harness.ops.manner import UPSTREAM

Outputs: TypeAlias = dict[str, Array]


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Packed arrays, whatever the call's layout: each side lays them out for itself."""

    tensors: Mapping[str, Array]  # by role
    upstream: Array

    @property
    def x(self) -> Array:
        return self.tensors["input"]

    @property
    def label(self) -> Array | None:
        return self.tensors.get("label")

    @property
    def weight(self) -> Array | None:
        return self.tensors.get("weight")

    @property
    def arrays(self) -> dict[str, Array]:
        """The tensors and the upstream gradient."""
        return {**self.tensors, UPSTREAM: self.upstream}

    def changed(self, **arrays: Array | None) -> "Inputs":
        """With some replaced, by role or as `upstream`. None leaves a tensor out."""
        kept = {name: array for name, array in (self.arrays | arrays).items() if array is not None}
        return Inputs(upstream=kept.pop(UPSTREAM), tensors=kept)
