"""softmax.cu as a candidate. The same code launches it on a GPU and on the host."""

import torch

import zeroulp

THREADS = 128
softmax_rows = zeroulp.cuda.kernel("softmax.cu", "softmax_rows")


def softmax(input: torch.Tensor, dim: int) -> torch.Tensor:
    if input.dtype != torch.float32 or dim not in (-1, input.ndim - 1) or not input.numel():
        raise zeroulp.Unsupported("softmax.cu takes rows of float32.")
    x, classes = input.contiguous(), input.shape[-1]
    y = torch.empty_like(x)
    softmax_rows(x.numel() // classes, THREADS, (y, x, classes))
    return y
