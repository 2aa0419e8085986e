"""The choices in which two programs differ, as findings, with the main one first."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from harness.arithmetic.describe import deed
from harness.arithmetic.functions import TORCH_EXP, TORCH_LOG
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Accumulator, Compensated, Kept, Lanes, Order, Reversed
from harness.arithmetic.program import Assignment, Choice, SumSite
from harness.arithmetic.trees import Nested, tree_of
from harness.diagnose.lab import Trial
from harness.diagnose.locate import where
from harness.diagnose.samples import Sample, is_gross
from harness.findings import Finding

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
    return value in (*choice.incidental, TORCH_EXP, TORCH_LOG) or isinstance(value, TorchSum)


@lru_cache(maxsize=512)
def _nested(order: Order, count: int, inner: int) -> "Nested | None":
    tree = tree_of(order, count, inner)
    return tree.nested() if tree else None


def _trees(theirs: Order, ours: Order, count: int, inner: int) -> tuple[Any, Any] | None:
    if not 2 < count <= _DRAWN_TERMS:
        return None
    first, second = _nested(theirs, count, inner), _nested(ours, count, inner)
    return (first, second) if first and second and first != second else None


def _finding(trial: Trial, base: Assignment, choice: Choice, value: Any, samples: Sequence[Sample]) -> tuple[Any, ...]:
    """With the key that it sorts by. The effect is that of this switch alone on the reference's program."""
    case, model = samples[0], samples[0].model
    program = model.program({**base, choice: value}, list(case.outputs))
    decision, on_case = model.program(base, list(case.outputs)).decisions[choice], case.misfits(program)
    misfits = on_case if any(on_case.values()) else samples[-1].misfits(program)
    cause, detail, trees, replayed = choice.cause, "", None, case.replay(program)
    touched = [name for name in case.outputs if misfits.get(name)]
    if isinstance(decision.options, SumSite):
        cause = "precision" if _width(value) != _width(decision.value) else cause
        by_rows = any(op != "total" and order == value for op, _, order in program.steps)
        trees = _trees(value, decision.value, decision.options.count, model.inner if by_rows else 1)
    gross = [name for name in touched if is_gross(replayed[name], case.outputs[name], model.call.spec(name).dtype)]
    if gross and (value in choice.unfaithful or decision.value in choice.unfaithful):
        cause = "semantics"
    # Another difference may guard against this one's NaN, so it counts only where the candidate shows it too.
    finite = {name: np.isfinite(case.outputs[name]) for name in gross}
    spoiled = {
        name: (np.isfinite(replayed[name]) != own) & (np.isfinite(model.view(name, trial.actual[name])) != own)
        for name, own in finite.items()
    }
    if cause == "semantics" and gross:
        detail = where(model, trial.inputs, {name: (replayed[name][0], case.outputs[name][0]) for name in gross})
    elif any(places.any() for places in spoiled.values()):
        cause, name = "non_finite", next(name for name in gross if spoiled[name].any())
        who = "candidate" if finite[name][spoiled[name]][0] else "reference"
        count = int((spoiled[name] & (finite[name] == (who == "candidate"))).sum())
        detail = f"The {who}'s {name} is then not finite in {count:,} of its elements, where the other side's is."
    forward = choice in model.program(base, [name for name in case.outputs if name in model.call.outputs]).decisions
    deeds = deed(choice, value), deed(choice, decision.value)
    finding = Finding(cause, choice.stage, *deeds, tuple(touched), detail=detail, trees=trees)
    standing = cause not in ("semantics", "non_finite"), _is_incidental(choice, value), not forward
    return *standing, -sum(on_case.values()), -sum(misfits.values()), finding


def described(trial: Trial, base: Assignment, switches: Assignment, samples: Sequence[Sample]) -> list[Finding]:
    """`base` is the reference's program, and `samples` are its outputs, on the case first."""
    ranked = [_finding(trial, base, choice, value, samples) for choice, value in switches.items()]
    return [entry[-1] for entry in sorted(ranked, key=lambda entry: entry[:-1])]
