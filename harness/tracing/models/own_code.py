"""Seeing what a module's own code calls: its Python functions, and the operators that are more than glue.

The operators are seen from inside the dispatcher, as capture sees them, and the functions through Python's profiler
hook. Neither changes what runs. They only narrow down a difference that a module's boundary shows.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, Protocol

import torch

import harness
from harness.tracing.operators import operators
from harness.tracing.unseen import never_compiled
from harness.tracing.watching import claim_key

FUSED_ATTENTION = "scaled_dot_product_attention"
PRODUCTS = {"matmul": 0, "bmm": 0, "mm": 0, "baddbmm": 1}  # each with the place of its first factor
# None of these takes a Python number in a tensor's place, as add and mul do: a kernel in Python cannot hand that on.
_OTHERS = (
    *(FUSED_ATTENTION, *PRODUCTS, "addmm", "einsum", "linear", "conv1d", "conv2d", "embedding", "dropout"),
    *("gelu", "silu", "tanh", "sigmoid", "exp", "log", "rsqrt", "sqrt", "sin", "cos", "cumsum"),
)
_KEY_NAME = "TESTING_ONLY_GenericWrapper"  # just below capture's
_NOT_THE_MODELS = (str(Path(torch.__file__).parent), str(Path(harness.__file__).parent))
_C: Any = torch._C
_KEY = _C._parse_dispatch_key(_KEY_NAME)


class Watcher(Protocol):
    """None of these may raise."""

    def before_operator(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]: ...

    def after_operator(self, name: str, args: tuple[Any, ...], result: Any) -> None: ...

    def after_function(self, name: str, result: Any) -> None: ...


class _Watched(threading.local):
    watcher: Watcher | None = None


_watched = _Watched()


@never_compiled
def _profile(frame: FrameType, event: str, result: Any) -> None:
    if event == "return" and result is not None and (caller := frame.f_back) and caller.f_code.co_name == "forward":
        code, watcher = frame.f_code, _watched.watcher
        is_a_function = not code.co_name.startswith(("_" * 2, "<", "forward"))
        if watcher and is_a_function and not code.co_filename.startswith(_NOT_THE_MODELS):
            watcher.after_function(code.co_name, result)


def _kernel(overload: Any, name: str) -> Callable[..., Any]:
    @never_compiled
    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        watcher, keys = _watched.watcher, keys.remove(_KEY)
        if watcher is None or torch.compiler.is_compiling():
            return overload.redispatch(keys, *args, **kwargs)
        before = watch(None, False)  # nor are the calls seen from which PyTorch composes this one
        try:
            args = watcher.before_operator(name, args, kwargs)
            result = overload.redispatch(keys, *args, **kwargs)
            watcher.after_operator(name, args, result)
            return result
        finally:
            watch(*before)

    return kernel


@cache
def install() -> Sequence[torch.library.Library]:
    names = {getattr(torch.ops.aten, name).default: name for name in _OTHERS}
    names |= {operator.overload: operator.spelling.op for operator in operators()}
    return claim_key(_KEY_NAME, {overload: _kernel(overload, name) for overload, name in names.items()})


@never_compiled
def watch(watcher: Watcher | None, functions: bool) -> tuple[Watcher | None, bool]:
    """Makes it this thread's watcher, and gives the arguments that undo that. A profiler of the program's stays on."""
    profiler = sys.getprofile()
    before = _watched.watcher, profiler is _profile
    _watched.watcher = watcher
    _C._dispatch_tls_set_dispatch_key_included(_KEY, watcher is not None)
    if profiler is (None if functions else _profile):
        sys.setprofile(_profile if functions else None)
    return before
