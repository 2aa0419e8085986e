"""Which kernels a call of each family runs."""

from collections.abc import Collection, Mapping
from functools import singledispatch

from harness.devices.base import Device, DeviceArray
from harness.errors import Unsupported
from harness.kernels.agreement import agree
from harness.kernels.collectives import group_of
from harness.kernels.movement import convert
from harness.kernels.norms import NormOperands
from harness.kernels.numerics import Arrays, Backward, Gradients, Numerics, Operands
from harness.kernels.strides import TorchView
from harness.ops import Call
from harness.ops.distributions import EntropyCall, KlDivCall, TokenLogProbsCall
from harness.ops.indices import check_indices
from harness.ops.losses import LossCall
from harness.ops.norms import NormCall
from harness.ops.reductions import ReductionCall
from harness.ops.softmax import SoftmaxCall

Tensors = Mapping[str, TorchView]


def checked_indices(call: LossCall, label: DeviceArray, classes: int) -> DeviceArray:
    """The label as int64. On a GPU the check waits for the device; a bad index would ruin its context."""
    label = label.astype("int64", copy=False)
    check_indices(label, classes, call.ignore_index)
    return label


def _of_input(backward: Backward) -> Gradients:
    return lambda g, wanted: {"input": backward(g.values)}


@singledispatch
def run_kernels(call: Call, device: Device, tensors: Tensors, numerics: Numerics) -> tuple[Arrays, Gradients]:
    """At least the call's outputs, in any shape with the right element order."""
    raise Unsupported(f"zeroulp has no kernel of its own for {call.op}.")


@run_kernels.register
def _softmax(call: SoftmaxCall, device: Device, tensors: Tensors, numerics: Numerics) -> tuple[Arrays, Gradients]:
    x = tensors["input"].values
    if not x.size:  # there may still be billions of empty slices
        return {"out": device.empty(x.shape, call.dtype)}, _of_input(lambda g: g.copy())
    y, backward = numerics.softmax(device, call, x, log=call.op == "log_softmax")
    return {"out": y}, _of_input(backward)


def _sharded_loss(call: LossCall, device: Device, tensors: Tensors, numerics: Numerics) -> tuple[Arrays, Gradients]:
    group = group_of(call.arguments["ring_id"], call.arguments["rank"], call.nranks)
    label = tensors["label"].values.astype("int64", copy=False)
    shard = agree(device, group, call, device.to_host(label), numerics.name)
    operands = Operands(tensors["input"].values, checked_indices(call, label, shard.all_classes))
    softmax, loss, backward = numerics.sharded_loss(device, call, operands, shard)
    return {"softmax": softmax, "loss": loss}, _of_input(backward)


@run_kernels.register
def _loss(call: LossCall, device: Device, tensors: Tensors, numerics: Numerics) -> tuple[Arrays, Gradients]:
    if call.sharded:
        return _sharded_loss(call, device, tensors, numerics)
    x, label = tensors["input"], tensors["label"].values
    label = label if call.soft else checked_indices(call, label, call.slices.classes)
    weight = convert(device, tensors["weight"].values, call.dtype) if "weight" in tensors else None
    loss, backward = numerics.loss(device, call, Operands(x.values, label, weight), x.strides)
    results = {"loss": loss}
    if "softmax" in call.outputs:
        results["softmax"] = numerics.loss_softmax(device, call, x.values)

    def gradients(g: TorchView, wanted: Collection[str]) -> Arrays:
        others = [role for role in wanted if role != "input"]
        return {"input": backward(g.values), **(backward.of_targets(g, others) if others else {})}

    return results, gradients


@run_kernels.register
def _reduction(call: ReductionCall, device: Device, tensors: Tensors, numerics: Numerics) -> tuple[Arrays, Gradients]:
    if call.op == "logsumexp":
        y, backward = numerics.logsumexp(device, tensors["input"], call.reduced)
    else:
        y, backward = numerics.sum(device, tensors["input"], call.reduced, call.dtype, mean=call.op == "mean")
    return {"out": y}, _of_input(backward)


@run_kernels.register
def _norm(call: NormCall, device: Device, tensors: Tensors, numerics: Numerics) -> tuple[Arrays, Gradients]:
    return numerics.normalise(NormOperands(device, call, tensors))


@run_kernels.register
def _token_log_probs(
    call: TokenLogProbsCall, device: Device, tensors: Tensors, numerics: Numerics
) -> tuple[Arrays, Gradients]:
    index = tensors["label"].values
    check_indices(index, call.slices.classes, None)
    y, backward = numerics.token_log_probs(device, call, tensors["input"].values, index)
    return {"out": y}, _of_input(backward)


@run_kernels.register
def _entropy(call: EntropyCall, device: Device, tensors: Tensors, numerics: Numerics) -> tuple[Arrays, Gradients]:
    y, backward = numerics.entropy(device, call, tensors["input"])
    return {"out": y}, _of_input(backward)


@run_kernels.register
def _kl_div(call: KlDivCall, device: Device, tensors: Tensors, numerics: Numerics) -> tuple[Arrays, Gradients]:
    loss, gradients = numerics.kl_div(device, call, tensors["input"].values, tensors["label"])
    return {"loss": loss}, gradients
