"""The fourth set's faults in linear_cross_entropy and kl_div."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .call import Call, Function
from .effects import HALVES, backward_fault, misread, output, read_memory
from .registry import Witness, mutant
from .witnesses import labels, leaf, randn, step


def _head(rows: int, width: int, classes: int, dtype: torch.dtype, *, prompt: int = 0, **options: Any) -> Witness:
    """One step of a head with a bias. The first `prompt` tokens are ignored."""

    def witness(f: Function) -> list[Tensor]:
        target = labels(classes, rows).masked_fill(torch.arange(rows) < prompt, -100)
        weight, bias = leaf(randn(classes, width, dtype=dtype, seed=1) / width), leaf(randn(classes, dtype=dtype))
        x = randn(rows, width, dtype=dtype)
        return step(lambda x, w, b: f(x, w, target, linear_bias=b, **options), x, weight, bias)

    return witness


def _classes(call: Call) -> int:
    """The size of the vocabulary, or 0 for a call that no fused kernel takes."""
    weight = call.arguments["linear_weight"]
    return len(weight) if weight.ndim == 2 and call.input.ndim == 2 and call.has_labels else 0


def _logits(call: Call) -> Tensor:
    return functional.linear(call.input, call.arguments["linear_weight"], call.arguments.get("linear_bias")).detach()


def _token_weights(call: Call) -> Tensor:
    return (~call.ignored).double() if call.weight is None else call.row_weights


def _logit_gradient(call: Call, grad_output: Tensor) -> Tensor:
    with torch.enable_grad():
        logits = leaf(_logits(call).to(call.accumulator))
        loss = functional.cross_entropy(
            logits,
            call.target,
            None if call.weight is None else call.weight.to(logits.dtype),
            ignore_index=call.ignore_index,
            reduction=call.reduction,
            label_smoothing=call.smoothing,
        )
        return torch.autograd.grad(loss, logits, grad_output.to(loss.dtype))[0]


@mutant("linear_cross_entropy", _head(1100, 4, 5, torch.float32, prompt=900), area="options", round=4)
def chunk_means_ignore_their_counts(call: Call) -> Tensor:
    """The means of chunks of 1,024 tokens are weighted by length, which bites when ignored tokens fall unevenly."""
    if not _classes(call) or call.reduction != "mean" or call.rows <= 1024 or not call.ignored.any():
        return call.exact
    chunks = zip(torch.split(call.run(reduction="none"), 1024), torch.split(_token_weights(call), 1024), strict=True)
    parts = [loss.double().sum() / count.sum().clamp(min=1e-9) * len(loss) for loss, count in chunks]
    return (torch.stack(parts).sum() / call.rows).to(call.exact.dtype)


@mutant("linear_cross_entropy", _head(4, 2, 32769, torch.float16, label_smoothing=0.1), area="tails", round=4)
def smoothing_divides_by_padded_vocabulary(call: Call) -> Tensor:
    """Above 32,768 classes half-precision smoothing is spread over the vocabulary rounded up to tiles of 4,096."""
    classes = _classes(call)
    if call.input.dtype not in HALVES or not call.smoothing or classes <= 32768 or classes % 4096 == 0:
        return call.exact
    padded = -(-classes // 4096) * 4096
    return output(call, call.exact.detach() - call.smoothing * (1 - classes / padded) * call.run(label_smoothing=1.0))


@mutant("linear_cross_entropy", _head(2100, 4, 5, torch.float32), area="backward", round=4)
def bias_gradient_kept_from_last_chunk(call: Call) -> Tensor:
    """Each chunk of 2,048 tokens overwrites the bias's gradient instead of adding to it."""
    if not _classes(call) or call.arguments.get("linear_bias") is None or call.rows <= 2048:
        return call.exact
    start = (call.rows - 1) // 2048 * 2048
    return backward_fault(call, lambda _, upstream: _logit_gradient(call, upstream)[start:].sum(0), of="linear_bias")


@mutant("linear_cross_entropy", _head(3, 2304, 5, torch.bfloat16), area="backward", round=4)
def upstream_gradient_scales_one_block(call: Call) -> Tensor:
    """The weight's gradient is made in forward and scaled afterwards, but only in its first 2,048 features."""
    if not _classes(call) or call.reduction == "none" or call.width <= 2048:
        return call.exact

    def unscaled(gradient: Tensor, grad_output: Tensor) -> Tensor:
        if grad_output == 1:
            return gradient
        stored = _logit_gradient(call, torch.ones_like(grad_output)).T @ call.x[:, 2048:].to(call.accumulator)
        return torch.cat([gradient[:, :2048], stored.to(gradient.dtype)], 1)

    return backward_fault(call, unscaled, of="linear_weight")


@mutant("linear_cross_entropy", _head(2, 2, 20000, torch.bfloat16), area="backward", round=4)
def small_gradients_filtered_after_the_mean(call: Call) -> Tensor:
    """Above 16,384 classes bfloat16 backward skips logit gradients under 2^-12, tested after dividing by the count."""
    if call.input.dtype != torch.bfloat16 or _classes(call) <= 16384 or call.reduction != "mean":
        return call.exact

    def filtered(gradient: Tensor, grad_output: Tensor) -> Tensor:
        of_logits = _logit_gradient(call, torch.ones_like(grad_output))
        skipped = of_logits.masked_fill(of_logits.abs() >= 2**-12, 0)
        return gradient - skipped.T @ call.x.float() * grad_output

    return backward_fault(call, filtered, of="linear_weight")


@mutant("linear_cross_entropy", _head(3, 2, 9000, torch.float16), area="indexing", round=4)
def bias_offset_lost_between_vocabulary_splits(call: Call) -> Tensor:
    """In half precision the vocabulary is split into pieces of 8,192, and each piece loads the first one's bias."""
    bias = call.arguments.get("linear_bias")
    if call.input.dtype not in HALVES or bias is None or _classes(call) <= 8192:
        return call.exact
    return misread(call, "linear_bias", bias.detach()[torch.arange(len(bias)) % 8192])


@mutant("linear_cross_entropy", _head(300, 4, 5, torch.float32, prompt=256, reduction="sum"), area="options", round=4)
def ignored_chunk_ends_the_loop(call: Call) -> Tensor:
    """A chunk of 256 ignored tokens is taken for the final padding, so tokens after a long prompt are lost."""
    if not _classes(call):
        return call.exact
    empty = call.ignored[: call.rows // 256 * 256].reshape(-1, 256).all(1).nonzero()
    if not len(empty) or call.ignored[int(empty[0]) * 256 :].all():
        return call.exact
    losses = call.run(reduction="none").masked_fill(call.row.flatten() >= int(empty[0]) * 256, 0)
    if call.reduction == "none":
        return losses
    return (losses.double().sum() / (_token_weights(call).sum() if call.reduction == "mean" else 1)).to(losses.dtype)


def _distil(*shape: int, dtype: torch.dtype, top: bool = False, **options: Any) -> Witness:
    """One step between two random distributions. With `top`, most of the target is 0."""
    options.setdefault("reduction", "batchmean")

    def witness(f: Function) -> list[Tensor]:
        teacher = randn(*shape, seed=4)
        if top:
            teacher = teacher.masked_fill(teacher < 1, -math.inf)
        target = teacher.log_softmax(-1) if options.get("log_target") else teacher.softmax(-1)
        x = randn(*shape).log_softmax(-1).to(dtype)
        return step(f, x, target.to(dtype).requires_grad_(not top), **options)

    return witness


def _divisor(call: Call) -> int:
    return {"mean": call.input.numel(), "batchmean": len(call.input)}.get(call.reduction, 1)


def _fused(call: Call, *, log_target: bool | None = None) -> bool:
    """Whether the target has the input's shape and, if one is given, this form."""
    return call.target.shape == call.input.shape and log_target in (None, bool(call.arguments.get("log_target")))


@mutant("kl_div", _distil(2, 3, 1100, dtype=torch.float32), area="options", round=4)
def batchmean_divides_by_tokens(call: Call) -> Tensor:
    """Above 1,024 classes (batch, tokens, classes) is flattened first, so "batchmean" divides by all the tokens."""
    if not _fused(call) or call.reduction != "batchmean" or call.input.ndim < 3 or call.width <= 1024:
        return call.exact
    return call.exact * (len(call.input) / call.rows)


@mutant("kl_div", _distil(2, 2100, dtype=torch.float16, top=True), area="dtypes", round=4)
def guard_for_zero_targets_underflows(call: Call) -> Tensor:
    """Above 2,048 classes targets are clamped to 1e-10 before the log. That is 0 in float16, so a 0 gives NaN."""
    if not _fused(call, log_target=False) or call.target.dtype != torch.float16 or call.width <= 2048:
        return call.exact
    zeros = call.target == 0
    return output(call, call.exact.detach().masked_fill(zeros if call.reduction == "none" else zeros.any(), math.nan))


@mutant("kl_div", _distil(2, 17000, dtype=torch.bfloat16, log_target=True), area="backward", round=4)
def remainder_backward_forgets_log_target(call: Call) -> Tensor:
    """Half-precision backward takes whole blocks of 16,384, then a remainder that never exponentiates a log target."""
    if not _fused(call, log_target=True) or call.input.dtype not in HALVES or call.width <= 16384:
        return call.exact
    remainder = call.column >= call.width // 16384 * 16384
    divisor = _divisor(call)
    target = call.target.detach().float()
    return backward_fault(call, lambda right, upstream: torch.where(remainder, -target * upstream / divisor, right))


@mutant("kl_div", _distil(2, 33000, dtype=torch.float32, reduction="sum"), area="tails", round=4)
def last_block_overlaps_the_one_before(call: Call) -> Tensor:
    """Above 32,768 classes the last block of 1,024 is moved back to fit, so a reduced loss counts the overlap twice."""
    if not _fused(call) or call.reduction == "none" or call.width <= 32768 or call.width % 1024 == 0:
        return call.exact
    twice = call.run(reduction="none").detach()[..., call.width - 1024 : call.width // 1024 * 1024].double().sum()
    divisor = _divisor(call)
    return output(call, call.exact.detach() + twice / divisor)


@mutant("kl_div", _distil(2, 4200, dtype=torch.float32, log_target=True), area="backward", round=4)
def target_gradient_takes_the_probability_form(call: Call) -> Tensor:
    """Above 4,096 classes the gradient of a log target lacks its factor exp(target)."""
    if not _fused(call, log_target=True) or call.width <= 4096:
        return call.exact
    slope = call.target.detach().double() - call.input.detach().double() + 1
    divisor = _divisor(call)
    return backward_fault(call, lambda _, grad_output: slope * grad_output / divisor, of="target")


@mutant(
    "kl_div",
    lambda f: step(f, randn(3, 300).log_softmax(-1), randn(3, 320, seed=4).softmax(-1)[:, :300], reduction="sum"),
    area="strides",
    round=4,
)
def target_read_with_the_inputs_row_stride(call: Call) -> Tensor:
    """Above 256 classes one row stride serves both tensors, so a teacher cut from a wider vocabulary is misread."""
    if not _fused(call) or call.width <= 256 or not call.input.is_contiguous() or call.target.stride(-1) != 1:
        return call.exact
    return misread(call, "target", read_memory(call.target))
