"""What gate, diff and report do with traces of models."""

from pathlib import Path
from typing import NoReturn

import typer

from harness.cli.console import say
from harness.errors import UsageError
from harness.report.trace_text import first_source, paragraphs
from harness.store.traces import Parting, is_trace

__all__ = ["diff_traces", "gate_trace", "is_trace", "report_trace"]


def gate_trace(folder: Path, has_options: bool) -> NoReturn:
    if has_options:
        raise UsageError(f"{folder} is a trace, which passes only with no source. It takes no limit and no baseline.")
    parting = Parting.read(folder)
    say(f"Judging {folder} against {parting.against}.")
    for paragraph in paragraphs(folder, parting):
        say(paragraph)
    say("Gate passed." if parting.agrees else "Gate failed.")
    raise typer.Exit(0 if parting.agrees else 1)


def diff_traces(before: Path, after: Path) -> None:
    from harness.tracing.models.files import StoredTrace
    from harness.tracing.sources.concluding import compare_stored

    parting = compare_stored(StoredTrace.read(before), StoredTrace.read(after), None, None)
    say(f"The candidate is {after}, and the reference {before}.")
    for paragraph in first_source(parting):
        say(paragraph)


def report_trace(folder: Path) -> None:
    from harness.report.trace_page import write_trace_page

    write_trace_page(folder, parting := Parting.read(folder))
    for paragraph in (*paragraphs(folder, parting), f"Report: {folder / 'report.html'}"):
        say(paragraph)
