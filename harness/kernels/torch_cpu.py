"""Launch plans that follow PyTorch's CPU build: AVX2, one thread."""

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.numerics import Operands
from harness.kernels.plans import REDUCTIONS, LaneMerge, LanePlan, one_block
from harness.kernels.torch_build import Layout
from harness.kernels.torch_cpu_sum import TorchCpuSums, register_lanes
from harness.ops.dtypes import HALVES
from harness.ops.losses import LossCall


class TorchCpu(TorchCpuSums):
    cuda = False

    def forward_order(self, layout: Layout, source_dtype: str, dtype: str, log: bool, address: int = 0) -> LanePlan:
        if layout.last_axis and dtype in HALVES and not log:
            return LanePlan(8)
        return self.backward_order(layout, dtype)

    def backward_order(self, layout: Layout, dtype: str, address: int = 0) -> LanePlan:
        classes, lanes = layout.slices.classes, register_lanes(dtype)
        if not layout.last_axis:
            return LanePlan(1, columns=True)
        if dtype in HALVES:  # one register of halves fills two of floats
            return LanePlan(2 * lanes) if classes >= 2 * lanes else LanePlan(lanes, tree=LaneMerge.CHAIN)
        if classes < lanes:
            return LanePlan(1)
        return LanePlan(lanes, tree=LaneMerge.CHAIN if dtype == "float64" else LaneMerge.HALVE)

    def softmax_sums_apart(self, dtype: str) -> bool:
        return dtype in HALVES

    def reads_as_is(self, source_dtype: str, dtype: str) -> bool:
        return False

    def nll_total(
        self, device: Device, call: LossCall, operands: Operands, layout: Layout
    ) -> tuple[DeviceArray, DeviceArray]:
        loss, total_weight = device.empty(1, call.dtype), device.empty(1, call.dtype)
        device.launch(
            Module("torch_cpu_reduce.cu", call.dtype),
            "nll_total",
            one_block(1),
            y=operands.x,
            label=operands.label,
            weight=operands.weight,
            loss=loss,
            total_weight=total_weight,
            reduction=REDUCTIONS[call.reduction],
            ignore_index=call.ignore_index,
            **layout.slices._asdict(),
        )
        return loss, total_weight
