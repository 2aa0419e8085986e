"""Smaller and simpler cases. They follow from the signature and the kinds of the arguments, for every operation."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from harness.errors import InvalidCall
from harness.ops.arguments import TensorSpec
from harness.ops.call import Call
from harness.ops.dtypes import INDICES, Array
from harness.ops.indices import index_axes, renumbered
from harness.ops.inputs import Inputs
from harness.ops.registry import REQUIRED

AnyCall = TypeVar("AnyCall", bound=Call)
_PLAINER_REDUCTIONS = {"mean": ("none", "sum"), "batchmean": ("none", "sum"), "sum": ("none",)}


def fitted(call: AnyCall, inputs: Inputs, **options: Any) -> AnyCall:
    """The call with its tensors' shapes and dtypes taken from `inputs`."""
    changes: dict[str, Any] = {}
    for name, argument in call.operation.arguments.items():
        if argument.role:
            changes[name] = TensorSpec.of(inputs.tensors[argument.role]) if argument.role in inputs.tensors else None
        elif argument.kind == "shape":
            changes[name] = inputs.x.shape[-len(call.reduced_axes) :]
    return call.rebind(**changes | options)


def take(call: AnyCall, inputs: Inputs, axis: int, places: Array) -> tuple[AnyCall, Inputs]:
    """The case cut down to, or reordered by, `places` along one of the call's axes. Raises InvalidCall."""
    arrays = inputs.arrays
    for role, indexed in index_axes(call).items():
        if indexed == axis:
            arrays[role] = renumbered(call, arrays[role], call.axes.sizes[axis], places)
    for name, array in arrays.items():
        axes = call.axes_of(name)
        is_flat = name in call.tensors and set(axes) == {None} and array.size == math.prod(call.axes.shape(name))
        if is_flat:  # as Paddle takes a norm's tensors
            axes, array = call.axes.of(name), array.reshape(call.axes.shape(name))
        arrays[name] = array.take(places, axes.index(axis)) if axis in axes else array
    inputs = inputs.changed(**arrays)
    return fitted(call, inputs), inputs


def _without_axes_of_one(call: AnyCall, inputs: Inputs) -> Iterator[tuple[AnyCall, Inputs]]:
    """For a call along one axis."""
    shape, options = call.input.shape, call.operation.arguments
    if len(shape) <= 2 or len(call.reduced_axes) != 1 or any(each.kind == "axes" for each in options.values()):
        return
    (along,), axes = call.reduced_axes, {name: call.axes_of(name) for name in inputs.arrays}
    for axis in (axis for axis in call.sample_axes if shape[axis] == 1):
        squeezed = {name: a.squeeze(axes[name].index(axis)) for name, a in inputs.arrays.items() if axis in axes[name]}
        moved = -1 if along == len(shape) - 1 else along - (axis < along)
        values = inputs.changed(**squeezed)
        with suppress(InvalidCall):
            yield fitted(call, values, **{name: moved for name, each in options.items() if each.kind == "axis"}), values


def simplified(call: AnyCall, inputs: Inputs) -> Iterator[tuple[AnyCall, Inputs]]:
    """The case with one axis, option or tensor less. The caller fits the upstream gradient."""
    yield from _without_axes_of_one(call, inputs)
    for name, argument in call.operation.arguments.items():
        is_optional = argument.default is not REQUIRED and argument.kind not in ("axis", "axes", "ignored")
        if not is_optional or name == "reduction" or argument.stays or call.arguments[name] == argument.default:
            continue
        values = inputs.changed(**{argument.role: None}) if argument.role else inputs
        if name == "ignore_index":
            labels = {role: inputs.tensors[role] for role in index_axes(call) if call.spec(role).dtype in INDICES}
            values = inputs.changed(
                **{role: np.where(a == call.arguments[name], argument.default, a) for role, a in labels.items()}
            )
        with suppress(InvalidCall):
            yield call.rebind(**{name: argument.default}), values
    for reduction in _PLAINER_REDUCTIONS.get(call.arguments.get("reduction", ""), ()):
        yield call.rebind(reduction=reduction), inputs
