"""Where the sides run, and all that decides PyTorch's bits there."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from harness.devices.base import Device
from harness.devices.gpu import gpu_device
from harness.devices.host import host_device
from harness.errors import UsageError
from harness.kernels.execute import torch_release
from harness.kernels.torch_build import TorchBuild
from harness.kernels.torch_cpu import TorchCpu
from harness.kernels.torch_cuda import TorchCuda

# These change which kernels PyTorch runs on a GPU: rms_norm's, and from 2.14 the order of sum.
_KERNEL_VARIABLES = ("TORCH_DISABLE_NATIVE_JIT", "PYTORCH_SUM_INNER_TREE")
_KERNEL_PACKAGES = ("apache-tvm-ffi", "nvidia-cutlass-dsl")


def _why_no_gpu(needs_cupy: bool) -> str:
    """Empty if PyTorch can use one, and CuPy too where that is needed."""
    if not torch.cuda.is_available():
        if torch.version.cuda and _has_nvidia_driver():
            return f"PyTorch finds no GPU. It needs a visible one, and a driver for CUDA {torch.version.cuda}."
        return f"PyTorch {torch.__version__} finds no GPU. Install its CUDA build, or use --device cpu."
    try:
        if needs_cupy:
            gpu_device()
    except UsageError as error:
        return str(error)
    return ""


def _has_nvidia_driver() -> bool:
    return Path("/proc/driver/nvidia").exists()


def resolve_device(device: str, needs_cupy: bool = True) -> str:
    """`cuda` needs a GPU that PyTorch can use, and for our own kernels CuPy too. `auto` falls back to the CPU."""
    reason = "" if device == "cpu" else _why_no_gpu(needs_cupy)
    if reason and device == "cuda":
        raise UsageError(reason)
    return "cpu" if reason or device == "cpu" else "cuda"


def fallback_caveats(device: str, needs_cupy: bool = True) -> list[str]:
    """Why `auto` chose the CPU, on a machine that does have an NVIDIA GPU."""
    has_gpu = device == "auto" and (torch.cuda.is_available() or _has_nvidia_driver())
    reason = _why_no_gpu(needs_cupy) if has_gpu else ""
    return [f"This machine's GPU was not used. {reason}"] if reason else []


def take_device(device: str, slot: int, needs_cupy: bool = True) -> str:
    """Resolves it. Workers take the visible GPUs in turn, by `slot`."""
    device = resolve_device(device, needs_cupy)
    if device == "cuda":
        torch.cuda.set_device(slot % torch.cuda.device_count())
        with suppress(UsageError):  # a user's module may use CuPy, or may run where there is none
            gpu_device().xp.cuda.Device(torch.cuda.current_device()).use()
    return device


def kernel_device(device: str) -> Device:
    return gpu_device() if device == "cuda" else host_device()


def reference_environment(device: str, meaning: str) -> dict[str, Any]:
    environment: dict[str, Any] = {"torch": str(torch.__version__), "device": device, "meaning": meaning}
    if device == "cpu":
        return environment | {"processor": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"}
    gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
    capacity = [gpu.multi_processor_count, gpu.max_threads_per_multi_processor]
    environment |= {"processor": gpu.name, "capacity": capacity}
    switches = _kernel_switches()
    return environment | {"switches": switches} if switches else environment


def _kernel_switches() -> dict[str, str]:
    switches = {name: os.environ[name] for name in _KERNEL_VARIABLES if name in os.environ}
    for package in _KERNEL_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            switches[package] = metadata.version(package)
    return switches


def target_environment(reference: str, device: str, meaning: str) -> dict[str, Any]:
    """Of the PyTorch that is to be matched. `torch-cuda` predicts this machine's GPU, or without one an H100."""
    environment = reference_environment(device, meaning)
    if reference != "torch-cuda":
        return environment
    if device == "cpu":
        h100 = TorchCuda()
        capacity = [h100.multiprocessors, h100.threads_per_multiprocessor]
        environment |= {"device": "cuda", "processor": "NVIDIA H100", "capacity": capacity}
    environment.pop("switches", None)  # the prediction is of PyTorch's own kernels
    return environment | {"processor": f"predicted for {environment['processor']}", "predicted": True}


def build_of(environment: dict[str, Any]) -> TorchBuild:
    """The build of PyTorch that the compatible kernels follow."""
    if environment["device"] == "cpu":
        return TorchCpu()
    multiprocessors, threads = environment["capacity"]
    return TorchCuda(multiprocessors, threads, torch_release(environment["torch"]))
