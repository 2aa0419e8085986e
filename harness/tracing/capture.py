"""Recording the calls that a program makes, with their tensors and upstream gradients."""

import mmap
import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from multiprocessing.util import Finalize
from pathlib import Path

from harness.errors import UsageError, brief, counted, error_text, suggest
from harness.ops.registry import TORCH_SPELLINGS
from harness.tracing.folder import CaptureFolder
from harness.tracing.recorder import Recorder
from harness.tracing.store import MAX_BYTES, check_limit
from harness.tracing.watching import SeenCall, watching


class Capture:
    """What a capture has done so far in this process."""

    def __init__(self, folder: Path, ops: Collection[str], max_bytes: int) -> None:
        self.folder, self._ops, self._store = folder, ops, CaptureFolder(folder, max_bytes)
        self._owner = os.getpid()
        self._has_ended = mmap.mmap(-1, 1)  # shared with forked workers, which may outlive the capture
        self._start()

    def __str__(self) -> str:
        remarks = [f"{counted(self.duplicates, 'duplicate')} left out"] if self.duplicates else []
        remarks += [f"{count:,} left out: {reason}" for reason, count in self.left_out.items()]
        return "; ".join([f"Captured {counted(self.saved, 'call')} in {self.folder}", *remarks]) + "."

    def _start(self) -> None:
        self.saved, self.duplicates = 0, 0
        self.left_out: Counter[str] = Counter()  # by reason
        self._process, self._recorder = os.getpid(), Recorder(self._store, self._ops, self._count)

    def _count(self, outcome: bool | Exception) -> None:
        if isinstance(outcome, Exception):
            self.left_out[error_text(outcome, 100).rstrip(".")] += 1
        elif outcome:
            self.saved += 1
        else:
            self.duplicates += 1

    def _note(self, seen: SeenCall) -> None:
        if self._has_ended[0]:
            return
        if self._process != os.getpid():  # a forked worker: the calls that wait are its parent's to save
            self._start()
            Finalize(None, self._close, exitpriority=0)  # a worker never leaves the `with`, and skips atexit
        self._recorder.note(seen)

    def _close(self) -> None:
        if self._process != os.getpid():
            return
        if self._process == self._owner:
            self._has_ended[0] = 1
        self._recorder.close()
        if self.left_out:
            print(f"zeroulp: {self}", file=sys.stderr)  # a warning could be turned into an exception
            self._store.remark(str(self))


@contextmanager
def capture(
    folder: str | os.PathLike[str], *, ops: Collection[str] | None = None, max_bytes: int = MAX_BYTES
) -> Iterator[Capture]:
    """Saves the calls that this thread makes inside the `with`, as cases. The folder is an input to `run`.

    Functions, modules and tensor methods all count. Run the backward pass inside too, to save upstream gradients.
    Calls inside a compiled or fused kernel are not seen. No result changes.

    Args:
        folder: It is made if need be. Calls that an earlier capture left there are kept.
        ops: Only these operations, such as ["cross_entropy"].
        max_bytes: The most that the folder may hold, whichever processes write to it. Calls that do not fit are
            counted, and reported at the end.
    """
    known = list(dict.fromkeys(spelling.op for spelling in TORCH_SPELLINGS.values()))
    chosen = known if ops is None else [ops] if isinstance(ops, str) else list(ops)
    for op in chosen:
        if op not in known:
            raise UsageError(f"{brief(op)} is not an operation. {suggest(op, known)}")
    check_limit(max_bytes)
    state = Capture(Path(folder).absolute(), chosen, max_bytes)
    try:
        with watching(state._note):
            yield state
    finally:
        state._close()
