"""Calls whose input has no elements. Whatever is not empty too is then one number, such as a mean's NaN."""

import numpy as np

from harness.compare import unequal
from harness.emit.expressions import NARROWED, STORED, literal
from harness.emit.launcher import Launch, Plan
from harness.emit.requests import Request
from harness.emit.source import OWN_NAME, Missing, Source
from harness.ops import Outputs
from harness.ops.dtypes import Array, name_of, widen

_THREADS = 256


def _filling(source: Source, function: str, name: str, values: Array) -> list[Launch]:
    if not values.size:
        return []
    dtype, first = name_of(values.dtype), values.reshape(-1)[:1]
    if unequal(values.reshape(-1), np.repeat(first, values.size)).any():
        raise Missing(f"its input is empty, and yet the target's {name} is not one number")
    value = literal(float(widen(first)[0]), widen(first).dtype.name)
    text = f"""// What the target gives for an input with no elements.
        extern "C" __global__ void __launch_bounds__({_THREADS}, 1)
        {OWN_NAME}({STORED[dtype]}* {name}, Index n) {{
        const Index i = Index(blockIdx.x) * {_THREADS} + threadIdx.x;
        if (i < n) {name}[i] = {f"{NARROWED[dtype]}({value})" if dtype in NARROWED else value};
        }}"""
    kernel = source.declare(f"{function}_of_nothing_{dtype}", text)
    return [Launch(kernel, -(-values.size // _THREADS), _THREADS, (name, values.size))]


def plan_for_nothing(source: Source, request: Request, outputs: Outputs) -> Plan:
    """From the target's outputs on one draw. Declares its kernels in `source`. Raises Missing."""
    call, result = request.call, request.call.main_output
    forward = _filling(source, call.op, result, outputs[result])
    backward = [launch for name in call.gradients for launch in _filling(source, call.op, name, outputs[name])]
    return Plan(request.tensors, (result, request.shape, call.dtype), {}, forward, backward)
