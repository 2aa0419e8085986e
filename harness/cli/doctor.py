"""The doctor command: what is installed, and whether every kernel compiles for a GPU."""

import os
import platform
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import numpy as np

import harness
from harness.cli.console import say, say_table
from harness.devices.cache import cache_dir
from harness.devices.compiler import find_compiler
from harness.devices.gpu import gpu_device
from harness.devices.nvrtc import nvrtc_version, resources
from harness.errors import UsageError, brief
from harness.kernels import softmax
from harness.kernels.variants import all_modules


def _package(*names: str) -> str:
    for name in names:
        try:
            return metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return "not installed"


def _torch() -> str:
    from harness.backends.pinned_torch import torch

    gpus = f"{torch.cuda.device_count()} GPUs" if torch.cuda.is_available() else "no GPU"
    return f"{torch.__version__}, {torch.backends.cpu.get_cpu_capability()} kernels, {gpus}"


def _host() -> str:
    halves, _ = softmax(np.zeros(2, np.float32))
    return f"{find_compiler().version}; a test kernel {'ran' if (halves == 0.5).all() else 'GAVE A WRONG RESULT'}"


def _gpu() -> str:
    device = gpu_device()
    halves = device.to_host(softmax(device.from_host(np.zeros(2, np.float32)))[0])
    arch = device.xp.cuda.Device().compute_capability
    return f"sm_{arch}; a test kernel {'ran' if (halves == 0.5).all() else 'GAVE A WRONG RESULT'}"


def _prediction(differing: list[str]) -> str:
    from harness.cli.card_check import check_prediction
    from harness.sides.environment import reference_environment, resolve_device
    from harness.sides.functional import pytorch_side

    if resolve_device("auto") != "cuda":
        return "not checked: that needs a GPU which both PyTorch and CuPy can use"
    counts, found = check_prediction(pytorch_side("cuda", "torch"), reference_environment("cuda", "torch"))
    differing += found
    return f"live PyTorch gives the predicted bits in {counts}"


def _attempt(probe: Callable[[], str]) -> str:
    try:
        return probe()
    except (UsageError, ImportError) as error:
        return f"unavailable: {' '.join(str(error).split())}"


def examine() -> bool:
    """False if PyTorch on this machine's GPU contradicts the prediction."""
    differing: list[str] = []
    bits = np.finfo(np.longdouble).nmant + 1
    rows = [
        ("zeroulp", harness.__version__),
        ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
        ("NumPy", f"{np.__version__}; exact values have {bits} bits" + ", no more than float64" * (bits <= 53)),
        ("PyTorch", _attempt(_torch)),
        ("Host device", _attempt(_host)),
        ("GPU device", _attempt(_gpu)),
        ("torch-cuda", _attempt(lambda: _prediction(differing))),
        ("CuPy", _package("cupy-cuda13x", "cupy-cuda12x", "cupy")),
        ("NVRTC", _attempt(nvrtc_version)),
        ("Paddle", _package("paddlepaddle", "paddlepaddle-gpu")),
        ("Ray", _package("ray")),
        ("Kernel cache", str(cache_dir())),
    ]
    say_table(["Part", "State"], rows)
    for sentence in differing:
        say(f"Not as predicted: {sentence}")
    return not differing


def compile_all(arch: str) -> bool:
    """Prints each kernel's registers and spills. False if any spills."""
    if not re.fullmatch(r"sm_\d+[a-z]?", arch):
        raise UsageError(f"--compile {brief(arch)} is not a GPU architecture. Use one such as sm_90.")
    nvrtc_version()
    modules = list(all_modules())
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        reports = list(threads.map(lambda module: resources(module, arch), modules))
    rows = [(module.label, *usage) for module, report in zip(modules, reports, strict=True) for usage in report]
    say()
    say_table(["Module", "Kernel", "Registers", "Stack bytes", "Spill bytes"], rows)
    spilling = sum(usage.spill_bytes > 0 for report in reports for usage in report)
    say(f"{len(rows)} kernels in {len(modules)} modules compile for {arch}; {spilling} spill.")
    return not spilling
