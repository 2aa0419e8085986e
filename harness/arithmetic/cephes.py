"""Cephes' exp and log as two libraries have them: Eigen built without FMA, as in Paddle, and XLA on a CPU.

Eigen 5, as in TensorFlow, has shorter formulas of its own in float32.
Constants: Cephes, and Eigen's GenericPacketMathFunctions.h (MPL 2.0).
"""

import math
from functools import reduce

import numpy as np

from harness.arithmetic.rounding import Array, fma

_EXP_32 = (1.9875691500e-4, 1.3981999507e-3, 8.3334519073e-3, 4.1665795894e-2, 1.6666665459e-1, 5.0000001201e-1)
_EXP_64_ODD = (1.26177193074810590878e-4, 3.02994407707441961300e-2, 9.99999999999999999910e-1)
_EXP_64_EVEN = (3.00198505138664455042e-6, 2.52448340349684104192e-3, 2.27265548208155028766e-1, 2.0)
_LOG_32 = (
    (7.0376836292e-2, -1.1514610310e-1, 1.1676998740e-1),
    (-1.2420140846e-1, 1.4249322787e-1, -1.6668057665e-1),
    (2.0000714765e-1, -2.4999993993e-1, 3.3333331174e-1),
)
_LOG_64_ABOVE = (
    (1.01875663804580931796e-4, 4.97494994976747001425e-1, 4.70579119878881725854),
    (1.44989225341610930846e1, 1.79368678507819816313e1, 7.70838733755885391666),
)
_LOG_64_BELOW = (
    (1.0, 1.12873587189167450590e1, 4.52279145837532221105e1),
    (8.29875266912776603211e1, 7.11544750618563894466e1, 2.31251620126765340583e1),
)
_EIGEN5_EXP_EVEN = (1.37449637986719608306884765625e-3, 4.166965186595916748046875e-2, 0.49999988079071044921875)
_EIGEN5_EXP_ODD = (8.36894474923610687255859375e-3, 0.16666518151760101318359375)
_EIGEN5_LOG_ABOVE = (0.18256296349849254, 1.0000000190281063, 1.0000000190281136)
_EIGEN5_LOG_BELOW = (0.049616247954120038, 0.59923249590823520, 1.4999999999999927, 1.0)
# By the size of an element: the largest argument, and log 2 in two parts.
_REDUCTION = {4: (88.723, 0.693359375, -2.12194440e-4), 8: (709.784, 0.693145751953125, 1.42860682030941723212e-6)}


def _horner(x: Array, *coefficients: Array | float) -> Array:
    return np.asarray(reduce(lambda total, coefficient: total * x + coefficient, coefficients))


def _in_threes(x: Array, triples: tuple[tuple[float, ...], ...]) -> Array:
    """A polynomial in x^3 whose coefficients are quadratics in x."""
    return _horner(x * x * x, *(_horner(x, *triple) for triple in triples))


def eigen_exp(given: Array) -> Array:
    limit, ln2_high, ln2_low = _REDUCTION[given.itemsize]
    x = np.clip(given, -limit, limit)
    m = np.floor(x * math.log2(math.e) + 0.5)
    r = (x - m * ln2_high) - m * ln2_low
    if given.itemsize == 4:
        y = _in_threes(r, (_EXP_32[:3], _EXP_32[3:])) * (r * r) + (r + 1)
    else:
        odd = _horner(r * r, *_EXP_64_ODD) * r
        y = 2 * (odd / (_horner(r * r, *_EXP_64_EVEN) - odd)) + 1
    return np.asarray(np.maximum(np.ldexp(y, np.nan_to_num(m).astype(np.int32)), given))


def _near_one(given: Array) -> tuple[Array, Array]:
    """x and e, where the argument is (1 + x) * 2^e."""
    m, exponent = np.frexp(given)
    is_low = m < math.sqrt(0.5)
    return (m - 1) + np.where(is_low, m, 0), (exponent - is_low).astype(given.dtype)


def eigen_log(given: Array) -> Array:
    x, e = _near_one(given)
    if given.itemsize == 4:
        series = _in_threes(x, _LOG_32) * (x * x * x)
    else:
        series = _in_threes(x, _LOG_64_ABOVE) * (x * x * x) / _in_threes(x, _LOG_64_BELOW)
    y = -0.5 * (x * x) + series
    return np.where((given > 0) & (given < np.inf), e * math.log(2) + (x + y), np.log(given))


def eigen5_exp(given: Array) -> Array:
    limit, ln2_high, ln2_low = _REDUCTION[4]
    x = np.clip(given, -104, limit)
    m = np.floor(x * math.log2(math.e) + 0.5)
    r = (x - m * ln2_high) - m * ln2_low
    y = (r * r) * (r * _horner(r * r, *_EIGEN5_EXP_ODD) + _horner(r * r, *_EIGEN5_EXP_EVEN)) + (r + 1)
    return np.where(given < -104, 0, np.maximum(np.ldexp(y, np.nan_to_num(m).astype(np.int32)), given))


def eigen5_log(given: Array) -> Array:
    x, e = _near_one(given)
    ratio = x * _horner(x, *_EIGEN5_LOG_ABOVE) / _horner(x, *_EIGEN5_LOG_BELOW)
    return np.where((given > 0) & (given < np.inf), e * math.log(2) + ratio, np.log(given))


def _fused_horner(x: Array, *coefficients: Array | float) -> Array:
    return np.asarray(reduce(lambda total, coefficient: fma(total, x, coefficient), coefficients))


def xla_exp(given: Array) -> Array:
    """In float32."""
    _, ln2_high, ln2_low = _REDUCTION[4]
    x = np.clip(given, -87.8, 88.8)
    m = np.clip(np.floor(fma(x, math.log2(math.e), 0.5)), -127, 127)
    r = fma(m, -ln2_low, fma(m, -ln2_high, x))
    y = np.ldexp(1 + fma(_fused_horner(r, *_EXP_32), r * r, r), np.nan_to_num(m).astype(np.int32))
    return np.where(m == -127, 0, y)


def xla_log(given: Array) -> Array:
    """In float32."""
    (_, ln2_high, ln2_low), (x, e) = _REDUCTION[4], _near_one(given)
    series = _fused_horner(x * x * x, *(_fused_horner(x, *triple) for triple in _LOG_32), e * ln2_low)
    return np.where((given > 0) & (given < np.inf), fma(e, ln2_high, fma(x * x, -0.5, x) + series), np.log(given))
