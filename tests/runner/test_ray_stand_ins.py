"""What needs no cluster. A stand-in takes Ray's place, so that a fault here could not start one."""

import socket
import sys
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from harness.runner.admission import memory_needed
from harness.runner.ray_slots import ActorLost, Cluster, Node
from harness.runner.ray_workers import RayWorkers
from harness.runner.slot import BatchOutcome, Description, Task
from harness.store.results import result_of
from tests.support import case, line


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.mark.parametrize(
    ("address", "variable", "message"),
    [
        ("local", "", "zeroulp starts none"),
        ("local://", "", "zeroulp starts none"),
        ("auto", "local", "zeroulp starts none"),
        ("127.0.0.1:99999", "", "is not the address"),
        ("127.0.0.1:{port}", "", "Cannot reach a Ray cluster"),
        ("ray://127.0.0.1:{port}", "", "pip install 'ray[client]'"),
    ],
)
def test_ray_is_never_asked_for_what_is_no_running_cluster(
    zeroulp, monkeypatch, closed_port, address, variable, message
):
    monkeypatch.setitem(sys.modules, "ray", ray := Mock())
    monkeypatch.setattr("harness.runner.ray_slots.find_spec", lambda name: None)
    monkeypatch.setenv("RAY_ADDRESS", variable)

    assert message in zeroulp("run", "--case", line(), "--ray", address.format(port=closed_port), status=2).err
    assert not ray.mock_calls


@pytest.mark.slow
def test_a_lost_object_counts_as_a_lost_actor():
    errors = pytest.importorskip("ray.exceptions")
    lost = errors.ObjectLostError("00" * 28, None, "")

    for error in (lost, errors.RayTaskError("run", "", lost)):
        cluster = SimpleNamespace(ray=SimpleNamespace(exceptions=errors, get=Mock(side_effect=error)))
        with pytest.raises(ActorLost):
            Cluster.answer(cluster, "a call")


class PretendCluster:
    """Three actors on a node with memory for one case at a time, which dies at the first batch. Later ones live."""

    size, worker_needs = 3, "a CPU"

    def __init__(self, memory):
        self.ray = SimpleNamespace(wait=lambda calls, **_: (calls[:1], []), kill=lambda actor: None)
        self._memory, self._made, self._died = memory, 0, False

    def actor(self):
        self._made += 1
        node = Node("doomed" if self._made <= 3 else "sound", self._memory)

        def answer(method, tasks=()):
            self._died |= method == "run" and self._made >= 3
            if self._died and node.id == "doomed":
                raise ActorLost("its node died")
            results = [result_of(task.case, "fast", "strict_pass") for task in tasks]
            return {"node": node, "describe": Description({}, []), "run": BatchOutcome(results, [])}[method]

        def remote(method):
            return SimpleNamespace(remote=lambda *arguments: partial(answer, method, *arguments))

        return SimpleNamespace(node=remote("node"), describe=remote("describe"), run=remote("run"))

    def answer(self, call):
        return call()


def test_no_case_is_blamed_for_actors_that_died_idle_on_the_same_node():
    tasks = [Task(case(shape=[2, 3], seed=seed), ("fast",)) for seed in range(9)]
    with ExitStack() as stack:
        workers = RayWorkers(PretendCluster(memory_needed(tasks[0].case)), None, 1.0, stack)

        results = [result for batch in workers.run(tasks) for result in batch]

    assert sorted((r.case_id, r.status) for r in results) == sorted((t.case.id, "strict_pass") for t in tasks)
