"""From the calls that are seen to saved cases: each waits for its upstream gradient, and is saved once.

Checkpointing runs a call twice. The non-reentrant kind sends the gradient to the first run, so the second is dropped.
The reentrant kind makes the first run inside an autograd.Function, without a graph, and sends the gradient to the
second. So a call inside such a function is held, and a second run with the same values takes its place.
"""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from harness.cases.case import call_text
from harness.cases.saved import digest_of
from harness.errors import InvalidCall, Unsupported
from harness.ops import Call
from harness.ops.dtypes import Array, itemsize
from harness.ops.infer import family_of
from harness.ops.manner import UPSTREAM
from harness.sides.given import bind_given, placement_of, spec_of, wanting_gradients
from harness.tracing.autocast import as_it_ran
from harness.tracing.composites import COMPOSITES, Composites
from harness.tracing.folder import CaptureFolder
from harness.tracing.operators import LAST_STEPS
from harness.tracing.unseen import check_readable, copy_of, is_inside_a_function, is_placeholder, never_compiled, unseen
from harness.tracing.watching import SeenCall

_FILE_BYTES = 1000  # at most, for a file's header and its config line


@dataclass(eq=False)
class _Waiting:
    call: Call
    arrays: dict[str, Array]
    bytes: int
    needs_gradient: bool  # without one it is only a second run of a call that is known
    hook: Any = None


def _bind(seen: SeenCall) -> tuple[Call, dict[str, torch.Tensor]]:
    for tensor in seen.tensors:
        check_readable(tensor)
    spelling, arguments = seen.operator.spelling, dict(seen.arguments)
    out = arguments.pop("out", None)
    if out is not None and out.dtype != seen.tensors[0].dtype and "dtype" in spelling.parameters:
        arguments.setdefault("dtype", out.dtype)  # a reduction runs in the dtype of its `out`
    call, tensors = bind_given(spelling, (), arguments)
    if (dtype := spec_of(seen.result).dtype) != call.dtype:
        raise InvalidCall(f"{call.op} gave {dtype}, where its case would give {call.dtype}.")
    wanted = wanting_gradients(call, tensors) if seen.result.grad_fn and out is None else []
    return call.made(gradients="+".join(wanted)) if wanted else call.made(usage="no_grad"), tensors


def _is_bulky(op: str) -> bool:
    return op in COMPOSITES or family_of(op).HAS_PRODUCTS


def _with_upstream(waiting: _Waiting, upstream: torch.Tensor) -> None:
    check_readable(upstream)
    call = waiting.call
    if upstream.shape != (shape := call.spec(UPSTREAM).shape):  # it is the gradient of the result's base
        upstream = upstream.reshape(shape)
    values, placement = copy_of(upstream), placement_of(upstream)
    if placement and not any(placement.strides) and (values == 1).all():
        waiting.call = call.made(usage="sum_backward")
        return
    waiting.arrays[UPSTREAM] = values
    if placement:
        waiting.call = call.made(placements=(*call.manner.placements, (UPSTREAM, placement._replace(offset=0))))


def _identity(call: Call, arrays: dict[str, Array]) -> str:
    """What the two runs of a checkpointed call share."""
    return call_text(call.made(placements=())) + digest_of(arrays)


class Recorder:
    """One process's calls. `count` gets True for a saved one, False for a duplicate, or why it was left out."""

    def __init__(self, folder: CaptureFolder, ops: Collection[str], count: Callable[[bool | Exception], None]) -> None:
        self._folder, self._ops, self._count = folder, ops, count
        self._composites = Composites()
        self._waiting: dict[_Waiting, None] = {}
        self._first_runs: dict[str, list[_Waiting]] = {}  # by identity
        self._abandoned: deque[_Waiting] = deque()  # their graph is gone, so no gradient will come
        self._held_bytes, self._lock = 0, threading.RLock()  # a GPU's backward pass has its own thread

    def note(self, seen: SeenCall) -> None:
        node = torch._C._current_autograd_node()
        in_backward = node is not None
        if in_backward and not isinstance(node, torch.autograd.function.BackwardCFunction):
            return  # a step of one of PyTorch's own gradients, or the second run of non-reentrant checkpointing
        with self._lock:
            while self._abandoned:
                self._finish(self._abandoned.popleft())
            with self._never_raising(counts=not in_backward):
                for whole in self._composites.completed_by(seen) if set(COMPOSITES) & set(self._ops) else ():
                    if whole.operator.spelling.op in self._ops:
                        self._hold(whole, in_backward)
            for part in () if seen.operator.spelling.op in LAST_STEPS else as_it_ran(seen):
                if part.operator.spelling.op in self._ops or seen.operator.spelling.op in self._ops:
                    with self._never_raising(counts=not in_backward):
                        self._hold(part, in_backward)

    def close(self) -> None:
        with self._lock:
            for waiting in list(self._waiting):
                if waiting.hook:
                    waiting.hook.remove()
                self._finish(waiting)

    @contextmanager
    def _never_raising(self, counts: bool = True) -> Iterator[None]:
        """The program must go on as it would have, whatever keeps one of its calls from being saved."""
        try:
            yield
        except Unsupported:
            pass
        except Exception as error:
            if counts:
                self._count(error)

    def _hold(self, seen: SeenCall, in_backward: bool) -> None:
        result = seen.result
        if not result.is_floating_point() or any(map(is_placeholder, (result, *seen.tensors))):
            return
        if in_backward and result.grad_fn is None:
            return
        call, tensors = _bind(seen)
        is_first_run = not call.gradients and is_inside_a_function()
        specs = [*call.tensors.values(), *([call.spec(UPSTREAM)] if call.gradients or is_first_run else [])]
        size = sum(spec.size * itemsize(spec.dtype) for spec in specs) + _FILE_BYTES
        may_replace = in_backward and bool(self._first_runs)
        if not may_replace:
            self._folder.store.check_room(self._held_bytes + size + self._kept_for_others(call.op))
        arrays = {role: copy_of(tensor) for role, tensor in tensors.items()}
        replaces = may_replace and self._drop_first_run(_identity(call, arrays))
        if may_replace and not replaces:
            self._folder.store.check_room(self._held_bytes + size + self._kept_for_others(call.op))
        waiting = _Waiting(call, arrays, size, needs_gradient=in_backward and not replaces)
        self._waiting[waiting], self._held_bytes = None, self._held_bytes + size
        if call.gradients:
            self._await_gradient(waiting, result)
        elif is_first_run:
            self._first_runs.setdefault(_identity(call, arrays), []).append(waiting)
        else:
            self._finish(waiting)

    def _kept_for_others(self, op: str) -> int:
        """A model's weights, and second copies of its logits, must not crowd out the loss that comes after them."""
        is_shared = _is_bulky(op) and not all(map(_is_bulky, self._ops))
        return int(min(self._folder.store.max_bytes, 2**62) // 2) if is_shared else 0

    def _drop_first_run(self, identity: str) -> bool:
        runs = self._first_runs.pop(identity, [])
        if runs[1:]:
            self._first_runs[identity] = runs[1:]
        return bool(runs) and self._release(runs[0])

    def _await_gradient(self, waiting: _Waiting, result: Any) -> None:
        # A change in place cuts a view's own node out of the graph, and a loss over three axes is such a view.
        is_reshaped = result._is_view() and result._base.grad_fn and result._base.numel() == result.numel()
        source = result._base if is_reshaped and result.is_contiguous() and result._base.is_contiguous() else result
        position = source.output_nr

        @never_compiled
        def hook(gradients: Sequence[torch.Tensor | None]) -> None:
            if not torch.compiler.is_dynamo_compiling():  # compiled autograd traces hooks, and there are no values
                with self._lock, unseen():
                    self._finish(waiting, gradients[position])

        # On the node, not on the tensor: this way it sees the gradient after the program's own hooks have changed it.
        waiting.hook = source.grad_fn.register_prehook(hook)
        weakref.finalize(hook, self._abandoned.append, waiting)

    def _release(self, waiting: _Waiting) -> bool:
        """False if it was released before, as in a second backward pass."""
        if waiting not in self._waiting:
            return False
        del self._waiting[waiting]
        self._held_bytes -= waiting.bytes
        return True

    def _finish(self, waiting: _Waiting, upstream: torch.Tensor | None = None) -> None:
        if self._release(waiting) and (upstream is not None or not waiting.needs_gradient):
            with self._never_raising():
                if upstream is not None:
                    _with_upstream(waiting, upstream)
                self._count(self._folder.add(waiting.call, waiting.arrays))
        waiting.arrays = {}
