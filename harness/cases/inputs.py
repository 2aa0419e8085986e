"""A case's input values: drawn from its seed by the operation's family, or read from its file."""

import hashlib
import threading

import numpy as np

from harness.cases.case import Case
from harness.cases.saved import by_role, digest_of, read_tensors
from harness.errors import InvalidCall, UsageError
from harness.ops import Call, Inputs
from harness.ops.draws import bell
from harness.ops.dtypes import NUMPY, Array, convert, widen
from harness.ops.manner import UPSTREAM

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


def _as_stored(call: Call, inputs: Inputs) -> Inputs:
    """Where given strides make elements share an address, as a broadcast does, they share a value too."""
    arrays = inputs.arrays
    for role, placement in call.manner.placements:
        arrays[role] = placement.view(placement.store(arrays[role]), arrays[role].shape).copy()
    return inputs.changed(**arrays)


def generate(call: Call, family: str, seed: int) -> Inputs:
    rng = seeded(seed)
    inputs = Inputs(tensors=call.draw(rng, family), upstream=draw_upstream(rng, call))
    return _as_stored(call, inputs) if call.manner.placements else inputs


def _from_file(case: Case, call: Call, seed: int) -> Inputs:
    """What the file lacks is drawn."""
    assert case.saved is not None
    try:
        named = read_tensors(case.saved.path)
    except InvalidCall as error:
        raise UsageError(f"Case {case.id} has lost its tensors: {error}") from None
    if digest_of(named) != case.saved.digest:
        raise UsageError(f"{case.saved.path} has changed since case {case.id} was read. Start a new run.")
    arrays, rng = by_role(call.operation, case.saved.path, named), seeded(seed)
    drawn = call.draw(rng, "normal") if call.tensors.keys() - arrays.keys() else {}
    if UPSTREAM not in arrays or call.manner.usage == "sum_backward":
        arrays[UPSTREAM] = draw_upstream(rng, call)
    return _as_stored(call, Inputs(tensors=drawn).changed(**arrays))


def inputs_of(case: Case) -> Inputs:
    assert case.call is not None
    seed = int(case.former_id or case.id, 16)
    inputs = _from_file(case, case.call, seed) if case.saved else generate(case.call, case.variation.values, seed)
    if case.variation.loss_scale == 1:
        return inputs
    scaled = np.asarray(widen(inputs.upstream) * case.variation.loss_scale)
    return inputs.changed(upstream=convert(scaled, case.call.dtype))
