"""Putting both sides' recovered programs to the verifier, and mending them with what the case shows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from harness.arithmetic.choices import Assignment, Choice
from harness.arithmetic.storing import pack
from harness.diagnose.draws import fitting_draws, fresh_draws, like_the_case, simpler_models
from harness.diagnose.lab import Lab, Trial
from harness.diagnose.model import AnyModel, Inconclusive
from harness.diagnose.recovery.alternatives import Effort
from harness.diagnose.recovery.knowledge import Recovered
from harness.diagnose.recovery.reading import readings
from harness.diagnose.recovery.recover import recover
from harness.diagnose.recovery.search import Search
from harness.diagnose.samples import Sample, interpreter_for, observe
from harness.diagnose.verify import Claim, contradicted, prove
from harness.errors import InvalidCall
from harness.findings import Finding
from harness.ops.dtypes import HALVES
from harness.ops.seeded import generate
from harness.sides.base import Side

_EXTREMES = ("large", "very_negative")  # families of values


class Replay(NamedTuple):
    """Each pair is the candidate's and then the reference's."""

    assignments: list[Assignment]
    on_case: list[Sample]
    replayed: list[str]  # the outputs whose bits both programs give on ordinary inputs
    proven: Sequence[Finding] = ()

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
        self._is_half = self.model.call.dtype in HALVES
        self._effort = Effort.SHORT if self._is_half else Effort.COMMON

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
        return None if fit.misfit else fit.assignment

    def _fitted_to_the_case(self, samples: list[Sample], start: Assignment, barred: set[Choice]) -> Assignment:
        """Refits only rare choices, and functions in a wide type. The others can match one case by chance."""

        def is_open(choice: Choice) -> bool:
            return choice not in barred and (choice.is_exceptional or (choice.is_function and not self._is_half))

        return Search(samples, is_open, self._read, unusual_inputs=True).run(start, self._effort).assignment

    def mend(self, refuted: Claim) -> None:
        """The draws that refuted the claim are no longer fresh, so the program may now be fitted to them."""
        names = list(refuted.fresh.outputs)
        case = self.on_case.only(names)
        if self.is_far(names):
            self.end_large_error([case, refuted.fresh])
            if self.is_far(names) or refuted._replace(assignment=self.assignment).holds():
                return
        earlier = observe(self.lab, self.side, self.model, fitting_draws(self.lab, self.model))
        draws = [refuted.fresh, earlier.only(names)]
        if (fitted := self._fitted_to_draws(draws)) is not None:
            self.assignment = self._uncontradicted(partial(self._fitted_to_the_case, [case, *draws], fitted))


def _of_the_reference(lab: Lab, on_case: Sample) -> Recovered:
    """Skips the search if the default program matches the simplest call and the case. It is still verified."""
    model = simplest = on_case.model
    while simpler := simpler_models(lab, simplest):
        simplest = simpler[-1]
    root = recover(lab, lab.reference, simplest)
    is_default = root.replayed and not root.assignment and not root.failed
    if is_default and on_case.is_given_by(model.program({}, model.outputs)):
        return Recovered({}, replayed=frozenset(model.outputs))
    return recover(lab, lab.reference, model)


def _claims(lab: Lab, trial: Trial, attempts: list[_Attempt], replayed: list[str], series: int) -> list[Claim]:
    model, failing = attempts[0].model, trial.failing
    # Outputs on which the sides agree are checked too, if both programs match them on the case.
    names = [name for name in replayed if name in failing or all(attempt.gives(name) for attempt in attempts)]
    draws = fresh_draws(lab, model, trial, series)
    interpreter, claims = interpreter_for(model, draws), []
    for attempt in attempts:
        fresh = Sample.of(model, interpreter, [lab.run(attempt.side, trial.call, draw) for draw in draws])
        claims.append(Claim(attempt.assignment, attempt.on_case.only(names), fresh.only(failing), attempt.extremes))
    return claims


def _proof(lab: Lab, trial: Trial, attempts: list[_Attempt], replayed: list[str]) -> Sequence[Finding]:
    """A refuted program is mended once, and must then hold on new draws."""

    def verdict(claims: list[Claim]) -> Sequence[Finding]:
        proven = prove(trial, *claims)
        outcome = "give" if proven else "miss"
        lab.notes.append(f"On the case and on fresh inputs the programs {outcome} both sides' bits.")
        return proven

    claims = _claims(lab, trial, attempts, replayed, series=1)
    if proven := verdict(claims):
        return proven
    for attempt, claim in zip(attempts, claims, strict=True):
        if not claim.holds():
            attempt.mend(claim)
    if all(attempt.assignment == claim.assignment for attempt, claim in zip(attempts, claims, strict=True)):
        return ()
    return verdict(_claims(lab, trial, attempts, replayed, series=2))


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

    proven: Sequence[Finding] = ()
    if set(trial.failing) <= set(replayed):
        proven = _proof(lab, trial, attempts, replayed)
    else:  # a proof is impossible, but some choice may still explain a large error
        for attempt in attempts:
            if attempt.is_far(model.outputs):
                others = observe(lab, attempt.side, model, like_the_case(model, trial, 0))
                attempt.end_large_error([attempt.on_case, others])
    return Replay([attempt.assignment for attempt in attempts], [actual, expected], replayed, proven)
