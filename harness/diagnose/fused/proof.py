"""Each side's orders in linear, put to the verifier.

A guess is first tried on a corner of one result, on inputs whose sums are nothing but their rounding errors. That is
quick at any size, and shows an order even through a half result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.arithmetic.choices import Assignment, Choice
from harness.arithmetic.describe import deed
from harness.arithmetic.orders import Order
from harness.arithmetic.products import SplitK, TorchProduct, multiply
from harness.arithmetic.rounding import HALVES, are_equal, rounded
from harness.arithmetic.storing import pack
from harness.arithmetic.tensor_cores import TensorCores
from harness.diagnose.changes import key_of
from harness.diagnose.families.products.linear import BEFORE_BIAS, BIAS, BIAS_SUM, PRODUCTS, LinearModel
from harness.diagnose.lab import Lab, Trial
from harness.diagnose.samples import Sample, interpreter_for, observe
from harness.diagnose.verify import Claim, Contest, prove
from harness.findings import Diagnosis, Finding
from harness.ops.dtypes import widen
from harness.ops.seeded import generate
from harness.sides.base import Side

MOST_TERMS = 1 << 24  # in one product. A larger one is not replayed whole, so nothing about it is proven
_CORNER = (8, 16)
_FITTING, _FRESH = 0, 100  # seeds
_MOST_DRAWS = 32


def _innermost(order: Order) -> Order:
    return order.within if isinstance(order, SplitK) else order


def _terms(model: LinearModel) -> int:
    return model.call.input.size * model.sizes["out_features"]


def _fitting_orders(lab: Lab, side: Side, model: LinearModel, name: str) -> list[Order]:
    """The first two orders that give a corner's bits, or PyTorch's own where that gives the whole result's."""
    draw = model.cancelling(name, _FITTING)
    a, b = model.matrices(name, draw)
    result = lab.run(side, model.call, draw)[name].reshape(len(a), -1)
    rows, columns = _CORNER

    def fits(order: Order) -> bool:
        is_whole = isinstance(_innermost(order), TorchProduct)
        if is_whole and (lab.device != "cpu" or _terms(model) > MOST_TERMS):
            return False
        left, right, wanted = (a, b, result) if is_whole else (a[:rows], b[:, :columns], result[:rows, :columns])
        return are_equal(rounded(multiply(order, widen(left), widen(right)), model.call.dtype), widen(wanted))

    orders = list(model.orders(name))
    own = [order for order in orders if isinstance(order, TorchProduct) and fits(order)]
    # The splits are many and slow, and would add little where PyTorch's own product is known to fit.
    others = (order for order in orders if not isinstance(order, (TorchProduct, SplitK) if own else TorchProduct))
    found = filter(fits, others)
    return [*(order for order in (next(found, None), next(found, None)) if order), *own]


def fitting_orders(lab: Lab, side: Side, model: LinearModel, name: str) -> list[Order]:
    key = "orders", side is lab.candidate, name, key_of(model.call)
    return lab.remember(key, partial(_fitting_orders, lab, side, model, name))


def _guesses(lab: Lab, side: Side, model: LinearModel, name: str) -> Iterator[Assignment]:
    if name == "bias_grad":
        yield from ({BIAS_SUM: order} for order in model.bias_orders())
        return
    ways: list[dict[Choice, Any]] = [{}]
    if name == "out" and "bias" in model.call.tensors:
        stored = [None, model.call.dtype] if model.call.dtype in HALVES else [None]
        ways = [{BIAS: "inside"}, *({BIAS: "after", BEFORE_BIAS: dtype} for dtype in stored)]
    yield from (
        {PRODUCTS[name].choice: order} | way for order in fitting_orders(lab, side, model, name) for way in ways
    )


def _draws(model: LinearModel, names: Sequence[str], seed: int) -> list[Any]:
    products = dict.fromkeys("weight_grad" if name == "bias_grad" else name for name in names)
    return [generate(model.call, "normal", seed), *(model.cancelling(name, seed) for name in products)]


def _recovered(lab: Lab, side: Side, on_case: Sample) -> Assignment | None:
    model, assignment = on_case.model, dict[Choice, Any]()
    assert isinstance(model, LinearModel)
    for name in on_case.outputs:
        samples = on_case.only([name]), observe(lab, side, model, _draws(model, [name], _FITTING)).only([name])
        guesses = _guesses(lab, side, model, name)
        found = next((g for g in guesses if all(s.is_given_by(model.program(g, [name])) for s in samples)), None)
        if found is None:
            lab.notes.append(
                f"No listed order gives the {'candidate' if side is lab.candidate else 'reference'}'s {name}."
            )
            return None
        assignment |= found
    return assignment


def _cause(*orders: Any) -> str:
    """tf32 is a narrower type as well as an order."""
    narrowed = {
        inner.operands if isinstance(inner, TensorCores) and inner.is_tf32 else "" for inner in map(_innermost, orders)
    }
    return "precision" if len(narrowed) > 1 else "reduction_order"


@dataclass
class _MoreDraws:
    """The verifier's inquiry. A small result needs several draws to decide anything often enough."""

    lab: Lab
    model: LinearModel
    claims: list[Claim]
    seed: int = _FRESH

    def draw(self, times: int = 1) -> None:
        names, seeds = list(self.claims[0].case.outputs), range(self.seed, self.seed + times)
        draws, self.seed = [draw for seed in seeds for draw in _draws(self.model, names, seed)], seeds.stop
        for side, claim in zip((self.lab.candidate, self.lab.reference), self.claims, strict=True):
            claim.fresh.append(observe(self.lab, side, self.model, draws).only(names))

    def sharpen(self, contests: Sequence[Contest]) -> bool:
        times = min(_MOST_DRAWS, MOST_TERMS // 16 // _terms(self.model))
        if times:
            self.draw(times)
        return bool(times)

    def is_won_elsewhere(self, contest: Contest) -> bool:
        return False


def proven(lab: Lab, model: LinearModel, trial: Trial) -> Diagnosis | None:
    names, sides = trial.failing, (lab.candidate, lab.reference)
    if _terms(model) > MOST_TERMS:
        return None
    interpreter, recovered = interpreter_for(model, [trial.inputs]), []
    for side, outputs in zip(sides, (trial.actual, trial.expected), strict=True):
        on_case = Sample.of(model, interpreter, [outputs]).only(names)
        if (assignment := _recovered(lab, side, on_case)) is None:
            return None
        recovered.append((assignment, on_case))
    claims = [Claim(assignment, on_case, [], lambda: ()) for assignment, on_case in recovered]
    inquiry = _MoreDraws(lab, model, claims)
    inquiry.draw()
    proof = prove(trial, claims[0], claims[1], inquiry)
    lab.notes.append(f"On the case and on fresh inputs the programs {'give' if proof else 'miss'} both sides' bits.")
    if not (proof and proof.is_complete):
        return None
    findings = tuple(
        f._replace(cause=_cause(*(each[choice] for each in proof.assignments))) if f.cause == "reduction_order" else f
        for choice, f in proof.findings.items()
    )
    return Diagnosis(findings, programs=pack([model.program(each, names) for each in proof.assignments]))


def sampled(lab: Lab, model: LinearModel, name: str) -> Finding | None:
    """For a product that is too large to replay: the orders that give a corner of it."""
    if name not in PRODUCTS or _terms(model) <= MOST_TERMS:
        return None
    theirs, ours = (fitting_orders(lab, side, model, name) for side in (lab.candidate, lab.reference))
    if not (theirs or ours) or set(theirs) & set(ours):
        return None
    choice = PRODUCTS[name].choice
    deeds = [deed(choice, orders[0]) if len(orders) == 1 else "" for orders in (theirs, ours)]
    experiment = "that order gives a corner of one side's result and not of the other's, on sums that cancel"
    cause = _cause(*(next(iter(orders), None) for orders in (theirs, ours)))
    return Finding(cause, choice.stage, deeds[0], deeds[1], (name,), experiment=experiment) if any(deeds) else None
