"""The points at which two kernels for one operation can differ, and how a program settled each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from harness.arithmetic.orders import Accumulator, Lanes
from harness.arithmetic.trees import MOST_TERMS, Tree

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
    last_resort: bool = False  # it brings so many more choices that it could imitate any other
    incidental: tuple[Any, ...] = ()  # values that come of writing a formula with a library's operators
    unfaithful: tuple[Any, ...] = ()  # values that are another function, though only on some inputs
    # What to say when the evidence fits all of these values. The first entry that applies is taken.
    shared: Mapping[tuple[Any, ...], str] = field(default_factory=dict)

    @cached_property
    def values(self) -> tuple[Any, ...]:
        return tuple(self.deeds)

    @property
    def is_listed(self) -> bool:
        """Whether it has a short list of values, unlike an order or a function."""
        return self.kind in ("listed", "rounding")

    @property
    def is_function(self) -> bool:
        return not self.is_listed and self.kind != "order"

    @property
    def is_exceptional(self) -> bool:
        """Whether it may take unusual inputs to show it."""
        return self.rare or self.cause == "semantics" or bool(self.unfaithful)


Assignment: TypeAlias = Mapping[Choice, Any]


def formula_choice(stage: str, **deeds: str) -> Choice:
    """Ways that are equal in algebra."""
    return Choice(stage, "formula", deeds=deeds)


def meaning_choice(stage: str, **deeds: str) -> Choice:
    """Ways that compute different functions."""
    return Choice(stage, "semantics", deeds=deeds)


def rounding_choice(stage: str, subject: str) -> Choice:
    return Choice(stage, "precision", "rounding", subject=subject)


def order_choice(stage: str) -> Choice:
    return Choice(stage, "reduction_order", "order")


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

    @property
    def is_long(self) -> bool:
        """Whether it is a sum whose loops are read, and not its whole tree."""
        return isinstance(self.options, SumSite) and self.options.count > MOST_TERMS

    def would_read(self, value: Any) -> Any:
        """What a value from another program means here. An accumulator in the terms' own type is no other width."""
        if isinstance(value, Accumulator) and value.until == "sum" and isinstance(self.options, SumSite):
            return value.order if value.dtype == self.options.dtype else value
        return value

    def allows(self, choice: Choice, value: Any) -> bool:
        if isinstance(self.options, SumSite):
            if isinstance(value, Lanes) and value.fused == "all" and value != self.default:
                return self.options.count <= value.count * MOST_STEPS
            return not isinstance(value, Tree) or value.count == self.options.count
        return not choice.is_listed or value in self.options
