"""Programs as data, and the choices that tell two of them apart."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from harness.arithmetic.orders import Lanes
from harness.arithmetic.trees import Tree

MOST_STEPS = 2048  # of an order that needs a Python loop


@dataclass(frozen=True, eq=False)
class Choice:
    """A point at which kernels for one operation differ."""

    stage: str  # such as "Sum over classes"
    cause: str
    # listed: a key of `deeds`. order: an Order. rounding: a dtype or None. Or a function's name, such as exp.
    kind: str = "listed"
    deeds: Mapping[Any, str] = field(default_factory=dict)  # what a side does under each value, as a verb phrase
    subject: str = ""  # what a rounding rounds
    rare: bool = False  # ordinary inputs do not show it
    last_resort: bool = False  # it opens so many others that it could stand in for any of them
    incidental: tuple[Any, ...] = ()  # values that come of writing a formula with a library's operators
    unfaithful: tuple[Any, ...] = ()  # values that are another function, though only on some inputs

    @cached_property
    def values(self) -> tuple[Any, ...]:
        return tuple(self.deeds)

    @property
    def is_listed(self) -> bool:
        """Whether it has a few known values. Orders and functions have no end of them."""
        return self.kind in ("listed", "rounding")

    @property
    def is_function(self) -> bool:
        return not self.is_listed and self.kind != "order"

    @property
    def is_exceptional(self) -> bool:
        """Whether it may take unusual inputs to show it."""
        return self.rare or self.cause == "semantics" or bool(self.unfaithful)


Assignment: TypeAlias = Mapping[Choice, Any]


class SumSite(NamedTuple):
    """What decides the orders that a sum could have."""

    count: int  # type: ignore[assignment]
    dtype: str
    terms: Literal["plain", "products", "exponentials"] = "plain"
    skips: bool = False


class Decision(NamedTuple):
    """How a program settled one choice."""

    value: Any
    default: Any
    options: tuple[Any, ...] | SumSite

    def allows(self, choice: Choice, value: Any) -> bool:
        if isinstance(self.options, SumSite):
            if isinstance(value, Lanes) and value.fused == "all" and value != self.default:
                return self.options.count <= value.count * MOST_STEPS
            return not isinstance(value, Tree) or value.count == self.options.count
        return not choice.is_listed or value in self.options


# One operation, rounded once: its name, the earlier steps that it reads, and an input's name, a constant, a dtype,
# an order or a function. interpreter.py has their meanings.
Step: TypeAlias = tuple[str, tuple[int, ...], Hashable]


class Program(NamedTuple):
    steps: list[Step]
    outputs: dict[str, int]
    names: dict[int, str]  # of the steps that get a line of their own in pseudo-code
    decisions: dict[Choice, Decision]  # in the order of the arithmetic

    @property
    def assignment(self) -> dict[Choice, Any]:
        return {choice: decision.value for choice, decision in self.decisions.items()}


def differences(first: Program, second: Program) -> dict[Choice, tuple[Any, Any]]:
    """Each program's value where they differ. A choice that only one of them has belongs to the formula around it."""
    pairs = ((choice, a, second.decisions.get(choice)) for choice, a in first.decisions.items())
    return {
        choice: (a.value, b.value)
        for choice, a, b in pairs
        if b and a.value != b.value and a.allows(choice, b.value) and b.allows(choice, a.value)
    }
