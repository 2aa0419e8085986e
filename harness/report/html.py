"""report.html: one file that needs no network."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harness.errors import counted
from harness.findings import CAUSES
from harness.report.labels import DISTANCES, NOT_COMPARED, distance_of, facets, link
from harness.report.page_data import page_data
from harness.report.pages import write_page
from harness.report.summary import Residuals, Summary
from harness.store.folder import StoredRun

_SCRIPTS = ("common.js", "view.js", "pictures.js", "detail.js", "table.js", "theme.js")  # each uses earlier ones
_STYLES = ("report.css", "detail.css")
_MAX_VALUES = 12  # of one facet; those with the most failures are shown


class Rate(NamedTuple):
    value: str
    by_mode: list[tuple[int, int]]  # strict passes, and cases compared


def _histogram(run: StoredRun) -> dict[str, dict[str, int]]:
    counts = Counter((distance_of(result), result.mode) for result in run.results)
    return {value: {mode: counts[value, mode] for mode in run.info.settings.modes} for value in DISTANCES}


def _rate(value: str, tally: Counter[tuple[str, bool]], modes: Sequence[str]) -> Rate:
    return Rate(value, [(tally[mode, True], tally[mode, True] + tally[mode, False]) for mode in modes])


def _pass_rates(run: StoredRun) -> dict[str, tuple[list[Rate], Rate | None]]:
    """For each facet that varies: the rates of the values with the most failures, and one for all the others."""
    compared = [result for result in run.results if result.status not in NOT_COMPARED]
    kinds = Counter((r.api, r.dtype, r.shape, r.options, r.mode, r.aligned) for r in compared)
    examples = {(r.api, r.dtype, r.shape, r.options): r for r in compared}
    tallies: dict[str, dict[str, Counter[tuple[str, bool]]]] = defaultdict(lambda: defaultdict(Counter))
    for kind, count in kinds.items():
        for facet in facets(examples[kind[:4]]):
            name, _, value = facet.partition("=")
            tallies[name][value][kind[4:]] += count
    modes, rates = run.info.settings.modes, {}
    for name, values in tallies.items():
        ranked = sorted(values.items(), key=lambda item: -sum(item[1][mode, False] for mode in modes))
        rows, rest = [_rate(value, tally, modes) for value, tally in ranked[:_MAX_VALUES]], ranked[_MAX_VALUES:]
        others = _rate(counted(len(rest), "other"), sum((tally for _, tally in rest), Counter()), modes)
        if len(values) > 1 or name in ("dtype", "shape"):
            rates[name] = (sorted(rows), others if rest else None)
    return rates


def _by_cause(summary: Summary) -> dict[str, dict[str, Residuals]]:
    """Each cause's results by mode, the commonest cause first."""
    causes: dict[str, dict[str, Residuals]] = defaultdict(dict)
    for group in sorted(summary.residuals, key=lambda group: -group.cases):
        causes[group.cause][group.mode] = group
    return causes


def _fix_labels(summary: Summary) -> dict[tuple[str, str], list[str]]:
    labels = defaultdict(list)
    for mode, items in summary.plans.items():
        for item in items:
            for case_id in item.fix.case_ids:
                labels[case_id, mode].append(item.label)
    return labels


def write_html(run: StoredRun, summary: Summary) -> None:
    histogram = _histogram(run)
    write_page(
        run.folder / "report.html",
        "report.html",
        _STYLES,
        _SCRIPTS,
        name=run.folder.resolve().name,
        summary=summary,
        link=link,
        causes=CAUSES,
        by_cause=_by_cause(summary),
        distances=DISTANCES,
        histogram=histogram,
        tallest=max(count for counts in histogram.values() for count in counts.values()),
        rates=_pass_rates(run),
        unsupported=list(run.info.unsupported.items()),
        data=page_data(run, _fix_labels(summary)),
    )
