"""Runs a checked call on arrays: picks the device and the numerics, and checks what shapes cannot show."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

from harness.devices.base import Device, DeviceArray
from harness.devices.gpu import gpu_device
from harness.errors import InvalidCall, brief, suggest
from harness.kernels.compatible import Compatible
from harness.kernels.devices import device_of
from harness.kernels.families import run_kernels
from harness.kernels.fast import Fast
from harness.kernels.movement import convert
from harness.kernels.numerics import Arrays, Gradients, Numerics
from harness.kernels.strides import TorchView
from harness.kernels.torch_cpu import TorchCpu
from harness.kernels.torch_cuda import TorchCuda
from harness.ops import Call, TensorSpec, bind
from harness.ops.dtypes import FLOATS, name_of
from harness.ops.registry import operation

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
    """Check a call made with arrays. Returns its device, and its tensors by role."""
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
    return array


def checked_upstream(device: Device, call: Call, upstream: DeviceArray) -> DeviceArray:
    name, expected = f"{call.main_output}_grad", call.outputs[call.main_output]
    upstream = on_device(device, name, upstream)
    if spec_of(upstream) != expected:
        raise InvalidCall(f"{name} is {spec_of(upstream)}. Use the shape and dtype of {call.main_output}: {expected}.")
    return upstream


@dataclass(frozen=True)
class Backpropagation:
    """A call's backward pass. Called with the result's gradient, it gives the input's."""

    device: Device
    call: Call
    gradients: Gradients

    def __call__(self, upstream: DeviceArray) -> DeviceArray:
        return self.by_role(upstream, ["input"])["input"]

    def all(self, upstream: DeviceArray) -> Arrays:
        """The gradient of every tensor that has one in PyTorch, by the argument's name."""
        gradients = self.by_role(upstream, self.call.differentiable_roles)
        return {self.call.operation.roles[role]: gradient for role, gradient in gradients.items()}

    def by_role(self, upstream: DeviceArray, roles: Collection[str]) -> Arrays:
        if self.call.input.dtype not in FLOATS:
            raise InvalidCall(f"the input has the dtype {self.call.input.dtype}, which has no gradient.")
        found = self.gradients(TorchView.of(self.device, checked_upstream(self.device, self.call, upstream)), roles)
        specs = self.call.tensors
        return {role: convert(self.device, found[role], specs[role].dtype).reshape(specs[role].shape) for role in roles}


def execute(
    device: Device, call: Call, tensors: Mapping[str, DeviceArray], numerics: str | Numerics
) -> tuple[Arrays, Backpropagation]:
    """The call's outputs by name, and its backward pass. The tensors are by role, and may have any strides."""
    chosen = numerics if hasattr(numerics, "loss") else numerics_named(numerics, device.name == "gpu")
    assert not isinstance(chosen, str)
    placed = {role: TorchView.of(device, tensor) for role, tensor in tensors.items()}
    results, gradients = run_kernels(call, device, placed, chosen)
    outputs = {name: results[name].reshape(spec.shape) for name, spec in call.outputs.items()}
    return outputs, Backpropagation(device, call, gradients)
