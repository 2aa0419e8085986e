"""The process that workers fork from."""

import multiprocessing
import os
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from typing import Any

# autograd imports the last on its first call, which would count against that case's time.
_PRELOADED = [
    "harness.backends.pinned_torch",
    "harness.evaluate.evaluation",
    "harness.runner.child",
    "pebble",
    "torch.fx.experimental.symbolic_shapes",
]


@cache
def fork_server() -> Any:
    """Workers fork from a server that has imported torch, so replacing a dead one takes milliseconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    before = os.environ.copy()
    # The server does not inherit our import path, and must not find another `harness` in the current folder.
    paths = [str(Path(__file__).parents[2]), *filter(None, [before.get("PYTHONPATH")])]
    os.environ.update(PYTHONPATH=os.pathsep.join(paths), PYTHONSAFEPATH="1", OPENBLAS_NUM_THREADS="1")
    try:
        forkserver.ensure_running()
    finally:
        os.environ.clear()
        os.environ.update(before)
    return context
