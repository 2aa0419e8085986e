"""First guesses at an order. Trying one is far cheaper than reading a tree, and a long row allows nothing else."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Literal

from harness.arithmetic.choices import MOST_STEPS, SumSite
from harness.arithmetic.gpu_orders import shuffles
from harness.arithmetic.library_orders import CascadeOfFours, EigenSum, NllCascade, NumpySum, TorchSum
from harness.arithmetic.orders import (
    WARPS,
    Accumulator,
    Ascending,
    Bisect,
    Chain,
    Compensated,
    Halve,
    Head,
    Kept,
    Lanes,
    Leftover,
    Order,
    Pairs,
    Parts,
    Reversed,
    Tiles,
)
from harness.arithmetic.rescaling import OfLogs, Online
from harness.arithmetic.rounding import NARROWER

_HEADS: tuple[Head, ...] = ("", "single")
_FUSED_MERGES: tuple[Literal["smaller", "first", "second"], ...] = ("smaller", "first", "second")
_JOINS = (Halve(), Chain(), Pairs(), Tiles(2, Chain(), Halve()))
_BLOCK_JOINS = (WARPS, Halve(), Chain(), Pairs(), Tiles(32, Halve(), Chain()), Tiles(32, Pairs(), Chain()))


def register_lanes(dtype: str) -> int:
    return 4 if dtype == "float64" else 8


def simple_orders(lanes: int) -> tuple[Order, ...]:
    return (Chain(), Halve(), Pairs(), TorchSum(lanes), NumpySum(), Reversed(), Bisect(), Bisect(True))


def _powers(low: int, below: int) -> list[int]:
    return [1 << bits for bits in range(16) if low <= 1 << bits < below]


def _common(site: SumSite) -> Iterator[Order]:
    count, register = site.count, register_lanes(site.dtype)
    yield from simple_orders(register)
    yield Accumulator("float64" if site.dtype == "float32" else "longdouble")
    yield from (Accumulator(dtype) for dtype in NARROWER[site.dtype])
    # numpy.sum of a block that is padded to a power of two, as under Triton's interpreter
    yield Lanes(8, Pairs()) if count <= 128 else Tiles(128, Lanes(8, Pairs()), Pairs())
    if site.skips:
        yield from (NllCascade(), Reversed(NllCascade()), Kept(TorchSum(register)))
    for lanes in _powers(1, min(count, 1025)):
        join = shuffles(lanes)
        yield Lanes(lanes, join)
        for width in (register // 2, 8):  # 16 bytes of this type, or of a half type
            if lanes * width < 2 * count and width < count and (count <= 64 * lanes * width or lanes >= 512):
                yield from (Lanes(lanes, join, width, "single", pack) for pack in (None, Chain(), Halve()))
    for lanes in (register, 2 * register):
        if lanes <= count:
            yield from (Lanes(lanes, Chain()), Leftover(register, Lanes(lanes)), Leftover(lanes, Lanes(lanes), "apart"))
            yield Leftover(register, Lanes(lanes), "apart")
    if count >= 4 * register:
        yield from (EigenSum(register), CascadeOfFours())
    if count > 32:  # XLA's windows, for a small tensor
        yield Tiles(32, across=Tiles(32, centred=True) if count > 1024 else Chain(), centred=True)
    yield from (Lanes(lanes, within=CascadeOfFours()) for lanes in (2 * register, register) if count > 4 * lanes)


def _rare_lanes(lanes: int, count: int, register: int) -> Iterator[Order]:
    """Every join, way with leftover terms and vector width for one number of lanes."""
    for join in (_JOINS if lanes <= 32 else _BLOCK_JOINS) + (TorchSum(register),):
        if lanes < count:
            yield Lanes(lanes, join)
        if lanes < count and lanes <= 64 and count % lanes:
            yield from (Leftover(lanes, Lanes(lanes, join), how) for how in ("last", "apart"))
        if lanes >= 32 and lanes * 4 < count:
            yield from (Lanes(lanes, join, 4), Lanes(lanes, join, 4, pack=Chain()))
    if 2 * lanes < count <= lanes * MOST_STEPS and 8 <= lanes <= 256:
        yield from (Lanes(lanes, join, within=Compensated()) for join in (shuffles(lanes), Pairs(), Chain()))
    for width, head, pack in product((register // 2, 8), _HEADS, (None, Chain())):
        if lanes * width < 2 * count and width < count and lanes.bit_count() == 1:
            yield Lanes(lanes, shuffles(lanes), width, "single", pack, head=head)


def _tiles_and_parts(count: int, register: int) -> Iterator[Order]:
    for size, within in product(_powers(4, count), (Chain(), Halve(), Pairs(), TorchSum(register), NumpySum())):
        yield from (Tiles(size, within, across) for across in dict.fromkeys([Chain(), within]))
    for parts, within in product((2, 3, 4, 8), (Chain(), TorchSum(register))):
        if 2 * parts <= count:
            yield from (Parts(parts, within), Tiles(-(-count // parts), within))


def _rare(site: SumSite) -> Iterator[Order]:
    count, register = site.count, register_lanes(site.dtype)
    yield from (Reversed(TorchSum(register)), Ascending(), Compensated(at_end=True))
    if count <= MOST_STEPS * 32:
        yield Compensated()
    for lanes in (3, 5, 6, *_powers(2, min(count, 1025))):
        yield from _rare_lanes(lanes, count, register)
    yield from _tiles_and_parts(count, register)


def _of_logs(site: SumSite) -> Iterator[Order]:
    torch_sum = TorchSum(register_lanes(site.dtype))
    for size in (*_powers(max(8, site.count // 64), site.count), *(-(-site.count // parts) for parts in (2, 3, 4, 8))):
        yield from (OfLogs(Tiles(size, torch_sum, across)) for across in (torch_sum, Chain()))
        yield OfLogs(Tiles(size, torch_sum), by_logaddexp=True)


@lru_cache(maxsize=256)
def listed_orders(site: SumSite, rare: bool) -> tuple[Order, ...]:
    orders = list(_rare(site) if rare else _common(site))
    if rare and site.terms == "exponentials" and site.count > 8:
        orders[:0] = _of_logs(site)
    if site.terms == "products":
        lanes = [order for order in orders if isinstance(order, Lanes) and not order.pack]
        orders += [replace(o, fused="all") for o in lanes if site.count <= o.count * MOST_STEPS]
    return tuple(dict.fromkeys(orders))


def _online(order: Order, count: int) -> Iterator[Order]:
    """The online sums whose additions form this tree."""
    if isinstance(order, Online):
        order = order.order
    shapes = [order] if isinstance(order, Lanes | Tiles) else []
    if order == Chain():
        shapes = [Lanes(1)]
    elif order in (Halve(), Pairs()):
        shapes = [Tiles(size, order, order) for size in _powers(1, count) if count <= MOST_STEPS * size]
    elif isinstance(order, Parts):
        shapes = [Tiles(-(-count // order.count), order.within, order.across)]
    for shape in shapes:
        onlines = [Online(shape, merge, fused) for merge in ("running", "local") for fused in (False, True)]
        yield from onlines
        if shape.across != Chain():
            yield from (Online(shape, "local", True, fused_merge=which) for which in _FUSED_MERGES)
        if isinstance(shape, Tiles):
            yield Online(shape, "once")
            if isinstance(shape.within, Lanes) and shape.size >= 8 * shape.within.count:  # a block for each tile
                for within in (Online(shape.within, merge) for merge in ("running", "local")):
                    yield from (Online(replace(shape, within=within), merge) for merge in ("once", "local"))
            continue
        if shape.width > 1 and not shape.pack:
            yield from (replace(online, by_vector=True) for online in onlines)
        if shape.count > 1:
            yield from (Online(shape, merge, two_passes=True) for merge in ("running", "local"))


def _of_exponentials(order: Order, tree: Order, count: int) -> Iterator[Order]:
    """The ways to keep a maximum beside this tree, or to hand its sum to the log."""
    if isinstance(order, OfLogs):
        yield replace(order, padded=not order.padded)
    yield from _online(tree, count)
    if isinstance(tree, Tiles) and count <= 64 * tree.size:
        yield from (OfLogs(tree), OfLogs(tree, by_logaddexp=True))
    if isinstance(order, Accumulator) and order.dtype == "float64":
        yield replace(order, until="log")
        yield from (Online(Lanes(1), wide=until) for until in ("sum", "log"))


def variants(order: Order, site: SumSite) -> Iterator[Order]:
    """The same tree, carried out in another way: online, compensated, with fused products, or in a narrower type."""
    if isinstance(order, Accumulator | Online | OfLogs | Kept):
        yield order.order
    tree = order.order if isinstance(order, Accumulator) else order
    if site.terms == "exponentials":
        yield from _of_exponentials(order, tree, site.count)
    if isinstance(tree, Lanes) and site.count <= tree.count * MOST_STEPS:
        if 2 * tree.count < site.count and tree.width == 1:
            yield replace(tree, within=Compensated())
        if site.terms == "products":
            yield from (replace(tree, fused=fused) for fused in ("", "all", "leftover"))
    if site.terms == "products" and tree == Chain() and site.count <= MOST_STEPS:
        yield Lanes(1, fused="all")
    if not isinstance(tree, Online | OfLogs):
        yield from (Accumulator(dtype, tree) for dtype in NARROWER[site.dtype])
    if site.skips and not isinstance(order, Kept):
        yield Kept(order)


def neighbours(order: Order, site: SumSite) -> Iterator[Order]:
    """Other trees that the author of this one might have written, for another sum or another dtype."""
    order = order.order if isinstance(order, Online | OfLogs) else order
    yield order.order if isinstance(order, Reversed) else Reversed(order)
    if isinstance(order, Lanes) and order.width == 1 and site.count % order.count and order.count < site.count:
        # A row of whole blocks did not show what becomes of leftover terms.
        yield from (Leftover(order.count, order, how) for how in ("last", "apart"))
    if isinstance(order, Lanes) and order.count >= site.count:
        yield order.across
    elif isinstance(order, Lanes) and site.count > 8:
        for width in dict.fromkeys([register_lanes(site.dtype) // 2, 8]):  # a half type has 8 terms in a vector
            for head in _HEADS:
                if site.terms == "products" and site.count <= order.count * MOST_STEPS:
                    yield Lanes(order.count, order.across, width, "single", fused="all", head=head)
                yield Lanes(order.count, order.across, width, "single", head=head)
