"""The tensors inside a module's arguments and results."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from functools import lru_cache
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

_DEEPEST = 8  # so that a cycle ends
_NEVER_ENTERED = (torch.nn.Module, type, FunctionType, MethodType, ModuleType)
_MAY_CHANGE = (type(None), torch.Tensor)
_PLAIN = (type(None), bool, int, float, str)


def _items(value: Any, objects: bool) -> Iterable[tuple[Any, Any]]:
    """With `objects`, also the attributes of what is no plain container, such as a cache."""
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, _PLAIN):
        return ()
    if isinstance(value, tuple | list):
        return enumerate(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, _NEVER_ENTERED):
        return ()
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value)]
    return list(getattr(value, "__dict__", {}).items()) if objects or isinstance(value, SimpleNamespace) else ()


def _collect(found: dict[str, torch.Tensor], value: Any, path: str, objects: bool, depth: int) -> None:
    for key, item in _items(value, objects):
        if type(item) is torch.Tensor or (not isinstance(item, _PLAIN) and isinstance(item, torch.Tensor)):
            found[f"{path}.{key}" if path else str(key)] = item
        elif not isinstance(item, _PLAIN) and depth < _DEEPEST:
            _collect(found, item, f"{path}.{key}" if path else str(key), objects, depth + 1)


def tensors_in(value: Any, path: str = "", objects: bool = False) -> dict[str, torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return {path: value}
    found: dict[str, torch.Tensor] = {}
    _collect(found, value, path, objects, 0)
    return found


def visible_in(value: Any, path: str = "") -> dict[str, torch.Tensor]:
    """Those in plain containers. A cache passes through every layer, so objects count only if there is nothing else."""
    return tensors_in(value, path) or tensors_in(value, path, objects=True)


def numbers_in(value: Any, depth: int = 0) -> list[object]:
    """The Python and NumPy numbers in plain containers."""
    if isinstance(value, int | float | np.generic | np.ndarray):
        return [np.asarray(value).tolist()]
    items = _items(value, objects=False) if depth < _DEEPEST and not isinstance(value, torch.Tensor) else ()
    return [number for _, item in items for number in numbers_in(item, depth + 1)]


def is_an_object(value: Any) -> bool:
    return not isinstance(value, (*_PLAIN, torch.Tensor, tuple, list, dict))


def members_of(result: Any) -> dict[str, Any]:
    return {f"output.{key}": item for key, item in _items(result, objects=True)}


def _with(value: Any, changes: dict[Any, Any]) -> Any:
    """A tuple is made anew. Anything else is changed in place."""
    if isinstance(value, tuple):
        items = [changes.get(index, item) for index, item in enumerate(value)]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    for key, item in changes.items():
        if isinstance(value, list | MutableMapping):
            value[key] = item
        else:
            object.__setattr__(value, key, item)
    return value


def swapped(value: Any, others: Mapping[int, torch.Tensor], depth: int = 0) -> Any:
    """With other tensors, by id. A list or a dict stays the same object, since the callee may add to it."""
    if isinstance(value, torch.Tensor):
        return others.get(id(value), value)
    items = _items(value, objects=True) if depth < _DEEPEST else ()
    changes = {key: new for key, item in items if (new := swapped(item, others, depth + 1)) is not item}
    return _with(value, changes) if changes else value


def copied(
    value: Any, change: Callable[[torch.Tensor], Any], objects: Callable[[Any], Any] | None = None, depth: int = 0
) -> Any:
    """With each tensor changed. What a later call may add to, such as an empty cache, is copied too.

    `objects` takes over for whatever is no plain container.
    """
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, _PLAIN) or depth == _DEEPEST:
        return value
    if not (items := list(_items(value, objects is None))) and objects and not isinstance(value, tuple | list | dict):
        return objects(value)
    changes = {key: new for key, item in items if (new := copied(item, change, objects, depth + 1)) is not item}
    if isinstance(value, tuple):
        return _with(value, changes) if changes else value
    if changes or isinstance(value, list | dict) or any(isinstance(item, _MAY_CHANGE) for _, item in items):
        return _with(copy.copy(value), changes)
    return value


@lru_cache(maxsize=1024)
def _parameters_of(kind: type) -> tuple[list[str], list[str]]:
    """Those that take a positional argument, and all of them."""
    try:
        parameters = list(inspect.signature(inspect.getattr_static(kind, "forward")).parameters.values())[1:]
    except (TypeError, ValueError):
        return [], []
    positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return positional, [each.name for each in parameters]


def named_arguments(kind: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """In the order of the signature of the class's forward method, however they were passed."""
    positional, names = _parameters_of(kind)
    named = {positional[i] if i < len(positional) else f"argument {i}": value for i, value in enumerate(args)}
    return named | {name: kwargs[name] for name in names if name in kwargs} | kwargs if kwargs else named
