"""cross_entropy.cu as a candidate, with its backward pass."""

from typing import Any

import torch

import zeroulp

row_losses, total_loss, gradient = (
    zeroulp.cuda.kernel("cross_entropy.cu", name) for name in ("row_losses", "total_loss", "gradient")
)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, label: torch.Tensor, reduction: str) -> torch.Tensor:
        rows, classes = x.shape
        losses, saved, loss, divisor = x.new_empty(rows), x.new_empty(rows, 2), x.new_empty(()), x.new_ones(())
        row_losses(rows, 32, (losses, saved, x, label, classes))
        if reduction != "none":
            total_loss(1, 32, (loss, divisor, losses, label, rows, reduction == "mean"))
        ctx.save_for_backward(saved, divisor, x, label)
        return losses if reduction == "none" else loss

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        saved, divisor, x, label = ctx.saved_tensors
        (rows, classes), dx = x.shape, torch.empty_like(x)
        gradient(rows, 32, (dx, saved, divisor, x, label, upstream.expand(rows).contiguous(), classes))
        return dx, None, None


def cross_entropy(input: torch.Tensor, target: torch.Tensor, reduction: str = "mean") -> Any:
    if input.dtype != torch.float32 or input.ndim != 2 or target.dtype != torch.int64 or not input.numel():
        raise zeroulp.Unsupported("cross_entropy.cu takes rows of float32, and class indices.")
    return CrossEntropy.apply(input.contiguous(), target.contiguous(), reduction)  # type: ignore[no-untyped-call]
