"""PyTorch's function for each operation, taken before any candidate is loaded that could replace it."""

import pkgutil
from collections.abc import Callable
from typing import Any

from harness.ops import OPERATIONS
from harness.ops.registry import TORCH_SPELLINGS
from harness.sides import composed


def _in_torch(dotted: str) -> Any:
    """None for a function that this PyTorch lacks."""
    owner, _, name = dotted.rpartition(".")
    return getattr(pkgutil.resolve_name(owner), name, None) if owner else None


SPELLED: dict[str, Callable[..., Any]] = {name: found for name in TORCH_SPELLINGS if (found := _in_torch(name))}
_FIRST = {name: entry.torch[0].name for name, entry in OPERATIONS.items() if entry.torch}
COMPOSED = {name: getattr(composed, name) for name, dotted in _FIRST.items() if dotted not in SPELLED}
TORCH_NAMES = {name: name if name in COMPOSED else dotted for name, dotted in _FIRST.items()}  # in a reproducer
TORCH_FUNCTIONS = {name: COMPOSED.get(name) or SPELLED[dotted] for name, dotted in _FIRST.items()}
