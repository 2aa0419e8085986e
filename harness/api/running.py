"""A whole run, from Python."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.api.results import Run
from harness.cases.collect import MOST_UNSUPPORTED_ROWS, collect
from harness.errors import UsageError, ZeroulpError
from harness.report.write import write_reports
from harness.runner.attempt import noting_refusal
from harness.runner.request import Request, request_of
from harness.runner.slot import BatchOutcome, Description, Slot, Task
from harness.runner.sweep import run_sweep

if TYPE_CHECKING:
    from harness.api.in_process import Kernel
    from harness.evaluate.sides import Sides

_SERVE = "import sys; from harness.api.running import serve; serve(sys.argv[1])"


def _carry_out(request: Request, slot: Slot | None = None) -> None:
    def finish(finished: Any) -> None:
        write_reports(finished)

    run_sweep(request, lambda _: request.link_latest(), lambda *_: None, finish, slot)


def serve(exchange: str) -> None:
    """The other end of `_in_a_new_process`. The file brings the request, and takes back any error."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    path, error = Path(exchange), None
    try:
        _carry_out(pickle.loads(path.read_bytes()))
    except (ZeroulpError, KeyboardInterrupt) as caught:
        error = caught
    path.write_bytes(pickle.dumps(error))


def _in_a_new_process(request: Request) -> None:
    """Workers started from here would import the caller's script again, and leave a fork server behind."""
    paths = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])
    with tempfile.TemporaryDirectory(prefix="zeroulp-") as folder:
        exchange = Path(folder, "request")
        exchange.write_bytes(pickle.dumps(request))
        command = [sys.executable, "-P", "-c", _SERVE, str(exchange)]
        with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}, stdin=subprocess.DEVNULL) as process:
            try:
                status = process.wait()
            except BaseException:
                process.terminate()
                process.wait()
                raise
        if status:
            raise ZeroulpError(f"The run's process ended with status {status}. resume=True finishes the run.")
        if error := pickle.loads(exchange.read_bytes()):
            raise error


class _Here:
    """The caller's process, as the one place where cases run."""

    def __init__(self, sides: "Sides", notes: Sequence[str]) -> None:
        self._sides, self._environment = sides, sides.describe()
        self._environment["caveats"] += notes

    def describe(self) -> Description:
        return Description(self._environment, self._sides.gpus())

    def run(self, tasks: Sequence[Task]) -> BatchOutcome:
        from harness.evaluate.evaluation import evaluate

        steps = evaluate(self._sides, *tasks[0])  # one at a time, so that an interruption loses no result
        return BatchOutcome([step.result for step in steps if step.final], list(tasks[1:]))

    def close(self) -> None:
        pass


def _in_this_process(
    request: Request, candidate: "Kernel", reference: "Kernel | None", arrays: str | None, overwrites: object
) -> None:
    from harness.api.in_process import instruction_set_note, sides_here
    from harness.sides.environment import resolve_device

    if request.ray or (request.workers or 1) > 1:
        raise UsageError("A function runs in this process alone. For workers or Ray, give the path of its file.")
    if request.continues:
        raise UsageError("Nothing shows that a function is still the one that began this run. Start a new one.")
    cases = collect(request.inputs, request.lines, request.settings.seed, MOST_UNSUPPORTED_ROWS).cases
    needed = {name for case in cases if case.call for name in case.call.functions}
    device = resolve_device(request.settings.device, request.settings.runs_our_kernels)
    settings = replace(request.settings, device=device)
    with sides_here(
        settings, candidate, reference, needed.pop() if len(needed) == 1 else None, arrays, overwrites
    ) as sides:
        _carry_out(request, _Here(sides, instruction_set_note(sides)))


def _is_named(side: object) -> bool:
    return side is None or isinstance(side, str | os.PathLike)


def run(
    *inputs: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    case: str | Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    candidate: "str | os.PathLike[str] | Kernel | None" = None,
    reference: "str | os.PathLike[str] | Kernel | None" = None,
    arrays: str | None = None,
    overwrites: Sequence[str] | None = None,
    mode: str | None = None,
    device: str | None = None,
    meaning: str | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    max_elements: int | None = None,
    diagnose: bool | None = None,
    forward_only: bool | None = None,
    probe_budget: int | None = None,
    resume: bool = False,
    retest: str | Collection[str] | None = None,
    overwrite: bool = False,
    ray: str | None = None,
) -> Run:
    """Does what `zeroulp run` does, with its options as keywords, and returns the results.

    Args:
        *inputs: YAML sweeps, files of config lines, or folders. With none and no `case`, the default sweep.
        case: One config line, or several.
        candidate: A name or path as on the command line, which runs in worker processes. Or a function, a module
            or a mapping such as `{"softmax": function}`, which runs in this process, with no time limit.
        reference: Likewise. It may be a function only if the candidate is one.
        arrays: What such functions take: "torch" (the default), "numpy", "jax" or "tensorflow". A file sets `ARRAYS`.
        overwrites: The tensors that such functions are meant to write to. A file says that by `OVERWRITES`.

    Returns:
        The run. It is true if it passes the gate with no options.

    Raises:
        UsageError: An input or option is wrong. No verdict raises.
    """
    paths = [Path(path) for each in inputs for path in ([each] if isinstance(each, str | os.PathLike) else each)]
    sides: dict[str, Any] = {"candidate": candidate, "reference": reference}
    objects = {who: side for who, side in sides.items() if not _is_named(side)}
    if "candidate" not in objects and (objects or arrays or overwrites):
        raise UsageError(
            "`arrays`, `overwrites` or a function as the reference needs a function as the candidate. Or use files."
        )
    if objects:
        from harness.api.in_process import name_of

        sides |= {who: name_of(side) for who, side in objects.items()}
    request = request_of(
        paths,
        [case] if isinstance(case, str) else list(case),
        out=None if out is None else Path(out),
        resume=resume,
        retest=retest,
        overwrite=overwrite,
        ray=ray,
        **{who: side and os.fspath(side) for who, side in sides.items()},
        mode=mode,
        device=device,
        meaning=meaning,
        atol=atol,
        rtol=rtol,
        seed=seed,
        workers=workers,
        timeout=timeout,
        max_elements=max_elements,
        diagnose=diagnose,
        forward_only=forward_only,
        probe_budget=probe_budget,
    )
    if objects:
        with noting_refusal(None if request.links_latest else request.folder.path, overwrite, request.continues):
            _in_this_process(request, objects["candidate"], objects.get("reference"), arrays, overwrites)
    else:
        _in_a_new_process(request)
    return Run.of(request.folder.read())
