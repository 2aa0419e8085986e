"""What runs inside a worker process. It reports through files, which outlive a crash."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.devices import cache as kernel_cache
from harness.errors import UsageError
from harness.runner.slot import Description, Task
from harness.store.settings import Settings

if TYPE_CHECKING:
    from harness.evaluate.sides import Sides

_STDOUT = 1
BATCH_SECONDS = 1.0  # after this a batch hands back what is left, so that results reach the journal soon


class Spool(NamedTuple):
    """One worker's scratch folder."""

    folder: Path

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def output(self) -> Path:
        return self.folder / "output"

    @property
    def stack(self) -> Path:
        return self.folder / "stack"


@contextmanager
def _clock_stopped() -> Iterator[None]:
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, left)


def _append_to(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def _prepared(settings: Settings, slot: int, spool: Spool) -> "Sides":
    output, stack = _append_to(spool.output), _append_to(spool.stack)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
        stream.reconfigure(write_through=True, line_buffering=True)  # type: ignore[union-attr]
    with suppress(OSError):  # when memory runs out, the kernel should take a worker and not the run
        Path("/proc/self/oom_score_adj").write_text("1000")
    from harness.evaluate import accuracy
    from harness.evaluate.sides import Sides

    kernel_cache.around_build = accuracy.around_exact = _clock_stopped
    sides = Sides.set_up(settings, slot)
    gc.freeze()  # or every collection walks all that torch has imported
    gc.set_threshold(20_000)  # a diagnosis makes small records by the million, and few cycles
    faulthandler.enable(stack, all_threads=False)
    # The signal's default action ends the process, even in the middle of native code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    faulthandler.register(signal.SIGALRM, stack, all_threads=False, chain=True)
    return sides


def _run_batch(sides: "Sides", spool: Spool, tasks: Sequence[Task]) -> None:
    from harness.evaluate.evaluation import evaluate

    deadline = time.monotonic() + BATCH_SECONDS
    try:
        with spool.results.open("ab") as results:
            for case, modes in tasks:
                if os.lseek(_STDOUT, 0, os.SEEK_END):  # a crash should quote this case's output alone
                    os.ftruncate(_STDOUT, 0)
                signal.setitimer(signal.ITIMER_REAL, sides.settings.timeout)
                for result, final in evaluate(sides, case, modes):
                    results.write(pickle.dumps((final, *result)))
                    results.flush()
                    signal.setitimer(signal.ITIMER_REAL, sides.settings.timeout)
                if time.monotonic() > deadline:
                    break
    except OSError as error:
        raise UsageError(f"Cannot write to {spool.folder}: {error.strerror}. Free space, then use --resume.") from error
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def serve(settings: Settings, slot: int, spool: Spool, requests: Connection) -> None:
    """The first request is for a description, and each later one is a batch.

    Any error but bad usage ends the process: after running out of memory, a ruined CUDA context or sys.exit it is not
    to be trusted.
    """
    sides = None
    while True:
        try:
            tasks = requests.recv()
        except (EOFError, ConnectionError):
            return
        requests.send(None)
        answer: Description | UsageError | None = None
        try:
            if sides is None:
                sides = _prepared(settings, slot, spool)
                answer = Description(sides.describe(), sides.gpus())
            else:
                _run_batch(sides, spool, tasks)
        except UsageError as error:
            answer = error
        requests.send(answer)
