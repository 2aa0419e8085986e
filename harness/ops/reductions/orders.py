"""The orders that a sum's shape suggests: PyTorch's, which is the default, and a GPU's, as a first guess."""

import math
from collections.abc import Iterator
from itertools import groupby

from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Accumulator, Chain, Halve, Lanes, Order, Runs
from harness.kernels.plans import WARP, Pieces, free_lanes, pack_size
from harness.ops import Slices


def torch_order(shape: tuple[int, ...], axes: tuple[int, ...], dtype: str, halves: bool) -> Order:
    """`dtype` is the accumulator's, and `halves` says that the terms are stored in a half type."""
    long = [axis for axis, size in enumerate(shape) if size != 1]
    groups = [math.prod(shape[a] for a in group) for reduced, group in groupby(long, axes.__contains__) if reduced]
    if len(groups) < 2:
        return TorchSum(register_lanes(dtype), halves)
    return Runs(groups[-1], TorchSum(register_lanes(dtype), side_by_side=False))


def team_order(lanes: int, width: int, pack: Order | None = Halve()) -> Lanes:
    """Threads that each load `width` terms at a time, and then meet by shuffles."""
    join = Halve() if lanes <= WARP else Runs(WARP, Halve(), Halve())
    return Lanes(lanes, join, width, "single", pack) if width > 1 else Lanes(lanes, join)


def row_team(count: int, dtype: str) -> Order:
    return team_order(free_lanes(count, 1, dtype, columns=False), pack_size(dtype))


def teams(count: int, inner: int, dtype: str) -> Iterator[Lanes | Runs]:
    """A team for each piece of a sum, and another for the pieces, sized as zeroulp's own kernels size them."""
    for step in dict.fromkeys([inner, 1]):  # separated axes may be gathered into rows first
        columns, pieces = step > 1, Pieces.of(Slices(1, count, step), dtype)
        lanes = pieces.geometry.block[columns]
        within = Lanes(lanes) if columns else team_order(lanes, pack_size(dtype))
        if pieces.per_slice == 1:
            yield within
        else:
            lanes = free_lanes(pieces.per_slice, step, "float64", columns)
            yield Runs(pieces.width, within, Lanes(lanes, within=Accumulator("float64", Chain())))
