"""Ways to spoil part of PyTorch's result and keep the bits of the rest."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .call import Call

HALVES = (torch.float16, torch.bfloat16)


def next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def unchanged(right: Tensor, wrong: Tensor) -> Tensor:
    return (right == wrong) | (right.isnan() & wrong.isnan())


def merge(right: Tensor, wrong: Tensor) -> Tensor:
    """`wrong` in the dtype of `right`, whose NaNs and signed zeros are kept where the two agree."""
    wrong = wrong.reshape(right.shape).to(right.dtype)
    same = unchanged(right, wrong)
    return right if same.all() else torch.where(same, right, wrong)


def with_value(tensor: Tensor, value: Tensor) -> Tensor:
    """A tensor that holds `value` and passes its gradient to `tensor`."""
    result = tensor.clone()
    result.detach().copy_(value)
    return result


def output(call: Call, value: Tensor) -> Tensor:
    """A fault of the forward kernel alone."""
    return with_value(call.exact, merge(call.exact.detach(), value))


def overwrite(call: Call, where: Tensor, value: Tensor | float) -> Tensor:
    """Replaces outputs, given as rows. Memory that a kernel never wrote is modelled as 0."""
    return output(call, call.from_rows(torch.where(where, value, call.y)))


def on_gradient(tensor: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """An alias of `tensor` whose gradient goes through `change`."""
    if not (tensor.requires_grad and torch.is_grad_enabled()):
        return tensor

    def hook(gradient: Tensor | None) -> Tensor | None:
        if gradient is None:
            return None
        changed = change(gradient)
        # An alias is passed on as it is: it may carry a hook of its own.
        return changed if changed.is_set_to(gradient) else merge(gradient, changed)

    alias = tensor[...]
    alias.register_hook(hook)  # type: ignore[no-untyped-call]
    return alias


def backward_fault(call: Call, change: Callable[[Tensor, Tensor], Tensor], of: str = "input") -> Tensor:
    """Replaces the gradient of one argument by `change(gradient, grad_output)`."""
    latest: dict[str, Tensor] = {}

    def remember(grad_output: Tensor) -> Tensor:
        latest["grad_output"] = grad_output
        return grad_output

    argument = on_gradient(call.arguments[of], lambda gradient: change(gradient, latest["grad_output"]))
    return on_gradient(call.run(**{of: argument}), remember)


def backward_with(call: Call, **changes: Any) -> Tensor:
    """The right output, with the gradients of a call that has other arguments."""
    return with_value(call.run(**changes), call.exact.detach())


def read_memory(tensor: Tensor, strides: Sequence[int] | None = None, shift: int = 0) -> Tensor:
    """What a kernel loads through these strides (contiguous by default). Past the allocation it finds 0."""
    if strides is None:
        strides = [math.prod(tensor.shape[dim + 1 :]) for dim in range(tensor.ndim)]
    start = int(tensor.storage_offset()) + shift
    end = start + 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, strides, strict=True))
    stored = tensor.untyped_storage().nbytes() // tensor.element_size()
    memory = tensor.detach().as_strided([stored], [1], 0)
    return torch.cat([memory, memory.new_zeros(max(0, end - stored))]).as_strided(tensor.shape, strides, start)


def misread(call: Call, name: str, loaded: Tensor) -> Tensor:
    """The result when the kernel loads other values for one argument."""
    argument = call.arguments[name]
    if unchanged(argument, loaded).all():
        return call.exact
    return call.run(**{name: with_value(argument, loaded)})


def add_to_losses(call: Call, error: Tensor) -> Tensor:
    """Adds an error to each row's loss, before the reduction."""
    if not error.any():
        return call.exact
    if call.reduction != "none":
        error = error.sum() / call.denominator
    return output(call, call.exact.detach().double() + error.reshape(call.exact.shape))


def target_mass(call: Call) -> Tensor:
    """The factor of each log-probability in its row's loss, shaped (rows, width)."""
    target = (call.column == call.labels[:, None]).double() if call.has_labels else call.to_rows(call.target)
    smoothed = target * (1 - call.smoothing) + call.smoothing / call.width
    return (smoothed * call.class_weights).masked_fill(call.ignored[:, None], 0)


def miscount(call: Call, times: Tensor | float = 1.0, zeros: int = 0) -> Tensor:
    """The result when the sum of exponentials takes each column `times` times, and `zeros` logits of 0 besides."""
    x = call.x
    log_total = x.logsumexp(1, keepdim=True)
    shares = (x - log_total).exp()
    excess = (shares * (times - 1)).sum(1, keepdim=True)
    if zeros:
        excess = excess + zeros * (-log_total).exp()
    rounds_away = excess.abs() < torch.finfo(call.accumulator).eps / 2
    error = excess.clamp(min=-1).log1p().masked_fill(rounds_away | ~log_total.isfinite(), 0)
    if call.offers == "softmax":
        return output(call, call.from_rows(call.y * (-error).exp()))
    if call.offers == "log_softmax":
        return output(call, call.from_rows(call.y - error))
    if call.offers == "logsumexp":
        return output(call, call.exact.detach().flatten() + error.flatten())
    return add_to_losses(call, (error.flatten() * target_mass(call).sum(1)).masked_fill(call.ignored, 0))


def affine(call: Call, normalized: Tensor) -> Tensor:
    """Applies a norm's weight and bias to rows."""
    bias = call.arguments.get("bias")
    if call.weight is not None:
        normalized = normalized * call.weight.detach().flatten()
    return normalized if bias is None else normalized + bias.detach().flatten()
