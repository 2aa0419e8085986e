"""The process that workers fork from."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from harness.errors import UsageError, error_text

_PRELOADED = [
    "harness.backends.pinned_torch",
    "harness.evaluate.evaluation",
    "harness.runner.child",
    "harness.runner.keeper",
    # These load on first use, which would count against that case's time, and again in each new worker.
    "ml_dtypes",
    "torch.fx.experimental.symbolic_shapes",
]
_ATTEMPTS = 3
_starting = threading.RLock()
# Left alone, glibc hands each freed array back to the system, and the next one's pages are faulted in again.
_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
_HEAP["THP_MEM_ALLOC_ENABLE"] = "1"  # PyTorch then asks for huge pages, which halves its time on a large tensor


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def fork_server() -> Any:
    """Starts it unless it is running. It imports torch once, so replacing a dead worker takes milliseconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    with _starting:
        # The server does not inherit our import path, and must not find another `harness` in the current folder.
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        paths = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, inherited)])
        with _environment(PYTHONPATH=paths, PYTHONSAFEPATH="1", OPENBLAS_NUM_THREADS="1", **_HEAP):
            forkserver.ensure_running()
    return context


def start_process(function: Callable[..., None], *arguments: object) -> BaseProcess:
    """A server that was killed, even a moment ago, is replaced."""
    for _ in range(_ATTEMPTS):
        try:
            process: BaseProcess = fork_server().Process(target=function, args=arguments, daemon=True)
            process.start()
            return process
        except (EOFError, OSError) as error:
            failure = error_text(error)
            time.sleep(0.2)
    raise UsageError(
        f"Cannot start a worker process ({failure}). Check that memory is free, and that TMPDIR is short and writable."
    )
