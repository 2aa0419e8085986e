"""Comparing the two runs' parameters and buffers, by their digests."""

from typing import NamedTuple

from harness.tracing.models.files import StoredTrace
from harness.tracing.models.records import Value, Values
from harness.tracing.models.state import BUFFER
from harness.tracing.sources.names import Names
from harness.tracing.sources.pairing import Paired


class Unequal(NamedTuple):
    name: str  # the candidate's
    is_buffer: bool
    values: tuple[Value, Value]
    is_updated: bool  # it was equal at an earlier call

    @property
    def counts_alone(self) -> bool:
        """Buffers also hold caches and counters, and another dtype may hold the same values."""
        return not self.is_buffer and self.values[0][:2] == self.values[1][:2]


def tensor_names(trace: StoredTrace) -> list[str]:
    tables = (*(step.state for step in trace.children[-1]), trace.ending.state)
    return [path.removeprefix(BUFFER) for table in tables for path in table]


def _by_name(state: Values) -> dict[str, tuple[bool, Value]]:
    return {path.removeprefix(BUFFER): (path.startswith(BUFFER), value) for path, value in state.items()}


class WeightComparison:
    def __init__(self, reference: StoredTrace, names: Names) -> None:
        self.unequal: dict[Paired, list[Unequal]] = {}  # by call of the model
        self._reference, self._names = reference, names
        self._ours: dict[str, tuple[bool, Value]] = {}
        self._theirs: dict[str, tuple[bool, Value]] = {}
        self._calls = list(reversed(reference.children[-1]))  # whose state is not in `_theirs` yet
        self._was_equal: set[str] = set()

    def update(self, state: Values) -> None:
        self._ours |= _by_name(state)

    def _unequal(self) -> list[Unequal]:
        found = []
        for name, (is_buffer, value) in self._ours.items():
            theirs = self._theirs.get(self._names.tensors.get(name, ""), (False, None))[1]
            if theirs == value:
                self._was_equal.add(name)
            elif theirs and value.digest and theirs.digest:
                found.append(Unequal(name, is_buffer, (value, theirs), name in self._was_equal))
        return found

    def compare(self, call: Paired) -> None:
        while self._calls and self._calls[-1].id <= call.theirs.id:
            self._theirs |= _by_name(self._calls.pop().state)
        # What the runs themselves put in a buffer, as in a cache, follows from what is compared.
        self.unequal[call] = [each for each in self._unequal() if not (each.is_buffer and each.is_updated)]

    def left_unequal(self, state: Values) -> list[Unequal]:
        """Those that were equal, and are not when both runs have ended."""
        self.update(state)
        for table in (*(call.state for call in reversed(self._calls)), self._reference.ending.state):
            self._theirs |= _by_name(table)
        return [each for each in self._unequal() if each.is_updated]

    def uncompared(self) -> int:
        """How many of the candidate's parameters have no counterpart, or cannot be read."""
        parameters = [(name, value) for name, (is_buffer, value) in self._ours.items() if not is_buffer]
        return sum(1 for name, value in parameters if not value.digest or name not in self._names.tensors)
