"""Finds the races and memory faults of one launch on the host, and words them.

The first run records bounds, alignment, uninitialised reads and the accesses that no barrier orders. The last two
may be harmless, as when every lane stores the same value. They count only once another order of the threads, or
other contents of the uninitialised memory, has changed the result. The order of atomics may change it too, so the two
runs that are compared have their atomics in one order.
"""

from dataclasses import dataclass

import numpy as np

from harness.devices.user.host_run import (
    AtomicOrder,
    Buffer,
    Event,
    EventKind,
    HostLibrary,
    LaunchResult,
    Schedule,
    Scheduling,
    source_line,
)
from harness.devices.user.launch import Launch
from harness.errors import counted
from harness.findings import Finding
from harness.ops.dtypes import FLOATS, NUMPY, Array

# Zero, a huge positive number and a NaN. Any one of them alone can hide in a maximum or a sum.
_OTHER_POISONS = (0x00, 0x7B, 0xFF)
_BACKWARDS = Schedule(Scheduling.BACKWARDS, Scheduling.BACKWARDS)
_REORDERINGS = {
    _BACKWARDS: "running the blocks and threads last first",
    Schedule(Scheduling.RANDOM, Scheduling.RANDOM, seed=0): "switching threads at random",
    Schedule(Scheduling.RANDOM, Scheduling.RANDOM, seed=1): "switching threads at random",
}
_CERTAIN = (EventKind.OUT_OF_BOUNDS, EventKind.WILD_ACCESS, EventKind.MISALIGNED, EventKind.BAD_INDEX)
_UNDEFINED_VALUES = (EventKind.UNINITIALISED, EventKind.ABSENT_LANE)
_CERTAIN_RACES = (EventKind.DIFFERENT_BARRIERS, EventKind.DEADLOCK)


def _agree(a: Array, b: Array, dtype: str, within_rounding: bool) -> bool:
    """Equal bytes, except that any NaN equals any other. Two orders of the same additions agree within rounding."""
    if np.array_equal(a, b):
        return True
    if dtype not in FLOATS or a.size % NUMPY[dtype].itemsize:
        return False
    with np.errstate(all="ignore"):
        differing = a.view(f"u{NUMPY[dtype].itemsize}") != b.view(f"u{NUMPY[dtype].itemsize}")
        a, b = a.view(NUMPY[dtype]), b.view(NUMPY[dtype])
        differing &= ~(np.isnan(a) & np.isnan(b))
        if not within_rounding:
            return not differing.any()
        a, b = a.astype(np.float64), b.astype(np.float64)
        allowed = np.sqrt(float(np.spacing(NUMPY[dtype].type(1)))) * np.abs(a[np.isfinite(a)]).max(initial=0)
        return bool((np.abs(a - b)[differing] <= allowed).all())


@dataclass(frozen=True)
class Examination:
    kernel: str
    library: HostLibrary
    launch: Launch
    buffers: list[Buffer]

    def run(self, schedule: Schedule) -> LaunchResult:
        return self.library.run(self.launch, self.buffers, schedule)

    def changed(self, first: LaunchResult, second: LaunchResult, beyond_rounding: bool = False) -> list[str]:
        """The names of the arrays in which two runs differ."""
        if first.of_kind(EventKind.ENDLESS_WAIT) or second.of_kind(EventKind.ENDLESS_WAIT):
            return []  # a block waits for one that this order has not started
        sides = zip(self.buffers, first.contents, second.contents, strict=True)
        return [buffer.name for buffer, a, b in sides if not _agree(a, b, buffer.arrays[0][1].dtype, beyond_rounding)]

    def findings(self, first: LaunchResult) -> list[Finding]:
        """`first` is a run with tracking."""
        if certain := first.of_kind(*_CERTAIN) or first.of_kind(*_CERTAIN_RACES):
            first_of_each = {finding.key: finding for finding in map(self._certain, reversed(certain))}
            return list(reversed(first_of_each.values()))
        found = self._race(first) or self._uninitialised(first) or self._unset_local(first)
        return [found] if found else []

    def depends_on_atomics(self, first: LaunchResult) -> bool:
        others = (self.run(schedule) for schedule in _REORDERINGS if first.used_atomics)
        return any(self.changed(first, other) for other in others)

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
        cause = "race" if event.kind in _CERTAIN_RACES else "memory"
        side = "before the start" if event.offset < 0 else "past the end"
        who = f"Thread {event.thread} of block {event.block}"
        match event.kind:
            case EventKind.OUT_OF_BOUNDS:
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
                deed = f"indexes {side} of an array{at}"
                detail = f"{who} takes element {event.offset:,} of {event.text.decode()}."
            case EventKind.DIFFERENT_BARRIERS:
                lines = " and ".join(sorted(filter(None, map(self.line, (event.place, event.other_place)))))
                deed = f"has the threads of a block wait at different barriers{f', at {lines}' if lines else ''}"
                detail = "Every thread that is still running must reach the same __syncthreads()."
            case _:
                deed = f"waits{at} for lanes that never come"
                detail = f"{who} names lanes in its mask that wait elsewhere."
        return self._finding(cause, deed, "every access and barrier was checked on the host", detail)

    def _changed_by(self, schedule: Schedule, base: LaunchResult) -> list[str]:
        """The arrays that another schedule changes, other than through the order of the atomics."""
        other = self.run(schedule._replace(poison=0, atomics=AtomicOrder.RECORD))
        if other.used_atomics and self.changed(base, other):
            base = self.run(Schedule(blocks=schedule.blocks, seed=schedule.seed, poison=0, atomics=AtomicOrder.REPLAY))
        return self.changed(base, other)

    def _race(self, first: LaunchResult) -> Finding | None:
        # Conflicts that a lock or a counter may order come last. So do two writes: they are often of one value, and
        # delaying one may only expose another conflict.
        conflicts = sorted(
            first.of_kind(EventKind.CONFLICT),
            key=lambda e: (e.acquired, e.by_atomic, e.writes and e.other_writes, not e.other_warp),
        )
        if not conflicts:
            return None
        # Poison can turn every order's result into the same NaN or zero.
        base = self.run(Schedule(poison=0)) if first.of_kind(*_UNDEFINED_VALUES) else first
        in_a_block = [event for event in conflicts if not event.other_block]
        # Orders that swap one pair of accesses come first: they name the line.
        for event in in_a_block:
            held = Schedule(Scheduling.ONE_HELD, held_thread=event.other_thread, held_place=event.other_place)
            if changed := self._changed_by(held, base):
                return self._conflict(event, f"delaying thread {event.other_thread}", changed)
        between_blocks = [event for event in conflicts if event.other_block]
        if between_blocks and (finding := self._race_between_blocks(between_blocks, base)):
            return finding
        for schedule, experiment in _REORDERINGS.items():
            if changed := self._changed_by(schedule, base):
                return self._conflict((in_a_block or between_blocks)[0], experiment, changed)
        return None

    def _race_between_blocks(self, conflicts: list[Event], base: LaunchResult) -> Finding | None:
        backwards = self.run(Schedule(blocks=Scheduling.BACKWARDS, poison=0))
        for blocks, plain in ((Scheduling.FORWARDS, base), (Scheduling.BACKWARDS, backwards)):
            if changed := self._changed_by(Schedule(blocks=blocks, side_by_side=True), plain):
                return self._conflict(conflicts[0], "running the blocks side by side", changed)
        # A counter may hand the writes over properly, but to a block that is not the last. No order of the blocks
        # keeps the order of their atomics, so only a change beyond rounding shows this.
        too_late = [event for event in conflicts if event.first_write]
        if too_late and (changed := self.changed(base, backwards, beyond_rounding=base.used_atomics)):
            return self._conflict(too_late[0], "running the blocks last first", changed)
        return None

    def _conflict(self, event: Event, experiment: str, changed: list[str]) -> Finding:
        now = ("writes" if event.writes else "reads") + f" {self._memory_name(event)}{self._at(event.place)}"
        before = ("writes" if event.other_writes else "reads") + f" it{self._at(event.other_place)}"
        if event.other_block:
            deed = f"{now} while another block {before}"
            remedy = "a __threadfence() before the atomic that hands it over" if event.acquired else "an atomic"
            detail = f"Block {event.block} shares offset {event.offset:,} with another. Use {remedy}, or two launches."
        else:
            deed = f"{now} while another thread {before}, with no barrier between"
            barrier = "__syncthreads()" if event.other_warp else "__syncwarp()"
            detail = f"Threads {event.thread} and {event.other_thread} of block {event.block} need a {barrier}."
        return self._finding("race", deed, f"{experiment} changed {', '.join(changed)}", detail)

    def _unset_local(self, first: LaunchResult) -> Finding | None:
        suspects = first.of_kind(EventKind.UNSET_LOCAL)
        for poison in _OTHER_POISONS if suspects else ():
            if changed := self.changed(first, self.run(Schedule(local_poison=poison))):
                alone = (Schedule(local_poison=poison, only_local=event.offset) for event in suspects)
                culprits = (e for e, one in zip(suspects, alone, strict=True) if self.changed(first, self.run(one)))
                name = next((f"the local {event.text.decode()}" for event in culprits), "a local variable")
                deed, experiment = (
                    f"reads {name} before it is set",
                    f"other contents of it changed {', '.join(changed)}",
                )
                return self._finding("memory", deed, experiment, "On a GPU it holds whatever was in its register.")
        return None

    def _uninitialised(self, first: LaunchResult) -> Finding | None:
        reads = first.of_kind(EventKind.UNINITIALISED) + first.of_kind(EventKind.ABSENT_LANE)
        others = (self.run(Schedule(poison=poison)) for poison in _OTHER_POISONS if reads)
        changed = next(filter(None, (self.changed(first, other) for other in others)), None)
        if not changed:
            return None
        event, experiment = reads[0], f"other contents of what it reads changed {', '.join(changed)}"
        for conflict in first.of_kind(EventKind.CONFLICT):
            if conflict.other_place == event.place and not conflict.other_writes:  # it is written, only too late
                return self._conflict(conflict, "other contents of what it reads", changed)
        who = f"Thread {event.thread} of block {event.block}"
        if event.kind == EventKind.ABSENT_LANE:
            deed = f"shuffles{self._at(event.place)} from a lane that takes no part"
            return self._finding("memory", deed, experiment, f"{who} gets an undefined value.")
        deed = f"reads {self._memory_name(event)}{self._at(event.place)} before any thread has written it"
        return self._finding(
            "memory", deed, experiment, f"{who} reads offset {event.offset:,}, which is uninitialised."
        )
