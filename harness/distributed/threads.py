"""Ranks as threads of one process, each with arrays of its own."""

import contextvars
import queue
import threading
from collections.abc import Callable
from functools import reduce
from typing import Literal, TypeVar

import numpy as np

from harness.devices.base import DeviceArray
from harness.errors import RankError
from harness.kernels.devices import device_of

Result = TypeVar("Result")
Mail = dict[tuple[int, int], queue.SimpleQueue[DeviceArray]]  # by sender and receiver


class ThreadGroup:
    """One rank's end of a group. `bytes_sent` counts what it hands to the collectives, once for each."""

    def __init__(self, rank: int, size: int, mail: Mail) -> None:
        self.rank, self.size, self.bytes_sent = rank, size, 0
        self._mail = mail

    def _post(self, array: DeviceArray, receivers: range) -> None:
        self.bytes_sent += array.nbytes
        copy = array.copy()
        for receiver in receivers:
            if receiver != self.rank:
                self._mail[self.rank, receiver].put(copy)

    def send(self, array: DeviceArray, to: int) -> None:
        self._post(array, range(to, to + 1))

    def receive(self, like: DeviceArray, source: int) -> DeviceArray:
        array = self._mail[source, self.rank].get()
        if array is None:
            raise RankError(f"rank {source} ended while rank {self.rank} was waiting for it.")
        return array

    def broadcast(self, array: DeviceArray, root: int) -> DeviceArray:
        if self.rank != root:
            return self.receive(array, root)
        self._post(array, range(self.size))
        return array

    def all_reduce(self, array: DeviceArray, op: Literal["max", "sum"]) -> DeviceArray:
        """Combines in rank order."""
        self._post(array, range(self.size))
        parts = [array if rank == self.rank else self.receive(array, rank) for rank in range(self.size)]
        xp = device_of("array", array).xp
        with np.errstate(all="ignore"):
            return reduce(xp.maximum if op == "max" else xp.add, parts)

    def leave(self) -> None:
        for receiver in range(self.size):
            self._mail[self.rank, receiver].put(None)


def run_ranks(nranks: int, work: Callable[[ThreadGroup], Result]) -> list[Result]:
    """Calls `work` once for each rank, all at once. If any fails, raises the error that began it."""
    mail: Mail = {(a, b): queue.SimpleQueue() for a in range(nranks) for b in range(nranks)}
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def run(group: ThreadGroup) -> None:
        try:
            results[group.rank] = work(group)
        except BaseException as error:
            errors[group.rank] = error
        finally:
            group.leave()

    threads = [
        threading.Thread(
            target=contextvars.copy_context().run, args=(run, ThreadGroup(rank, nranks, mail)), daemon=True
        )
        for rank in range(nranks)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[min(errors, key=lambda rank: (isinstance(errors[rank], RankError), rank))]
    return [results[rank] for rank in range(nranks)]
