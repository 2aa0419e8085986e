"""One supervised worker. Whatever ends it costs only the case that it was on."""

import pickle
import shutil
import signal
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.runner import child
from harness.runner.child import Spool
from harness.runner.process import WorkerEnded, WorkerProcess
from harness.runner.slot import BatchOutcome, Description, Task, check_alike
from harness.store.results import Result, result_of
from harness.store.settings import Settings

_START_SECONDS = 300.0  # for importing the candidate and building kernels, which no case's clock counts
_OUTPUT_BYTES = 1500
_IDLE_DEATHS = 3  # in a row; a candidate that kills every worker between cases must not keep the run going for ever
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
        self._process: WorkerProcess | None = None
        self._description: Description | None = None
        self._closed = False

    def _ask(self, request: object, timeout: float) -> Any:
        assert self._process is not None
        for path in (self._spool.results, self._spool.output, self._spool.stack):
            path.write_bytes(b"")
        try:
            answer = self._process.ask(request, timeout)
        except (WorkerEnded, TimeoutError):
            self._process = None
            raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _death(self, error: WorkerEnded | TimeoutError) -> tuple[str, str]:
        """The status that a worker's end earns, and an account of it."""
        code = error.code if isinstance(error, WorkerEnded) else -signal.SIGALRM
        if code == -signal.SIGALRM:
            status, account = "timeout", f"Stopped after {self._settings.timeout:g} s."
        elif code < 0:
            name = {known.value: known.name for known in signal.Signals}.get(-code, f"signal {-code}")
            hint = ", which is how a system ends a process when memory runs out" if code == -signal.SIGKILL else ""
            status, account = "crash", f"The worker died of {name}{hint}."
        else:
            status, account = "crash", f"The worker exited with status {code}."
        frames = [
            line.strip() for line in self._spool.stack.read_text("utf-8", "replace").splitlines() if "File " in line
        ]
        account += f" It was at: {frames[0]}." if frames else ""
        return status, account + (f" Last output: {output}" if (output := _tail(self._spool.output)) else "")

    def _start(self) -> Description:
        self._process = WorkerProcess(partial(child.serve, self._settings, self._slot, self._spool), self._spool.folder)
        if self._closed:  # by another thread, meanwhile
            self.close()
        try:
            description: Description = self._ask(None, max(_START_SECONDS, self._settings.timeout))
        except (WorkerEnded, TimeoutError) as error:
            account = "It did not load in time." if isinstance(error, TimeoutError) else self._death(error)[1]
            raise UsageError(f"Cannot load the candidate {self._settings.candidate}. {account}") from None
        check_alike(self._description or description, description)
        self._description = description
        return description

    def describe(self) -> Description:
        return self._description or self._start()

    def _written(self) -> tuple[list[Result], Result | None]:
        """The final results, and a provisional one if that was the last word."""
        parsed = []
        with self._spool.results.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
            while True:  # up to the end, or to a record that the worker's death tore
                final, *fields = pickle.load(file)
                parsed.append((final, Result(*fields).compacted()))
        return [result for final, result in parsed if final], parsed[-1][1] if parsed and not parsed[-1][0] else None

    def _attempt(self, tasks: Sequence[Task]) -> tuple[str, str] | None:
        """Runs a batch, and tells of the worker's death if it died. A death while it was idle is no case's fault."""
        # Each case has a timer of its own; this one is for a candidate that disarms it.
        backstop = child.BATCH_SECONDS + 4 * self._settings.timeout + _START_SECONDS
        death = None
        for _ in range(_IDLE_DEATHS):
            if self._process is None:
                self._start()
            try:
                self._ask(list(tasks), backstop)
                return None
            except (WorkerEnded, TimeoutError) as error:
                death = self._death(error)
                if isinstance(error, TimeoutError) or error.busy:
                    break
        return death

    def run(self, tasks: Sequence[Task]) -> BatchOutcome:
        death = self._attempt(tasks)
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
        self._closed = True
        if process := self._process:
            process.stop()
        shutil.rmtree(self._spool.folder, ignore_errors=True)


def _without(tasks: Sequence[Task], results: Sequence[Result]) -> list[Task]:
    done = {result.key for result in results}
    left = (Task(case, tuple(mode for mode in modes if (case.id, mode) not in done)) for case, modes in tasks)
    return [task for task in left if task.modes]
