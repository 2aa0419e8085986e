"""Random draws that every machine agrees on.

Only uniform draws and single IEEE operations are used. A library's exp, log or normal sampler could
differ between machines in the last bit, and a recording made on one would not fit another.
"""

from typing import Any

import numpy as np

from harness.ops.dtypes import NUMPY, Array, accumulator

_BLOCK = 1 << 24  # elements drawn at a time, so that a huge tensor needs no second copy


def bell(rng: np.random.Generator, shape: tuple[int, ...], dtype: str, spread: float = 1.0) -> Array:
    """Near-normal values with a standard deviation of about `spread`: the sum of three uniform draws."""
    work = NUMPY[accumulator(dtype)]
    values: Array = rng.random(shape, work)
    flat = values.reshape(-1)
    for _ in range(2):
        for start in range(0, flat.size, _BLOCK):
            block = flat[start : start + _BLOCK]
            block += rng.random(block.size, work)
    values -= 1.5
    values *= 2.0137 * spread  # not a power of two, so that small values fill their significands
    return values


def levels(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Whole numbers within 192 of zero. Shifted by a neighbour's maximum, most samples overflow or vanish."""
    return np.asarray(np.floor(rng.random(shape) * 385) - 192, dtype)
