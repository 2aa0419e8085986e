"""PyTorch's own steps, from which the modules in faults/ take all that their fault does not touch."""

import torch
import torch.nn.functional as F


def shifted(x, dim):
    return x - x.detach().amax(dim, keepdim=True)


def denominator(losses, target, weight, ignore_index):
    if target.is_floating_point():
        return losses.numel()
    kept = target[target != ignore_index]
    return len(kept) if weight is None else weight[kept].sum()


def reduced(losses, total, reduction, count):
    if reduction == "none":
        return losses
    return total(losses.flatten()) / (count if reduction == "mean" else 1)


def from_log_probabilities(y, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0):
    classes = y.shape[1]
    per_class = 1 if weight is None else weight.view(-1, *[1] * (y.dim() - 2))
    if target.is_floating_point():
        terms = y * (target * (1 - label_smoothing) + label_smoothing / classes) * per_class
        return -terms.sum(1) if reduction == "none" else -reduced(terms, torch.sum, reduction, y.numel() // classes)
    nll = F.nll_loss(y, target, weight, ignore_index=ignore_index, reduction=reduction)
    if not label_smoothing:
        return nll
    uniform = (-(y * per_class).sum(1)).masked_fill(target == ignore_index, 0)
    uniform = reduced(uniform, torch.sum, reduction, denominator(uniform, target, weight, ignore_index))
    return (1 - label_smoothing) * nll + uniform * (label_smoothing / classes)


class _WithBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y, backward):
        ctx.gradient = lambda g: backward(g, y)
        return y.clone()

    @staticmethod
    def backward(ctx, g):
        return ctx.gradient(g), None, None


with_backward = _WithBackward.apply  # (x, y, backward): gives y, and backward(g, y) as the gradient of x


class NoMoreEvidence:
    """An inquiry that leaves the verifier with the samples that it was given."""

    def sharpen(self, contests):
        return False

    def is_won_elsewhere(self, contest):
        return False
