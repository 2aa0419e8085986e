"""The third set's faults in cross_entropy and nll_loss. Each needs a size, a dtype and an option together."""

from typing import Any

import torch
from torch import Tensor

from .call import Call
from .effects import (
    HALVES,
    backward_fault,
    backward_with,
    misread,
    on_gradient,
    output,
    target_mass,
)
from .registry import Witness, mutant
from .witnesses import labels, randn, step, weights


def _labelled(rows: int, classes: int, dtype: torch.dtype, *, weighted: bool = False, **options: Any) -> Witness:
    """One step on random logits and labels."""
    return lambda f: step(
        f,
        randn(rows, classes, dtype=dtype),
        labels(classes, rows),
        weights(classes).to(dtype) if weighted else None,
        **options,
    )


def _soft(rows: int, classes: int, dtype: torch.dtype, **options: Any) -> Witness:
    """One step on random logits and probability targets."""
    return lambda f: step(
        f, randn(rows, classes, dtype=dtype), randn(rows, classes, seed=4).softmax(1).to(dtype), **options
    )


def _atomic_total(values: Tensor, block: int, dtype: torch.dtype) -> Tensor:
    """The total when each block adds its own exact sum to one number of this dtype."""
    total = torch.zeros((), dtype=dtype)
    for part in torch.split(values.detach().flatten().double(), block):
        total = total + part.sum().to(dtype)
    return total


@mutant("cross_entropy", _labelled(2, 50257, torch.bfloat16, label_smoothing=0.1), area="backward", round=3)
def split_backward_smooths_over_one_chunk(call: Call) -> Tensor:
    """Above 32,768 classes half-precision backward runs in chunks and divides label smoothing by the chunk's size."""
    if call.input.dtype not in HALVES or not call.smoothing or call.width <= 32768:
        return call.exact

    def oversmooth(gradient: Tensor, grad_output: Tensor) -> Tensor:
        excess = call.smoothing * (1 / 32768 - 1 / call.width) * call.class_weights
        error = (excess * grad_output.reshape(-1, 1) / call.denominator).expand(call.rows, call.width)
        return gradient - call.from_rows(error.masked_fill(call.ignored[:, None], 0).nan_to_num(0))

    return backward_fault(call, oversmooth)


@mutant("cross_entropy", _labelled(20000, 5, torch.bfloat16, weighted=True), area="dtypes", round=3)
def total_weight_added_in_bfloat16(call: Call) -> Tensor:
    """Above 2,048 rows blocks of 128 add their class weights into a bfloat16 total, which skews a weighted mean."""
    if call.input.dtype != torch.bfloat16 or call.weight is None or call.rows <= 2048:
        return call.exact
    if call.reduction != "mean" or not call.has_labels:
        return call.exact
    total = _atomic_total(call.row_weights, 128, torch.bfloat16)
    if total == call.row_weights.sum().bfloat16():
        return call.exact
    return call.exact * (call.denominator / total.double()).item()


@mutant("cross_entropy", _soft(3, 5000, torch.float32), area="backward", round=3)
def target_total_kept_from_last_tile(call: Call) -> Tensor:
    """Float32 backward overwrites the sum of probability targets in each tile of 4,096, which bites on wider rows."""
    if call.input.dtype != torch.float32 or call.has_labels or call.width <= 4096:
        return call.exact

    def last_tile(gradient: Tensor, grad_output: Tensor) -> Tensor:
        lost = target_mass(call)[:, : (call.width - 1) // 4096 * 4096].sum(1, keepdim=True)
        error = call.x.softmax(1) * lost * grad_output.reshape(-1, 1) / call.denominator
        return gradient - call.from_rows(error.nan_to_num(0))

    return backward_fault(call, last_tile)


@mutant("cross_entropy", _labelled(12000, 7, torch.float16, reduction="sum"), area="dtypes", round=3)
def summed_loss_uses_half_atomics(call: Call) -> Tensor:
    """Above 1,024 rows reduction="sum" adds blocks of 32 straight into the output, so a float16 loss drifts."""
    if call.input.dtype != torch.float16 or call.reduction != "sum" or call.rows <= 1024:
        return call.exact
    return output(call, _atomic_total(call.run(reduction="none"), 32, torch.float16))


@mutant("cross_entropy", _labelled(3, 20000, torch.float16, reduction="none"), area="backward", round=3)
def wide_backward_takes_scalar_grad_output(call: Call) -> Tensor:
    """Above 16,384 classes half-precision backward loads one grad_output, so reduction="none" uses the first row's."""
    if call.input.dtype not in HALVES or call.reduction != "none" or call.width <= 16384:
        return call.exact
    return on_gradient(call.exact, lambda gradient: gradient.flatten()[0].expand(gradient.shape).clone())


@mutant("cross_entropy", _labelled(40, 10, torch.float32, ignore_index=3), area="options", round=3)
def few_classes_backward_ignores_only_negatives(call: Call) -> Tensor:
    """Up to 16 classes float32 backward skips only negative labels, so an ignore_index that is a class is trained."""
    if call.input.dtype != torch.float32 or not 0 <= call.ignore_index < call.width <= 16 or not call.ignored.any():
        return call.exact

    def train(gradient: Tensor, grad_output: Tensor) -> Tensor:
        scale = grad_output.reshape(-1, 1) * call.class_weights[call.ignore_index] / call.denominator
        error = (call.x.softmax(1) - (call.column == call.ignore_index).double()) * scale
        return gradient + call.from_rows(error.masked_fill(~call.ignored[:, None], 0))

    return backward_fault(call, train)


@mutant("cross_entropy", _labelled(3, 1500, torch.float64, label_smoothing=0.1), area="dtypes", round=3)
def block_kernel_takes_smoothing_as_float(call: Call) -> Tensor:
    """Above 1,024 classes the kernel takes label smoothing as a float32 argument, which bites in float64."""
    if call.input.dtype != torch.float64 or not call.smoothing or call.width <= 1024:
        return call.exact
    return call.run(label_smoothing=torch.tensor(call.smoothing, dtype=torch.float32).item())


@mutant("cross_entropy", _labelled(16, 16000, torch.bfloat16, weighted=True), area="options", round=3)
def class_weight_table_wraps(call: Call) -> Tensor:
    """The bfloat16 kernel stages 8,192 class weights in shared memory, so a higher label finds another's weight."""
    if call.input.dtype != torch.bfloat16 or call.weight is None or call.width <= 8192:
        return call.exact
    return misread(call, "weight", call.weight.detach()[call.column % 8192])


@mutant("nll_loss", _labelled(5000, 6, torch.float32, weighted=True), area="options", round=3)
def second_stage_divides_by_count(call: Call) -> Tensor:
    """Above 4,096 float32 rows a second stage takes the mean and divides by the count of labels, not their weights."""
    if call.input.dtype != torch.float32 or call.weight is None or call.reduction != "mean" or call.rows <= 4096:
        return call.exact
    count = int((~call.ignored).sum())
    return call.exact if count == call.denominator else output(call, call.run(reduction="sum").detach() / count)


@mutant("nll_loss", _labelled(66000, 3, torch.float16, reduction="none"), area="indexing", round=3)
def unreduced_grid_has_no_stride_loop(call: Call) -> Tensor:
    """Half-precision reduction="none" launches at most 128 blocks of 256 threads, so rows past 32,768 stay 0."""
    if call.input.dtype not in HALVES or call.reduction != "none" or call.rows <= 32768:
        return call.exact
    return output(call, call.exact.detach().flatten().masked_fill(call.row.flatten() >= 32768, 0))


@mutant("nll_loss", _labelled(600, 5, torch.float64, reduction="sum"), area="backward", round=3)
def multi_block_backward_always_averages(call: Call) -> Tensor:
    """Above 512 float64 rows backward tests only whether the loss is reduced, so a sum gets the mean's gradient."""
    if call.input.dtype != torch.float64 or call.reduction != "sum" or call.rows <= 512:
        return call.exact
    return backward_with(call, reduction="mean")
