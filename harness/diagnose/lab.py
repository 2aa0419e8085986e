"""The two sides as black boxes that experiments can run again, and the count of what that costs."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from harness.compare import unequal
from harness.diagnose.changes import rows_in
from harness.diagnose.families import model_of
from harness.diagnose.model import Inconclusive
from harness.errors import error_text
from harness.ops import Call, Inputs, Outputs, TensorSpec
from harness.sides.base import Side
from harness.sides.paddle_meaning import paddle_meaning

_Result = TypeVar("_Result")
_Bill: TypeAlias = dict[Hashable, int]  # rows, by the result that spent them, so that none is charged twice


class OverBudget(Exception):
    """The next experiment would ask the candidate for more rows than the probe budget allows."""


class Trial(NamedTuple):
    call: Call
    inputs: Inputs
    actual: Outputs
    expected: Outputs

    @property
    def failing(self) -> list[str]:
        return differing(self.actual, self.expected)

    def differing_only_in(self, names: list[str]) -> "Trial":
        """As if the candidate had the reference's bits in every other output."""
        return self._replace(actual=self.expected | {name: self.actual[name] for name in names})


def differing(first: Outputs, second: Outputs) -> list[str]:
    return [name for name in second if unequal(first[name], second[name]).any()]


class _Account(NamedTuple):
    """The rows spent on the case, or on a shared result that is being computed for it."""

    key: Hashable
    bill: _Bill


@dataclass
class Lab:
    candidate: Side
    reference: Side
    device: str = "cpu"
    paddle_meaning: bool = False
    probe_budget: int | None = None  # rows that the candidate may be asked for, to diagnose one case
    values: str = "normal"  # the family of this case's ordinary draws
    notes: list[str] = field(default_factory=list)  # this case's experiments
    _remembered: dict[Hashable, tuple[Any, _Bill]] = field(default_factory=dict)
    _accounts: list[_Account] = field(default_factory=lambda: [_Account(None, {})])  # the case's first

    def start_case(self, values: str = "normal") -> None:
        self.values, self.notes, self._accounts = values, [], [_Account(None, {})]

    @property
    def rows_spent(self) -> int:
        return sum(self._accounts[0].bill.values())

    def affordable(self, rows: int, share: int) -> int:
        """At most `rows`, and at most one part in `share` of the budget."""
        return rows if self.probe_budget is None else min(rows, self.probe_budget // share)

    def _charge(self, items: _Bill) -> None:
        if self.probe_budget is not None and sum((self._accounts[0].bill | items).values()) > self.probe_budget:
            raise OverBudget
        for account in self._accounts:
            account.bill.update(items)

    def remember(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        """Computes once a result that depends only on its key and the family of values.

        Every case that uses it is charged its rows, so no diagnosis depends on which cases came before.
        """
        key = self.values, key
        if key not in self._remembered:
            case, own = self._accounts[0], _Account(key, {})
            before = case._replace(bill=dict(case.bill))
            self._accounts.append(own)
            try:
                self._remembered[key] = compute(), own.bill
            except OverBudget:  # undo the charge, as for a remembered result that the budget cannot cover
                self._accounts[0] = before
                raise
            finally:
                self._accounts.pop()
        result: _Result = self._remembered[key][0]
        self._charge(self._remembered[key][1])
        return result

    def meaning(self, call: Call) -> Any:
        return paddle_meaning(call, self.device == "cpu") if self.paddle_meaning else None

    def run(self, side: Side, call: Call, inputs: Inputs) -> Outputs:
        if side is self.candidate:
            spender, bill = self._accounts[-1]
            self._charge({spender: bill.get(spender, 0) + rows_in(call)})
        try:
            outputs = side.run(call, inputs)
        except (Inconclusive, OverBudget):  # from a side that runs through another lab
            raise
        except Exception as error:
            raise Inconclusive(error_text(error, 120)) from error
        for name in (*call.outputs, *call.gradients):
            if name not in outputs or TensorSpec.of(outputs[name]) != call.spec(name):
                raise Inconclusive(f"its {name} is missing, or has another shape or dtype")
        return outputs

    def probe(self, side: Side, call: Call, inputs: Inputs) -> Outputs:
        """For guessing a program, and never for a proof: a refused call may be pieced together from others."""
        try:
            return self.run(side, call, inputs)
        except Inconclusive:
            if model := model_of(call):
                with suppress(Inconclusive):
                    return model.by_other_calls(partial(self.run, side), inputs)
            raise

    def ask(self, call: Call, inputs: Inputs) -> Outputs:
        return self.run(self.candidate, call, inputs)

    def trial(self, call: Call, inputs: Inputs) -> Trial:
        return Trial(call, inputs, self.ask(call, inputs), self.run(self.reference, call, inputs))
