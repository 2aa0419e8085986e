"""Finding the choices under which a program gives a side's bits. What it finds is a guess until verify.py agrees."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from harness.arithmetic.functions import Table, with_leftovers
from harness.arithmetic.guesses import listed_orders, neighbours, variants
from harness.arithmetic.orders import Lanes, Order
from harness.arithmetic.program import Assignment, Choice, Decision, Program, SumSite
from harness.diagnose.nvidia import nvidia_recipes
from harness.diagnose.samples import Sample
from harness.ops.dtypes import HALVES

QUICK, SHORT, COMMON, THOROUGH = range(4)  # how far the guesses go
_FEW_FLIPS = 0.01  # of the elements
_GAIN = 0.97  # a smaller gain is as likely to be chance
_REPLAYS = {QUICK: 150, SHORT: 150, COMMON: 250, THOROUGH: 700}  # for each stage of a search
_SMALL = 1 << 17  # elements. A larger sample gets fewer replays
_FREE = 1 << 14  # elements of a replay that do not count against the allowance
_TABLE_COST = 12  # replays, for reading one
_EXPANSIONS = 8
_RESTARTS = {QUICK: 6, COMMON: 3}
_LISTED = ("listed", "rounding")


class Fit(NamedTuple):
    misfit: float
    assignment: Assignment  # only what differs from the defaults, or once did
    program: Program


def _misfit(item: tuple[Hashable, Fit]) -> float:
    return item[1].misfit


@dataclass
class Search:
    """Changes one choice at a time while the misfit falls, and tries harder each time that it is stuck."""

    samples: Sequence[Sample]
    is_open: Callable[[Choice], bool] = lambda choice: True
    read: Callable[[Choice, Fit], Iterable[Any]] = lambda choice, fit: ()  # asks the side itself
    known_trees: frozenset[Choice] = frozenset()
    last_resorts: bool = False
    rare: bool = False  # the samples are not ordinary inputs
    replays: int = 0  # that are left

    def __post_init__(self) -> None:
        self.model = self.samples[0].model
        self.outputs = list(dict.fromkeys(name for sample in self.samples for name in sample.outputs))

    def fit(self, assignment: Assignment) -> Fit:
        program, misfit = self.model.program(assignment, self.outputs), 0.0
        for sample in self.samples:
            before = sample.interpreter.tables_read
            misfit += sum(sample.misfits(program).values())
            self.model.allowance -= max(self.model.call.input.size * sample.interpreter.draws - _FREE, 0)
            self.replays -= _TABLE_COST * (sample.interpreter.tables_read - before)
        self.replays -= 1
        return Fit(misfit, assignment, program)

    def is_within_chance(self, fit: Fit) -> bool:
        """A half type can show so few misses that some formula or other would remove them by chance."""
        return self.model.call.dtype in HALVES and 0 < fit.misfit < _FEW_FLIPS

    def _orders(self, choice: Choice, decision: Decision, site: SumSite, fit: Fit, effort: int) -> Iterator[Order]:
        yield from variants(decision.value, site)
        if choice not in self.known_trees:
            yield decision.default
            in_use = [value for other, value in fit.assignment.items() if other.kind == "order"]
            for order in dict.fromkeys([*in_use, decision.value]):
                yield from neighbours(order, site)
                if not (isinstance(order, Lanes) and order.count >= site.count):
                    yield order
            if effort >= COMMON:
                yield from self.model.guesses(choice, site)
                yield from listed_orders(site, rare=effort == THOROUGH)

    def _values(self, choice: Choice, fit: Fit, effort: int, far: bool) -> Iterable[Any]:
        decision = fit.program.decisions[choice]
        if isinstance(decision.options, SumSite):
            return self._orders(choice, decision, decision.options, fit, effort)
        if choice.kind not in _LISTED:
            in_use = [value for other, value in fit.assignment.items() if other.kind == choice.kind]
            more = nvidia_recipes(choice.kind) if effort >= COMMON else []
            mixed = (
                with_leftovers(decision.value, choice.kind)
                if effort >= COMMON and self.model.call.dtype not in HALVES
                else []
            )
            return [*in_use, *decision.options, *more, *mixed]
        dtype = self.model.call.dtype
        if choice.cause == "formula" and self.is_within_chance(fit):
            return []
        if choice.rare and not (self.rare or far):
            return [decision.default]
        if choice.kind == "rounding" and not far:
            return [None, dtype] if dtype in HALVES else [None]
        return decision.options if far or self.rare or choice.cause != "semantics" else [decision.default]

    def _tries(self, choice: Choice, values: Iterable[Any], fit: Fit) -> Iterator[Fit]:
        tried = {fit.program.decisions[choice].value}
        for value in values:
            if value not in tried and self.replays > 0 and self.model.allowance > 0:
                tried.add(value)
                yield self.fit({**fit.assignment, choice: value})

    def _best(self, tries: Iterable[Fit], best: Fit) -> Fit:
        for fit in tries:
            if fit.misfit < best.misfit * _GAIN:
                best = fit
            if not best.misfit:
                break
        return best

    def _open(self, fit: Fit) -> list[Choice]:
        """Formulas first: a wrong one makes every order and function look alike. In a tie, the milder claim wins."""
        choices = [choice for choice in fit.program.decisions if self.is_open(choice)]
        choices = [choice for choice in choices if self.last_resorts or not choice.last_resort]
        return sorted(choices, key=lambda c: (c.kind == "order", c.cause == "math_function", c.cause == "semantics"))

    def is_far(self, fit: Fit) -> bool:
        return any(sample.lens is None and sample.far_from(fit.program) for sample in self.samples)

    def _steepest(self, fit: Fit, far: bool) -> Fit:
        """Many wrong formulas would lessen the misfit, so only the best of all is taken."""
        choices = (c for c in self._open(fit) if c.kind in _LISTED or (far and c.kind == "order"))
        return self._best(
            (each for c in choices for each in self._tries(c, self._values(c, fit, QUICK, far), fit)), fit
        )

    def descend(self, fit: Fit, effort: int, listed: bool = True) -> Fit:
        while fit.misfit:
            before = fit
            if listed and (fit := self._steepest(fit, far=False)) is not before:
                continue
            for choice in self._open(fit):
                if fit.misfit and choice in fit.program.decisions and choice.kind not in _LISTED:
                    fit = self._best(self._tries(choice, self._values(choice, fit, effort, False), fit), fit)
            if fit is before:
                break
        return fit

    def _formulas(self, fit: Fit) -> list[Fit]:
        """Other formulas, the best first. Two wrong ones can hide each other, so it goes on from poor switches too."""
        found, expanded, far = {self._listed(fit): fit}, set(), self.is_far(fit)
        for _ in range(_EXPANSIONS):
            key, fit = min(
                (item for item in found.items() if item[0] not in expanded), key=_misfit, default=(None, fit)
            )
            if key is None or not fit.misfit:
                break
            expanded.add(key)
            for choice in (choice for choice in self._open(fit) if choice.kind in _LISTED):
                for each in self._tries(choice, self._values(choice, fit, QUICK, far and len(expanded) <= 3), fit):
                    if all(each.misfit != other.misfit for other in found.values()):
                        found[self._listed(each)] = each
        return [fit for _, fit in sorted(found.items(), key=_misfit)]

    def _listed(self, fit: Fit) -> Hashable:
        return tuple(item for item in fit.program.assignment.items() if item[0].kind in _LISTED)

    def _afresh(self, fit: Fit, start: Assignment, effort: int) -> Fit:
        """Takes back the formulas that only lessened the misfit, and tries the orders under each of several others."""
        kept = {
            c: v for c, v in fit.assignment.items() if c.kind not in _LISTED or c.cause in ("semantics", "precision")
        }
        formulas = self._formulas(self.fit({**start, **kept}))[: _RESTARTS[effort]]
        return self._best((self.descend(self.descend(each, effort, False), QUICK) for each in formulas), fit)

    def _after_reading(self, fit: Fit, functions: bool) -> Fit:
        for choice in self._open(fit):
            wanted = choice.cause == "math_function" if functions else choice.kind == "order"
            if wanted and fit.misfit and choice in fit.program.decisions:
                tries = self._tries(choice, self.read(choice, fit), fit)
                hopeful = (
                    each for each in tries if not self.is_far(each) and (not functions or each.misfit < fit.misfit)
                )
                fit = self._best((self.descend(each, QUICK) for each in hopeful), fit)
        return fit

    def _simplified(self, fit: Fit, start: Assignment, will_do: Callable[[Fit, Fit], bool]) -> Fit:
        """Takes back each switch that is not needed, and a table where a recipe does as well."""
        for choice, value in list(fit.assignment.items()):
            decision = fit.program.decisions.get(choice)
            if choice in start and start[choice] == value:
                continue
            earlier = {c: v for c, v in fit.assignment.items() if c is not choice}
            simpler = [earlier | {choice: start[choice]} if choice in start else earlier]
            if decision and isinstance(value, Table):
                simpler += [earlier | {choice: recipe} for recipe in (*decision.options, *nvidia_recipes(choice.kind))]
            fit = next((each for each in map(self.fit, simpler) if will_do(each, fit)), fit)
        return fit

    def _allow(self, effort: int) -> None:
        elements = self.model.call.input.size * sum(sample.interpreter.draws for sample in self.samples)
        self.replays = max(30, _REPLAYS[effort] * _SMALL // max(elements, _SMALL))

    def approach(self, start: Assignment, effort: int) -> Fit:
        """Removes a large error, if it can. It tries few orders, since only their width can cause one."""
        self._allow(COMMON)
        first = fit = self.fit(start)
        if not self.is_far(first):
            return first
        others = ({**start, **other} for other in self.model.other_starts() if all(map(self.is_open, other)))
        for fit in chain([first], map(self.fit, others)):
            while self.is_far(fit) and (nearer := self._steepest(fit, far=True)) is not fit:
                fit = nearer
            if not self.is_far(fit):
                break
        if self.is_far(fit) and effort >= COMMON:
            self._allow(QUICK)
            fit = self._formulas(first)[0]
        if self.is_far(fit) and effort == THOROUGH:
            self._allow(COMMON)
            fit = self._after_reading(first, functions=True)
        return first if self.is_far(fit) else self._simplified(fit, start, lambda simpler, _: not self.is_far(simpler))

    def run(self, start: Assignment, effort: int) -> Fit:
        fit = self.approach(start, effort)
        if self.is_far(fit):
            return fit
        near = fit.assignment
        ladder: list[Callable[[Fit], Fit]] = [
            lambda fit: self.descend(fit, QUICK),
            lambda fit: self.descend(fit, COMMON),
            lambda fit: self._afresh(fit, near, QUICK),
            lambda fit: self._after_reading(fit, functions=True),
            lambda fit: self.descend(fit, THOROUGH),
            lambda fit: self._after_reading(fit, functions=False),
            lambda fit: self._afresh(fit, near, COMMON),
        ]
        for number, step in enumerate(ladder[: (1, 2, 4, len(ladder))[effort]]):
            if not fit.misfit or (number > 1 and self.is_within_chance(fit)):
                break
            self._allow(effort)
            fit = step(fit)
        return self._simplified(fit, start, lambda simpler, fit: simpler.misfit <= fit.misfit)
