"""The slots of one run, and the memory that they have."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Protocol

from harness.errors import UsageError
from harness.runner.admission import usable_memory
from harness.runner.ray_slots import Cluster, RaySlot
from harness.runner.request import Request
from harness.runner.schedule import run_in_turn, run_tasks
from harness.runner.slot import Description, Slot, Task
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


def changes(before: dict[str, Any], after: dict[str, Any], prefix: str = "") -> list[str]:
    """In words, how two environments or sets of options differ."""
    found = []
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            found += changes(old, new, f"{prefix}{key} ")
        elif old != new:
            name = "the candidate's version" if key == "candidate_version" else key
            found.append(f"{prefix}{name} was {old} and is now {new}")
    return found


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


class Workers:
    """The run's workers. The first starts at once, so that it imports torch while the cases are read."""

    def __init__(self, request: Request, stack: ExitStack) -> None:
        self._request, self._stack = request, stack
        self._cluster = Cluster(request.ray, request.settings) if request.ray else None
        if self._cluster:
            stack.callback(self._cluster.close)
        self._threads = ThreadPoolExecutor()
        stack.callback(self._threads.shutdown, wait=False)
        self.slots = [self._new_slot(0)]
        self._first = self._threads.submit(self.slots[0].describe)

    def _new_slot(self, index: int) -> Slot:
        slot = RaySlot(self._cluster) if self._cluster else Worker(self._request.settings, index)
        self._stack.callback(slot.close)
        return slot

    @property
    def description(self) -> Description:
        return self._first.result()

    @property
    def case_memory(self) -> int:
        return min([self._cluster.node_memory if self._cluster else usable_memory(), *self.description.gpus])

    @property
    def total_memory(self) -> int:
        if self._cluster:
            return self._cluster.node_memory * self._cluster.nodes
        return min(usable_memory(), sum(self.description.gpus) or usable_memory())

    def grow(self, tasks: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        wanted = self._request.workers or len(self.description.gpus) or cores
        if self._cluster:
            wanted = min(self._request.workers or self._cluster.size, self._cluster.size)
        added = [self._new_slot(index) for index in range(1, min(wanted, tasks))]
        for other in self._threads.map(lambda slot: slot.describe(), added):
            if unlike := changes(self.description.environment, other.environment):
                raise UsageError(f"The workers are not alike: {'; '.join(unlike)}. Use machines or GPUs of one kind.")
        self.slots += added

    def run(self, tasks: Sequence[Task]) -> Iterator[list[Result]]:
        self.grow(len(tasks))
        return run_tasks(self.slots, tasks, self.total_memory)
