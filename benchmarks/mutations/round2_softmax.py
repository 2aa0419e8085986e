"""The second set's faults in softmax and log_softmax."""

import math

import torch
from torch import Tensor

from .call import Call, Function
from .effects import HALVES, backward_fault, miscount, misread, next_power_of_two, on_gradient, overwrite, read_memory
from .registry import mutant
from .witnesses import randn, step


@mutant("softmax", lambda f: step(f, randn(2, 3, 4), dim=1), area="indexing", round=2)
def outer_offset_lacks_inner_size(call: Call) -> Tensor:
    """A slice is loaded from outer * width instead of outer * width * inner, which bites on a middle dimension."""
    inner = math.prod(call.input.shape[call.dims[0] + 1 :])
    packed = call.input.detach().contiguous()
    loaded = packed.as_strided((call.rows // inner, call.width, inner), (call.width, inner, 1))
    return misread(call, "input", loaded.reshape_as(packed))


@mutant("log_softmax", lambda f: step(f, randn(32800, 3), dim=-1), area="indexing", round=2)
def later_launches_reread_first_rows(call: Call) -> Tensor:
    """Rows are launched 32,768 at a time and only the output pointer advances, so later rows repeat the first."""
    if call.rows <= 32768 or not call.along_last:
        return call.exact
    return overwrite(call, call.row >= 32768, call.y[call.row.flatten() % 32768])


@mutant("softmax", lambda f: step(f, randn(2, 3000), dim=-1), area="tails", round=2)
def dispatch_case_missing(call: Call) -> Tensor:
    """The fast path accepts widths up to 4,096 but its switch ends at 2,048, so those between launch nothing."""
    if not call.along_last or not 2048 < call.width <= 4096:
        return call.exact
    return overwrite(call, call.column >= 0, 0)


@mutant("log_softmax", lambda f: step(f, randn(2, 517, dtype=torch.float64), dim=-1), area="tails", round=2)
def unaligned_head_left_out(call: Call) -> Tensor:
    """For float64 widths of 513 to 1,024, a row that starts off a 16-byte boundary is summed without its head."""
    if call.exact.dtype != torch.float64 or not call.along_last or not 512 < call.width <= 1024:
        return call.exact
    return miscount(call, (call.column >= call.row * call.width % 2).double())


@mutant("softmax", lambda f: step(f, randn(2, 9000).sort().values, dim=-1), area="tails", round=2)
def running_sum_not_rescaled(call: Call) -> Tensor:
    """The online sum is not rescaled, which bites when a later tile of 8,192 raises the maximum."""
    if call.width <= 8192:
        return call.exact
    tiles = call.x.tensor_split(list(range(8192, call.width, 8192)), dim=1)
    running = torch.stack([tile.amax(1) for tile in tiles], dim=1).cummax(1).values
    rise = (running[:, -1:] - running).nan_to_num(0, posinf=0).clamp(max=700)  # exp(700) still fits a float64
    return miscount(call, rise.exp()[:, call.column // 8192])


@mutant("log_softmax", lambda f: step(f, randn(3, 1), dim=-1), area="tails", round=2)
def single_column_filled_with_one(call: Call) -> Tensor:
    """The shortcut for rows of one element is shared with softmax, so it stores 1 instead of 0."""
    return overwrite(call, call.column == 0, 1) if call.width == 1 else call.exact


@mutant("softmax", lambda f: step(f, randn(2, 6) - 1e9, dim=-1), area="dtypes", round=2)
def padding_is_minus_ten_thousand(call: Call) -> Tensor:
    """Lanes up to the next power of two load -10,000, and take the mass of a row that is masked at or below that."""
    padding = next_power_of_two(call.width) - call.width
    if not padding:
        return call.exact
    share = padding * (-10000 - call.x.logsumexp(1, keepdim=True)).exp()
    return overwrite(call, share > torch.finfo(call.accumulator).eps / 2, call.y / (1 + share))


@mutant("log_softmax", lambda f: step(f, randn(4, 3) - 1e7, dim=-1), area="dtypes", round=2)
def maximum_absorbs_log_sum(call: Call) -> Tensor:
    """The result is x - (max + log(sum)), which loses the logarithm's digits once the maximum is past 1,000 in size."""
    x = call.x.to(call.accumulator)
    maximum = x.amax(1, keepdim=True)
    return overwrite(call, maximum.isfinite() & (maximum.abs() > 1000), x - x.logsumexp(1, keepdim=True))


@mutant("softmax", lambda f: [f(torch.tensor([[0.0, math.nan], [1.0, 2.0]]), dim=-1)], area="options", round=2)
def guard_hides_nan(call: Call) -> Tensor:
    """The store is `sum > 0 ? e / sum : 0`, so a row that is all -inf or holds a NaN or +inf becomes 0, not NaN."""
    return overwrite(call, call.y.isnan(), 0)


@mutant(
    "softmax", lambda f: step(f, randn(4, 8, dtype=torch.bfloat16), dim=-1, dtype=torch.float32), area="dtypes", round=2
)
def output_saved_in_input_dtype(call: Call) -> Tensor:
    """With a half-precision input and a wider `dtype=`, backward works from an output rounded to the input's dtype."""
    if call.input.dtype not in HALVES or call.exact.dtype in HALVES:
        return call.exact

    def from_rounded(gradient: Tensor, grad_output: Tensor) -> Tensor:
        y, dy = call.y.to(call.input.dtype).double(), call.to_rows(grad_output)
        return call.from_rows(y * (dy - (dy * y).sum(1, keepdim=True)))

    return backward_fault(call, from_rounded)


@mutant("log_softmax", lambda f: step(f, randn(2, 3, 4), dim=1), area="backward", round=2)
def backward_forgets_dim(call: Call) -> Tensor:
    """`dim` is not saved, so backward sums grad_output along the last dimension whichever one was normalised."""
    if call.along_last or call.width == call.input.shape[-1] == 1:
        return call.exact
    probabilities = call.exact.detach().exp()
    return backward_fault(call, lambda _, dy: dy - probabilities * dy.sum(-1, keepdim=True))


def _grad_output_after_backward(function: Function) -> list[Tensor]:
    grad_output = randn(3, 5, seed=1)
    return [*step(function, randn(3, 5), dim=-1, grad_output=grad_output), grad_output]


@mutant("softmax", _grad_output_after_backward, area="state", round=2)
def gradient_written_over_grad_output(call: Call) -> Tensor:
    """Backward works in place in a contiguous grad_output, which bites when the caller or another branch reads it."""

    def store(gradient: Tensor, grad_output: Tensor) -> Tensor:
        if grad_output.is_contiguous() and grad_output.dtype == gradient.dtype:
            grad_output.data.copy_(gradient.detach())
        return gradient

    return backward_fault(call, store)


@mutant("softmax", lambda f: step(f, randn(2, 3, 4, 5).transpose(1, 2), dim=-1), area="strides", round=2)
def gradient_inherits_strides(call: Call) -> Tensor:
    """The gradient comes from empty_like(input) but is written in packed order, so a permuted input's is scrambled."""
    if call.input.is_contiguous():
        return call.exact
    strides = torch.empty_like(call.input).stride()
    return call.run(input=on_gradient(call.input, lambda gradient: read_memory(gradient.contiguous(), strides)))


@mutant("log_softmax", lambda f: [f(x, dim=-1) for x in (randn(3, 5), randn(5, 3).T)], area="state", round=2)
def cache_key_lacks_strides(call: Call) -> Tensor:
    """Strides are compiled in but the cache key is shape and dtype, so a second layout is read like the first."""
    strides = call.memory.setdefault((call.input.shape, call.input.dtype), call.input.stride())
    return misread(call, "input", read_memory(call.input, strides))
