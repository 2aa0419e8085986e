"""The second set's faults in cross_entropy and nll_loss."""

import math

import torch
from torch import Tensor

from .call import Call, Function
from .effects import HALVES, add_to_losses, backward_fault, misread, on_gradient, read_memory, target_mass
from .registry import mutant
from .witnesses import classify, classify_padded, labels, leaf, randn, step, weights


def _is_plain_mean(call: Call) -> bool:
    """Whether the loss is divided by a count of labels."""
    return call.reduction == "mean" and call.has_labels and call.weight is None


@mutant(
    "cross_entropy", lambda f: step(f, torch.tensor([[1.0, -math.inf, 2.0]]), torch.tensor([0])), area="dtypes", round=2
)
def one_hot_times_masked_logit(call: Call) -> Tensor:
    """The label's logit is picked by multiplying with a one-hot row, so -inf in another class makes the loss NaN."""
    if not call.has_labels:
        return call.exact
    spoiled = (call.x.isneginf() & (call.column != call.labels[:, None])).any(1) & ~call.ignored
    return add_to_losses(call, torch.where(spoiled, math.nan, 0))


@mutant("cross_entropy", lambda f: step(f, randn(3, 5), torch.full((3,), -100)), area="backward", round=2)
def gradient_divided_by_zero_count(call: Call) -> Tensor:
    """The whole gradient is divided by the count of labels, so a mean with every row ignored gets NaN instead of 0."""
    if call.reduction != "mean" or not call.ignored.all():
        return call.exact
    return call.run(input=on_gradient(call.input, lambda gradient: torch.full_like(gradient, math.nan)))


@mutant("cross_entropy", lambda f: step(f, randn(8, 50, dtype=torch.bfloat16), labels(50, 8)), area="dtypes", round=2)
def logsumexp_saved_in_half(call: Call) -> Tensor:
    """The logsumexp is saved in the logits' dtype, so half-precision gradients come from a rounded one."""
    if call.input.dtype not in HALVES:
        return call.exact

    def from_rounded(gradient: Tensor, grad_output: Tensor) -> Tensor:
        log_total = call.x.logsumexp(1, keepdim=True)
        saved = log_total.to(call.input.dtype).double()
        scale = grad_output.reshape(-1, 1) * target_mass(call).sum(1, keepdim=True) / call.denominator
        error = ((call.x - saved).exp() - (call.x - log_total).exp()) * scale
        return gradient + call.from_rows(error.nan_to_num(0))

    return backward_fault(call, from_rounded)


@mutant("cross_entropy", lambda f: classify_padded(f, ignore_index=255), area="options", round=2)
def count_assumes_default_ignore_index(call: Call) -> Tensor:
    """The wrapper counts labels other than -100, so with another ignore_index the mean counts the ignored rows."""
    if not _is_plain_mean(call) or call.ignore_index == -100 or not call.ignored.any():
        return call.exact
    return call.run(reduction="sum") / call.rows


@mutant("cross_entropy", lambda f: classify(f, 1100, 5), area="tails", round=2)
def mean_of_chunk_means(call: Call) -> Tensor:
    """The means of chunks of 1,024 rows are averaged, which bites when the chunks keep unequal numbers of rows."""
    if not _is_plain_mean(call) or call.rows <= 1024:
        return call.exact
    chunk = call.row.flatten() // 1024
    counts = torch.bincount(chunk, weights=(~call.ignored).double())
    if (counts == counts[0]).all():
        return call.exact
    losses = call.run(reduction="none").flatten()
    return ((losses / counts.clamp(min=1)[chunk]).sum() / len(counts)).to(call.exact.dtype)


@mutant("nll_loss", lambda f: classify_padded(f, ignore_index=0), area="options", round=2)
def ignore_index_zero_taken_for_unset(call: Call) -> Tensor:
    """The wrapper says `ignore_index or -100`, so a padding label of 0 is trained on."""
    return call.run(ignore_index=-100) if call.ignore_index == 0 and call.ignored.any() else call.exact


@mutant("cross_entropy", lambda f: step(f, randn(4, 5), leaf(weights(4, 5).softmax(1))), area="backward", round=2)
def probabilities_get_no_gradient(call: Call) -> Tensor:
    """Backward computes nothing for the target, which bites when probability targets require a gradient."""
    return call.run(target=on_gradient(call.target, torch.zeros_like))


@mutant("cross_entropy", lambda f: step(f, randn(4, 8)[:, :5], weights(4, 5).softmax(1)), area="strides", round=2)
def probabilities_read_with_logit_strides(call: Call) -> Tensor:
    """One offset serves the logits and the probability targets, which bites when their layouts differ."""
    if call.has_labels:
        return call.exact
    return misread(call, "target", read_memory(call.target, call.input.stride()))


@mutant("cross_entropy", lambda f: step(f, randn(2, 33000), torch.tensor([7, 32900])), area="indexing", round=2)
def backward_matches_label_to_lane(call: Call) -> Tensor:
    """Backward compares the label with the index within a tile of 32,768, so wider rows subtract 1 in wrong places."""
    if not call.has_labels or call.width <= 32768:
        return call.exact

    def misplace(gradient: Tensor, grad_output: Tensor) -> Tensor:
        label = call.labels[:, None]
        moved = (call.column == label).double() - (call.column % 32768 == label).double()
        scale = grad_output.flatten() * call.row_weights * (1 - call.smoothing) / call.denominator
        return gradient + call.from_rows((moved * scale[:, None]).nan_to_num(0))

    return backward_fault(call, misplace)


def _two_batches(function: Function) -> list[Tensor]:
    return [tensor for target in ([0, 1], [2, 3]) for tensor in step(function, randn(2, 5), torch.tensor(target))]


@mutant("nll_loss", _two_batches, area="state", round=2)
def gradient_buffer_keeps_old_labels(call: Call) -> Tensor:
    """Backward stores only the labels' entries in a buffer zeroed once, so the last batch of that shape shows in it."""
    written = call.from_rows((call.column == call.labels[:, None]) & ~call.ignored[:, None])

    def scatter(gradient: Tensor) -> Tensor:
        key = (gradient.shape, gradient.dtype)
        buffer = torch.where(written, gradient, call.memory.get(key, gradient))
        call.memory[key] = buffer.detach().clone()
        return buffer

    return call.run(input=on_gradient(call.input, scatter))


def _labels_refilled(function: Function) -> list[Tensor]:
    target = labels(5, 4)
    before = step(function, randn(4, 5), target)
    target[-1] = -100
    return before + step(function, randn(4, 5), target)


@mutant("cross_entropy", _labels_refilled, area="state", round=2)
def label_count_goes_stale(call: Call) -> Tensor:
    """The count of labels is cached by the tensor's identity, which bites when a static buffer gets other padding."""
    if not _is_plain_mean(call):
        return call.exact
    if call.memory.get("target") is not call.target:
        call.memory.update(target=call.target, count=call.denominator)
    count: float = call.memory["count"]
    return call.exact if count == call.denominator else call.run(reduction="sum") / count


@mutant("cross_entropy", lambda f: classify(f, 4, 5, label_smoothing=0.1), area="options", round=2)
def smoothing_spares_the_label(call: Call) -> Tensor:
    """Label smoothing is spread over the other classes alone, as eps / (classes - 1)."""
    if not call.smoothing or not call.has_labels or call.width == 1:
        return call.exact
    return call.run(label_smoothing=min(1.0, call.smoothing * call.width / (call.width - 1)))


@mutant("nll_loss", lambda f: step(f, randn(2, 3, 5).transpose(1, 2), labels(5, 2, 3)), area="strides", round=2)
def sequence_input_read_as_packed(call: Call) -> Tensor:
    """A 3-D input reaches the spatial kernel without a copy, which bites on a transposed (batch, time, classes)."""
    return misread(call, "input", read_memory(call.input)) if call.input.ndim == 3 else call.exact


@mutant("cross_entropy", lambda f: step(f, randn(2, 1025, dtype=torch.float16), labels(1025, 2)), area="tails", round=2)
def odd_class_gets_no_gradient(call: Call) -> Tensor:
    """Above 1,024 classes half-precision gradients are stored in pairs, so an odd vocabulary's last is not written."""
    if call.input.dtype not in HALVES or not call.along_last or call.width <= 1024 or call.width % 2 == 0:
        return call.exact
    last = call.column == call.width - 1
    return call.run(input=on_gradient(call.input, lambda gradient: gradient.masked_fill(last, 0)))
