"""An order without one of its details, such as "online". A proof drops each detail that the bits do not need."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.arithmetic.library_orders import CascadeOfFours
from harness.arithmetic.orders import Accumulator, Chain, Kept, Lanes, Leftover, Order, Reversed, Tiles
from harness.arithmetic.rescaling import OfLogs, Online

_PLAIN_FIELDS: dict[type, dict[str, Any]] = {
    Lanes: {"fused": "", "pack": None, "within": Chain(), "head": ""},
    Online: {"fused": False, "fused_merge": "", "two_passes": False, "by_vector": False},
    OfLogs: {"padded": False},
}
_WRAPPED_FIELD: dict[type, str] = {Tiles: "within", Lanes: "within", Leftover: "body"}
_WRAPPED_FIELD |= dict.fromkeys((Online, OfLogs, Kept, Reversed, Accumulator), "order")


def plainer(order: Any) -> Iterator[Order]:
    if isinstance(order, Online) and order.wide:
        yield Accumulator("float64", until=order.wide)
    elif isinstance(order, Online | OfLogs | Kept):
        yield order.order
    if isinstance(order, CascadeOfFours):
        yield from (Tiles(4), Tiles(4, across=Tiles(4)), Tiles(4, across=Tiles(4, across=Tiles(4))))
    if isinstance(order, Accumulator) and order.until == "log":
        yield Accumulator(order.dtype, order.order)
    for name, plain in _PLAIN_FIELDS.get(type(order), {}).items():
        if getattr(order, name) != plain:
            yield replace(order, **{name: plain})
    if isinstance(order, Online | OfLogs) and isinstance(order.order, Tiles) and order.order.across != Chain():
        yield replace(order, order=replace(order.order, across=Chain()))  # a running maximum walks the tiles in turn
    if wrapped := _WRAPPED_FIELD.get(type(order)):
        yield from (replace(order, **{wrapped: inner}) for inner in plainer(getattr(order, wrapped)))


def without_idle_loops(order: Any, count: int) -> Any:
    """The same tree of `count` terms, without a vector width or a number of lanes that it cannot show."""
    if isinstance(order, Accumulator | Kept | Reversed):
        return replace(order, order=without_idle_loops(order.order, count))
    if not isinstance(order, Lanes) or order.pack or order.within != Chain() or order.ends == "backwards":
        return order
    if order.count == 1:
        return Lanes(1, fused=order.fused) if order.fused else Chain()
    return order.across if order.width == 1 and order.count >= 2 * count and not order.fused else order
