"""The decorator that turns a fault into a function with PyTorch's signature."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .call import Call, Function

Fault = Callable[[Call], Tensor]
Witness = Callable[[Function], list[Tensor]]


@dataclass(frozen=True)
class Mutant:
    name: str
    area: str
    offers: str  # the name of the function that it stands in for
    summary: str  # the fault, and when it bites
    function: Function
    witness: Witness  # calls a function so that the fault would bite, and returns the tensors to compare
    reset: Callable[[], None]  # forgets earlier calls
    round: int = 1  # the set that it belongs to; each was written apart, as a held-out test


MUTANTS: dict[str, Mutant] = {}


def mutant(
    offers: str, witness: Witness, *, area: str | None = None, round: int = 1, sees_empty: bool = False
) -> Callable[[Fault], Fault]:
    """Registers a fault. Its docstring is the summary, and its module the area unless one is given.

    PyTorch runs first, so bad arguments raise PyTorch's errors. Integer, 0-D and (unless `sees_empty`) empty inputs
    never reach the fault.
    """

    def register(fault: Fault) -> Fault:
        memory: dict[Any, Any] = {}

        def function(*args: Any, **kwargs: Any) -> Tensor:
            call = Call(offers, args, kwargs, memory)
            if not call.input.is_floating_point() or call.input.ndim == 0:
                return call.exact
            if call.input.numel() == 0 and not sees_empty:
                return call.exact
            return fault(call)

        name = f"{offers}_{fault.__name__}"
        module = fault.__module__.rpartition(".")[2]
        summary = " ".join((fault.__doc__ or "").split())
        MUTANTS[name] = Mutant(name, area or module, offers, summary, function, witness, memory.clear, round)
        return fault

    return register
