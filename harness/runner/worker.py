"""One supervised worker process. Whatever ends it costs only the case that it was on."""

import pickle
import shutil
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pebble import ProcessExpired, ProcessPool

from harness.errors import UsageError
from harness.runner import child
from harness.runner.child import Spool
from harness.runner.fork_server import fork_server
from harness.runner.slot import BatchOutcome, Description, Slot, Task
from harness.store.results import Result, result_of
from harness.store.settings import Settings

__all__ = ["Description", "Harvest", "Slot", "Worker"]

Harvest = BatchOutcome  # its name in the first release

_START_SECONDS = 300.0  # for importing the candidate and building kernels, which no case's clock counts
_OUTPUT_BYTES = 1500
_UNFINISHED = (
    "The experiments did not end. They call the candidate in float64 and with other shapes; it should raise on those "
    "that it cannot take."
)


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _OUTPUT_BYTES))
        return file.read().decode("utf-8", "replace").strip()


class Worker:
    def __init__(self, settings: Settings, slot: int) -> None:
        self._settings, self._slot = settings, slot
        self._spool = Spool(Path(tempfile.mkdtemp(prefix="zeroulp-worker-")))
        self._pool = ProcessPool(1, context=fork_server())
        self._future: Any = None

    def _call(self, function: Callable[..., Any], timeout: float, *arguments: Any) -> Any:
        for path in (self._spool.results, self._spool.output, self._spool.stack):
            path.write_bytes(b"")
        self._future = self._pool.schedule(
            function, [self._settings, self._slot, self._spool, *arguments], timeout=timeout
        )
        return self._future.result()

    def _death(self, error: BaseException) -> tuple[str, str]:
        """The status that a worker's end earns, and an account of it."""
        code = error.exitcode if isinstance(error, ProcessExpired) else -signal.SIGALRM
        if code == -signal.SIGALRM:
            status, account = "timeout", f"Stopped after {self._settings.timeout:g} s."
        elif code < 0:
            name = {known.value: known.name for known in signal.Signals}.get(-code, f"signal {-code}")
            hint = ", which is how a system ends a process when memory runs out" * (code == -signal.SIGKILL)
            status, account = "crash", f"The worker died of {name}{hint}."
        else:
            status, account = "crash", f"The worker exited with status {code}."
        frames = [
            line.strip() for line in self._spool.stack.read_text("utf-8", "replace").splitlines() if "File " in line
        ]
        account += f" It was at: {frames[0]}." if frames else ""
        return status, account + (f" Last output: {output}" if (output := _tail(self._spool.output)) else "")

    def describe(self) -> Description:
        try:
            return Description(*self._call(child.describe, max(_START_SECONDS, self._settings.timeout)))
        except (ProcessExpired, TimeoutError) as error:
            account = "It did not load in time." if isinstance(error, TimeoutError) else self._death(error)[1]
            raise UsageError(f"Cannot load the candidate {self._settings.candidate}. {account}") from None

    def _written(self) -> tuple[list[Result], Result | None]:
        """The final results, and a provisional one if that was the last word."""
        parsed = []
        with self._spool.results.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
            while True:  # up to the end, or to a record that the worker's death tore
                final, *fields = pickle.load(file)
                parsed.append((final, Result(*fields).compacted()))
        return [result for final, result in parsed if final], parsed[-1][1] if parsed and not parsed[-1][0] else None

    def run(self, tasks: Sequence[Task]) -> BatchOutcome:
        # Each case has a timer of its own; Pebble's is for a candidate that disarms it.
        backstop = child.BATCH_SECONDS + 4 * self._settings.timeout + _START_SECONDS
        death = None
        try:
            self._call(child.run_batch, backstop, tasks)
        except (ProcessExpired, TimeoutError) as error:
            death = self._death(error)
        results, provisional = self._written()
        remaining = _without(tasks, results)
        if death and remaining:
            case, modes = remaining[0]
            if provisional:
                results.append(provisional._replace(message=f"{provisional.message} {_UNFINISHED} {death[1]}"))
            else:
                results.append(result_of(case, modes[0], *death))
            remaining = _without(remaining, results[-1:])
        return BatchOutcome(results, remaining)

    def close(self) -> None:
        if self._future is not None:
            self._future.cancel()
        self._pool.stop()  # type: ignore[no-untyped-call]
        self._pool.join()
        shutil.rmtree(self._spool.folder, ignore_errors=True)


def _without(tasks: Sequence[Task], results: Sequence[Result]) -> list[Task]:
    done = {result.key for result in results}
    left = (Task(case, tuple(mode for mode in modes if (case.id, mode) not in done)) for case, modes in tasks)
    return [task for task in left if task.modes]
