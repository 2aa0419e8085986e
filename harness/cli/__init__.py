"""The command line. Commands import what they need when they run, so that --help stays quick."""

import gc
import os
import signal
import sys

import typer

from harness.cli import capturing, emitting, inspecting, judging, running
from harness.cli.console import complain
from harness.errors import ZeroulpError

app = typer.Typer(
    help="Compare kernels with PyTorch bit for bit, and explain every residual.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    running.run,
    running.cases,
    judging.gate,
    judging.diff,
    inspecting.explain,
    emitting.emit,
    judging.report,
    running.record,
    inspecting.bench,
    inspecting.doctor,
):
    app.command()(command)
app.command(context_settings=capturing.CONTEXT)(capturing.capture)


def _dispatch() -> None:
    try:
        app(prog_name="zeroulp")
    except ZeroulpError as error:
        complain(f"Error: {error}")
        sys.exit(2)
    except SystemExit as ending:
        if ending.code == 2 and sys.argv[1:2] == ["run"]:
            running.note_refused_options(sys.argv[2:])
        raise


def main() -> None:
    """Exit status: 0 done, 1 gate failed, 2 bad usage or input, 130 interrupted."""
    if sys.argv[1:2] == ["capture"]:  # the user's script must find the process as Python makes it
        return _dispatch()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we multiply no matrices, and its threads spin at start-up
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled CI job ends like Ctrl-C
    gc.set_threshold(100_000)  # cases and results pile up by the thousand, and hold no cycles
    try:
        return _dispatch()
    finally:
        gc.freeze()  # spares a long run's last collection
