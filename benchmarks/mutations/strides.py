"""Faults that assume a memory layout."""

import math

import torch
from torch import Tensor

from .call import Call
from .effects import affine, misread, on_gradient, output, overwrite, read_memory, unchanged
from .registry import mutant
from .witnesses import classify, labels, randn, step, weights


@mutant("softmax", lambda f: step(f, randn(3, 16)[:, ::2], dim=-1))
def column_stride_ignored(call: Call) -> Tensor:
    """The last-dimension kernel takes row strides only, which bites when the last stride is not 1."""
    if not call.along_last:
        return call.exact
    return misread(call, "input", read_memory(call.input, [*call.input.stride()[:-1], 1]))


@mutant("log_softmax", lambda f: step(f, randn(3, 16)[:, :10], dim=-1))
def row_stride_is_width(call: Call) -> Tensor:
    """The input is copied only if its last stride is not 1, so sliced or broadcast rows are read as if packed."""
    if call.input.stride(-1) != 1:
        return call.exact
    return misread(call, "input", read_memory(call.input))


@mutant("cross_entropy", lambda f: step(f, randn(6, 5), labels(5, 6, 2)[:, 0]))
def label_stride_ignored(call: Call) -> Tensor:
    """Labels are read as if contiguous, which bites when they are a column or a slice of a larger tensor."""
    if not call.has_labels or call.target.is_contiguous():
        return call.exact
    loaded = read_memory(call.target).long()
    return misread(call, "target", torch.where(loaded == call.ignore_index, loaded, loaded % call.width))


@mutant("nll_loss", lambda f: classify(f, 6, 5, weight=weights(10)[::2]))
def weight_stride_ignored(call: Call) -> Tensor:
    """Class weights are read as if contiguous, which bites when they are a strided or broadcast view."""
    if call.weight is None:
        return call.exact
    return misread(call, "weight", read_memory(call.weight))


@mutant("softmax", lambda f: step(f, randn(33)[1:].view(4, 8), dim=-1))
def base_assumed_aligned(call: Call) -> Tensor:
    """The vector path checks the width but not the pointer, so a contiguous view off a 16-byte boundary is shifted."""
    lanes = 16 // call.input.element_size()
    if not call.along_last or not call.input.is_contiguous() or call.width % lanes:
        return call.exact
    return misread(call, "input", read_memory(call.input, shift=-(int(call.input.storage_offset()) % lanes)))


@mutant("cross_entropy", lambda f: step(f, randn(2, 3, 4, 5).permute(0, 3, 1, 2), labels(5, 2, 3, 4)))
def channels_last_read_as_packed(call: Call) -> Tensor:
    """The input keeps its suggested memory format, so channels-last logits are read as if they were NCHW."""
    if call.input.ndim != 4 or not call.input.is_contiguous(memory_format=torch.channels_last):
        return call.exact
    return misread(call, "input", read_memory(call.input))


@mutant("log_softmax", lambda f: step(f, randn(5, 3).T, dim=-1))
def output_inherits_strides(call: Call) -> Tensor:
    """The output comes from empty_like but is written in packed order, which scrambles it for a permuted input."""
    return output(call, read_memory(call.exact.contiguous(), torch.empty_like(call.input).stride()))


@mutant("cross_entropy", lambda f: classify(f, 4, 5, reduction="none", grad_output=torch.ones(1).expand(4)))
def broadcast_grad_output(call: Call) -> Tensor:
    """Backward reads a grad_output per row at stride 1, which bites on the broadcast one of `losses.sum()`."""
    return on_gradient(call.exact, read_memory)


@mutant("softmax", lambda f: step(f, randn(3, 5), dim=-1, grad_output=randn(5, 3).T))
def transposed_grad_output(call: Call) -> Tensor:
    """Backward copies a broadcast grad_output but reads any other as packed, which bites after a transpose."""
    return on_gradient(call.exact, lambda gradient: gradient if 0 in gradient.stride() else read_memory(gradient))


@mutant("rms_norm", lambda f: step(f, randn(8, 3).T, (8,)))
def second_pass_drops_stride(call: Call) -> Tensor:
    """The statistics honour the last stride and the scaling pass does not, which bites when that stride is not 1."""
    loaded = call.to_rows(read_memory(call.input, [*call.input.stride()[:-1], 1]))
    eps = call.arguments.get("eps")
    if eps is None:
        eps = torch.finfo(call.accumulator).eps
    scale = (call.x.square().mean(1, keepdim=True) + eps).rsqrt()
    return overwrite(call, ~unchanged(call.x, loaded), affine(call, loaded * scale))


@mutant("sum", lambda f: step(f, randn(4, 8)[:, :5]))
def total_walks_storage(call: Call) -> Tensor:
    """A sum of everything walks numel() consecutive addresses, which bites on views with gaps or broadcasts."""
    in_memory_order = sorted(range(call.input.ndim), key=call.input.stride, reverse=True)
    if len(call.dims) < call.input.ndim or call.input.permute(in_memory_order).is_contiguous():
        return call.exact
    return misread(call, "input", read_memory(call.input))


@mutant("layer_norm", lambda f: step(f, randn(2, 4, 8)[:, :3], (8,)))
def leading_dims_share_a_stride(call: Call) -> Tensor:
    """Row r is found at r * stride(-2), which bites from 3-D up when the leading dimensions do not collapse."""
    x = call.input
    if x.ndim < 3 or not call.along_last or x.is_contiguous() or x.stride(-1) != 1:
        return call.exact
    strides = [x.stride(-2) * math.prod(x.shape[dim + 1 : -1]) for dim in range(x.ndim - 1)]
    return misread(call, "input", read_memory(x, [*strides, 1]))
