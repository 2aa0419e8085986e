"""Seeded kernels with one to three known faults, written apart from harness/arithmetic.

Without a fault each gives PyTorch's AVX2 bits along the last axis, so the planted faults are all that differs.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from benchmarks.diagnosis import plain_steps as steps
from harness.ops.dtypes import HALVES

Tensor = torch.Tensor
FUNCTIONS = ("softmax", "log_softmax", "cross_entropy")
# Each fault's cause, and the functions that can have it.
FAULTS = {
    "class_tree": ("reduction_order", FUNCTIONS),
    "backward_tree": ("reduction_order", FUNCTIONS[:2]),
    "batch_tree": ("reduction_order", FUNCTIONS[2:]),
    "exp": ("math_function", FUNCTIONS),
    "log": ("math_function", FUNCTIONS[1:]),
    "wide_sum": ("precision", FUNCTIONS),
    "narrow": ("precision", FUNCTIONS),
    "last_step": ("formula", FUNCTIONS),
    "backward_formula": ("formula", FUNCTIONS),
    "reciprocal_mean": ("formula", FUNCTIONS[2:]),
}


@dataclass
class Kernel:
    function: str
    dtype: str
    shape: tuple[int, int]
    faults: dict[str, Any] = field(default_factory=dict)

    @property
    def causes(self) -> set[str]:
        return {FAULTS[name][0] for name in self.faults}

    def without(self, fault: str) -> "Kernel":
        return Kernel(self.function, self.dtype, self.shape, {k: v for k, v in self.faults.items() if k != fault})

    def _stored(self, values: Tensor) -> Tensor:
        return values.to(getattr(torch, self.dtype)).to(values.dtype)

    def _narrowed(self, point: str, values: Tensor) -> Tensor:
        where, dtype = self.faults.get("narrow", ("", None))
        return values.to(dtype).to(values.dtype) if where == point else values

    def _sum(self, fault: str, terms: Tensor, usual: Callable[[], Tensor]) -> Tensor:
        return steps.by_tree(self.faults[fault](terms.shape[1]), terms) if fault in self.faults else usual()

    def forward(self, x: Tensor) -> Tensor:
        is_softmax, is_half = self.function == "softmax", self.dtype in HALVES
        top = x.amax(1, keepdim=True)
        z = self._narrowed("shifted", x - top)
        e = self.faults["exp"](z) if "exp" in self.faults else steps.torch_exp(z, is_half and is_softmax)
        e = self._narrowed("exp", e)
        total = self._sum("class_tree", e, lambda: steps.torch_order(e, self.dtype, is_softmax))
        if "wide_sum" in self.faults:
            total = steps.wide_sum(e)
        total = self._narrowed("sum", total)
        if is_softmax:
            return self._stored(e / total if "last_step" in self.faults else e * (1 / total))
        log = self._stored(self.faults.get("log", steps.torch_log)(self._stored(total)))
        return self._stored(x - (top + log) if "last_step" in self.faults else z - log)

    def backward(self, y: Tensor, g: Tensor) -> Tensor:
        other = "backward_formula" in self.faults
        if self.function == "softmax":
            total = self._sum("backward_tree", g * y, lambda: steps.torch_dot(g, y, self.dtype))
            return steps.fma(-y, total, g * y) if other else (g - total) * y
        total = self._sum("backward_tree", g, lambda: steps.torch_order(g, self.dtype, False))
        return g - steps.torch_exp(y) * total if other else steps.fma(-steps.torch_exp(y), total, g)

    def along_rows(self, x: Tensor, dim: int = -1) -> Any:
        return _Function.apply(x, self)  # type: ignore[no-untyped-call]

    def cross_entropy(self, x: Tensor, target: Tensor, ignore_index: int = -100, reduction: str = "mean") -> Tensor:
        y, count = self.along_rows(x), (target != ignore_index).sum().to(x.dtype)
        if reduction == "none" or not self.faults.keys() & {"batch_tree", "reciprocal_mean"}:
            return torch.nn.functional.nll_loss(y, target, ignore_index=ignore_index, reduction=reduction)
        total = torch.nn.functional.nll_loss(y, target, ignore_index=ignore_index, reduction="sum")
        if "batch_tree" in self.faults:
            losses = torch.nn.functional.nll_loss(y, target, ignore_index=ignore_index, reduction="none")
            total = steps.by_tree(self.faults["batch_tree"](len(losses)), losses[None]).reshape(())
        if reduction == "sum":
            return total
        return total * (1 / count) if "reciprocal_mean" in self.faults else total / count

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        own = self.cross_entropy if self.function == "cross_entropy" else self.along_rows
        return self._sibling | {self.function: own}

    @property
    def _sibling(self) -> dict[str, Callable[..., Any]]:
        """A library has a softmax beside its other functions, with the same exp."""
        exp = {name: fault for name, fault in self.faults.items() if name == "exp"}
        return {} if self.function == "softmax" else Kernel("softmax", self.dtype, self.shape, exp).functions


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Kernel) -> Tensor:
        dtype = str(x.dtype).removeprefix("torch.")
        context.kernel = Kernel(kernel.function, dtype, kernel.shape, kernel.faults)
        context.y = context.kernel.forward(x.float() if dtype in HALVES else x)
        result: Tensor = context.y.to(x.dtype, copy=True)
        return result

    @staticmethod
    def backward(context: Any, g: Tensor) -> tuple[Tensor, None]:
        return context.kernel.backward(context.y, g.to(context.y.dtype)).to(g.dtype), None


def _random_exp(rng: random.Random) -> Callable[[Tensor], Tensor]:
    scale, parts = 2.0 ** rng.randint(-24, -17), rng.choice([2, 3])
    recipes: list[Callable[[Any], Any]] = [
        np.exp,
        lambda z: np.exp2(z * z.dtype.type(math.log2(math.e))),
        lambda z: math.prod([np.exp(z / parts)] * parts),
        lambda z: steps.polynomial_exp(z, 7 if z.itemsize == 4 else 13),
        lambda z: np.exp(z) * (1 + (scale if z.itemsize == 4 else scale * 2.0**-28) * 4 * np.sin(5 * z)),
    ]
    return steps.through_numpy(rng.choice(recipes))


def _random_log(rng: random.Random) -> Callable[[Tensor], Tensor]:
    recipes: list[Callable[[Any], Any]] = [
        lambda s: np.log2(s) * math.log(2),
        lambda s: np.log10(s) * math.log(10),
        lambda s: 2 * np.log(np.sqrt(s)),
        lambda s: 2 * np.arctanh((np.sqrt(s) - 1) / (np.sqrt(s) + 1)) * 2,
    ]
    return steps.through_numpy(rng.choice(recipes))


def _fault(name: str, dtype: str, rng: random.Random) -> Any:
    if name.endswith("_tree"):
        return steps.random_tree(rng.getrandbits(32))
    if name == "narrow":
        narrower = [torch.float16, torch.bfloat16, *[torch.float32] * 2 * (dtype == "float64")]
        return rng.choice(["shifted", "exp", "sum"]), getattr(torch, dtype) if dtype in HALVES else rng.choice(narrower)
    return {"exp": _random_exp, "log": _random_log}.get(name, lambda rng: True)(rng)


def random_kernel(seed: int, dtype: str) -> Kernel:
    rng = random.Random(f"{seed} {dtype}")
    function, shape = rng.choice(FUNCTIONS), (rng.choice([6, 16, 37]), rng.choice([17, 24, 40, 67, 133, 300]))
    if dtype in HALVES:  # most faults change one element in 10,000, so a small case would pass
        shape = (300, shape[1])
    names = rng.sample([name for name, (_, where) in FAULTS.items() if function in where], rng.randint(1, 3))
    if "wide_sum" in names and "class_tree" in names:  # one sum cannot have both
        names.remove("wide_sum")
    return Kernel(function, dtype, shape, {name: _fault(name, dtype, rng) for name in names})
