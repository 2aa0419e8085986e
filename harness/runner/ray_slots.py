"""Workers on a Ray cluster. Each actor supervises an ordinary worker, so isolation is the same."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.backends.base import error_text
from harness.errors import UsageError
from harness.runner.slot import BatchOutcome, Description, Task
from harness.runner.worker import Worker
from harness.store.results import result_of
from harness.store.settings import Settings

_PLACEMENT_SECONDS = 600.0


class _Supervisor:
    def __init__(self, settings: Settings, folder: str) -> None:
        if Path(folder).is_dir():  # a candidate's dotted name is looked up there
            os.chdir(folder)
        self._worker = Worker(settings, 0)

    def describe(self) -> Description:
        return self._worker.describe()

    def run(self, tasks: Sequence[Task]) -> BatchOutcome:
        return self._worker.run(tasks)


class Cluster:
    def __init__(self, address: str, settings: Settings) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError as error:
            raise UsageError("--ray needs the ray extra: pip install '.[ray]' in zeroulp's checkout.") from error
        try:
            environment = {"env_vars": {"PYTHONPATH": str(Path(__file__).parents[2])}}
            ray.init(address=address, log_to_driver=False, logging_level="ERROR", runtime_env=environment)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise UsageError(
                f"Cannot reach a Ray cluster at {address} ({error_text(error, 200)}). "
                "Use the HOST:PORT that `ray start` prints."
            ) from error
        self.ray, self._settings = ray, settings
        resources = ray.cluster_resources()
        self._on_gpus = settings.device != "cpu" and resources.get("GPU", 0) >= 1
        self.size = max(1, int(resources.get("GPU" if self._on_gpus else "CPU", 0)))
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        self.node_memory = int(min((node.get("memory", 0) for node in nodes), default=0))
        self.nodes = max(len(nodes), 1)

    def actor(self) -> Any:
        remote = self.ray.remote(num_cpus=1, num_gpus=int(self._on_gpus))(_Supervisor)
        return remote.remote(self._settings, str(Path.cwd()))

    def close(self) -> None:
        self.ray.shutdown()


class RaySlot:
    """An actor that dies, with its node perhaps, is replaced, and its batch runs again."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._ray = cluster, cluster.ray
        self._actor = cluster.actor()
        self._description: Description | None = None
        self._closed = False

    def _get(self, reference: Any, timeout: float | None = None) -> Any:
        try:
            return self._ray.get(reference, timeout=timeout)
        except self._ray.exceptions.GetTimeoutError:
            raise UsageError(
                "Ray found no free place for a worker. Free the cluster, or use fewer --workers."
            ) from None
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None

    def describe(self) -> Description:
        try:
            description: Description = self._get(self._actor.describe.remote(), _PLACEMENT_SECONDS)
        except self._ray.exceptions.RayActorError as error:
            raise UsageError(f"A Ray worker did not start; each node needs zeroulp. {error_text(error)}") from None
        if self._description and description.environment != self._description.environment:
            raise UsageError("A replacement Ray worker has other versions or another candidate. Make the nodes alike.")
        self._description = description
        return description

    def run(self, tasks: Sequence[Task]) -> BatchOutcome:
        """After a death the first case goes alone. If it ends a second actor, it is the cause."""
        first, later = Task(tasks[0].case, tasks[0].modes[:1]), list(tasks[1:])
        if len(tasks[0].modes) > 1:
            later.insert(0, Task(first.case, tasks[0].modes[1:]))
        for batch, rest in ((tasks, []), ([first], later)):
            try:
                outcome: BatchOutcome = self._get(self._actor.run.remote(batch))
                return BatchOutcome(outcome.results, outcome.remaining + rest)
            except (self._ray.exceptions.RayActorError, self._ray.exceptions.OutOfMemoryError) as error:
                if self._closed:
                    raise
                reason, self._actor = error_text(error, 300), self._cluster.actor()
                self.describe()
        return BatchOutcome(
            [result_of(first.case, first.modes[0], "crash", f"Two Ray workers died on it. {reason}")], later
        )

    def close(self) -> None:
        self._closed = True
        self._ray.kill(self._actor)
