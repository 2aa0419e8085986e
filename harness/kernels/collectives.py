"""How ranks talk to each other. The forms that do so are in harness.distributed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Literal, Protocol

from harness.devices.base import DeviceArray
from harness.errors import InvalidCall


class Collectives(Protocol):
    """One rank's end of a group. Use the array that a method returns: the one passed in may be reused."""

    rank: int
    size: int

    def all_reduce(self, array: DeviceArray, op: Literal["max", "sum"]) -> DeviceArray: ...

    def broadcast(self, array: DeviceArray, root: int) -> DeviceArray: ...

    def send(self, array: DeviceArray, to: int) -> None: ...

    def receive(self, like: DeviceArray, source: int) -> DeviceArray: ...


class Alone:
    """The group of a single rank."""

    rank, size = 0, 1

    def all_reduce(self, array: DeviceArray, op: Literal["max", "sum"]) -> DeviceArray:
        return array

    def broadcast(self, array: DeviceArray, root: int) -> DeviceArray:
        return array

    def send(self, array: DeviceArray, to: int) -> None:
        raise InvalidCall(f"a single rank has no rank {to} to send to.")

    def receive(self, like: DeviceArray, source: int) -> DeviceArray:
        raise InvalidCall(f"a single rank has no rank {source} to receive from.")


_rings: ContextVar[Mapping[int, Collectives]] = ContextVar("rings", default=MappingProxyType({}))


@contextmanager
def ring(ring_id: int, group: Collectives) -> Iterator[None]:
    """Within the block, this thread's calls with `ring_id` talk through `group`."""
    token = _rings.set({**_rings.get(), ring_id: group})
    try:
        yield
    finally:
        _rings.reset(token)


def group_of(ring_id: int, rank: int, nranks: int) -> Collectives:
    group = _rings.get().get(ring_id)
    if group is None:
        if nranks == 1:
            return Alone()
        raise InvalidCall(f"ring_id={ring_id} names no group. Make the call inside `with ring({ring_id}, group):`.")
    if (group.rank, group.size) != (rank, nranks):
        raise InvalidCall(
            f"rank={rank} and nranks={nranks} do not fit ring {ring_id}. Use rank={group.rank}, nranks={group.size}."
        )
    return group
