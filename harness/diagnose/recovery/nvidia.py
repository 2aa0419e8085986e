"""NVIDIA's functions as recipes. They need a C++ compiler, so they are tried late, and left out without one."""

from functools import cache

import numpy as np

from harness.arithmetic.functions import Function
from harness.devices.nvidia_math import nvidia_math
from harness.errors import ZeroulpError
from harness.ops.dtypes import Array

_LOG2_E = np.float32(np.log2(np.e))


def _function(words: str, name: str, double: str, scale: np.float32 | None = None) -> Function:
    def compute(x: Array) -> Array:
        if x.itemsize == 8:
            return nvidia_math(double, x) if double else np.full_like(x, np.nan)
        return nvidia_math(name, x if scale is None else x * scale)

    return Function(words, compute)


_RECIPES = {
    "exp": [
        _function("CUDA's exp", "expf", "exp"),
        _function("CUDA's fast __expf", "__expf", ""),
        _function("exp2(x * log2 e), with CUDA's exp2", "exp2f", "", _LOG2_E),
    ],
    "log": [_function("CUDA's log", "logf", "log"), _function("CUDA's fast __logf", "__logf", "")],
    "rsqrt": [_function("CUDA's rsqrt", "rsqrtf", "")],
    "reciprocal": [_function("a GPU's approximate reciprocal, as __fdividef does", "rcp", "")],
}


@cache
def _available() -> bool:
    try:
        nvidia_math("expf", np.zeros(1, np.float32))
    except ZeroulpError:
        return False
    return True


def nvidia_recipes(kind: str) -> list[Function]:
    return _RECIPES.get(kind, []) if _available() else []
