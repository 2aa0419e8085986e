"""Seeded kernels whose arithmetic is known, some of it outside every menu, and which sentences are true of each."""

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.diagnosis import plain_steps as steps
from harness.arithmetic.functions import FUNCTIONS

Array = Any  # of NumPy, whose arithmetic has no types

OPERATIONS = ("logsumexp", "logsumexp", "log_softmax", "softmax", "cross_entropy", "sum", "mean", "rms_norm")
Function = Callable[[Array], Array]


def _by_torch(name: str) -> Function:
    return lambda x: getattr(torch, name)(torch.from_numpy(np.array(x))).numpy()


def _rounded_once(function: Function) -> Function:
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


EXPS: dict[str, Function] = {
    "numpy": np.exp,
    "torch": _by_torch("exp"),
    "rounded once": _rounded_once(np.exp),
    "series": lambda z: steps.polynomial_exp(z, 7),  # from here on, in no menu
    "squared": lambda z: np.exp(z / 2) ** 2,
    "expm1": lambda z: np.where(z > -0.5, 1 + np.expm1(z), np.exp(z)),
}
LOGS: dict[str, Function] = {
    "numpy": np.log,
    "torch": _by_torch("log"),
    "rounded once": _rounded_once(np.log),
    "base two": lambda s: np.log2(s) * math.log(2),
    "of the root": lambda s: 2 * np.log(np.sqrt(s)),  # from here on, in no menu
    "of a third": lambda s: np.log(s / 3) + math.log(3),
}
ORDERS = ("numpy", "in turn", "float64", "tree", "tree", "tree", "largest first", "by value")
# The last steps of each operation. Those after the bar are in no menu.
ENDINGS = {
    "logsumexp": "plain plain log1p | mean",
    "log_softmax": "plain plain late log1p | mean",
    "cross_entropy": "plain plain late log1p | mean",
    "softmax": "divide reciprocal | root",
    "sum": "plain",
    "mean": "divide reciprocal | root",
    "rms_norm": "reciprocal divide | power",
}


class Kernel(NamedTuple):
    op: str
    dtype: str
    shape: tuple[int, int]
    exp: str
    log: str
    order: str
    tree: Callable[[int], Any]
    ending: str
    work: str  # float32; float64, rounded once at the end; or the half type, to which every step is rounded

    def add(self, terms: Array) -> Array:
        """As (rows, 1)."""
        if self.order == "tree":
            return steps.by_tree(self.tree(terms.shape[1]), torch.from_numpy(terms)).numpy()
        if self.order in ("numpy", "float64"):
            return terms.sum(1, np.float64 if self.order == "float64" else None, keepdims=True).astype(terms.dtype)
        if self.order == "by value":  # the larger and the smaller half apart
            is_large = terms > np.median(terms, 1, keepdims=True)
            return (terms * is_large).sum(1, keepdims=True) + (terms * ~is_large).sum(1, keepdims=True)
        return (-np.sort(-terms, 1) if self.order == "largest first" else terms).cumsum(1)[:, -1:]

    def _stored(self, values: Array) -> Array:
        return (
            torch.from_numpy(np.array(values))
            .to(getattr(torch, self.work))
            .to(torch.from_numpy(values[:0]).dtype)
            .numpy()
        )

    def _scaled(self, values: Array, by: Any) -> Array:
        if self.ending == "root":
            return values / np.sqrt(by) / np.sqrt(by)
        return values * self._stored(1 / by) if self.ending == "reciprocal" else values / by

    def _log_sum(self, z: Array, terms: Array) -> Array:
        if self.ending == "log1p":
            return np.log1p(self._stored(self.add(np.where(z == 0, 0, terms))))
        total, count = self._stored(self.add(terms)), z.shape[1]
        return LOGS[self.log](total / count) + math.log(count) if self.ending == "mean" else LOGS[self.log](total)

    def on_rows(self, x: Array, eps: float) -> Array:
        stored, count = self._stored, np.full((1, 1), x.shape[1], x.dtype)
        if self.op in ("sum", "mean"):
            return (self.add(x) if self.op == "sum" else self._scaled(stored(self.add(x)), count))[:, 0]
        if self.op == "rms_norm":
            square = stored(stored(self.add(stored(x * x)) / count) + eps)
            return (
                x * stored(square**-1.5 * square)
                if self.ending == "power"
                else self._scaled(x, stored(np.sqrt(square)))
            )
        top = x.max(1, keepdims=True)
        z = stored(x - top)
        terms = stored(EXPS[self.exp](z))
        if self.op == "softmax":
            return self._scaled(terms, stored(self.add(terms)))
        log_sum = stored(self._log_sum(z, terms))
        if self.op == "logsumexp":
            return (log_sum + top)[:, 0]
        return x - stored(top + log_sum) if self.ending == "late" else z - log_sum

    def function(
        self, x: torch.Tensor, *more: Any, eps: float = 0, reduction: str = "", **options: Any
    ) -> torch.Tensor:
        is_wide = "float64" in (self.work, str(x.dtype).removeprefix("torch."))
        own = self if x.dtype == getattr(torch, self.dtype) else self._replace(work="float64" if is_wide else "float32")
        with np.errstate(all="ignore"):
            y = torch.from_numpy(own.on_rows((x.double() if is_wide else x.float()).numpy(), eps)).to(x.dtype)
        return torch.nn.functional.nll_loss(y, more[0], reduction=reduction) if self.op == "cross_entropy" else y


def random_kernel(seed: int) -> Kernel:
    rng = random.Random(seed)
    op, dtype = rng.choice(OPERATIONS), rng.choice(["float32"] * 6 + ["float16", "bfloat16"])
    shape = rng.randint(1, 4), rng.choice([5, 10, 17, 40, 133, 300, 1000])
    exp, log, order = rng.choice(list(EXPS)), rng.choice(list(LOGS)), rng.choice(ORDERS)
    ending = rng.choice(ENDINGS[op].replace("|", "").split())
    work = rng.choice(["float32"] * 9 + ["float64"] if dtype == "float32" else ["float32", dtype])
    return Kernel(op, dtype, shape, exp, log, order, steps.random_tree(rng.getrandbits(32)), ending, work)


def is_function(words: str, own: Function, kind: str) -> bool:
    """Whether the function that a sentence names gives this one's bits, on all but one argument in 200."""
    x = np.random.default_rng(0).uniform(*((-8, 0) if kind == "exp" else (1, 40)), 4000).astype(np.float32)
    if "read as a table" in words:
        return True  # it says no more than what was read
    named = (each for each in FUNCTIONS.values() if words == f"uses {each.words}")
    return any(np.mean(each.compute(x) != own(x)) < 0.005 for each in named)
