"""Reading a program's tensors so that nothing in the program can tell."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

from harness.errors import InvalidCall
from harness.ops.dtypes import Array
from harness.sides.tensors import from_tensor

Function = TypeVar("Function", bound=Callable[..., Any])
_C: Any = torch._C
# Autograd, autocast, dispatch modes, functorch and the tracers all have dispatch keys above this one.
_BACKEND = _C.DispatchKeySet(_C.DispatchKey.BackendSelect)
_PLAIN_KEYS = _C._dispatch_keyset_full_after(_C.DispatchKey.BackendSelect) | _BACKEND
_PLAIN_KEYS = _PLAIN_KEYS.add(_C.DispatchKey.Negative).add(_C.DispatchKey.Conjugate)  # these are part of the values
_OTHER_KEYS = _C._dispatch_keyset_full() - _PLAIN_KEYS


class unseen:
    """Tensor operations inside go straight to the device's kernels, past whatever the program has switched on.

    A trace enters it thousands of times a call, and a generator's context would take three times as long.
    """

    __slots__ = ("_functions", "_is_profiled", "_keys", "_trace")

    def __enter__(self) -> None:
        self._trace, self._is_profiled = _C._get_tracing_state(), _C._autograd._profiler_enabled()
        if self._trace:  # under jit.trace, even reading a size is recorded
            _C._set_tracing_state(None)
        if self._is_profiled:
            _C._autograd._enable_record_function(False)
        self._functions, self._keys = _C.DisableTorchFunction(), _C._ForceDispatchKeyGuard(_BACKEND, _OTHER_KEYS)
        self._functions.__enter__()
        self._keys.__enter__()

    def __exit__(self, *error: object) -> None:
        self._keys.__exit__(*error)
        self._functions.__exit__(*error)
        if self._is_profiled:
            _C._autograd._enable_record_function(True)
        if self._trace:
            _C._set_tracing_state(self._trace)


def _skipped(function: Function, for_callees: str) -> Function:
    frames = _C._dynamo.eval_frame  # torch.compiler.disable would import all of Dynamo into the program
    strategy = frames._FrameExecStrategy(frames._FrameAction.SKIP, getattr(frames._FrameAction, for_callees))
    frames.set_code_exec_strategy(function.__code__, strategy)
    return function


def never_compiled(function: Function) -> Function:
    """torch.compile takes any Python frame that starts below a compiled function. It must leave this one alone."""
    return _skipped(function, "SKIP")


def only_callees_compiled(function: Function) -> Function:
    """For a function that calls the program's own code, which must be compiled as it would have been."""
    return _skipped(function, "DEFAULT")


def is_inside_a_function() -> bool:
    """True in the forward method of an autograd.Function, which turns forward-mode gradients off too."""
    return not _C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def is_placeholder(tensor: torch.Tensor) -> bool:
    """True for meta and fake tensors, with which nothing is computed."""
    if (
        type(tensor) is torch.Tensor
        and not _C._are_functorch_transforms_active()
        and not torch._is_functional_tensor(tensor)
    ):
        return tensor.is_meta
    return tensor.is_meta or torch._subclasses.fake_tensor.is_fake(tensor)


def check_readable(tensor: torch.Tensor) -> None:
    """Raises InvalidCall unless the tensor's values lie in memory of its own, and may be read now."""
    is_wrapper = _C._dispatch_keys(tensor).has(_C.DispatchKey.Python) or not _C._has_storage(tensor)
    if is_wrapper or tensor.is_nested or tensor._is_zerotensor() or _C._functorch.is_functorch_wrapped_tensor(tensor):
        raise InvalidCall("a tensor is sparse, nested, or wrapped by a subclass or a transform.")
    if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
        raise InvalidCall("a CUDA graph is being recorded.")


def copy_of(tensor: torch.Tensor) -> Array:
    """The values, packed. Call it under `unseen`."""
    # Tensor.numpy() on the program's own tensor would forbid resizing its storage from then on.
    return from_tensor(torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor))
