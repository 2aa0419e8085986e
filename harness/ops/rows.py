"""A call's tensors as (samples, classes), whatever its axis. Samples are in the label's order."""

from harness.ops.dtypes import Array
from harness.ops.slices import SliceCall


def to_rows(call: SliceCall, tensor: Array) -> Array:
    slices = call.slices
    return tensor.reshape(slices).transpose(0, 2, 1).reshape(slices.samples, slices.classes)


def from_rows(call: SliceCall, rows: Array) -> Array:
    outer, classes, inner = call.slices
    return rows.reshape(outer, inner, classes).transpose(0, 2, 1).reshape(call.input.shape)
