"""Seeded inputs, and the calls that most witnesses make."""

from typing import Any

import torch
from torch import Tensor

from .call import Function


def randn(*shape: int, dtype: torch.dtype = torch.float32, seed: int = 0) -> Tensor:
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)).to(dtype)


def labels(classes: int, *shape: int) -> Tensor:
    return torch.randint(classes, shape, generator=torch.Generator().manual_seed(1))


def weights(*shape: int) -> Tensor:
    return randn(*shape, seed=2).abs() + 0.5


def leaf(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_()


def step(function: Function, x: Tensor, *args: Any, grad_output: Tensor | None = None, **options: Any) -> list[Tensor]:
    """Runs forward and backward. Returns the output and the gradient of every argument that takes one."""
    x = leaf(x)
    result = function(x, *args, **options)
    if grad_output is None:
        grad_output = randn(*result.shape, dtype=result.dtype, seed=3)
    inputs = [each for each in (x, *args) if isinstance(each, Tensor) and each.requires_grad]
    return [result.detach(), *torch.autograd.grad(result, inputs, grad_output)]


def classify(function: Function, rows: int, classes: int, **options: Any) -> list[Tensor]:
    """One step of a loss on random logits and labels."""
    return step(function, randn(rows, classes), labels(classes, rows), **options)


def classify_padded(function: Function, **options: Any) -> list[Tensor]:
    """One step of a loss on four rows of five classes, the last of them ignored."""
    return step(function, randn(4, 5), torch.tensor([1, 0, 4, options.get("ignore_index", -100)]), **options)
