"""Somewhere to run batches of cases: a worker process, an actor on a Ray cluster, or the caller's own process."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from harness.cases.case import Case
from harness.store.results import Result


class Task(NamedTuple):
    case: Case
    modes: tuple[str, ...]


class BatchOutcome(NamedTuple):
    results: list[Result]
    remaining: list[Task]  # not run, and to be dealt again


class Description(NamedTuple):
    environment: dict[str, Any]
    gpus: list[int]  # each one's memory


class Slot(Protocol):
    """It runs one batch at a time."""

    def describe(self) -> Description: ...

    def run(self, tasks: Sequence[Task]) -> BatchOutcome: ...

    def close(self) -> None: ...
