"""The capture command: a script, run as Python would run it, with its calls saved."""

import importlib.util
import runpy
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.cli.console import complain
from harness.errors import UsageError

# All that follows the script's name is the script's.
CONTEXT = {"allow_interspersed_args": False}


class _AfterTorchLoads:
    """A script may set OMP_NUM_THREADS and the like before it imports torch, so we must not import it first."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)  # this may have been only a check that torch is installed
        load = spec.loader.exec_module

        def load_then_act(module: Any) -> None:
            load(module)
            sys.meta_path.remove(self)
            self._action()

        spec.loader.exec_module = load_then_act
        return spec  # type: ignore[no-any-return]


def capture(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT.py", help="A Python program that uses PyTorch.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the cases go. Give this folder to `run`.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARGS ...]", help="The script's own.")] = None,
    op: Annotated[list[str] | None, typer.Option(help="Only this operation; may be repeated.")] = None,
    max_bytes: Annotated[int, typer.Option(min=1, help="The most that the folder may hold.")] = 10**9,
) -> None:
    """Run a script, and save its calls with their tensors as cases. The exit status is the script's."""
    if not script.is_file():
        raise UsageError(f"{script} is not a file. Give a Python script.")
    folder, captures = out.absolute(), []
    try:
        with ExitStack() as stack:

            def start() -> None:
                from harness.tracing.capture import capture

                captures.append(stack.enter_context(capture(folder, ops=op or None, max_bytes=max_bytes)))

            if "torch" in sys.modules:
                start()
            else:
                sys.meta_path.insert(0, _AfterTorchLoads(start))
            sys.argv[:] = [str(script), *(arguments or ())]
            sys.path.insert(0, str(script.resolve().parent))
            runpy.run_path(str(script), run_name="__main__")
    finally:
        if not captures:
            complain(f"Nothing was captured from {script}.")
        elif not captures[0].left_out:  # which it has reported itself
            complain(str(captures[0]))
