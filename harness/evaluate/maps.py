"""Where in an output the two sides differ, coarsely enough to keep with every residual."""

import numpy as np

from harness.compare import ulp_distance, unequal
from harness.ops.dtypes import Array, widen
from harness.store.results import ULP_EDGES, DifferenceMap

_ROWS, _COLUMNS = 8, 16
_CHUNK = 1 << 20  # elements at a time, which bounds the temporaries
_FINITE_EDGES = np.array(ULP_EDGES[:-1], np.uint64)


def difference_map(name: str, actual: Array, expected: Array) -> DifferenceMap:
    """For two arrays of one shape and dtype, with at least one axis and one element."""
    shape, width = actual.shape, actual.shape[-1]
    height = actual.size // width
    rows, columns = min(height, _ROWS), min(width, _COLUMNS)
    cells = np.zeros(rows * columns, np.int64)
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    for start in range(0, actual.size, _CHUNK):
        places = start + np.flatnonzero(unequal(actual[start : start + _CHUNK], expected[start : start + _CHUNK]))
        a, b = actual[places], expected[places]
        levels = np.searchsorted(_FINITE_EDGES, ulp_distance(a, b))
        levels[np.isnan(widen(a)) | np.isnan(widen(b))] = len(_FINITE_EDGES)
        row, column = np.divmod(places, width)
        np.maximum.at(cells, row * rows // height * columns + column * columns // width, levels)
    return DifferenceMap(name, shape, tuple("".join(map(str, line)) for line in cells.reshape(rows, columns).tolist()))
