"""The `torch-cpu` and `torch-cuda` numerics: PyTorch's steps, in the order of one of its builds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.errors import Unsupported
from harness.kernels import compatible_reductions, torch_cpu_norms
from harness.kernels.compatible_distributions import DistributionSteps
from harness.kernels.compatible_loss import LossSteps
from harness.kernels.compatible_sharded import sharded_loss
from harness.kernels.movement import convert, swap_middle_axes
from harness.kernels.norms import NormOperands
from harness.kernels.numerics import Arrays, Backward, Gradients, LossBackward, Operands, Shard
from harness.kernels.plans import team_each
from harness.kernels.strides import Strides, SumLoops, TorchView, result_strides
from harness.kernels.torch_build import Layout, TorchBuild
from harness.ops.distributions import KlDivCall
from harness.ops.dtypes import name_of
from harness.ops.losses import LossCall
from harness.ops.slices import SliceCall

Move = Callable[[DeviceArray], DeviceArray]


def _moves(device: Device, call: LossCall) -> tuple[Move, Move]:
    """To the layout in which PyTorch is given a loss's input, with classes on axis 1, and back."""
    if call.on_last_axis or call.axis == 1:
        return (lambda x: x), (lambda x: x)
    shape, (outer, classes, inner) = call.input.shape, call.slices
    if call.axis == 0:
        first, rows, columns, last = 1, classes, shape[1], inner // max(shape[1], 1)
    else:
        first, rows, columns, last = shape[0], outer // max(shape[0], 1), classes, inner
    return (
        lambda x: swap_middle_axes(device, x, first, rows, columns, last),
        lambda x: swap_middle_axes(device, x, first, columns, rows, last),
    )


def _log_strides(call: LossCall, strides: Strides | None) -> Strides | None:
    """Of the logarithm of probabilities in PyTorch's shape, which keeps their order in memory. None if packed."""
    if strides is None or call.input_kind != "probabilities" or not call.input.size:
        return None
    if call.axis == 1:
        return result_strides(call.torch_shape, strides)
    rows = SumLoops.of(call.input.shape, strides, (call.axis,)).kept
    if call.on_last_axis and len(rows) == 1:  # so flattening them to rows makes no copy
        return result_strides(call.torch_shape, (rows[0].stride, strides[-1]))
    return None


@dataclass(frozen=True)
class Compatible:
    build: TorchBuild

    @property
    def name(self) -> str:
        return repr(self.build) if self.build.cuda else "torch-cpu"

    def softmax(self, device: Device, call: SliceCall, x: DeviceArray, log: bool) -> tuple[DeviceArray, Backward]:
        layout, dtype = Layout.of_softmax(call), call.dtype
        y = self._forward(device, x, layout, dtype, log)

        def backward(g: DeviceArray) -> DeviceArray:
            # softmax sums g * y, which is a fresh tensor; log_softmax sums g where it lies.
            order = self.build.backward_order(layout, dtype, device.address(g) if log else 0)
            dx = device.empty(y.shape, dtype)
            device.launch(
                Module("compatible_softmax.cu", dtype, order.columns, self.build.cuda),
                "softmax_backward",
                team_each(layout.slices, order.lanes, order.columns),
                y=y,
                g=g,
                dx=dx,
                is_log=log,
                **layout.slices._asdict(),
                **order.arguments,
            )
            return dx

        return y, backward

    def loss(
        self, device: Device, call: LossCall, operands: Operands, strides: Strides | None = None
    ) -> tuple[DeviceArray, LossBackward]:
        there, back = _moves(device, call)
        steps = LossSteps(device, self.build, call, Layout.of_loss(call), _log_strides(call, strides))
        y = saved = there(operands.x)
        if call.input_kind == "logits":
            y = saved = self._forward(device, y, steps.layout, call.dtype, log=True)
        elif call.input_kind == "probabilities":
            y = steps.logarithm(y)
        label = there(operands.label) if call.soft else operands.label
        logs = Operands(y, label, operands.weight)
        loss, backward = steps.from_log_probabilities(logs, saved)

        def of_targets(g: TorchView, wanted: Collection[str]) -> Arrays:
            gradients = steps.target_gradients(logs, g, wanted)
            return {role: back(array) if role == "label" else array for role, array in gradients.items()}

        return loss, LossBackward(lambda g: back(backward(g)), of_targets)

    def loss_softmax(self, device: Device, call: LossCall, x: DeviceArray) -> DeviceArray:
        there, back = _moves(device, call)
        return back(self._forward(device, there(x), Layout.of_loss(call), call.dtype, log=False))

    def sharded_loss(
        self, device: Device, call: LossCall, operands: Operands, shard: Shard
    ) -> tuple[DeviceArray, DeviceArray, Backward]:
        return sharded_loss(device, self.build, call, operands, shard)

    def sum(
        self, device: Device, x: TorchView, axes: tuple[int, ...], dtype: str, mean: bool
    ) -> tuple[DeviceArray, Backward]:
        return compatible_reductions.sum_or_mean(device, self.build, x, axes, dtype, mean)

    def logsumexp(self, device: Device, x: TorchView, axes: tuple[int, ...]) -> tuple[DeviceArray, Backward]:
        return compatible_reductions.logsumexp(device, self.build, x, axes)

    def token_log_probs(
        self, device: Device, call: SliceCall, x: DeviceArray, index: DeviceArray
    ) -> tuple[DeviceArray, Backward]:
        return DistributionSteps(device, self.build, call, self.softmax).token_log_probs(x, index)

    def entropy(self, device: Device, call: SliceCall, x: TorchView) -> tuple[DeviceArray, Backward]:
        return DistributionSteps(device, self.build, call, self.softmax).entropy(x)

    def kl_div(
        self, device: Device, call: KlDivCall, x: DeviceArray, target: TorchView
    ) -> tuple[DeviceArray, Gradients]:
        steps = DistributionSteps(device, self.build, call, self.softmax)
        return steps.kl_div(x, target, call.log_target, call.reduction, call.divisor)

    def normalise(self, norm: NormOperands) -> tuple[Arrays, Gradients]:
        if self.build.cuda:
            raise Unsupported(
                f"torch-cuda has no {norm.call.op}: PyTorch ships no header of its CUDA norms, "
                "so their order could not be checked without a GPU."
            )
        if norm.call.centred:
            return torch_cpu_norms.layer_norm(norm)
        steps = torch_cpu_norms.RmsNorm(norm, self.build)
        return steps.forward(), steps.gradients

    def _forward(self, device: Device, x: DeviceArray, layout: Layout, dtype: str, log: bool) -> DeviceArray:
        if not self.build.reads_as_is(name_of(x.dtype), dtype):
            x = convert(device, x, dtype)
        source_dtype, y = name_of(x.dtype), device.empty(x.shape, dtype)
        order = self.build.forward_order(layout, source_dtype, dtype, log, device.address(x))
        widened = source_dtype if source_dtype != dtype else None
        device.launch(
            Module("compatible_softmax.cu", dtype, order.columns, self.build.cuda, widened),
            "softmax_forward",
            team_each(layout.slices, order.lanes, order.columns),
            x=x,
            y=y,
            is_log=log,
            **layout.slices._asdict(),
            **order.arguments,
        )
        return y
