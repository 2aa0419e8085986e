"""Launch shapes, and the enums that kernels take. Computed once, above both devices."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from harness.devices.base import MAX_THREADS, Geometry
from harness.ops import Slices
from harness.ops.dtypes import NUMPY

WARP = 32
BLOCK_THREADS = 256
# The most that one lane chains in a piece: packs of a row, or elements of a column. Longer chains lose accuracy.
_LONGEST_CHAIN = 32

REDUCTIONS = {"none": 0, "sum": 1, "mean": 2}
INPUT_KINDS = {"logits": 0, "probabilities": 1, "log_probabilities": 2}


class Walk(IntEnum):
    """Which classes a lane takes: see ordered_sum.cuh."""

    STRIDED = 0
    VECTORS = 1
    SHIFTED = 2


class LaneMerge(IntEnum):
    """How lanes combine: see ordered_sum.cuh."""

    HALVE = 0
    CHAIN = 1


class LanePlan(NamedTuple):
    """One of PyTorch's orders for the sum along a slice."""

    lanes: int
    columns: bool = False
    walk: Walk = Walk.STRIDED
    tree: LaneMerge = LaneMerge.HALVE
    phase: int = 0

    @property
    def arguments(self) -> dict[str, int]:
        return {"walk": int(self.walk), "tree": int(self.tree), "phase": self.phase}


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def floor_power_of_two(n: int) -> int:
    return 1 << (max(n, 1).bit_length() - 1)


def ceil_power_of_two(n: int) -> int:
    return 1 << (max(n, 1) - 1).bit_length()


def pack_size(dtype: str) -> int:
    """Elements in 16 bytes."""
    return 16 // NUMPY[dtype].itemsize


def one_block(threads: int) -> Geometry:
    return Geometry((1, 1), (threads, 1))


@lru_cache(maxsize=1024)
def thread_each(count: int) -> Geometry:
    threads = min(BLOCK_THREADS, ceil_div(max(count, 1), WARP) * WARP)
    return Geometry((ceil_div(count, threads), 1), (threads, 1))


def team_each(slices: Slices, lanes: int, columns: bool = False) -> Geometry:
    """A team of `lanes` threads for each slice, laid out as team.cuh expects."""
    count = slices.samples
    if columns:
        teams = min(ceil_power_of_two(count), max(WARP, BLOCK_THREADS // lanes), MAX_THREADS // lanes)
        return Geometry((ceil_div(count, teams), 1), (teams, lanes))
    if lanes > WARP:
        return Geometry((count, 1), (lanes, 1))
    teams = max(WARP // lanes, min(ceil_power_of_two(count), BLOCK_THREADS // lanes))
    return Geometry((ceil_div(count, teams), 1), (lanes, teams))


def free_lanes(classes: int, inner: int, dtype: str, columns: bool) -> int:
    """Up to a warp for a short row, a block for a long one. The batch plays no part, so it cannot change a bit."""
    if columns:
        # Threads go to columns first. Classes are split only while a sample has too few to fill a GPU.
        wanted = ceil_power_of_two(ceil_div(1 << 17, max(inner, 1)))
        return min(wanted, MAX_THREADS // min(WARP, ceil_power_of_two(inner)), floor_power_of_two(classes // 16))
    packs = ceil_div(classes, pack_size(dtype))
    if packs <= 16 * WARP:
        return min(WARP, ceil_power_of_two(ceil_div(packs, 4)))
    # About eight loads a thread hide memory's latency and still outweigh the block's reduction. Half a
    # full block lets two share a multiprocessor, so that one reads while the other reduces.
    return min(MAX_THREADS // 2, ceil_power_of_two(packs // 8))


@lru_cache(maxsize=1024)
def free_team_each(slices: Slices, dtype: str, columns: bool = False) -> Geometry:
    """Teams for kernels that need not follow one of PyTorch's orders."""
    return team_each(slices, free_lanes(slices.classes, slices.inner, dtype, columns), columns)


class Pieces(NamedTuple):
    """Slices cut into `per_slice` pieces of `width` classes, with a team for each: see pieces.cuh."""

    width: int
    per_slice: int
    geometry: Geometry

    @classmethod
    @lru_cache(maxsize=1024)
    def of(cls, slices: Slices, dtype: str) -> "Pieces":
        outer, length, inner = slices
        columns = inner > 1
        lanes, step = free_lanes(length, inner, dtype, columns), 1 if columns else pack_size(dtype)
        if not columns:
            # A piece is read once and need not stay in cache, so fewer lanes will do: eight read a cache line.
            lanes = min(lanes, max(8, ceil_power_of_two(ceil_div(length, step * _LONGEST_CHAIN))))
        width = min(length, lanes * step * _LONGEST_CHAIN)
        count = ceil_div(length, width) if length else 1
        return cls(width, count, team_each(Slices(outer * count, width, inner), lanes, columns))

    @classmethod
    def of_last_axis(cls, slices: Slices, dtype: str) -> "Pieces":
        """For transform_slices."""
        outer, length, inner = slices
        return cls.of(slices if inner == 1 else Slices(outer * length, inner, 1), dtype)
