"""What runs inside a worker process. It reports through files, which outlive a crash."""

import faulthandler
import gc
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import UsageError
from harness.kernels.devices import cache as kernel_cache
from harness.ops.dtypes import NUMPY
from harness.runner.slot import Task
from harness.store.settings import Settings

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


def _end_with_parent(spool: Spool) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(spool.folder, ignore_errors=True)
    os._exit(1)


def _append_to(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


@cache
def _prepared(settings: Settings, slot: int, spool: Spool) -> Any:
    output, stack = _append_to(spool.output), _append_to(spool.stack)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
        stream.reconfigure(write_through=True, line_buffering=True)  # type: ignore[union-attr]
    threading.Thread(target=_end_with_parent, args=(spool,), daemon=True).start()
    with suppress(OSError):  # when memory runs out, the kernel should take a worker and not the run
        Path("/proc/self/oom_score_adj").write_text("1000")
    kernel_cache.around_build = _clock_stopped
    from harness.evaluate.sides import Sides

    sides = Sides.set_up(settings, slot)
    gc.freeze()  # or every collection walks all that torch has imported
    faulthandler.enable(stack, all_threads=False)
    # The signal's default action ends the process, even in the middle of native code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    faulthandler.register(signal.SIGALRM, stack, all_threads=False, chain=True)
    return sides


def describe(settings: Settings, slot: int, spool: Spool) -> tuple[dict[str, Any], list[int]]:
    sides = _prepared(settings, slot, spool)
    return sides.describe(), sides.gpus()


def run_batch(settings: Settings, slot: int, spool: Spool, tasks: Sequence[Task]) -> None:
    from harness.evaluate.evaluation import evaluate

    sides = _prepared(settings, slot, spool)
    deadline = time.monotonic() + BATCH_SECONDS
    try:
        with spool.results.open("ab") as results:
            for case, modes in tasks:
                if "bf" in case.config.lower():
                    NUMPY["bfloat16"]  # a slow import, which is not the case's fault
                if os.lseek(_STDOUT, 0, os.SEEK_END):  # a crash should quote this case's output alone
                    os.ftruncate(_STDOUT, 0)
                signal.setitimer(signal.ITIMER_REAL, settings.timeout)
                for result, final in evaluate(sides, case, modes):
                    results.write(pickle.dumps((final, *result)))
                    results.flush()
                    signal.setitimer(signal.ITIMER_REAL, settings.timeout)
                if time.monotonic() > deadline:
                    break
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot write to {spool.folder}: {error.strerror}. Free space, then use --resume.") from error
    except BaseException:  # out of memory, a ruined CUDA context, sys.exit: this process is not to be trusted
        traceback.print_exc(limit=-2)
        os._exit(1)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
