"""Finds the races and memory faults of one launch on the host, and words them.

The first run records bounds, alignment, uninitialised reads and the accesses that no barrier orders. The last two
may be harmless, as when every lane stores the same value. They count only once another order of the threads, or
other contents of the uninitialised memory, has changed the result.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.devices.user.host_run import Buffer, Event, EventKind, HostLibrary, Order, Run, Schedule, source_line
from harness.devices.user.launch import Launch
from harness.errors import counted
from harness.findings import Finding
from harness.ops.dtypes import FLOATS, NUMPY, Array

# Zero, a huge positive number and a NaN. Any one of them alone can hide in a maximum or a sum.
_OTHER_POISONS = (0x00, 0x7B, 0xFF)
_ORDERS = {
    Order.BACKWARDS: "running the blocks and threads last first",
    Order.RANDOM: "switching threads at random",
    Order.SIDE_BY_SIDE: "running the blocks side by side",
}
_CERTAIN = (EventKind.OUT_OF_BOUNDS, EventKind.WILD_ACCESS, EventKind.MISALIGNED, EventKind.BAD_INDEX)
_CERTAIN_RACES = (EventKind.DIFFERENT_BARRIERS, EventKind.DEADLOCK)


def _within_rounding(a: Array, b: Array, dtype: str) -> bool:
    """As two orders of the same atomic additions would be."""
    if dtype not in FLOATS or a.size % NUMPY[dtype].itemsize:
        return False
    with np.errstate(all="ignore"):
        a, b = (side.view(NUMPY[dtype]).astype(np.float64) for side in (a, b))
        differing = (a != b) & ~(np.isnan(a) & np.isnan(b))
        size = np.abs(a[np.isfinite(a)]).max(initial=0)
        return bool((np.abs(a - b)[differing] <= np.sqrt(float(np.spacing(NUMPY[dtype].type(1)))) * size).all())


def same_values(a: Array, b: Array, dtype: str) -> bool:
    """Equal bytes, except that any NaN equals any other."""
    if np.array_equal(a, b):
        return True
    if dtype not in FLOATS or a.size % NUMPY[dtype].itemsize:
        return False
    differing = a.view(f"u{NUMPY[dtype].itemsize}") != b.view(f"u{NUMPY[dtype].itemsize}")
    with np.errstate(invalid="ignore"):
        return all(np.isnan(side.view(NUMPY[dtype])[differing]).all() for side in (a, b))


@dataclass(frozen=True)
class Examination:
    kernel: str
    library: HostLibrary
    launch: Launch
    buffers: list[Buffer]

    def run(self, schedule: Schedule) -> Run:
        return self.library.run(self.launch, self.buffers, schedule)

    def changed(self, first: Run, second: Run, beyond_rounding: bool = False) -> list[str]:
        """The names of the arrays in which two runs differ."""
        names = []
        for buffer, a, b in zip(self.buffers, first.contents, second.contents, strict=True):
            dtype = buffer.arrays[0][1].dtype
            if not same_values(a, b, dtype) and not (beyond_rounding and _within_rounding(a, b, dtype)):
                names.append(buffer.name)
        return names

    def findings(self, first: Run) -> list[Finding]:
        """`first` is a run with tracking."""
        if certain := first.of_kind(*_CERTAIN) or first.of_kind(*_CERTAIN_RACES):
            return list({finding.candidate: finding for finding in map(self._certain, reversed(certain))}.values())[
                ::-1
            ]
        found = self._race(first) or self._uninitialised(first)
        return [found] if found else []

    def depends_on_atomics(self, first: Run) -> bool:
        orders = (Order.BACKWARDS, Order.RANDOM) if first.used_atomics else ()
        others = (self.run(Schedule(order)) for order in orders)
        return any(self.changed(first, other) and not other.of_kind(EventKind.ENDLESS_WAIT) for other in others)

    def line(self, place: int) -> str:
        return source_line(self.library.path, place)

    def _at(self, place: int) -> str:
        return f" at {line}" if (line := self.line(place)) else ""

    def _memory_name(self, event: Event) -> str:
        if event.buffer < 0:
            return f"the shared {event.text.decode()}" if event.text else "memory"
        return self.buffers[event.buffer].name if event.buffer < len(self.buffers) else "a __device__ variable"

    def _finding(self, cause: str, deed: str, experiment: str, detail: str) -> Finding:
        return Finding(cause, f"Kernel {self.kernel}", deed, experiment=experiment, detail=detail)

    def _certain(self, event: Event) -> Finding:
        verb, at = "writes" if event.writes else "reads", self._at(event.place)
        cause, who = "memory", f"Thread {event.thread} of block {event.block}"
        match event.kind:
            case EventKind.OUT_OF_BOUNDS:
                side = "before the start" if event.offset < 0 else "past the end"
                deed = f"{verb} {side} of {self._memory_name(event)}{at}"
                detail = f"{who} {verb} {counted(event.bytes, 'byte')} at offset {event.offset:,} of {event.limit:,}."
                if event.buffer < 0 and event.limit == self.launch.shared_bytes:
                    detail += " The launch's shared_mem sets the size of extern shared memory."
            case EventKind.WILD_ACCESS:
                where = "through a null pointer" if 0 <= event.offset < 4096 else "outside all of its arrays"
                deed, detail = f"{verb} {where}{at}", f"{who} does so first."
            case EventKind.MISALIGNED:
                deed = f"makes a misaligned {event.bytes}-byte access to {self._memory_name(event)}{at}"
                detail = f"{who} uses an address {counted(event.limit, 'byte')} past a multiple of {event.bytes}."
            case EventKind.BAD_INDEX:
                side = "before the start" if event.offset < 0 else "past the end"
                deed, detail = (
                    f"indexes {side} of an array{at}",
                    f"{who} takes element {event.offset:,} of {event.text.decode()}.",
                )
            case EventKind.DIFFERENT_BARRIERS:
                lines = " and ".join(sorted(filter(None, map(self.line, (event.place, event.other_place)))))
                cause, deed = (
                    "race",
                    f"has the threads of a block wait at different barriers{f', at {lines}' if lines else ''}",
                )
                detail = "Every thread that is still running must reach the same __syncthreads()."
            case _:
                cause, deed = "race", f"waits{at} for lanes that never come"
                detail = f"{who} names lanes in its mask that wait elsewhere."
        return self._finding(cause, deed, "every access and barrier was checked on the host", detail)

    def _trials(self, first: Run) -> Iterator[tuple[Event, Schedule, str]]:
        """Orders that may convict a conflict. Those that swap one pair of accesses come first: they name the line."""
        conflicts = first.of_kind(EventKind.CONFLICT)
        # Two writes come last: they are often of one value, and delaying one may only expose another conflict.
        in_a_block = [event for event in conflicts if not event.other_block]
        in_a_block.sort(key=lambda event: (event.writes and event.other_writes, not event.other_warp))
        for event in in_a_block:
            held = Schedule(Order.ONE_HELD, held_thread=event.other_thread, held_place=event.other_place)
            yield event, held, f"delaying thread {event.other_thread}"
        suspect = next((event for event in conflicts if event.other_block), None) or in_a_block[0]
        orders = [Order.BACKWARDS, Order.RANDOM, Order.RANDOM]
        if (
            suspect.other_block and not first.used_fences
        ):  # after a fence, a block may rightly count on another's writes
            orders.insert(0, Order.SIDE_BY_SIDE)
        for seed, order in enumerate(orders):
            yield suspect, Schedule(order, seed), _ORDERS[order]

    def _race(self, first: Run) -> Finding | None:
        if not first.of_kind(EventKind.CONFLICT):
            return None
        # Poison can turn every order's result into the same NaN or zero.
        base = self.run(Schedule(poison=0)) if first.of_kind(EventKind.UNINITIALISED, EventKind.ABSENT_LANE) else first
        for event, schedule, experiment in self._trials(first):
            other = self.run(schedule._replace(poison=0))
            if other.of_kind(EventKind.ENDLESS_WAIT):
                continue  # a block waits for one that this order has not started
            if changed := self.changed(base, other, beyond_rounding=first.used_atomics):
                return self._conflict(event, f"{experiment} changed {', '.join(changed)}")
        return None

    def _conflict(self, event: Event, experiment: str) -> Finding:
        now = ("writes" if event.writes else "reads") + f" {self._memory_name(event)}{self._at(event.place)}"
        before = ("writes" if event.other_writes else "reads") + f" it{self._at(event.other_place)}"
        if event.other_block:
            deed = f"{now} while another block {before}"
            detail = f"Block {event.block} shares offset {event.offset:,} with another. Use an atomic, or two launches."
        else:
            deed = f"{now} while another thread {before}, with no barrier between"
            barrier = "__syncthreads()" if event.other_warp else "__syncwarp()"
            detail = f"Threads {event.thread} and {event.other_thread} of block {event.block} need a {barrier}."
        return self._finding("race", deed, experiment, detail)

    def _uninitialised(self, first: Run) -> Finding | None:
        reads = first.of_kind(EventKind.UNINITIALISED) + first.of_kind(EventKind.ABSENT_LANE)
        others = (self.run(Schedule(poison=poison)) for poison in _OTHER_POISONS if reads)
        changed = next(filter(None, (self.changed(first, other) for other in others)), None)
        if not changed:
            return None
        event, experiment = reads[0], f"other contents of what it reads changed {', '.join(changed)}"
        for conflict in first.of_kind(EventKind.CONFLICT):
            if conflict.other_place == event.place and not conflict.other_writes:  # it is written, only too late
                return self._conflict(conflict, experiment)
        who = f"Thread {event.thread} of block {event.block}"
        if event.kind == EventKind.ABSENT_LANE:
            deed = f"shuffles{self._at(event.place)} from a lane that takes no part"
            return self._finding("memory", deed, experiment, f"{who} gets an undefined value.")
        deed = f"reads {self._memory_name(event)}{self._at(event.place)} before any thread has written it"
        return self._finding(
            "memory", deed, experiment, f"{who} reads offset {event.offset:,}, which is uninitialised."
        )
