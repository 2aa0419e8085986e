"""torch.sum and torch.mean as PyTorch's CPU build adds them: AVX2, one thread."""

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.compatible_reductions import scale_totals
from harness.kernels.movement import convert
from harness.kernels.plans import team_each, thread_each
from harness.kernels.strides import Loop, SumLoops, TorchView, size_of
from harness.kernels.torch_build import Stretch
from harness.ops import Slices
from harness.ops.dtypes import HALVES, NUMPY, accumulator, name_of

_CASCADES = 4
_PROGRESS_SIZE = 6  # registers in torch_cpu_reduce.cu's RowProgress
_NO_LOOP = Loop(1, 0)


def register_lanes(dtype: str) -> int:
    """Accumulators in one register."""
    return 4 if dtype == "float64" else 8


def register_elements(dtype: str) -> int:
    """Stored elements in one register."""
    return 32 // NUMPY[dtype].itemsize


def _grouped_columns(along: Loop, across: Loop, dtype: str) -> int:
    """How many of the columns PyTorch sums side by side, in four registers or four scalars."""
    if across.stride == 1 and across.size >= register_elements(dtype):
        return across.size - across.size % (4 * register_lanes(dtype))
    return 0 if along.stride < across.stride else across.size - across.size % 4


def _sum_columns(device: Device, x: DeviceArray, slices: Slices, grouped: int) -> DeviceArray:
    dtype, (outer, length, inner) = name_of(x.dtype), slices
    module, sums = Module("torch_cpu_reduce.cu", dtype), device.empty(slices.samples, dtype)
    sizes = {"outer": outer, "length": length, "inner": inner, "grouped": grouped}
    device.launch(module, "sum_columns", thread_each(slices.samples), x=x, sums=sums, **sizes)
    return sums


class TorchCpuSums:
    def sum(self, device: Device, x: DeviceArray, slices: Slices, stretch: Stretch | None = None) -> DeviceArray:
        dtype, (outer, length, inner) = name_of(x.dtype), slices
        if inner != 1:
            return _sum_columns(device, x, slices, _grouped_columns(Loop(length, inner), Loop(inner, 1), dtype))
        module, sums = Module("torch_cpu_reduce.cu", dtype), device.empty(outer, dtype)
        teams = team_each(slices, _CASCADES)
        part = (stretch or Stretch(0, length, None))._asdict()
        device.launch(module, "sum_rows", teams, x=x, sums=sums, rows=outer, length=length, **part)
        return sums

    def sum_progress_size(self, slices: Slices, dtype: str) -> int:
        return _CASCADES * _PROGRESS_SIZE * register_lanes(dtype)

    def reduce(self, device: Device, x: TorchView, axes: tuple[int, ...], dtype: str, mean: bool) -> DeviceArray:
        summed = x.converted(device, accumulator(dtype) if mean else dtype)
        loops = SumLoops.of(x.values.shape, summed.strides, axes)
        if name_of(summed.values.dtype) in HALVES and len(loops.reduced) > 1:  # or each partial sum would be rounded
            summed = x.converted(device, "float32")
            loops = SumLoops.of(x.values.shape, summed.strides, axes)
        sums = self._sum_loops(device, summed.values, loops)
        if mean:
            return scale_totals(device, sums, dtype, cuda=False, divisor=size_of(loops.reduced))
        return convert(device, sums, dtype)

    def _sum_loops(self, device: Device, x: DeviceArray, loops: SumLoops) -> DeviceArray:
        """Sums the fastest reduced loop in an order that depends on the next loop, and chains those sums."""
        dtype, outputs = name_of(x.dtype), size_of(loops.kept)
        if not loops.reduced or not x.size:
            return _sum_columns(device, x, Slices(outputs, size_of(loops.reduced), 1), grouped=0)
        along, across, *others = [*loops.reduced, *loops.kept, _NO_LOOP]
        if along.stride == 1 and along.size >= register_elements(dtype):
            rows = Slices(across.size * size_of(others), along.size, 1)
            partials = self.sum(device, loops.arranged(device, x), rows)
        else:
            columns = Slices(size_of(others), along.size, across.size)
            grouped = _grouped_columns(along, across, dtype)
            partials = _sum_columns(device, loops.arranged(device, x, inner_loop=1), columns, grouped)
        if len(loops.reduced) == 1:
            return partials
        module, sums = Module("torch_cpu_reduce.cu", dtype), device.empty(outputs, dtype)
        length = size_of(loops.reduced[1:])
        device.launch(module, "chain_rows", thread_each(outputs), x=partials, sums=sums, rows=outputs, length=length)
        return sums
