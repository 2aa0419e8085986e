"""Launch plans that follow PyTorch's CUDA build. There the launch shape is the order of a sum.

The limits are those of PyTorch's SoftMax.cu, PersistentSoftmax.cuh, Loss.cu and NLLLoss2d.cu.

What tests/torch_headers checks on each path, bit for bit against PyTorch's own code, and what rests only on a
restatement of source that PyTorch does not ship:

- Softmax rows that one warp takes. Checked: both kernels and their launch shapes (PersistentSoftmax.cuh).
  Restated: the width at which the path ends.
- Longer rows, forward, and backward in shared memory. Checked: the tree across threads (block_reduce.cuh).
  Restated: the choice of kernel and block size, each thread's classes, and the formula.
- The general backward kernel of long rows, and softmax along an inner axis. All restated.
- sum and mean, over any axes and strides. Checked: the kernel, setReduceConfig and gpu_reduce_kernel (Reduce.cuh), on
  torch's TensorIterator. Restated: two template arguments, the accumulators and the vector width.
- logsumexp, token_log_probs, entropy and kl_div. Checked: their sums and softmax, as above. Restated: the other steps.
- nll_loss. Checked: the backward pass, against torch's CPU kernel, which has the same formula; in N dimensions also
  the block size (KernelUtils.h) and the tree. Restated: the rest of the forward pass, with its atomics.
- cross_entropy with weights, smoothing or probabilities. Checked: the sequence of operators, by running torch's own
  function and autograd on the kernels above. Restated: how CUDA rounds when it adds or divides by a number.
- use_softmax=False. Its logarithm and that gradient are checked against exact values alone.

tests/kernels/test_accuracy.py also holds every path to a bound around the exact value, which cannot see an order.
The kernels fuse g - exp(y) * sum and p - y * sum backward, and total - x * weight in float32 and float64. The host's
compiler fuses the same ones in PyTorch's code, and nvcc is assumed to.
"""

import math
from dataclasses import dataclass

from harness.devices.base import MAX_THREADS, Device, DeviceArray, Geometry
from harness.devices.modules import Module
from harness.kernels.numerics import Operands
from harness.kernels.plans import (
    REDUCTIONS,
    WARP,
    LaneMerge,
    LanePlan,
    Walk,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
    one_block,
    pack_size,
)
from harness.kernels.torch_build import Layout
from harness.kernels.torch_cuda_sum import TorchCudaSums
from harness.ops import Slices
from harness.ops.dtypes import NUMPY, accumulator
from harness.ops.losses import LossCall

_SHARED_BYTES = 49152
_REGISTER_CLASSES = 9216


def _spatial_order(slices: Slices) -> LanePlan:
    if slices.inner > 64 or slices.classes < 64:
        return LanePlan(1, columns=True)
    return LanePlan(min(floor_power_of_two(1024 // slices.inner), floor_power_of_two(slices.classes)), columns=True)


def _warp_order(classes: int) -> LanePlan:
    return LanePlan(min(WARP, ceil_power_of_two(classes)))


def _long_row_order(classes: int, dtype: str, threads: int, address: int, general_tree: LaneMerge) -> LanePlan:
    """The shared-memory path where the row fits there in aligned vectors; otherwise the general path."""
    size = NUMPY[dtype].itemsize
    fits = classes < (_SHARED_BYTES - threads // WARP * NUMPY[accumulator(dtype)].itemsize) // size
    if fits and classes % pack_size(dtype) == 0 and address % 16 == 0:
        return LanePlan(threads, walk=Walk.VECTORS)
    return LanePlan(threads, walk=Walk.SHIFTED, tree=general_tree, phase=address % 16 // size)


def nll_threads(rows: int) -> int:
    """Of nll_loss's one block for a 2-D input."""
    return min(max(1 << round(math.log2(max(rows // 16, 1))), WARP), MAX_THREADS)


def blocks_per_sample(positions: int) -> int:
    """Of nll_loss's N-D kernel. Each block ends with an atomic add."""
    return max(1, ceil_div(positions, MAX_THREADS) // 128)


@dataclass(frozen=True)
class TorchCuda(TorchCudaSums):
    """The defaults are an H100's and torch 2.13's."""

    release: tuple[int, int] = (2, 13)
    cuda = True

    def forward_order(self, layout: Layout, source_dtype: str, dtype: str, log: bool, address: int = 0) -> LanePlan:
        classes, widening = layout.slices.classes, source_dtype != dtype
        if layout.slices.inner > 1:
            return _spatial_order(layout.slices)
        if classes <= (1024 if dtype == "float64" or (widening and self.release < (2, 14)) else 2048):
            return _warp_order(classes)
        if classes <= _REGISTER_CLASSES and not widening:
            return LanePlan(MAX_THREADS)
        return _long_row_order(classes, source_dtype, MAX_THREADS, address, LaneMerge.HALVE)

    def backward_order(self, layout: Layout, dtype: str, address: int = 0) -> LanePlan:
        classes = layout.slices.classes
        if layout.slices.inner > 1:
            return _spatial_order(layout.slices)
        if classes <= (512 if dtype == "float64" else 1024):
            return _warp_order(classes)
        threads = max(WARP, ceil_power_of_two(min(classes // pack_size(dtype), MAX_THREADS) // 2))
        return _long_row_order(classes, dtype, threads, address, LaneMerge.CHAIN)

    def softmax_sums_apart(self, dtype: str) -> bool:
        return False

    def reads_as_is(self, source_dtype: str, dtype: str) -> bool:
        return (source_dtype, dtype) == ("float16", "float32")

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
