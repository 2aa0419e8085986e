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


def next_batch(pending: deque[Task], workers: int, free_memory: int, last: bool = False) -> tuple[list[Task], int]:
    """A batch, and the memory of its largest case. Batches shrink near the end, to keep all workers busy."""
    batch: list[Task] = []
    limit, total, peak = min(_MAX_BATCH, 1 + len(pending) // (2 * workers)), 0, 0
    while pending and len(batch) < limit and total < _BATCH_BYTES:
        needed = memory_needed(pending[-1 if last else 0].case)
        if needed > free_memory:
            break
        batch.append(pending.pop() if last else pending.popleft())
        total, peak = total + needed, max(peak, needed)
    return batch[::-1] if last else batch, peak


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
        # Neighbouring cases need the same kernels and probes, so every other worker starts from the far end.
        for slot in list(idle):
            from_the_end = len(tasks) > _MAX_BATCH and slots.index(slot) % 2 == 1
            batch, peak = next_batch(pending, len(slots), memory - sum(held.values()), from_the_end)
            if batch:
                idle.remove(slot)
                held[slot] = peak
                threading.Thread(target=run, args=(slot, batch), daemon=True).start()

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
