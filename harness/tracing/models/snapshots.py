"""Copies of what steps were given, so that they can be run again when the trace has ended."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import torch

from harness.tracing.models.nesting import copied, members_of, tensors_in
from harness.tracing.models.records import Step
from harness.tracing.unseen import unseen

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]
_KEPT_CALLS = 2


def cloner() -> Callable[[torch.Tensor], torch.Tensor]:
    """A tensor that is there twice stays one tensor: nn.MultiheadAttention asks whether `query is key`."""
    clones: dict[int, torch.Tensor] = {}

    def clone(tensor: torch.Tensor) -> torch.Tensor:
        if isinstance(tensor, torch.nn.Parameter):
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


class Earlier(NamedTuple):
    """Among a call's arguments: what the call before it was given or gave, such as a cache."""

    path: str


def carried_on(arguments: Arguments, result: Any) -> dict[str, Any]:
    """What the next call may take up, by path."""
    given = dict(enumerate(arguments[0])) | arguments[1]
    objects = {f"argument {key}": value for key, value in given.items()} | members_of(result)
    plain = (torch.Tensor, tuple, str, int, float, type(None))
    return {path: value for path, value in objects.items() if not isinstance(value, plain)} | tensors_in(
        result, "output"
    )


def resolved(arguments: Arguments, earlier: dict[str, Any]) -> Arguments:
    def resolve(value: Any) -> Any:
        if isinstance(value, Earlier):
            return earlier[value.path]
        if type(value) in (tuple, list):
            return type(value)(map(resolve, value))
        return {key: resolve(item) for key, item in value.items()} if type(value) is dict else value

    both: Arguments = resolve(arguments)
    return both


class Snapshots:
    """Keeps those of every call from outside, and of the steps that turn out to be `wanted`.

    An innermost step, or a wrapper of one, that a backward pass may reach is kept too, in case it is wanted then.
    """

    def __init__(self, wanted: Callable[[Step], bool]) -> None:
        self.kept: dict[int, Snapshot] = {}
        self.calls: list[Snapshot] = []
        self._wanted, self._open = wanted, dict[int, Snapshot]()
        self._counts: Counter[str] = Counter()
        self._earlier: dict[str, Any] = {}
        self._objects: dict[int, tuple[Any, Any]] = {}  # each with its copy

    def entered(self, step: Step, arguments: Arguments, originals: dict[int, torch.Tensor]) -> None:
        self._open[step.id] = snapshot = Snapshot(step, self._copy(arguments), _modes(), torch.get_rng_state())
        if step.parent < 0:
            paths, clone = {id(value): Earlier(path) for path, value in self._earlier.items()}, cloner()

            def own(value: Any) -> Any:
                return paths.get(id(value)) or copied(
                    value, lambda t: paths.get(id(t)) or clone(originals.get(id(t), t))
                )

            given = tuple(map(own, arguments[0])), {key: own(value) for key, value in arguments[1].items()}
            self.calls.append(Snapshot(step, given, snapshot.modes, snapshot.random))

    def left(self, step: Step, arguments: Arguments, result: Any) -> None:
        snapshot = self._open.pop(step.id)
        if self._wanted(step):
            self.kept[step.id] = snapshot
        elif torch.is_grad_enabled() and step.last - step.id <= 1 and self._counts[step.module] < _KEPT_CALLS:
            self._counts[step.module] += 1
            self.kept[step.id] = snapshot
        if parent := self._open.get(step.parent):
            parent.results[step.id] = self._copy(result)
        elif step.parent < 0:
            self._earlier, self._objects = carried_on(arguments, result), {}

    def _copy(self, value: Any) -> Any:
        """A cache passes through every layer. It is copied once for each call of the model, without its tensors."""
        return copied(value, cloner(), objects=self._object)

    def _object(self, value: Any) -> Any:
        if id(value) not in self._objects:
            self._objects[id(value)] = value, copied(value, lambda tensor: tensor)
        return self._objects[id(value)][1]
