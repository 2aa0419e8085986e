"""A summary to paste into a pull request."""

from collections.abc import Iterable, Sequence

from harness.files import replacing
from harness.report.setting import reference_name
from harness.report.summary import Summary
from harness.report.text import markdown
from harness.store.folder import StoredRun

_FIXES = 10


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [header, ["---"] * len(header), *([markdown(str(value)) for value in row] for row in rows)]
    return [*(f"| {' | '.join(line)} |" for line in lines), ""]


def write_markdown(run: StoredRun, summary: Summary) -> None:
    lines = [f"## zeroulp: strict passes against {markdown(reference_name(run))}", ""]
    stages = ["Before: ", "After: "] if summary.gain is not None else [""]
    lines += table(
        ["Mode", "Strict passes", "Compared", "Share", "The rest"],
        [
            (stage + m.label, m.strict, m.compared, m.share, m.others)
            for stage, m in zip(stages, summary.modes, strict=True)
        ],
    )
    if summary.gain is not None:
        lines += [f"Gain with the flag on: **{summary.gain:+,}**", ""]
    lines += [line for mode in summary.modes if mode.more_accurate for line in (mode.accuracy, "")]
    for warning in summary.warnings:
        first, *reasons = warning.split("\n  ")
        lines += [f"> {markdown(first)}", *(f"> - {markdown(reason)}" for reason in reasons), ""]
    for heading, items in summary.headed_plans.items():
        lines += [f"### {heading}", ""]
        lines += [f"{i.number}. {markdown(i.fix.finding.sentence)} *{markdown(i.figures)}*" for i in items[:_FIXES]]
        lines += ["", f"The report has {len(items) - _FIXES:,} more.", ""] if len(items) > _FIXES else [""]
    if summary.residuals:
        lines += ["### Residuals by cause", ""]
        lines += table(
            ["Mode", "Cause", "Cases", "Proven", "They share", "Example"],
            [
                (r.mode, r.cause, r.cases, r.proven, r.shared, f"{r.example.case_id}: {r.explanation}")
                for r in summary.residuals
            ],
        )
    lines += [f"- {name}: {markdown(value)}" for name, value in summary.facts]
    with replacing(run.folder / "summary.md") as file:
        file.write("\n".join(lines) + "\n")
