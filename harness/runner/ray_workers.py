"""A run's workers on a Ray cluster, whose nodes come and go.

No batch ever waits for a particular worker. One that is lost goes back to the queue, and a worker takes part from
whenever the cluster has room for it.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from harness.errors import UsageError, error_text
from harness.runner.admission import memory_needed
from harness.runner.ray_slots import ActorLost, Cluster, Node, RaySlot
from harness.runner.schedule import next_batch
from harness.runner.slot import Description, Task, check_alike
from harness.store.results import Result, result_of

_LEAST_PATIENCE = 60.0  # seconds without any worker
_NOTICE_SECONDS = 10.0
_POLL_SECONDS = 1.0
_STARTS = 3  # failed ones for each slot, before the nodes are taken to be at fault


class RayWorkers:
    def __init__(self, cluster: Cluster, workers: int | None, timeout: float, stack: ExitStack) -> None:
        self._cluster, self._asked_for, self._patience = cluster, workers, max(_LEAST_PATIENCE, 2 * timeout)
        self._nodes: dict[RaySlot, Node | None] = {}  # of every slot; None until it has a place
        self._calls: dict[Any, RaySlot] = {}  # those that are not answered yet
        self._idle: list[RaySlot] = []
        self._doubted: set[RaySlot] = set()  # they have not been asked since the last loss
        self._batches: dict[RaySlot, tuple[list[Task], int]] = {}  # each with the memory that it holds
        self._pending: deque[Task] = deque()
        self._suspects: deque[Task] = deque()  # of lost batches; each runs alone, in one mode
        self._lost_once: set[str] = set()
        self._first: tuple[Description, Node] | None = None
        self._failed_starts, self._most_slots = 0, 0
        self._size, self._sized_at = 0, -math.inf
        self._last_active, self._noticed = time.monotonic(), False
        stack.callback(self._close)
        with _connected():
            self._hire(1)

    def _close(self) -> None:
        for slot in self._nodes:
            with suppress(ConnectionError):
                slot.close()

    def _wanted(self) -> int:
        if time.monotonic() > self._sized_at + _POLL_SECONDS:
            self._size, self._sized_at = self._cluster.size, time.monotonic()
        return self._asked_for or max(self._size, 1)

    def _hire(self, most: int) -> None:
        for _ in range(min(self._wanted(), most) - len(self._nodes)):
            slot = RaySlot(self._cluster)
            self._nodes[slot] = None
            self._calls[slot.actor.node.remote()] = slot
        self._most_slots = max(self._most_slots, len(self._nodes))

    def _free_memory(self, slot: RaySlot) -> int:
        node = self._nodes[slot]
        assert node is not None
        return node.memory - sum(held for other, (_, held) in self._batches.items() if self._nodes[other] == node)

    def _deal(self) -> None:
        for slot in list(self._idle):
            if slot in self._doubted:  # it may have died with that node, which must not count against a case
                self._doubted.remove(slot)
                self._idle.remove(slot)
                self._calls[slot.actor.describe.remote()] = slot
                continue
            if not self._suspects:
                batch, peak = next_batch(self._pending, len(self._nodes), self._free_memory(slot))
            elif (peak := memory_needed(self._suspects[0].case)) <= self._free_memory(slot):
                batch = [self._suspects.popleft()]
            else:
                continue
            if batch:
                self._idle.remove(slot)
                self._batches[slot] = batch, peak
                self._calls[slot.actor.run.remote(batch)] = slot

    def _lose(self, slot: RaySlot, reason: str) -> list[Result]:
        """A case that is lost with its batch, and then again alone, is the cause."""
        del self._nodes[slot]
        slot.close()
        if slot not in self._batches:
            self._failed_starts += 1
            if self._failed_starts >= _STARTS * self._most_slots:
                raise UsageError(f"Ray's workers do not start. Each node needs zeroulp. {reason}")
            return []
        self._doubted = set(self._nodes)
        batch, _ = self._batches.pop(slot)
        case, modes = batch[0]
        if case.id in self._lost_once:
            return [result_of(case, modes[0], "crash", f"Two Ray workers died on it. {reason}")]
        self._lost_once.update(task.case.id for task in batch)
        self._suspects.extend(Task(task.case, (mode,)) for task in batch for mode in task.modes)
        return []

    def _take(self, slot: RaySlot, answer: Any) -> list[Result]:
        """A slot answers first with its node, then with its description, and from then on with batches."""
        node = self._nodes[slot]
        if node is None:
            self._nodes[slot] = answer
            self._calls[slot.actor.describe.remote()] = slot
            return []
        self._idle.append(slot)
        if self._batches.pop(slot, None):
            self._pending.extendleft(reversed(answer.remaining))
            return list(answer.results)
        self._first, self._failed_starts = self._first or (answer, node), 0
        check_alike(self._first[0], answer)
        return []

    def _check_patience(self) -> None:
        if any(self._nodes[slot] for slot in self._calls.values()):
            self._last_active, self._noticed = time.monotonic(), False
            return
        waited = time.monotonic() - self._last_active
        lack = "the memory for the next case" if self._idle else f"{self._cluster.worker_needs} free"
        if waited > self._patience:
            advice = "use --resume" if self._first else "run again"
            raise UsageError(f"For {waited:.0f} s, no node of the Ray cluster had {lack}. Add one, then {advice}.")
        if waited > _NOTICE_SECONDS and not self._noticed:
            logging.getLogger("zeroulp").warning("Waiting up to %g s for a Ray node with %s.", self._patience, lack)
            self._noticed = True

    def _step(self, most_workers: int) -> list[Result]:
        """Waits a moment for one answer, and acts on it."""
        with _connected():
            self._hire(most_workers)
            self._deal()
            self._check_patience()
            if not self._calls:
                time.sleep(_POLL_SECONDS)
                return []
            ready, _ = self._cluster.ray.wait(list(self._calls), num_returns=1, timeout=_POLL_SECONDS)
            if not ready:
                return []
            slot = self._calls.pop(ready[0])
            try:
                return self._take(slot, self._cluster.answer(ready[0]))
            except ActorLost as error:
                return self._lose(slot, str(error))

    def _first_worker(self) -> tuple[Description, Node]:
        self._last_active = time.monotonic()
        while self._first is None:
            self._step(1)
        return self._first

    @property
    def description(self) -> Description:
        return self._first_worker()[0]

    @property
    def case_memory(self) -> int:
        description, node = self._first_worker()
        return min([node.memory, *description.gpus])

    def run(self, tasks: Sequence[Task]) -> Iterator[list[Result]]:
        self._pending.extend(tasks)
        while left := len(self._pending) + len(self._suspects) + len(self._batches):
            if results := self._step(left):
                with _connected():
                    self._deal()  # the workers go on while the journal is written
                yield results


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except ConnectionError as error:
        raise UsageError(f"Lost the Ray cluster ({error_text(error, 200)}). When it is back, use --resume.") from error
