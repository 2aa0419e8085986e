"""An nn.Module as a function in PyTorch's signature, so that its parameters are tensors of the call.

The function runs a copy of the module. Each call puts its own tensors and options where the module keeps them, so their
gradients are compared, and the experiments can ask for other shapes and values.
"""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from types import MethodType
from typing import Any, NamedTuple

import torch

from harness.errors import InvalidCall, UsageError, error_text, one_of
from harness.ops import OPERATIONS
from harness.ops.registry import REQUIRED, Operation
from harness.sides.given import is_tensor, spec_of, values_of
from harness.sides.signatures import as_tuple, forward_of

_OTHER_NAMES = {"eps": ("variance_epsilon",)}  # transformers' word
_ITS_OWN = (torch.nn.Module, torch.Tensor, dict, list, tuple, set, MethodType, partial)  # a copy shares all else


class _Attribute(NamedTuple):
    owner: str  # a name from named_modules()
    name: str
    value: Any

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}".lstrip(".")


def _attributes(module: torch.nn.Module) -> Iterator[_Attribute]:
    for path, owner in module.named_modules():
        plain = {} if isinstance(owner, torch.jit.ScriptModule) else vars(owner)  # its options are compiled in
        for name, value in (*owner._parameters.items(), *owner._buffers.items(), *plain.items()):
            yield _Attribute(path, name, value)


def _named_for(operation: Operation, word: str, attributes: Sequence[_Attribute]) -> list[_Attribute]:
    """Those that go by one of PyTorch's parameters, or by a synonym of it in ops.yaml."""
    names = [name for name, argument in operation.keywords.items() if argument == operation.keywords.get(word)]
    return [each for each in attributes if each.name in (*names, *_OTHER_NAMES.get(word, ()))]


def _is_equal(first: Any, second: Any) -> bool:
    return spec_of(first) == spec_of(second) and values_of(first).tobytes() == values_of(second).tobytes()


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, int | float | str | tuple | list)


def _shape_word(operation: Operation) -> str | None:
    return next((name for name, argument in operation.arguments.items() if argument.kind == "shape"), None)


def _forward_parameters(module: torch.nn.Module) -> list[inspect.Parameter]:
    parameters = inspect.signature(forward_of(module)).parameters.values()
    return [each for each in parameters if each.kind is not each.VAR_KEYWORD]


def _kept_words(module: torch.nn.Module, operation: Operation) -> list[str]:
    """PyTorch's parameters that `forward` does not take."""
    taken = {operation.keywords.get(each.name) for each in _forward_parameters(module)}
    words = [word for word in operation.torch[0].parameters if word in operation.keywords]
    return [w for w in words if operation.keywords[w] not in taken and operation.role_of(w) not in ("input", "label")]


def left_to_the_module(
    module: torch.nn.Module, op: str, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """Its tensors that the call leaves out. For a norm that is given no shape, its shape and epsilon too."""
    operation, attributes = OPERATIONS[op], list(_attributes(module))
    found: dict[str, Any] = {}
    given = dict(zip(operation.torch[0].parameters, arguments, strict=False)) | dict(keywords)
    absent = [word for word in _kept_words(module, operation) if word not in given]
    passed = [value for value in given.values() if is_tensor(value)]
    for word in filter(operation.role_of, absent):
        tensors = [a.value for a in _named_for(operation, word, attributes) if isinstance(a.value, torch.Tensor)]
        if len(tensors) == 1 and not any(tensors[0] is each for each in passed):
            found[word] = tensors[0]
    if (shape := _shape_word(operation)) in absent:
        for word in absent:
            if not operation.role_of(word) and (named := _named_for(operation, word, attributes)):
                found[word] = named[0].value
        weight: Any = (given | found).get("weight")
        if shape not in found and is_tensor(weight):
            found[shape] = tuple(weight.shape)
    return found


def _holders(operation: Operation, word: str, tensor: Any, attributes: Sequence[_Attribute]) -> list[_Attribute]:
    """Where the module keeps one of the call's tensors. Tied parameters are in several places."""
    tensors = [each for each in attributes if isinstance(each.value, torch.Tensor)]
    named = _named_for(operation, word, tensors)
    found = [each for each in tensors if each.value is tensor]
    found = found or [each for each in named or tensors if _is_equal(each.value, tensor)]
    if named and not found:
        raise InvalidCall(f"{word} differs from the module's own {named[0]}. Pass that one, or leave it out.")
    if len({id(each.value) for each in found}) > 1:
        raise InvalidCall(f"{word} equals the module's {one_of(found, 'and')}. Pass the one that is meant itself.")
    return found


def _copy_of(module: torch.nn.Module, replaced: Sequence[Any]) -> torch.nn.Module:
    values = [each.value for each in _attributes(module)]
    shared = [v for v in values if not isinstance(v, _ITS_OWN) or (isinstance(v, torch.Tensor) and not v.is_leaf)]
    try:
        return copy.deepcopy(module, {id(value): value for value in (*shared, *replaced)})
    except Exception as error:
        raise UsageError(
            f"The module cannot be copied ({error_text(error, 200)}). Check a function that takes its tensors instead."
        ) from error


class ModuleFunction:
    """`given` has one call's arguments by name. A tensor or option is the call's to set only if the module keeps
    that very value, so a module with another epsilon or weight can never pass by being handed the right one."""

    def __init__(self, module: torch.nn.Module, op: str, given: Mapping[str, Any]) -> None:
        self._operation = operation = OPERATIONS[op]
        attributes, self._defaults = list(_attributes(module)), operation.torch[0].parameters
        self._places: dict[str, list[_Attribute]] = {}
        for word in _kept_words(module, operation):
            value = given.get(word, self._defaults[word])
            if operation.role_of(word):
                places = _holders(operation, word, value, attributes) if is_tensor(value) else []
            else:
                named = [each for each in _named_for(operation, word, attributes) if _is_plain(each.value)]
                places = [each for each in named if as_tuple(each.value) == as_tuple(value)]
            if places or (word == _shape_word(operation) and not named and len(as_tuple(value)) > 1):
                self._places[word] = places
        held = [each.value for places in self._places.values() for each in places]
        others = [name for name, p in module.named_parameters() if p.requires_grad and not any(p is h for h in held)]
        self.notes = [
            f"The module's {name} is no tensor of the call, so its gradient was not compared." for name in others
        ]
        self._module = _copy_of(module, held) if self._places else module
        self._owners = dict(self._module.named_modules())
        self.__signature__ = self._signature(_forward_parameters(module))

    def _signature(self, own: list[inspect.Parameter]) -> inspect.Signature:
        """That of `forward`, with what the module keeps. Required tensors and a shape come by position."""
        operation, leading = self._operation, []
        for word, default in self._defaults.items():
            if default is REQUIRED and (operation.role_of(word) or word == _shape_word(operation)):
                if word in self._places:
                    leading.append(inspect.Parameter(word, inspect.Parameter.POSITIONAL_OR_KEYWORD))
                elif own and operation.role_of(word):
                    leading.append(own.pop(0))
        self._leading = [each.name for each in leading]
        kept = [word for word in self._places if word not in self._leading]
        keywords = [inspect.Parameter(word, inspect.Parameter.KEYWORD_ONLY, default=None) for word in kept]
        # Unchecked, since a default of forward's may come before a parameter that has none.
        return inspect.Signature([*leading, *own, *keywords], __validate_parameters__=False)

    def _install(self, values: Mapping[str, Any]) -> None:
        for word, value in values.items():
            for place in self._places[word]:
                owner = self._owners[place.owner]
                store: Any = next((s for s in (owner._parameters, owner._buffers) if place.name in s), vars(owner))
                is_one_number = isinstance(place.value, int) and isinstance(value, tuple) and len(value) == 1
                store[place.name] = value[0] if is_one_number else value

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        kept = {place: word for place, word in enumerate(self._leading) if word in self._places}
        values = {word: arguments[place] for place, word in kept.items()}
        values |= {word: options.pop(word) for word in self._places if word in options}
        self._install(values)
        result = self._module(*(value for place, value in enumerate(arguments) if place not in kept), **options)
        if self._places and isinstance(result, torch.Tensor) and result.requires_grad:
            # Checkpointing reads them again, and another call may have come between.
            result.register_hook(lambda _: self._install(values))  # type: ignore[no-untyped-call]
        return result
