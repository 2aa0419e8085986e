"""The input of a reduction or a norm as (samples, length), and the families of values that both draw."""

import itertools
import math

import numpy as np

from harness.ops.call import Call
from harness.ops.draws import bell, levels
from harness.ops.dtypes import NUMPY, Array, accumulator, convert

VALUES = (
    *("normal", "uniform", "large", "peaked", "zeros", "non_finite"),
    *("large_mean", "constant", "cancelling", "overflowing", "tiny", "levels"),
)
# Far enough from zero that E[x^2] - E[x]^2 loses a variance of 1, and near enough that the dtype holds the spread.
_LARGE_MEANS = {"float16": 1000.0, "bfloat16": 200.0, "float32": 4096.0, "float64": 1e8}
_CONSTANTS = (0.1, -3.3, 0.0, 1000.1, 1.0)
_PEAKS = (1000.0, -9.0, 120.0, -300.0, 14.0)


def rows_shape(call: Call) -> tuple[int, int]:
    shape = call.input.shape
    return math.prod(shape[axis] for axis in call.sample_axes), math.prod(shape[axis] for axis in call.reduced_axes)


def to_rows(call: Call, tensor: Array) -> Array:
    order = (*call.sample_axes, *call.reduced_axes)
    return tensor.reshape(call.input.shape).transpose(order).reshape(rows_shape(call))


def from_rows(call: Call, rows: Array) -> Array:
    order = (*call.sample_axes, *call.reduced_axes)
    moved = rows.reshape([call.input.shape[axis] for axis in order])
    return np.asarray(moved.transpose([order.index(axis) for axis in range(len(order))]), order="C")


def _by_sample(values: tuple[float, ...], x: Array) -> Array:
    return np.resize(np.array(values, x.dtype), (len(x), 1))


def _cancelling(rng: np.random.Generator, x: Array) -> Array:
    """Pairs of opposite values over 24 binades, shuffled: a computed sum is nothing but its rounding errors."""
    pairs = x.shape[1] // 2
    half = np.ldexp(x[:, :pairs], (rng.random((len(x), pairs)) * 24).astype(np.int32) - 12)
    paired = np.concatenate([half, -half, x[:, 2 * pairs :] * 2.0**-12], axis=1)
    return np.take_along_axis(paired, rng.random(x.shape).argsort(axis=1, kind="stable"), axis=1)


def _with_peaks(rng: np.random.Generator, x: Array) -> Array:
    """One element dwarfs the rest: the last, the first or any, in turn."""
    anywhere = (rng.random(len(x)) * x.shape[1]).astype(np.int64)
    samples = np.arange(len(x))
    x[samples, np.choose(samples % 3, [x.shape[1] - 1, 0, anywhere])] += _by_sample(_PEAKS, x)[:, 0]
    return x


def _spoiled(rng: np.random.Generator, x: Array) -> Array:
    """Every other sample gets a NaN, +inf, -inf or both infinities."""
    poisons = itertools.cycle([(np.nan,), (np.inf,), (-np.inf,), (np.inf, -np.inf)])
    for sample, poison in zip(range(0, min(len(x), 64), 2), poisons, strict=False):
        x[sample, (rng.random(len(poison)) * x.shape[1]).astype(np.int64)] = poison
    return x


def draw_rows(rng: np.random.Generator, call: Call, values: str) -> Array:
    """One of VALUES, in the accumulator's type. Any other word gives `normal`."""
    dtype, shape = call.input.dtype, rows_shape(call)
    if values in ("uniform", "overflowing"):
        x = rng.random(shape, NUMPY[accumulator(dtype)]) - 0.5
        # PaddleAPITest's own range; or values of which any two overflow a float16 total, and any one a square.
        return x * 1.2 if values == "uniform" else x * 24000 + 48000
    x = bell(rng, shape, dtype)
    if not x.size:
        return x
    match values:
        case "large":
            return x * 30 + 800
        case "large_mean":
            return x + _by_sample((1.0, -1.0), x) * _LARGE_MEANS[dtype]
        case "levels":  # each sample has a mean of its own, and a spread of 1/4 to 4
            spreads = np.ldexp(x.dtype.type(1), (rng.random((len(x), 1)) * 5).astype(np.int32) - 2)
            return np.asarray(x * spreads + levels(rng, (len(x), 1), x.dtype))
        case "tiny":  # a variance on either side of the usual epsilons
            return x * _by_sample((1e-3, 1e-4, 1e-2), x)
        case "constant":
            return np.zeros_like(x) + _by_sample(_CONSTANTS, x)
        case "zeros":
            return np.zeros_like(x) * _by_sample((1.0, -1.0), x)
        case "cancelling":
            return _cancelling(rng, x)
        case "peaked":
            return _with_peaks(rng, x)
        case "non_finite":
            return _spoiled(rng, x)
    return x


def as_input(call: Call, rows: Array) -> Array:
    return from_rows(call, convert(rows, call.input.dtype))
