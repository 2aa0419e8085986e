"""Writing a program as ordinary Python. Each operator on a Value records a step, and computes nothing."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, Generic, TypeAlias, TypeVar

from harness.arithmetic.choices import Assignment, Choice, Decision, SumSite
from harness.arithmetic.functions import WithLeftovers, known_functions
from harness.arithmetic.orders import Order
from harness.arithmetic.program import Axes, Op, Program, Step
from harness.arithmetic.rescaling import OfLogs, Online
from harness.arithmetic.rounding import DIGITS, NARROWER, working_type

Operand: TypeAlias = "Value | float"
_Stage = TypeVar("_Stage", bound=Any)
_step = lru_cache(maxsize=1 << 14)(Step)  # a search's programs share most steps, so each is made once
_TESTS = {Op.EQUAL, Op.IS_ARGMAX, Op.LEFTOVER}
_KEEP_THEIR_AXIS = {Op.FUNCTION, Op.IS_ARGMAX, Op.PAD, Op.FIRST, Op.WELFORD}


def _operator(op: Op, swapped: bool = False) -> Callable[["Value", Operand], "Value"]:
    def record(self: "Value", other: Operand) -> "Value":
        return self.writer.arithmetic(op, *((other, self) if swapped else (self, other)))

    return record


class Value:
    """The result of a step."""

    __slots__ = ("axes", "dtype", "step", "writer")

    def __init__(self, writer: "Writer", step: int, dtype: str, axes: Axes) -> None:
        self.writer, self.step, self.dtype, self.axes = writer, step, dtype, axes

    __add__, __sub__, __mul__, __truediv__ = map(_operator, (Op.ADD, Op.SUB, Op.MUL, Op.DIV))
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(op, True) for op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV))

    def __neg__(self) -> "Value":
        return self.writer.exact(Op.NEG, self)

    def __abs__(self) -> "Value":
        return self.writer.exact(Op.ABS, self)

    def named(self, name: str) -> "Value":
        self.writer.program.names.setdefault(self.step, name)
        return self

    def to(self, dtype: str | None) -> "Value":
        """Rounded to `dtype`, and computed on in the same type as before."""
        if dtype is None or DIGITS[dtype] >= DIGITS[self.dtype]:
            return self
        return self.writer.record(_step(Op.ROUND, (self.step,), self.dtype, self.axes, (), (dtype,)))

    def cast(self, dtype: str) -> "Value":
        """Rounded to `dtype`, and computed on in its working type."""
        work, value = working_type(dtype), self
        if work != self.dtype:
            value = self.writer.record(_step(Op.CAST, (self.step,), work, self.axes, (), (work,)))
        return value.to(dtype)


class line(Generic[_Stage]):
    """Like cached_property, for a value. Its steps are rounded as its own stage's `every_step` says, whoever asks."""

    def __init__(self, formula: Callable[[_Stage], Value]) -> None:
        self.formula = formula

    def __get__(self, stage: _Stage, _: type) -> Value:
        w = stage.w
        before, w.every_step = w.every_step, stage.every_step
        value = vars(stage)[self.formula.__name__] = self.formula(stage)
        w.every_step = before
        return value


@cache
def _in_order(every: Axes, wanted: Axes, without: Axes = ()) -> Axes:
    return tuple(axis for axis in every if axis in wanted and axis not in without)


class Writer:
    """Settles each choice as `assignment` says, or else by the default, which is PyTorch's way."""

    def __init__(self, assignment: Assignment, sizes: Mapping[str, int]) -> None:
        self.assignment, self.sizes, self.program = assignment, sizes, Program(tuple(sizes), [], {}, {}, {})
        self.every_step: str | None = None  # the dtype that each result is rounded to
        self.flushes = False  # whether inputs and results that are subnormal become 0
        self._known: dict[Step, int] = {}

    def record(self, step: Step) -> Value:
        steps = self.program.steps
        number = self._known.setdefault(step, len(steps))
        if number == len(steps):
            steps.append(step)
        return Value(self, number, step.dtype, step.axes)

    def constant(self, number: float, dtype: str) -> Value:
        return self.record(Step(Op.CONSTANT, (), dtype, (), (), (number,)))

    def input(self, name: str, dtype: str, axes: Axes) -> Value:
        step = _step(Op.INPUT, (), working_type(dtype), _in_order(self.program.axes, axes), (), (name,))
        return self._flushed(self.record(step))

    def _flushed(self, value: Value) -> Value:
        return self.exact(Op.FLUSH, value) if self.flushes else value

    def exact(self, op: Op, *operands: Operand, along: Axes = (), details: tuple[Any, ...] = ()) -> Value:
        """A step that `every_step` does not round."""
        dtype = "float32"
        axes: Axes = ()
        for value in operands:
            if isinstance(value, Value):
                axes += value.axes
                dtype = "float64" if value.dtype == "float64" else dtype
        sources = tuple([v.step if isinstance(v, Value) else self.constant(v, dtype).step for v in operands])
        axes = _in_order(self.program.axes, axes, () if op in _KEEP_THEIR_AXIS else along)
        return self.record(_step(op, sources, "bool" if op in _TESTS else dtype, axes, along, details))

    def arithmetic(self, op: Op, *operands: Operand) -> Value:
        return self._flushed(self.exact(op, *operands)).to(self.every_step)

    def along(self, axis: str, op: Op, x: Value, *details: Any) -> Value:
        """Not rounded by `every_step`."""
        return self.exact(op, x, along=(axis,), details=details)

    def reduce(self, axes: Axes, order: Order, *operands: Value | None) -> Value:
        """Op.REDUCE, of those operands that are given. Not rounded by `every_step`."""
        return self._flushed(self.exact(Op.REDUCE, *filter(None, operands), along=axes, details=(order,)))

    def fma(self, a: Operand, b: Operand, c: Operand) -> Value:
        return self.arithmetic(Op.FMA, a, b, c)

    def where(self, condition: Value, a: Operand, b: Operand) -> Value:
        return self.exact(Op.WHERE, condition, a, b)

    def equal(self, a: Value, b: Operand) -> Value:
        return self.exact(Op.EQUAL, a, b)

    def larger(self, a: Value, b: Operand) -> Value:
        return self.exact(Op.LARGER, a, b)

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

    def which_function(self, choice: Choice, default: Any) -> Any:
        options: tuple[Any, ...] = known_functions(choice.kind)
        if isinstance(default, WithLeftovers):  # a wider instruction set doubles the block
            options = (default, WithLeftovers(default.body, default.rest, 2 * default.block, default.along), *options)
        return self._settle(choice, default, options)

    def function(self, choice: Choice, x: Value, axis: str, default: Any) -> Value:
        return self.along(axis, Op.FUNCTION, x, self.which_function(choice, default)).to(self.every_step)

    def order(self, choice: Choice, default: Order, site: SumSite) -> Order:
        decision = Decision(self._settle(choice, default, site), default, site)
        order: Order = decision.would_read(decision.value)
        if order is not decision.value:
            self.program.decisions[choice] = decision._replace(value=order)
        return order.order if isinstance(order, Online | OfLogs) and site.terms != "exponentials" else order

    def sum(self, choice: Choice, terms: Value, axis: str, default: Order, factors: Value | None = None) -> Value:
        """Of terms, or of terms * factors, in the order that `choice` has."""
        if factors and self.every_step:
            terms, factors = terms * factors, None
        order = self.order(choice, default, SumSite(self.sizes[axis], terms.dtype, "products" if factors else "plain"))
        return self.reduce((axis,), order, terms, factors).to(self.every_step)
