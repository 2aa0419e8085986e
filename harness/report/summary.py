"""The figures that every report shows, computed once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.report.setting import cautions, facts, messages_of, reference_name, skips
from harness.store.folder import Run
from harness.store.results import STATUSES, Result
from harness.store.settings import BUILT_IN_CANDIDATES

# Neither says anything about the candidate.
NOT_COMPARED = ("skipped", "invalid_config", "reference_error")
_DEFAULT_OPTIONS = {"use_softmax=true", "values=normal", "axis=last", "weight=false", "smoothing=false"}


def facets(result: Result) -> list[str]:
    """What a case is, as key=value."""
    return [f"api={result.api}", f"dtype={result.dtype}", f"shape={result.shape}", *result.options.split()]


class Residuals(NamedTuple):
    mode: str
    cause: str
    cases: int
    proven: int
    shared: str  # the options that all of them have
    example: Result

    @property
    def explanation(self) -> str:
        """What the example's main finding says."""
        example = self.example
        return example.findings[0].sentence if example.findings and example.status == "mismatch" else example.message


@dataclass(frozen=True)
class ModeSummary:
    mode: str
    label: str
    statuses: Counter[str]
    strict: int  # without luck
    compared: int
    bit_identical: int

    @property
    def lucky(self) -> int:
        return self.statuses["strict_pass"] - self.strict

    @property
    def share(self) -> str:
        """Rounded down, so that 100% means all."""
        return f"{1000 * self.strict // self.compared / 10:.1f}%" if self.compared else "-"

    @property
    def others(self) -> str:
        counts = [f"{self.statuses[status]:,} {status}" for status in STATUSES[1:] if self.statuses[status]]
        return ", ".join(counts + [f"{self.lucky:,} passed by luck"] * bool(self.lucky))


@dataclass(frozen=True)
class Summary:
    modes: list[ModeSummary]
    residuals: list[Residuals]
    facts: list[tuple[str, str]]  # on what the run ran
    warnings: list[str]
    invalid: list[str]  # why each invalid line was rejected

    @property
    def gain(self) -> int | None:
        return self.modes[1].strict - self.modes[0].strict if len(self.modes) == 2 else None


def _mode_summary(run: Run, mode: str) -> ModeSummary:
    results = [result for result in run.results if result.mode == mode]
    label = {"fast": "flag off (fast)", "compatible": "flag on (compatible)"}[mode]
    return ModeSummary(
        mode,
        label if run.info.settings.candidate in BUILT_IN_CANDIDATES else f"candidate ({mode})",
        Counter(result.status for result in results),
        sum(result.aligned for result in results),
        sum(result.status not in NOT_COMPARED for result in results),
        sum(bool(result.bit_identical) and result.aligned for result in results),
    )


def _shared(results: Sequence[Result]) -> str:
    kinds = {(result.api, result.dtype, result.shape, result.options): result for result in results}
    common = set.intersection(*(set(facets(result)) for result in kinds.values())) - _DEFAULT_OPTIONS
    return ", ".join(facet for facet in facets(results[0]) if facet in common)


def residuals_by_cause(results: Iterable[Result]) -> list[Residuals]:
    """Results that failed with no cause, such as crashes, are listed under their status."""
    groups = defaultdict(list)
    for result in results:
        if result.status not in ("strict_pass", "skipped", "invalid_config"):
            groups[result.mode, result.cause or result.status].append(result)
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


def _warnings(run: Run) -> list[str]:
    settings, environment, warnings = run.info.settings, run.info.environment, []
    if not run.complete:
        warnings.append(f"This run is unfinished: {run.missing:,} results are missing. Finish it with --resume.")
    if run.info.earlier_candidates:
        warnings.append("The candidate changed before a retest, so some results are an earlier version's.")
    reference = environment["reference"]
    follows_this_cpu = settings.candidate == "kernels" and reference_name(run) == "PyTorch"
    if follows_this_cpu and reference["device"] == "cpu" and "AVX2" not in reference["processor"]:
        warnings.append("The compatible kernels follow PyTorch's AVX2 order, which this processor does not use.")
    return [*warnings, *cautions(run), *skips(run.results)]


def summarise(run: Run) -> Summary:
    modes = [_mode_summary(run, mode) for mode in run.info.settings.modes]
    invalid = messages_of(run.results, "invalid_config")
    return Summary(modes, residuals_by_cause(run.results), facts(run), _warnings(run), invalid)
