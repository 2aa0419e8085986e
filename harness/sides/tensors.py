"""Between NumPy arrays and torch tensors."""

import numpy as np
import torch

from harness.ops.dtypes import NUMPY, Array, name_of


def to_tensor(array: Array, device: str = "cpu") -> torch.Tensor:
    """On the CPU this shares the array's memory."""
    if name_of(array.dtype) == "bfloat16":
        tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    else:
        tensor = torch.from_numpy(array)
    return tensor if device == "cpu" else tensor.to(device)


def from_tensor(tensor: torch.Tensor) -> Array:
    if tensor.dtype == torch.bfloat16:
        return from_tensor(tensor.detach().view(torch.int16)).view(NUMPY["bfloat16"])
    return tensor.contiguous().numpy(force=True)
