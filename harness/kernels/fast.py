"""The `fast` numerics: fused kernels that are accurate in their own order.

Up to a warp takes a short row, and a block takes a long one. Loads are 16 bytes wide, and offsets are 64-bit. Above 256
classes the maximum and the sum of exponentials take one pass. A row that is not aligned to 16 bytes is read as aligned
vectors, which are shifted in registers, so that its address cannot change its bits.
"""

from collections.abc import Collection
from typing import Any

from harness.devices.base import MAX_THREADS, Device, DeviceArray, Geometry
from harness.devices.modules import Module
from harness.kernels import fast_distributions, fast_norms, fast_reductions
from harness.kernels.movement import convert
from harness.kernels.norms import NormOperands
from harness.kernels.numerics import Arrays, Backward, Gradients, LossBackward, Operands, Shard, smoothing_shares
from harness.kernels.plans import INPUT_KINDS, REDUCTIONS, ceil_div, free_team_each, one_block, pack_size, thread_each
from harness.kernels.strides import Strides, TorchView
from harness.ops.distributions import KlDivCall
from harness.ops.dtypes import HALVES, accumulator
from harness.ops.losses import LossCall
from harness.ops.slices import SliceCall

_RECORD_SIZE = 4  # accumulator values in fast_loss.cu's SliceRecord
_SAMPLES_PER_THREAD = 16


def _plan(file: str, call: SliceCall) -> tuple[Module, Geometry]:
    columns = call.slices.inner > 1
    return Module(file, call.dtype, columns), free_team_each(call.slices, call.dtype, columns)


class Fast:
    name = "fast"

    def softmax(self, device: Device, call: SliceCall, x: DeviceArray, log: bool) -> tuple[DeviceArray, Backward]:
        module, teams = _plan("fast_softmax.cu", call)
        sizes = call.slices._asdict()
        x, y = convert(device, x, call.dtype), device.empty(x.shape, call.dtype)
        normalisers = device.empty((call.slices.samples, 2), accumulator(call.dtype)) if log else None
        device.launch(module, "softmax_forward", teams, x=x, y=y, normalisers=normalisers, **sizes)
        if log:
            kernel, saved = "log_softmax_backward", {"x": x, "normalisers": normalisers}
        elif call.dtype in HALVES:
            kernel, saved = "softmax_backward_from_logits", {"x": x}
        else:
            kernel, saved = "softmax_backward", {"y": y}

        def backward(g: DeviceArray) -> DeviceArray:
            dx = device.empty(g.shape, call.dtype)
            device.launch(module, kernel, teams, g=g, dx=dx, **saved, **sizes)
            return dx

        return y, backward

    def loss_softmax(self, device: Device, call: LossCall, x: DeviceArray) -> DeviceArray:
        return self.softmax(device, call, x, log=False)[0]

    def loss(
        self, device: Device, call: LossCall, operands: Operands, strides: Strides | None = None
    ) -> tuple[DeviceArray, LossBackward]:
        module, teams = _plan("fast_loss.cu", call)
        x, label, weight = operands
        slices, reduced = call.slices, call.reduction != "none"
        records = device.empty((slices.samples, _RECORD_SIZE), accumulator(call.dtype))
        loss = device.empty(1 if reduced else slices.samples, call.dtype)
        shared: dict[str, Any] = {
            "x": x,
            "weight": weight,
            "records": records,
            "input_kind": INPUT_KINDS[call.input_kind],
            **smoothing_shares(call, slices.classes),
            **slices._asdict(),
        }
        hard = {"label": None if call.soft else label, "ignore_index": call.ignore_index}
        soft_label = label if call.soft else None
        device.launch(
            module, "slice_losses", teams, soft_label=soft_label, loss=None if reduced else loss, **hard, **shared
        )
        denominator = None
        if reduced:
            denominator = _total(device, module, call, loss, records=records, weight=weight, **hard)

        def backward(g: DeviceArray) -> DeviceArray:
            dx = device.empty(x.shape, call.dtype)
            ends = {"g": g, "denominator": denominator, "dx": dx, **shared}
            if call.soft:
                packs = ceil_div(x.size, 1 if module.columns else pack_size(call.dtype))
                device.launch(module, "soft_label_gradient", thread_each(packs), soft_label=label, **ends)
            else:
                device.launch(module, "hard_label_gradient", teams, **hard, **ends)
            return dx

        def of_targets(g: TorchView, wanted: Collection[str]) -> Arrays:
            wide = accumulator(call.dtype)
            results = {role: device.empty(slices, wide if role == "weight" else call.dtype) for role in wanted}
            ends = {"label_grad": results.get("label"), "weight_terms": results.get("weight")}
            sources = {"soft_label": label, "g": g.values, "denominator": denominator, **shared}
            device.launch(module, "target_gradients", thread_each(x.size), **sources, **ends)
            if "weight" in wanted:
                results["weight"], _ = fast_reductions.sum_or_mean(device, results["weight"], (0, 2), wide, mean=False)
            return results

        return loss, LossBackward(backward, of_targets)

    def sharded_loss(
        self, device: Device, call: LossCall, operands: Operands, shard: Shard
    ) -> tuple[DeviceArray, DeviceArray, Backward]:
        module, teams = _plan("fast_sharded.cu", call)
        x, label, _ = operands
        rows, classes, _ = call.slices
        smoothed = call.smoothing > 0
        maxima = shard_maxima(device, call, x, shard)
        totals = device.empty((2 + smoothed, rows), accumulator(call.dtype))
        shared = {"x": x, "label": label, "maxima": maxima, "smoothed": smoothed, "outer": rows, "classes": classes}
        device.launch(module, "shard_totals", teams, totals=totals, first_class=shard.first_class, **shared)
        totals = shard.group.all_reduce(totals, "sum")
        softmax, loss = device.empty(x.shape, call.dtype), device.empty(rows, call.dtype)
        device.launch(
            module,
            "shard_results",
            teams,
            totals=totals,
            softmax=softmax,
            loss=loss,
            ignore_index=call.ignore_index,
            **smoothing_shares(call, shard.all_classes),
            **shared,
        )

        def backward(g: DeviceArray) -> DeviceArray:
            place = shard.first_class, shard.all_classes
            if call.dtype in HALVES:  # the stored softmax would add its own rounding
                return shard_gradient(device, call, operands, g, *place, maxima=maxima, totals=totals)
            return shard_gradient(device, call, Operands(softmax, label), g, *place)

        return softmax, loss, backward

    def sum(
        self, device: Device, x: TorchView, axes: tuple[int, ...], dtype: str, mean: bool
    ) -> tuple[DeviceArray, Backward]:
        return fast_reductions.sum_or_mean(device, x.values, axes, dtype, mean)

    def logsumexp(self, device: Device, x: TorchView, axes: tuple[int, ...]) -> tuple[DeviceArray, Backward]:
        return fast_reductions.logsumexp(device, x.values, axes)

    def token_log_probs(
        self, device: Device, call: SliceCall, x: DeviceArray, index: DeviceArray
    ) -> tuple[DeviceArray, Backward]:
        return fast_distributions.token_log_probs(device, call, x, index)

    def entropy(self, device: Device, call: SliceCall, x: TorchView) -> tuple[DeviceArray, Backward]:
        return fast_distributions.entropy(device, call, x.values)

    def kl_div(
        self, device: Device, call: KlDivCall, x: DeviceArray, target: TorchView
    ) -> tuple[DeviceArray, Gradients]:
        return fast_distributions.kl_div(device, call, x, target.values)

    def normalise(self, norm: NormOperands) -> tuple[Arrays, Gradients]:
        return fast_norms.normalise(norm)


def _total(device: Device, module: Module, call: LossCall, loss: DeviceArray, **sources: Any) -> DeviceArray:
    """Writes the sum or mean into `loss`, and returns what it was divided by."""
    samples = call.slices.samples
    threads = thread_each(ceil_div(samples, _SAMPLES_PER_THREAD)).block[0]
    blocks = max(1, min(MAX_THREADS, ceil_div(samples, threads * _SAMPLES_PER_THREAD)))
    denominator = device.empty(1, accumulator(call.dtype))
    partials = device.empty((blocks, 2), "float64") if blocks > 1 else None
    ends = {"partials": partials, "loss": loss, "denominator": denominator, "reduction": REDUCTIONS[call.reduction]}
    device.launch(module, "total_losses", Geometry((blocks, 1), (threads, 1)), samples=samples, **sources, **ends)
    if blocks > 1:
        device.launch(module, "total_partials", one_block(MAX_THREADS), count=blocks, **ends)
    return denominator


def shard_maxima(device: Device, call: LossCall, x: DeviceArray, shard: Shard) -> DeviceArray:
    """Each row's maximum over all ranks. A maximum has no order, so every numerics uses this one."""
    module, teams = _plan("fast_sharded.cu", call)
    rows, classes, _ = call.slices
    maxima = device.empty(rows, accumulator(call.dtype))
    device.launch(module, "shard_maximum", teams, x=x, maxima=maxima, outer=rows, classes=classes)
    return shard.group.all_reduce(maxima, "max")


def shard_gradient(
    device: Device,
    call: LossCall,
    operands: Operands,
    g: DeviceArray,
    first_class: int,
    all_classes: int,
    maxima: DeviceArray | None = None,
    totals: DeviceArray | None = None,
) -> DeviceArray:
    """The gradient of a shard's logits, from its softmax in `operands.x`, or from the logits and their statistics."""
    module, teams = _plan("fast_sharded.cu", call)
    dx = device.empty(operands.x.shape, call.dtype)
    device.launch(
        module,
        "shard_gradient",
        teams,
        x=operands.x,
        maxima=maxima,
        totals=totals,
        label=operands.label,
        g=g,
        dx=dx,
        ignore_index=call.ignore_index,
        first_class=first_class,
        outer=call.slices.outer,
        classes=call.slices.classes,
        **smoothing_shares(call, all_classes),
    )
    return dx
