"""The order in which to fix a run's findings, and how many cases each step makes strict."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from harness.findings import Finding
from harness.store.results import Result

_Key: TypeAlias = tuple[str, ...]


class Fix(NamedTuple):
    finding: Finding  # as its first case has it, without that case's detail
    case_ids: tuple[str, ...]  # all that have it
    proven: int  # of those
    strict: int  # cases that become strict once this fix and all before it are made


def plan_of_fixes(results: Iterable[Result]) -> list[Fix]:
    """For the results of one mode. Each distinct finding comes once, the one that does most for the run first.

    A case counts as strict only if a replay showed that switching its findings gives the reference's bits.
    """
    examples: dict[_Key, Finding] = {}
    case_ids: dict[_Key, list[str]] = defaultdict(list)
    proven: Counter[_Key] = Counter()
    waiting: Counter[frozenset[_Key]] = Counter()  # replayed cases, by the fixes that they still need
    for result in results:
        if result.status in ("strict_pass", "reference_error"):
            continue
        own: dict[_Key, Finding] = {finding.key: finding for finding in result.findings}
        for key, finding in own.items():
            examples.setdefault(key, finding._replace(detail=""))
            case_ids[key].append(result.case_id)
            proven[key] += finding.evidence == "proven"
        if own and result.programs and all(finding.evidence == "proven" for finding in own.values()):
            waiting[frozenset(own)] += 1

    order, strict = {}, 0
    while waiting:
        # A fix that completes no case yet is worth its share of those that it brings nearer.
        completed: Counter[_Key] = Counter()
        progress: dict[_Key, float] = defaultdict(float)
        for needs, count in waiting.items():
            for key in needs:
                completed[key] += count * (len(needs) == 1)
                progress[key] += count / len(needs)
        best = min(progress, key=lambda key: (-round(progress[key], 6), -completed[key], key))
        order[best] = strict = strict + completed[best]
        before, waiting = waiting, Counter()
        for needs, count in before.items():
            if rest := needs - {best}:
                waiting[rest] += count
    others = sorted(examples.keys() - order.keys(), key=lambda key: (-len(case_ids[key]), key))
    order |= dict.fromkeys(others, strict)
    return [Fix(examples[key], tuple(case_ids[key]), proven[key], count) for key, count in order.items()]
