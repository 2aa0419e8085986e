"""Seeing the gradients that cross a step's boundary.

A node added to the graph would change the order in which gradients are added up, and so their bits. Hooks on the
nodes that are there do not. A tensor's own hook would see the sum over all its users, so the gradient of an input is
taken from the edges by which the graph leaves the step.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch

from harness.tracing.models.records import Gradient, Value
from harness.tracing.unseen import never_compiled

Edge: TypeAlias = tuple[Any, int]  # a node, and which of its outputs. A leaf goes by its id, since its node comes later
Tell: TypeAlias = Callable[[Gradient, torch.Tensor | None], torch.Tensor | None]  # may give another tensor
_UNREAD = Value("", (), "")
_C: Any = torch._C


class _Input(NamedTuple):
    path: str
    shape: tuple[int, ...]


class Entry(NamedTuple):
    """The graph as a step began."""

    first_node: int
    inputs: dict[Edge, _Input]
    hooks: list[tuple[torch.Tensor, Edge, int]]  # how many each input had


def _edges_of(tensor: Any) -> list[Edge]:
    """Its own, and then its base's if it only reshapes that: a change in place cuts a view's node out of the graph."""
    if tensor.grad_fn is None:
        return [(id(tensor), 0)]
    edges, base = [(tensor.grad_fn, tensor.output_nr)], tensor._base
    is_reshaped = base is not None and base.grad_fn and not tensor.is_nested and base.numel() == tensor.numel()
    if is_reshaped and tensor.is_contiguous() and base.is_contiguous():
        edges.append((base.grad_fn, base.output_nr))
    return edges


def _shape_of(tensor: torch.Tensor) -> tuple[int, ...]:
    return () if tensor.is_nested else tuple(tensor.shape)


class GradientHooks:
    """Call it with torch functions disabled, but not under `unseen`: a view may have to rebuild its node."""

    def __init__(self, tell: Tell, parameter_names: dict[int, str]) -> None:
        self._tell, self._names = tell, parameter_names
        self._mark = f"zeroulp {uuid.uuid4()}"  # notes go in each node's metadata, so that they keep no graph alive
        self._handles: list[Any] = []

    def remove(self) -> None:
        for handle in self._handles:
            handle.remove()

    def _notes(self, node: Any) -> dict[Any, Any]:
        notes: dict[Any, Any] = node.metadata.setdefault(self._mark, {})
        return notes

    def enter(self, inputs: dict[str, torch.Tensor]) -> Entry:
        edges, hooks = dict[Edge, _Input](), []
        for path, tensor in inputs.items():
            if tensor.requires_grad and id(tensor) not in self._names:
                own = _edges_of(tensor)
                for edge in own:
                    edges.setdefault(edge, _Input(path, _shape_of(tensor)))
                hooks.append((tensor, own[-1], len(tensor._backward_hooks or ())))
        return Entry(_C._autograd._get_sequence_nr(), edges, hooks)

    def leave(self, step: int, entry: Entry, outputs: dict[str, torch.Tensor]) -> None:
        for tensor, (node, place), count in entry.hooks:
            if tensor.grad_fn and len(tensor._backward_hooks or ()) > count:
                self._notes(node).setdefault(("hooked", place), step)
        made, passed_on = dict[Edge, tuple[str, torch.Tensor]](), set[str]()
        for path, tensor in outputs.items():
            edges = _edges_of(tensor) if tensor.requires_grad else []
            if edges and edges[0] in entry.inputs:
                passed_on.add(entry.inputs[edges[0]].path)
            elif own := [edge for edge in edges if self._is_inside(entry, edge)]:
                made.setdefault(own[-1], (path, tensor))
        exits, used = self._walk(entry, [node for node, _ in made])
        for edge, (path, tensor) in made.items():
            if edge not in used:  # or part of its gradient would come from the step itself
                self._hook_output(step, path, edge, tensor)
        reached = self._hook_exits(step, entry, exits)
        for path in {each.path for each in entry.inputs.values()} - reached - passed_on:
            self._tell(Gradient(step, "cut", path, _UNREAD, 0), None)

    def _is_inside(self, entry: Entry, edge: Edge) -> bool:
        node = edge[0]
        if isinstance(node, int | _C._functions.AccumulateGrad) or edge in entry.inputs:
            return False
        return bool(node._sequence_nr() >= entry.first_node)

    def _walk(self, entry: Entry, starts: list[Any]) -> tuple[list[tuple[Any, int, Edge]], set[Edge]]:
        """The edges that leave the step, each with its node and place there; and those that stay inside it."""
        exits, used, seen, waiting = [], set(), set(starts), list(dict.fromkeys(starts))
        while waiting:
            node = waiting.pop()
            for place, edge in enumerate(node.next_functions):
                if edge[0] is None:
                    continue
                if not self._is_inside(entry, edge):
                    exits.append((node, place, edge))
                    continue
                used.add(edge)
                if edge[0] not in seen:
                    seen.add(edge[0])
                    waiting.append(edge[0])
        return exits, used

    def _hook_exits(self, step: int, entry: Entry, exits: list[tuple[Any, int, Edge]]) -> set[str]:
        """Gives the inputs that the graph reaches."""
        to_inputs = []
        for node, place, edge in exits:
            leaf = id(edge[0].variable) if isinstance(edge[0], _C._functions.AccumulateGrad) else None
            if target := entry.inputs.get(edge if leaf is None else (leaf, 0)):
                to_inputs.append((node, place, target))
            elif leaf in self._names and self._notes(node).setdefault(("parameter", place), step) == step:
                self._hook_part(node, place, Gradient(step, "parameter", self._names[leaf], _UNREAD), ())
                if "total" not in (notes := self._notes(edge[0])):
                    notes["total"] = True
                    self._hook_whole(edge, [(Gradient(step, "total", self._names[leaf], _UNREAD), ())])
        parts = Counter(target.path for _, _, target in to_inputs)
        for node, place, (path, shape) in to_inputs:
            self._hook_part(node, place, Gradient(step, "input", path, _UNREAD, parts[path]), shape)
        return set(parts)

    def _told(self, note: Gradient, shape: tuple[int, ...], all_: Sequence[Any], place: int) -> tuple[Any, ...] | None:
        if torch.compiler.is_dynamo_compiling() or (gradient := all_[place]) is None:  # compiled autograd has no values
            return None
        with _C.DisableTorchFunction():
            is_of_the_base = bool(shape) and tuple(gradient.shape) != shape
        other = self._tell(note._replace(value=Value("", shape, "")) if is_of_the_base else note, gradient)
        return None if other is None else (*all_[:place], other, *all_[place + 1 :])

    def _hook_part(self, node: Any, place: int, note: Gradient, shape: tuple[int, ...]) -> None:
        @never_compiled
        def hook(gradients: Sequence[Any], upstream: Any) -> tuple[Any, ...] | None:
            return self._told(note, shape, gradients, place)

        self._handles.append(node.register_hook(hook))

    def _hook_output(self, step: int, path: str, edge: Edge, tensor: torch.Tensor) -> None:
        notes, place = self._notes(edge[0]), edge[1]
        if tensor._backward_hooks:
            notes.setdefault(("hooked", place), step)
        if place not in notes:
            notes[place] = []
            self._hook_whole(edge, notes[place])
        # A module often returns its last child's output. The gradient comes from outside, so the outermost is first.
        notes[place].insert(0, (Gradient(step, "upstream", path, _UNREAD), _shape_of(tensor)))

    def _hook_whole(self, edge: Edge, receivers: list[tuple[Gradient, tuple[int, ...]]]) -> None:
        notes, place = self._notes(edge[0]), edge[1]

        @never_compiled
        def hook(gradients: Sequence[Any]) -> Sequence[Any] | None:
            changed = None
            for note, shape in receivers:
                note = note._replace(hooked_by=notes.get(("hooked", place), -1))
                changed = self._told(note, shape, changed or gradients, place) or changed
            return changed

        self._handles.append(edge[0].register_prehook(hook))
