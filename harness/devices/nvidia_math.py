"""NVIDIA's math functions on NumPy arrays, by name, with a card's bits."""

import ctypes
from functools import cache
from typing import NamedTuple

import numpy as np

from harness.devices.compiler import find_compiler
from harness.errors import InvalidCall, brief, suggest
from harness.ops.dtypes import Array


class MathFunction(NamedTuple):
    symbol: str  # in namespace host
    dtype: str = "float32"
    operands: int = 1


FUNCTIONS = {
    "expf": MathFunction("math::expf_in_loop"),
    "exp2f": MathFunction("math::exp2f"),
    "logf": MathFunction("math::logf"),
    "log2f": MathFunction("math::log2f"),
    "rsqrtf": MathFunction("math::rsqrtf"),
    "exp": MathFunction("math::exp", "float64"),
    "log": MathFunction("math::log", "float64"),
    "__expf": MathFunction("math::fast_expf"),  # also Triton's tl.exp
    "__logf": MathFunction("math::fast_logf"),
    "__log2f": MathFunction("math::fast_log2f"),
    "__fdividef": MathFunction("math::fast_divide", operands=2),
    "triton_divide": MathFunction("math::triton_divide", operands=2),
    # The special function unit itself, which flushes subnormals.
    "ex2": MathFunction("sfu::ex2"),
    "lg2": MathFunction("sfu::lg2"),
    "rcp": MathFunction("sfu::rcp"),
    "rsq": MathFunction("sfu::rsq"),
}


def _loop(name: str, function: MathFunction) -> str:
    real = "float" if function.dtype == "float32" else "double"
    operands = ", ".join(["a[i]", "b[i]"][: function.operands])
    return (
        f'extern "C" __attribute__((visibility("default")))\n'
        f"void apply_{name}(long count, {real}* __restrict out, const {real}* a, const {real}* b) {{\n"
        f"  for (long i = 0; i < count; ++i) out[i] = host::{function.symbol}({operands});\n}}"
    )


@cache
def _library() -> ctypes.CDLL:
    source = "\n".join(['#include "math/vector_exp.h"', *(_loop(*entry) for entry in FUNCTIONS.items())])
    return ctypes.CDLL(str(find_compiler().build("nvidia-math", ".so", source)))


def nvidia_math(name: str, *operands: Array) -> Array:
    """A function of FUNCTIONS, element by element. The operands have its dtype, and are broadcast together."""
    if name not in FUNCTIONS:
        raise InvalidCall(f"{brief(name)} is not one of NVIDIA's modelled functions. {suggest(name, FUNCTIONS)}")
    function, given = FUNCTIONS[name], [str(np.asarray(operand).dtype) for operand in operands]
    if given != [function.dtype] * function.operands:
        raise InvalidCall(
            f"{name} takes ({', '.join([function.dtype] * function.operands)}), not ({', '.join(given)})."
        )
    arrays = [np.asarray(array, order="C") for array in np.broadcast_arrays(*operands)]
    out = np.empty(arrays[0].shape, function.dtype)
    addresses = (ctypes.c_void_p(array.ctypes.data) for array in (out, arrays[0], arrays[-1]))
    getattr(_library(), f"apply_{name}")(ctypes.c_long(out.size), *addresses)
    return out
