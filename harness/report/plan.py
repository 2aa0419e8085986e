"""The order in which to fix a run's findings, and how many cases each fix makes strict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from harness.findings import Finding
from harness.report.limits import FAULTS, faults_of, is_gross
from harness.store.results import Result

_Key: TypeAlias = tuple[str, ...]
_Waiting: TypeAlias = Counter[frozenset[_Key]]  # replayed cases, by the fixes that they still need

_WRONG = (*FAULTS, "shape_or_dtype")  # these give a wrong result, however near
_WRONG_RESULT, _LARGE_ERROR, _REFUSED_CALL, _ROUNDING = range(4)


class Fix(NamedTuple):
    finding: Finding  # as its first case has it, without that case's detail
    case_ids: tuple[str, ...]  # all that have it
    proven: int  # of those, the cases whose whole diagnosis is proven
    strict: int  # cases that become strict once this fix and all before it are made
    alone: int  # cases that become strict by this fix and no other
    replayed: int  # its cases of which a replay shows what they need
    error: float  # the candidate's worst in its cases, in epsilons, if that is beyond rounding. Else 0


def _urgency(finding: Finding, result: Result) -> int:
    """A rounding answers for a large error only where the case has no other finding."""
    is_the_references = finding.cause == "non_finite" and finding.cause not in faults_of(result)
    if finding.cause in _WRONG and not is_the_references:
        return _WRONG_RESULT
    if result.status == "candidate_error":
        return _REFUSED_CALL
    if finding.cause == "layout" and is_gross(result):  # otherwise strides only change an order
        return _WRONG_RESULT
    return _LARGE_ERROR if len(result.findings) == 1 and is_gross(result) else _ROUNDING


def _next_fix(urgent: Iterable[_Key], waiting: _Waiting, cases: Mapping[_Key, list[str]]) -> _Key:
    """A fix that completes no case yet is worth its share of those that it brings nearer."""
    progress: dict[_Key, float] = defaultdict(float)
    for needs, count in waiting.items():
        for key in needs:
            progress[key] += count / len(needs)
    return min(urgent, key=lambda key: (-round(progress[key], 6), -waiting[frozenset([key])], -len(cases[key]), key))


def plan_of_fixes(results: Iterable[Result]) -> list[Fix]:
    """For the results of one mode. Each distinct finding comes once: wrong results first, and roundings last.

    Among equals, the one that does most for the run leads. A case counts as strict only if a replay showed that
    switching its findings gives the reference's bits.
    """
    examples: dict[_Key, Finding] = {}
    case_ids: dict[_Key, list[str]] = defaultdict(list)
    urgency: dict[_Key, int] = {}
    errors: dict[_Key, float] = defaultdict(float)
    proven: Counter[_Key] = Counter()
    replays: Counter[_Key] = Counter()
    waiting: _Waiting = Counter()
    for result in results:
        if result.status in ("strict_pass", "reference_error"):
            continue
        own: dict[_Key, Finding] = {finding.key: finding for finding in result.findings}
        is_proven = all(finding.evidence == "proven" for finding in result.findings)
        for key, finding in own.items():
            examples.setdefault(key, finding._replace(detail=""))
            case_ids[key].append(result.case_id)
            level = _urgency(finding, result)
            urgency[key] = min(urgency.get(key, level), level)
            if level != _ROUNDING and is_gross(result):
                errors[key] = max([errors[key], *(error.candidate for error in result.errors)])
            proven[key] += is_proven
        if own and result.programs and is_proven:
            waiting[frozenset(own)] += 1
            replays.update(own.keys())

    alone, strict, fixes = {key: waiting[frozenset([key])] for key in examples}, 0, []
    for level in sorted(set(urgency.values())):
        left = {key for key in examples if urgency[key] == level}
        replayed = left & replays.keys()
        others = sorted(left - replayed, key=lambda key: (-len(case_ids[key]), key))
        while replayed or others:
            key = _next_fix(replayed, waiting, case_ids) if replayed else others.pop(0)
            replayed.discard(key)
            before, waiting = waiting, Counter()
            for needs, count in before.items():
                waiting[needs - {key}] += count
            strict += waiting.pop(frozenset(), 0)
            counts = proven[key], strict, alone[key], replays[key]
            fixes.append(Fix(examples[key], tuple(case_ids[key]), *counts, errors[key]))
    return fixes
