"""sum, mean and logsumexp in PyTorch's steps, around the sum of one of its builds."""

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.movement import Grouping
from harness.kernels.numerics import Backward
from harness.kernels.plans import free_team_each, thread_each
from harness.kernels.strides import TorchView, broadcast_strides, result_strides
from harness.kernels.torch_build import TorchBuild
from harness.ops.dtypes import name_of


def _module(dtype: str, cuda: bool) -> Module:
    return Module("compatible_reductions.cu", dtype, torch_cuda=cuda)


def scale_totals(
    device: Device, totals: DeviceArray, dtype: str, *, cuda: bool, factor: float = 1.0, divisor: int = 1
) -> DeviceArray:
    y, numbers = device.empty(totals.size, dtype), {"factor": factor, "divisor": float(divisor), "count": totals.size}
    device.launch(_module(dtype, cuda), "scale_totals", thread_each(y.size), totals=totals, y=y, **numbers)
    return y


def sum_to_size(
    device: Device, build: TorchBuild, x: TorchView, axes: tuple[int, ...], drops_axes: bool
) -> DeviceArray:
    """Autograd's sum over the axes along which an operand was broadcast. With nothing to do it keeps -0."""
    if not any(drops_axes or x.values.shape[axis] != 1 for axis in axes):
        return x.values
    return build.reduce(device, x, axes, name_of(x.values.dtype), mean=False)


def sum_or_mean(
    device: Device, build: TorchBuild, x: TorchView, axes: tuple[int, ...], dtype: str, mean: bool
) -> tuple[DeviceArray, Backward]:
    grouping = Grouping.of(x.values.shape, axes)

    def backward(g: DeviceArray) -> DeviceArray:
        divisor = grouping.slices.classes if mean else 1
        return grouping.map(device, _module(dtype, build.cuda), "sum_gradient", "dx", g=g, divisor=divisor)

    return build.reduce(device, x, axes, dtype, mean), backward


def logsumexp(device: Device, build: TorchBuild, x: TorchView, axes: tuple[int, ...]) -> tuple[DeviceArray, Backward]:
    dtype, grouping = name_of(x.values.dtype), Grouping.of(x.values.shape, axes)
    module, slices, values = _module(dtype, build.cuda), grouping.slices, grouping.gather(device, x.values)
    shifts, y = device.empty(slices.samples, dtype), device.empty(slices.samples, dtype)
    sources = {"x": values, "shifts": shifts, "outer": slices.outer, "length": slices.classes}
    if slices.inner == 1:
        device.launch(module, "row_shifts", free_team_each(slices, dtype), **sources)
    else:
        device.launch(module, "column_shifts", thread_each(slices.samples), inner=slices.inner, **sources)

    def exponentials(shifts: DeviceArray, factors: DeviceArray | None) -> DeviceArray:
        return grouping.map(device, module, "shifted_exponentials", "terms", x=values, shifts=shifts, factors=factors)

    shape = grouping.shape
    terms = TorchView(exponentials(shifts, None), result_strides(shape, x.strides, broadcast_strides(shape, axes)))
    sums = build.reduce(device, terms, axes, dtype, mean=False)
    device.launch(module, "shifted_logarithms", thread_each(y.size), sums=sums, shifts=shifts, y=y, count=y.size)
    return y, lambda g: exponentials(y, g)
