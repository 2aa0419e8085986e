"""Runs a function of torch tensors forward and backward. Reproducers carry this source, so it needs only torch."""

from collections.abc import Callable, Collection
from typing import Any

import torch

from harness.sides.usage import use


class MissingGradient(Exception):
    """A gradient is wanted, and autograd has none."""


class Placed(torch.autograd.Function):
    """The same values at other strides, with a large value or class 0 in the gaps."""

    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, strides: tuple[int, ...], offset: int, span: int) -> torch.Tensor:
        storage = values.new_full((span,), 77 if values.is_floating_point() else 0)
        addresses = torch.arange(span, device=values.device).as_strided(values.shape, strides, offset)
        storage[addresses] = values  # unlike copy_, this allows a broadcast
        return values.new_empty(0).set_(storage.untyped_storage(), offset, values.shape, strides)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        return gradient, None, None, None


def same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    integers = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[first.itemsize]
    return first.dtype == second.dtype and torch.equal(first.detach().view(integers), second.detach().view(integers))


def gradients_of(main: torch.Tensor, leaves: list[torch.Tensor], upstream: torch.Tensor, keep_graph: bool) -> Any:
    """Reentrant checkpointing refuses `autograd.grad`, so only there the gradients are taken from `.grad`."""
    nodes: set[Any] = set()
    waiting: list[Any] = [main.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    if not any("Checkpoint" in type(node).__name__ for node in nodes):
        return torch.autograd.grad(main, leaves, upstream, retain_graph=keep_graph, allow_unused=True)
    kept = {leaf: leaf.grad for leaf in (*leaves, *(node.variable for node in nodes if hasattr(node, "variable")))}
    try:
        for leaf in kept:
            leaf.grad = None
        torch.autograd.backward(main, upstream, retain_graph=keep_graph)
        return [leaf.grad for leaf in leaves]
    finally:
        for leaf, gradient in kept.items():
            leaf.grad = gradient


def differentiate(
    put: Callable[[dict[str, torch.Tensor]], dict[str, torch.Tensor]],
    values: dict[str, torch.Tensor],
    upstream: torch.Tensor,
    plan: dict[str, Any],
    other_values: dict[str, torch.Tensor] | None = None,
    copies: bool = True,
    overwrites: Collection[str] = (),
) -> tuple[dict[str, torch.Tensor], list[str]]:
    """The results, and the roles of the tensors that the function changed, other than those that it `overwrites`.

    Without `copies` it is trusted to change none.
    """
    wanted, leaf_of = plan["gradients"], {}

    def laid_out(role: str, value: torch.Tensor) -> torch.Tensor:
        if role not in plan["places"]:
            return value.clone() if copies else value
        tensor: torch.Tensor = Placed.apply(value, *plan["places"][role])  # type: ignore[no-untyped-call]
        return tensor

    def given(role: str, value: torch.Tensor) -> torch.Tensor:
        leaf = value.detach().requires_grad_() if role in wanted.values() else value
        tensor = laid_out(role, leaf)
        leaf_of[id(tensor)] = leaf
        return tensor

    def spare(role: str, tensor: torch.Tensor) -> torch.Tensor:
        """A tensor that is declared to be overwritten serves only once."""
        return laid_out(role, tensor) if other_values and role in overwrites else tensor

    def spared(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return {role: spare(role, tensor) for role, tensor in tensors.items()}

    def forward(tensors: dict[str, torch.Tensor]) -> tuple[dict[str, torch.Tensor], Any]:
        outputs = put(spared(tensors))
        main = outputs[plan["main"]]

        def backward(upstream: torch.Tensor) -> dict[str, torch.Tensor]:
            if not wanted:
                return {}
            if not main.requires_grad:
                raise MissingGradient(f"{plan['main']} has no gradient")
            leaves = [leaf_of[id(tensors[role])] for role in wanted.values()]
            upstream = spare("upstream", upstream)
            found = gradients_of(main, leaves, upstream, bool(other_values))
            for role, gradient in zip(wanted.values(), found, strict=True):
                if gradient is None:
                    raise MissingGradient(f"{plan['main']} has no gradient for its {role}")
            return dict(zip(wanted, found, strict=True))

        return outputs, backward

    def read(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().clone() if copies else tensor  # it may reuse its buffer on the next call

    def overwrite(tensors: dict[str, torch.Tensor], contents: dict[str, torch.Tensor]) -> None:
        with torch.no_grad():
            for role, tensor in tensors.items():
                if 0 not in tensor.stride():
                    tensor.copy_(contents[role])

    with torch.set_grad_enabled(bool(wanted)):
        tensors = {role: given(role, value) for role, value in values.items()}
        others = other_values and {role: given(role, value) for role, value in other_values.items()}
        if other_values and copies:  # the same tensors have been through a call before, as before an optimiser's step
            overwrite(tensors, other_values)
            put(spared(tensors))
            overwrite(tensors, values)
        before, after = values | {"upstream": upstream}, tensors | {"upstream": given("upstream", upstream)}
        results = use(forward, tensors, after["upstream"], others, read, keeps_graph=not overwrites)
    watched = [role for role in before if copies and role not in overwrites]
    return results, [role for role in watched if not same_bits(before[role], after[role])]
