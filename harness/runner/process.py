"""The run's end of a worker process: ask it something, and learn at once if it died instead."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from harness.runner.fork_server import start_process
from harness.runner.keeper import keep, kill_group

_STOP_SECONDS = 10.0


class WorkerEnded(Exception):
    def __init__(self, code: int, busy: bool) -> None:
        self.code = code  # its exit status, or minus the signal
        self.busy = busy  # if not, it died before it took the request


class WorkerProcess:
    """`work` gets a connection. It answers each request twice: None when it takes it, and then the answer."""

    def __init__(self, work: Callable[[Connection], None], scratch: Path) -> None:
        (self._requests, requests), (self._control, control) = Pipe(), Pipe()
        with requests, control:
            self._keeper = start_process(keep, work, requests, control, scratch)
        self._pid: int | None = None
        self._code: int | None = None
        self._stopping = threading.Lock()  # Ctrl-C stops it from another thread than the one that waits for it
        with suppress(EOFError, OSError):
            self._pid = self._control.recv()

    def _receive(self, timeout: float) -> Any:
        ready = wait([self._requests, self._control], timeout)
        if not ready:
            self.stop()
            raise TimeoutError
        if self._requests not in ready:
            raise EOFError
        return self._requests.recv()

    def ask(self, request: object, timeout: float) -> Any:
        """Raises WorkerEnded or TimeoutError. By then the worker and all that it started are gone."""
        busy = False
        try:
            if self._control.poll():
                raise EOFError
            self._requests.send(request)
            self._receive(timeout)
            busy = True
            return self._receive(timeout)
        except TimeoutError:
            raise
        except (EOFError, OSError):
            self._control.poll(1.0)  # it may have closed the connection on its way out: let it give its own status
            raise WorkerEnded(self.stop(), busy) from None

    def stop(self) -> int:
        with self._stopping:
            if self._code is None:
                with suppress(OSError):
                    self._control.send("stop")
                with suppress(EOFError, OSError):
                    if self._control.poll(_STOP_SECONDS):
                        self._code = self._control.recv()
            if self._code is None:  # the keeper itself was killed
                self._code = -signal.SIGKILL
                if self._pid:
                    kill_group(self._pid)
            self._keeper.join(_STOP_SECONDS)
            return self._code
