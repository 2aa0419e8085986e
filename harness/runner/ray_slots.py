"""A Ray cluster, and workers on it. Each actor supervises an ordinary worker, so isolation is the same."""

import os
import re
import signal
import socket
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import UsageError, brief, error_text
from harness.runner.admission import usable_memory
from harness.runner.slot import BatchOutcome, Description, Task
from harness.runner.worker import Worker
from harness.store.settings import Settings

_ADDRESS = re.compile(r"(?P<client>ray://)?(?P<host>[\w.-]+|\[[\w:.%]+\]):(?P<port>[0-9]{1,5})")
_ADVICE = "Use the HOST:PORT that `ray start` prints from one of its nodes, or ray://HOST:10001 from elsewhere."
_CONNECT_SECONDS = 10.0


class Node(NamedTuple):
    id: str
    memory: int


class ActorLost(Exception):
    """The actor died, with its node perhaps, or its answer was lost on the way."""


class _Supervisor:
    def __init__(self, settings: Settings, folder: str) -> None:
        if Path(folder).is_dir():  # a candidate's dotted name is looked up there
            os.chdir(folder)
        self._worker = Worker(settings, 0)

    def node(self) -> Node:
        import ray

        return Node(ray.get_runtime_context().get_node_id(), usable_memory())

    def describe(self) -> Description:
        return self._worker.describe()

    def run(self, tasks: Sequence[Task]) -> BatchOutcome:
        return self._worker.run(tasks)


def _checked(address: str) -> str:
    """Ray starts a cluster of its own for `local` and `local://`, and retries a dead address for minutes."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address == "auto":
        return address
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts["port"]) > 65535:
        raise UsageError(
            f"--ray {brief(address)} is not the address of a running cluster, and zeroulp starts none. {_ADVICE} "
            "Without --ray, a run uses every core of this machine."
        )
    if parts["client"] and not find_spec("grpc"):
        raise UsageError(f"{address} needs Ray's client: pip install 'ray[client]'.")
    try:
        socket.create_connection((parts["host"].strip("[]"), int(parts["port"])), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot reach a Ray cluster at {address} ({error_text(error, 200)}). {_ADVICE}") from error
    return address


class Cluster:
    def __init__(self, address: str, settings: Settings) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        address = _checked(address)
        try:
            import ray
        except ImportError as error:
            raise UsageError("--ray needs the ray extra: pip install '.[ray]' in zeroulp's checkout.") from error
        self.ray, self._settings, self._ours = ray, settings, not ray.is_initialized()
        if self._ours:  # a Python program may have connected already
            self._connect(address)
        has_gpus = ray.cluster_resources().get("GPU", 0) >= 1
        self._on_gpus = settings.device == "cuda" or (settings.device == "auto" and has_gpus)

    def _connect(self, address: str) -> None:
        # Ray fills in each node's own PYTHONPATH.
        variables = {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), "${PYTHONPATH}"])}
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            self.ray.init(address, log_to_driver=False, logging_level="ERROR", runtime_env={"env_vars": variables})
        except (OSError, ValueError, RuntimeError, self.ray.exceptions.RayError) as error:
            raise UsageError(
                f"Cannot join the Ray cluster at {address} ({error_text(error, 300)}). {_ADVICE}"
            ) from error
        finally:
            if on_sigterm is not None and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_sigterm)  # Ray's handler exits without a word on how to resume

    @property
    def size(self) -> int:
        """How many workers it has room for now."""
        resources = self.ray.cluster_resources()
        return int(min(resources.get(name, 0) for name in (("CPU", "GPU") if self._on_gpus else ("CPU",))))

    @property
    def worker_needs(self) -> str:
        return "a CPU and a GPU" if self._on_gpus else "a CPU"

    def actor(self) -> Any:
        remote = self.ray.remote(num_cpus=1, num_gpus=int(self._on_gpus))(_Supervisor)
        return remote.remote(self._settings, str(Path.cwd()))

    def answer(self, call: Any) -> Any:
        """Raises what the actor raised, or ActorLost."""
        errors = self.ray.exceptions
        try:
            return self.ray.get(call)
        except errors.RayError as error:
            if isinstance(error, errors.RayTaskError) and not isinstance(error.cause, errors.RayError):
                raise error.cause from None
            raise ActorLost(error_text(error, 300)) from None

    def close(self) -> None:
        if self._ours:
            self.ray.shutdown()


class RaySlot:
    """One actor. Making it only asks for a place, which an autoscaler takes as demand."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.actor = cluster, cluster.actor()

    def describe(self) -> Description:
        description: Description = self._cluster.answer(self.actor.describe.remote())
        return description

    def run(self, tasks: Sequence[Task]) -> BatchOutcome:
        outcome: BatchOutcome = self._cluster.answer(self.actor.run.remote(tasks))
        return outcome

    def close(self) -> None:
        self._cluster.ray.kill(self.actor)
