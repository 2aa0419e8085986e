"""Writing a program as ordinary Python. Each operator on a Value records a step, and computes nothing."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeAlias, TypeVar

from harness.arithmetic.functions import RECIPES, WithLeftovers
from harness.arithmetic.orders import Order
from harness.arithmetic.program import Assignment, Choice, Decision, Program, Step, SumSite
from harness.arithmetic.rescaling import OfLogs, Online
from harness.arithmetic.rounding import DIGITS, NARROWER, working_type

Operand: TypeAlias = "Value | float"
_Stage = TypeVar("_Stage", bound=Any)


def _operator(op: str, swapped: bool = False) -> Callable[["Value", Operand], "Value"]:
    def record(self: "Value", other: Operand) -> "Value":
        return self.writer.arithmetic(op, *((other, self) if swapped else (self, other)))

    return record


class Value:
    """The result of a step: (draws, samples, classes), where either of the last two may be 1."""

    __slots__ = ("dtype", "step", "writer")

    def __init__(self, writer: "Writer", step: int, dtype: str) -> None:
        self.writer, self.step, self.dtype = writer, step, dtype

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("add", "sub", "mul", "div"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(op, True) for op in ("add", "sub", "mul", "div"))

    def __neg__(self) -> "Value":
        return self.writer.exact("neg", self)

    def named(self, name: str) -> "Value":
        self.writer.program.names.setdefault(self.step, name)
        return self

    def to(self, dtype: str | None) -> "Value":
        """Rounded to `dtype`, and computed on in the same type as before."""
        if dtype is None or DIGITS[dtype] >= DIGITS[self.dtype]:
            return self
        return self.writer.exact("round", self, detail=dtype)

    def cast(self, dtype: str) -> "Value":
        """Rounded to `dtype`, and computed on in its working type."""
        work, value = working_type(dtype), self
        if work != self.dtype:
            value = self.writer.step("cast", (self,), work, work)
        return value.to(dtype)


class line(Generic[_Stage]):
    """A cached property for a value: it is written when first needed, under its own stage's `every_step`."""

    def __init__(self, formula: Callable[[_Stage], Value]) -> None:
        self.formula = formula

    def __get__(self, stage: _Stage, _: type) -> Value:
        w = stage.w
        before, w.every_step = w.every_step, stage.every_step
        value = vars(stage)[self.formula.__name__] = self.formula(stage)
        w.every_step = before
        return value


class Writer:
    """Settles each choice as `assignment` says, or else by the default, which is PyTorch's way."""

    def __init__(self, assignment: Assignment) -> None:
        self.assignment, self.program = assignment, Program([], {}, {}, {})
        self.every_step: str | None = None  # the dtype that each result is rounded to
        self._known: dict[Step, int] = {}

    def step(self, op: str, operands: Iterable[Operand], detail: Hashable, dtype: str) -> Value:
        sources = [v.step if isinstance(v, Value) else self.constant(v, dtype).step for v in operands]
        step, steps = (op, tuple(sources), detail), self.program.steps
        number = self._known.setdefault(step, len(steps))
        if number == len(steps):
            steps.append(step)
        return Value(self, number, dtype)

    def constant(self, number: float, dtype: str) -> Value:
        return self.step("constant", (), (number, dtype), dtype)

    def input(self, name: str, dtype: str = "float32") -> Value:
        return self.step("input", (), name, working_type(dtype))

    def exact(self, op: str, *operands: Operand, detail: Hashable = None) -> Value:
        """A step that `every_step` does not round."""
        dtype = "float32"
        for value in operands:
            if isinstance(value, Value) and value.dtype == "float64":
                dtype = "float64"
        return self.step(op, operands, detail, dtype)

    def arithmetic(self, op: str, *operands: Operand, detail: Hashable = None) -> Value:
        return self.exact(op, *operands, detail=detail).to(self.every_step)

    def fma(self, a: Operand, b: Operand, c: Operand) -> Value:
        return self.arithmetic("fma", a, b, c)

    def where(self, condition: Value, a: Operand, b: Operand) -> Value:
        return self.exact("where", condition, a, b)

    def _settle(self, choice: Choice, default: Any, options: tuple[Any, ...] | SumSite) -> Any:
        if (decision := self.program.decisions.get(choice)) is None:
            decision = Decision(self.assignment.get(choice, default), default, options)
            if decision.value is not default and not decision.allows(choice, decision.value):
                decision = decision._replace(value=default)
            self.program.decisions[choice] = decision
        return decision.value

    def choose(self, choice: Choice, default: Any = None, among: Iterable[Any] | None = None) -> Any:
        """One of a listed choice's values. The first is the default, unless another is given."""
        options = choice.values if among is None else tuple(among)
        return self._settle(choice, options[0] if default is None else default, options)

    def narrowing(self, choice: Choice, dtype: str, default: str | None = None) -> str | None:
        """A type narrower than `dtype` to round to, or None."""
        chosen: str | None = self._settle(choice, default, (None, *NARROWER[dtype]))
        return chosen

    def rounding(self, choice: Choice, value: Value, default: str | None = None) -> Value:
        """A point at which a kernel may store an intermediate."""
        return value if self.every_step else value.to(self.narrowing(choice, value.dtype, default))

    @contextmanager
    def rounding_every_step(self, dtype: str | None) -> Iterator[None]:
        before, self.every_step = self.every_step, dtype
        try:
            yield
        finally:
            self.every_step = before

    def recipe(self, choice: Choice, default: Any) -> Any:
        recipes: list[Any] = RECIPES[choice.kind]
        if isinstance(default, WithLeftovers):  # a wider instruction set doubles the block
            recipes = [default, WithLeftovers(default.body, default.rest, 2 * default.block, default.along), *recipes]
        return self._settle(choice, default, tuple(recipes))

    def function(self, choice: Choice, x: Value, default: Any) -> Value:
        return self.arithmetic(choice.kind, x, detail=self.recipe(choice, default))

    def order(self, choice: Choice, default: Order, site: SumSite) -> Order:
        order: Order = self._settle(choice, default, site)
        return order.order if isinstance(order, Online | OfLogs) and site.terms != "exponentials" else order

    def sum(self, choice: Choice, terms: Value, count: int, default: Order, factors: Value | None = None) -> Value:
        """Over the classes, of terms or of terms * factors."""
        if factors is None or self.every_step:
            terms = terms if factors is None else terms * factors
            return self.arithmetic("sum", terms, detail=self.order(choice, default, SumSite(count, terms.dtype)))
        order = self.order(choice, default, SumSite(count, terms.dtype, "products"))
        return self.arithmetic("dot", terms, factors, detail=order)

    def total(self, choice: Choice, terms: Value, count: int, default: Order, kept: Value | None = None) -> Value:
        """Over the samples, and over the classes too if the terms have them, in the order of memory."""
        order = self.order(choice, default, SumSite(count, terms.dtype, skips=kept is not None))
        return self.arithmetic("total", *((terms,) if kept is None else (terms, kept)), detail=order)
