"""The third set's faults in softmax and log_softmax. Each needs a size, a dtype and an option together."""

import math

import torch
from torch import Tensor

from .call import Call
from .effects import HALVES, backward_fault, miscount, misread, on_gradient, output, overwrite, read_memory
from .registry import mutant
from .witnesses import randn, step


def _inner_size(call: Call) -> int:
    """How many elements lie after the axis. Above 1, a spatial kernel runs."""
    return math.prod(call.input.shape[call.dims[0] + 1 :])


@mutant(
    "softmax",
    lambda f: step(f, randn(2, 3000, dtype=torch.float16), dim=-1, dtype=torch.float32),
    area="dtypes",
    round=3,
)
def block_kernel_caches_exponentials_in_half(call: Call) -> Tensor:
    """Above 2,048 columns the exponentials are cached in the input's dtype, which bites on float16 to float32."""
    if call.input.dtype != torch.float16 or call.exact.dtype != torch.float32 or call.width <= 2048:
        return call.exact
    exponentials = (call.x - call.x.amax(1, keepdim=True)).exp()
    return output(call, call.from_rows(exponentials.half() / exponentials.sum(1, keepdim=True)))


@mutant("softmax", lambda f: step(f, randn(2, 300, 6), dim=1), area="tails", round=3)
def spatial_split_drops_remainder(call: Call) -> Tensor:
    """In float32 an inner axis of 256 or more is shared among 16 threads, whose sum leaves out the remainder."""
    if call.input.dtype != torch.float32 or _inner_size(call) == 1 or call.width < 256 or call.width % 16 == 0:
        return call.exact
    return miscount(call, (call.column < call.width // 16 * 16).double())


@mutant("softmax", lambda f: step(f, randn(3, 4200, dtype=torch.bfloat16)[:, :4096], dim=-1), area="strides", round=3)
def vector_path_assumes_packed_rows(call: Call) -> Tensor:
    """From 4,096 columns the bfloat16 vector path checks only the last stride, so rows with gaps are read as packed."""
    if call.input.dtype != torch.bfloat16 or not call.along_last or call.width < 4096 or call.input.stride(-1) != 1:
        return call.exact
    return misread(call, "input", read_memory(call.input))


@mutant("softmax", lambda f: step(f, randn(2, 8000), dim=-1, dtype=torch.float64), area="dtypes", round=3)
def shared_memory_sized_for_the_input(call: Call) -> Tensor:
    """A row's fit in 48 KiB is judged before the cast, so float32 to float64 loses columns 6,144 to 12,287."""
    if call.input.dtype != torch.float32 or call.exact.dtype != torch.float64 or not 6144 < call.width <= 12288:
        return call.exact
    return overwrite(call, call.column >= 6144, 0.0)


@mutant("softmax", lambda f: step(f, randn(1, 3, 66000, dtype=torch.float16), dim=1), area="indexing", round=3)
def spatial_backward_stops_at_grid_limit(call: Call) -> Tensor:
    """Half-precision backward over an inner axis puts rows on the grid's y axis, so rows past 65,535 get nothing."""
    if call.input.dtype not in HALVES or _inner_size(call) == 1 or call.rows <= 65535:
        return call.exact
    missed = call.from_rows((call.row >= 65535).expand(call.rows, call.width))
    return call.run(input=on_gradient(call.input, lambda gradient: gradient.masked_fill(missed, 0)))


@mutant(
    "log_softmax",
    lambda f: step(f, randn(6, 16, dtype=torch.bfloat16), dim=-1, dtype=torch.float32),
    area="dtypes",
    round=3,
)
def short_rows_cast_after_the_kernel(call: Call) -> Tensor:
    """The half-precision kernel for up to 32 columns has no float32 output, so dtype=float32 widens a rounded one."""
    if call.input.dtype not in HALVES or call.exact.dtype != torch.float32 or call.width > 32:
        return call.exact
    return output(call, call.exact.detach().to(call.input.dtype))


@mutant(
    "log_softmax",
    lambda f: step(f, randn(2, 33000, dtype=torch.bfloat16), dim=-1, dtype=torch.float32),
    area="backward",
    round=3,
)
def wide_output_saved_in_bfloat16(call: Call) -> Tensor:
    """Above 32,768 columns the output is saved over the bfloat16 logits, so backward of dtype=float32 is rounded."""
    if call.input.dtype != torch.bfloat16 or call.exact.dtype != torch.float32 or call.width <= 32768:
        return call.exact

    def from_rounded(gradient: Tensor, grad_output: Tensor) -> Tensor:
        error = (call.y.exp() - call.y.bfloat16().double().exp()) * call.to_rows(grad_output).sum(1, keepdim=True)
        return gradient + call.from_rows(error.nan_to_num(0))

    return backward_fault(call, from_rounded)


@mutant("log_softmax", lambda f: step(f, randn(2, 2052)[:, 1:2049], dim=-1), area="strides", round=3)
def unaligned_head_left_out_of_sum(call: Call) -> Tensor:
    """Above 1,024 float32 columns a view that starts off a 16-byte boundary has its rows' heads left out of the sum."""
    head = -int(call.input.storage_offset()) % 4
    if call.input.dtype != torch.float32 or not call.along_last or call.width <= 1024:
        return call.exact
    if not head or call.input.stride(-1) != 1:
        return call.exact
    return miscount(call, (call.column >= head).double())


@mutant("log_softmax", lambda f: step(f, randn(700, 3, dtype=torch.float64), dim=0), area="backward", round=3)
def spatial_backward_sums_one_tile(call: Call) -> Tensor:
    """Float64 backward over an inner axis sums grad_output over one tile of 512, which bites on a longer axis."""
    if call.input.dtype != torch.float64 or _inner_size(call) == 1 or call.width <= 512:
        return call.exact

    def first_tile(gradient: Tensor, grad_output: Tensor) -> Tensor:
        missed = call.to_rows(grad_output)[:, 512:].sum(1, keepdim=True)
        return gradient + call.from_rows((call.y.exp() * missed).nan_to_num(0))

    return backward_fault(call, first_tile)
