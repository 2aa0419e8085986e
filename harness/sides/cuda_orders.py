"""The launch plans of PyTorch's CUDA build as orders of summation, so that the diagnosis need not search for them."""

from typing import NamedTuple

from harness.arithmetic.orders import WARPS, Chain, Halve, Lanes, Order, Tiles
from harness.kernels.compatible import Compatible
from harness.kernels.plans import WARP, LaneMerge, LanePlan, Walk, pack_size
from harness.kernels.torch_build import Layout
from harness.kernels.torch_cuda import TorchCuda, nll_threads
from harness.ops import Slices
from harness.ops.dtypes import HALVES
from harness.ops.losses import LossCall
from harness.ops.slices import SliceCall
from harness.sides.base import Side
from harness.sides.own_kernels import OwnKernels

_SINGLE_ACCUMULATORS = 4  # of a thread of torch.sum that loads no vectors


def _of_lanes(plan: LanePlan, dtype: str) -> Order:
    if plan.lanes == 1:
        return Chain()
    across: Order = Halve() if plan.columns or plan.lanes <= WARP else WARPS
    if plan.tree == LaneMerge.CHAIN:
        across = Tiles(WARP) if plan.lanes > WARP else Chain()
    if plan.walk == Walk.SHIFTED:
        return Lanes(plan.lanes, across, pack_size(dtype), "rounds", head="round")
    return Lanes(plan.lanes, across, pack_size(dtype) if plan.walk == Walk.VECTORS else 1)


def _layout(call: SliceCall) -> Layout:
    return Layout.of_loss(call) if isinstance(call, LossCall) else Layout.of_softmax(call)


class CudaOrders(NamedTuple):
    """For packed tensors at fresh addresses."""

    build: TorchCuda

    def softmax(self, call: SliceCall) -> Order:
        source = call.input.dtype if self.build.reads_as_is(call.input.dtype, call.dtype) else call.dtype
        return _of_lanes(self.build.forward_order(_layout(call), source, call.dtype, log=False), source)

    def softmax_backward(self, call: SliceCall) -> Order:
        return _of_lanes(self.build.backward_order(_layout(call), call.dtype), call.dtype)

    def nll_total(self, call: LossCall) -> Order:
        layout = _layout(call)
        if layout.last_axis:
            return Lanes(nll_threads(layout.slices.outer))
        return Tiles(layout.slices.inner, Lanes(1024, WARPS))  # the blocks' atomics have no fixed order

    def sum(self, slices: Slices, dtype: str) -> Order:
        plan = self.build.sum_plan(slices, dtype)
        (_, blocks), (width, height) = plan.geometry
        along_x, along_y = width if plan.across_x else 1, height if plan.across_y else 1
        across: Order = Tiles(along_x, Halve(), Halve()) if along_x > 1 < along_y else Halve()
        if blocks > 1:
            across = Tiles(along_x * along_y, across, Lanes(along_x * height))
        if plan.vectorised:
            vector = 8 if dtype in HALVES else 4
            return Lanes(
                plan.threads_per_output, across, vector, "single", None, Lanes(vector, Chain()), head="own_lanes"
            )
        own = Lanes(_SINGLE_ACCUMULATORS, Chain())
        return Lanes(plan.threads_per_output, across, within=own) if plan.threads_per_output > 1 else own


def cuda_orders_of(side: Side, is_pytorch_on_a_gpu: bool) -> CudaOrders | None:
    """None for a side that is not meant to follow PyTorch's CUDA build."""
    if isinstance(side, OwnKernels):
        build = side.numerics.build if isinstance(side.numerics, Compatible) else None
        return CudaOrders(build) if isinstance(build, TorchCuda) else None
    return CudaOrders(TorchCuda()) if is_pytorch_on_a_gpu else None
