"""Fitting a call's options to a user's function, which may lack some."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from harness.errors import NoCounterpart
from harness.ops import OPERATIONS

Parameters = Mapping[str, inspect.Parameter]

_NUMPY_WORDS = {"dim": "axis", "keepdim": "keepdims"}


def forward_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """What has the signature of a function or an nn.Module. torch.compile hides a module's."""
    return getattr(function, "_orig_mod", function).forward if isinstance(function, torch.nn.Module) else function


def parameters_of(function: Callable[..., Any]) -> Parameters | None:
    """None if it takes any keyword, or does not say."""
    try:
        parameters = inspect.signature(forward_of(function)).parameters
    except (TypeError, ValueError):
        return None
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters.values()) else parameters


def _is_default(name: str, option: str, value: Any) -> bool:
    default = OPERATIONS[name].torch[0].parameters[option]
    return value is None if default is None else isinstance(value, int | float | str) and value == default


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _synonym(name: str, option: str, parameters: Parameters) -> str | None:
    """The function's own word for a tensor or an epsilon, such as gamma for weight. ops.yaml lists them."""
    keywords = OPERATIONS[name].keywords
    if option == "dim" or option not in keywords:
        return None
    return next((word for word in parameters if keywords.get(word) == keywords[option]), None)


def fitted_arguments(name: str, parameters: Parameters, arguments: Sequence[Any]) -> Sequence[Any]:
    """Most norm kernels take no shape, as in `(x, weight, eps)`, and normalise the last axis."""
    if not isinstance(shape := arguments[-1], tuple):
        return arguments
    operation, rest = OPERATIONS[name], list(parameters)[len(arguments) - 1 :]
    shape_name = list(operation.torch[0].parameters)[len(arguments) - 1]
    if rest and operation.keywords.get(rest[0], shape_name) == shape_name:
        return arguments
    if len(shape) != 1:
        raise NoCounterpart(f"{name} has no {shape_name} parameter, which this call sets to several axes.")
    return arguments[:-1]


def fitted_options(
    name: str,
    parameters: Parameters,
    tensors: int,
    options: dict[str, Any],
    rank: int,
    numpy_words: bool,
    built_in: Mapping[str, Any],
) -> tuple[dict[str, Any], list[str]]:
    """The options under the function's own names, and those of `built_in` that it is taken to apply by itself.

    A function that lacks an option is still asked every call that leaves the option at its default.
    `dim` may also go to a required parameter of another name. A function of tensors alone works on the last axis.
    """
    rest = list(parameters.values())[tensors:]
    if all(each.kind is not each.VAR_POSITIONAL for each in parameters.values()):
        parameters = {each.name: each for each in rest}  # a head's second tensor may be called weight too
    unfilled = [each.name for each in rest if each.default is each.empty and each.name not in options]
    fitted, assumed = {}, []
    for option, value in options.items():
        if option in parameters:
            fitted[option] = value
        elif synonym := _synonym(name, option, parameters):
            fitted[synonym] = value
        elif numpy_words and _NUMPY_WORDS.get(option) in parameters:
            fitted[_NUMPY_WORDS[option]] = value
        elif option == "dim" and unfilled:
            fitted[unfilled[0]] = value
        elif option in built_in and not _is_default(name, option, built_in[option]):
            if as_tuple(value) != as_tuple(built_in[option]):
                raise NoCounterpart(f"{name} has {option}={built_in[option]} built in.")
            assumed.append(option)
        elif option == "dim" and not rest and as_tuple(value) in ((-1,), (rank - 1,)):
            continue
        elif not _is_default(name, option, value):
            raise NoCounterpart(f"{name} has no {option} parameter, which this call sets.")
    return fitted, assumed
