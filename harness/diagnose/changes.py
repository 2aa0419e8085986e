"""The same call or case in another dtype, size or with other options."""

import math
from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np

from harness.ops import Call, Inputs, TensorSpec
from harness.ops.dtypes import FLOATS, convert, name_of
from harness.ops.infer import with_size
from harness.ops.seeded import draw_upstream

_Call = TypeVar("_Call", bound=Call)


def rows_in(call: Call) -> int:
    return math.prod(call.input.shape[axis] for axis in call.sample_axes)


def key_of(call: Call) -> Hashable:
    return call.op, tuple(call.arguments.items()), call.manner


def rebound(call: _Call, **options: Any) -> _Call:
    """Options that the operation lacks are passed over."""
    return call.rebind(**{name: value for name, value in options.items() if name in call.arguments})


def _respecified(call: _Call, specs: dict[str, TensorSpec], **options: Any) -> _Call:
    return rebound(call, **{call.operation.roles[role]: spec for role, spec in specs.items()}, **options)


def retyped(call: _Call, dtype: str) -> _Call:
    floats = {role: spec for role, spec in call.tensors.items() if spec.dtype in FLOATS or role == "input"}
    return _respecified(call, {role: TensorSpec(spec.shape, dtype) for role, spec in floats.items()}, dtype=None)


def resized(call: _Call, axis: int, size: int) -> _Call:
    """With another size along one axis of the input."""
    specs = {
        role: TensorSpec(with_size(spec.shape, axes.index(axis), size), spec.dtype)
        for role, spec in call.tensors.items()
        if axis in (axes := call.axes_of(role))
    }
    return _respecified(call, specs)


def with_options(call: _Call, inputs: Inputs, **options: Any) -> tuple[_Call, Inputs]:
    """The same values under other options, with a new upstream gradient where the old does not fit."""

    changed = rebound(call, **options)
    spec, upstream = changed.outputs[changed.main_output], inputs.upstream
    if upstream.size != spec.size:
        upstream = draw_upstream(np.random.default_rng(0), changed)
    tensors = {role: array for role, array in inputs.tensors.items() if role in changed.tensors}
    return changed, Inputs(tensors=tensors, upstream=convert(upstream, spec.dtype).reshape(spec.shape))


def in_dtype(call: _Call, inputs: Inputs, dtype: str) -> tuple[_Call, Inputs]:
    """The same values, stored and computed in another dtype."""
    arrays = inputs.arrays | {"input": convert(inputs.x, call.dtype)}
    floats = {role: convert(array, dtype) for role, array in arrays.items() if name_of(array.dtype) in FLOATS}
    return retyped(call, dtype), inputs.changed(**floats)
