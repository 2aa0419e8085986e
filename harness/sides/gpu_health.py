"""Keeping one case's trouble on a GPU from being blamed on the next. All of it is free where CUDA never started."""

import sys

import torch

_KEPT_CACHE_BYTES = 256 << 20


def _uses_cuda() -> bool:
    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)


def is_cuda_error(error: BaseException) -> bool:
    """A fault of the device or its libraries, and no verdict on a call."""
    return isinstance(error, torch.AcceleratorError) or "CUDA error" in str(error)


def settle_gpu() -> None:
    """Raises if a kernel has ruined the CUDA context, which only a new process cures.

    PyTorch and CuPy each keep what they free, out of reach of the other and of other workers, so large caches go back.
    """
    if not _uses_cuda():
        return
    torch.cuda.synchronize()
    if torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > _KEPT_CACHE_BYTES:
        torch.cuda.empty_cache()
    if (cupy := sys.modules.get("cupy")) and cupy.get_default_memory_pool().free_bytes() > _KEPT_CACHE_BYTES:
        cupy.get_default_memory_pool().free_all_blocks()


def usable_gpu_memory(total: int) -> int:
    """The rest is for each worker's CUDA context and kept caches, and for the allocators' fragments."""
    return int(total * 0.7)
