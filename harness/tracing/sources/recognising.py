"""Recognising a module that computes one of our operations, by what it gave for its real inputs.

Every operation of the registry is tried, with the module's inputs and parameters in each order that its contract
accepts, and with options taken from the module's attributes. The one nearest in float64 wins, if it is within rounding.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, permutations, product
from typing import Any, NamedTuple

import torch

from harness.errors import ZeroulpError
from harness.ops import OPERATIONS, Call
from harness.ops.dtypes import HALVES, Array, epsilon
from harness.ops.registry import REQUIRED, Operation
from harness.sides.given import bind_given
from harness.sides.references import TORCH_FUNCTIONS
from harness.tracing.sources.gaps import gap_between

_MOST_TENSORS, _MOST_TRIES = 4, 64  # the latter for each operation
_USUAL_EPSILONS = (1e-5, 1e-6, 1e-8, 1e-12)


class Origin(NamedTuple):
    """Where a module has one of an operation's tensors."""

    path: str  # among its inputs, or the name of its parameter
    is_parameter: bool
    is_transposed: bool = False

    def of(self, inputs: Mapping[str, torch.Tensor], parameters: Mapping[str, torch.Tensor]) -> torch.Tensor:
        tensor = (parameters if self.is_parameter else inputs)[self.path]
        return tensor.mT if self.is_transposed else tensor


class Recipe(NamedTuple):
    """How a module's call is a call of an operation. All by the words of PyTorch's signature."""

    op: str
    origins: tuple[tuple[str, Origin], ...]
    options: tuple[tuple[str, Any], ...]
    adds_one: bool = False  # to its weight, as Gemma's norms do

    def arguments(self, inputs: Mapping[str, torch.Tensor], parameters: Mapping[str, torch.Tensor]) -> dict[str, Any]:
        return {word: origin.of(inputs, parameters) for word, origin in self.origins} | dict(self.options)

    def bind(self, inputs: Mapping[str, Any], parameters: Mapping[str, Any]) -> tuple[Call, dict[str, torch.Tensor]]:
        """Raises a ZeroulpError where the operation's contract refuses these."""
        return bind_given(OPERATIONS[self.op].torch[0], (), self.arguments(inputs, parameters))

    def in_float64(self, inputs: Mapping[str, Any], parameters: Mapping[str, Any]) -> Array:
        arguments = {word: _wide(value) for word, value in self.arguments(inputs, parameters).items()}
        if self.adds_one:
            arguments["weight"] = arguments["weight"] + 1
        if "eps" in arguments and arguments["eps"] is None:
            arguments["eps"] = self.bind(inputs, parameters)[0].epsilon  # type: ignore[attr-defined]
        values: Array = TORCH_FUNCTIONS[self.op](**arguments).numpy(force=True)
        return values


def _wide(value: Any) -> Any:
    return value.detach().double() if isinstance(value, torch.Tensor) and value.is_floating_point() else value


def _guesses(word: str, kind: str, default: Any, x: torch.Tensor, settings: Mapping[str, Any]) -> list[Any]:
    """For an option, the likeliest first."""
    axes = [axis - x.dim() for axis in reversed(range(x.dim())) if x.shape[axis] > 1]
    if kind in ("axis", "axes"):
        return axes
    if kind == "shape":
        return [tuple(x.shape[axis:]) for axis in axes[:3]]
    if word == "eps":
        own = [value for value in settings.values() if isinstance(value, float) and 0 <= value < 0.1]
        return own or list(dict.fromkeys([default, *_USUAL_EPSILONS]))
    if word in settings:
        return [settings[word]]
    if kind == "flag":
        return [False, True]
    return ["mean", "sum", "none"] if kind.endswith("reduction") else [default]


def _recipes(
    operation: Operation,
    inputs: Mapping[str, torch.Tensor],
    parameters: Mapping[str, torch.Tensor],
    settings: Mapping[str, Any],
) -> Iterator[Recipe]:
    signature = operation.torch[0].parameters
    words = [word for word in signature if operation.role_of(word)]
    needed = {word for word in words if signature[word] is REQUIRED}
    first, *others = [Origin(path, False) for path in inputs] + [Origin(name, True) for name in parameters]
    options = {
        word: _guesses(word, operation.arguments[operation.keywords[word]].kind, default, inputs[first.path], settings)
        for word, default in signature.items()
        if word in operation.keywords and word not in words
    }
    for chosen in permutations(words[1:], len(others)):
        if needed <= {words[0], *chosen}:
            turns = [
                (False, True) if each.is_parameter and parameters[each.path].dim() == 2 else (False,) for each in others
            ]
            for turned, values in product(product(*turns), product(*options.values())):
                origins = (each._replace(is_transposed=turn) for each, turn in zip(others, turned, strict=True))
                tensors = (words[0], first), *zip(chosen, origins, strict=True)
                given = tuple((w, v) for w, v in zip(options, values, strict=True) if v != signature[w] or w == "eps")
                yield Recipe(operation.name, tensors, given)
                if "weight" in chosen and "eps" in options:
                    yield Recipe(operation.name, tensors, given, adds_one=True)


def misfit(recipe: Recipe, inputs: Mapping[str, Any], parameters: Mapping[str, Any], outputs: Sequence[Array]) -> float:
    """The nearer run's relative distance from the operation, in units of what rounding allows."""
    with suppress(ZeroulpError, RuntimeError, IndexError, ValueError, TypeError):
        call, _ = recipe.bind(inputs, parameters)
        if call.spec(call.main_output).size == outputs[0].size:
            exact = recipe.in_float64(inputs, parameters)
            allowed = epsilon(call.dtype) * (1 if call.dtype in HALVES else 32)
            return min(gap_between(output, exact).relative for output in outputs) / allowed
    return math.inf


def recognise(
    inputs: Mapping[str, torch.Tensor],
    parameters: Mapping[str, torch.Tensor],
    settings: Mapping[str, Any],
    outputs: Sequence[Array],
) -> Recipe | None:
    """`outputs` are the two runs'."""
    if not inputs or len(inputs) + len(parameters) > _MOST_TENSORS:
        return None
    x = _wide(next(iter(inputs.values()))).numpy(force=True)
    if not parameters and x.size == outputs[0].size and min(gap_between(each, x).relative for each in outputs) < 0.02:
        return None  # it hands its input on, which a norm does too if that is normalised
    operations = (each for each in OPERATIONS.values() if each.torch)
    recipes = [
        recipe for each in operations for recipe in islice(_recipes(each, inputs, parameters, settings), _MOST_TRIES)
    ]
    misfits = [misfit(recipe, inputs, parameters, outputs) for recipe in recipes]
    return recipes[misfits.index(min(misfits))] if misfits and min(misfits) <= 1 else None
