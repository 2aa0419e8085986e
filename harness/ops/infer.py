"""From arguments to a checked call, by way of the operation's family."""

import importlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from harness.errors import InvalidCall, brief, suggest
from harness.ops.call import Call
from harness.ops.registry import REQUIRED, Spelling, operation
from harness.ops.signature import Shape


@cache
def family_of(op: str) -> type[Call]:
    module, _, name = operation(op).family.rpartition(".")
    family: type[Call] = getattr(importlib.import_module(f"harness.ops.{module}"), name)
    return family


def bind(op: str, positional: Sequence[Any] = (), keywords: Mapping[str, Any] | None = None) -> Call:
    """Check a call in Paddle's signature. Raises InvalidCall, or Unsupported for an unknown operation."""
    entry, family = operation(op), family_of(op)
    return family.bind(entry, entry.check_arguments(*family.from_paddle(entry, positional, keywords or {})))


def named_arguments(spelling: Spelling, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The given arguments of a call in PyTorch's signature, by name."""
    parameters = spelling.parameters
    if len(positional) > len(parameters):
        raise InvalidCall(f"{spelling.name} takes at most {len(parameters)} arguments, but got {len(positional)}.")
    given = dict(zip(parameters, positional, strict=False))
    for keyword, value in keywords.items():
        name = {"axis": "dim", "keepdims": "keepdim"}.get(keyword, keyword)  # PyTorch takes NumPy's words too
        if name not in parameters:
            raise InvalidCall(f"{spelling.name} has no argument {brief(keyword)}. {suggest(keyword, parameters)}")
        if name in given:
            raise InvalidCall(f"{name} is given twice. Keep one.")
        given[name] = value
    for name, default in parameters.items():
        if default is REQUIRED and name not in given:
            raise InvalidCall(f"{spelling.name} needs {name}.")
    return given


def bind_torch(spelling: Spelling, arguments: dict[str, Any]) -> Call:
    """Check a call that `named_arguments` has read."""
    return bind(spelling.op, (), family_of(spelling.op).from_torch(operation(spelling.op), dict(arguments)))


def without_axis(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
