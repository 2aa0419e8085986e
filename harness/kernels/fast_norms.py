"""layer_norm and rms_norm in the `fast` numerics. A row's bits depend on neither the batch nor its address.

layer_norm finds the mean and the variance in one pass. If the mean is more than half a standard deviation from zero, or
the row is short, it reads the row again about that mean, so that the variance does not cancel. The gradients of the
weight and bias are a pass of their own, which runs only when they are asked for.
"""

from collections.abc import Collection

from harness.devices.base import DeviceArray
from harness.devices.modules import Module
from harness.kernels.fast_reductions import sum_slices
from harness.kernels.norms import NormOperands
from harness.kernels.numerics import Arrays, Gradients
from harness.kernels.plans import ceil_div, free_team_each, pack_size, thread_each
from harness.kernels.strides import TorchView
from harness.ops import Slices
from harness.ops.dtypes import accumulator

_SCALE_SIZE = 3  # accumulator values in fast_norms.cu's RowScale
_RUN_ROWS = 32  # that one thread chains for the parameters' gradients


def _parameter_gradients(
    norm: NormOperands, module: Module, x: DeviceArray, scales: DeviceArray, g: DeviceArray
) -> Arrays:
    (rows, length, _), wide = norm.slices, accumulator(module.dtype)
    runs = ceil_div(rows, _RUN_ROWS)
    partials = norm.device.empty((2, runs, length), wide)
    threads = thread_each(runs * ceil_div(length, pack_size(module.dtype)))
    arguments = {"x": x, "scales": scales, "g": g, "height": _RUN_ROWS, "runs": runs, **norm.sizes}
    norm.device.launch(module, "parameter_partials", threads, partials=partials, **arguments)
    sums = sum_slices(norm.device, partials, Slices(2, runs, length), wide)
    return {"weight": sums[:length], "bias": sums[length:]}


def normalise(norm: NormOperands) -> tuple[Arrays, Gradients]:
    device, call, (rows, length, _) = norm.device, norm.call, norm.slices
    dtype, wide = call.dtype, accumulator(call.dtype)
    of_parameters = wide if norm.mixed else dtype
    module = Module("fast_norms.cu", dtype, source_dtype=None if of_parameters == dtype else of_parameters)
    x, teams = norm.plus(norm.tensors["input"].values, "input_bias", residual=True), free_team_each(norm.slices, dtype)
    y, scales = device.empty(x.shape, dtype), device.empty((rows, _SCALE_SIZE), wide)
    weight, bias = norm.values("weight", of_parameters), norm.values("bias", of_parameters)
    shared = {"x": x, "weight": weight, "scales": scales, "centred": call.centred, **norm.sizes}
    device.launch(module, "norm_forward", teams, y=y, bias=bias, epsilon=call.epsilon, **shared)

    def gradients(g: TorchView, wanted: Collection[str]) -> Arrays:
        dx = device.empty(x.shape, dtype)
        device.launch(module, "norm_backward", teams, g=g.values, dx=dx, **shared)
        results = {"input": dx, "residual": dx}
        if "weight" in wanted or "bias" in wanted:
            results |= _parameter_gradients(norm, module, x, scales, g.values)
        if "input_bias" in wanted:
            results["input_bias"] = sum_slices(device, dx, Slices(1, rows, length), dtype)
        return results

    return {"out": y, "residual_out": x}, gradients
