"""sum, mean and logsumexp in the `fast` numerics. A slice's bits depend on neither the batch nor its address."""

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.movement import Grouping, convert
from harness.kernels.numerics import Backward
from harness.kernels.plans import Pieces, free_team_each
from harness.ops import Slices
from harness.ops.dtypes import HALVES, accumulator, name_of

_FILE = "fast_reductions.cu"


def sum_slices(device: Device, x: DeviceArray, slices: Slices, dtype: str, divisor: int = 1) -> DeviceArray:
    """The sums over the middle axis, divided and rounded to `dtype`."""
    widening = name_of(x.dtype) in HALVES and dtype == "float32"
    x = x if widening else convert(device, x, dtype)
    (outer, length, inner), pieces = slices, Pieces.of(slices, name_of(x.dtype))
    module = Module(_FILE, dtype, inner > 1, source_dtype=name_of(x.dtype) if widening else None)
    y, of_pieces = device.empty(slices.samples, dtype), Slices(outer, pieces.per_slice, inner)
    partials = device.empty(of_pieces, accumulator(dtype)) if pieces.per_slice > 1 else None
    shared = {"y": y, "partials": partials, "divisor": float(divisor), "outer": outer, "inner": inner}
    device.launch(module, "sum_pieces", pieces.geometry, x=x, length=length, width=pieces.width, **shared)
    if partials is not None:
        teams = free_team_each(of_pieces, "float64", module.columns)
        device.launch(module, "sum_partials", teams, pieces=pieces.per_slice, **shared)
    return y


def sum_or_mean(
    device: Device, x: DeviceArray, axes: tuple[int, ...], dtype: str, mean: bool
) -> tuple[DeviceArray, Backward]:
    grouping = Grouping.of(x.shape, axes)
    divisor = grouping.slices.classes if mean else 1

    def backward(g: DeviceArray) -> DeviceArray:
        return grouping.map(device, Module(_FILE, dtype), "sum_gradient", "dx", g=g, divisor=float(divisor))

    return sum_slices(device, grouping.gather(device, x), grouping.slices, dtype, divisor), backward


def logsumexp(device: Device, x: DeviceArray, axes: tuple[int, ...]) -> tuple[DeviceArray, Backward]:
    dtype, grouping = name_of(x.dtype), Grouping.of(x.shape, axes)
    x, (outer, length, inner) = grouping.gather(device, x), grouping.slices
    module, pieces = Module(_FILE, dtype, inner > 1), Pieces.of(grouping.slices, dtype)
    y, normalisers = device.empty(outer * inner, dtype), device.empty((outer, inner, 2), accumulator(dtype))
    sources = {"x": x, "outer": outer, "length": length, "inner": inner, "width": pieces.width}
    if pieces.per_slice == 1:
        device.launch(module, "logsumexp_pieces", pieces.geometry, y=y, normalisers=normalisers, **sources)
    else:
        partials = device.empty((outer, pieces.per_slice, inner, 2), accumulator(dtype))
        device.launch(module, "logsumexp_pieces", pieces.geometry, y=None, normalisers=partials, **sources)
        teams = free_team_each(Slices(outer, pieces.per_slice, inner), "float64", module.columns)
        sizes = {"outer": outer, "pieces": pieces.per_slice, "inner": inner}
        device.launch(module, "logsumexp_partials", teams, partials=partials, y=y, normalisers=normalisers, **sizes)

    def backward(g: DeviceArray) -> DeviceArray:
        return grouping.map(device, Module(_FILE, dtype), "logsumexp_gradient", "dx", x=x, normalisers=normalisers, g=g)

    return y, backward
