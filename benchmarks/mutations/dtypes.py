"""Faults in the precision and the range of number formats."""

import math

import torch
from torch import Tensor

from .call import Call
from .effects import HALVES, affine, backward_fault, output, overwrite
from .registry import mutant
from .witnesses import labels, randn, step


@mutant("softmax", lambda f: step(f, randn(2, 8, dtype=torch.float64), dim=-1))
def double_computed_in_float(call: Call) -> Tensor:
    """Every load is cast to float32, so float64 results have only float32's precision."""
    if call.exact.dtype != torch.float64:
        return call.exact
    return call.run(input=call.input.float(), dtype=None).double()


@mutant("log_softmax", lambda f: step(f, randn(4, 8, dtype=torch.bfloat16), dim=-1))
def bfloat16_store_truncates(call: Call) -> Tensor:
    """A bfloat16 store keeps the top 16 bits of the float instead of rounding to nearest."""
    if call.exact.dtype != torch.bfloat16:
        return call.exact
    wide = call.x.float().log_softmax(1)
    truncated = (wide.view(torch.int32) & -65536).view(torch.float32)
    return overwrite(call, wide.isfinite() & (truncated != wide.bfloat16()), truncated)


@mutant("softmax", lambda f: step(f, torch.tensor([[0.0, -95.0]]), dim=-1))
def subnormals_flushed(call: Call) -> Tensor:
    """Fast math flushes float32 subnormals, so a logit 87 to 103 below the maximum gets a probability of 0."""
    if call.exact.dtype == torch.float64:
        return call.exact
    return overwrite(call, call.y < torch.finfo(torch.float32).tiny, 0)


@mutant("cross_entropy", lambda f: step(f, randn(4, 5, dtype=torch.float16), labels(5, 4), reduction="none"))
def row_losses_stay_float(call: Call) -> Tensor:
    """Only the reduced loss is cast back, so half-precision logits with reduction="none" give float32 losses."""
    if call.exact.dtype in HALVES and call.reduction == "none":
        return call.exact.float()
    return call.exact


@mutant("softmax", lambda f: step(f, randn(2, 8, dtype=torch.float16), dim=-1, dtype=torch.float32))
def cast_after_computing(call: Call) -> Tensor:
    """`dtype=` casts the result instead of the input, which bites when it is not the input's dtype."""
    if call.exact.dtype == call.input.dtype:
        return call.exact
    return call.run(dtype=None).to(call.exact.dtype)


@mutant("softmax", lambda f: step(f, randn(2, 8) - 200, dim=-1))
def maximum_starts_at_flt_min(call: Call) -> Tensor:
    """The maximum starts at FLT_MIN instead of -FLT_MAX, so a row of very negative logits underflows."""
    exponentials = call.x.to(call.accumulator).exp()
    underflows = exponentials.amax(1, keepdim=True) < torch.finfo(call.accumulator).tiny
    return overwrite(call, underflows, exponentials / exponentials.sum(1, keepdim=True))


@mutant("cross_entropy", lambda f: step(f, randn(4, 5, dtype=torch.float64), labels(5, 4), label_smoothing=0.1))
def smoothing_passed_as_float(call: Call) -> Tensor:
    """label_smoothing reaches the kernel as a float32, which bites float64 logits unless it is exact in float32."""
    if call.input.dtype != torch.float64:
        return call.exact
    return call.run(label_smoothing=torch.tensor(call.smoothing, dtype=torch.float32).item())


@mutant(
    "cross_entropy",
    lambda f: step(f, randn(64, 500, dtype=torch.float16), labels(500, 64), grad_output=torch.tensor(1024.0).half()),
)
def loss_scale_applied_late(call: Call) -> Tensor:
    """The float16 gradient is stored before grad_output scales it, so under a loss scale small entries underflow."""
    if call.input.dtype != torch.float16 or call.reduction == "none":
        return call.exact

    def scale_late(gradient: Tensor, scale: Tensor) -> Tensor:
        unscaled = gradient.float() / scale.float()
        underflows = (unscaled.abs() < torch.finfo(torch.float16).tiny) & (scale.abs() > 1) & scale.isfinite()
        return torch.where(underflows, unscaled.half() * scale, gradient)

    return backward_fault(call, scale_late)


@mutant("rms_norm", lambda f: step(f, randn(2, 8, dtype=torch.float16) * 400, (8,)))
def square_overflows_half(call: Call) -> Tensor:
    """Elements are squared before the cast to float32, so a float16 row with a magnitude from 256 up becomes 0."""
    if call.input.dtype != torch.float16:
        return call.exact
    overflows = (call.x.abs() >= 256).any(1, keepdim=True)
    return overwrite(call, overflows & call.y.isfinite(), 0)


@mutant("sum", lambda f: step(f, randn(8, 9000, dtype=torch.bfloat16), dim=-1))
def atomics_in_half(call: Call) -> Tensor:
    """Blocks of 2,048 elements add atomically into the output, so longer half-precision sums round at every block."""
    if call.exact.dtype not in HALVES or call.width <= 2048:
        return call.exact
    total = torch.zeros(call.rows, dtype=call.exact.dtype)
    for block in call.x.tensor_split(list(range(2048, call.width, 2048)), dim=1):
        total += block.sum(1).to(total.dtype)
    return output(call, total)


@mutant("layer_norm", lambda f: step(f, randn(2, 16) + 1000, (16,)))
def variance_cancels(call: Call) -> Tensor:
    """The variance is E[x^2] - E[x]^2, which cancels in a row whose mean is over 100 times its deviation."""
    x = call.x.to(call.accumulator)
    mean = x.mean(1, keepdim=True)
    variance = x.square().mean(1, keepdim=True) - mean.square()
    deviation = call.x.std(1, correction=0, keepdim=True)
    cancels = (mean.abs() > 100 * deviation) & (deviation > 0)
    return overwrite(call, cancels, affine(call, (x - mean) * (variance + call.arguments.get("eps", 1e-5)).rsqrt()))


@mutant("logsumexp", lambda f: [f(torch.full((2, 4), -math.inf), dim=-1)])
def infinite_maximum_subtracted(call: Call) -> Tensor:
    """The maximum is subtracted even when infinite, so a row that is all -inf or holds +inf gives NaN."""
    return output(call, call.exact.detach().flatten().masked_fill(call.x.amax(1).isinf(), math.nan))
