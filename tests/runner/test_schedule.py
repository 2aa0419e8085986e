import threading
import time

import pytest

from harness.runner.admission import memory_needed
from harness.runner.request import request_of
from harness.runner.schedule import run_tasks
from harness.runner.slot import BatchOutcome, Description, Task
from harness.runner.sweep import run_sweep
from harness.store.results import result_of
from tests.support import case, line, sides_of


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
            return BatchOutcome([result_of(batch[0].case, "fast", "strict_pass")], list(batch[1:]))

    results = [result for batch in run_tasks([Slot() for _ in range(8)], tasks, budget) for result in batch]

    assert sorted(result.case_id for result in results) == sorted(task.case.id for task in tasks)
    assert max(peaks) <= budget


@pytest.mark.parametrize(("room", "together"), [(100, 4), (2.5, 2)], ids=["as many as slots", "as many as fit"])
def test_cases_run_at_the_same_time(room, together):
    tasks = [Task(case(shape=[10, 1000], seed=seed), ("fast",)) for seed in range(4)]
    meeting = threading.Barrier(together, timeout=20)

    class Slot:
        def run(self, batch):
            meeting.wait()
            return BatchOutcome([result_of(task.case, "fast", "strict_pass") for task in batch], [])

    batches = list(run_tasks([Slot() for _ in range(4)], tasks, int(room * memory_needed(tasks[0].case))))

    assert [len(batch) for batch in batches] == [1] * 4


def test_a_given_slot_runs_every_case_on_the_callers_thread(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.runner.workforce.Worker", None)
    threads = set()

    class Slot:
        def describe(self):
            threads.add(threading.current_thread())
            return Description(sides_of().describe(), [])

        def run(self, batch):
            threads.add(threading.current_thread())
            return BatchOutcome([result_of(batch[0].case, "fast", "strict_pass")], list(batch[1:]))

    request = request_of([], [line(rows) for rows in range(1, 8)], out=tmp_path / "run", mode="fast")
    run = run_sweep(request, lambda info: None, lambda done, total: None, lambda run: None, Slot())

    assert run.complete and len(run.results) == 7
    assert threads == {threading.current_thread()}
