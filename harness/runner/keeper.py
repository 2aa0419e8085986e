"""The process that stands between the run and a worker. It runs no user's code, so it can always clean up.

It reports how the worker ended, and ends all that the worker started: when the worker dies, when the run asks, and when
the run itself is killed. The fork server is not needed for any of that, so its death costs nothing.
"""

import ctypes
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

import psutil

_PR_SET_CHILD_SUBREAPER = 36  # from linux/prctl.h
_CLEANUP_SECONDS = 5.0  # a process that is stuck in a driver cannot be killed


def kill_group(leader: int) -> None:
    for kill in (os.killpg, os.kill):  # a leader may have left its group
        with suppress(OSError):
            kill(leader, signal.SIGKILL)


def _become_worker(work: Callable[[Connection], None], requests: Connection) -> NoReturn:
    try:
        os.setpgid(0, 0)
        multiprocessing.current_process().daemon = False  # or a candidate could not use multiprocessing
        work(requests)
    except BaseException:
        traceback.print_exc(limit=-2)
    finally:
        os._exit(1)


def _exit_code(worker: int) -> int:
    while True:
        pid, status = os.wait()  # adopted orphans end here too
        if pid == worker:
            return os.waitstatus_to_exitcode(status)


def _end_descendants() -> None:
    """Those that left the worker's group, as a daemon does."""
    deadline = time.monotonic() + _CLEANUP_SECONDS
    with suppress(ChildProcessError):  # there are none left
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        process.kill()
                time.sleep(0.002)


def keep(work: Callable[[Connection], None], requests: Connection, control: Connection, scratch: Path) -> None:
    """Runs `work(requests)` in a worker. Sends its pid on `control`, and its exit code once nothing of it is left.

    Any message on `control` ends the worker. So does its closing, which means that the run is gone.
    """
    os.setsid()  # Ctrl-C is for the run to act on
    if sys.platform == "linux":  # orphans then become our children, and not init's
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if not (worker := os.fork()):
        control.close()
        _become_worker(work, requests)
    requests.close()

    def obey() -> None:
        with suppress(EOFError, OSError):
            control.recv()
        kill_group(worker)

    signal.signal(signal.SIGTERM, lambda *_: kill_group(worker))
    with suppress(OSError):
        control.send(worker)
    threading.Thread(target=obey, daemon=True).start()
    code = _exit_code(worker)
    with suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    _end_descendants()
    try:
        control.send(code)
    except OSError:
        shutil.rmtree(scratch, ignore_errors=True)
