"""Rows whose sum shows its order, and little else."""

import numpy as np

from harness.arithmetic.rounding import DIGITS, working_type
from harness.diagnose.families.softmax.probes import MOST_TERMS
from harness.ops.dtypes import HALVES, Array


def signed_triples(count: int, i: Array, j: Array, k: Array, dtype: str) -> Array:
    """Term i is small, and j and k are huge and opposite. It survives only if they meet before either meets it."""
    work = working_type(dtype)
    small = 2.0**-11 if dtype == "float16" else 1
    rows, each, huge = np.zeros((len(i), count), work), np.arange(len(i)), small * 2.0 ** (DIGITS[work] + 2)
    rows[each, i], rows[each, j], rows[each, k] = small, huge, -huge
    return rows


def cancelling(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """Opposite pairs, so that a computed sum is nothing but its rounding errors, which even a half type can hold."""
    pairs = shape[-1] // 2
    sizes = 2.0 ** rng.integers(-14, 12, (*shape[:-1], pairs))
    half = rng.uniform(1, 2, sizes.shape) * sizes * (rng.random(sizes.shape) < MOST_TERMS / shape[-1])
    rest = rng.uniform(1, 2, (*shape[:-1], shape[-1] % 2)) * (2.0**-14 if dtype in HALVES else 1)
    x = rng.permuted(np.concatenate([half, -half, rest], -1), axis=-1)
    if shape[-1] > MOST_TERMS:  # loops treat the ends of a row apart, so those are never left out
        x[..., :8] = rng.uniform(1, 2, (*shape[:-1], 8)) * 2.0 ** rng.integers(8, 12, (*shape[:-1], 8))
        x[..., -8:] = -x[..., :8]
    return x
