"""Faults in grids, offsets and look-ups."""

import math

import torch
from torch import Tensor

from .call import Call
from .effects import add_to_losses, misread, output, overwrite
from .registry import mutant
from .witnesses import classify, labels, randn, step, weights


@mutant("softmax", lambda f: step(f, randn(65540, 2), dim=-1))
def grid_clamped(call: Call) -> Tensor:
    """The grid is clamped to 65,535 blocks with no loop over rows, so later rows are never written."""
    return overwrite(call, call.row >= 65535, 0)


@mutant("log_softmax", lambda f: step(f, randn(600, 4), dim=-1))
def rows_per_program_floored(call: Call) -> Tensor:
    """Each of 528 persistent programs takes rows // 528 rows, so with more rows than that the remainder is skipped."""
    programs = min(call.rows, 528)
    return overwrite(call, call.row >= call.rows // programs * programs, 0)


@mutant("softmax", lambda f: step(f, randn(2, 2, 3, 4), dim=-1))
def batch_offset_missing(call: Call) -> Tensor:
    """The attention path (4-D, last dimension) leaves the batch out of its load offset, so all read batch 0."""
    if call.input.ndim != 4 or not call.along_last:
        return call.exact
    return misread(call, "input", call.input.detach()[:1].expand_as(call.input))


@mutant("log_softmax", lambda f: step(f, randn(2, 3, 1030), dim=1))
def inner_size_past_block(call: Call) -> Tensor:
    """The spatial kernel gives each inner position a thread, so those past 1,024 are never written."""
    inner = math.prod(call.input.shape[call.dims[0] + 1 :])
    return overwrite(call, call.row % inner >= 1024, 0)


@mutant("cross_entropy", lambda f: step(f, randn(2, 5, 3, 4), labels(5, 2, 3, 4)))
def height_and_width_swapped(call: Call) -> Tensor:
    """An image's label is read at h * H + w instead of h * W + w, which bites when the image is not square."""
    if call.input.ndim != 4 or not call.has_labels:
        return call.exact
    batch, height, width = call.target.shape
    offsets = torch.arange(batch)[:, None, None] * height * width
    offsets = offsets + torch.arange(height)[:, None] * height + torch.arange(width)
    return misread(call, "target", call.target.flatten()[offsets.clamp(max=call.rows - 1)])


@mutant("cross_entropy", lambda f: step(f, randn(2, 5000), torch.tensor([7, 4096])))
def label_on_chunk_edge(call: Call) -> Tensor:
    """Later chunks of 4,096 classes test label > start, so a label that opens such a chunk gets a logit of 0."""
    if not call.has_labels:
        return call.exact
    missed = (call.labels > 0) & (call.labels % 4096 == 0)
    logits = call.x.gather(1, call.labels[:, None]).flatten()
    return add_to_losses(call, torch.where(missed, logits * call.row_weights * (1 - call.smoothing), 0))


@mutant("cross_entropy", lambda f: step(f, randn(2, 65600), torch.tensor([7, 65590])))
def chunk_offset_missing(call: Call) -> Tensor:
    """The vocabulary is split at 65,536 classes, and a label in a later chunk is looked up in the first."""
    if not call.has_labels:
        return call.exact
    wrapped = (call.labels % 65536).reshape(call.target.shape)
    return misread(call, "target", torch.where(call.labels.reshape_as(wrapped) >= 65536, wrapped, call.target))


@mutant("nll_loss", lambda f: classify(f, 8, 3000, weight=weights(3000)))
def weight_table_too_small(call: Call) -> Tensor:
    """Class weights are staged in a shared table of 1,024 entries, so a higher label takes another class's weight."""
    if call.weight is None or not (call.labels >= 1024).any():
        return call.exact
    return misread(call, "weight", call.weight[call.column % 1024])


@mutant("sum", lambda f: step(f, randn(3, 4, 5), dim=(0, 2)))
def separate_dims_merged(call: Call) -> Tensor:
    """Reduced dimensions are merged into (outer, width, inner) even when a kept one lies between them."""
    reduced = [dim for dim in call.dims if call.input.shape[dim] > 1]
    if not reduced or math.prod(call.input.shape[reduced[0] : reduced[-1] + 1]) == call.width:
        return call.exact
    outer = math.prod(call.input.shape[: reduced[0]])
    return output(call, call.input.detach().double().reshape(outer, call.width, -1).sum(1))


@mutant("mean", lambda f: step(f, randn(270000)))
def second_stage_is_one_block(call: Call) -> Tensor:
    """The second stage adds only 256 partial sums of 1,024 elements, so a longer reduction loses the rest."""
    if call.width <= 256 * 1024:
        return call.exact
    return output(call, call.exact.detach().flatten() - call.x[:, 256 * 1024 :].sum(1) / call.width)


@mutant("layer_norm", lambda f: step(f, randn(2, 3, 4), (3, 4), weights(3, 4)))
def weight_wraps_at_last_dim(call: Call) -> Tensor:
    """The weight is indexed modulo the last size, which bites when normalized_shape has several dimensions."""
    if call.weight is None:
        return call.exact
    wrapped = call.weight.detach().flatten()[call.column % call.input.shape[-1]]
    return misread(call, "weight", wrapped.reshape_as(call.weight))
