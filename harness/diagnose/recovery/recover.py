"""Recovering one side's program for one call, starting from its programs for simpler calls."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from harness.arithmetic.choices import Assignment, Choice
from harness.arithmetic.orders import Accumulator
from harness.diagnose.changes import key_of
from harness.diagnose.draws import fitting_draws, probes_of, simpler_models, times_for_totals
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel, Inconclusive, Probe
from harness.diagnose.recovery.alternatives import Effort
from harness.diagnose.recovery.boundaries import fitted_on_boundaries
from harness.diagnose.recovery.knowledge import Recovered, carried_over
from harness.diagnose.recovery.reading import readings
from harness.diagnose.recovery.search import Search
from harness.diagnose.samples import observe
from harness.ops.dtypes import HALVES
from harness.sides.base import Side
from harness.sides.cuda_orders import cuda_orders_of

_FEW_ROWS = 48  # with one result a row, a wrong order often fits so many


def expected_of(lab: Lab, side: Side, model: AnyModel) -> Assignment:
    """A side's program before any experiment: that of PyTorch on a GPU, or else the default one."""
    orders = cuda_orders_of(side, is_pytorch_on_a_gpu=side is lab.reference and lab.device != "cpu")
    return model.on_cuda(orders) if orders else {}


def inherited(lab: Lab, side: Side, model: AnyModel) -> Recovered:
    """What the simpler calls showed. Where they were as expected, this call is expected to be so too."""
    simpler = [(each, recover(lab, side, each)) for each in simpler_models(lab, model)]
    known = carried_over(model.call, [(each.call, recovered) for each, recovered in simpler])
    if all(recovered.assignment == expected_of(lab, side, each) for each, recovered in simpler):
        return known._replace(assignment=expected_of(lab, side, model))
    return known


class _Recovery:
    def __init__(self, lab: Lab, side: Side, model: AnyModel) -> None:
        self.lab, self.side, self.model = lab, side, model
        self.inherited = inherited(lab, side, model)
        self.assignment = self.inherited.assignment
        self.sample = observe(lab, side, model, fitting_draws(lab, model))
        self.read = partial(readings, lab, side, model)
        self.known_trees = frozenset[Choice]()
        self.replayed: list[str] = []
        self.hopeless: set[str] = set()  # outputs that no choice brings within rounding
        self.nearest: dict[str, Assignment] = {}  # the switches of the best search that did not quite fit an output
        self.tried: set[tuple[str, frozenset[Choice]]] = set()

    def run(self) -> Recovered:
        self._remove_large_errors()
        self._follow_the_launch()
        self._settle_trees()
        self._vary_long_sums()
        self._draw_more_totals()
        self._suspect_what_is_new()
        self._suspect_what_was_inherited()
        self._suspect_everything()
        self._suspect_the_last_resorts()
        self._look_behind_the_half_type()
        return self._result()

    def _suspect_what_is_new(self) -> None:
        settled, by_rows = self.inherited.settled, self.inherited.settled_by_rows
        for name in self._waiting():
            closed = settled
            if name in self.model.totals:  # a mean need not add in the order of the simpler call's sum
                closed = by_rows | {choice for choice in settled if choice.kind != "order"}
            self._fit(name, closed | self._behind(self.replayed), Effort.THOROUGH, even_a_few_misses=True)

    def _suspect_what_was_inherited(self) -> None:
        """An output that already failed on a simpler call gets only this search, and a short one."""
        for name in self._waiting(include_failed=True):
            effort = Effort.SHORT if name in self.inherited.failed else Effort.COMMON
            self._fit(name, self._behind(self.replayed), effort)

    def _suspect_everything(self) -> None:
        """An earlier output may have fitted by luck."""
        for name in self._waiting():
            self._fit(name, frozenset(), Effort.COMMON)

    def _suspect_the_last_resorts(self) -> None:
        for name in self._waiting():
            if any(choice.last_resort for choice in self._behind([name])):
                self._fit(name, self._behind(self.replayed), Effort.COMMON, last_resorts=True)

    def _look_behind_the_half_type(self) -> None:
        for name in self._waiting(include_failed=True):
            search = self._search([*self.replayed, name])
            if search.is_within_chance(search.fit(self.assignment)):
                fitted = fitted_on_boundaries(self.lab, self.side, search.samples, self.assignment, self.known_trees)
                if fitted is not None:
                    self.assignment = fitted
                    self.replayed.append(name)

    def _result(self) -> Recovered:
        rows = [name for name in self.replayed if name in self.model.call.outputs and name not in self.model.totals]
        failed, totals = frozenset(self.model.outputs) - set(self.replayed), set(self.model.totals)
        return Recovered(
            self.assignment,
            replayed=frozenset(self.replayed),
            failed=failed,
            settled=self._behind(self.replayed) | self.known_trees,
            settled_by_rows=self.inherited.settled_by_rows | self._behind(rows),
            failed_by_rows=(failed - totals) | (self.inherited.failed_by_rows & totals),
            is_far=not self.hopeless.isdisjoint(self.model.call.outputs),
        )

    def _waiting(self, include_failed: bool = False) -> list[str]:
        """The outputs still to fit. Totals come last, since one number a call shows little."""
        names = (name for name in self.model.outputs if include_failed or name not in self.inherited.failed)
        return sorted((name for name in names if name not in self.replayed), key=self.model.totals.__contains__)

    def _behind(self, names: list[str]) -> frozenset[Choice]:
        """The choices that these outputs depend on."""
        return frozenset(self.model.program(self.assignment, names).decisions if names else ())

    def _search(self, names: Iterable[str], is_open: Callable[[Choice], bool] = lambda choice: True) -> Search:
        return Search([self.sample.only(list(names))], is_open, self.read, self.known_trees)

    def _remove_large_errors(self) -> None:
        """Roundings to a half type and large forward errors come first, because they hide every other difference."""
        if self.model.call.dtype in HALVES:
            roundings = self._search(self.model.outputs, lambda choice: choice.cause == "precision")
            if not roundings.is_within_chance(roundings.fit(self.assignment)):
                self.assignment = roundings.run(self.assignment, Effort.QUICK).assignment
        forward = self._search(name for name in self.model.outputs if name in self.model.call.outputs)
        failed_before = not self.inherited.failed.isdisjoint(forward.outputs)
        fit = forward.within_rounding(self.assignment, Effort.SHORT if failed_before else Effort.THOROUGH)
        self.assignment = fit.assignment
        if forward.is_far(fit):
            self.hopeless |= set(forward.outputs)

    def _follow_the_launch(self) -> None:
        search = self._search(self.model.outputs, lambda choice: choice not in self.inherited.settled)
        if not self.hopeless and (fit := search.fit(self.assignment)).misfit:
            self.assignment = search.relaunched(fit).assignment

    def _settle_trees(self) -> None:
        """Finds each sum's order on probes: inputs on which only that order affects the output."""
        fit = self._search(self.model.outputs).fit(self.assignment)
        has_few_rows = self.sample.interpreter.draws * self.model.samples < _FEW_ROWS and bool(self.assignment)
        may_hide_an_order = has_few_rows or self.model.call.dtype in HALVES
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
        search = Search([sample], {probe.choice}.__contains__, self.read)
        fit = search.fit(start)
        if probe.choice not in fit.program.decisions:
            return None
        if fit.program.decisions[probe.choice].is_long:  # a first reading of its loops costs less than many guesses
            fit = search.run(start, Effort.QUICK)
            if fit.misfit:
                fit = replace(search, read=partial(self.read, first_only=True)).by_reading(probe.choice, fit)
        if fit.misfit:
            fit = search.run(start, Effort.THOROUGH)
        if not fit.misfit:
            return fit.program.assignment[probe.choice]
        # With an inaccurate log no guess matches the probe, but the tree can still be read.
        return next(self.read(probe.choice, fit.program), None)

    def _vary_long_sums(self) -> None:
        """A probe does not show that a sum is online. A loss alone may not either, so all outputs are judged."""
        decisions = self.model.program(self.assignment, self.model.outputs).decisions
        long = {choice for choice in self.known_trees if choice in decisions and decisions[choice].is_long}
        if long and not (fit := self._search(self.model.outputs, long.__contains__).varied(self.assignment)).misfit:
            self.assignment = fit.assignment

    def _draw_more_totals(self) -> None:
        times = times_for_totals(self.lab, self.model)
        if times > 1 and self._search(self.model.totals).fit(self.assignment).misfit:
            self.sample = observe(self.lab, self.side, self.model, fitting_draws(self.lab, self.model, times))

    def _end_large_error(self, name: str, effort: Effort) -> None:
        """Brings the program within rounding of this output, or marks the output as hopeless."""
        search = self._search([*self.replayed, name])
        near = search.within_rounding(self.assignment, Effort.SHORT if self.hopeless else effort)
        if search.is_far(near) and self.replayed:
            search.last_resorts = True
            near = search.within_rounding(self.assignment, min(effort, Effort.COMMON))
        self.assignment = near.assignment
        if search.is_far(near):
            self.hopeless.add(name)

    def _fit(
        self,
        name: str,
        closed: frozenset[Choice],
        effort: Effort,
        even_a_few_misses: bool = False,
        last_resorts: bool = False,
    ) -> None:
        """Keeps a program that gives this output's bits and the earlier ones'. It leaves the `closed` choices alone."""
        if name in self.model.totals:
            if name in self.inherited.failed_by_rows:  # a wrong program often gives a total by chance
                return
            closed |= {choice for choice in self.inherited.settled_by_rows if not choice.is_function}
        is_repeat = (name, closed) in self.tried and not last_resorts
        if is_repeat or not set(self.model.prerequisites(name)) <= set(self.replayed):
            return
        self.tried.add((name, closed))
        if name not in self.hopeless:
            self._end_large_error(name, effort)
        if name in self.hopeless:
            return
        search = self._search([*self.replayed, name], lambda choice: choice not in closed)
        search.last_resorts, fit = last_resorts, search.fit(self.assignment)
        if fit.misfit and (even_a_few_misses or not search.is_within_chance(fit)):
            near = search.fit({**self.assignment, **self.nearest.get(name, {})})
            fit = search.run((near if near.misfit < fit.misfit / 4 else fit).assignment, effort)
            if fit.misfit < near.misfit:
                self.nearest[name] = {
                    c: value for c, value in fit.assignment.items() if self.assignment.get(c) != value
                }
        if not fit.misfit:
            self.assignment = fit.assignment
            self.replayed.append(name)


def recover(lab: Lab, side: Side, model: AnyModel) -> Recovered:
    """If the side refuses the call, this gives what its simpler calls showed."""

    def compute() -> Recovered:
        with suppress(Inconclusive):
            return _Recovery(lab, side, model.for_call(model.call)).run()  # with an allowance of its own
        return inherited(lab, side, model)

    return lab.remember((side is lab.candidate, key_of(model.call)), compute)
