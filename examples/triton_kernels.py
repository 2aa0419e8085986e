"""A Triton softmax with no backward pass: run it with --forward-only.

With no GPU, set TRITON_INTERPRET=1. The interpreter gives NumPy's bits, not a GPU's.
"""

import torch
import triton
import triton.language as tl

import zeroulp


@triton.jit  # type: ignore[untyped-decorator]
def row_softmax(y: tl.tensor, x: tl.tensor, classes: int, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * classes + columns
    row = tl.load(x + places, columns < classes, other=-float("inf"))
    terms = tl.exp(row - tl.max(row))
    tl.store(y + places, terms / tl.sum(terms), columns < classes)


def softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
    if x.dtype != torch.float32 or x.dim() != 2 or dim not in (1, -1) or not x.numel():
        raise zeroulp.Unsupported("this kernel takes rows of float32")
    y = x.new_empty(x.shape)
    row_softmax[(len(x),)](y, x.contiguous(), x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
    return y
