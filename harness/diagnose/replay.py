"""Putting both sides' recovered programs to the verifier, and mending them with what the case shows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from harness.arithmetic.describe import side_by_side
from harness.arithmetic.program import Assignment, Choice
from harness.backends.base import Backend
from harness.cases.inputs import generate
from harness.diagnose.lab import Inconclusive, Lab, Trial
from harness.diagnose.model import AnyModel
from harness.diagnose.reading import readings
from harness.diagnose.recover import Recovered, fitting_sample, observe, recover, simpler_calls
from harness.diagnose.samples import Sample, alike, draw_count, interpreter_for, is_gross, ordinary_draws, totals_in
from harness.diagnose.search import COMMON, SHORT, Search
from harness.diagnose.verify import Claim, Extremes, contradicted, prove
from harness.errors import InvalidCall
from harness.findings import Finding
from harness.ops import Inputs
from harness.ops.dtypes import HALVES, widen

_ATTEMPTS = 2
_EXTREMES = ("large", "very_negative")  # families of values


class Replay(NamedTuple):
    """Each pair is the candidate's and then the reference's."""

    assignments: list[Assignment]
    on_case: list[Sample]
    replayed: list[str]  # the outputs whose bits both programs give on ordinary inputs
    proven: Sequence[Finding] = ()

    @property
    def programs(self) -> tuple[tuple[str, str], ...]:
        model, names = self.on_case[0].model, self.replayed
        return side_by_side(*(model.program(each, names) for each in self.assignments)) if names else ()


def _like_the_case(model: AnyModel, trial: Trial, series: int) -> list[Inputs]:
    """Many faults give the same NaN or the same large error on one input, and differ on its variations."""
    draw = alike(trial.inputs, series)
    if not any(
        is_gross(widen(trial.actual[n]), widen(trial.expected[n]), model.call.spec(n).dtype) for n in trial.failing
    ):
        return [draw]
    return [draw, *(each.inputs for each in model.variations(draw) if each.call is model.call)]


def _fresh_samples(lab: Lab, model: AnyModel, trial: Trial, series: int) -> list[Sample]:
    draws = [
        *_like_the_case(model, trial, series),
        *ordinary_draws(model, draw_count(lab, model, trial.failing), series),
    ]
    interpreter = interpreter_for(model, draws)
    sides = (lab.candidate, lab.reference)
    return [Sample.of(model, interpreter, [lab.run(side, trial.call, each) for each in draws]) for side in sides]


def _is_exceptional(choice: Choice) -> bool:
    """Whether only unusual inputs may show it."""
    return choice.rare or choice.cause == "semantics" or bool(choice.unfaithful)


def _extremes(lab: Lab, side: Backend, model: AnyModel) -> list[Sample]:
    samples = []
    for values in _EXTREMES:
        if values in model.call.VALUES:
            with suppress(InvalidCall, Inconclusive):
                model.call.check_values(values)
                samples.append(observe(lab, side, model, [generate(model.call, values, 0)]))
    return samples


def _uncontradicted(search: Callable[[set[Choice]], Assignment], extremes: Extremes) -> Assignment:
    """Searches again without the rare choices that extreme inputs speak against."""
    found = search(set())
    return search(barred) if (barred := contradicted(found, extremes)) else found


def _nearer(assignment: Assignment, samples: list[Sample], extremes: Extremes) -> Assignment:
    """With the meanings that bring a program within rounding of the case, if any do."""

    def search(barred: set[Choice]) -> Assignment:
        among = Search(samples, lambda choice: _is_exceptional(choice) and choice not in barred, rare=True)
        return among.approach(assignment, COMMON).assignment

    return _uncontradicted(search, extremes)


def _mended(lab: Lab, side: Backend, claim: Claim) -> Assignment:
    """The draws that refuted the claim are no longer fresh, so the program may now be fitted to them."""
    model, names, assignment = claim.case.model, list(claim.fresh.outputs), claim.assignment
    case = claim.case.only(names)
    if case.far_from(claim.program()):
        assignment = _nearer(assignment, [case, claim.fresh], claim.extremes)
        if case.far_from(model.program(assignment, names)) or claim._replace(assignment=assignment).holds():
            return assignment
    draws = [claim.fresh, fitting_sample(lab, side, model).only(names)]
    settled = recover(lab, side, model.call).by_rows if set(names) & set(totals_in(model)) else frozenset()
    read, effort = partial(readings, lab, side, model), SHORT if model.call.dtype in HALVES else COMMON
    on_draws = Search(draws, lambda choice: choice not in settled or choice.kind != "listed", read, rare=True)
    fit = on_draws.run(assignment, effort)
    if fit.misfit:
        return assignment

    # Some order or other fits one element by chance, and in a half type anything does.
    def is_open(choice: Choice) -> bool:
        return _is_exceptional(choice) or (choice.cause == "math_function" and model.call.dtype not in HALVES)

    def search(barred: set[Choice]) -> Assignment:
        among = Search([case, *draws], lambda choice: is_open(choice) and choice not in barred, read, rare=True)
        return among.run(fit.assignment, effort).assignment

    return _uncontradicted(search, claim.extremes)


def _of_the_reference(lab: Lab, on_case: Sample) -> Recovered:
    """The defaults need no fitting where they give the simplest call's bits and the case's. They are still verified."""
    model = simplest = on_case.model
    while simpler := simpler_calls(lab, simplest):
        simplest = simpler[-1].model()
    root = recover(lab, lab.reference, simplest.call)
    if root.replayed and not (
        root.assignment or root.failed or any(on_case.misfits(model.program({}, model.outputs)).values())
    ):
        return Recovered({}, replayed=frozenset(model.outputs))
    return recover(lab, lab.reference, model.call)


def replay(lab: Lab, model: AnyModel, trial: Trial) -> Replay:
    sides, failing = (lab.candidate, lab.reference), trial.failing
    interpreter = interpreter_for(model, [trial.inputs])
    on_case = [Sample.of(model, interpreter, [outputs]) for outputs in (trial.actual, trial.expected)]
    recovered = [recover(lab, lab.candidate, trial.call), _of_the_reference(lab, on_case[1])]
    assignments = [each.assignment for each in recovered]
    extremes = [cache(partial(_extremes, lab, side, model)) for side in sides]
    replayed = [name for name in model.outputs if all(name in each.replayed for each in recovered)]
    for who, each in zip(("candidate", "reference"), recovered, strict=True):
        outcomes = (f"{'gives' if name in each.replayed else 'misses'} {name}" for name in model.outputs)
        lab.notes.append(f"So far the {who}'s recovered program {' and '.join(outcomes)}.")

    if not set(failing) <= set(replayed):
        for side, sample in enumerate(on_case):
            if sample.far_from(model.program(assignments[side], model.outputs)):
                others = observe(lab, sides[side], model, _like_the_case(model, trial, 0))
                assignments[side] = _nearer(assignments[side], [sample, others], extremes[side])
        return Replay(assignments, on_case, replayed)

    for attempt in range(1, _ATTEMPTS + 1):
        # An output that agrees must go on agreeing, wherever the programs can tell.
        misfits = [
            s.only(replayed).misfits(model.program(a, replayed)) for s, a in zip(on_case, assignments, strict=True)
        ]
        names = [name for name in replayed if name in failing or not any(each[name] for each in misfits)]
        fresh = _fresh_samples(lab, model, trial, attempt)
        claims = [Claim(assignments[s], on_case[s].only(names), fresh[s].only(failing), extremes[s]) for s in (0, 1)]
        proven = prove(trial, *claims)
        lab.notes.append(
            f"On the case and on fresh inputs the programs {'give' if proven else 'miss'} both sides' bits."
        )
        if proven or attempt == _ATTEMPTS:
            break
        mended = [
            claim.assignment if claim.holds() else _mended(lab, side, claim)
            for side, claim in zip(sides, claims, strict=True)
        ]
        if mended == assignments:
            break
        assignments = mended
    return Replay(assignments, on_case, replayed, proven)
