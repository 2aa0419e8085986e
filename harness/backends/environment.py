"""Where the sides run, and all that decides PyTorch's bits there."""

import platform
from typing import Any

import torch

from harness.errors import UsageError
from harness.kernels.devices import Device, gpu_device, host_device
from harness.kernels.execute import torch_release
from harness.kernels.torch_build import TorchBuild
from harness.kernels.torch_cpu import TorchCpu
from harness.kernels.torch_cuda import TorchCuda


def resolve_device(device: str) -> str:
    """`cuda` needs a GPU that both PyTorch and CuPy can use; `auto` falls back to the CPU."""
    if device == "cpu":
        return device
    try:
        if not torch.cuda.is_available():
            raise UsageError(f"PyTorch {torch.__version__} finds no GPU. Install its CUDA build, or use --device cpu.")
        gpu_device()
    except UsageError:
        if device == "cuda":
            raise
        return "cpu"
    return "cuda"


def take_device(device: str, slot: int) -> str:
    """Resolves it. Workers take the visible GPUs in turn, by `slot`."""
    device = resolve_device(device)
    if device == "cuda":
        torch.cuda.set_device(slot % torch.cuda.device_count())
        gpu_device().xp.cuda.Device(torch.cuda.current_device()).use()
    return device


def kernel_device(device: str) -> Device:
    return gpu_device() if device == "cuda" else host_device()


def reference_environment(device: str, meaning: str) -> dict[str, Any]:
    environment: dict[str, Any] = {"torch": str(torch.__version__), "device": device, "meaning": meaning}
    if device == "cpu":
        return environment | {"processor": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"}
    gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
    return environment | {
        "processor": gpu.name,
        "capacity": [gpu.multi_processor_count, gpu.max_threads_per_multi_processor],
    }


def build_of(environment: dict[str, Any]) -> TorchBuild:
    """The build of PyTorch that the compatible kernels follow."""
    if environment["device"] == "cpu":
        return TorchCpu()
    multiprocessors, threads = environment["capacity"]
    return TorchCuda(multiprocessors, threads, torch_release(environment["torch"]))
