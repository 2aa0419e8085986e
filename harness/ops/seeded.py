"""A call's input values, drawn from a seed."""

import hashlib
import threading

import numpy as np

from harness.ops.call import Call
from harness.ops.draws import bell
from harness.ops.dtypes import NUMPY, Array, convert
from harness.ops.inputs import Inputs

_generators = threading.local()


def seeded(seed: int) -> np.random.Generator:
    """Sets the state straight from a hash. A new generator would cost as much as a small case's values."""
    if not hasattr(_generators, "own"):
        _generators.own = np.random.Generator(np.random.SFC64())
    rng: np.random.Generator = _generators.own
    state = np.frombuffer(hashlib.sha256(b"%d" % seed).digest(), "<u8")
    rng.bit_generator.state = {"bit_generator": "SFC64", "state": {"state": state}, "has_uint32": 0, "uinteger": 0}
    return rng


def draw_upstream(rng: np.random.Generator, call: Call) -> Array:
    output = call.outputs[call.main_output]
    if call.manner.usage in ("sum_backward", "no_grad"):
        return np.ones(output.shape, NUMPY[output.dtype])
    return convert(bell(rng, (output.size,), output.dtype), output.dtype).reshape(output.shape)


def as_stored(call: Call, inputs: Inputs) -> Inputs:
    """Where given strides make elements share an address, as a broadcast does, they share a value too."""
    arrays = inputs.arrays
    for role, placement in call.manner.placements:
        arrays[role] = placement.view(placement.store(arrays[role]), arrays[role].shape).copy()
    return inputs.changed(**arrays)


def generate(call: Call, family: str, seed: int) -> Inputs:
    rng = seeded(seed)
    inputs = Inputs(tensors=call.draw(rng, family), upstream=draw_upstream(rng, call))
    return as_stored(call, inputs) if call.manner.placements else inputs
