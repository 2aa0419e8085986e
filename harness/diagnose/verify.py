"""The one place that may call a finding proven.

A list of differences is proven when
1. one program gives the candidate's bits and another the reference's, in every output that differs, on the whole
   case and on fresh inputs that neither was fitted to;
2. the two programs differ in just those choices;
3. each is needed: with the other side's value for it, each program loses its own side's bits. Each detail of
   an order, such as "online", must be needed too;
4. a choice that only extreme inputs show, such as a clamp, is not contradicted by other extreme inputs.

A plain observation needs no replay: the code that made it passes it through `observed`.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

from harness.arithmetic.choices import Assignment, Choice
from harness.arithmetic.describe import deed
from harness.arithmetic.functions import is_table
from harness.arithmetic.orders import Accumulator
from harness.arithmetic.plainer import plainer
from harness.arithmetic.program import Program, differences
from harness.arithmetic.rounding import HALVES
from harness.diagnose.differences import described
from harness.diagnose.lab import Trial
from harness.diagnose.samples import Sample
from harness.findings import Finding

Extremes: TypeAlias = Callable[[], Sequence[Sample]]  # a side's outputs on extreme inputs, asked for when needed


def observed(finding: Finding) -> Finding:
    """For a plain observation that claims no more: another shape, a changed input, two runs that differ."""
    return finding._replace(evidence="proven")


class Claim(NamedTuple):
    """That a program gives a side's bits."""

    assignment: Assignment
    case: Sample
    fresh: Sample
    extremes: Extremes  # on which the rare choices show

    def program(self, switches: Assignment | None = None) -> Program:
        return self.case.model.program({**self.assignment, **(switches or {})}, list(self.case.outputs))

    def holds(self, switches: Assignment | None = None) -> bool:
        program = self.program(switches)
        return self.case.is_given_by(program) and self.fresh.is_given_by(program)

    def switched(self, switches: Assignment) -> "Claim":
        return self._replace(assignment={**self.assignment, **switches})


def contradicted(assignment: Assignment, extremes: Extremes) -> set[Choice]:
    """The rare choices that fit a case only by accident: on other extreme inputs the default does better."""
    suspects = [choice for choice in assignment if choice.rare]

    def misfit(sample: Sample, left_out: Choice | None) -> float:
        kept = {choice: value for choice, value in assignment.items() if choice is not left_out}
        return sum(sample.misfits(sample.model.program(kept, list(sample.outputs))).values())

    return {
        c for sample in (extremes() if suspects else ()) for c in suspects if misfit(sample, c) < misfit(sample, None)
    }


def _may_hide_in_a_table(claim: Claim, choice: Choice) -> bool:
    """A table is read from the side, so it includes any rounding of its argument or result. That must be named."""
    return choice.kind == "rounding" and any(map(is_table, claim.program().assignment.values()))


def _reconciled(candidate: Claim, reference: Claim) -> tuple[Claim, Claim]:
    """The two claims without the differences that either side's bits do not need.

    Two formulas can cancel, so pairs are tried too. A pair that also gives the reference's bits is no difference.
    """
    unequal = differences(candidate.program(), reference.program())
    formulas = [choice for choice in unequal if choice.kind == "listed" and choice.cause != "semantics"]
    spared: set[Choice] = set()
    for choices in (*combinations(unequal, 1), *combinations(formulas, 2)):
        if not spared.isdisjoint(choices):
            continue
        as_candidate, as_reference = ({choice: unequal[choice][side] for choice in choices} for side in (0, 1))
        if reference.holds(as_candidate):
            reference = reference.switched(as_candidate)
            spared.update(choices)
        elif len(choices) == 1 and not _may_hide_in_a_table(candidate, choices[0]) and candidate.holds(as_reference):
            candidate = candidate.switched(as_reference)
            spared.update(choices)
    return _reconciled(candidate, reference) if spared else (candidate, reference)


def _plainest(claim: Claim, choice: Choice) -> Claim:
    """Without the details of an order that its bits do not need, such as "online" or "fusing each product"."""
    decision = claim.program().decisions.get(choice)
    if decision and decision.value != decision.default:
        for order in plainer(decision.value):
            if claim.holds({choice: order}):
                return _plainest(claim.switched({choice: order}), choice)
    return claim


def _narrowings(candidate: Claim, reference: Claim) -> Iterator[Finding]:
    """Roundings that the candidate needs, within a formula or a width that the reference does not have."""
    ours = reference.program().decisions
    for choice, (value, default, _) in candidate.program().decisions.items():
        is_half_sum = isinstance(value, Accumulator) and value.dtype in HALVES
        narrows = (is_half_sum or (choice.kind == "rounding" and value is not None)) and value != default
        is_comparable = choice in ours and ours[choice].allows(choice, value)
        if narrows and not is_comparable and not candidate.holds({choice: value.order if is_half_sum else None}):
            yield Finding("precision", choice.stage, deed(choice, value))


def prove(trial: Trial, candidate: Claim, reference: Claim) -> Sequence[Finding]:
    """Every difference, proven, or nothing."""
    needed = set(trial.failing)
    if not all(
        needed <= sample.outputs.keys() for claim in (candidate, reference) for sample in (claim.case, claim.fresh)
    ):
        return ()
    if not (candidate.holds() and reference.holds()):
        return ()
    if any(contradicted(claim.assignment, claim.extremes) for claim in (candidate, reference)):
        return ()
    theirs, ours = candidate.program().assignment, reference.program().assignment
    # Each program takes the other's values for the choices that it lacks, so that a switch of formula can bring them.
    candidate, reference = candidate._replace(assignment=ours | theirs), reference._replace(assignment=theirs | ours)
    candidate, reference = _reconciled(candidate, reference)
    for choice in differences(candidate.program(), reference.program()):
        candidate, reference = _plainest(candidate, choice), _plainest(reference, choice)
    draws = candidate.fresh.interpreter.draws
    experiment = (
        f"a replay gives each side's bits on the whole case and on {draws} fresh draws, and needs each of these"
    )
    switches = {choice: pair[0] for choice, pair in differences(candidate.program(), reference.program()).items()}
    findings = described(trial, reference.assignment, switches, [reference.case, reference.fresh])
    meanings = sum(finding.cause in ("semantics", "non_finite") for finding in findings)  # they stay first
    findings[meanings:meanings] = _narrowings(candidate, reference) if findings else ()
    return [finding._replace(evidence="proven", experiment=experiment) for finding in findings]
