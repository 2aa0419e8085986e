"""Rows whose sum shows its order, and little else."""

import numpy as np

from harness.arithmetic.rounding import DIGITS, epsilon, working_type
from harness.diagnose.families.softmax.probes import ABSENT, MOST_TERMS
from harness.ops.dtypes import HALVES, Array


def signed_triples(count: int, i: Array, j: Array, k: Array, dtype: str) -> Array:
    """Term i is 1, and j and k are huge and opposite. The 1 survives only if they meet before either meets it."""
    rows, each, huge = np.zeros((len(i), count), dtype), np.arange(len(i)), 2.0 ** (DIGITS[dtype] + 4)
    rows[each, i], rows[each, j], rows[each, k] = 1, huge, -huge
    return rows


def cancelling(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """Opposite pairs, so that a computed sum is nothing but its rounding errors, which even a half type can hold."""
    pairs = shape[-1] // 2
    sizes = 2.0 ** rng.integers(-14, 12, (*shape[:-1], pairs))
    half = rng.uniform(1, 2, sizes.shape) * sizes * (rng.random(sizes.shape) < MOST_TERMS / shape[-1])
    rest = rng.uniform(1, 2, (*shape[:-1], shape[-1] % 2)) * (2.0**-14 if dtype in HALVES else 1)
    return rng.permuted(np.concatenate([half, -half, rest], -1), axis=-1)


def near_the_last_bit(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """Logits with one 0, and others whose exponentials are near the last bit of that one's."""
    x = np.log(rng.uniform(0.05, 1.45, shape) * epsilon(working_type(dtype)))
    x[rng.random(shape) > MOST_TERMS / shape[-1]] = ABSENT
    np.put_along_axis(x, rng.integers(shape[-1], size=(*shape[:-1], 1)), 0, -1)
    return x
