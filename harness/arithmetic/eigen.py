"""Eigen's vector exp and log in float32, built without FMA, as in Paddle on a CPU.

Constants: Cephes, by way of Eigen's GenericPacketMathFunctions.h (MPL 2.0).
"""

import math

import numpy as np

from harness.arithmetic.rounding import Array

_EXP = (1.9875691500e-4, 1.3981999507e-3, 8.3334519073e-3, 4.1665795894e-2, 1.6666665459e-1, 5.0000001201e-1)
_LOG = (
    (7.0376836292e-2, -1.1514610310e-1, 1.1676998740e-1),
    (-1.2420140846e-1, 1.4249322787e-1, -1.6668057665e-1),
    (2.0000714765e-1, -2.4999993993e-1, 3.3333331174e-1),
)
_LN2_HIGH, _LN2_LOW, _LIMIT = 0.693359375, -2.12194440e-4, 88.723


def _quadratic(x: Array, a: float, b: float, c: float) -> Array:
    return (a * x + b) * x + c


def exp(given: Array) -> Array:
    if given.itemsize == 8:
        return np.full_like(given, np.nan)
    x = np.clip(given, -_LIMIT, _LIMIT)
    m = np.floor(x * math.log2(math.e) + 0.5)
    r = (x - m * _LN2_HIGH) - m * _LN2_LOW
    square = r * r
    y = (_quadratic(r, *_EXP[:3]) * (square * r) + _quadratic(r, *_EXP[3:])) * square + (r + 1)
    return np.asarray(np.maximum(np.ldexp(y, np.nan_to_num(m).astype(np.int32)), given))


def log(given: Array) -> Array:
    if given.itemsize == 8:
        return np.full_like(given, np.nan)
    m, exponent = np.frexp(given)
    is_low = m < math.sqrt(0.5)
    x, e = (m - 1) + np.where(is_low, m, 0), (exponent - is_low).astype(given.dtype)
    square = x * x
    cube, (high, middle, low) = square * x, (_quadratic(x, *part) for part in _LOG)
    y = -0.5 * square + ((high * cube + middle) * cube + low) * cube
    return np.where((given > 0) & (given < np.inf), e * math.log(2) + (x + y), np.log(given))
