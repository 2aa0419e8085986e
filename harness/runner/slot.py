"""Somewhere to run batches of cases: a worker process, an actor on a Ray cluster, or the caller's own process."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from harness.cases.case import Case
from harness.errors import UsageError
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


def check_alike(first: Description, other: Description) -> None:
    if unlike := changes(first.environment, other.environment):
        raise UsageError(
            f"The workers are not alike: {'; '.join(unlike)}. "
            "Use machines or GPUs of one kind, and leave the candidate as it is during a run."
        )
