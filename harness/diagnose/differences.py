"""The choices in which two programs differ, as findings, with the main one first."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, product
from typing import Any

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, SumSite
from harness.arithmetic.describe import deed
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Accumulator, Compensated, Kept, Lanes, Order, Reversed
from harness.arithmetic.program import Program
from harness.arithmetic.trees import Nested, tree_of
from harness.diagnose.lab import Trial
from harness.diagnose.locate import where
from harness.diagnose.samples import Sample, is_gross
from harness.findings import Finding
from harness.ops.dtypes import widen
from harness.ops.exact import exact

_DRAWN_TERMS = 64


def _width(order: Order) -> str:
    """What its running sums hold, where that is not one number of the terms' type."""
    if isinstance(order, Accumulator):
        return order.dtype
    if isinstance(order, Reversed | Kept | Lanes):
        return _width(order.within if isinstance(order, Lanes) else order.order)
    return "two numbers" if isinstance(order, Compensated) else ""


def _is_incidental(choice: Choice, value: Any) -> bool:
    """Whether it comes of using PyTorch's operators, and so is less likely to be what the author decided."""
    return value in (*choice.incidental, FUNCTIONS["torch.exp"], FUNCTIONS["torch.log"]) or isinstance(value, TorchSum)


@lru_cache(maxsize=512)
def _nested(order: Order, count: int, inner: int) -> "Nested | None":
    tree = tree_of(order, count, inner)
    return tree.nested() if tree else None


def _trees(theirs: Order, ours: Order, count: int, inner: int) -> tuple[Any, Any] | None:
    if not 2 < count <= _DRAWN_TERMS:
        return None
    first, second = _nested(theirs, count, inner), _nested(ours, count, inner)
    return (first, second) if first and second and first != second else None


class _Switch:
    """One of the candidate's choices put into the reference's program, and what that alone does to its outputs."""

    def __init__(self, trial: Trial, base: Assignment, choice: Choice, value: Any, samples: Sequence[Sample]) -> None:
        self.trial, self.choice, self.value = trial, choice, value
        case, self.model = samples[0], samples[0].model
        names, forward = list(case.outputs), [name for name in case.outputs if name in trial.call.outputs]
        self.program = self.model.program({**base, choice: value}, names)
        self.reference = self.model.program(base, names).decisions[choice]
        self.is_forward = choice in self.model.program(base, forward).decisions
        self.on_case = case.misfits(self.program)
        misfits = chain([self.on_case], (sample.misfits(self.program) for sample in samples[1:]))
        self.misfits = next((each for each in misfits if any(each.get(name) for name in trial.failing)), self.on_case)
        self.touched = tuple(name for name in names if self.misfits.get(name) and name in trial.failing)
        replayed = case.replay(self.program)
        pairs = {name: (replayed[name][0], case.outputs[name][0]) for name in self.touched}
        self.gross = {name: pair for name, pair in pairs.items() if is_gross(*pair, self.model.dtypes[name])}

    def _spoiled(self) -> str:
        """A sentence on the NaN or infinity that the switch causes. It counts only those that the case has too."""
        for name, (switched, own) in self.gross.items():
            finite, actual = np.isfinite(own), self.model.view(name, self.trial.actual[name])
            spoiled = (np.isfinite(switched) != finite) & (np.isfinite(actual) != finite)
            if spoiled.any():
                who = "candidate" if finite[spoiled][0] else "reference"
                count = int((spoiled & (finite == (who == "candidate"))).sum())
                return f"The {who}'s {name} is then not finite in {count:,} of its elements, where the other side's is."
        return ""

    def _is_unfaithful(self) -> bool:
        """Whether the side with a formula that can be wrong is wrong here. The other's long sum may be what is off."""
        call, model = self.trial.call, self.model
        pairs = (self.value, self.trial.actual), (self.reference.value, self.trial.expected)
        if not (sides := [outputs for value, outputs in pairs if value in self.choice.unfaithful]):
            return False
        truth = exact(call, self.trial.inputs, work=np.float64).values
        return any(
            is_gross(widen(outputs[name]), truth[name], model.dtypes[name], model.classes)
            for outputs, name in product(sides, self.gross)
        )

    def _cause_and_detail(self) -> tuple[str, str]:
        choice, values = self.choice, (self.value, self.reference.value)
        if self.gross and (choice.cause == "semantics" or self._is_unfaithful()):
            return "semantics", where(self.model, self.trial.inputs, self.gross)
        if spoiled := self._spoiled():
            return "non_finite", spoiled
        if choice.kind == "order" and _width(values[0]) != _width(values[1]):
            return "precision", ""
        return choice.cause, ""

    def finding(self) -> Finding:
        (cause, detail), site, trees = self._cause_and_detail(), self.reference.options, None
        if isinstance(site, SumSite):
            by_rows = any(step.axes and step.details == (self.value,) for step in self.program.steps)
            trees = _trees(self.value, self.reference.value, site.count, self.model.inner if by_rows else 1)
        deeds = deed(self.choice, self.value), deed(self.choice, self.reference.value)
        return Finding(cause, self.choice.stage, *deeds, self.touched, detail=detail, trees=trees)

    def rank(self, finding: Finding) -> tuple[float, ...]:
        """Sorts by: another function, then a deliberate choice, then the forward pass, then the larger effect."""
        is_rounding = finding.cause not in ("semantics", "non_finite")
        effects = sum(self.on_case.values()), sum(self.misfits.values())
        return is_rounding, _is_incidental(self.choice, self.value), not self.is_forward, -effects[0], -effects[1]


def described(trial: Trial, base: Assignment, switches: Assignment, samples: Sequence[Sample]) -> dict[Choice, Finding]:
    """`base` is the reference's program, and `samples` are its outputs, on the case first."""
    ranks = []
    for choice, value in switches.items():
        switch = _Switch(trial, base, choice, value, samples)
        finding = switch.finding()
        ranks.append((switch.rank(finding), choice, finding))
    return {choice: finding for _, choice, finding in sorted(ranks, key=lambda ranked: ranked[0])}


def shared_deed(choice: Choice, program: Program, fits: Callable[[Assignment], bool]) -> str:
    """What is true of a side under every value of a listed choice that `fits` the evidence as well as its own."""
    own, default, options = program.decisions[choice]
    alike = [value for value in options if value == own or fits({choice: value})]
    if shared := next((words for values, words in choice.shared.items() if set(values) <= set(alike)), None):
        return shared
    return ", or ".join(dict.fromkeys(deed(choice, value) for value in ([own] if own == default else alike)))
