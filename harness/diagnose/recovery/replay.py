"""Putting both sides' recovered programs to the verifier, and mending them with what the case shows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from harness.arithmetic.choices import Assignment, Choice
from harness.arithmetic.program import differences
from harness.arithmetic.storing import pack
from harness.diagnose.changes import key_of
from harness.diagnose.draws import draw_count, fitting_draws, fresh_draws, like_the_case, ordinary_draws, simpler_models
from harness.diagnose.lab import Lab, Trial
from harness.diagnose.model import AnyModel, Inconclusive, is_wide
from harness.diagnose.recovery.alternatives import Effort
from harness.diagnose.recovery.boundaries import boundary_draws, fitted_on_boundaries
from harness.diagnose.recovery.deciding import deciding_draws
from harness.diagnose.recovery.knowledge import Recovered
from harness.diagnose.recovery.reading import readings
from harness.diagnose.recovery.recover import expected_of, recover
from harness.diagnose.recovery.search import Search
from harness.diagnose.samples import Sample, interpreter_for, observe
from harness.diagnose.verify import Claim, Contest, Proof, contradicted, prove
from harness.errors import InvalidCall
from harness.findings import Finding
from harness.ops import GRADIENT, Inputs
from harness.ops.dtypes import HALVES
from harness.ops.seeded import generate
from harness.sides.base import Side
from harness.sides.prediction import Prediction

_EXTREMES = ("large", "very_negative")  # families of values
_SERIES = 1, 2, 6  # of fresh draws, one for each attempt at a proof
_ORDINARY = 3  # the series of draws that stand for a case, where there is none


class Replay(NamedTuple):
    """Each pair is the candidate's and then the reference's."""

    assignments: list[Assignment]
    on_case: list[Sample]
    replayed: list[str]  # the outputs whose bits both programs give on the inputs that they were fitted to
    proof: Proof | None = None

    @property
    def proven(self) -> list[Finding]:
        return list(self.proof.findings.values()) if self.proof and self.proof.is_complete else []

    @property
    def model(self) -> AnyModel:
        return self.on_case[0].model

    @property
    def programs(self) -> str:
        if not self.replayed:
            return ""
        programs = (self.model.program(each, self.replayed) for each in self.assignments)
        return pack([self.on_case[0].interpreter.with_entries(program) for program in programs])


class _Attempt:
    """The best program so far for one side and one case."""

    def __init__(self, lab: Lab, side: Side, on_case: Sample, recovered: Recovered) -> None:
        self.lab, self.side, self.on_case, self.model = lab, side, on_case, on_case.model
        self.recovered, self.assignment = recovered, recovered.assignment
        self.extremes = cache(self._on_extreme_inputs)
        self._read = partial(readings, lab, side, self.model)
        self._refuting: list[Sample] = []
        self._is_half = self.model.call.dtype in HALVES
        self._effort = Effort.SHORT if self._is_half else Effort.COMMON

    @property
    def is_known(self) -> bool:
        return self.assignment == expected_of(self.lab, self.side, self.model)

    def _on_extreme_inputs(self) -> list[Sample]:
        samples, call = [], self.model.call
        for values in (values for values in _EXTREMES if values in call.VALUES):
            with suppress(InvalidCall, Inconclusive):
                call.check_values(values)
                draw = generate(call, values, 0)
                outputs = self.lab.run(self.side, call, draw)
                samples.append(Sample.of(self.model, interpreter_for(self.model, [draw]), [outputs]))
        return samples

    def gives(self, name: str) -> bool:
        """Whether the program gives this output's bits on the case."""
        return self.on_case.only([name]).is_given_by(self.model.program(self.assignment, self.model.outputs))

    def is_far(self, names: Sequence[str]) -> bool:
        return self.on_case.only(names).far_from(self.model.program(self.assignment, names))

    def _uncontradicted(self, search: Callable[[set[Choice]], Assignment]) -> Assignment:
        """Searches again without the rare choices that extreme inputs speak against."""
        found = search(set())
        return search(barred) if (barred := contradicted(found, self.extremes)) else found

    def end_large_error(self, samples: list[Sample]) -> None:
        """Switches rare and semantic choices, if that brings the program within rounding of the case."""

        def search(barred: set[Choice]) -> Assignment:
            among = Search(samples, lambda c: c.is_exceptional and c not in barred, unusual_inputs=True)
            return among.within_rounding(self.assignment, Effort.COMMON).assignment

        self.assignment = self._uncontradicted(search)

    def _fitted_to_draws(self, draws: list[Sample]) -> Assignment | None:
        """None unless it matches exactly. A close match proves nothing, and would mislead the hints."""
        # A total is one number a call, which is too little to change a formula that matched every row.
        has_totals = not draws[0].outputs.keys().isdisjoint(self.model.totals)
        by_rows = self.recovered.settled_by_rows if has_totals else frozenset()
        closed = {choice for choice in by_rows if choice.kind == "listed" and not choice.rare}
        search = Search(draws, lambda choice: choice not in closed, self._read, unusual_inputs=True)
        fit = search.run(self.assignment, self._effort)
        for choice, decision in fit.program.decisions.items():
            if fit.misfit and decision.is_long:
                fit = search.by_reading(choice, search.fit(self.assignment))
        return None if fit.misfit else fit.assignment

    def _fitted_to_the_case(self, samples: list[Sample], start: Assignment, barred: set[Choice]) -> Assignment:
        """Refits only rare choices, and functions in a wide type. The others can match one case by chance."""

        def is_open(choice: Choice) -> bool:
            return choice not in barred and (choice.is_exceptional or (choice.is_function and not self._is_half))

        return Search(samples, is_open, self._read, unusual_inputs=True).run(start, self._effort).assignment

    def mend(self, refuted: Claim) -> None:
        """The draws that refuted the claim are no longer fresh, so the program may now be fitted to them."""
        names = list(refuted.fresh[0].outputs)
        case = self.on_case.only(names)
        if self.is_far(names):
            self.end_large_error([case, *refuted.fresh])
            if self.is_far(names) or refuted._replace(assignment=self.assignment).holds():
                return
        earlier = observe(self.lab, self.side, self.model, fitting_draws(self.lab, self.model))
        self._refuting += refuted.fresh
        draws = [*self._refuting, earlier.only(names)]
        if (fitted := self._fitted_to_draws(draws)) is not None:
            self.assignment = self._uncontradicted(partial(self._fitted_to_the_case, [case, *draws], fitted))
        search = Search([case, *draws])
        if search.is_within_chance(search.fit(self.assignment)):
            orders = frozenset(choice for choice in self.recovered.settled if choice.kind == "order")
            fitted = fitted_on_boundaries(self.lab, self.side, search.samples, self.assignment, orders)
            self.assignment = self.assignment if fitted is None else fitted


def _of_the_reference(lab: Lab, on_case: Sample) -> Recovered:
    """Skips the search if the expected program matches the simplest call and the case. It is still verified."""
    model = simplest = on_case.model
    expected = expected_of(lab, lab.reference, model)
    matches = on_case.is_given_by(model.program(expected, model.outputs))
    if matches and isinstance(lab.reference, Prediction):
        return Recovered(expected, replayed=frozenset(model.outputs))
    while simpler := simpler_models(lab, simplest):
        simplest = simpler[-1]
    root = recover(lab, lab.reference, simplest)
    is_expected = root.replayed and root.assignment == expected_of(lab, lab.reference, simplest) and not root.failed
    if is_expected and matches:
        return Recovered(expected, replayed=frozenset(model.outputs))
    return recover(lab, lab.reference, model)


class _Inquiry:
    """Both sides' claims for one case, and the fresh inputs of one series that they are held to."""

    def __init__(self, lab: Lab, trial: Trial, attempts: list[_Attempt], replayed: list[str], series: int) -> None:
        self.lab, self.trial, self.attempts, self.model = lab, trial, attempts, attempts[0].model
        self.failing, self.series, self.has_boundaries = trial.failing, series, False
        # Outputs on which the sides agree are checked too, if both programs match them on the case.
        names = [name for name in replayed if name in self.failing or all(attempt.gives(name) for attempt in attempts)]
        self.claims = [
            Claim(each.assignment, each.on_case.only(names), [], each.extremes, each.is_known) for each in attempts
        ]
        draws = fresh_draws(lab, self.model, trial, series)
        choices = list(differences(*(claim.program() for claim in self.claims)))
        if GRADIENT in self.failing:  # each of its elements shows a function's value
            choices = [choice for choice in choices if not choice.is_function]
        rng = np.random.default_rng([series, 1])  # fresh_draws has the seed `series`
        apart = [each for choice in choices for each in self.model.draws_against_lookalikes(choice, draws[0], rng)]
        self._observe(draws + apart)

    def _observe(self, draws: list[Inputs]) -> None:
        if not draws:
            return
        interpreter = interpreter_for(self.model, draws)
        for attempt, claim in zip(self.attempts, self.claims, strict=True):
            results = [self.lab.run(attempt.side, self.trial.call, draw) for draw in draws]
            claim.fresh.append(Sample.of(self.model, interpreter, results).only(self.failing))

    def sharpen(self, contests: Sequence[Contest]) -> bool:
        before = len(self.claims[0].fresh)
        if self.model.call.dtype in HALVES:  # most differences hardly ever show there, and are costly to look for
            contests = [contest for contest in contests if contest.matters_to_the_case]
        if is_wide(self.model) and self.model.totals:
            contests = [contest for contest in contests if not self.is_won_elsewhere(contest)]
        find = partial(deciding_draws, self.lab, self.model, self.trial.inputs, series=self.series)
        draws = [draw for contest in contests for draw in find(contest)]
        self._observe(draws)
        may_use_boundaries = self.model.call.dtype in HALVES and not self.has_boundaries
        if may_use_boundaries and any(contest.missing and not contest.is_detail for contest in contests):
            self.has_boundaries = True
            self._observe(boundary_draws(self.lab, self.model, self.failing, self.series))
        return len(self.claims[0].fresh) > before

    def is_won_elsewhere(self, contest: Contest) -> bool:
        choice, own = contest.choice, contest.programs[0].decisions[contest.choice]
        for simpler in simpler_models(self.lab, self.model):
            program = simpler.program(contest.claim.assignment, simpler.outputs)
            is_alike = simpler.call.dtype == self.model.call.dtype and choice in program.decisions
            if is_alike and (choice.kind != "order" or program.decisions[choice].options == own.options):
                proof = established(self.lab, simpler)
                if proof and contest.key in proof.won:
                    return True
        return False

    def verdict(self) -> Proof | None:
        proof = prove(self.trial, self.claims[0], self.claims[1], self)
        outcome = "give" if proof else "miss"
        self.lab.notes.append(f"On the case and on fresh inputs the programs {outcome} both sides' bits.")
        if proof and not proof.is_complete:
            self.lab.notes.append("A choice that the case needs decides too few fresh results to be named.")
        return proof


def _proof(lab: Lab, trial: Trial, attempts: list[_Attempt], replayed: list[str]) -> Proof | None:
    """A refuted program is mended, and must then hold on new draws."""
    for series in _SERIES:
        inquiry = _Inquiry(lab, trial, attempts, replayed, series)
        if (proof := inquiry.verdict()) or series == _SERIES[-1]:
            return proof
        for attempt, claim in zip(attempts, inquiry.claims, strict=True):
            if not claim.holds():
                attempt.mend(claim)
        if all(attempt.assignment == claim.assignment for attempt, claim in zip(attempts, inquiry.claims, strict=True)):
            break
    return None


def established(lab: Lab, model: AnyModel) -> Proof | None:
    """What holds for a call on ordinary inputs, in those outputs that both sides' programs give."""

    def compute() -> Proof | None:
        notes, lab.notes = lab.notes, []
        try:
            pair = [recover(lab, side, model) for side in (lab.candidate, lab.reference)]
            names = [name for name in model.outputs if all(name in each.replayed for each in pair)]
            draws = ordinary_draws(lab, model, draw_count(lab, model, names), _ORDINARY) if names else []
            best: Trial | None = None
            for draw in draws:  # a total often agrees by chance
                trial = lab.trial(model.call, draw).differing_only_in(names)
                best = max(best or trial, trial, key=lambda each: len(each.failing))
                if len(best.failing) == len(names):
                    break
            return replay(lab, model, best).proof if best and best.failing else None
        except Inconclusive:
            return None
        finally:
            lab.notes = notes

    return lab.remember(("established", key_of(model.call)), compute)


def replay(lab: Lab, model: AnyModel, trial: Trial) -> Replay:
    interpreter = interpreter_for(model, [trial.inputs])
    actual, expected = (Sample.of(model, interpreter, [outputs]) for outputs in (trial.actual, trial.expected))
    attempts = [
        _Attempt(lab, lab.candidate, actual, recover(lab, lab.candidate, model)),
        _Attempt(lab, lab.reference, expected, _of_the_reference(lab, expected)),
    ]
    for who, attempt in zip(("candidate", "reference"), attempts, strict=True):
        outcomes = (f"{'gives' if name in attempt.recovered.replayed else 'misses'} {name}" for name in model.outputs)
        lab.notes.append(f"So far the {who}'s recovered program {' and '.join(outcomes)}.")
    replayed = [name for name in model.outputs if all(name in attempt.recovered.replayed for attempt in attempts)]

    proof = None
    if set(trial.failing) <= set(replayed):
        proof = _proof(lab, trial, attempts, replayed)
    else:  # a proof is impossible, but some choice may still explain a large error
        for attempt in attempts:
            if attempt.is_far(model.outputs):
                others = observe(lab, attempt.side, model, like_the_case(model, trial, 0))
                attempt.end_large_error([attempt.on_case, others])
    return Replay([attempt.assignment for attempt in attempts], [actual, expected], replayed, proof)
