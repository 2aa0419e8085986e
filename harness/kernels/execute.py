"""Runs a checked call on arrays: picks the device and the numerics, and checks what shapes cannot show."""

import re
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from typing import Any

from harness.errors import InvalidCall, Unsupported, brief, suggest
from harness.kernels.agreement import agree
from harness.kernels.collectives import group_of
from harness.kernels.compatible import Compatible
from harness.kernels.devices import Device, DeviceArray, device_of, gpu_device
from harness.kernels.fast import Fast
from harness.kernels.movement import convert
from harness.kernels.numerics import Backward, Numerics, Operands
from harness.kernels.torch_cpu import TorchCpu
from harness.kernels.torch_cuda import TorchCuda
from harness.ops import Call, TensorSpec, bind
from harness.ops.dtypes import name_of
from harness.ops.losses import LossCall
from harness.ops.registry import operation
from harness.ops.softmax import SoftmaxCall

NUMERICS = ("fast", "torch-cpu", "torch-cuda")


def torch_release(version: str) -> tuple[int, int]:
    major, minor = re.findall(r"\d+", version)[:2]
    return int(major), int(minor)


@cache
def numerics_named(name: str, on_gpu: bool) -> Numerics:
    if name == "fast":
        return Fast()
    if name == "torch-cpu":
        return Compatible(TorchCpu())
    if name != "torch-cuda":
        raise InvalidCall(f"numerics={brief(name)} is not known. {suggest(name, NUMERICS)}")
    default = TorchCuda()
    try:
        release = torch_release(metadata.version("torch"))
    except metadata.PackageNotFoundError:
        release = default.release
    capacity = gpu_device().capacity() if on_gpu else (default.multiprocessors, default.threads_per_multiprocessor)
    return Compatible(TorchCuda(*capacity, release))


def spec_of(array: DeviceArray) -> TensorSpec:
    return TensorSpec(tuple(array.shape), name_of(array.dtype))


def bind_arrays(op: str, arguments: Mapping[str, Any]) -> tuple[Device, Call, dict[str, DeviceArray]]:
    """Check a call made with arrays. Returns its device, and its tensors by role, contiguous."""
    entry = operation(op)
    device = device_of(entry.roles["input"], arguments[entry.roles["input"]])
    tensors = {}
    for role, name in entry.roles.items():
        if arguments[name] is not None:
            tensors[role] = on_device(device, name, arguments[name])
    specs = {entry.roles[role]: spec_of(tensor) for role, tensor in tensors.items()}
    return device, bind(op, (), {**arguments, **specs}), tensors


def on_device(device: Device, name: str, array: DeviceArray) -> DeviceArray:
    if device_of(name, array).name != device.name:
        raise InvalidCall(f"{name} is not on the {device.name}, where the input is. Use one kind of array.")
    return device.contiguous(array)


def checked_indices(call: LossCall, label: DeviceArray, classes: int) -> DeviceArray:
    """The label as int64. On a GPU the check waits for the device; a bad index would ruin its context."""
    label = label.astype("int64", copy=False)
    wrong = (label.view("uint64") >= classes) & (label != call.ignore_index)  # a negative one is huge unsigned
    if wrong.any():
        place = int(wrong.argmax())
        raise InvalidCall(
            f"label holds {int(label.reshape(-1)[place])} at flat position {place}, but there are {classes} classes. "
            f"Use 0 to {classes - 1}, or ignore_index ({call.ignore_index})."
        )
    return label


def checked_upstream(device: Device, call: Call, upstream: DeviceArray) -> DeviceArray:
    name, expected = f"{call.main_output}_grad", call.outputs[call.main_output]
    upstream = on_device(device, name, upstream)
    if spec_of(upstream) != expected:
        raise InvalidCall(f"{name} is {spec_of(upstream)}. Use the shape and dtype of {call.main_output}: {expected}.")
    return upstream


def execute(
    device: Device, call: Call, tensors: Mapping[str, DeviceArray], numerics: str | Numerics
) -> tuple[dict[str, DeviceArray], Backward]:
    """The call's outputs by name, and the function from the main one's gradient to the input's."""
    chosen = numerics if hasattr(numerics, "loss") else numerics_named(numerics, device.name == "gpu")
    assert not isinstance(chosen, str)
    tensors = {role: device.contiguous(tensor) for role, tensor in tensors.items()}
    x = tensors["input"]
    results = {}
    backward: Backward
    if isinstance(call, SoftmaxCall) and not x.size:  # there may still be billions of empty slices
        results["out"], backward = device.empty(x.shape, call.dtype), lambda g: g.copy()
    elif isinstance(call, SoftmaxCall):
        results["out"], backward = chosen.softmax(device, call, x, log=call.op == "log_softmax")
    elif not isinstance(call, LossCall):
        raise Unsupported(f"we ship no kernels for {call.op}.")
    elif call.sharded:
        group = group_of(call.arguments["ring_id"], call.arguments["rank"], call.nranks)
        label = tensors["label"].astype("int64", copy=False)
        shard = agree(device, group, call, device.to_host(label), _name_of(chosen))
        operands = Operands(x, checked_indices(call, label, shard.all_classes))
        results["softmax"], results["loss"], backward = chosen.sharded_loss(device, call, operands, shard)
    else:
        label = tensors["label"] if call.soft else checked_indices(call, tensors["label"], call.slices.classes)
        weight = convert(device, tensors["weight"], call.dtype) if "weight" in tensors else None
        results["loss"], backward = chosen.loss(device, call, Operands(x, label, weight))
        if "softmax" in call.outputs:
            results["softmax"] = chosen.loss_softmax(device, call, x)

    def checked_backward(upstream: DeviceArray) -> DeviceArray:
        if not call.differentiable:
            raise InvalidCall(f"the input has the dtype {call.input.dtype}, which has no gradient.")
        gradient = backward(checked_upstream(device, call, upstream))
        return convert(device, gradient, call.input.dtype).reshape(call.input.shape)

    return {name: results[name].reshape(spec.shape) for name, spec in call.outputs.items()}, checked_backward


def _name_of(numerics: Numerics) -> str:
    if isinstance(numerics, Compatible):
        return repr(numerics.build) if numerics.build.cuda else "torch-cpu"
    return "fast"
