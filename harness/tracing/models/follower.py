"""Following a model: each call of a module becomes a step, of which a listener is told."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import nn

from harness.ops.dtypes import Array
from harness.tracing.models import own_code
from harness.tracing.models.gradients import GradientHooks
from harness.tracing.models.intercepting import intercepting, uncompiled
from harness.tracing.models.nesting import (
    is_an_object,
    members_of,
    named_arguments,
    numbers_in,
    swapped,
    tensors_in,
    visible_in,
)
from harness.tracing.models.records import Gradient, Listener, ModuleInfo, Replacements, Step, Value, Values
from harness.tracing.models.running import Running
from harness.tracing.models.snapshots import Snapshots
from harness.tracing.models.state import StateReader, random_states, set_random_state
from harness.tracing.models.values import digest, overwrite, read, read_all, standing_for
from harness.tracing.unseen import is_inside_a_function, is_placeholder, never_compiled, only_callees_compiled, unseen

_C: Any = torch._C
_PURE = (nn.Linear, nn.LayerNorm, nn.RMSNorm)  # most steps are these, which neither draw nor write to their input


class _Thread(threading.local):
    def __init__(self) -> None:
        self.stack: list[Running] = []
        self.random: Values = {}  # at the latest boundary


def _changed(value: Value, data: Array) -> Value:
    return value._replace(digest=digest(data))


def _is_pure(module: nn.Module) -> bool:
    is_changed = module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module)
    return type(module) in _PURE and not is_changed


def _may_have_parts(module: nn.Module) -> bool:
    """Whether its calls are worth watching: not those of PyTorch's own innermost modules, nor of a norm."""
    if module._modules:
        return True
    weights = [each for each in module._parameters.values() if each is not None]
    with unseen():
        is_elementwise = bool(weights) and all(each.dim() == 1 for each in weights)
    return not is_elementwise and not type(module).__module__.startswith("torch.")


class Follower:
    def __init__(
        self,
        model: nn.Module,
        infos: dict[str, ModuleInfo],
        listener: Listener,
        snapshots: Snapshots | None = None,
        only_boundaries: bool = False,
    ) -> None:
        self.listener, self.state, self._snapshots = listener, StateReader(), snapshots
        self._reads_state = not only_boundaries
        self.faults: list[Exception] = []  # ours. The program goes on, and the trace is no pass
        self._modules = {name: module for name, module in model.named_modules() if name in infos}
        self._followed = {name: module for name, module in self._modules.items() if infos[name].is_followed}
        self._kinds = {name: type(uncompiled(module)) for name, module in self._followed.items()}
        self._has_own_code = {
            name
            for name in (listener.attentions if only_boundaries else self._followed)
            if name in self._followed and not infos[name].is_compiled and _may_have_parts(self._followed[name])
        }
        self._pure = {name for name, module in self._followed.items() if _is_pure(module)}
        self._hooks = GradientHooks(self._differentiated, self.state.names)
        self._thread, self._lock, self._count = _Thread(), threading.RLock(), 0
        self._objects: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # of earlier calls
        self._repeats: dict[tuple[str, str, str, str], Array] = {}  # replacements, by module, event, path and digest
        self._without_graph: dict[tuple[str, Value | None], list[int]] = {}  # reentrant checkpointing's first runs

    @contextmanager
    def following(self) -> Iterator[None]:
        own_code.install()
        try:
            with intercepting(self._followed, self._around):
                yield
        finally:
            self._hooks.remove()

    def last_state(self) -> Values:
        with unseen():
            return self.state.changes("", self._modules[""])

    @only_callees_compiled
    def _around(self, name: str, inner: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        outer = own_code.watch(None, False)
        try:
            if (running := self._guarded(self._enter, name, args, kwargs)) is None:
                return inner(*args, **kwargs)
            self._thread.stack.append(running)
            if name in self._has_own_code:
                own_code.watch(running, bool(self._followed[name]._modules))
            try:
                result = inner(*running.args, **running.kwargs)
            except BaseException:
                own_code.watch(None, False)
                self._guarded(self._abandon, running)
                raise
            finally:
                own_code.watch(None, False)
                self._thread.stack.pop()
            left = self._guarded(self._leave, running, result)
            return result if left is None else left
        finally:
            own_code.watch(*outer)

    @never_compiled
    def _guarded(self, action: Callable[..., Any], *args: Any) -> Any:
        try:
            with self._lock, _C.DisableTorchFunction():
                return action(*args)
        except Exception as error:
            self.faults.append(error)
            return None

    def replacements(self, running: Running, event: str, values: Values, data: dict[str, Array]) -> Replacements:
        """Tells the listener. Checkpointing's second run must save the tensors that the first went on with."""
        step = running.step
        if running.is_recomputed:
            keys = ((step.module, event, path, value.digest) for path, value in values.items())
            return {key[2]: self._repeats[key] for key in keys if key in self._repeats}
        with self._lock:
            tell = getattr(self.listener, event)
            others: Replacements = tell(step, values, data) if event == "attended" else tell(step, data)
        if others and (torch.is_grad_enabled() or is_inside_a_function()):
            self._repeats |= {(step.module, event, path, values[path].digest): others[path] for path in others}
        return others

    def _note_draws(self, drawer: Running | None, data: dict[str, Array] | None = None) -> Values:
        """Reads the random states. Whoever ran since the last boundary has drawn, if they have changed."""
        thread, states = self._thread, random_states(data)
        if drawer and any(states[name] != state for name, state in thread.random.items() if name in states):
            drawer.step.draws = "itself"
            for outer in thread.stack:
                if outer.step.draws == "no":
                    outer.step.draws = "inside"
        thread.random = states
        return states

    def _named(self, running: Running) -> dict[str, Any]:
        return named_arguments(self._kinds[running.step.module], running.args, running.kwargs)

    def _begin(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Running:
        if _C._current_graph_task_id() != -1:
            return Running(self, Step(-1, name, -1, 0), True, args, kwargs)
        parent = self._thread.stack[-1].step if self._thread.stack else None
        step = Step(self._count, name, parent.id if parent else -1, len(parent.calls) if parent else 0)
        return Running(self, step, False, args, kwargs)

    def _enter(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Running | None:
        running, stack = self._begin(name, args, kwargs), self._thread.stack
        data: dict[str, Array] = {}
        step, named = running.step, self._named(running)
        tensors = visible_in(named)
        if any(isinstance(each, torch.fx.Proxy) for each in args) or any(map(is_placeholder, tensors.values())):
            return None
        self._count += not running.is_recomputed
        with unseen():
            step.inputs = read_all(tensors, data)
            if name not in self._pure:
                step.random = self._note_draws(stack[-1] if stack else None, data)
            step.options = {key: value for key, value in named.items() if type(value) in (bool, int, float)}
            step.takes_objects = any(map(is_an_object, named.values()))
            if self._reads_state and not stack and not running.is_recomputed:
                step.state = self.state.changes(name, self._modules[name])
                step.held_before = self._held({k: v for k, v in named.items() if id(v) not in self._objects}, tensors)
            others = self.replacements(running, "entered", step.inputs | step.random, data)
            for path in others.keys() & step.random.keys():
                set_random_state(path, step.random[path], others.pop(path))
                self._thread.random = random_states()
        running.given = step.inputs | {path: _changed(step.inputs[path], other) for path, other in others.items()}
        if others:
            new = {id(tensors[path]): standing_for(tensors[path], step.inputs[path], others[path]) for path in others}
            running.originals = {id(new[id(tensors[path])]): tensors[path] for path in others}
            running.given |= {p: running.given[q] for p in tensors for q in others if tensors[p] is tensors[q]}
            running.args, running.kwargs = swapped((args, kwargs), new)
            tensors = {path: new.get(id(tensor), tensor) for path, tensor in tensors.items()}
        self._prepare_gradients(running, tensors)
        if self._snapshots and not running.is_recomputed:
            self._snapshots.entered(step, (running.args, running.kwargs), running.originals)
        return running

    def _prepare_gradients(self, running: Running, tensors: dict[str, torch.Tensor]) -> None:
        step = running.step
        key = step.module, next(iter(running.given.values()), None)
        if running.is_recomputed and torch.is_grad_enabled() and self._without_graph.get(key):
            step.id = self._without_graph[key].pop()
        if step.id >= 0 and torch.is_grad_enabled():
            self.state.name_parameters(step.module, self._followed[step.module])
            running.entry = self._hooks.enter(tensors)
        elif step.id >= 0 and is_inside_a_function():
            self._without_graph.setdefault(key, []).append(step.id)

    def _held(self, named: dict[str, Any], visible: dict[str, torch.Tensor]) -> Values:
        """The tensors inside objects, such as a cache."""
        return read_all({path: t for path, t in tensors_in(named, objects=True).items() if path not in visible})

    def _abandon(self, running: Running) -> None:
        if not running.is_recomputed:
            running.step.last = self._count - 1
            with unseen():
                self.listener.left(running.step, {})

    def _written(self, running: Running, inputs: dict[str, torch.Tensor]) -> None:
        step = running.step
        data: dict[str, Array] = {}
        step.written = {path: now for path, now in read_all(inputs, data).items() if now != running.given.get(path)}
        if step.written:
            for path, other in self.replacements(running, "wrote", step.written, data).items():
                overwrite(inputs[path], step.written[path], other)

    def _leave(self, running: Running, result: Any) -> Any:
        step = running.step
        data: dict[str, Array] = {}
        named = self._named(running) if step.parent < 0 or step.module not in self._pure else {}
        inputs, outputs = visible_in(named) if named else {}, visible_in(result, "output")
        with unseen():
            step.last = self._count - 1
            if step.module not in self._pure:
                self._note_draws(running)
                self._written(running, inputs)
            step.outputs = read_all(outputs, data)
            if self._reads_state and step.parent < 0 and not running.is_recomputed:
                step.held_after = self._held(named | {"output": result}, inputs | outputs)
                if numbers := numbers_in(result):
                    step.held_after["numbers"] = Value("numbers", (), digest(repr(numbers).encode()))
                self._remember([*named.values(), *members_of(result).values()])
            others = self.replacements(running, "left", step.outputs, data)
        if others:
            new = {id(outputs[path]): standing_for(outputs[path], step.outputs[path], others[path]) for path in others}
            result, outputs = swapped(result, new), {path: new.get(id(t), t) for path, t in outputs.items()}
        written = {path: inputs[path] for path in step.written}
        if running.entry:
            self._hooks.leave(step.id, running.entry, outputs | {f"{p} afterwards": t for p, t in written.items()})
        if running.originals:
            self._hand_back(running, written)
        if self._snapshots and not running.is_recomputed:
            self._snapshots.left(step, (running.args, running.kwargs), result)
        return result

    def _hand_back(self, running: Running, written: dict[str, torch.Tensor]) -> None:
        """The caller finds its own tensors in its containers again, with what the module wrote to their stand-ins."""
        for tensor in written.values():
            if (original := running.originals.get(id(tensor))) is not None:
                original.copy_(tensor)
        swapped((running.args, running.kwargs), running.originals)

    def _remember(self, objects: list[Any]) -> None:
        for each in objects:
            if not isinstance(each, torch.Tensor):
                with suppress(TypeError):  # it takes no weak reference
                    self._objects[id(each)] = each

    def _differentiated(self, note: Gradient, tensor: torch.Tensor | None) -> torch.Tensor | None:
        other: torch.Tensor | None = self._guarded(self._tell_gradient, note, tensor)
        return other

    def _tell_gradient(self, note: Gradient, tensor: torch.Tensor | None) -> torch.Tensor | None:
        if tensor is None:
            self.listener.differentiated(note, {})
            return None
        self.state.forget()
        data: dict[str, Array] = {}
        with unseen():
            value = read(tensor, data)
            shaped = value._replace(shape=note.value.shape or value.shape)
            other = self.listener.differentiated(note._replace(value=shaped), data)
        return None if other is None else standing_for(tensor, value, other)
