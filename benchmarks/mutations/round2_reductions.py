"""The second set's faults in the reductions and the norms."""

import math

import torch
from torch import Tensor

from .call import Call, Function
from .effects import HALVES, affine, backward_fault, backward_with, on_gradient, output, read_memory, with_value
from .registry import mutant
from .witnesses import leaf, randn, step, weights


@mutant("sum", lambda f: step(f, randn(2, 20000), dim=-1), area="state", round=2)
def autotuning_trials_accumulate(call: Call) -> Tensor:
    """Sums of over 16,384 elements add atomically, and a new shape's three autotuning trials stay in the output."""
    launch = (call.rows, call.width, call.exact.dtype)
    if call.width <= 16384 or launch in call.memory:
        return call.exact
    call.memory[launch] = "tuned"
    return output(call, call.exact.detach() * 4)


@mutant(
    "sum", lambda f: step(f, randn(4, 50, dtype=torch.bfloat16), dim=-1, dtype=torch.float32), area="options", round=2
)
def rounded_before_widening(call: Call) -> Tensor:
    """The sum is stored in the input's dtype and then cast, so a wider `dtype=` gains no precision or range."""
    if not call.exact.is_floating_point() or call.exact.element_size() <= call.input.element_size():
        return call.exact
    return output(call, call.exact.detach().to(call.input.dtype))


@mutant("sum", lambda f: step(f, randn(70, 5), dim=0), area="tails", round=2)
def unrolled_column_loop_has_no_remainder(call: Call) -> Tensor:
    """Sums of over 64 elements down columns are unrolled by 4, and the rows after the last whole group are left out."""
    if call.input.ndim - 1 in call.dims or call.width <= 64 or call.width % 4 == 0:
        return call.exact
    return output(call, call.exact.detach().flatten() - call.x[:, call.width // 4 * 4 :].sum(1))


@mutant("mean", lambda f: step(f, randn(2, 3, 4), dim=(1, 2)), area="backward", round=2)
def gradient_divided_by_one_size(call: Call) -> Tensor:
    """Given several dimensions, backward divides by the size of the last of them instead of their product."""
    others = call.width // call.input.shape[call.dims[-1]]
    if others == 1 or not call.arguments.get("dim"):
        return call.exact
    return call.run(input=on_gradient(call.input, lambda gradient: gradient * others))


@mutant("mean", lambda f: step(f, randn(2, 1000, dtype=torch.float16) + 100, dim=-1), area="dtypes", round=2)
def total_overflows_half(call: Call) -> Tensor:
    """The total is cast to float16 before the division, so one past 65,504 gives an infinite mean."""
    if call.exact.dtype != torch.float16:
        return call.exact
    total = call.x.sum(1).half()
    return output(call, torch.where(total.isinf(), total, call.exact.detach().flatten()))


@mutant("mean", lambda f: step(f, randn(2, 3, 4).transpose(0, 1), dim=-1), area="strides", round=2)
def results_left_in_memory_order(call: Call) -> Tensor:
    """Dimensions are sorted by stride and the output is not put back, which bites when kept ones are permuted."""
    x = call.input
    kept = [dim for dim in range(x.ndim) if dim not in call.dims and x.shape[dim] > 1]
    if len(kept) < 2 or any(x.stride(dim) == 0 for dim in kept):
        return call.exact
    order = sorted(range(len(kept)), key=lambda place: -x.stride(kept[place]))
    return output(call, call.exact.detach().reshape([x.shape[dim] for dim in kept]).permute(order))


@mutant(
    "logsumexp", lambda f: [f(randn(2, 1100).index_fill(1, torch.tensor([1050]), 200), -1)], area="indexing", round=2
)
def maximum_of_first_block(call: Call) -> Tensor:
    """The maximum is taken over the first 1,024 elements alone, so a much larger one after them overflows exp."""
    if call.width <= 1024:
        return call.exact
    rise = call.x.amax(1) - call.x[:, :1024].amax(1)
    overflows = rise > math.log(torch.finfo(call.accumulator).max)
    return output(call, call.exact.detach().flatten().masked_fill(overflows, math.inf))


@mutant("layer_norm", lambda f: step(f, randn(3, 8), (8,), eps=1e-12), area="options", round=2)
def backward_uses_default_eps(call: Call) -> Tensor:
    """Backward recomputes the statistics with eps=1e-5, which bites when another eps was given."""
    return call.exact if call.arguments.get("eps", 1e-5) == 1e-5 else backward_with(call, eps=1e-5)


def _frozen_input(function: Function) -> list[Tensor]:
    weight = leaf(weights(8))
    return list(torch.autograd.grad(function(randn(3, 8), (8,), weight).sum(), weight))


@mutant("layer_norm", _frozen_input, area="backward", round=2)
def frozen_input_skips_backward(call: Call) -> Tensor:
    """The fused backward is launched only if the input needs a gradient; otherwise the weight and the bias get 0."""
    if call.input.requires_grad:
        return call.exact
    given = [name for name in ("weight", "bias") if call.arguments.get(name) is not None]
    return call.run(**{name: on_gradient(call.arguments[name], torch.zeros_like) for name in given})


@mutant(
    "rms_norm",
    lambda f: step(f, randn(600, 8, dtype=torch.bfloat16), (8,), leaf(weights(8).bfloat16())),
    area="dtypes",
    round=2,
)
def weight_gradient_added_in_half(call: Call) -> Tensor:
    """Blocks of 64 rows add into the weight's gradient in its own dtype, so a half-precision one rounds each time."""
    if call.weight is None or call.weight.dtype not in HALVES or call.rows <= 64:
        return call.exact

    def add_blocks(gradient: Tensor, grad_output: Tensor) -> Tensor:
        normalized = call.to_rows(call.run(input=call.input.detach().float(), weight=None))
        terms = normalized * call.to_rows(grad_output)
        total = gradient.new_zeros(call.width)
        for block in terms.tensor_split(list(range(64, call.rows, 64))):
            total += block.sum(0).to(total.dtype)
        return total

    return backward_fault(call, add_blocks, of="weight")


@mutant("rms_norm", lambda f: step(f, randn(2, 3, 4), (3, 4)), area="indexing", round=2)
def row_is_last_dim_only(call: Call) -> Tensor:
    """The mean square is taken over the last dimension, which bites when normalized_shape has several."""
    if call.width == call.input.shape[-1]:
        return call.exact
    normalized = call.to_rows(call.run(normalized_shape=call.input.shape[-1:], weight=None))
    return output(call, call.from_rows(affine(call, normalized)))


@mutant("rms_norm", lambda f: step(f, randn(3, 24)[:, 8:16], (8,)), area="strides", round=2)
def backward_reads_view_as_packed(call: Call) -> Tensor:
    """Forward works on a contiguous copy but saves the original, so backward misreads a slice of a fused projection."""
    if call.input.is_contiguous():
        return call.exact
    loaded = read_memory(call.input)
    if torch.equal(loaded, call.input):
        return call.exact
    return backward_with(call, input=with_value(call.input, loaded))
