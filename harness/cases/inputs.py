"""A case's input values: drawn from its seed by the operation's family, or read from its file."""

import numpy as np

from harness.cases.case import Case
from harness.cases.saved import by_role, digest_of, read_tensors
from harness.errors import InvalidCall, UsageError
from harness.ops import Call, Inputs
from harness.ops.dtypes import convert, widen
from harness.ops.manner import UPSTREAM
from harness.ops.seeded import as_stored, draw_upstream, generate, seeded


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
    return as_stored(call, Inputs(upstream=arrays.pop(UPSTREAM), tensors=drawn | arrays))


def inputs_of(case: Case) -> Inputs:
    assert case.call is not None
    seed = int(case.former_id or case.id, 16)
    inputs = _from_file(case, case.call, seed) if case.saved else generate(case.call, case.variation.values, seed)
    if case.variation.loss_scale == 1:
        return inputs
    scaled = np.asarray(widen(inputs.upstream) * case.variation.loss_scale)
    return inputs.changed(upstream=convert(scaled, case.call.dtype))
