"""Faults at the edge of a vector, a warp, a tile or an empty tensor."""

import math

import torch
from torch import Tensor

from .call import Call
from .effects import add_to_losses, affine, miscount, next_power_of_two, output, overwrite
from .registry import mutant
from .witnesses import classify, randn, step


@mutant("softmax", lambda f: step(f, randn(2, 10), dim=-1))
def padding_loaded_as_zero(call: Call) -> Tensor:
    """Masked lanes load 0 instead of -inf, which bites when the width is not a power of two."""
    return miscount(call, zeros=next_power_of_two(call.width) - call.width)


@mutant("log_softmax", lambda f: step(f, randn(2, 1027), dim=-1))
def vector_tail_left_out(call: Call) -> Tensor:
    """Rows wider than 1,024 are summed in 16-byte vectors, and the elements after the last whole one are left out."""
    if call.width <= 1024 or not call.along_last:
        return call.exact
    lanes = 16 // call.input.element_size()
    return miscount(call, (call.column < call.width // lanes * lanes).double())


@mutant("cross_entropy", lambda f: classify(f, 2, 9000))
def last_tile_left_out(call: Call) -> Tensor:
    """The loop over tiles of 8,192 classes rounds its count down, so a wider row loses its last, partial tile."""
    if call.width <= 8192:
        return call.exact
    return miscount(call, (call.column < call.width // 8192 * 8192).double())


@mutant("softmax", lambda f: step(f, randn(2, 96), dim=-1))
def warp_count_not_power_of_two(call: Call) -> Tensor:
    """The tree over a block's warps assumes a power of two of them, so widths such as 96 or 768 lose the top warps."""
    warps = math.ceil(call.width / 32)
    if warps >= 32:
        return call.exact
    combined = 1 << (warps.bit_length() - 1)
    return miscount(call, (call.column < combined * 32).double())


@mutant("softmax", lambda f: step(f, randn(3, 16), dim=-1))
def odd_row_of_pair_skipped(call: Call) -> Tensor:
    """A warp takes two rows of up to 128 elements and the grid rounds down, so the last of 3, 5, ... is skipped."""
    if call.width > 128 or call.rows == 1 or not call.along_last:
        return call.exact
    return overwrite(call, call.row >= call.rows // 2 * 2, 0)


@mutant("nll_loss", lambda f: classify(f, 300, 4))
def last_rows_not_reduced(call: Call) -> Tensor:
    """The sum or mean over more than 256 rows leaves out the losses after the last whole block of 256."""
    if call.reduction == "none" or call.rows <= 256:
        return call.exact
    losses = call.run(reduction="none").detach().double().flatten()
    return add_to_losses(call, torch.where(call.row.flatten() >= call.rows // 256 * 256, -losses, 0))


@mutant("log_softmax", lambda f: step(f, randn(1, 16400), dim=-1))
def block_capped_without_loop(call: Call) -> Tensor:
    """The block is capped at 64 KiB and the store does not loop, so the rest of a longer row is never written."""
    return overwrite(call, call.column >= 65536 // call.input.element_size(), 0)


@mutant("cross_entropy", lambda f: classify(f, 4, 200, label_smoothing=0.1))
def smoothing_over_padded_vocabulary(call: Call) -> Tensor:
    """A vocabulary above 128 is padded to a multiple of 128, and label smoothing divides by the padded size."""
    if not call.smoothing or call.width <= 128 or call.width % 128 == 0:
        return call.exact
    padded = math.ceil(call.width / 128) * 128
    surprise = -(call.x.log_softmax(1) * call.class_weights).sum(1)
    error = surprise * call.smoothing * (1 / padded - 1 / call.width)
    return add_to_losses(call, error.masked_fill(call.ignored | ~error.isfinite(), 0))


@mutant("softmax", lambda f: step(f, randn(2, 256).index_fill(1, torch.arange(128), -math.inf), dim=-1))
def first_tile_fully_masked(call: Call) -> Tensor:
    """The online rescale takes exp(-inf - -inf), so a row whose first tile of 128 is all -inf becomes NaN."""
    return overwrite(call, call.x[:, :128].isneginf().all(1, keepdim=True), math.nan)


@mutant("layer_norm", lambda f: step(f, randn(2, 12) + 1, (12,)))
def padding_in_variance(call: Call) -> Tensor:
    """Masked lanes add (0 - mean)^2 to the variance, which bites when the width is not a power of two."""
    x = call.x
    mean = x.mean(1, keepdim=True)
    variance = (x - mean).square().mean(1, keepdim=True) + call.arguments.get("eps", 1e-5)
    excess = mean.square() * (next_power_of_two(call.width) - call.width) / call.width
    error = affine(call, (x - mean) * (variance + excess).rsqrt()) - affine(call, (x - mean) * variance.rsqrt())
    return overwrite(call, (excess > 0) & error.isfinite(), call.y + error)


@mutant("sum", lambda f: step(f, randn(3, 0), dim=1), sees_empty=True)
def empty_reduction_unwritten(call: Call) -> Tensor:
    """An empty input returns before the launch, so sums over no elements hold old memory instead of 0."""
    if call.input.numel() > 0:
        return call.exact
    return output(call, torch.full_like(call.exact, 3))


@mutant("logsumexp", lambda f: step(f, randn(2, 40), dim=-1))
def tail_index_clamped(call: Call) -> Tensor:
    """Beyond one warp the index is clamped instead of masked, so a ragged row counts its last element again."""
    if call.width <= 32:
        return call.exact
    return miscount(call, 1 + (call.column == call.width - 1).double() * (-call.width % 32))
