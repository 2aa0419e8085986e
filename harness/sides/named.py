"""Building a side from its name. A run and a reproducer both do it here."""

from typing import Any

from harness.kernels.compatible import Compatible
from harness.kernels.fast import Fast
from harness.sides.base import Side
from harness.sides.environment import build_of, kernel_device, target_environment
from harness.sides.functional import pytorch_side
from harness.sides.own_kernels import OwnKernels
from harness.sides.prediction import Prediction
from harness.sides.real_paddle import RealPaddle
from harness.sides.rowwise import Rowwise
from harness.sides.user_module import UserModule


def candidate_named(name: str, mode: str, device: str, target: dict[str, Any], role: str = "candidate") -> Side:
    """`target` is the environment of the PyTorch that is to be matched."""
    if name == "kernels":
        return OwnKernels(kernel_device(device), Fast() if mode == "fast" else Compatible(build_of(target)))
    if name == "paddle":
        return RealPaddle(device, mode == "compatible")
    return UserModule(name, device, role)


def reference_named(name: str, device: str, target: dict[str, Any], candidate: Side | None = None) -> Side:
    if name == "torch":
        return pytorch_side(device, target["meaning"])
    if name == "torch-cuda":
        predicted = target_environment(name, device, target["meaning"])
        return Prediction(kernel_device(device), Compatible(build_of(predicted)))
    if name == "rowwise":
        assert candidate is not None
        return Rowwise(candidate)
    return candidate_named(name, "compatible", device, target, "reference")
