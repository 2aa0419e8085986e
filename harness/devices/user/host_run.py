"""One run of a built kernel on the host, on guarded copies of its arrays. checking/launch.h has the same records."""

import ctypes
import mmap
import shutil
import subprocess
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.devices.base import POISON_BYTE
from harness.devices.compiler import HEADER_DIR
from harness.devices.user.arrays import ArrayView
from harness.devices.user.launch import Launch, Parameter
from harness.errors import LaunchError
from harness.ops.dtypes import Array

Scheduling = IntEnum("Scheduling", "FORWARDS BACKWARDS RANDOM ONE_HELD", start=0)
AtomicOrder = IntEnum("AtomicOrder", "FREE RECORD REPLAY", start=0)
EventKind = IntEnum(
    "EventKind",
    "CONFLICT UNINITIALISED ABSENT_LANE UNSET_LOCAL UNMODELLED OUT_OF_BOUNDS DIFFERENT_BARRIERS "
    "WILD_ACCESS MISALIGNED BAD_INDEX DEADLOCK ENDLESS_WAIT TRAP TOO_MANY_THREADS",
    start=0,
)

_ARGUMENT_ALIGNMENT, _MAX_ARGUMENT_BYTES, _MAX_EVENTS = 64, 64 * 1024, 192
_LEAST_GUARD, _POISONED_GUARD = 1 << 20, 256


def _numbers(names: str) -> list[tuple[str, type[ctypes.c_longlong]]]:
    return [(name, ctypes.c_longlong) for name in names.split()]


class Event(ctypes.Structure):
    _fields_ = (
        *_numbers("kind place thread block writes"),
        *_numbers("other_place other_thread other_writes other_warp other_block by_atomic acquired first_write"),
        *_numbers("buffer offset bytes limit"),
        ("text", ctypes.c_char_p),
    )


class _Report(ctypes.Structure):
    _fields_ = (*_numbers("used_atomics event_count"), ("events", Event * _MAX_EVENTS))


class Schedule(NamedTuple):
    threads: Scheduling = Scheduling.FORWARDS
    blocks: Scheduling = Scheduling.FORWARDS
    seed: int = 0
    held_thread: int = 0
    held_place: int = 0
    side_by_side: bool = False  # no block sees the writes that another has not handed over
    atomics: AtomicOrder = AtomicOrder.FREE  # a replay follows the run just before it
    poison: int = POISON_BYTE
    local_poison: int = POISON_BYTE
    only_local: int = 0  # the offset of an UNSET_LOCAL event, or 0 for every local variable
    tracking: bool = False


def _memory(address: int, size: int) -> Array:
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address)) if size else np.empty(0, np.uint8)


@dataclass
class Buffer:
    """The memory of one array, or of several that overlap."""

    begin: int
    end: int
    arrays: list[tuple[Parameter, ArrayView]]

    @property
    def name(self) -> str:
        return " or ".join(parameter.name for parameter, _ in self.arrays)

    @property
    def contents(self) -> Array:
        return _memory(self.begin, self.end - self.begin)

    def guarded_copy(self) -> tuple[Array, int]:
        """A copy with the same alignment to 16 bytes, and the size of the unused memory on each side of it."""
        size = self.end - self.begin
        guard = max(_LEAST_GUARD, size // mmap.PAGESIZE * mmap.PAGESIZE)
        memory = np.frombuffer(mmap.mmap(-1, size + 2 * guard + 16, flags=mmap.MAP_PRIVATE | mmap.MAP_ANON), np.uint8)
        start = guard + self.begin % 16
        memory[start - _POISONED_GUARD : start] = memory[start + size : start + size + _POISONED_GUARD] = POISON_BYTE
        memory[start : start + size] = self.contents
        return memory[start : start + size], guard


def buffers_of(launch: Launch) -> list[Buffer]:
    """In the order of the parameters, so that nothing depends on where an allocator put the arrays."""
    buffers: list[Buffer] = []
    for parameter, array in sorted(launch.arrays, key=lambda pair: (pair[1].begin, pair[1].end)):
        if buffers and array.begin < buffers[-1].end:
            buffers[-1].end = max(buffers[-1].end, array.end)
            buffers[-1].arrays.append((parameter, array))
        else:
            buffers.append(Buffer(array.begin, array.end, [(parameter, array)]))
    return sorted(buffers, key=lambda buffer: launch.parameters.index(buffer.arrays[0][0]))


class LaunchResult(NamedTuple):
    contents: list[Array]  # the bytes of each buffer afterwards
    variables: bytes  # likewise, of the __device__ variables
    events: list[Event]
    used_atomics: bool

    def of_kind(self, *kinds: EventKind) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]


def _packed_arguments(launch: Launch, addresses: dict[Parameter, int]) -> bytes:
    packed = b""
    for parameter, argument in zip(launch.parameters, launch.arguments, strict=True):
        packed += argument if isinstance(argument, bytes) else addresses[parameter].to_bytes(8, "little")
        packed += bytes(-len(packed) % _ARGUMENT_ALIGNMENT)
    if len(packed) > _MAX_ARGUMENT_BYTES:
        raise LaunchError("The kernel's arguments are larger than CUDA allows.")
    return packed


def _may_hide_pointers(launch: Launch) -> bool:
    """Whether a struct, or an array of structs or pointers, may lead to memory whose bounds are not known."""
    for parameter, argument in zip(launch.parameters, launch.arguments, strict=True):
        if parameter.dtype or parameter.size < 8:
            continue
        if isinstance(argument, ArrayView):
            if "float" not in argument.dtype:
                return True
        elif any(word >> 47 == 0 < word >> 20 for word in np.frombuffer(argument, "u8", len(argument) // 8).tolist()):
            return True
    return False


class HostLibrary:
    """One kernel in one build."""

    def __init__(self, path: Path, number: int, flat_lines: list[int], flush: bool, fuse_halves: bool) -> None:
        """`number` is its place among the kernels that were built together."""
        self._number = number
        self.path, self._flat_lines, self._modes = path, np.array(flat_lines, np.int64), (flush, fuse_halves)
        # PyDLL holds the GIL through a launch, which keeps two Python threads off the one set of stacks.
        self._library = ctypes.PyDLL(str(path))
        self._library.zeroulp_launch.restype = ctypes.c_bool
        self._library.zeroulp_parameters.restype = ctypes.POINTER(ctypes.c_uint)
        begin, end = ctypes.c_void_p(), ctypes.c_void_p()
        self._library.zeroulp_variables(ctypes.byref(begin), ctypes.byref(end))
        self._variables = _memory(begin.value or 0, (end.value or 0) - (begin.value or 0))
        shared, constant = ctypes.c_longlong(), ctypes.c_longlong()
        self._library.zeroulp_static_bytes(ctypes.byref(shared), ctypes.byref(constant))
        self.shared_bytes, self.constant_bytes = shared.value, constant.value

    @property
    def parameter_codes(self) -> list[int]:
        codes = self._library.zeroulp_parameters(self._number)
        return list(codes[1 : 1 + codes[0]])

    def keep_variables(self, run: LaunchResult) -> None:
        """Lets the next launch see what this run left in the __device__ variables."""
        self._variables[:] = np.frombuffer(run.variables, np.uint8)

    def run(self, launch: Launch, buffers: list[Buffer], schedule: Schedule) -> LaunchResult:
        """Changes neither the arrays nor the __device__ variables."""
        copies, table = [], np.zeros((len(buffers), 5), np.int64)
        for row, buffer in zip(table, buffers, strict=True):
            copy, guard = buffer.guarded_copy()
            copies.append(copy)
            element = min(array.itemsize for _, array in buffer.arrays)
            row[:] = copy.ctypes.data, copy.size, guard, element, all(p.constant for p, _ in buffer.arrays)
        moved = {
            parameter: copy.ctypes.data + array.address - buffer.begin
            for buffer, copy in zip(buffers, copies, strict=True)
            for parameter, array in buffer.arrays
        }
        before = self._variables.copy()
        report = self._launch(launch, moved, table, schedule)
        variables, self._variables[:] = self._variables.tobytes(), before
        events = report.events[: report.event_count]
        return LaunchResult(copies, variables, events, bool(report.used_atomics))

    def run_in_place(self, launch: Launch) -> None:
        """Only for a build without hooks, and a launch that is known to keep within its arrays."""
        addresses = {parameter: array.address for parameter, array in launch.arrays}
        self._launch(launch, addresses, np.zeros(0), Schedule())

    def _launch(self, launch: Launch, addresses: dict[Parameter, int], table: Array, schedule: Schedule) -> _Report:
        arguments = np.frombuffer(_packed_arguments(launch, addresses), np.uint8)
        fields: list[Any] = [self._number, *launch.grid, *launch.block, launch.shared_bytes]
        for array in (arguments, table, self._flat_lines):
            fields += [array.ctypes.data, len(array)]
        fields += [_may_hide_pointers(launch), *schedule, *self._modes]
        report = _Report()
        if not self._library.zeroulp_launch((ctypes.c_longlong * len(fields))(*fields), ctypes.byref(report)):
            raise MemoryError("There is no address space for the stacks of a block's threads.")
        return report


@cache
def source_line(library: Path, place: int) -> str:
    """`file.cu:12`, or nothing if binutils are not installed."""
    program = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    if program is None:
        return ""
    listing = subprocess.run([program, "-i", "-e", library, hex(place)], capture_output=True, check=False).stdout
    for frame in listing.decode(errors="replace").splitlines():
        file, _, line = frame.partition(" (discriminator")[0].rpartition(":")
        if line.isdigit() and int(line) and not file.startswith((str(HEADER_DIR), "/usr/")):
            return f"{Path(file).name}:{line}"
    return ""
