"""Launch plans that follow PyTorch's CUDA build. There the launch shape is the order of a sum.

The limits are those of PyTorch's SoftMax.cu, PersistentSoftmax.cuh, Loss.cu, NLLLoss2d.cu and Reduce.cuh.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harness.errors import Unsupported
from harness.kernels.devices import Device, DeviceArray
from harness.kernels.numerics import Operands
from harness.kernels.plans import (
    MAX_THREADS,
    REDUCTIONS,
    WARP,
    Geometry,
    Order,
    Tree,
    Walk,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
    one_block,
    pack_size,
)
from harness.kernels.source import Module
from harness.kernels.torch_build import Layout, Stretch
from harness.ops import Slices
from harness.ops.dtypes import HALVES, NUMPY, accumulator, name_of
from harness.ops.losses import LossCall

_SHARED_BYTES = 49152
_REGISTER_CLASSES = 9216
_SUM_THREADS = 512
_SUM_OFFSETS = 2**31 - 1  # in bytes; PyTorch cuts a sum into pieces whose offsets stay below this


class SumPlan(NamedTuple):
    geometry: Geometry
    vectorised: bool
    across_x: bool
    across_y: bool

    @property
    def threads_per_output(self) -> int:
        (_, blocks), (width, height) = self.geometry
        return (width if self.across_x else 1) * (height if self.across_y else 1) * blocks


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


def _spatial_order(slices: Slices) -> Order:
    if slices.inner > 64 or slices.classes < 64:
        return Order(1, columns=True)
    return Order(min(floor_power_of_two(1024 // slices.inner), floor_power_of_two(slices.classes)), columns=True)


def _warp_order(classes: int) -> Order:
    return Order(min(WARP, ceil_power_of_two(classes)))


def _long_row_order(classes: int, dtype: str, threads: int, address: int, general_tree: Tree) -> Order:
    """The shared-memory path where the row fits there in aligned vectors; otherwise the general path."""
    size = NUMPY[dtype].itemsize
    fits = classes < (_SHARED_BYTES - threads // WARP * NUMPY[accumulator(dtype)].itemsize) // size
    if fits and classes % pack_size(dtype) == 0 and address % 16 == 0:
        return Order(threads, walk=Walk.VECTORS)
    return Order(threads, walk=Walk.SHIFTED, tree=general_tree, phase=address % 16 // size)


def nll_threads(rows: int) -> int:
    """Of nll_loss's one block for a 2-D input."""
    return min(max(1 << round(math.log2(max(rows // 16, 1))), WARP), MAX_THREADS)


def blocks_per_sample(positions: int) -> int:
    """Of nll_loss's N-D kernel. Each block ends with an atomic add."""
    return max(1, ceil_div(positions, MAX_THREADS) // 128)


@dataclass(frozen=True)
class TorchCuda:
    """The defaults are an H100's and torch 2.13's. Only long sums depend on the GPU's size."""

    multiprocessors: int = 132
    threads_per_multiprocessor: int = 2048
    release: tuple[int, int] = (2, 13)
    cuda = True

    def forward_order(self, layout: Layout, source_dtype: str, dtype: str, log: bool, address: int = 0) -> Order:
        classes, widening = layout.slices.classes, source_dtype != dtype
        if layout.slices.inner > 1:
            return _spatial_order(layout.slices)
        if classes <= (1024 if dtype == "float64" or (widening and self.release < (2, 14)) else 2048):
            return _warp_order(classes)
        if classes <= _REGISTER_CLASSES and not widening:
            return Order(MAX_THREADS)
        return _long_row_order(classes, source_dtype, MAX_THREADS, address, Tree.HALVE)

    def backward_order(self, layout: Layout, dtype: str, address: int = 0) -> Order:
        classes = layout.slices.classes
        if layout.slices.inner > 1:
            return _spatial_order(layout.slices)
        if classes <= (512 if dtype == "float64" else 1024):
            return _warp_order(classes)
        threads = max(WARP, ceil_power_of_two(min(classes // pack_size(dtype), MAX_THREADS) // 2))
        return _long_row_order(classes, dtype, threads, address, Tree.CHAIN)

    def softmax_sums_apart(self, dtype: str) -> bool:
        return False

    def reads_as_is(self, source_dtype: str, dtype: str) -> bool:
        return (source_dtype, dtype) == ("float16", "float32")

    def sum_plan(self, slices: Slices, dtype: str) -> SumPlan:
        """PyTorch gives a thread up to four outputs and we give it one; each output's order is the same."""
        outputs, length, inner = slices.samples, slices.classes, slices.inner
        across_x = inner == 1
        vectorised, together = across_x and length >= 128, math.gcd(inner, 4)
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
        dtype, (_, length, inner) = name_of(x.dtype), slices
        module, pieces = Module("torch_cuda_reduce.cu", dtype, torch_cuda=True), list(sum_pieces(slices, dtype))
        cuts_rows = any(piece.first_class for piece in pieces)
        if cuts_rows and stretch:
            raise Unsupported("torch-cuda cannot share a row of more than 2 GiB between ranks. Use fast numerics.")
        elements, held = x.reshape(-1), stretch.width if stretch else length
        sums = device.empty(slices.samples, dtype)
        running = device.zeros(slices.samples, accumulator(dtype)) if cuts_rows else None

        for first_row, first_class, piece in pieces:
            plan, part = self.sum_plan(piece, dtype), stretch or Stretch(0, piece.classes, None)
            (grid, blocks), block = plan.geometry
            shared = {
                "sums": sums[first_row * inner :],
                "running": None if running is None else running[first_row * inner :],
                "partials": device.empty((piece.samples, blocks), accumulator(dtype)) if blocks > 1 else None,
                "across_x": plan.across_x,
            }
            device.launch(
                module,
                "sum_axis",
                plan.geometry,
                x=elements[(first_row * held + first_class) * inner :],
                progress=None if part.progress is None else part.progress[first_row:],
                vectorised=plan.vectorised,
                across_y=plan.across_y,
                phase=(first_row * length + first_class) % _sum_vector(dtype),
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
        return sums

    def sum_progress_size(self, slices: Slices, dtype: str) -> int:
        threads = max(self.sum_plan(piece.slices, dtype).threads_per_output for piece in sum_pieces(slices, dtype))
        return threads * _sum_vector(dtype)

    def nll_total(
        self, device: Device, call: LossCall, operands: Operands, layout: Layout
    ) -> tuple[DeviceArray, DeviceArray]:
        module, (outer, classes, inner) = (Module("torch_cuda_reduce.cu", call.dtype, torch_cuda=True), layout.slices)
        allocate = device.empty if layout.last_axis else device.zeros
        loss, total_weight = allocate(1, call.dtype), allocate(1, call.dtype)
        results = {"loss": loss, "total_weight": total_weight}
        sources = {"y": operands.x, "label": operands.label, "weight": operands.weight}
        shared = {**sources, **results, "ignore_index": call.ignore_index, "classes": classes}
        if layout.last_axis:
            geometry, reduction = one_block(nll_threads(outer)), REDUCTIONS[call.reduction]
            device.launch(module, "nll_total_of_rows", geometry, reduction=reduction, outer=outer, **shared)
        else:
            blocks = blocks_per_sample(inner)
            geometry = Geometry((outer * blocks, 1), (MAX_THREADS, 1))
            device.launch(module, "nll_total_of_planes", geometry, blocks_per_sample=blocks, inner=inner, **shared)
            if call.reduction == "mean":
                device.launch(module, "nll_mean_of_planes", one_block(1), **results)
        return loss, total_weight
