"""Fitting a call's options to a user's function, which may lack some."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch

from harness.errors import NoCounterpart
from harness.ops import OPERATIONS

Parameters = Mapping[str, inspect.Parameter]

_NUMPY_WORDS = {"dim": "axis", "keepdim": "keepdims"}


def parameters_of(function: Callable[..., Any]) -> Parameters | None:
    """None if it takes any keyword, or does not say."""
    try:
        parameters = inspect.signature(
            function.forward if isinstance(function, torch.nn.Module) else function
        ).parameters
    except (TypeError, ValueError):
        return None
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters.values()) else parameters


def _is_default(name: str, option: str, value: Any) -> bool:
    default = OPERATIONS[name].torch[0].parameters[option]
    return value is None if default is None else isinstance(value, int | float | str) and value == default


def _synonym(name: str, option: str, parameters: Parameters) -> str | None:
    """The function's own word for a tensor or an epsilon, such as gamma for weight. ops.yaml lists them."""
    keywords = OPERATIONS[name].keywords
    if option == "dim" or option not in keywords:
        return None
    return next((word for word in parameters if keywords.get(word) == keywords[option]), None)


def fitted_options(
    name: str, parameters: Parameters, tensors: int, options: dict[str, Any], rank: int, numpy_words: bool
) -> dict[str, Any]:
    """A function that lacks an option is still asked every call that leaves the option at its default.

    `dim` may also go to a required parameter of another name. A function of tensors alone works on the last axis.
    """
    rest = list(parameters.values())[tensors:]
    unfilled = [each.name for each in rest if each.default is each.empty and each.name not in options]
    fitted = {}
    for option, value in options.items():
        if option in parameters:
            fitted[option] = value
        elif synonym := _synonym(name, option, parameters):
            fitted[synonym] = value
        elif numpy_words and _NUMPY_WORDS.get(option) in parameters:
            fitted[_NUMPY_WORDS[option]] = value
        elif option == "dim" and unfilled:
            fitted[unfilled[0]] = value
        elif option == "dim" and not rest and value in (-1, rank - 1, (-1,), (rank - 1,), [-1], [rank - 1]):
            continue
        elif not _is_default(name, option, value):
            raise NoCounterpart(f"{name} has no {option} parameter, which this call sets.")
    return fitted
