"""Tensors that hold places along an axis, such as class labels. ops.yaml marks them with `indexes`."""

import numpy as np

from harness.errors import InvalidCall
from harness.ops.call import Call
from harness.ops.dtypes import FLOATS, Array
from harness.ops.inputs import Inputs


def index_axes(call: Call) -> dict[str, int]:
    """The axis that each such tensor indexes, by role. A soft label is none of them."""
    return {
        role: call.axes.numbers[indexed][0]
        for role, spec in call.tensors.items()
        if spec.dtype not in FLOATS and (indexed := call.operation.arguments[call.operation.roles[role]].indexes)
    }


def check_indices(label: Array, classes: int, ignore_index: int | None) -> None:
    """Takes a NumPy or a CuPy array."""
    label = label.astype("int64", copy=False)
    wrong = (label.view("uint64") >= classes) & (label != ignore_index)  # a negative one is huge unsigned
    if wrong.any():
        place, ignored = int(wrong.argmax()), "" if ignore_index is None else f", or ignore_index ({ignore_index})"
        raise InvalidCall(
            f"label holds {int(label.reshape(-1)[place])} at flat position {place}, but there are {classes} classes. "
            f"Use 0 to {classes - 1}{ignored}."
        )


def check_inputs(call: Call, inputs: Inputs) -> None:
    """Raises InvalidCall for given values that break the contract."""
    for role, axis in index_axes(call).items():
        check_indices(inputs.tensors[role], call.axes.sizes[axis], call.arguments.get("ignore_index"))


def renumbered(call: Call, indices: Array, size: int, places: Array) -> Array:
    """For an axis that is cut down to `places`. An index whose place is gone gets another."""
    numbers = np.arange(size) % len(places)
    numbers[places] = np.arange(len(places))
    kept = indices.astype(np.int64) != call.arguments.get("ignore_index")
    return np.where(kept, numbers[np.where(kept, indices, 0)], indices).astype(indices.dtype)
