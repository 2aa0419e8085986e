"""The one place that may call a finding proven.

A list of differences is proven when
1. one program gives the candidate's bits and another the reference's, in every output that differs, on the whole
   case and on fresh inputs that neither was fitted to;
2. the two programs differ in just those choices;
3. each decides enough fresh results: with the other side's value for it, a program misses its own side's bits in
   counting.ENOUGH of them. A detail of an order, such as "online", goes unsaid unless it does too;
4. a choice that only extreme inputs show, such as a clamp, is not contradicted by other extreme inputs.

Of two meanings that the evidence does not tell apart, a sentence says only what they share.
A plain observation needs no replay: the code that made it passes it through `observed`.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple, Protocol, TypeAlias

from harness.arithmetic.choices import Assignment, Choice, SumSite
from harness.arithmetic.describe import deed
from harness.arithmetic.functions import is_table
from harness.arithmetic.orders import Accumulator, Order
from harness.arithmetic.plainer import plainer, without_idle_loops
from harness.arithmetic.program import Program, differences
from harness.arithmetic.rounding import HALVES
from harness.diagnose.counting import ENOUGH, decided
from harness.diagnose.differences import described, shared_deed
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
    fresh: list[Sample]  # it grows when a choice needs more evidence
    extremes: Extremes  # on which the rare choices show
    is_known: bool = False  # no search found the program, so it cannot have fitted by accident

    def program(self, switches: Assignment | None = None) -> Program:
        return self.case.model.program({**self.assignment, **(switches or {})}, list(self.case.outputs))

    def holds(self, switches: Assignment | None = None) -> bool:
        program = self.program(switches)
        return all(sample.is_given_by(program) for sample in (self.case, *self.fresh))

    def switched(self, switches: Assignment) -> "Claim":
        return self._replace(assignment={**self.assignment, **switches})


class Contest(NamedTuple):
    """A claim's value for one choice, against a rival value."""

    claim: Claim
    choice: Choice
    rival: Any
    is_detail: bool = False  # the rival is the same order, without one of its details

    @property
    def programs(self) -> tuple[Program, Program]:
        return self.claim.program(), self.claim.program({self.choice: self.rival})

    @property
    def key(self) -> tuple[Choice, Any, Any]:
        return self.choice, self.claim.program().assignment[self.choice], self.rival

    @property
    def missing(self) -> int:
        """The fresh results that it has still to decide."""
        (named, rival), missing = self.programs, ENOUGH
        for sample in self.claim.fresh:
            if missing > 0:
                missing -= decided(sample.model, named, rival, sample.outputs, sample.replay(rival)).sum()
        return max(int(missing), 0)

    @property
    def matters_to_the_case(self) -> bool:
        return not self.claim.case.is_given_by(self.programs[1])


class Inquiry(Protocol):
    """How the verifier gets more evidence."""

    def sharpen(self, contests: Sequence[Contest]) -> bool:
        """Adds fresh samples that these contests decide to both claims. False if it found none."""

    def is_won_elsewhere(self, contest: Contest) -> bool:
        """Whether it was decided often enough in a simpler call of the same dtype."""


class Proof(NamedTuple):
    findings: dict[Choice, Finding]  # those with enough evidence, the main one first
    assignments: tuple[Assignment, Assignment]  # without the differences that nothing needs
    won: frozenset[Hashable]  # the keys of the contests
    is_complete: bool  # the case needs no other choice. Only then are the findings proven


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


def _reconciled(candidate: Claim, reference: Claim, *earlier: dict[Choice, tuple[Any, Any]]) -> tuple[Claim, Claim]:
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
    left = differences(candidate.program(), reference.program())
    is_stuck = left in (unequal, *earlier)  # a switch can bring another difference back, so the count need not fall
    return (candidate, reference) if is_stuck else _reconciled(candidate, reference, unequal, *earlier)


def _without_a_detail(claim: Claim, choice: Choice) -> Iterator[Order]:
    """PyTorch's own order keeps its details, which no search has found."""
    own = claim.program().assignment.get(choice)
    if own != claim._replace(assignment={}).program().assignment.get(choice):
        yield from plainer(own)


def _plainest(claim: Claim, choice: Choice) -> Claim:
    """Without the details of an order that its bits do not need, such as "online" or "fusing each product"."""
    decision = claim.program().decisions.get(choice)
    if decision and isinstance(decision.options, SumSite):
        same = without_idle_loops(decision.value, decision.options.count)
        claim = claim.switched({choice: same}) if same != decision.value and claim.holds({choice: same}) else claim
    for order in _without_a_detail(claim, choice):
        if claim.holds({choice: order}):
            return _plainest(claim.switched({choice: order}), choice)
    return claim


def _narrowings(candidate: Claim, reference: Claim) -> Iterator[Contest]:
    """Roundings that the candidate needs, within a formula or a width that the reference does not have."""
    ours = reference.program().decisions
    for choice, (value, default, _) in candidate.program().decisions.items():
        is_half_sum = isinstance(value, Accumulator) and value.dtype in HALVES
        narrows = (is_half_sum or (choice.kind == "rounding" and value is not None)) and value != default
        is_comparable = choice in ours and ours[choice].allows(choice, value)
        wide = value.order if is_half_sum else None
        if narrows and not is_comparable and not candidate.holds({choice: wide}):
            yield Contest(candidate, choice, wide)


def _settled(candidate: Claim, reference: Claim) -> tuple[Claim, Claim]:
    """The two claims with as few and as plain differences as give their bits."""
    theirs, ours = candidate.program().assignment, reference.program().assignment
    # Each program takes the other's values for the choices that it lacks, so that a switch of formula can bring them.
    candidate, reference = candidate._replace(assignment=ours | theirs), reference._replace(assignment=theirs | ours)
    candidate, reference = _reconciled(candidate, reference)
    for choice in differences(candidate.program(), reference.program()):
        candidate, reference = _plainest(candidate, choice), _plainest(reference, choice)
    return candidate, reference


def _contests(candidate: Claim, reference: Claim) -> Iterator[Contest]:
    """All that the sentences would assert."""
    for choice, pair in differences(candidate.program(), reference.program()).items():
        for claim, other in ((candidate, pair[1]), (reference, pair[0])):
            if claim.is_known and claim is reference:
                continue
            if not (_may_hide_in_a_table(claim, choice) and claim.holds({choice: other})):
                yield Contest(claim, choice, other)
            yield from (Contest(claim, choice, order, is_detail=True) for order in _without_a_detail(claim, choice))
    yield from _narrowings(candidate, reference)


def _gives_the_bits(trial: Trial, claims: Sequence[Claim]) -> bool:
    needed = set(trial.failing)
    is_covered = all(needed <= sample.outputs.keys() for claim in claims for sample in (claim.case, *claim.fresh))
    return is_covered and all(claim.holds() for claim in claims)


def _without_weak_details(claim: Claim, choice: Choice, order: Any) -> Any:
    weak = (each for each in plainer(order) if Contest(claim, choice, each).missing)
    return order if (plain := next(weak, None)) is None else _without_weak_details(claim, choice, plain)


def _findings(trial: Trial, candidate: Claim, reference: Claim) -> dict[Choice, Finding]:
    switches = {choice: pair[0] for choice, pair in differences(candidate.program(), reference.program()).items()}
    found = described(trial, reference.assignment, switches, [reference.case, *reference.fresh])
    for choice, finding in found.items():
        if choice.cause == "semantics":
            theirs, ours = (shared_deed(choice, claim.program(), claim.holds) for claim in (candidate, reference))
            found[choice] = finding._replace(candidate=theirs, reference=ours)
    meanings = {c: finding for c, finding in found.items() if finding.cause in ("semantics", "non_finite")}
    narrowings = {}
    for contest in _narrowings(candidate, reference) if found else ():
        choice, (named, wide) = contest.choice, contest.programs
        misfits = [sample.misfits(wide) for sample in (candidate.case, *candidate.fresh)]
        touched = tuple(name for name in trial.failing if any(each[name] for each in misfits))
        narrowings[choice] = Finding("precision", choice.stage, deed(choice, named.assignment[choice]), "", touched)
    return meanings | narrowings | found


def prove(trial: Trial, candidate: Claim, reference: Claim, inquiry: Inquiry) -> Proof | None:
    """None if a program misses its side's bits."""
    claims, tried = (candidate, reference), set[Hashable]()
    if not _gives_the_bits(trial, claims) or any(contradicted(each.assignment, each.extremes) for each in claims):
        return None
    while True:
        candidate, reference = _settled(*claims)
        contests = list(_contests(candidate, reference))
        undecided = [contest for contest in contests if contest.missing]
        untried = [contest for contest in undecided if contest.key not in tried]
        tried.update(contest.key for contest in untried)
        if not (untried and inquiry.sharpen(untried)):
            break
        if not _gives_the_bits(trial, claims):
            return None
    lost = [contest for contest in undecided if not inquiry.is_won_elsewhere(contest)]
    unnamed = [contest for contest in lost if not contest.is_detail]
    findings = _findings(trial, candidate, reference)
    for claim, choice, _, is_detail in lost:
        if is_detail and choice in findings:
            words = deed(choice, _without_weak_details(claim, choice, claim.program().assignment[choice]))
            own = findings[choice]
            findings[choice] = own._replace(candidate=words) if claim is candidate else own._replace(reference=words)
        else:
            findings.pop(choice, None)
    is_complete = bool(findings) and not any(contest.matters_to_the_case for contest in unnamed)
    draws = sum(sample.interpreter.draws for sample in candidate.fresh)
    experiment = (
        f"a replay gives each side's bits on the whole case and on {draws} fresh draws, and needs each of these"
    )
    if is_complete:
        findings = {c: finding._replace(evidence="proven", experiment=experiment) for c, finding in findings.items()}
    won = frozenset(contest.key for contest in contests) - {contest.key for contest in lost}
    return Proof(findings, (candidate.assignment, reference.assignment), won, is_complete)


def replayed_in_pieces(finding: Finding) -> Finding:
    """For a counted finding of a part of a case, once both programs have given the bits of all of it."""
    experiment = (
        "a replay gives each side's bits on the whole case, and on fresh draws of a part it needs each of these"
    )
    return finding._replace(evidence="proven", experiment=experiment)
