"""The commands that read cases: run, cases and record."""

import argparse
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.console import complain, progress_bar, say, say_summary
from harness.cli.options import Device, Inputs, Lines, MaxElements, Meaning, Mode, Seed
from harness.errors import UsageError
from harness.runner.fork_server import fork_server
from harness.store.settings import FLAG


def run(
    inputs: Inputs = None,
    lines: Lines = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder, linked as reports/latest.")
    ] = None,
    candidate: Annotated[str | None, typer.Option(help="kernels (default), paddle, FILE.py or dotted.module.")] = None,
    mode: Annotated[Mode | None, typer.Option(help=f"Default: as {FLAG} says, else both.")] = None,
    device: Device = None,
    reference: Annotated[
        str | None, typer.Option(help="torch (default), torch-cuda, rowwise, a module, or a file made by `record`.")
    ] = None,
    meaning: Meaning = None,
    atol: Annotated[
        float | None, typer.Option(help="Absolute tolerance; never gives a strict pass. Default: 0.")
    ] = None,
    rtol: Annotated[
        float | None, typer.Option(help="Relative tolerance; never gives a strict pass. Default: 0.")
    ] = None,
    seed: Seed = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Default: one for each core, or each GPU.")] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="For each case. Default: 300.")] = None,
    max_elements: MaxElements = None,
    diagnose: Annotated[bool | None, typer.Option(help="Look for each residual's cause. Default: yes.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run in --out.")] = False,
    retest: Annotated[str | None, typer.Option(metavar="STATUS,...", help="Rerun these results in --out.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    forward_only: Annotated[bool | None, typer.Option("--forward-only", help="Compare no gradients.")] = None,
    probe_budget: Annotated[
        int | None, typer.Option(min=0, metavar="ROWS", help="The most that one diagnosis puts to the candidate.")
    ] = None,
) -> None:
    """Run cases through a candidate and PyTorch, and write the reports."""
    if not ray:
        fork_server()  # it imports torch while this process imports the rest and reads the cases
    from harness.report.write import write_reports
    from harness.runner.request import request_of
    from harness.runner.sweep import run_sweep
    from harness.store.folder import RunInfo

    request = request_of(
        inputs or (),
        lines or (),
        out=out,
        resume=resume,
        retest=retest,
        overwrite=overwrite,
        ray=ray,
        workers=workers,
        mode=mode,
        candidate=candidate,
        device=device,
        reference=reference,
        meaning=meaning,
        atol=atol,
        rtol=rtol,
        seed=seed,
        timeout=timeout,
        max_elements=max_elements,
        diagnose=diagnose,
        forward_only=forward_only,
        probe_budget=probe_budget,
    )
    folder = request.folder

    def announce(info: RunInfo) -> None:
        say(info.summary)
        request.link_latest()

    summaries = []
    try:
        with progress_bar() as progress:
            finished = run_sweep(request, announce, progress, lambda run: summaries.append(write_reports(run)))
    except KeyboardInterrupt:
        command = shlex.join(["zeroulp", "run", "--resume", "--out", str(folder.path)])
        complain(f"Interrupted. Finish with: {command}" if folder.holds_a_run else "Interrupted.")
        raise typer.Exit(130) from None
    say_summary(finished, summaries[0])


def note_refused_options(arguments: list[str]) -> None:
    """For a `run` whose command line did not parse, and that so never said which run it was to replace."""
    from harness.runner.attempt import note_refusal

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--out", type=Path, nargs="?")
    parser.add_argument("--overwrite", action="store_true")
    parser.add_argument("--resume", "--retest", dest="continues", nargs="?", const=True)
    with suppress(argparse.ArgumentError):
        given, _ = parser.parse_known_args(arguments)
        note_refusal(given.out, given.overwrite, bool(given.continues), "its options were refused")


def cases(
    inputs: Inputs = None,
    lines: Lines = None,
    seed: Seed = None,
    ids: Annotated[bool, typer.Option("--ids", help="Put each case's id before its line.")] = False,
) -> None:
    """Print the expanded cases, one config line each."""
    from harness.cases.collect import collect

    found = collect(inputs or (), lines or (), seed)
    for case in found.cases:
        if case.rejection and case.rejection.status == "invalid_config":
            complain(case.rejection.message)
        else:
            say(f"{case.id}  {case.config}" if ids else case.config)
    complain(found.summary)


def record(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the recording goes.")],
    inputs: Inputs = None,
    lines: Lines = None,
    device: Device = None,
    meaning: Meaning = None,
    seed: Seed = None,
    max_elements: MaxElements = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing file.")] = False,
) -> None:
    """Store digests of PyTorch's results, for `run --reference` on another machine."""
    from harness.cases.collect import collect

    if out.exists() and not overwrite:
        raise UsageError(f"{out} already exists. Use --overwrite, or another --out.")
    found = collect(inputs or (), lines or (), seed)
    from harness.runner.record import record as record_cases

    count = record_cases(found.cases, out, str(device or "auto"), str(meaning or "torch"), max_elements)
    say(f"Recorded {count:,} of {found.summary} in {out}.")
