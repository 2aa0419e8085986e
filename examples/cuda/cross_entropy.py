"""cross_entropy.cu as a candidate, with its backward pass."""

from typing import Any

import torch

import zeroulp

row_losses, mean_loss, gradient = (
    zeroulp.cuda.kernel("cross_entropy.cu", name) for name in ("row_losses", "mean_loss", "gradient")
)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        rows, classes = x.shape
        losses, saved, mean, kept = x.new_empty(rows), x.new_empty(rows, 2), x.new_empty(()), x.new_empty(())
        row_losses(rows, 32, (losses, saved, x, label, classes))
        mean_loss(1, 32, (mean, kept, losses, label, rows))
        ctx.save_for_backward(saved, kept, x, label)
        return mean

    @staticmethod
    def backward(ctx: Any, mean_grad: torch.Tensor) -> tuple[torch.Tensor, None]:
        saved, kept, x, label = ctx.saved_tensors
        dx = torch.empty_like(x)
        gradient(len(x), 32, (dx, saved, kept, x, label, mean_grad, x.shape[1]))
        return dx, None


def cross_entropy(input: torch.Tensor, target: torch.Tensor) -> Any:
    if input.dtype != torch.float32 or input.ndim != 2 or target.dtype != torch.int64 or not input.numel():
        raise zeroulp.Unsupported("cross_entropy.cu takes rows of float32, and class indices.")
    return CrossEntropy.apply(input.contiguous(), target.contiguous())  # type: ignore[no-untyped-call]
