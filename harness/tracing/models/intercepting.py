"""Standing between a module and its caller.

A hook would change results: nn.TransformerEncoderLayer leaves its fused path when it has one, and torch.compile
traces it. So each module's calls are taken where Module.compile() takes them, which neither looks at. Copies and
pickles of a module leave that attribute out.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import nn

from harness.errors import UsageError
from harness.tracing.models.records import ModuleInfo
from harness.tracing.unseen import only_callees_compiled

Around: TypeAlias = Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]  # name, call, arguments
_CALL = "_compiled_call_impl"


@only_callees_compiled
def _intercepted(around: Around, name: str, inner: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return inner(*args, **kwargs) if torch.compiler.is_compiling() else around(name, inner, args, kwargs)


def uncompiled(module: nn.Module) -> nn.Module:
    return uncompiled(module.get_submodule("_orig_mod")) if "_orig_mod" in module._modules else module


def _is_compiled(module: nn.Module) -> bool:
    if uncompiled(module) is not module or isinstance(module, torch.jit.ScriptModule):
        return True
    return vars(module).get(_CALL) is not None or hasattr(vars(module).get("forward"), "_torchdynamo_orig_callable")


def _is_one_step(module: nn.Module) -> bool:
    # DataParallel's replicas would copy the attribute, and so call the original.
    return _is_compiled(module) or (isinstance(module, nn.DataParallel) and len(module.device_ids) > 1)


def describe(model: nn.Module) -> dict[str, ModuleInfo]:
    """By the names of named_modules(). Raises UsageError if a module is in a trace already."""
    described, hidden = {}, set[int]()
    for name, module in model.named_modules():
        if getattr(vars(module).get(_CALL), "func", None) is _intercepted:
            raise UsageError(f"{name or 'The model'} is being traced already. End that trace first.")
        own, is_one_step = uncompiled(module), _is_one_step(module)
        settings = {k: v for k, v in vars(own).items() if k[0] != "_" and type(v) in (bool, int, float, str)}
        kind = str(own.original_name) if isinstance(own, torch.jit.ScriptModule) else type(own).__name__
        described[name] = ModuleInfo(kind, id(module) not in hidden, is_one_step, settings)
        if is_one_step:
            hidden.update(map(id, module.modules()))
    return described


@contextmanager
def intercepting(modules: dict[str, nn.Module], around: Around) -> Iterator[None]:
    """`around` makes each call. Mark it with `only_callees_compiled`."""
    before = {name: vars(module).get(_CALL) for name, module in modules.items()}
    ours = {name: partial(_intercepted, around, name, before[name] or m._call_impl) for name, m in modules.items()}
    if _CALL not in (ignored := torch.jit._recursive.ignored_attributes):  # jit.script cannot read its annotation
        ignored.append(_CALL)
    for name, module in modules.items():
        vars(module)[_CALL] = ours[name]
    try:
        yield
    finally:
        for name, module in modules.items():
            if vars(module).get(_CALL) is ours[name]:  # unless the program has compiled it since
                del vars(module)[_CALL]
                if before[name] is not None:
                    vars(module)[_CALL] = before[name]
