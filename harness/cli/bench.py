"""The bench command: each numerics beside eager PyTorch, timed in the same run."""

import csv
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness import kernels
from harness.backends.pinned_torch import torch
from harness.cli.console import complain, say, say_table
from harness.devices.base import Device
from harness.devices.gpu import gpu_device
from harness.devices.host import host_device
from harness.errors import Unsupported, UsageError, brief, error_text, suggest
from harness.files import replacing
from harness.ops.draws import bell
from harness.ops.dtypes import FLOATS, Array, canonical, convert
from harness.sides.environment import reference_environment, resolve_device
from harness.sides.gpu_health import settle_gpu
from harness.sides.references import TORCH_FUNCTIONS
from harness.sides.tensors import to_tensor

_HOST_SHAPES = ((100_000, 10), (16_384, 128), (4096, 1000), (1024, 4096), (256, 32_000), (32, 262_144))
# The most important first, since a borrowed GPU may not last for all.
_GPU_SHAPES = ((4096, 32_000), (65_536, 1000), (16_384, 8192), (1024, 262_144), (1 << 19, 128), (1 << 22, 10))
# Tensors of the input's size that the operation cannot avoid reading or writing: forward, backward.
_TRAFFIC = {
    "softmax": (2, 3),
    "log_softmax": (2, 3),
    "cross_entropy": (1, 2),
    "sum": (1, 1),
    "mean": (1, 1),
    "logsumexp": (1, 2),
    "layer_norm": (2, 3),
    "rms_norm": (2, 3),
}
OPS = tuple(_TRAFFIC)

Passes = tuple[Callable[[], object], Callable[[], object]]


class Timing(NamedTuple):
    op: str
    dtype: str
    shape: str
    side: str
    forward_ms: float
    backward_ms: float
    times_eager: float  # forward plus backward, over eager PyTorch's; below 1 is faster
    gigabytes_per_second: float
    share_of_copy: float  # of a plain copy's bytes per second on the same device


def _seconds(function: Callable[[], object], on_gpu: bool) -> float:
    """On a GPU, of several calls in a row, so that launches overlap the work as they do in training."""
    calls = 5 if on_gpu else 1
    if on_gpu:
        torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(calls):
        function()
    if on_gpu:
        torch.cuda.synchronize()
    return (time.perf_counter() - began) / calls


def _arguments(op: str, x: Array, rng: np.random.Generator) -> tuple[list[Any], Array]:
    """The call's positional arguments, which PyTorch and our library take alike, and its upstream gradient."""
    rows, columns = x.shape
    if op == "cross_entropy":
        return [x, rng.integers(0, columns, rows)], np.ones((), x.dtype)
    if op in ("sum", "mean", "logsumexp"):
        return [x, -1], x[:, 0].copy()
    parameters = {
        "layer_norm": [(columns,), x[0].copy(), x[-1].copy(), 1e-5],
        "rms_norm": [(columns,), x[0].copy(), 1e-5],
    }
    return [x, *parameters.get(op, [-1])], x[::-1].copy()


def _torch_passes(function: Callable[..., Any], arguments: Sequence[Any], upstream: Array, device: str) -> Passes:
    given = [to_tensor(each, device) if isinstance(each, np.ndarray) else each for each in arguments]
    leaves = [each.requires_grad_() for each in given if torch.is_tensor(each) and each.is_floating_point()]
    result, gradient = function(*given), to_tensor(upstream, device)

    def backward() -> object:
        # The gradient of a sum is a view. It is written out, as ours is and as `.grad` would have it.
        return torch.autograd.grad(result, leaves, gradient, retain_graph=True)[0].contiguous()

    return lambda: function(*given), backward


def _kernel_passes(op: str, arguments: Sequence[Any], upstream: Array, device: Device) -> dict[str, Passes]:
    given = [device.from_host(each) if isinstance(each, np.ndarray) else each for each in arguments]
    gradient, sides = device.from_host(upstream), {}
    for numerics in kernels.NUMERICS:
        if numerics == "torch-cpu" and device.name == "gpu" and op not in ("softmax", "log_softmax"):
            continue  # the CPU's order leaves their long sums to one thread, which takes seconds
        forward = partial(getattr(kernels, op), *given, numerics=numerics)
        with suppress(Unsupported):  # torch-cuda has no norms
            sides[numerics] = forward, partial(forward()[1].all, gradient)
    return dict(sides)


def _compiled_passes(op: str, arguments: Sequence[Any], upstream: Array) -> dict[str, Passes]:
    try:
        torch.compiler.reset()
        # A backward pass that reuses its saved tensors' memory could be timed only once.
        torch._functorch.config.donated_buffer = False
        eager = TORCH_FUNCTIONS[op]
        passes = _torch_passes(torch.compile(lambda *given: eager(*given), dynamic=False), arguments, upstream, "cuda")
        passes[1]()
    except Exception as error:
        complain(f"torch.compile is left out for {op}: {error_text(error, 200)}")
        return {}
    return {"torch.compile": passes}


def _measure(
    op: str, dtype: str, shape: tuple[int, int], device: str, repeats: int, compiled: bool
) -> Iterator[Timing]:
    rng, on_gpu = np.random.default_rng(0), device == "cuda"
    x = np.resize(convert(bell(rng, (min(math.prod(shape), 4_000_037),), dtype, 2.0), dtype), shape)
    arguments, upstream = _arguments(op, x, rng)
    sides = {"torch": _torch_passes(TORCH_FUNCTIONS[op], arguments, upstream, device)}
    if on_gpu and compiled:
        sides |= _compiled_passes(op, arguments, upstream)
    sides |= _kernel_passes(op, arguments, upstream, gpu_device() if on_gpu else host_device())
    source = to_tensor(x, device)
    copy = torch.empty_like(source)
    functions = [lambda: copy.copy_(source), *(function for passes in sides.values() for function in passes)]
    # Rounds are interleaved, so that a slow moment of the machine falls on every side. The first warms up.
    rounds = [[_seconds(function, on_gpu) for function in functions] for _ in range(repeats + 1)]
    copying, *least = np.min(rounds[1:], axis=0).tolist()
    for side, forward, backward in zip(sides, least[::2], least[1::2], strict=True):
        rate = sum(_TRAFFIC[op]) * x.nbytes / (forward + backward)
        figures = (
            1e3 * forward,
            1e3 * backward,
            (forward + backward) / sum(least[:2]),
            rate / 1e9,
            rate * copying / (2 * x.nbytes),
        )
        yield Timing(op, dtype, "{}x{}".format(*shape), side, *(float(f"{figure:.3g}") for figure in figures))


def _checked(option: str, values: Sequence[str], choices: Sequence[str]) -> Sequence[str]:
    for value in values:
        if value not in choices:
            raise UsageError(f"--{option} {brief(value)} is not known. {suggest(value, choices)}")
    return values


def _shape(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*)[xX,]([1-9]\d*)", text)
    if not match:
        raise UsageError(f"--shape {brief(text)} is not a shape. Use one such as 4096x1000.")
    return int(match[1]), int(match[2])


def run_bench(
    device: str,
    ops: Sequence[str] | None,
    dtypes: Sequence[str] | None,
    shapes: Sequence[str] | None,
    repeats: int,
    compiled: bool,
    out: Path | None,
) -> None:
    ops, dtypes = (_checked("op", ops or OPS, OPS), _checked("dtype", [*map(canonical, dtypes or ["float32"])], FLOATS))
    device = resolve_device(device)
    sizes = [*map(_shape, shapes)] if shapes else _GPU_SHAPES if device == "cuda" else _HOST_SHAPES
    environment = reference_environment(device, "torch")
    place = ", one thread; kernels on the host" if device == "cpu" else ""
    say(f"PyTorch {environment['torch']} on {environment['processor']}{place}")
    timings: list[Timing] = []
    for shape, dtype, op in product(sizes, dtypes, ops):
        timings += _measure(op, dtype, shape, device, repeats, compiled)
        settle_gpu()
        if out:  # as it goes, so that a run which is cut short leaves what it has
            with replacing(out) as file:
                csv.writer(file, lineterminator="\n").writerows([Timing._fields, *timings])
    header = [
        "Operation",
        "dtype",
        "Shape",
        "Side",
        "Forward ms",
        "Backward ms",
        "Ratio to torch",
        "GB/s",
        "Share of copy",
    ]
    say_table(header, sorted(timings, key=lambda timing: (ops.index(timing.op), dtypes.index(timing.dtype))))
