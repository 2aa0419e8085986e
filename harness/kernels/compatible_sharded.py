"""The vocabulary-parallel loss with PyTorch's bits: running sums travel from rank to rank."""

from collections.abc import Callable

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.compatible_loss import NO_DENOMINATOR, LossSteps
from harness.kernels.fast import shard_maxima
from harness.kernels.movement import convert
from harness.kernels.numerics import Backward, Operands, Shard
from harness.kernels.plans import free_team_each, team_each
from harness.kernels.torch_build import Layout, Stretch, TorchBuild
from harness.ops import Slices
from harness.ops.dtypes import accumulator
from harness.ops.losses import LossCall


def _relay(shard: Shard, progress: DeviceArray, advance: Callable[[DeviceArray], DeviceArray]) -> DeviceArray:
    """Each rank in turn advances `progress` in place. What the last one returns goes to all."""
    group = shard.group
    if group.rank > 0:
        progress = group.receive(progress, group.rank - 1)
    result = advance(progress)
    if group.rank < group.size - 1:
        group.send(progress, group.rank + 1)
    return group.broadcast(result, group.size - 1)


def sharded_loss(
    device: Device, build: TorchBuild, call: LossCall, operands: Operands, shard: Shard
) -> tuple[DeviceArray, DeviceArray, Backward]:
    x, label, _ = operands
    held, wide = call.slices, accumulator(call.dtype)
    whole = Layout(Slices(held.outer, shard.all_classes, 1), last_axis=True)
    module = Module("compatible_sharded.cu", call.dtype, torch_cuda=build.cuda)
    shared = {
        "x": x,
        "maxima": shard_maxima(device, call, x, shard),
        "first_class": shard.first_class,
        "all_classes": shard.all_classes,
        "outer": held.outer,
        "classes": held.classes,
    }

    def sum_exponentials(log: bool) -> DeviceArray:
        order = build.forward_order(whole, call.dtype, call.dtype, log)

        def advance(progress: DeviceArray) -> DeviceArray:
            sums, teams = device.empty(held.outer, wide), team_each(held, order.lanes)
            device.launch(
                module,
                "relay_exponentials",
                teams,
                progress=progress,
                sums=sums,
                is_log=log,
                **shared,
                **order.arguments,
            )
            return sums

        return _relay(shard, device.empty((held.outer, order.lanes), wide), advance)

    log_sums = sum_exponentials(log=True)
    sums = sum_exponentials(log=False) if build.softmax_sums_apart(call.dtype) else log_sums
    log_softmax, softmax = device.empty(x.shape, call.dtype), device.empty(x.shape, call.dtype)
    picked = device.empty(held.outer, wide)
    results = {"log_softmax": log_softmax, "softmax": softmax, "picked": picked}
    labels = {"label": label, "ignore_index": call.ignore_index}
    teams = free_team_each(held, call.dtype)
    device.launch(module, "shard_results", teams, log_sums=log_sums, sums=sums, **results, **labels, **shared)
    loss = convert(device, shard.group.all_reduce(picked, "sum"), call.dtype)

    steps = LossSteps(device, build, call, whole)
    if call.smoothing:
        class_sums = _relay(
            shard,
            device.empty((held.outer, build.sum_progress_size(whole.slices, call.dtype)), wide),
            lambda progress: build.sum(
                device, log_softmax, whole.slices, Stretch(shard.first_class, held.classes, progress)
            ),
        )
        loss = steps.smoothed(loss, class_sums, label, NO_DENOMINATOR)

    def backward(g: DeviceArray) -> DeviceArray:
        unweighted = {"weight": None, "total_weight": None, **NO_DENOMINATOR}
        return steps.gradient(log_softmax, g, held, label=label, first_class=shard.first_class, **unweighted)

    return softmax, loss, backward
