"""A side in a process of its own.

A candidate can leave anything behind in its process: a dispatch mode, autocast, a replaced kernel, a patched
function. No list of such things is ever whole, so the reference runs where the candidate was never loaded.
"""

import os
import pickle
import signal
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import psutil
import torch

from harness.errors import Unsupported, ZeroulpError, error_text
from harness.ops import Call, Inputs, Outputs
from harness.sides.base import Script, Side
from harness.sides.gpu_health import settle_gpu


class ProcessDied(BaseException):
    """No verdict of the side's own. Like a crash in this process, it ends the worker."""


def _send(connection: Connection, value: object) -> None:
    """Large arrays go beside the pickle, which spares a copy."""
    large: list[pickle.PickleBuffer] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < 1 << 20:
            return True
        large.append(buffer)
        return False

    data = pickle.dumps(value, protocol=5, buffer_callback=stays_inside)
    connection.send((data, [buffer.raw().nbytes for buffer in large]))
    for buffer in large:
        with open(connection.fileno(), "wb", closefd=False) as stream:
            stream.write(buffer.raw())


def _receive(connection: Connection) -> Any:
    data, sizes = connection.recv()
    buffers = [bytearray(size) for size in sizes]
    for buffer in buffers:
        rest = memoryview(buffer)
        while rest:
            if not (count := os.readv(connection.fileno(), [rest])):
                raise EOFError
            rest = rest[count:]
    return pickle.loads(data, buffers=buffers)


def _portable(error: Exception) -> Exception:
    """The other process may not know the error's class."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return MemoryError(str(error))
    return error if type(error).__module__ == ZeroulpError.__module__ else ZeroulpError(error_text(error))


def _fork(serve: Callable[[Connection], None]) -> tuple[int, Connection]:
    ours, theirs = Pipe()
    if pid := os.fork():
        theirs.close()
        return pid, ours
    try:
        ours.close()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        serve(theirs)
    finally:
        os._exit(0)


def _end(pid: int, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


class Apart(Side):
    """Make it before the candidate is loaded, and before CUDA starts: the process is a fork of this one."""

    def __init__(self, build: Callable[[], Side]) -> None:
        self._build = build
        pid, self._connection = _fork(self._serve)
        weakref.finalize(self, _end, pid, os.getpid())

    @cached_property
    def _side(self) -> Side:
        return self._build()

    def _answer(self, method: str, arguments: Sequence[Any]) -> Any:
        return getattr(self._side, method)(*arguments)

    def _serve(self, connection: Connection) -> NoReturn:
        while True:
            method, arguments = _receive(connection)
            try:
                answer = self._answer(method, arguments)
            except Exception as error:
                answer = _portable(error)
            settle_gpu()  # with a ruined context this process ends, and the case that ruined it is the one blamed
            _send(connection, answer)
            del answer, arguments

    def _died(self) -> BaseException:
        return ProcessDied("The reference's process died.")

    def _ask(self, method: str, *arguments: Any) -> Any:
        try:
            _send(self._connection, (method, arguments))
            answer = _receive(self._connection)
        except (EOFError, OSError):
            raise self._died() from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def begin_case(self, call: Call) -> Call:
        accepted: Call = self._ask("begin_case", call)
        return accepted

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        return dict(self._ask("run", call, inputs))

    def fingerprint(self) -> str:
        return str(self._ask("fingerprint"))

    def caveats(self) -> Sequence[str]:
        return list(self._ask("caveats"))

    def script(self, call: Call) -> Script | None:
        script: Script | None = self._ask("script", call)
        return script


def _in_a_fork(work: Callable[[], Any]) -> Any:
    """What `work` gives or raises, as a value."""

    def answer_once(connection: Connection) -> None:
        try:
            _send(connection, work())
        except Exception as error:
            _send(connection, _portable(error))

    pid, connection = _fork(answer_once)
    try:
        return _receive(connection)
    except EOFError:
        raise ZeroulpError("its process died.") from None
    finally:
        connection.close()
        _end(pid, os.getpid())


class Afresh(Apart):
    """A side for which every call is its first: each runs in a fork of its own.

    The side is loaded once, when first needed. If loading starts threads or CUDA, which a fork cannot take along,
    each fork loads it anew.
    """

    @cached_property
    def _survives_a_fork(self) -> bool:
        def load() -> bool:
            self._build()
            return psutil.Process().num_threads() == 1 and not torch.cuda.is_initialized()  # type: ignore[no-untyped-call]

        if isinstance(survives := _in_a_fork(load), Exception):
            raise Unsupported("it does not load a second time.")
        return bool(survives)

    def _answer(self, method: str, arguments: Sequence[Any]) -> Any:
        def answer() -> Any:
            side = loaded or self._side
            torch.seed()  # or every fork would draw the same numbers, and hide that it draws
            return getattr(side, method)(*arguments)

        loaded = self._side if self._survives_a_fork else None
        return _in_a_fork(answer)

    def _died(self) -> BaseException:
        return Unsupported("it does not load a second time.")
