"""PyTorch's CUDA operators on CPU tensors: its headers where it ships them, and loops restating its .cu files.

Nothing here may use our launch plans, since those are what the tests check.
"""

import ctypes
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from harness.backends.pinned_torch import torch
from harness.ops.dtypes import Array
from tests.torch_headers.build import library

Tensor = torch.Tensor

H100 = (132, 2048)  # multiprocessors, and threads on each
_SHARED_BYTES = 48 * 1024
_NONE, _MEAN = 0, 1  # of at::Reduction


class Tree(IntEnum):
    BLOCK_REDUCE = 0  # the header's
    BLOCK_REDUCE_SUM = 1  # the header's
    HALVE = 2
    CHAIN_BY_WARPS = 3


class Sharing(NamedTuple):
    """The thread that adds each element, and how the threads combine."""

    owner: Array
    threads: int
    tree: Tree


class SumLaunch(NamedTuple):
    first_element: int
    outputs: int
    length: int
    threads_x: int  # that share an output, like the next two
    threads_y: int
    blocks: int
    vectorised: bool


def _word(value):
    if isinstance(value, torch.dtype):
        return str(value).removeprefix("torch.").encode()
    if isinstance(value, Tensor):
        assert value.is_contiguous()
        return ctypes.c_void_p(value.data_ptr())
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_int64(value) if isinstance(value, int) else value


def _call(driver: str, entry: str, *arguments) -> None:
    function = getattr(library(driver), entry)
    function.restype = ctypes.c_char_p
    if error := function(*map(_word, arguments)):
        raise RuntimeError(error.decode())


def _wide(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def _three_axes(x: Tensor, axis: int) -> Tensor:
    axis %= x.dim()
    return x.contiguous().view(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))


def _dealt(count: int, threads: int, tree: Tree, run: int = 1) -> Sharing:
    """Runs of elements go to the threads in turn."""
    return Sharing(np.arange(count) // run % threads, threads, tree)


def _spatial_sharing(classes: int, inner: int) -> Sharing:
    threads = 1
    while inner <= 64 and classes >= 64 and 2 * threads * inner <= 1024 and 2 * threads <= classes:
        threads *= 2
    return _dealt(classes, threads, Tree.HALVE)


def _long_row_sharing(tensor: Tensor, row: Tensor, threads: int, general_tree: Tree) -> Sharing:
    classes, size = len(row), row.itemsize
    vector, room = 16 // size, _SHARED_BYTES - threads // 32 * _wide(row.dtype).itemsize
    if classes < room // size and classes % vector == 0 and tensor.data_ptr() % 16 == 0:
        return _dealt(classes, threads, Tree.BLOCK_REDUCE, vector)
    shift = row.data_ptr() % 16 // size
    head = np.arange(shift, threads if shift else 0)
    rounds, tail = divmod(classes - len(head), vector * threads)
    body = np.tile(np.arange(threads).repeat(vector), rounds)
    return Sharing(np.concatenate([head, body, np.arange(tail) % threads]), threads, general_tree)


def _by_slice(entry: str, sharing_of, log: bool, *tensors: Tensor) -> Tensor:
    """Runs a restated kernel on each slice of (outer, classes, inner) tensors. The result is not yet rounded."""
    first, wide = tensors[0], _wide(tensors[0].dtype)
    outer, classes, inner = first.shape
    sources = [tensor.to(wide).transpose(1, 2).contiguous() for tensor in tensors]
    result = torch.empty_like(sources[0])
    for row, column in np.ndindex(outer, inner):
        sharing = _spatial_sharing(classes, inner) if inner > 1 else sharing_of(first[row, :, 0])
        slices = [tensor[row, column] for tensor in (*sources, result)]
        _call("block_reduce.cpp", entry, wide, *slices, log, classes, *sharing)
    return result.transpose(1, 2).contiguous()


def softmax(x: Tensor, axis: int, half_to_float: bool = False, *, log: bool) -> Tensor:
    slices, dtype = _three_axes(x, axis), torch.float32 if half_to_float else x.dtype
    rows, classes, inner = slices.shape
    warp_limit = 1024 if half_to_float and torch.__version__ < (2, 14) else 2048
    if inner == 1 and classes <= warp_limit and classes * x.itemsize <= 8192:
        y = torch.empty(x.shape, dtype=dtype)
        _call("warp_softmax.cpp", "warp_forward", x.dtype, half_to_float, slices, y, log, rows, classes)
        return y

    def sharing_of(row: Tensor) -> Sharing:
        if not half_to_float and math.ceil(classes / 1024) < 10:
            return _dealt(classes, 1024, Tree.BLOCK_REDUCE)
        return _long_row_sharing(slices, row, 1024, Tree.BLOCK_REDUCE)

    return _by_slice("slice_forward", sharing_of, log, slices).to(dtype).view(x.shape)


def softmax_backward(g: Tensor, y: Tensor, axis: int, input_dtype: torch.dtype, *, log: bool) -> Tensor:
    summed, results = _three_axes(g if log else g * y, axis), _three_axes(y, axis)
    rows, classes, inner = summed.shape
    if inner == 1 and classes <= 1024 and classes * input_dtype.itemsize <= 4096:
        dx, widened = torch.empty(y.shape, dtype=input_dtype), input_dtype != y.dtype
        _call("warp_softmax.cpp", "warp_backward", input_dtype, widened, summed, results, dx, log, rows, classes)
        return dx

    def sharing_of(row: Tensor) -> Sharing:
        threads = 32
        while threads < min(classes // (16 // row.itemsize), 1024) // 2:
            threads *= 2
        return _long_row_sharing(summed, row, threads, Tree.CHAIN_BY_WARPS)

    return _by_slice("slice_backward", sharing_of, log, summed, results).to(input_dtype).view(y.shape)


def _run_sum(entry: str, x: Tensor, axes: list[int], gpu: tuple[int, int], *more) -> Tensor:
    sums = torch.empty([1 if axis in axes else size for axis, size in enumerate(x.shape)], dtype=x.dtype)
    _call("reduce.cpp", entry, x.dtype, ctypes.c_void_p(x._cdata), ctypes.c_void_p(sums._cdata), *gpu, *more)
    return sums


def sum_over(x: Tensor, axes: list[int], gpu: tuple[int, int] = H100) -> Tensor:
    """Keeps the summed axes."""
    return _run_sum("sum", x, axes, gpu)


def mean_over(x: Tensor, axes: list[int]) -> Tensor:
    return _run_sum("mean", x, axes, H100)


def sum_launches(x: Tensor, axes: list[int], gpu: tuple[int, int] = H100) -> list[SumLaunch]:
    launches = []
    callback = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int64))
    report = callback(lambda fields: launches.append(SumLaunch(*fields[: len(SumLaunch._fields)])))
    _run_sum("sum_launches", x, axes, gpu, report)
    return launches


def _nll_block(picked: Tensor, weights: Tensor, kept: Tensor, sharing: Sharing) -> Tensor:
    totals, owner = torch.empty(2, dtype=_wide(picked.dtype)), sharing.owner[kept.numpy()]
    terms = (picked[kept], weights[kept])
    _call("block_reduce.cpp", "nll_block", picked.dtype, *terms, totals, len(owner), *sharing._replace(owner=owner))
    return totals


def nll_loss(y: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int):
    """The loss and the total weight, of rows or of planes. Atomics land in the order of the blocks."""
    kept = target != ignore_index
    safe = target * kept
    picked = y.gather(1, safe.unsqueeze(1)).squeeze(1)
    weights = torch.ones_like(picked) if weight is None else weight[safe]
    if reduction == _NONE:
        return torch.where(kept, -weights * picked, 0), y.new_zeros(())
    if y.dim() == 2:
        threads = min(max(2 ** round(math.log2(len(y) // 16 or 1)), 32), 1024)
        loss, total = _nll_block(picked, weights, kept, _dealt(len(y), threads, Tree.HALVE))
        return (loss / total if reduction == _MEAN else loss).to(y.dtype), total.to(y.dtype)

    positions, shape = target[0].numel(), np.empty(2, np.int64)
    _call("block_reduce.cpp", "elementwise_shape", positions, shape)
    threads, blocks = int(shape[0]), int(shape[1]) // 128 or 1
    sharing, block_of = _dealt(positions, threads, Tree.BLOCK_REDUCE_SUM), torch.arange(positions) // threads % blocks
    totals = y.new_zeros(2)
    for sample, block in np.ndindex(len(y), blocks):
        taken = kept[sample].flatten() & (block_of == block)
        totals += _nll_block(picked[sample].flatten(), weights[sample].flatten(), taken, sharing).to(y.dtype)
    loss, total = (value.clone() for value in totals)
    return loss / total if reduction == _MEAN else loss, total


def _sum(x: Tensor, dim: list[int] | None = None, keepdim: bool = False, *, dtype=None) -> Tensor:
    axes = [axis % x.dim() for axis in dim or range(x.dim())]
    if x.is_floating_point() and x.numel():
        sums = sum_over(x, axes)
    else:
        sums = torch.sum(x, axes, True, out=x.new_empty(0, dtype=x.dtype if x.is_floating_point() else torch.int64))
    return sums if keepdim else sums.squeeze(axes).clone()


def _divide(x: Tensor, divisor: Tensor | float) -> Tensor:
    """CUDA multiplies by a number's reciprocal, and rounds a tensor of counts to the dtype of `x`."""
    if isinstance(divisor, Tensor):
        return torch.div(x, divisor.to(x.dtype), out=x.new_empty(0))
    return (x.to(_wide(x.dtype)) * (1 / divisor)).to(x.dtype)


def _add(x: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """CUDA does not round a number to a half type before adding it."""
    work = x if isinstance(other, Tensor) else x.to(_wide(x.dtype))
    return torch.add(work, other, alpha=alpha, out=work.new_empty(0)).to(x.dtype)


@contextmanager
def cuda_operators() -> Iterator[None]:
    """Registers these as torch's CPU kernels, so that its own cross_entropy and autograd put the steps together.

    A TorchDispatchMode would not do: under one, cross_entropy takes other steps.
    """
    kernels = {
        "_log_softmax": lambda *arguments: softmax(*arguments, log=True),
        "_log_softmax_backward_data": lambda *arguments: softmax_backward(*arguments, log=True),
        "nll_loss_forward": nll_loss,
        "nll_loss2d_forward": nll_loss,
        "sum.dim_IntList": _sum,
        "div.Tensor": _divide,
        "add.Tensor": _add,
    }
    with torch.library._scoped_library("aten", "IMPL") as aten:
        with warnings.catch_warnings(action="ignore"):  # of overriding a kernel
            for name, kernel in kernels.items():
                aten.impl(name, kernel, "CPU")
        yield
