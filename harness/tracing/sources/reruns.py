"""Running a step again after the trace, and leaving the model as it was."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from harness.tracing.models.intercepting import intercepting, uncompiled
from harness.tracing.models.nesting import copied, named_arguments, visible_in
from harness.tracing.models.own_code import FUSED_ATTENTION
from harness.tracing.models.records import Step
from harness.tracing.models.snapshots import Arguments, Snapshot, cloner
from harness.tracing.sources.differences import Difference
from harness.tracing.sources.pairing import Paired

_NARROWING = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)
_ATTENDING = (FUSED_ATTENTION, "matmul", "__matmul__", "bmm")


@contextmanager
def left_as_it_is(module: nn.Module) -> Iterator[None]:
    """Puts back the random states, and the attributes and buffers of the module and those inside it."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []  # type: ignore[no-untyped-call]
    with torch.random.fork_rng(list(gpus)), ExitStack() as stack:
        for each in module.modules():
            if not isinstance(each, torch.jit.ScriptModule):
                _lend(each, stack)
        yield


@contextmanager
def as_it_ran(snapshot: Snapshot) -> Iterator[Arguments]:
    """Gives copies of the step's arguments, under its modes."""
    with ExitStack() as stack:
        torch.set_rng_state(snapshot.random)
        for mode in snapshot.modes:
            stack.enter_context(mode())
        yield copied(snapshot.arguments, cloner())


def _lend(module: nn.Module, stack: ExitStack) -> None:
    own = dict(vars(module))
    stack.callback(vars(module).update, own)
    stack.callback(vars(module).clear)
    for name, value in own.items():
        if name == "_buffers" or not name.startswith("_") or isinstance(value, torch.Tensor | list):
            is_plain = isinstance(value, torch.Tensor | list | dict | tuple)
            vars(module)[name] = copied(value, cloner()) if is_plain else value


def _wide(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        return value.double()
    return torch.float64 if isinstance(value, torch.dtype) and value.is_floating_point else value


class _Reached(Exception):
    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor


class _InFloat64(TorchFunctionMode):
    """Widens each weight only as it is read, and ignores the module's own conversions."""

    def __init__(self, stops_at_query: bool) -> None:
        super().__init__()
        self._stops_at_query = stops_at_query

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map(_wide, (args, kwargs or {}))
        if self._stops_at_query and getattr(function, "__name__", "") in _ATTENDING:
            raise _Reached(args[0])
        result = args[0].double() if function in _NARROWING else function(*args, **kwargs)
        return _wide(result) if isinstance(result, torch.Tensor) else result


def _eagerly() -> Any:
    return torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()


class _Children:
    """Answers for a step's paired children with what they gave, so that only its own code runs."""

    def __init__(
        self, model: nn.Module, pair: Paired, steps: list[Step], snapshot: Snapshot, until: Difference
    ) -> None:
        self.modules = {step.module: model.get_submodule(step.module) for step in steps}
        self._waiting, self._results, self._until = steps[::-1], snapshot.results, until
        self._paired, self._depth = {child.step.id for child in pair.children}, 0

    def around(self, name: str, inner: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self._depth:
            if (step := self._waiting.pop()).module != name:
                raise RuntimeError("it calls other modules than it did")
            if step is self._until.at.step and self._until.boundary == "input":
                named = named_arguments(type(uncompiled(self.modules[name])), args, kwargs)
                raise _Reached(visible_in(named)[self._until.path])
            if step.id in self._paired:
                return copied(self._results[step.id], lambda tensor: _wide(tensor.detach()).clone())
        self._depth += 1
        try:
            return inner(*args, **kwargs)
        finally:
            self._depth -= 1


def in_float64(
    model: nn.Module, children: list[Step], snapshot: Snapshot, difference: Difference, upstream: torch.Tensor | None
) -> torch.Tensor:
    """The tensor at which the difference was seen, from the candidate's own code. Raises whatever that code does."""
    pair = difference.blamed
    assert pair is not None
    module: Any = uncompiled(model.get_submodule(pair.step.module))
    answering = _Children(model, pair, children, snapshot, difference)
    with (
        left_as_it_is(module),
        as_it_ran(snapshot) as given,
        _eagerly(),
        intercepting(answering.modules, answering.around),
    ):
        leaves: dict[int, torch.Tensor] = {}

        def leaf(tensor: torch.Tensor) -> torch.Tensor:
            wants = upstream is not None and tensor.requires_grad
            return leaves.setdefault(id(tensor), _wide(tensor.detach()).requires_grad_(wants))

        args, kwargs = copied(given, leaf)
        inputs = visible_in(named_arguments(type(module), args, kwargs))
        args, kwargs = copied((args, kwargs), _cloner_in_the_graph())
        try:
            with _InFloat64(difference.boundary == "operand"), torch.set_grad_enabled(upstream is not None):
                outputs = visible_in(module._call_impl(*args, **kwargs), "output")
        except _Reached as reached:
            return reached.tensor
        if upstream is None:
            return outputs[difference.path]
        output = next(each for each in outputs.values() if each.requires_grad)
        return torch.autograd.grad(output, inputs[difference.path], upstream.to(output).reshape(output.shape))[0]


def _cloner_in_the_graph() -> Callable[[torch.Tensor], torch.Tensor]:
    """A leaf may not be changed in place, but its clone may."""
    clones: dict[int, torch.Tensor] = {}
    return lambda tensor: clones.setdefault(id(tensor), tensor.clone()) if tensor.requires_grad else tensor
