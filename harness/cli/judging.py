"""The commands that read finished runs: gate, diff and report."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.console import say, say_summary
from harness.cli.options import Folder, Mode
from harness.errors import UsageError


def gate(
    folder: Folder,
    min_strict_pass: Annotated[int | None, typer.Option(min=0, metavar="N", help="Fail below this many.")] = None,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Fail on any loss against it.")] = None,
    update: Annotated[bool, typer.Option("--update", help="Make this run the baseline.")] = False,
    same_bits: Annotated[
        bool, typer.Option("--same-bits", help="Fail if any bit differs from the baseline's.")
    ] = False,
    mode: Annotated[Mode, typer.Option(help="Which results count.")] = Mode.compatible,
    max_error: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[DTYPE=]EPSILONS",
            help="Allow a residual this far from the exact value. Repeat it for a dtype, or for halves: halves=1.",
        ),
    ] = None,
    as_accurate: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="Allow a residual this many times the reference's error.")
    ] = None,
) -> None:
    """Exit with 1 unless the run is good enough. With no option, every case must pass; a trace must have no source."""
    from harness.cli.traces import gate_trace, is_trace

    if is_trace(folder):
        options = (min_strict_pass, baseline, max_error, as_accurate)
        gate_trace(folder, update or same_bits or any(option not in (None, []) for option in options))
    from harness.report.baseline import Baseline
    from harness.report.gate import judge
    from harness.report.limits import max_error_of
    from harness.report.setting import reference_name
    from harness.store.folder import RunFolder

    if update and baseline is None:
        raise UsageError("--update needs --baseline FILE, the file to write.")
    if same_bits and baseline is None:
        raise UsageError("--same-bits needs --baseline FILE, which holds the bits. Make one with --update.")
    limits = max_error_of(max_error or ())
    run = RunFolder(folder).read()
    stored = Baseline.read(baseline, may_be_new=update) if baseline else None
    verdict = judge(
        run, mode.modes, min_strict_pass, stored, update, max_error=limits, as_accurate=as_accurate, same_bits=same_bits
    )
    say(f"Judging {folder}: {run.info.settings.candidate}, started {run.info.started}.")
    say(f"The reference is {reference_name(run)}.")
    for paragraph in (*verdict.notes, *verdict.failures):
        say(paragraph)
    say("Gate failed." if verdict.failures else "Gate passed.")
    raise typer.Exit(1 if verdict.failures else 0)


def diff(
    before: Annotated[Path, typer.Argument(metavar="DIR", help="The earlier run.")],
    after: Annotated[Path, typer.Argument(metavar="DIR", help="The later run.")],
) -> None:
    """Show what was fixed, broke, or changed its bits or its cause between two runs; or where two traces part."""
    from harness.cli.traces import diff_traces, is_trace

    if is_trace(before) or is_trace(after):
        return diff_traces(before, after)
    from harness.report.diff import differences
    from harness.store.folder import RunFolder

    for paragraph in differences(RunFolder(before).read(), RunFolder(after).read()):
        say(paragraph)
    return None


def report(folder: Folder) -> None:
    """Rebuild every report from a run's journal."""
    from harness.cli.traces import is_trace, report_trace

    if is_trace(folder):
        return report_trace(folder)
    from harness.report.write import write_reports
    from harness.store.folder import RunFolder

    run = RunFolder(folder).read()
    return say_summary(run, write_reports(run))
