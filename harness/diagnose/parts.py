"""Single steps that a replay can choose between: the reference's own, and those of other libraries."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from harness.backends.tensors import from_tensor, to_tensor
from harness.kernels.devices import Device
from harness.kernels.plans import Order, team_each, thread_each
from harness.kernels.source import Module
from harness.kernels.torch_build import TorchBuild
from harness.ops import Slices
from harness.ops.dtypes import Array, accumulator, name_of


def _in_wider_type(function: Callable[[Array], Array], x: Array) -> Array:
    return function(x.astype(np.float64 if x.itemsize < 8 else np.longdouble)).astype(x.dtype)


@dataclass(frozen=True)
class Parts:
    """Values are float32 or float64 arrays on the host."""

    kernels: Device
    build: TorchBuild  # the reference's
    device: str  # where PyTorch runs

    def operator(self, function: Callable[..., Any], *arrays: Array) -> Array:
        return from_tensor(function(*(to_tensor(np.array(array, order="C"), self.device) for array in arrays)))

    def _elementwise(self, kernel: str, cuda: bool, arrays: dict[str, Array], **numbers: int) -> Array:
        first = next(iter(arrays.values()))
        dtype, device = name_of(first.dtype), self.kernels
        y = device.empty(first.shape, dtype)
        on_device = {name: device.from_host(np.ascontiguousarray(array)) for name, array in arrays.items()}
        module = Module("compatible_parts.cu", dtype, torch_cuda=cuda)
        device.launch(module, kernel, thread_each(y.size), y=y, count=y.size, **on_device, **numbers)
        return device.to_host(y)

    def fma(self, a: Array, b: Array, c: Array) -> Array:
        return self._elementwise("multiply_adds", False, dict(zip("abc", np.broadcast_arrays(a, b, c), strict=True)))

    def exp(self, name: str, x: Array) -> Array:
        if name in ("cuda", "sleef", "libm"):
            return self._elementwise("exponentials", name == "cuda", {"x": x}, scalar=name == "libm")
        if name == "operator":
            return self.operator(torch.exp, x)
        if name == "base_two":
            return self.operator(lambda t: torch.exp2(t * math.log2(math.e)), x)
        return np.exp(x) if name == "numpy" else _in_wider_type(np.exp, x)

    def log(self, name: str, x: Array) -> Array:
        if name in ("cuda", "sleef"):
            return self._elementwise("logarithms", name == "cuda", {"x": x})
        if name == "operator":
            return self.operator(torch.log, x)
        if name == "base_two":
            return self.operator(lambda t: torch.log2(t) * math.log(2), x)
        if name == "log1p":
            return self.operator(lambda t: torch.log1p(t - 1), x)
        return np.log(x) if name == "numpy" else _in_wider_type(np.log, x)

    def softmax_sum(self, terms: Array, factors: Array | None, order: Order, dtype: str) -> Array:
        """Sums (outer, classes, inner) as the reference's softmax kernels do for tensors of `dtype`."""
        device, slices = self.kernels, Slices(*terms.shape)
        sums = device.empty(slices.samples, accumulator(dtype))
        device.launch(
            Module("compatible_parts.cu", dtype, order.columns, self.build.cuda),
            "slice_sums",
            team_each(slices, order.lanes, order.columns),
            terms=device.from_host(np.ascontiguousarray(terms)),
            factors=None if factors is None else device.from_host(np.ascontiguousarray(factors)),
            sums=sums,
            **slices._asdict(),
            **order.arguments,
        )
        return device.to_host(sums)
