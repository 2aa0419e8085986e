"""Faults that outlive a call: caches, shared buffers and writes to the caller's tensors."""

import torch
from torch import Tensor

from .call import Call, Function
from .effects import backward_fault, misread, next_power_of_two, on_gradient, output, overwrite, target_mass
from .registry import mutant
from .witnesses import classify, labels, leaf, randn, step, weights


def _logits_after_backward(function: Function) -> list[Tensor]:
    logits = randn(4, 5)
    return [*step(function, logits, labels(5, 4)), logits]


@mutant("cross_entropy", _logits_after_backward)
def gradient_written_over_logits(call: Call) -> Tensor:
    """Backward saves memory by writing the gradient over contiguous logits, which bites if they are read again."""
    if not call.input.is_contiguous():
        return call.exact

    def store(gradient: Tensor) -> Tensor:
        call.input.data.copy_(gradient.detach())
        return gradient

    return call.run(input=on_gradient(call.input, store))


def _labels_after_forward(function: Function) -> list[Tensor]:
    target = torch.tensor([1, -100, 3])
    return [function(randn(3, 5), target), target]


@mutant("nll_loss", _labels_after_forward)
def ignored_labels_zeroed_in_place(call: Call) -> Tensor:
    """Ignored labels are set to 0 in the caller's contiguous tensor, which bites when the labels are used again."""
    if not call.target.is_contiguous() or not call.ignored.any():
        return call.exact
    result = call.run(target=call.target.clone())
    call.target.data.copy_(call.labels.reshape_as(call.target))
    return result


@mutant("softmax", lambda f: [f(randn(3, 4, seed=seed), dim=-1) for seed in (0, 1)])
def output_buffer_reused(call: Call) -> Tensor:
    """Without autograd the output buffer is kept, so the next call of that shape overwrites the last result."""
    if call.exact.requires_grad:
        return call.exact
    buffer: Tensor | None = call.memory.get("buffer")
    if buffer is not None and (buffer.shape, buffer.dtype) == (call.exact.shape, call.exact.dtype):
        buffer.data.copy_(call.exact)
    call.memory["buffer"] = call.exact.detach()
    return call.exact


@mutant("log_softmax", lambda f: [f(randn(37, width), dim=-1) for width in (8, 2000)])
def cache_key_lacks_width(call: Call) -> Tensor:
    """The block (1,024 or more) is cached by row count and dtype, so a later, wider input is cut off at it."""
    block = call.memory.setdefault((call.rows, call.input.dtype), max(1024, next_power_of_two(call.width)))
    return overwrite(call, call.column >= block, 0)


def _weight_updated_between_calls(function: Function) -> list[Tensor]:
    weight = weights(5)
    before = classify(function, 6, 5, weight=weight, reduction="sum")
    return before + classify(function, 6, 5, weight=weight.mul_(2), reduction="sum")


@mutant("nll_loss", _weight_updated_between_calls)
def weight_copy_goes_stale(call: Call) -> Tensor:
    """A copy of the class weights is cached by the tensor's identity, so an update in place goes unseen."""
    if call.weight is None:
        return call.exact
    if call.memory.get("weight") is not call.weight:
        call.memory.update(weight=call.weight, copy=call.weight.detach().clone())
    return misread(call, "weight", call.memory["copy"])


def _two_forwards_then_backward(function: Function) -> list[Tensor]:
    batches = [leaf(randn(4, 5, seed=seed)) for seed in (0, 1)]
    return list(torch.autograd.grad([function(batch, labels(5, 4)) for batch in batches], batches))


@mutant("cross_entropy", _two_forwards_then_backward)
def logsumexp_in_shared_workspace(call: Call) -> Tensor:
    """Logsumexps are saved in one workspace per row count, so a second forward spoils the first one's backward."""
    own = call.x.logsumexp(1, keepdim=True)
    call.memory[call.rows] = own

    def recompute(gradient: Tensor, grad_output: Tensor) -> Tensor:
        saved = call.memory.get(call.rows, own)
        if saved is own:
            return gradient
        scale = grad_output.reshape(-1, 1) * target_mass(call).sum(1, keepdim=True) / call.denominator
        error = ((call.x - saved).exp() - (call.x - own).exp()) * scale
        return gradient + call.from_rows(error.nan_to_num(0))

    return backward_fault(call, recompute)


def _backward_twice(function: Function) -> list[Tensor]:
    logits = leaf(randn(4, 5))
    loss = function(logits, labels(5, 4)) / 4
    return [torch.autograd.grad(loss, logits, retain_graph=True)[0] for _ in range(2)]


@mutant("cross_entropy", _backward_twice)
def saved_gradient_scaled_in_place(call: Call) -> Tensor:
    """Backward scales its saved gradient in place, so a second backward also carries the first one's grad_output."""
    earlier: list[Tensor] = []

    def compound(grad_output: Tensor) -> Tensor:
        earlier.append(grad_output * earlier[-1] if earlier else grad_output.clone())
        return earlier[-1]

    return on_gradient(call.exact, compound)


def _two_training_steps(function: Function) -> list[Tensor]:
    weight = leaf(weights(8))
    return [tensor for seed in (0, 1) for tensor in step(function, randn(3, 8, seed=seed), (8,), weight)]


@mutant("layer_norm", _two_training_steps)
def weight_gradient_not_cleared(call: Call) -> Tensor:
    """A weight's gradient buffer is zeroed only when made, so its second backward includes the first."""
    weight = call.weight
    if weight is None:
        return call.exact
    if "weight" not in call.memory or call.memory["weight"] is not weight:
        call.memory.update(weight=weight, totals=[])
    totals: list[Tensor] = call.memory["totals"]

    def accumulate(gradient: Tensor) -> Tensor:
        total = gradient + totals.pop() if totals else gradient
        totals.append(total.detach().clone())
        return total

    return call.run(weight=on_gradient(weight, accumulate))


@mutant("mean", lambda f: [f(randn(40000, seed=seed)) for seed in (0, 1)])
def semaphore_not_reset(call: Call) -> Tensor:
    """Above 32,768 elements the last block's counter is not reset, so a repeat of that shape gets the old result."""
    if call.width <= 32768:
        return call.exact
    launch = (call.rows, call.width, call.exact.dtype)
    if call.memory.get("launch") != launch:
        call.memory.update(launch=launch, result=call.exact.detach().clone())
    return output(call, call.memory["result"])
