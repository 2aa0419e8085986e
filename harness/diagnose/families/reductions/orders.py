"""The order in which PyTorch sums over some axes of a tensor."""

import math
from itertools import groupby

from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Order, Tiles


def torch_order(shape: tuple[int, ...], axes: tuple[int, ...], dtype: str, halves: bool) -> Order:
    """`dtype` is the accumulator's, and `halves` says that the terms are stored in a half type."""
    long = [axis for axis, size in enumerate(shape) if size != 1]
    groups = [math.prod(shape[a] for a in group) for reduced, group in groupby(long, axes.__contains__) if reduced]
    if len(groups) < 2:
        return TorchSum(register_lanes(dtype), halves)
    return Tiles(groups[-1], TorchSum(register_lanes(dtype), side_by_side=False))
