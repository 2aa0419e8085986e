"""The emit command: CUDA kernels with a target's bits."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.console import progress_bar, say
from harness.cli.options import Device, Inputs, Lines, Seed
from harness.errors import UsageError, counted

_MOST_LISTED = 40


def _refuse_to_replace(out: Path, overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Give a folder for --out.")
    for path in (out / "kernels.cu", out / "candidate.py"):
        if path.exists() and not overwrite:
            raise UsageError(f"{path} already exists. Use --overwrite, or another --out.")


def emit(
    like: Annotated[
        str, typer.Option(metavar="TARGET", help="Whose bits: torch, torch-cuda, paddle, or a module's .py file.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where kernels.cu and candidate.py go.")],
    inputs: Inputs = None,
    lines: Lines = None,
    forward_only: Annotated[bool, typer.Option("--forward-only", help="Write no backward pass.")] = False,
    device: Device = None,
    seed: Seed = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace those two files.")] = False,
) -> None:
    """Write CUDA kernels that give a target's bits, and check them. Exits with 1 if a case is left without."""
    from harness.cases.collect import collect

    _refuse_to_replace(out, overwrite)
    cases = collect(inputs or (), lines or (), seed).cases
    from harness.emit.emission import emission_for

    with progress_bar() as progress:
        shown, left, kernels = emission_for(like, str(device or "auto"), forward_only).run(cases, out, progress)
    if shown:
        calls = list(dict.fromkeys(call for each in shown.values() for call in each))
        say(f"Wrote {counted(kernels, 'kernel')} to {out / 'kernels.cu'}, and {out / 'candidate.py'} to launch them.")
        say(f"They gave the bits of {like} on fresh values, with no race or memory fault, for these calls alone")
        say("(a * marks a tensor that wants a gradient):")
        for call in calls[:_MOST_LISTED]:
            say(f"  {call}")
        if len(calls) > _MOST_LISTED:
            say(f"  and {len(calls) - _MOST_LISTED:,} more, which candidate.py lists")
    for case in cases:
        if case.id in left:
            say(f"No kernel for {case.id}  {case.config}\n  {left[case.id][0].upper()}{left[case.id][1:]}.")
    say(
        f"Kernels hold for {len(shown):,} of {counted(len(cases), 'case')}."
        + ("" if shown else " Nothing was written.")
    )
    if shown:
        given = [*map(str, inputs or ()), *(word for line in lines or () for word in ("--case", line))]
        options = ["--candidate", str(out / "candidate.py"), "--reference", like, *["--forward-only"] * forward_only]
        say(f"Next: {shlex.join(['zeroulp', 'run', *given, *options])}")
    if left:
        raise typer.Exit(1)
