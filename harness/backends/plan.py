"""A call's manner, as the plain data that the sides and their reproducers act on."""

from typing import Any

import numpy as np

from harness.ops import Call, Inputs
from harness.ops.dtypes import FLOATS, Array, convert, widen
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


def other_values(call: Call, inputs: Inputs) -> dict[str, Array] | None:
    """For the calls that `twice` puts around its two: half the input, and every other tensor backwards."""
    if call.manner.usage != "twice":
        return None
    others = {role: np.array(np.flip(array), order="C") for role, array in inputs.tensors.items()}
    if call.input.dtype in FLOATS:
        others["input"] = convert(widen(inputs.x.reshape(-1)) / 2, call.input.dtype).reshape(inputs.x.shape)
    return others
