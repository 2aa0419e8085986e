"""Recovering one side's program for one call, starting from its programs for simpler calls."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from harness.arithmetic.orders import Accumulator
from harness.arithmetic.program import Assignment, Choice
from harness.backends.base import Backend
from harness.diagnose.draws import fitting_draws, probes_of, simpler_calls, times_for_totals
from harness.diagnose.lab import Inconclusive, Lab, key_of
from harness.diagnose.model import AnyModel, Probe
from harness.diagnose.recovery.alternatives import Effort
from harness.diagnose.recovery.reading import readings
from harness.diagnose.recovery.search import Search
from harness.diagnose.samples import observe
from harness.ops import Call
from harness.ops.dtypes import HALVES


class Recovered(NamedTuple):
    assignment: Assignment
    replayed: frozenset[str] = frozenset()  # the outputs whose bits it gave on the draws that it was fitted to
    failed: frozenset[str] = frozenset()  # those that a search did not fit
    settled: frozenset[Choice] = frozenset()  # the choices behind the replayed outputs
    settled_by_rows: frozenset[Choice] = frozenset()  # those of them that more than a total showed
    failed_by_rows: frozenset[str] = frozenset()  # those of `failed` that are more than a total


def _inherited(lab: Lab, side: Backend, model: AnyModel) -> Recovered:
    """What the simpler calls say of this one."""
    assignment: dict[Choice, Any] = {}
    failed, failed_by_rows, settled, by_rows = set[str](), set[str](), set[Choice](), set[Choice]()
    for call in simpler_calls(lab, model):
        parent = recover(lab, side, call)
        failed |= parent.failed
        if call.input == model.call.input:
            by_rows |= parent.settled_by_rows
            failed_by_rows |= parent.failed_by_rows
        if call.dtype != model.call.dtype:  # it shows the formulas best, but has orders and roundings of its own
            formulas = {choice for choice in parent.settled if choice.cause in ("formula", "semantics")}
            stays = {c for c in assignment if c not in formulas and (c.kind != "order" or c in settled)}
            assignment = dict(parent.assignment) | {c: value for c, value in assignment.items() if c in stays}
            settled |= formulas
        else:
            assignment |= parent.assignment
            same_shape = call.input.shape == model.call.input.shape
            settled |= {choice for choice in parent.settled if same_shape or choice.kind != "order"}
    return Recovered(
        assignment,
        failed=frozenset(failed),
        settled=frozenset(settled),
        settled_by_rows=frozenset(by_rows),
        failed_by_rows=frozenset(failed_by_rows),
    )


class _Recovery:
    def __init__(self, lab: Lab, side: Backend, model: AnyModel) -> None:
        self.lab, self.side, self.model = lab, side, model
        self.inherited = _inherited(lab, side, model)
        self.assignment = self.inherited.assignment
        self.sample = observe(lab, side, model, fitting_draws(lab, model))
        self.read = partial(readings, lab, side, model)
        self.known_trees = frozenset[Choice]()
        self.replayed: list[str] = []
        self.hopeless: set[str] = set()  # outputs that no choice brings within rounding
        self.tried: set[tuple[str, frozenset[Choice]]] = set()

    def run(self) -> Recovered:
        self._remove_large_errors()
        self._follow_the_launch()
        self._settle_trees()
        self._draw_more_totals()
        # What is new in this call is suspected first, then what a simpler call settled, and then what an earlier
        # output did. An output that already failed on a simpler call gets one short search.
        # A mean need not add in the order of the simpler call's sum.
        settled = {c for c in self.inherited.settled if c.kind != "order" or c in self.inherited.settled_by_rows}
        for name in self._waiting(failed=False):
            closed = settled if name in self.model.totals else self.inherited.settled
            self._fit(name, self._behind(self.replayed) | closed, Effort.THOROUGH, is_first=True)
        for name in self._waiting():
            effort = Effort.SHORT if name in self.inherited.failed else Effort.COMMON
            self._fit(name, self._behind(self.replayed), effort)
        for name in self._waiting(failed=False):
            self._fit(name, frozenset(), Effort.COMMON)
        for name in self._waiting(failed=False):
            if any(choice.last_resort for choice in self._behind([name])):
                self._fit(name, self._behind(self.replayed), Effort.COMMON, last_resorts=True)
        rows = [name for name in self.replayed if name in self.model.call.outputs and name not in self.model.totals]
        failed, totals = frozenset(self.model.outputs) - set(self.replayed), set(self.model.totals)
        return Recovered(
            self.assignment,
            replayed=frozenset(self.replayed),
            failed=failed,
            settled=self._behind(self.replayed) | self.known_trees,
            settled_by_rows=self.inherited.settled_by_rows | self._behind(rows),
            failed_by_rows=(failed - totals) | (self.inherited.failed_by_rows & totals),
        )

    def _waiting(self, failed: bool = True) -> list[str]:
        """The outputs still to fit, with or without those that `failed` before. Totals say least, so they come last."""
        names = (name for name in self.model.outputs if failed or name not in self.inherited.failed)
        return sorted((name for name in names if name not in self.replayed), key=self.model.totals.__contains__)

    def _behind(self, names: list[str]) -> frozenset[Choice]:
        return frozenset(self.model.program(self.assignment, names).decisions if names else ())

    def _search(self, names: Iterable[str], is_open: Callable[[Choice], bool] = lambda choice: True) -> Search:
        return Search([self.sample.only(list(names))], is_open, self.read, self.known_trees)

    def _remove_large_errors(self) -> None:
        """Those of the forward pass, and roundings to a half type, swamp all else."""
        if self.model.call.dtype in HALVES:
            roundings = self._search(self.model.outputs, lambda choice: choice.cause == "precision")
            if not roundings.is_within_chance(roundings.fit(self.assignment)):
                self.assignment = roundings.run(self.assignment, Effort.QUICK).assignment
        forward = self._search(name for name in self.model.outputs if name in self.model.call.outputs)
        failed_before = not self.inherited.failed.isdisjoint(forward.outputs)
        fit = forward.approach(self.assignment, Effort.SHORT if failed_before else Effort.THOROUGH)
        self.assignment = fit.assignment
        if forward.is_far(fit):
            self.hopeless |= set(forward.outputs)

    def _follow_the_launch(self) -> None:
        search = self._search(self.model.outputs, lambda choice: choice not in self.inherited.settled)
        if not self.hopeless and (fit := search.fit(self.assignment)).misfit:
            self.assignment = search.relaunched(fit).assignment

    def _settle_trees(self) -> None:
        """On probes, which nothing but the order can move."""
        fit = self._search(self.model.outputs).fit(self.assignment)
        may_hide_an_order = self.model.call.dtype in HALVES
        if self.hopeless or not (fit.misfit or may_hide_an_order):
            return
        trees: dict[Choice, Any] = {}
        for probe in probes_of(self.lab, self.model):
            if probe.fits and (tree := self._tree_on(probe, {**self.assignment, **trees})):
                trees[probe.choice] = tree
        changed = {choice: tree for choice, tree in trees.items() if tree != fit.program.assignment.get(choice)}
        self.assignment = {**self.assignment, **changed}
        # A formula that never adds the largest term to the others looks like a wide accumulator on a probe.
        self.known_trees = frozenset(choice for choice, tree in trees.items() if not isinstance(tree, Accumulator))

    def _tree_on(self, probe: Probe, start: Assignment) -> Any:
        sample = observe(self.lab, self.side, self.model, probe.draws).only([probe.output], probe.lens)
        found = Search([sample], {probe.choice}.__contains__, self.read).run(start, Effort.THOROUGH)
        if probe.choice not in found.program.decisions:
            return None
        if not found.misfit:
            return found.program.assignment[probe.choice]
        # A poor log spoils every fit to the probe, but not the answers that a tree is read from.
        return next(self.read(probe.choice, found.program), None)

    def _draw_more_totals(self) -> None:
        times = times_for_totals(self.lab, self.model)
        if times > 1 and self._search(self.model.totals).fit(self.assignment).misfit:
            self.sample = observe(self.lab, self.side, self.model, fitting_draws(self.lab, self.model, times))

    def _approach(self, name: str, effort: Effort) -> None:
        """Ends a large error in this output, or marks it as hopeless."""
        search = self._search([*self.replayed, name])
        near = search.approach(self.assignment, Effort.SHORT if self.hopeless else effort)
        if search.is_far(near) and self.replayed:
            search.last_resorts = True
            near = search.approach(self.assignment, min(effort, Effort.COMMON))
        self.assignment = near.assignment
        if search.is_far(near):
            self.hopeless.add(name)

    def _fit(
        self, name: str, closed: frozenset[Choice], effort: Effort, is_first: bool = False, last_resorts: bool = False
    ) -> None:
        """Keeps a program that gives this output's bits and the earlier ones'. It leaves the `closed` choices alone."""
        if name in self.model.totals:  # one number says too little to overturn what every row showed
            if name in self.inherited.failed_by_rows:  # and a wrong program often gives it by chance
                return
            closed |= {choice for choice in self.inherited.settled_by_rows if is_first or not choice.is_function}
        is_repeat = (name, closed) in self.tried and not last_resorts
        if is_repeat or not set(self.model.prerequisites(name)) <= set(self.replayed):
            return
        self.tried.add((name, closed))
        if name not in self.hopeless:
            self._approach(name, effort)
        if name in self.hopeless:
            return
        search = self._search([*self.replayed, name], lambda choice: choice not in closed)
        search.last_resorts, fit = last_resorts, search.fit(self.assignment)
        if fit.misfit and (is_first or not search.is_within_chance(fit)):
            fit = search.run(self.assignment, effort)
        if not fit.misfit:
            self.assignment = fit.assignment
            self.replayed.append(name)


def recover(lab: Lab, side: Backend, call: Call) -> Recovered:
    """Where a side refuses the call, what the simpler ones showed passes on to the next."""

    def compute() -> Recovered:
        with suppress(Inconclusive):
            return _Recovery(lab, side, call.model()).run()
        return _inherited(lab, side, call.model())

    return lab.remember((side is lab.candidate, key_of(call)), compute)
