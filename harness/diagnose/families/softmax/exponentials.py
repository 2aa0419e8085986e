"""The stage that softmax, the losses and logsumexp share: along an axis, max, exp(x - max), its sum and the log."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from harness.arithmetic.choices import Choice, SumSite
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.orders import Accumulator, Order
from harness.arithmetic.program import Op
from harness.arithmetic.rescaling import Online
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.softmax import choices as c


class Defaults(NamedTuple):
    """What PyTorch's kernel does."""

    exp: Any
    log: Any
    order: Order
    every_step: str | None = None  # a half type that it rounds every step to
    sums: str | None = None  # or only the sum and its log


class SumOfExponentials:
    """`own` gives the choice that stands for one of the softmax's here."""

    takes_log = True  # of the sum, for its result

    def __init__(self, w: Writer, x: Value, axis: str, defaults: Defaults, own: Callable[[Choice], Choice]) -> None:
        self.w, self.x, self.axis, self.defaults, self.own = w, x, axis, defaults, own
        self.every_step = w.narrowing(own(c.EVERY_STEP), x.dtype, defaults.every_step)
        self.row, self.count = x, w.sizes[axis]  # a subclass may pad them

    def flushed(self, value: Value, choice: Choice = c.SUBNORMALS) -> Value:
        return self.w.exact(Op.FLUSH, value) if self.w.choose(choice) == "flushed" else value

    def _largest(self) -> Value:
        return self.w.along(self.axis, Op.MAX, self.row)

    @line
    def maximum(self) -> Value:
        how = self.w.choose(self.own(c.MAXIMUM))
        if how == "none":
            return self.w.constant(0.0, self.x.dtype)
        return (self._largest() if how == "row" else self.w.larger(self._largest(), 0.0)).named("m")

    def _difference(self) -> Value:
        return self.row - self.maximum

    @line
    def row_shifted(self) -> Value:
        return self.w.rounding(self.own(c.SHIFTED), self._difference()).named("z")

    @property
    def exp(self) -> Any:
        return self.w.which_function(self.own(c.EXP), self.defaults.exp)

    @line
    def row_exponentials(self) -> Value:
        e = self.w.function(self.own(c.EXP), self.row_shifted, self.axis, self.defaults.exp)
        return self.w.rounding(self.own(c.EXPONENTIALS), self.flushed(e)).named("e")

    @cached_property
    def order(self) -> Order:
        site = SumSite(self.count, self.x.dtype, "exponentials")
        return self.w.order(self.own(c.CLASS_SUM), self.defaults.order, site)

    def sum_of(self, terms: Value) -> Value:
        if isinstance(order := self.order, Online) and terms is self.row_exponentials:
            total = self.w.along(
                self.axis, Op.ONLINE, self.row.cast("float64") if order.wide else self.row, order, self.exp
            )
            return (total.cast(terms.dtype) if order.wide == "sum" else total).to(self.w.every_step)
        if isinstance(order, Accumulator) and order.until == "log":
            terms = terms.cast(order.dtype)
        return self.w.reduce((self.axis,), order, terms).to(self.w.every_step)

    @line
    def sum(self) -> Value:
        return self.w.rounding(self.own(c.SUM), self.sum_of(self.row_exponentials), self.defaults.sums).named("s")

    def log(self, value: Value) -> Value:
        return self.w.function(self.own(c.LOG), value, self.axis, self.defaults.log).cast(self.x.dtype)

    def _log_of_the_sum(self) -> Value:
        w = self.w
        how = (
            w.choose(self.own(c.LARGEST_TERM)) if self.takes_log and w.choose(self.own(c.MAXIMUM)) == "row" else "added"
        )
        if how == "added":
            return self.log(self.sum)
        is_top = w.along(self.axis, Op.IS_ARGMAX, self.row) if how == "apart" else w.equal(self.row, self.maximum)
        others = self.sum_of(w.where(is_top, 0.0, self.row_exponentials)).named("others")
        ties = None if how == "apart" else w.along(self.axis, Op.COUNT, is_top).cast(others.dtype).named("ties")
        log = w.function(c.LOG1P, others / ties if ties else others, self.axis, FUNCTIONS["torch.log1p"]).cast(
            self.x.dtype
        )
        return log + self.log(ties) if ties else log

    @line
    def log_sum(self) -> Value:
        return self.w.rounding(self.own(c.LOG_SUM), self._log_of_the_sum(), self.defaults.sums).named("log_s")
