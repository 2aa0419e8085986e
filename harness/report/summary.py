"""The figures that every report shows, computed once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.errors import counted
from harness.report.labels import NO_CAUSE, NOT_COMPARED, causes_of, facets
from harness.report.setting import cautions, facts, messages_of, reference_name, short_name, skips
from harness.report.work_list import Item, work_lists
from harness.store.folder import StoredRun
from harness.store.results import STATUSES, Result
from harness.store.settings import BUILT_IN_CANDIDATES

_DEFAULT_OPTIONS = {
    *("use_softmax=true", "values=normal", "axis=last", "weight=false", "smoothing=false"),
    *("layout=packed", "usage=plain", "gradients=input"),
}


class Residuals(NamedTuple):
    """The results of one mode that have one cause, whether or not it is their main one."""

    mode: str
    cause: str  # or their status, where they failed with no cause, as crashes do
    cases: int
    proven: int
    shared: str  # the options that all of them have
    example: Result

    @property
    def labels(self) -> list[str]:
        """Those that select exactly these results."""
        if self.cause in STATUSES:
            return [f"mode={self.mode}", f"status={self.cause}", f"cause={NO_CAUSE}"]
        return [f"mode={self.mode}", f"cause={self.cause}"]

    @property
    def shared_labels(self) -> list[str]:
        return [facet for facet in facets(self.example) if f", {facet}, " in f", {self.shared}, "]

    @property
    def explanation(self) -> str:
        """What the example's finding with this cause says."""
        sentences = [finding.sentence for finding in self.example.findings if finding.cause == self.cause]
        return sentences[0] if sentences and self.example.status == "mismatch" else self.example.message


@dataclass(frozen=True)
class ModeSummary:
    mode: str
    label: str
    statuses: Counter[str]
    strict: int  # without luck
    compared: int
    bit_identical: int
    is_complete: bool = True
    missing: int = 0
    unsupported: int = 0  # lines that were only counted; they are not in `statuses`
    measured: int = 0  # residuals where the closer side is known
    more_accurate: int = 0  # those where it is the candidate

    @property
    def lucky(self) -> int:
        return self.statuses["strict_pass"] - self.strict

    @property
    def share(self) -> str:
        """Rounded down, so that 100% means all. An unfinished run has none."""
        return f"{1000 * self.strict // self.compared / 10:.1f}%" if self.compared and self.is_complete else "-"

    @property
    def rest(self) -> list[tuple[str, str]]:
        """All that did not pass strictly: each count in words, with the label of its results if it has any."""
        counts = [(self.statuses[status], status, f"status={status}") for status in STATUSES[1:]]
        counts += [(self.lucky, "passed by luck", "luck=true"), (self.unsupported, "unsupported", "")]
        rest = [(f"{count:,} {words}", label) for count, words, label in counts if count]
        if not self.is_complete:
            rest.append((f"{self.missing:,} not run yet" if self.missing else "the run did not end", ""))
        return rest

    @property
    def others(self) -> str:
        return ", ".join(words for words, _ in self.rest)

    @property
    def accuracy(self) -> str:
        residuals = counted(self.measured, "residual")
        return f"The candidate is the more accurate side in {self.more_accurate:,} of {residuals} ({self.mode})."


@dataclass(frozen=True)
class Summary:
    modes: list[ModeSummary]
    residuals: list[Residuals]
    facts: list[tuple[str, str]]  # on what the run ran
    warnings: list[str]
    invalid: list[str]  # why each invalid line was rejected
    title: str = ""
    alarms: Sequence[str] = ()  # those of the warnings that put the counts themselves in doubt
    plans: Mapping[str, Sequence[Item]] = field(default_factory=dict)  # by mode

    @property
    def gain(self) -> int | None:
        return self.modes[1].strict - self.modes[0].strict if len(self.modes) == 2 else None

    @property
    def headed_plans(self) -> dict[str, Sequence[Item]]:
        """Where the flag changes nothing, the two modes' plans are one."""
        fixes = [[item.fix for item in items] for items in self.plans.values()]
        if len(self.modes) == 1 and fixes:
            return {"What to change": self.plans[self.modes[0].mode]}
        if len(fixes) == 2 and fixes[0] == fixes[1]:
            return {"What to change in both modes": self.plans[self.modes[-1].mode]}
        return {f"What to change in {mode}": items for mode, items in self.plans.items()}


def _mode_summary(run: StoredRun, mode: str) -> ModeSummary:
    results = [result for result in run.results if result.mode == mode]
    label = {"fast": "flag off (fast)", "compatible": "flag on (compatible)"}[mode]
    return ModeSummary(
        mode,
        label if run.info.settings.candidate in BUILT_IN_CANDIDATES else f"candidate ({mode})",
        Counter(result.status for result in results),
        strict=sum(result.aligned for result in results),
        compared=sum(result.status not in NOT_COMPARED for result in results),
        bit_identical=sum(bool(result.bit_identical) and result.aligned for result in results),
        is_complete=run.complete,
        missing=max(0, run.info.cases - len(results)),
        unsupported=sum(run.info.unsupported.values()),
        measured=sum(bool(result.closer) for result in results),
        more_accurate=sum(result.closer == "candidate" for result in results),
    )


def _shared(results: Sequence[Result]) -> str:
    kinds = {(result.api, result.dtype, result.shape, result.options): result for result in results}
    common = set.intersection(*(set(facets(result)) for result in kinds.values())) - _DEFAULT_OPTIONS
    return ", ".join(facet for facet in facets(results[0]) if facet in common)


def residuals_by_cause(results: Iterable[Result]) -> list[Residuals]:
    groups = defaultdict(list)
    for result in results:
        if result.status not in ("strict_pass", "skipped", "invalid_config"):
            for cause in causes_of(result):
                groups[result.mode, result.status if cause == NO_CAUSE else cause].append(result)
    return [
        Residuals(
            mode,
            cause,
            len(members),
            sum(member.evidence == "proven" for member in members),
            _shared(members),
            min(members, key=lambda member: (member.evidence != "proven", len(member.causes), len(member.config))),
        )
        for (mode, cause), members in sorted(groups.items(), key=lambda item: (item[0][0], -len(item[1]), item[0][1]))
    ]


def _alarms(run: StoredRun) -> list[str]:
    alarms = [run.superseded] if run.superseded else []
    if not run.complete:
        alarms.append(f"This run is unfinished: {run.missing:,} results are missing. Finish it with --resume.")
    if run.info.earlier_candidates:
        alarms.append("The candidate changed before a retest, so some results are an earlier version's.")
    return alarms


def _warnings(run: StoredRun) -> list[str]:
    warnings, reference = _alarms(run), run.info.environment["reference"]
    follows_this_cpu = run.info.settings.candidate == "kernels" and reference_name(run) == "PyTorch"
    if follows_this_cpu and reference["device"] == "cpu" and "AVX2" not in reference["processor"]:
        warnings.append("The compatible kernels follow PyTorch's AVX2 order, which this processor does not use.")
    return [*warnings, *cautions(run), *skips(run.results, run.info.unsupported)]


def summarise(run: StoredRun) -> Summary:
    return Summary(
        modes=[_mode_summary(run, mode) for mode in run.info.settings.modes],
        residuals=residuals_by_cause(run.results),
        facts=facts(run),
        warnings=_warnings(run),
        invalid=messages_of(run.results, "invalid_config"),
        title=f"{short_name(run.info.settings.candidate)} against {reference_name(run)}",
        alarms=_alarms(run),
        plans=work_lists(run),
    )
