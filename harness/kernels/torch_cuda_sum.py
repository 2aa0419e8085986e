"""torch.sum and torch.mean as PyTorch's CUDA build adds them. The rules are those of its Reduce.cuh."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.devices.base import Device, DeviceArray, Geometry
from harness.devices.modules import Module
from harness.errors import Unsupported
from harness.kernels.compatible_reductions import scale_totals
from harness.kernels.plans import WARP, ceil_div, floor_power_of_two
from harness.kernels.strides import Loop, SumLoops, TorchView, size_of
from harness.kernels.torch_build import Stretch
from harness.ops import Slices
from harness.ops.dtypes import HALVES, NUMPY, Array, accumulator, name_of

_SUM_THREADS = 512
_MANY_OUTPUTS = 4096
_SUM_OFFSETS = 2**31 - 1  # in bytes; PyTorch cuts a sum into pieces whose offsets stay below this


class Access(NamedTuple):
    """What the input's strides and address allow."""

    across_x: bool  # the reduced axis is the fastest in memory
    vectors: bool = False  # and it is a single one without gaps
    together: int = 1  # otherwise, the neighbouring outputs that a thread of PyTorch's takes
    phase: int = 0
    row_starts: Array | None = None  # for vectors, where rows do not lie end to end

    @classmethod
    def of_packed(cls, slices: Slices) -> "Access":
        return cls(True, vectors=True) if slices.inner == 1 else cls(False, together=math.gcd(slices.inner, 4))

    @classmethod
    def of(cls, loops: SumLoops, phase: int) -> "Access":
        reduced, kept = loops.reduced, loops.kept
        if kept and not (reduced and reduced[0].stride < kept[0].stride):
            others = [loop.stride for loop in (*reduced, *kept[1:])]
            return cls(False, together=math.gcd(4, phase, kept[0].size, *others) if kept[0].stride == 1 else 1)
        if len(reduced) != 1 or reduced[0].stride != 1:
            return cls(True)
        end_to_end = not kept or kept == [Loop(kept[0].size, reduced[0].size)]
        return cls(True, vectors=True, phase=phase, row_starts=None if end_to_end else _starts(kept))


def _starts(loops: list[Loop]) -> Array:
    starts = np.zeros(1, np.int64)
    for size, stride in loops:
        starts = np.add.outer(np.arange(size) * stride, starts).ravel()
    return starts


class SumPlan(NamedTuple):
    geometry: Geometry
    vectorised: bool
    across_x: bool
    across_y: bool

    @property
    def threads_per_output(self) -> int:
        (_, blocks), (width, height) = self.geometry
        return (width if self.across_x else 1) * (height if self.across_y else 1) * blocks

    def fold(self, outputs: int) -> int:
        """PyTorch's threads that one of ours stands for. With rows to spare, fewer threads mean fewer shuffles."""
        return 4 if self.vectorised and self.geometry.block[0] >= 16 and outputs >= _MANY_OUTPUTS else 1


class SumPiece(NamedTuple):
    """A run of whole rows, or a run of one row's classes, that one launch sums."""

    first_row: int
    first_class: int
    slices: Slices


def sum_pieces(slices: Slices, dtype: str, first_row: int = 0, first_class: int = 0) -> Iterator[SumPiece]:
    """Halves the rows, then a lone row's classes. A single class has no order, so it is left whole."""
    outer, length, inner = slices
    if (outer * length * inner - 1) * NUMPY[dtype].itemsize < _SUM_OFFSETS or length == 1:
        yield SumPiece(first_row, first_class, slices)
    elif outer > 1:
        yield from sum_pieces(Slices(outer // 2, length, inner), dtype, first_row)
        yield from sum_pieces(Slices(outer - outer // 2, length, inner), dtype, first_row + outer // 2)
    else:
        yield from sum_pieces(Slices(1, length // 2, inner), dtype, first_row, first_class)
        yield from sum_pieces(Slices(1, length - length // 2, inner), dtype, first_row, first_class + length // 2)


def _sum_vector(dtype: str) -> int:
    return 8 if dtype in HALVES else 4


def _is_packed(loops: SumLoops, slices: Slices) -> bool:
    outer, length, inner = slices
    kept = [loop for loop in (Loop(inner, 1), Loop(outer, length * inner)) if loop.size > 1]
    return length == 1 or (loops.reduced, loops.kept) == ([Loop(length, inner)], kept)


def _mean_factor(slices: Slices, dtype: str) -> float:
    """Outputs over elements, each converted to the accumulator's type first."""
    number = NUMPY[accumulator(dtype)].type
    elements = slices.samples * slices.classes
    return float(number(slices.samples) / number(elements)) if elements else math.nan


@dataclass(frozen=True)
class TorchCudaSums:
    """The defaults are an H100's. Only long sums depend on the GPU's size."""

    multiprocessors: int = 132
    threads_per_multiprocessor: int = 2048

    def sum_plan(self, slices: Slices, dtype: str, access: Access | None = None) -> SumPlan:
        """PyTorch gives a thread up to four outputs and we give it one; each output's order is the same."""
        outputs, length, access = slices.samples, slices.classes, access or Access.of_packed(slices)
        across_x, vectorised, together = access.across_x, access.vectors and length >= 128, access.together
        along_x = (length // _sum_vector(dtype) if vectorised else length) if across_x else outputs // together
        most = _SUM_THREADS // together
        wanted = min(floor_power_of_two(along_x), most)
        height = min(floor_power_of_two(outputs if across_x else length), most // min(wanted, WARP))
        width = min(wanted, most // height)
        sharing_x = width if across_x else 1
        across_y = ceil_div(length, sharing_x) >= min(16 * height, 256)
        sharing_y = height if across_y else 1
        outputs_per_block = width // sharing_x * (height // sharing_y)

        per_thread = ceil_div(length, sharing_x * sharing_y)
        torch_grid = ceil_div(outputs // together, outputs_per_block)
        filling_grid = self.multiprocessors * (self.threads_per_multiprocessor // (width * height))
        blocks = 1
        if across_y and per_thread >= 256 and 0 < torch_grid <= filling_grid:
            blocks = min(ceil_div(filling_grid, torch_grid), ceil_div(per_thread, 16))
            blocks = max(blocks, ceil_div(per_thread, 256))
        grid = (ceil_div(outputs, outputs_per_block), blocks)
        return SumPlan(Geometry(grid, (width, height)), vectorised, across_x, across_y)

    def sum(self, device: Device, x: DeviceArray, slices: Slices, stretch: Stretch | None = None) -> DeviceArray:
        return self._sums(device, x, slices, Access.of_packed(slices), stretch, unrounded=False)

    def reduce(self, device: Device, x: TorchView, axes: tuple[int, ...], dtype: str, mean: bool) -> DeviceArray:
        if not (name_of(x.values.dtype) in HALVES and dtype == "float32"):  # that pair is read as it is
            x = x.converted(device, dtype)
        read, loops = name_of(x.values.dtype), SumLoops.of(x.values.shape, x.strides, axes)
        access = Access.of(loops, x.phase)
        inner = 1 if access.across_x else loops.kept[0].size
        slices = Slices(size_of(loops.kept if access.across_x else loops.kept[1:]), size_of(loops.reduced), inner)
        span = sum((size - 1) * stride for size, stride in (*loops.reduced, *loops.kept))
        if max(span, x.values.size - 1) * x.values.itemsize >= _SUM_OFFSETS and not _is_packed(loops, slices):
            raise Unsupported("torch-cuda follows a sum of more than 2 GiB only along adjacent axes of a packed input.")
        values = loops.arranged(device, x.values, inner_loop=None if inner == 1 else len(loops.reduced))
        if not mean and read == dtype:
            return self._sums(device, values, slices, access, None, unrounded=False)
        totals = self._sums(device, values, slices, access, None, unrounded=True)
        if not mean:
            return totals
        return scale_totals(device, totals, dtype, cuda=True, factor=_mean_factor(slices, dtype))

    def _sums(
        self, device: Device, x: DeviceArray, slices: Slices, access: Access, stretch: Stretch | None, unrounded: bool
    ) -> DeviceArray:
        dtype, (_, length, inner) = name_of(x.dtype), slices
        module, pieces = Module("torch_cuda_reduce.cu", dtype, torch_cuda=True), list(sum_pieces(slices, dtype))
        cuts_rows = any(piece.first_class for piece in pieces)
        if cuts_rows and stretch:
            raise Unsupported("torch-cuda cannot share a row of more than 2 GiB between ranks. Use fast numerics.")
        elements, held = x.reshape(-1), stretch.width if stretch else length
        sums = device.empty(slices.samples, dtype)
        running = device.zeros(slices.samples, accumulator(dtype)) if cuts_rows or unrounded else None
        row_starts = None if access.row_starts is None else device.from_host(access.row_starts)

        for first_row, first_class, piece in pieces:
            plan, part = self.sum_plan(piece, dtype, access), stretch or Stretch(0, piece.classes, None)
            (grid, blocks), block = plan.geometry
            fold = plan.fold(piece.samples)
            shared = {
                "sums": sums[first_row * inner :],
                "running": None if running is None else running[first_row * inner :],
                "partials": device.empty((piece.samples, blocks), accumulator(dtype)) if blocks > 1 else None,
                "across_x": plan.across_x,
            }
            device.launch(
                module,
                "sum_axis",
                Geometry((grid, blocks), (block[0] // fold, block[1])),
                x=elements[(first_row * held + first_class) * inner :],
                progress=None if part.progress is None else part.progress[first_row:],
                row_starts=row_starts,
                vectorised=plan.vectorised,
                across_y=plan.across_y,
                fold=fold,
                phase=(access.phase + first_row * length + first_class) % _sum_vector(dtype),
                outer=piece.outer,
                length=piece.classes,
                inner=inner,
                begin=part.begin,
                width=part.width,
                **shared,
            )
            if blocks > 1 and part.begin + part.width == piece.classes:
                geometry = Geometry((grid, 1), block)
                device.launch(module, "sum_partials", geometry, outputs=piece.samples, count=blocks, **shared)
        return running if unrounded else sums

    def sum_progress_size(self, slices: Slices, dtype: str) -> int:
        threads = max(self.sum_plan(piece.slices, dtype).threads_per_output for piece in sum_pieces(slices, dtype))
        return threads * _sum_vector(dtype)
