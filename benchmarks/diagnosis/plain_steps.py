"""The steps of the random kernels, one addition at a time. Tensors are (rows, terms)."""

import math
import random
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np
import torch

from harness.arithmetic.functions import FUNCTIONS
from harness.ops.dtypes import HALVES

Tensor = torch.Tensor
NestedSum = Any  # a term's number, or a list of trees that are added first to last


def through_numpy(function: Callable[[Any], Any]) -> Callable[[Tensor], Tensor]:
    return lambda x: torch.from_numpy(function(x.numpy())).to(x.dtype)


torch_log = through_numpy(FUNCTIONS["sleef.log"].compute)  # PyTorch has no operator for its kernels' log


def fma(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return c.addcmul(a, b)


def torch_exp(z: Tensor, scalar_leftovers: bool = False) -> Tensor:
    """Out of log_softmax's backward kernel: g - exp(y) * sum(g)."""
    y = torch.nn.functional.pad(z, (0, 1))
    g = torch.zeros_like(y)
    g[:, -1] = -1
    e = torch._log_softmax_backward_data(g, y, 1, y.dtype)[:, :-1]
    if scalar_leftovers:
        whole = z.shape[1] // 8 * 8
        e[:, whole:] = torch._log_softmax_backward_data(g[..., None], y[..., None], 1, y.dtype)[:, whole:-1, 0]
    return e


def polynomial_exp(z: Any, degree: int) -> Any:
    whole = np.rint(np.maximum(z, -800) * math.log2(math.e))
    rest = (np.maximum(z, -800).astype(np.longdouble) - whole * np.log(np.longdouble(2))).astype(z.dtype)
    series = reduce(lambda total, k: total * rest + 1 / math.factorial(k), range(degree, -1, -1), np.zeros_like(z))
    return np.ldexp(series, whole.astype(np.int32))


def by_tree(tree: NestedSum, terms: Tensor) -> Tensor:
    plain = not terms.requires_grad and terms.dtype in (torch.float32, torch.float64)
    columns = list(terms.numpy().T.copy()) if plain else list(terms.T)  # NumPy adds short vectors faster

    def total(node: NestedSum) -> Any:
        return columns[node] if isinstance(node, int) else reduce(lambda a, b: a + b, map(total, node))

    return torch.as_tensor(total(tree))[:, None]


def wide_sum(terms: Tensor) -> Tensor:
    wide = np.longdouble if terms.dtype == torch.float64 else np.float64
    return through_numpy(lambda e: e.astype(wide).cumsum(1)[:, -1:].astype(e.dtype))(terms)


def _halved(nodes: list[NestedSum]) -> NestedSum:
    while len(nodes) > 1:
        half = 1 << (len(nodes) - 1).bit_length() - 1
        nodes = [[node, *nodes[place + half : place + half + 1]] for place, node in enumerate(nodes[:half])]
    return nodes[0]


def _paired(nodes: list[NestedSum]) -> NestedSum:
    return nodes[0] if len(nodes) == 1 else _paired([nodes[i : i + 2] for i in range(0, len(nodes), 2)])


def _lanes(count: int, lanes: int) -> list[NestedSum]:
    return [list(range(lane, count, lanes)) for lane in range(min(lanes, count))]


def torch_order(terms: Tensor, dtype: str, is_softmax: bool) -> Tensor:
    """For 16 terms or more."""
    count = terms.shape[1]
    if dtype in HALVES and is_softmax:
        return by_tree([_halved(_lanes(count // 8 * 8, 8)), *range(count // 8 * 8, count)], terms)
    return by_tree(_lanes(count, 4) if dtype == "float64" else _halved(_lanes(count, 8 << (dtype in HALVES))), terms)


def torch_dot(g: Tensor, y: Tensor, dtype: str) -> Tensor:
    """In float32 PyTorch fuses the products of the last partial block."""
    whole, rest = g.shape[1] // 8 * 8, g.shape[1] % 8
    if dtype != "float32" or not rest:
        return torch_order(g * y, dtype, False)
    lanes = torch.cat([by_tree(lane, g * y) for lane in _lanes(whole, 8)], 1)
    lanes[:, :rest] = fma(g[:, whole:], y[:, whole:], lanes[:, :rest])
    return by_tree(_halved(list(range(8))), lanes)


def random_tree(seed: int) -> Callable[[int], NestedSum]:
    """A tree for each count: with no pattern at all, or lanes or tiles of any size."""

    @cache
    def tree(count: int) -> NestedSum:
        rng = random.Random(seed)
        kind, size = rng.choice(["shapeless", "lanes", "tiles"]), rng.choice([2, 3, 5, 6, 7, 12, 16, 32])
        joins: list[Callable[[list[NestedSum]], NestedSum]] = [list, _halved, _paired]
        inner, outer = rng.choice(joins), rng.choice(joins)
        if kind == "lanes":
            return outer(_lanes(count, size + 1))
        if kind == "tiles":
            return outer([inner(list(range(start, min(start + size, count)))) for start in range(0, count, size)])
        nodes: list[NestedSum] = list(range(count))
        while len(nodes) > 1:
            nodes.append([nodes.pop(rng.randrange(len(nodes))) for _ in range(2)])
        return nodes[0]

    return tree
