import threading
import time

from harness.runner.admission import memory_needed
from harness.runner.child import Task
from harness.runner.schedule import run_tasks
from harness.runner.worker import Harvest
from harness.store.results import result_of
from tests.support import case


def test_cases_that_run_together_fit_in_memory_together():
    tasks = [Task(case(shape=[rows, 1000], seed=seed), ("fast",)) for seed in range(6) for rows in (10, 30_000)]
    budget, held, peaks, lock = int(2.5 * memory_needed(tasks[1].case)), {}, [], threading.Lock()

    class Slot:
        def run(self, batch):
            with lock:
                held[self] = memory_needed(batch[0].case)
                peaks.append(sum(held.values()))
            time.sleep(0.01)
            with lock:
                del held[self]
            return Harvest([result_of(batch[0].case, "fast", "strict_pass")], list(batch[1:]))

    results = [result for batch in run_tasks([Slot() for _ in range(8)], tasks, budget) for result in batch]

    assert sorted(result.case_id for result in results) == sorted(task.case.id for task in tasks)
    assert max(peaks) <= budget
