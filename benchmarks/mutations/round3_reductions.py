"""The third set's faults in sum, mean and logsumexp. Each needs a size, a dtype and an option together."""

import torch
from torch import Tensor

from .call import Call
from .effects import HALVES, backward_fault, miscount, misread, next_power_of_two, output, read_memory
from .registry import mutant
from .witnesses import randn, step


def _partial_sums(call: Call, block: int) -> Tensor:
    """The first stage of a split reduction, shaped (rows, blocks)."""
    return torch.stack([part.sum(1) for part in torch.split(call.x, block, 1)], 1)


def _keeps_dims(call: Call) -> bool:
    return bool(call.arguments.get("keepdim", False))


def _reduces_columns(call: Call) -> bool:
    """Whether the last axis is kept, so that neighbouring threads make neighbouring outputs."""
    return call.input.ndim - 1 not in call.dims


@mutant(
    "sum", lambda f: step(f, randn(2, 10000, dtype=torch.bfloat16), dim=-1, dtype=torch.float32), area="dtypes", round=3
)
def workspace_has_the_input_dtype(call: Call) -> Tensor:
    """Above 8,192 elements partial sums are stored in the input's dtype, which bites on halves with a wider dtype=."""
    if call.input.dtype not in HALVES or call.exact.dtype in HALVES or call.width <= 8192:
        return call.exact
    if not call.exact.is_floating_point():
        return call.exact
    return output(call, _partial_sums(call, 2048).to(call.input.dtype).double().sum(1))


@mutant("sum", lambda f: step(f, randn(2500, 8), dim=0), area="tails", round=3)
def column_split_rounds_down(call: Call) -> Tensor:
    """A float32 sum down more than 2,048 rows launches rows // 256 blocks, so the last rows are left out."""
    tail = call.width % 256
    if call.input.dtype != torch.float32 or not _reduces_columns(call) or call.width <= 2048 or not tail:
        return call.exact
    if not call.exact.is_floating_point() or not call.x[:, -tail:].any():
        return call.exact
    return output(call, call.x[:, :-tail].sum(1))


@mutant("sum", lambda f: step(f, randn(40, 3, 30, dtype=torch.float64), dim=(0, 2)), area="indexing", round=3)
def block_kernel_merges_separate_axes(call: Call) -> Tensor:
    """From 1,024 elements a float64 sum over axes that are not neighbours reads them as one run of memory."""
    apart = call.dims[-1] - call.dims[0] >= len(call.dims)
    if call.input.dtype != torch.float64 or not apart or call.width < 1024:
        return call.exact
    return misread(call, "input", call.from_rows(call.input.detach().reshape(call.rows, call.width)))


@mutant("sum", lambda f: step(f, randn(3, 6000, dtype=torch.float16), dim=-1, keepdim=True), area="indexing", round=3)
def keepdim_transposes_the_workspace(call: Call) -> Tensor:
    """Above 4,096 float16 elements keepdim puts the workspace's block axis first, so several rows mix their parts."""
    if call.input.dtype != torch.float16 or not _keeps_dims(call) or call.width <= 4096 or call.rows == 1:
        return call.exact
    if not call.exact.is_floating_point():
        return call.exact
    written = _partial_sums(call, 4096)
    read = written.reshape(-1, call.rows).T
    return call.exact if torch.equal(read, written) else output(call, read.sum(1))


@mutant("mean", lambda f: step(f, randn(2, 3, 75, 75, dtype=torch.float16), dim=(2, 3)), area="dtypes", round=3)
def count_of_several_axes_in_half(call: Call) -> Tensor:
    """Over several axes the count is held in float16, so a float16 mean of over 2,048 elements has it rounded."""
    if call.input.dtype != torch.float16 or len(call.dims) == 1:
        return call.exact
    count = torch.tensor(float(call.width)).half().item()
    if count == call.width:
        return call.exact
    mean = call.run(input=call.input.to(call.accumulator), dtype=call.accumulator)
    return (mean * (call.width / count)).to(call.exact.dtype)


@mutant("mean", lambda f: step(f, randn(2, 20000), dim=-1, dtype=torch.float64), area="dtypes", round=3)
def first_stage_ignores_dtype(call: Call) -> Tensor:
    """Above 16,384 elements only the second stage gets dtype=float64, so float32 partial sums are rounded."""
    if call.input.dtype != torch.float32 or call.exact.dtype != torch.float64 or call.width <= 16384:
        return call.exact
    return output(call, _partial_sums(call, 4096).float().double().sum(1) / call.width)


@mutant("mean", lambda f: step(f, randn(10, 8, dtype=torch.bfloat16)[:, ::2], dim=-1), area="strides", round=3)
def thread_per_row_assumes_unit_stride(call: Call) -> Tensor:
    """Bfloat16 rows of up to 64 elements get one thread each, which steps by 1 whatever the last axis's stride."""
    if call.input.dtype != torch.bfloat16 or not call.along_last or call.width > 64:
        return call.exact
    return misread(call, "input", read_memory(call.input, [*call.input.stride()[:-1], 1]))


@mutant("logsumexp", lambda f: step(f, randn(1500, 4, dtype=torch.float16), dim=0), area="tails", round=3)
def column_blocks_merged_without_rescaling(call: Call) -> Tensor:
    """Down more than 1,024 half-precision rows the blocks' sums are added without rescaling to the common maximum."""
    if call.input.dtype not in HALVES or not _reduces_columns(call) or call.width <= 1024:
        return call.exact
    own = torch.cat([part.amax(1, keepdim=True).expand_as(part) for part in torch.split(call.x, 1024, 1)], 1)
    return miscount(call, (call.x.amax(1, keepdim=True) - own).nan_to_num(0, 0, 0).clamp(max=80).exp())


@mutant("logsumexp", lambda f: step(f, randn(3, 9000), dim=-1, keepdim=True), area="backward", round=3)
def tiled_backward_takes_the_kept_stride(call: Call) -> Tensor:
    """Above 8,192 float32 elements keepdim gives backward a row stride of 0, so all rows use the first's logsumexp."""
    if call.input.dtype != torch.float32 or not _keeps_dims(call) or call.width <= 8192 or call.rows == 1:
        return call.exact

    def first_result(gradient: Tensor, grad_output: Tensor) -> Tensor:
        saved = call.exact.detach().double()
        return gradient * (saved - saved.flatten()[0]).nan_to_num(0).exp()

    return backward_fault(call, first_result)


@mutant("logsumexp", lambda f: step(f, randn(4, 3, 7, dtype=torch.bfloat16), dim=(1, 2)), area="tails", round=3)
def small_tile_pads_several_axes_with_zeros(call: Call) -> Tensor:
    """Up to 128 bfloat16 elements over several axes fill one tile, whose lanes up to a power of two hold 0."""
    if call.input.dtype != torch.bfloat16 or len(call.dims) == 1 or call.width > 128:
        return call.exact
    padding = next_power_of_two(call.width) - call.width
    return miscount(call, zeros=padding) if padding else call.exact
