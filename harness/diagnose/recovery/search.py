"""Finding the choices under which a program gives a side's bits. What it finds is a guess until verify.py agrees."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from harness.arithmetic.choices import Assignment, Choice, SumSite
from harness.arithmetic.functions import Table
from harness.arithmetic.gpu_orders import relaunched
from harness.arithmetic.guesses import variants
from harness.arithmetic.program import Program
from harness.diagnose.recovery.alternatives import Effort, cuda_functions, other_functions, other_listed, other_orders
from harness.diagnose.samples import Sample
from harness.ops.dtypes import HALVES

_FEW_FLIPS = 0.01  # of the elements
_GAIN = 0.97  # a smaller gain is as likely to be chance
_REPLAYS = {Effort.QUICK: 150, Effort.SHORT: 150, Effort.COMMON: 250, Effort.THOROUGH: 700}  # for each tactic
_SMALL = 1 << 17  # elements. A larger sample gets fewer replays, and they count against the model's allowance
_TABLE_REPLAYS = 12  # what reading one costs
_EXPANSIONS = 8  # formulas whose neighbours are all tried: about as many as one tactic's replays allow
_FAR_EXPANSIONS = 3  # the first of them, in which other meanings and narrower types are tried too


class Fit(NamedTuple):
    misfit: float
    assignment: Assignment  # only the choices that a search has set
    program: Program

    @property
    def formula(self) -> Hashable:
        """The program without its orders and functions."""
        return tuple(item for item in self.program.assignment.items() if item[0].is_listed)


def _best(tries: Iterable[Fit], best: Fit) -> Fit:
    for fit in tries:
        if fit.misfit < best.misfit * _GAIN:
            best = fit
        if not best.misfit:
            break
    return best


@dataclass
class Search:
    """Changes one choice at a time while the misfit falls, and moves to a costlier tactic when it is stuck."""

    samples: Sequence[Sample]
    is_open: Callable[[Choice], bool] = lambda choice: True
    read: Callable[[Choice, Program], Iterable[Any]] = lambda choice, program: ()  # asks the side itself
    known_trees: frozenset[Choice] = frozenset()
    last_resorts: bool = False
    unusual_inputs: bool = False
    is_sharp: bool = False  # the samples were chosen so that a half type hides little

    def __post_init__(self) -> None:
        self.model = self.samples[0].model
        self.outputs = list(dict.fromkeys(name for sample in self.samples for name in sample.outputs))
        self._replays_left = 0

    def run(self, start: Assignment, effort: Effort) -> Fit:
        fit = self.within_rounding(start, effort)
        if self.is_far(fit):
            return fit
        tactics: list[tuple[Effort, Callable[[Fit], Fit]]] = [  # each with the least effort that takes it
            (Effort.QUICK, self.relaunched),
            (Effort.QUICK, partial(self._descend, effort=Effort.QUICK)),
            (Effort.SHORT, partial(self._descend, effort=Effort.COMMON)),
            (Effort.COMMON, partial(self._afresh, start=fit.assignment, effort=Effort.QUICK, restarts=8)),
            (Effort.COMMON, self._with_tables),
            (Effort.THOROUGH, self._with_trees),
            (Effort.THOROUGH, partial(self._descend, effort=Effort.THOROUGH)),
            (Effort.THOROUGH, self._with_tables),  # a wrong tree or another table may have hidden one's gain
            (Effort.THOROUGH, partial(self._readings_first, start=fit)),
            (Effort.THOROUGH, partial(self._afresh, start=fit.assignment, effort=Effort.COMMON, restarts=3)),
        ]
        for least, tactic in tactics:
            if not fit.misfit or least > effort or (least >= Effort.COMMON and self.is_within_chance(fit)):
                break
            self._allow(effort)
            fit = tactic(fit)
        return self._simplified(fit, start, lambda simpler, fit: simpler.misfit <= fit.misfit)

    def within_rounding(self, start: Assignment, effort: Effort) -> Fit:
        """Removes a large error, or else returns the start. It tries few orders: only their width can cause one.

        Each attempt begins at `start` again: a switch that only reduces a large error probably did so by chance.
        """
        self._allow(Effort.COMMON)
        first = fit = self.fit(start)
        if not self.is_far(first):
            return first
        others = ({**start, **other} for other in self.model.other_starts() if all(map(self.is_open, other)))
        for fit in chain([first], map(self.fit, others)):
            while self.is_far(fit) and (nearer := self._steepest(fit, far=True)) is not fit:
                fit = nearer
            if not self.is_far(fit):
                break
        if self.is_far(fit) and effort >= Effort.COMMON:
            self._allow(Effort.QUICK)
            fit = self._formulas(first)[0]
        if self.is_far(fit) and effort == Effort.THOROUGH:
            self._allow(Effort.COMMON)
            fit = self._with_tables(first)
        return first if self.is_far(fit) else self._simplified(fit, start, lambda simpler, _: not self.is_far(simpler))

    def fit(self, assignment: Assignment) -> Fit:
        """One replay, with its cost counted."""
        program, misfit = self.model.program(assignment, self.outputs), 0.0
        for sample in self.samples:
            interpreter = sample.interpreter
            interpreter.work = interpreter.tables_read = 0
            misfit += sum(sample.misfits(program).values())
            self.model.allowance -= interpreter.work if sample.elements > _SMALL else 0
            self._replays_left -= _TABLE_REPLAYS * interpreter.tables_read
        self._replays_left -= 1
        return Fit(misfit, assignment, program)

    def relaunched(self, fit: Fit) -> Fit:
        """Tries other launch sizes. They change all of a kernel's sums, so those must be switched together."""
        movable = set(self._open(fit)) - self.known_trees
        launches = relaunched(fit.program, self.model.classes, self.model.call.dtype)
        switches = ({c: order for c, order in launch.items() if c in movable} for launch in launches)
        return _best((self.fit({**fit.assignment, **each}) for each in switches if each), fit)

    def varied(self, start: Assignment) -> Fit:
        """Tries the likeliest other values of the open choices, and no other tactic."""
        self._allow(Effort.QUICK)
        return self._descend(self.fit(start), Effort.QUICK)

    def by_reading(self, choice: Choice, fit: Fit) -> Fit:
        """The first reading that matches exactly, however many there are. Otherwise `fit`."""
        allowance = self.model.allowance
        tries = (self.fit({**fit.assignment, choice: value}) for value in self.read(choice, fit.program))
        found = next((each for each in tries if not each.misfit), fit)
        self.model.allowance = allowance
        return found

    def is_far(self, fit: Fit) -> bool:
        return any(sample.lens is None and sample.far_from(fit.program) for sample in self.samples)

    def is_within_chance(self, fit: Fit) -> bool:
        """Whether so few half elements differ that a wrong formula could match them by chance."""
        return self.model.call.dtype in HALVES and not self.is_sharp and 0 < fit.misfit < _FEW_FLIPS

    def _allow(self, effort: Effort) -> None:
        elements = sum(sample.elements for sample in self.samples)
        self._replays_left = max(60, _REPLAYS[effort] * _SMALL // max(elements, _SMALL))

    def _open(self, fit: Fit) -> list[Choice]:
        """The choices to try: formulas first, as a wrong one hides all else, and other meanings after formulas."""
        choices = [choice for choice in fit.program.decisions if self.is_open(choice)]
        choices = [choice for choice in choices if self.last_resorts or not choice.last_resort]
        return sorted(choices, key=lambda c: (c.kind == "order", c.is_function, c.cause == "semantics"))

    def _alternatives(self, choice: Choice, fit: Fit, effort: Effort, far: bool = False) -> Iterable[Any]:
        decision = fit.program.decisions[choice]
        if choice in self.known_trees and isinstance(decision.options, SumSite):
            return variants(decision.value, decision.options)
        if not choice.is_listed:
            others = other_functions if choice.is_function else other_orders
            return others(self.model, choice, decision, fit.assignment, effort)
        if choice.cause == "formula" and self.is_within_chance(fit):
            return []
        return other_listed(choice, decision, self.model.call.dtype, far, self.unusual_inputs)

    def _tries(self, choice: Choice, values: Iterable[Any], fit: Fit) -> Iterator[Fit]:
        tried = {fit.program.decisions[choice].value}
        for value in values:
            if self._replays_left <= 0 or self.model.allowance <= 0:
                return
            if value not in tried:
                tried.add(value)
                yield self.fit({**fit.assignment, choice: value})

    def _switches(self, fit: Fit, choices: Iterable[Choice], far: bool) -> Iterator[Fit]:
        for choice in choices:
            yield from self._tries(choice, self._alternatives(choice, fit, Effort.QUICK, far), fit)

    def _steepest(self, fit: Fit, far: bool) -> Fit:
        """Takes the best single switch, not the first that helps: many wrong formulas help a little."""
        choices = (c for c in self._open(fit) if c.is_listed or (far and c.kind == "order"))
        return _best(self._switches(fit, choices, far), fit)

    def _descend(self, fit: Fit, effort: Effort, formulas: bool = True) -> Fit:
        while fit.misfit:
            before = fit
            if formulas and (fit := self._steepest(fit, far=False)) is not before:
                continue
            for choice in self._open(fit):
                if fit.misfit and choice in fit.program.decisions and not choice.is_listed:
                    fit = _best(self._tries(choice, self._alternatives(choice, fit, effort), fit), fit)
            if fit is before:
                break
        return fit

    def _formulas(self, start: Fit) -> list[Fit]:
        """A best-first search over formulas. It goes on from poor ones too, since two wrong switches can cancel."""
        found, waiting, far = {start.formula: start}, {start.formula}, self.is_far(start)
        for turn in range(_EXPANSIONS):
            fit = min((f for key, f in found.items() if key in waiting), key=lambda f: f.misfit, default=None)
            if fit is None or not fit.misfit:
                break
            waiting.remove(fit.formula)
            choices = (choice for choice in self._open(fit) if choice.is_listed)
            for each in self._switches(fit, choices, far and turn < _FAR_EXPANSIONS):
                if all(each.misfit != other.misfit for other in found.values()):  # an equal misfit means equal bits
                    found[each.formula] = each
                    waiting.add(each.formula)
        return sorted(found.values(), key=lambda fit: fit.misfit)

    def _afresh(self, fit: Fit, start: Assignment, effort: Effort, restarts: int) -> Fit:
        """Undoes the formulas and widths that only reduced the misfit, and tries orders under other formulas."""
        causes = ("semantics", "precision") if self.model.call.dtype in HALVES else ("semantics",)
        kept = {c: v for c, v in fit.assignment.items() if not c.is_listed or c.cause in causes}
        formulas = self._formulas(self.fit({**start, **kept}))[:restarts]
        return _best((self._descend(self._descend(f, effort, formulas=False), Effort.QUICK) for f in formulas), fit)

    def _with_tables(self, fit: Fit) -> Fit:
        return self._after_reading(fit, [c for c in self._open(fit) if c.is_function], must_gain=True)

    def _readings_first(self, fit: Fit, start: Fit) -> Fit:
        """Starts again with tables and trees. Without them, the search may have settled on wrong formulas."""
        other = start
        for _ in range(2):  # each table is read with the help of the other
            self._allow(Effort.THOROUGH)
            for choice in self._open(other):
                if other.misfit and not choice.is_listed and choice not in self.known_trees:
                    other = _best(self._tries(choice, self.read(choice, other.program), other), other)
        return fit if other is start else _best([self._descend(other, Effort.COMMON)], fit)

    def _with_trees(self, fit: Fit) -> Fit:
        for choice in self._open(fit):
            if fit.misfit and choice in fit.program.decisions and choice.kind == "order":
                is_long = fit.program.decisions[choice].is_long
                fit = self.by_reading(choice, fit) if is_long else self._after_reading(fit, [choice], must_gain=False)
        return fit

    def _after_reading(self, fit: Fit, choices: list[Choice], must_gain: bool) -> Fit:
        for choice in choices:
            if fit.misfit and choice in fit.program.decisions:
                tries = self._tries(choice, self.read(choice, fit.program), fit)
                near = (f for f in tries if not self.is_far(f) and (f.misfit < fit.misfit or not must_gain))
                fit = _best((self._descend(each, Effort.QUICK) for each in near), fit)
        return fit

    def _simplified(self, fit: Fit, start: Assignment, will_do: Callable[[Fit, Fit], bool]) -> Fit:
        """Undoes each switch that is not needed, and replaces a table by a known function that fits as well."""
        for choice, value in list(fit.assignment.items()):
            if choice in start and start[choice] == value:
                continue
            others = {c: v for c, v in fit.assignment.items() if c is not choice}
            simpler = [others | {choice: start[choice]} if choice in start else others]
            if isinstance(value, Table) and (decision := fit.program.decisions.get(choice)):
                simpler += [others | {choice: known} for known in (*decision.options, *cuda_functions(choice.kind))]
            fit = next((each for each in map(self.fit, simpler) if will_do(each, fit)), fit)
        return fit
