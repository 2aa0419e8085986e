"""How far outputs are from the exact value, and how far rounding alone could take them."""

import math

import numpy as np

from harness.compare import unequal
from harness.ops import Call, Inputs
from harness.ops.dtypes import HALVES, Array, accumulator, convert, epsilon, name_of, smallest_normal, widen


def wrongly_non_finite(values: Array, exact: Array) -> Array:
    nearest = convert(exact.astype(np.float64), name_of(values.dtype))  # too large a value becomes infinite
    return np.asarray(~np.isfinite(widen(values)) & unequal(values, nearest))


def gaps(values: Array, exact: Array) -> Array:
    """|values - exact|: zero where both are the same NaN or infinity, and infinite where only one is."""
    with np.errstate(invalid="ignore"):
        apart = np.abs(widen(values).astype(exact.dtype) - exact)
    nearest = convert(exact.astype(np.float64), name_of(values.dtype))
    return np.where(np.isfinite(apart), apart, np.where(unequal(values, nearest), np.inf, 0))


def epsilons_off(values: Array, exact: Array, scales: Array) -> Array:
    """In epsilons of the terms behind each value. A NaN or infinity in error is left to its own experiment."""
    dtype = name_of(values.dtype)
    unit = np.nan_to_num(scales, nan=1, posinf=1) * epsilon(dtype) + smallest_normal(dtype) * epsilon(dtype)
    return np.where(wrongly_non_finite(values, exact), 0, gaps(values, exact) / unit)


def beyond_rounding(call: Call, inputs: Inputs, values: Array, exact: Array, scales: Array) -> Array:
    """Further off than a long sum in a poor order, a formula that adds the maximum, or a flush to zero can be."""
    x, dtype = np.abs(widen(inputs.x)), name_of(values.dtype)
    level, terms = float(x.max(initial=0, where=np.isfinite(x))), math.sqrt(call.input.size)
    bound = 16 * (4 + terms + level) * epsilon(accumulator(call.dtype))
    if call.dtype in HALVES or dtype in HALVES:
        exponents = 2 * level + math.log(max(call.input.size, 1)) / 2  # each may be rounded before its exp is taken
        bound += (4 + exponents) * max(epsilon(call.dtype), epsilon(dtype))
    flushed = (widen(values) == 0) & (np.abs(exact) < 1024 * smallest_normal(accumulator(dtype)))
    return np.asarray((epsilons_off(values, exact, scales) * epsilon(dtype) > bound) & ~flushed)
