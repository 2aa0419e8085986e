"""Recording the calls that a program makes, with their tensors and upstream gradients."""

import os
import pkgutil
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from harness.api.given import bind_given, placement_of, spec_of, values_of, wanting_gradients
from harness.cases.captured import CaptureFolder
from harness.cases.case import checked_manner
from harness.errors import Unsupported, UsageError, brief, counted, error_text, suggest
from harness.ops import Call
from harness.ops.dtypes import FLOATS, Array, itemsize
from harness.ops.manner import UPSTREAM
from harness.ops.registry import TORCH_SPELLINGS, Spelling

MAX_BYTES = 10**9
_FILE_BYTES = 1000  # at most, for a file's header and its config line
_OVER_THE_LIMIT = "over the limit of disk"
# Python functions of PyTorch's that make such calls themselves.
_OPENED = {getattr(torch.nn.functional, name) for name in ("multi_head_attention_forward", "softmin", "gumbel_softmax")}


@dataclass(eq=False)
class _Pending:
    """A call that waits for its upstream gradient."""

    call: Call
    arrays: dict[str, Array]
    bytes: int
    hook: Any = None


class Capture:
    """What a capture has done so far."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder, self.saved, self.duplicates = folder, 0, 0
        self.left_out: Counter[str] = Counter()  # by reason
        self._store, self._max_bytes = CaptureFolder(folder), max_bytes
        self._pending: dict[_Pending, None] = {}
        self._held_bytes, self._lock = 0, threading.RLock()  # a GPU's backward pass has its own thread

    def __str__(self) -> str:
        remarks = [f"{counted(self.duplicates, 'duplicate')} left out"] if self.duplicates else []
        remarks += [f"{count:,} left out: {reason}" for reason, count in self.left_out.items()]
        return "; ".join([f"Captured {counted(self.saved, 'call')} in {self.folder}", *remarks]) + "."

    def _finish(self, pending: _Pending, upstream: torch.Tensor | None = None) -> None:
        with self._lock, self._never_raising():
            if self._pending.pop(pending, False) is False:  # a second backward pass
                return
            call, arrays, pending.arrays = pending.call, pending.arrays, {}
            self._held_bytes -= pending.bytes
            if upstream is not None:
                values, placement = values_of(upstream), placement_of(upstream)
                if placement and not any(placement.strides) and (values == 1).all():
                    call = call.made(usage="sum_backward")
                else:
                    arrays[UPSTREAM] = values
                    placed = [(UPSTREAM, placement._replace(offset=0))] if placement else []
                    call = call.made(placements=(*call.manner.placements, *placed))
            is_new = self._store.add(checked_manner(call), arrays)
            self.saved, self.duplicates = self.saved + is_new, self.duplicates + (not is_new)

    @contextmanager
    def _never_raising(self) -> Iterator[None]:
        """The program must go on as it would have, whatever keeps one of its calls from being saved."""
        try:
            yield
        except Unsupported:
            pass
        except Exception as error:
            self.left_out[error_text(error, 100).rstrip(".")] += 1

    def _note(self, spelling: Spelling, arguments: Sequence[Any], keywords: dict[str, Any], result: Any) -> None:
        if not isinstance(result, torch.Tensor) or not result.is_floating_point():
            return
        with self._lock, self._never_raising():
            call, tensors = bind_given(spelling, arguments, {k: v for k, v in keywords.items() if k != "out"})
            wanted, dtype = wanting_gradients(call, tensors), spec_of(result).dtype
            if dtype != call.dtype:  # autocast has converted the tensors, so the kernel saw them in this dtype
                floats = {
                    role: t.detach().to(result.dtype) for role, t in tensors.items() if spec_of(t).dtype in FLOATS
                }
                tensors |= floats
                call = call.rebind(**{call.operation.roles[role]: spec_of(t) for role, t in floats.items()})
            waits = result.requires_grad and bool(wanted)
            call = call.made(gradients="+".join(wanted)) if waits else call.made(usage="no_grad")
            specs = [*call.tensors.values(), call.spec(UPSTREAM)] if waits else call.tensors.values()
            size = sum(spec.size * itemsize(spec.dtype) for spec in specs) + _FILE_BYTES
            if self._store.bytes + self._held_bytes + size > self._max_bytes:
                self.left_out[f"{_OVER_THE_LIMIT}, {self._max_bytes:,} bytes"] += 1
                return
            pending = _Pending(call, {role: values_of(tensor) for role, tensor in tensors.items()}, size)
            self._pending[pending], self._held_bytes = None, self._held_bytes + size
            if waits:
                pending.hook = result.register_hook(lambda upstream: self._finish(pending, upstream))  # type: ignore[no-untyped-call]
            else:
                self._finish(pending)

    def _close(self) -> None:
        for pending in list(self._pending):
            pending.hook.remove()
            self._finish(pending)
        if self.left_out:
            print(f"zeroulp: {self}", file=sys.stderr)  # a warning could be turned into an exception
            with suppress(OSError):
                self._store.remark(str(self))


class _Watching(TorchFunctionMode):
    def __init__(self, capture: Capture, spellings: dict[Any, Spelling]) -> None:
        super().__init__()
        self._capture, self._spellings = capture, spellings

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return function(*args, **kwargs)
        if function in _OPENED and hasattr(torch.overrides, "redispatch_function"):
            with self:
                return torch.overrides.redispatch_function(function, types, args, kwargs)  # type: ignore[no-untyped-call]
        result = function(*args, **kwargs)
        if spelling := self._spellings.get(function):
            self._capture._note(spelling, args, kwargs, result)
        return result


def _without_our_mode(has_torch_function: Callable[..., bool]) -> Callable[..., bool]:
    """Attention layers leave their fused path when they see any mode, and that would change their bits."""

    def check(tensors: Any) -> bool:
        modes = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call]
        if len(modes) != 1 or not isinstance(modes[0], _Watching):
            return has_torch_function(tensors)
        with torch.overrides._pop_mode_temporarily():
            return has_torch_function(tensors)

    return check


@contextmanager
def capture(
    folder: str | os.PathLike[str], *, ops: Collection[str] | None = None, max_bytes: int = MAX_BYTES
) -> Iterator[Capture]:
    """Saves the calls that this thread makes inside the `with`, as cases. The folder is an input to `run`.

    Functions, modules and tensor methods all count. Run the backward pass inside too, to save upstream gradients.
    Calls inside torch.compile, TorchScript or a fused attention kernel are not seen. No result changes.

    Args:
        folder: It is made if need be. Calls that an earlier capture left there are kept.
        ops: Only these operations, such as ["cross_entropy"].
        max_bytes: The most that the folder may hold. Calls that do not fit are counted, and reported at the end.
    """
    known = list(dict.fromkeys(spelling.op for spelling in TORCH_SPELLINGS.values()))
    chosen = known if ops is None else [ops] if isinstance(ops, str) else list(ops)
    for op in chosen:
        if op not in known:
            raise UsageError(f"{brief(op)} is not an operation. {suggest(op, known)}")
    if not isinstance(max_bytes, int | float) or not max_bytes > 0:
        raise UsageError(f"max_bytes={brief(max_bytes)} is out of range. Use a positive number.")
    spellings = {pkgutil.resolve_name(name): each for name, each in TORCH_SPELLINGS.items() if each.op in chosen}
    state = Capture(Path(folder).absolute(), max_bytes)
    hidden = _without_our_mode(torch.overrides.has_torch_function)
    try:
        with patch.object(torch.overrides, "has_torch_function", hidden), _Watching(state, spellings):
            yield state
    finally:
        state._close()
