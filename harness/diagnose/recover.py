"""Recovering one side's program for one call, starting from its programs for simpler calls."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from harness.arithmetic.orders import Accumulator
from harness.arithmetic.program import Assignment, Choice
from harness.backends.base import Backend
from harness.diagnose.lab import Inconclusive, Lab, key_of, rows_in
from harness.diagnose.model import LARGE, AnyModel, Probe
from harness.diagnose.reading import readings
from harness.diagnose.samples import Sample, draw_count, interpreter_for, is_wide, ordinary_draws, totals_in
from harness.diagnose.search import COMMON, QUICK, SHORT, THOROUGH, Search
from harness.errors import InvalidCall
from harness.ops import Call, Inputs
from harness.ops.dtypes import HALVES

_TURNS = 4
FITTING = 0  # the series of draws that programs are fitted to


class Recovered(NamedTuple):
    assignment: Assignment
    settled: frozenset[Choice] = frozenset()  # the choices behind the outputs that it gives
    failed: frozenset[str] = frozenset()  # those that a full search, here or on a simpler call, did not fit
    by_rows: frozenset[Choice] = frozenset()  # those of `settled` that more than a total showed
    replayed: frozenset[str] = frozenset()  # the outputs whose bits it gave on the draws that it was fitted to


def observe(lab: Lab, side: Backend, model: AnyModel, draws: Sequence[Inputs]) -> Sample:
    return Sample.of(model, interpreter_for(model, draws), [lab.run(side, model.call, draw) for draw in draws])


def fitting_sample(lab: Lab, side: Backend, model: AnyModel, times: int = 1) -> Sample:
    draws = ordinary_draws(model, times * draw_count(lab, model, model.outputs), FITTING)
    return observe(lab, side, model, draws + model.telling_draws(np.random.default_rng(0)))


def _more(lab: Lab, model: AnyModel) -> int:
    """A total agrees under two orders more often than not, so choosing among hundreds takes many draws."""
    return (
        4
        if totals_in(model) and lab.probe_budget is None and model.call.input.size <= LARGE and not is_wide(model)
        else 1
    )


def probes_of(lab: Lab, model: AnyModel) -> Iterator[Probe]:
    count = draw_count(lab, model, model.outputs)
    few_rows = count * model.samples < 48 and model.classes <= 1 << 13 and lab.probe_budget is None
    return model.probes(np.random.default_rng(0), count * max(_more(lab, model), 3 if few_rows else 1))


def simpler_calls(lab: Lab, model: AnyModel) -> list[Call]:
    """Without those that have more rows than this call, and too many for the budget."""
    with suppress(InvalidCall):
        return [c for c in model.simpler() if rows_in(c) <= max(model.samples, lab.affordable(rows_in(c), 32))]
    return []


def _inherited(lab: Lab, side: Backend, model: AnyModel) -> Recovered:
    assignment: dict[Choice, Any] = {}
    settled: set[Choice] = set()
    failed: set[str] = set()
    by_rows: set[Choice] = set()
    for call in simpler_calls(lab, model):
        parent = recover(lab, side, call)
        parent = parent._replace(assignment=model.adapted(call, parent.assignment))
        failed |= parent.failed
        by_rows |= parent.by_rows if call.input == model.call.input else set()
        if call.dtype != model.call.dtype:  # it shows the formulas best, but has orders and roundings of its own
            formulas = {choice for choice in parent.settled if choice.cause in ("formula", "semantics")}
            assignment = dict(parent.assignment) | {c: value for c, value in assignment.items() if c not in formulas}
            settled |= formulas
        else:
            assignment |= parent.assignment
            same_shape = call.input.shape == model.call.input.shape
            settled |= {choice for choice in parent.settled if same_shape or choice.kind != "order"}
    return Recovered(assignment, frozenset(settled), frozenset(failed), frozenset(by_rows))


def _fit_probes(lab: Lab, side: Backend, model: AnyModel, start: Assignment) -> dict[Choice, Any]:
    """The choices that a probe settles by itself."""
    settled: dict[Choice, Any] = {}
    for probe in probes_of(lab, model):
        if probe.fits:
            sample = observe(lab, side, model, probe.draws).only([probe.output], probe.lens)
            search = Search([sample], {probe.choice}.__contains__, partial(readings, lab, side, model))
            fit = search.run({**start, **settled}, THOROUGH)
            if not fit.misfit and probe.choice in fit.program.decisions:
                settled[probe.choice] = fit.program.decisions[probe.choice].value
    return settled


@dataclass
class _Recovery:
    lab: Lab
    side: Backend
    sample: Sample
    assignment: Assignment
    trees: frozenset[Choice] = frozenset()  # that probes settled
    replayed: list[str] = field(default_factory=list)
    hopeless: set[str] = field(default_factory=set)  # outputs that no choice brings within rounding

    def consulted(self, names: list[str]) -> frozenset[Choice]:
        return frozenset(self.sample.model.program(self.assignment, names).decisions if names else ())

    def _search(self, names: list[str], is_open: Callable[[Choice], bool] = lambda choice: True) -> Search:
        read = partial(readings, self.lab, self.side, self.sample.model)
        return Search([self.sample.only(names)], is_open, read, self.trees)

    def prepare(self, effort: int) -> None:
        """Large errors and roundings to half swamp all else, so they go first. Then probes settle the trees."""
        lab, side, model = self.lab, self.side, self.sample.model
        is_half = model.call.dtype in HALVES
        forward = self._search([name for name in model.outputs if name in model.call.outputs])
        if is_half:
            roundings = self._search(model.outputs, lambda choice: choice.cause == "precision")
            self.assignment = roundings.run(self.assignment, QUICK).assignment
        fit = forward.approach(self.assignment, effort)
        self.assignment = fit.assignment
        if forward.is_far(fit):
            self.hopeless |= set(forward.outputs)
        misfit = self._search(model.outputs).fit(self.assignment).misfit
        if (misfit or is_half) and not forward.is_far(fit):  # a half type hides a wrong order from ordinary inputs
            trees = _fit_probes(lab, side, model, self.assignment)
            changed = {choice: tree for choice, tree in trees.items() if tree != fit.program.assignment.get(choice)}
            # A formula that never adds the largest term to the others looks like a wide accumulator on a probe.
            sure = [choice for choice, tree in trees.items() if not isinstance(tree, Accumulator)]
            self.assignment, self.trees = {**self.assignment, **changed}, frozenset(sure)
        if _more(lab, model) > 1 and self._search(totals_in(model)).fit(self.assignment).misfit:
            self.sample = fitting_sample(lab, side, model, _more(lab, model))

    def fit(self, name: str, closed: frozenset[Choice], effort: int, turn: int) -> None:
        """Keeps a program that gives this output's bits and the earlier ones', or one that ends a large error."""
        if name not in self.hopeless:
            whole = self._search([*self.replayed, name])
            near = whole.approach(self.assignment, SHORT if self.hopeless else effort)
            if whole.is_far(near) and self.replayed:
                whole.last_resorts = True
                near = whole.approach(self.assignment, min(effort, COMMON))
            self.assignment = near.assignment
            if whole.is_far(near):
                self.hopeless.add(name)
        if name in self.hopeless:
            return
        search = self._search([*self.replayed, name], lambda choice: choice not in closed)
        search.last_resorts, first = turn == _TURNS - 1, search.fit(self.assignment)
        if turn and search.is_within_chance(first):
            return
        fit = search.run(self.assignment, effort) if first.misfit else first
        if not fit.misfit:
            self.assignment = fit.assignment
            self.replayed.append(name)


def _recover(lab: Lab, side: Backend, model: AnyModel) -> Recovered:
    assignment, inherited, failed, by_rows = _inherited(lab, side, model)[:4]
    recovery, totals = _Recovery(lab, side, fitting_sample(lab, side, model), assignment), totals_in(model)
    recovery.prepare(SHORT if failed & model.call.outputs.keys() else THOROUGH)

    # What is new in this call is suspected first, then what a simpler call settled, then what an earlier output did,
    # and then the last resorts. Totals say least, so they come after the other outputs.
    tried: set[tuple[str, frozenset[Choice]]] = set()
    for turn, name in product(range(_TURNS), sorted(model.outputs, key=totals.__contains__)):
        earlier = recovery.consulted(recovery.replayed)
        closed = (earlier | inherited, earlier, frozenset(), earlier)[turn]
        if name in totals:  # one number says too little to overturn what every row showed
            closed |= {choice for choice in by_rows if turn == 0 or choice.cause != "math_function"}
        last = turn == _TURNS - 1 and any(choice.last_resort for choice in recovery.consulted([name]))
        if name in recovery.replayed or ((name, closed) in tried and not last) or (name in failed and turn != 1):
            continue
        if not set(model.prerequisites(name)) <= set(recovery.replayed):
            continue
        tried.add((name, closed))
        recovery.fit(name, closed, SHORT if name in failed else COMMON if turn else THOROUGH, turn)

    replayed = recovery.replayed
    by_rows |= recovery.consulted([name for name in replayed if name in model.call.outputs and name not in totals])
    settled, missed = recovery.consulted(replayed) | recovery.trees, frozenset(model.outputs) - set(replayed)
    return Recovered(recovery.assignment, settled, missed, by_rows, frozenset(replayed))


def recover(lab: Lab, side: Backend, call: Call) -> Recovered:
    """A side that refuses the call gives an empty program, so that the next call starts from the defaults."""

    def compute() -> Recovered:
        with suppress(Inconclusive):
            return _recover(lab, side, call.model())
        return Recovered({})

    return lab.remember((side is lab.candidate, key_of(call)), compute)
