"""Where in an output the two sides differ, coarsely enough to keep with every residual."""

from functools import reduce
from itertools import pairwise

import numpy as np

from harness.compare import ulp_distance, unequal
from harness.ops.dtypes import Array, widen
from harness.store.results import ULP_EDGES, DifferenceMap

_ROWS, _COLUMNS = 8, 16
_CHUNK = 1 << 17  # elements at a time, so that the temporaries stay in the processor's cache
_FINITE_EDGES = np.array(ULP_EDGES[:-1], np.uint64)


def _starts(size: int, count: int) -> Array:
    """Where each of `count` cells begins."""
    return np.asarray(-(-np.arange(count) * size // count))


def _levels(actual: Array, expected: Array, starts: Array) -> Array:
    """For some rows: the worst class of distance in each cell across."""
    a, b = widen(actual), widen(expected)
    differing = unequal(a, b)
    worst = np.maximum.reduceat((ulp_distance(actual, expected) * differing).max(axis=0), starts)
    has_nan = np.logical_or.reduceat((differing & (np.isnan(a) | np.isnan(b))).any(axis=0), starts)
    return np.where(has_nan, len(_FINITE_EDGES), np.searchsorted(_FINITE_EDGES, worst))


def difference_map(name: str, actual: Array, expected: Array) -> DifferenceMap:
    """For two arrays of one shape and dtype, with at least one axis and one element."""
    shape, width = actual.shape, actual.shape[-1]
    height, step = actual.size // width, max(_CHUNK // width, 1)
    actual, expected = actual.reshape(height, width), expected.reshape(height, width)
    columns, lines = _starts(width, min(width, _COLUMNS)), []
    for top, bottom in pairwise([*_starts(height, min(height, _ROWS)), height]):
        chunks = (slice(start, min(start + step, bottom)) for start in range(top, bottom, step))
        levels = reduce(np.maximum, (_levels(actual[rows], expected[rows], columns) for rows in chunks))
        lines.append("".join(map(str, levels.tolist())))
    return DifferenceMap(name, shape, tuple(lines))
