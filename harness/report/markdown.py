"""A summary to paste into a pull request."""

from collections.abc import Iterable, Sequence

from harness.files import replacing
from harness.report.summary import Summary
from harness.report.text import markdown
from harness.store.folder import Run


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [header, ["---"] * len(header), *([markdown(str(value)) for value in row] for row in rows)]
    return [*(f"| {' | '.join(line)} |" for line in lines), ""]


def write_markdown(run: Run, summary: Summary) -> None:
    lines = ["## zeroulp: strict passes against PyTorch", ""]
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
    lines += [line for warning in summary.warnings for line in (f"> {markdown(warning)}", "")]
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
