"""A call's manner, as the plain data that the sides and their reproducers act on."""

from typing import Any

import numpy as np

from harness.ops import Call, Inputs
from harness.ops.dtypes import FLOATS, Array, convert, name_of, widen
from harness.ops.manner import UPSTREAM


def plan_of(call: Call) -> dict[str, Any]:
    """`places` has the strides, offset and storage size of each tensor that is not packed."""
    places = {}
    if not call.manner.is_packed:
        for role in (*call.tensors, UPSTREAM):
            shape = call.spec(role).shape
            if placement := call.manner.placement(role, shape):
                places[role] = (*placement, placement.span(shape))
    return {"usage": call.manner.usage, "main": call.main_output, "gradients": call.gradients, "places": places}


def _other(array: Array) -> Array:
    dtype = name_of(array.dtype)
    if dtype not in FLOATS:
        return np.full_like(array, array.max(initial=0))
    return convert(widen(array.reshape(-1)[::-1]) / 2, dtype).reshape(array.shape)


def other_values(call: Call, inputs: Inputs) -> dict[str, Array] | None:
    """For the calls that `twice` puts around its two: each tensor halved and backwards, and all labels the same."""
    if call.manner.usage != "twice":
        return None
    return {role: _other(array) for role, array in inputs.tensors.items()}
