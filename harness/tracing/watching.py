"""Seeing a program's calls from inside PyTorch's dispatcher.

A function mode or a dispatch mode would change results: PyTorch leaves its fused paths when it sees one, and under a
function mode F.l1_loss even loses its weight. So our operators get a kernel at a dispatch key that nothing else uses,
and the key is switched on for the thread. Every other operator skips it, and no Python function is replaced.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch

from harness.tracing.operators import Operator, last_steps, operators
from harness.tracing.unseen import never_compiled, unseen

_C: Any = torch._C
_KEY_NAME = "TESTING_ONLY_GenericMode"  # above autocast, autograd, functorch and the tracer
_KEY = _C._parse_dispatch_key(_KEY_NAME)


@dataclass(eq=False)
class SeenCall:
    operator: Operator
    arguments: dict[str, Any]
    result: Any = None
    inner: list["SeenCall"] = field(default_factory=list)  # the calls that PyTorch made to compute it

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [value for value in self.arguments.values() if isinstance(value, torch.Tensor)]


Listener = Callable[[SeenCall], None]
_listeners: list[tuple[int, Listener]] = []  # each with the thread that it watches


class _Running(threading.local):
    call: SeenCall | None = None


_running = _Running()


def _tell(seen: SeenCall) -> None:
    # PyTorch hands the key on to the threads that work for a watched one, such as a GPU's backward pass.
    own = [listener for thread, listener in _listeners if thread == threading.get_ident()]
    with unseen():
        for listener in own or [listener for _, listener in _listeners]:
            listener(seen)


def _is_inside_a_kernel() -> bool:
    """Such as mse_loss, which takes a mean. Kernels run with autograd's keys off, this one among them."""
    return bool(_C._dispatch_tls_is_dispatch_key_excluded(_C.DispatchKey.ADInplaceOrView))


def _kernel(operator: Operator) -> Callable[..., Any]:
    @never_compiled
    def kernel(keys: Any, /, *positional: Any, **keywords: Any) -> Any:
        outer, is_reported = _running.call, not _is_inside_a_kernel()
        seen = SeenCall(operator, operator.named(positional, keywords))
        if "out" in seen.arguments and is_reported and outer is None:
            seen.result, is_reported = seen.arguments["out"], False
            _tell(seen)  # before the call, because `out` may be an input too
        _running.call = seen
        try:
            seen.result = operator.overload.redispatch(keys.remove(_KEY), *positional, **keywords)
        finally:
            _running.call = outer
        if is_reported and outer is None:
            _tell(seen)
        elif is_reported and outer is not None:
            outer.inner.append(seen)
        return seen.result

    return kernel


def claim_key(name: str, kernels: Mapping[Any, Callable[..., Any]]) -> Sequence[torch.library.Library]:
    """Gives these overloads a kernel at the key, which does nothing in a thread that has not switched the key on."""
    others, ours = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
    others.fallback(torch.library.fallthrough_kernel, name)  # type: ignore[no-untyped-call]
    # torch.cond, flex_attention and their kin are dispatched in Python, and keep their own lists of keys to skip.
    key = _C._parse_dispatch_key(name)
    torch._ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(key)
    for higher_order in torch._ops._higher_order_ops.values():
        higher_order.fallthrough(key)  # type: ignore[no-untyped-call]
    for overload, kernel in kernels.items():
        ours.impl(overload, kernel, name, with_keyset=True)  # type: ignore[no-untyped-call]
    return others, ours


@cache
def _install() -> Sequence[torch.library.Library]:
    return claim_key(_KEY_NAME, {each.overload: _kernel(each) for each in (*operators(), *last_steps())})


@contextmanager
def watching(listener: Listener) -> Iterator[None]:
    """Tells `listener` of each call that this thread makes. It runs under `unseen`, and must not raise."""
    _install()
    entry, was_on = (threading.get_ident(), listener), _C._dispatch_tls_is_dispatch_key_included(_KEY)
    _listeners.append(entry)
    _C._dispatch_tls_set_dispatch_key_included(_KEY, True)
    try:
        yield
    finally:
        _C._dispatch_tls_set_dispatch_key_included(_KEY, was_on)
        _listeners.remove(entry)
