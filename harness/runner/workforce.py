"""The slots of one run, and the memory that they have."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from typing import Protocol

from harness.runner.admission import usable_memory
from harness.runner.ray_slots import Cluster
from harness.runner.ray_workers import RayWorkers
from harness.runner.request import Request
from harness.runner.schedule import run_in_turn, run_tasks
from harness.runner.slot import Description, Slot, Task, check_alike
from harness.runner.worker import Worker
from harness.store.results import Result


class Workforce(Protocol):
    @property
    def description(self) -> Description: ...

    @property
    def case_memory(self) -> int:
        """The most that one case may need."""

    def run(self, tasks: Sequence[Task]) -> Iterator[list[Result]]:
        """Yields results as batches end."""


class GivenSlot:
    """The caller's own slot, called on the caller's thread."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot

    @cached_property
    def description(self) -> Description:
        return self._slot.describe()

    @property
    def case_memory(self) -> int:
        return min([usable_memory(), *self.description.gpus])

    def run(self, tasks: Sequence[Task]) -> Iterator[list[Result]]:
        return run_in_turn(self._slot, tasks, self.case_memory)


class LocalWorkers:
    """Processes on this machine. The first starts at once, so that it imports torch while the cases are read."""

    def __init__(self, request: Request, stack: ExitStack) -> None:
        self._request, self._stack = request, stack
        self._threads = ThreadPoolExecutor()
        stack.callback(self._threads.shutdown, wait=False)
        self._first = self._new_worker(0)
        self._described = self._threads.submit(self._first.describe)

    def _new_worker(self, index: int) -> Worker:
        worker = Worker(self._request.settings, index)
        self._stack.callback(worker.close)
        return worker

    @property
    def description(self) -> Description:
        return self._described.result()

    @property
    def case_memory(self) -> int:
        return min([usable_memory(), *self.description.gpus])

    def run(self, tasks: Sequence[Task]) -> Iterator[list[Result]]:
        gpus = self.description.gpus
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        wanted = self._request.workers or len(gpus) or cores
        others = [self._new_worker(index) for index in range(1, min(wanted, len(tasks)))]
        for description in self._threads.map(Worker.describe, others):
            check_alike(self.description, description)
        return run_tasks([self._first, *others], tasks, min(usable_memory(), sum(gpus) or usable_memory()))


def workforce_of(request: Request, slot: Slot | None, stack: ExitStack) -> Workforce:
    """Closing `stack` ends its workers."""
    if slot is not None:
        return GivenSlot(slot)
    if not request.ray:
        return LocalWorkers(request, stack)
    cluster = Cluster(request.ray, request.settings)
    stack.callback(cluster.close)
    return RayWorkers(cluster, request.workers, request.settings.timeout, stack)
