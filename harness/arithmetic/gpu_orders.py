"""The orders of kernels that are written for a GPU, at every launch size."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product
from typing import Literal

from harness.arithmetic.choices import MOST_STEPS, Choice, SumSite
from harness.arithmetic.orders import WARPS, Accumulator, Chain, Halve, Lanes, Order, Pairs, Tiles
from harness.arithmetic.program import Program
from harness.arithmetic.rescaling import Online
from harness.arithmetic.rounding import numpy_type

_THREADS = [1 << bits for bits in range(11)]


def vector_width(dtype: str) -> int:
    """The terms in one load of 16 bytes."""
    return 16 // numpy_type(dtype).itemsize


def shuffles(threads: int) -> Order:
    return Halve() if threads <= 32 else WARPS


def launch_sizes(count: int, width: int) -> list[int]:
    """The numbers of threads that could share a sum. Those that give each about eight loads come first."""
    sizes = [threads for threads in _THREADS if threads * width < 2 * count or threads == 1]
    return sorted(sizes, key=lambda threads: abs((count // (threads * width)).bit_length() - 3.4))


def _teams(threads: int, width: int, online: bool = False) -> Iterator[Order]:
    """Threads that load vectors meet by shuffles. Those that each walk a column more often meet in shared memory."""
    if width > 1:
        lanes = [Lanes(threads, shuffles(threads), width, "single", Chain() if online else Halve())]
    else:
        lanes = [Lanes(threads, join) for join in dict.fromkeys([Halve(), shuffles(threads)])]
    yield from map(Online, lanes) if online else lanes


def teams(site: SumSite, width: int) -> Iterator[Order]:
    """Threads that each load `width` terms at a time."""
    for threads in launch_sizes(site.count, width):
        if site.terms == "exponentials" and site.count <= MOST_STEPS * threads * width:
            yield from _teams(threads, width, online=True)
        if width > 1 and site.terms != "plain" and site.count <= MOST_STEPS * threads:
            fused: Literal["", "all"] = "all" if site.terms == "products" else ""
            yield Lanes(threads, shuffles(threads), width, "single", fused=fused)
        yield from _teams(threads, 1 if site.terms == "exponentials" else width)
    if site.terms == "exponentials" and site.count > 1024 * width:  # llm.c's fused classifier
        yield from (Lanes(threads, WARPS, width, "backwards") for threads in _THREADS[:5:-1])


def _split_sums(site: SumSite, width: int) -> Iterator[Order]:
    """A team for each piece of a long sum, and a second launch for the pieces."""
    online = site.terms == "exponentials"
    for loads, threads in product((32, 16, 64, 8), reversed(_THREADS)):
        size = threads * width * loads
        if size < site.count <= 64 * size:
            wide = [Lanes(count, within=Accumulator("float64")) for count in launch_sizes(-(-site.count // size), 1)]
            for within, across in product(_teams(threads, width, online), (*wide[:2], Chain())):
                yield Online(Tiles(size, within, across), "once") if online else Tiles(size, within, across)


def teams_or_pieces(site: SumSite, width: int) -> Iterator[Order]:
    """For a sum that need not be done in one launch. No block takes a very long one alone."""
    whole, split = teams(site, width), _split_sums(site, width)
    return chain(split, whole) if site.count > 1 << 16 else chain(whole, split)


def _team_of(order: object) -> Lanes | None:
    lanes = order.order if isinstance(order, Online) else order
    if isinstance(lanes, Lanes) and lanes.count in _THREADS and lanes.across == shuffles(lanes.count):
        return lanes
    return None


def relaunched(program: Program, count: int, dtype: str) -> Iterator[dict[Choice, Order]]:
    """The program's sums of `count` terms as the same kernel would have them under another launch, all at once."""
    sums = {
        choice: (decision.value, lanes)
        for choice, decision in program.decisions.items()
        if decision.value != decision.default and (lanes := _team_of(decision.value))
        if isinstance(decision.options, SumSite) and decision.options.count == count
    }
    loads_vectors = any(lanes.width > 1 for _, lanes in sums.values())
    width = vector_width(dtype) if loads_vectors else 1

    def resized(order: Order, lanes: Lanes, threads: int) -> Order:
        lanes = replace(lanes, count=threads, across=shuffles(threads), width=width if lanes.width > 1 else 1)
        return replace(order, order=lanes) if isinstance(order, Online) else lanes

    for threads in launch_sizes(count, width)[:5] if sums else ():
        if count <= MOST_STEPS * threads:
            yield {choice: resized(order, lanes, threads) for choice, (order, lanes) in sums.items()}


def welford_teams(count: int, width: int) -> Iterator[Order]:
    """Threads that each keep a mean and a sum of squares, which merge where sums would be added."""
    for loaded in dict.fromkeys([1, width, 4]):
        for threads in sorted(launch_sizes(count, loaded)[:8], key=lambda threads: threads != 32):
            joins = [shuffles(threads), Halve(), Chain(), Pairs(), *([Tiles(32, Halve())] if threads > 64 else [])]
            yield from (Lanes(threads, join, loaded) for join in dict.fromkeys(joins))
