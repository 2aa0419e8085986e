"""Noticing that a user's module remembers something between calls."""

import itertools
from collections import deque
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

_DEPTH = 5
_WIDTH = 50  # entries looked at in one container; its length counts too


def _parts(value: Any, own: set[str]) -> Sequence[Any]:
    """What a value holds. Functions and classes of other packages are taken to hold nothing."""
    if isinstance(value, dict):
        return [len(value), *itertools.islice(value.values(), _WIDTH)]
    if isinstance(value, list | tuple | set | deque):
        return [len(value), *itertools.islice(value, _WIDTH)]
    if isinstance(value, torch.Tensor):
        return [value.is_inference() or value._version]
    if isinstance(value, np.ndarray):
        return [value.flat[:_WIDTH].tobytes()]
    if isinstance(value, itertools.count):
        return [repr(value)]
    if isinstance(value, FunctionType) and value.__module__ in own:
        cells = [cell.cell_contents for cell in value.__closure__ or () if "empty" not in repr(cell)]
        return [cells, value.__defaults__, value.__kwdefaults__, vars(value)]
    if isinstance(value, type):
        return list(vars(value).values()) if value.__module__ in own else []
    if type(value).__name__ == "_lru_cache_wrapper":
        return [value.cache_info().currsize]
    if type(value).__module__ in (*own, "types", "_thread"):
        return list(getattr(value, "__dict__", {}).values())
    return []


def _summary(value: Any, own: set[str], depth: int) -> object:
    if isinstance(value, int | str | bytes):
        return value
    if isinstance(value, float):
        return value.hex()
    parts = [_summary(part, own, depth - 1) for part in _parts(value, own)] if depth else []
    return parts if isinstance(value, list | tuple | dict) else (id(value), parts)


def state_of(modules: Sequence[ModuleType]) -> object:
    """Equal to an earlier one unless a variable has changed. State in native code is not seen."""
    own = {module.__name__ for module in modules}
    return [
        (name, _summary(value, own, _DEPTH))
        for module in modules
        for name, value in list(vars(module).items())
        if not name.startswith("__")
    ]
