"""One process for each rank, over torch.distributed: gloo for NumPy arrays, NCCL for CuPy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
import torch
import torch.distributed as dist
from torch.utils.dlpack import from_dlpack

from harness.devices.base import DeviceArray
from harness.devices.gpu import gpu_device
from harness.errors import RankError


class TorchGroup:
    """This process's end of a process group; by default, of all processes. Ranks count within the group."""

    def __init__(self, group: dist.ProcessGroup | None = None) -> None:
        self._group = group or dist.group.WORLD
        self.rank, self.size = dist.get_rank(self._group), dist.get_world_size(self._group)

    def _global(self, rank: int) -> int:
        assert self._group is not None
        return dist.get_global_rank(self._group, rank)

    @contextmanager
    def _shared(self, array: DeviceArray, step: str) -> Iterator[torch.Tensor]:
        """The array's memory as a tensor. Halves go as bytes: they are moved, but never reduced."""
        array = array.view("uint8") if array.itemsize == 2 else array
        try:
            if isinstance(array, np.ndarray):
                yield torch.from_numpy(array)
            else:
                # NCCL orders itself against PyTorch's current stream, so make that the kernels' stream.
                pointer = gpu_device().xp.cuda.get_current_stream().ptr
                stream = torch.cuda.get_stream_from_external(pointer) if pointer else torch.cuda.default_stream()
                with torch.cuda.stream(stream):
                    yield from_dlpack(array)
        except RuntimeError as error:
            raise RankError(f"rank {self.rank} lost its group during {step}: {error}") from error

    def all_reduce(self, array: DeviceArray, op: Literal["max", "sum"]) -> DeviceArray:
        with self._shared(array, "an all-reduce") as tensor:
            dist.all_reduce(tensor, dist.ReduceOp.MAX if op == "max" else dist.ReduceOp.SUM, self._group)
        return array

    def broadcast(self, array: DeviceArray, root: int) -> DeviceArray:
        with self._shared(array, f"a broadcast from rank {root}") as tensor:
            dist.broadcast(tensor, self._global(root), self._group)
        return array

    def send(self, array: DeviceArray, to: int) -> None:
        with self._shared(array, f"a send to rank {to}") as tensor:
            dist.send(tensor, self._global(to), self._group)

    def receive(self, like: DeviceArray, source: int) -> DeviceArray:
        with self._shared(like, f"a receive from rank {source}") as tensor:
            dist.recv(tensor, self._global(source), self._group)
        return like
