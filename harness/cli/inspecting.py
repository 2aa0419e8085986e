"""The commands that look closely at one thing: explain, bench and doctor."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Device, Folder, Mode


def explain(
    folder: Folder,
    case_id: Annotated[str, typer.Argument(metavar="CASE_ID", help="A case's id, or its first characters.")],
    dump: Annotated[
        Path | None, typer.Option(metavar="FILE.npz", help="Save the inputs and both sides' outputs.")
    ] = None,
    mode: Annotated[Mode, typer.Option(help="Which of the case's results.")] = Mode.both,
) -> None:
    """Show a residual's evidence, shrink it, and write a script that reproduces it."""
    from harness.cli.explain import explain_case

    explain_case(folder, case_id, mode.modes, dump)


def bench(
    device: Device = None,
    op: Annotated[list[str] | None, typer.Option(help="Such as softmax, sum or layer_norm. Default: all.")] = None,
    dtype: Annotated[list[str] | None, typer.Option(help="Default: float32.")] = None,
    shape: Annotated[
        list[str] | None, typer.Option(metavar="ROWSxCLASSES", help="Default: 10 to 262,144 classes.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Timings of each; the least counts.")] = 7,
    compiled: Annotated[bool, typer.Option(help="On a GPU, also time torch.compile.")] = True,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Also write the timings here.")] = None,
) -> None:
    """Time each numerics beside eager PyTorch, forward and backward."""
    from harness.cli.bench import run_bench

    run_bench(str(device or "auto"), op, dtype, shape, repeats, compiled, out)


def doctor(
    arch: Annotated[
        str | None, typer.Option("--compile", metavar="ARCH", help="Compile every kernel for a GPU, such as sm_90.")
    ] = None,
) -> None:
    """Say what is installed and what can run here."""
    from harness.cli.doctor import compile_all, examine

    as_predicted = examine()
    if (arch is not None and not compile_all(arch)) or not as_predicted:
        raise typer.Exit(1)
