"""The third set's faults in layer_norm and rms_norm. Each needs a size, a dtype and an option together."""

import torch
from torch import Tensor

from .call import Call, Function
from .effects import HALVES, backward_fault, misread, output, read_memory
from .registry import Witness, mutant
from .witnesses import leaf, randn, step, weights


def _weighted(rows: int, width: int, dtype: torch.dtype) -> Witness:
    """One step with a weight that takes a gradient."""
    return lambda f: step(f, randn(rows, width, dtype=dtype), (width,), leaf(weights(width).to(dtype)), eps=1e-5)


def _bias_alone(rows: int, width: int, dtype: torch.dtype) -> Witness:
    """One step with a bias that takes a gradient, and no weight."""
    return lambda f: step(f, randn(rows, width, dtype=dtype), (width,), None, leaf(weights(width).to(dtype)))


def _normalized(call: Call) -> Tensor:
    """The rows of a layer norm before its weight and bias."""
    centred = call.x - call.x.mean(1, keepdim=True)
    eps: float = call.arguments.get("eps", 1e-5)
    return centred * (centred.square().mean(1, keepdim=True) + eps).rsqrt()


def _inverse_rms(call: Call) -> Tensor:
    """The factor of each row of an RMS norm, shaped (rows, 1)."""
    eps: float | None = call.arguments.get("eps")
    return (call.x.square().mean(1, keepdim=True) + (torch.finfo(call.accumulator).eps if eps is None else eps)).rsqrt()


@mutant("layer_norm", _bias_alone(2, 2048, torch.float16), area="options", round=3)
def vector_path_adds_bias_only_with_weight(call: Call) -> Tensor:
    """Half-precision rows above 1,024 and a multiple of 8 take a vector path that adds a bias only beside a weight."""
    if call.input.dtype not in HALVES or call.width <= 1024 or call.width % 8:
        return call.exact
    if call.weight is not None or call.arguments.get("bias") is None:
        return call.exact
    return output(call, call.run(bias=None).detach())


@mutant("layer_norm", _weighted(4200, 16, torch.float32), area="tails", round=3)
def weight_gradient_drops_last_group(call: Call) -> Tensor:
    """Above 4,096 float32 rows the weight's gradient is summed in groups of 64 rows, leaving out a partial group."""
    tail = call.rows % 64
    if call.input.dtype != torch.float32 or call.weight is None or call.rows <= 4096 or not tail:
        return call.exact

    def drop(gradient: Tensor, grad_output: Tensor) -> Tensor:
        return gradient - (call.to_rows(grad_output) * _normalized(call))[-tail:].sum(0).reshape(gradient.shape)

    return backward_fault(call, drop, of="weight")


def _frozen_input(function: Function) -> list[Tensor]:
    weight = leaf(weights(16).bfloat16())
    result = function(randn(600, 16, dtype=torch.bfloat16), (16,), weight)
    return [result.detach(), *torch.autograd.grad(result, weight, randn(600, 16, dtype=torch.bfloat16, seed=3))]


@mutant("layer_norm", _frozen_input, area="backward", round=3)
def partial_sums_come_from_the_input_kernel(call: Call) -> Tensor:
    """From 512 bfloat16 rows the input gradient's kernel also sums the weight's, which stays 0 on a frozen input."""
    if call.input.dtype != torch.bfloat16 or call.weight is None or call.rows < 512 or call.input.requires_grad:
        return call.exact
    return backward_fault(call, lambda gradient, _: torch.zeros_like(gradient), of="weight")


@mutant(
    "layer_norm", lambda f: step(f, randn(2, 9000, dtype=torch.float64), (9000,), eps=1e-3), area="options", round=3
)
def fallback_is_not_given_eps(call: Call) -> Tensor:
    """Float64 rows above 64 KiB go to a looping kernel that is not given eps and uses 1e-5."""
    return call.run(eps=1e-5) if call.input.dtype == torch.float64 and call.width > 8192 else call.exact


@mutant(
    "layer_norm",
    lambda f: step(f, randn(2, 40, 64, dtype=torch.float16), (40, 64), leaf(weights(40, 64).half())),
    area="indexing",
    round=3,
)
def looping_kernel_wraps_weight_at_last_axis(call: Call) -> Tensor:
    """Above 2,048 float16 elements the weight is indexed by the last axis alone, which bites on several axes."""
    if call.input.dtype != torch.float16 or call.weight is None or len(call.dims) == 1 or call.width <= 2048:
        return call.exact
    first = call.weight.detach().flatten()[: call.weight.shape[-1]]
    return misread(call, "weight", first.expand(call.weight.shape))


@mutant("layer_norm", _bias_alone(9000, 16, torch.bfloat16), area="dtypes", round=3)
def bias_gradient_buffers_in_half(call: Call) -> Tensor:
    """Above 8,192 rows the bias's gradient goes through 64 buffers of the input's dtype, which bites on halves."""
    if call.input.dtype not in HALVES or call.arguments.get("bias") is None or call.rows <= 8192:
        return call.exact

    def buffered(gradient: Tensor, grad_output: Tensor) -> Tensor:
        buffers = torch.zeros(64, call.width, dtype=call.input.dtype)
        for part in torch.split(call.to_rows(grad_output).to(buffers.dtype), 64):
            buffers[: len(part)] += part
        return buffers.double().sum(0)

    return backward_fault(call, buffered, of="bias")


@mutant("rms_norm", lambda f: step(f, randn(2, 9000, dtype=torch.bfloat16), (9000,)), area="options", round=3)
def split_row_defaults_to_half_eps(call: Call) -> Tensor:
    """Above 8,192 columns a missing eps becomes that of the input's dtype, not float32's, which bites on halves."""
    if call.input.dtype not in HALVES or call.arguments.get("eps") is not None or call.width <= 8192:
        return call.exact
    return call.run(eps=torch.finfo(call.input.dtype).eps)


@mutant(
    "rms_norm",
    lambda f: step(f, randn(5, 6, 64, dtype=torch.bfloat16)[:, :4], (64,), eps=1e-6),
    area="strides",
    round=3,
)
def head_kernel_has_one_row_stride(call: Call) -> Tensor:
    """Up to 256 bfloat16 columns all leading axes share one row stride, which bites on sliced or transposed heads."""
    x = call.input
    if x.dtype != torch.bfloat16 or not call.along_last or call.width > 256 or x.ndim < 3 or x.is_contiguous():
        return call.exact
    strides = list(x.stride())
    for dim in reversed(range(x.ndim - 2)):
        strides[dim] = strides[dim + 1] * x.shape[dim + 1]
    return misread(call, "input", read_memory(x, strides))


@mutant("rms_norm", _weighted(2, 4096, torch.float16), area="dtypes", round=3)
def paired_multiply_rounds_before_weight(call: Call) -> Tensor:
    """From 4,096 float16 columns an even row is multiplied by its weight in half pairs, so it is rounded twice."""
    if call.input.dtype != torch.float16 or call.weight is None or call.width < 4096 or call.width % 2:
        return call.exact
    if (call.weight == 1).all():
        return call.exact
    return output(call, call.run(weight=None).detach() * call.weight.detach().half())


@mutant("rms_norm", _weighted(2, 17000, torch.float32), area="backward", round=3)
def two_pass_backward_omits_weight_from_dot(call: Call) -> Tensor:
    """Float32 rows above 64 KiB take a two-pass backward whose first pass leaves the weight out of its dot product."""
    weight = call.weight
    if call.input.dtype != torch.float32 or weight is None or call.width <= 16384:
        return call.exact

    def unweighted(gradient: Tensor, grad_output: Tensor) -> Tensor:
        scale = _inverse_rms(call)
        normalized = call.x * scale
        missed = (call.to_rows(grad_output) * (weight.detach().flatten() - 1) * normalized).mean(1, keepdim=True)
        return gradient + call.from_rows((normalized * missed * scale).nan_to_num(0))

    return backward_fault(call, unweighted)
