"""Writing to the terminal. Nothing that passes through here is read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from harness.report.text import explain_command, printable

if TYPE_CHECKING:
    from harness.report.summary import Summary
    from harness.store.folder import StoredRun

_FIXES = 5


def say(text: str = "", stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def complain(text: str) -> None:
    say(text, sys.stderr)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of whole numbers are set to the right."""
    from rich.console import Console
    from rich.table import Table

    rows, table = list(rows), Table(box=None, pad_edge=False)
    for column, title in enumerate(header):
        table.add_column(title, justify="right" if all(isinstance(row[column], int) for row in rows) else "left")
    for row in rows:
        table.add_row(*(f"{value:,}" if isinstance(value, int) else printable(str(value)) for value in row))
    console = Console(width=sys.maxsize, force_terminal=False, markup=False, emoji=False)  # so it never wraps
    for line in console.render_lines(table, pad=False):
        say("".join(segment.text for segment in line).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A live bar on a terminal; in a log, a line for every tenth."""
    if not sys.stderr.isatty():
        tenths = 0

        def log(done: int, total: int) -> None:
            nonlocal tenths
            if total >= 100 and 10 * done // total > tenths:
                tenths = 10 * done // total
                complain(f"{done:,} of {total:,} results")

        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def say_summary(run: "StoredRun", summary: "Summary") -> None:
    say()
    rows: list[Sequence[object]] = [(m.label, m.strict, m.compared, m.share, m.others) for m in summary.modes]
    say_table(["Mode", "Strict passes", "Compared", "Share", "The rest"], rows)
    if summary.gain is not None:
        say(f"Gain with the flag on: {summary.gain:+,}")
    for mode in summary.modes:
        if mode.more_accurate:
            say(mode.accuracy)
    for heading, items in summary.headed_plans.items():
        say(f"\n{heading}")
        for item in items[:_FIXES]:
            say(f"  {item.number}. {item.fix.finding.sentence}\n     {item.figures}")
        if len(items) > _FIXES:
            say(f"  and {len(items) - _FIXES:,} more in the report")
    if summary.residuals:
        say()
        rows = [(r.mode, r.cause, r.cases, r.proven, r.example.case_id, r.shared or "-") for r in summary.residuals]
        say_table(["Mode", "Residuals by cause", "Cases", "Proven", "Example", "They share"], rows)
        first = summary.residuals[0].example
        say(f"\n{first.case_id}: {first.config}\n{first.message}")
        say(f"Next: {explain_command(run.folder, first.case_id, first.mode)}")
    if invalid := summary.invalid:
        say(
            "\n"
            + "\n".join(invalid[:5])
            + (f"\nand {len(invalid) - 5:,} more invalid lines" if len(invalid) > 5 else "")
        )
    say()
    for line in (*summary.warnings, *(f"{name}: {value}" for name, value in summary.facts[:2])):
        say(line)
    say(f"Report: {run.folder / 'report.html'}")
