"""Copies of what steps were given, so that they can be run again when the trace has ended."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import torch

from harness.tracing.models.nesting import copied, tensors_in
from harness.tracing.models.records import Step
from harness.tracing.unseen import unseen

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]
_KEPT_CALLS = 2


def cloner(shared: Callable[[torch.Tensor], bool] = lambda tensor: False) -> Callable[[torch.Tensor], torch.Tensor]:
    """A tensor that is there twice stays one tensor: nn.MultiheadAttention asks whether `query is key`."""
    clones: dict[int, torch.Tensor] = {}

    def clone(tensor: torch.Tensor) -> torch.Tensor:
        if isinstance(tensor, torch.nn.Parameter) or shared(tensor):
            return tensor
        if id(tensor) not in clones:
            with unseen():
                new = tensor.clone()
            clones[id(tensor)] = new.requires_grad_() if tensor.requires_grad and not new.is_inference() else new
        return clones[id(tensor)]

    return clone


@dataclass
class Snapshot:
    step: Step
    arguments: Arguments
    modes: list[Callable[[], Any]]  # each makes a context, as it was during the call
    random: torch.Tensor
    results: dict[int, Any] = field(default_factory=dict)  # of its children, by step


def _modes() -> list[Callable[[], Any]]:
    modes: list[Callable[[], Any]] = [
        partial(torch.inference_mode, torch.is_inference_mode_enabled()),
        partial(torch.set_grad_enabled, torch.is_grad_enabled()),
    ]
    devices = [device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)]
    return modes + [partial(torch.autocast, device, torch.get_autocast_dtype(device)) for device in devices]


class Snapshots:
    """Keeps those of the steps that turn out to be `wanted`, and of the latest call from outside.

    An innermost step that a backward pass may reach is kept too, in case it is wanted then.
    """

    def __init__(self, wanted: Callable[[Step], bool]) -> None:
        self.kept: dict[int, Snapshot] = {}
        self.latest: Snapshot | None = None
        self._wanted, self._open = wanted, dict[int, Snapshot]()
        self._calls: Counter[str] = Counter()

    def entered(self, step: Step, arguments: Arguments, originals: dict[int, torch.Tensor]) -> None:
        visible = set(map(id, tensors_in(arguments).values()))
        # A cache passes through every layer, so only the outermost call copies its tensors.
        own = copied(arguments, cloner(lambda tensor: step.parent >= 0 and id(tensor) not in visible))
        self._open[step.id] = snapshot = Snapshot(step, own, _modes(), torch.get_rng_state())
        if step.parent < 0:
            clone = cloner()
            given = copied(arguments, lambda tensor: clone(originals.get(id(tensor), tensor))) if originals else own
            self.latest = Snapshot(step, given, snapshot.modes, snapshot.random)

    def left(self, step: Step, result: Any) -> None:
        snapshot = self._open.pop(step.id)
        if self._wanted(step):
            self.kept[step.id] = snapshot
        elif torch.is_grad_enabled() and not snapshot.results and self._calls[step.module] < _KEPT_CALLS:
            self._calls[step.module] += 1
            self.kept[step.id] = snapshot
        if parent := self._open.get(step.parent):
            visible = set(map(id, tensors_in(result).values()))
            parent.results[step.id] = copied(result, cloner(lambda tensor: id(tensor) not in visible))
