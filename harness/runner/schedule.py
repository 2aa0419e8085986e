"""Dealing batches of cases to workers, within a budget of memory."""

import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence

from harness.runner.admission import memory_needed
from harness.runner.slot import BatchOutcome, Slot, Task
from harness.store.results import Result

_MAX_BATCH = 400
_BATCH_BYTES = 1 << 30  # summed over a batch's cases, as a measure of its work


def next_batch(pending: deque[Task], workers: int, free_memory: int) -> tuple[list[Task], int]:
    """A batch, and the memory of its largest case. Batches shrink near the end, to keep all workers busy."""
    batch: list[Task] = []
    limit, total, peak = min(_MAX_BATCH, 1 + len(pending) // (2 * workers)), 0, 0
    while pending and len(batch) < limit and total < _BATCH_BYTES:
        needed = memory_needed(pending[0].case)
        if needed > free_memory:
            break
        batch.append(pending.popleft())
        total, peak = total + needed, max(peak, needed)
    return batch, peak


def run_in_turn(slot: Slot, tasks: Sequence[Task], memory: int) -> Iterator[list[Result]]:
    """`run_tasks` for one slot, on this thread."""
    pending = deque(tasks)
    while batch := next_batch(pending, 1, memory)[0]:
        outcome = slot.run(batch)
        pending.extendleft(reversed(outcome.remaining))
        yield outcome.results


def run_tasks(slots: Sequence[Slot], tasks: Sequence[Task], memory: int) -> Iterator[list[Result]]:
    """Yields results as batches end. Each task must fit in `memory` by itself."""
    pending, idle = deque(tasks), list(slots)
    held: dict[Slot, int] = {}
    ended: queue.SimpleQueue[tuple[Slot, BatchOutcome | BaseException]] = queue.SimpleQueue()

    def run(slot: Slot, batch: list[Task]) -> None:
        try:
            ended.put((slot, slot.run(batch)))
        except BaseException as error:
            ended.put((slot, error))

    def deal() -> None:
        while idle and (dealt := next_batch(pending, len(slots), memory - sum(held.values())))[0]:
            slot = idle.pop()
            held[slot] = dealt[1]
            threading.Thread(target=run, args=(slot, dealt[0]), daemon=True).start()

    deal()
    while held:
        slot, outcome = ended.get()
        if isinstance(outcome, BaseException):
            raise outcome
        del held[slot]
        idle.append(slot)
        pending.extendleft(reversed(outcome.remaining))
        deal()
        yield outcome.results
