"""The values of a call's tensors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from harness.ops.dtypes import Array
from harness.ops.manner import UPSTREAM

if TYPE_CHECKING:
    from harness.ops.call import Call

Outputs: TypeAlias = dict[str, Array]


@dataclass(frozen=True, init=False)
class Inputs:
    """Packed arrays, whatever the call's layout: each side lays them out for itself."""

    tensors: Mapping[str, Array]  # by role
    upstream: Array

    def __init__(self, x: Any = None, upstream: Any = None, *more: Array | None, **named: Any) -> None:
        """`Inputs(x, upstream, weight=w)`, or `Inputs(tensors={"input": x}, upstream=g)`. None leaves a tensor out."""
        tensors = dict(named.pop("tensors", ()))
        if x is not None:
            tensors["input"] = x
        tensors.update(zip(("label", "weight"), more, strict=False), **named)
        vars(self).update(upstream=upstream, tensors={role: a for role, a in tensors.items() if a is not None})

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
        """With some replaced, by role or as `upstream`."""
        return Inputs(tensors=self.tensors, **{UPSTREAM: self.upstream, **arrays})

    def by_argument(self, call: "Call") -> dict[str, Array | None]:
        return {name: self.tensors.get(role) for role, name in call.operation.roles.items()}
