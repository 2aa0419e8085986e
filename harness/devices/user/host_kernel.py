"""A user's kernel on the host: which builds and checks a launch goes through, and who hears of what they find."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from harness.devices.user import card_limits
from harness.devices.user.faults import Examination
from harness.devices.user.host_build import FUSED, UNFUSED, can_fuse, refuse_excess
from harness.devices.user.host_run import Buffer, EventKind, HostLibrary, LaunchResult, Schedule, buffers_of
from harness.devices.user.launch import Launch, parameters_from
from harness.devices.user.source import KernelSource
from harness.errors import LaunchError
from harness.findings import Finding

_ENDS_THE_LAUNCH = (EventKind.WILD_ACCESS, EventKind.MISALIGNED, EventKind.BAD_INDEX, EventKind.DEADLOCK)


class KernelWarning(UserWarning):
    """A launch on the host ran to its end, but a GPU may give another result."""


@dataclass
class Watch:
    """What the launches on the host showed while it was open."""

    other_contraction: bool = False  # deliver the results of the build that fuses otherwise, and check nothing
    findings: list[Finding] = field(default_factory=list)
    contracting: list[str] = field(default_factory=list)  # kernels whose two builds differ
    atomic: list[str] = field(default_factory=list)  # kernels whose bits depend on the order of their atomics
    notes: list[str] = field(default_factory=list)


# Not a context variable: autograd may run a backward pass on a thread of its own.
_watches: list[Watch] = []


@contextmanager
def watching(watch: Watch) -> Iterator[Watch]:
    _watches.append(watch)
    try:
        yield watch
    finally:
        _watches.pop()


def is_watched() -> bool:
    return bool(_watches)


def _sentence(finding: Finding) -> str:
    return f"{finding.stage} {finding.candidate}. {finding.detail}"


class HostKernel:
    def __init__(self, source: KernelSource, folder: Path, number: int = 0, fused: str = FUSED) -> None:
        """`folder` is from build_for_host, and `number` is this kernel's place there."""
        options = source.options
        flat_lines = sorted({a.line for a, b in pairwise(source.tokens) if (a.text, b.text) == ("]", "[")})
        self.name = source.name
        self._checked = HostLibrary(folder / UNFUSED, number, flat_lines, options.flush, fuse_halves=options.fuse)
        self._fused = HostLibrary(folder / fused, number, flat_lines, options.flush, False) if options.fuse else None
        self.parameters = parameters_from(self._checked.parameter_codes, source.parameter_names)
        parameter_bytes = sum(8 if parameter.pointer else parameter.size for parameter in self.parameters)
        refuse_excess(
            source,
            card_limits.STATIC_SHARED.excess(self._checked.shared_bytes)
            + card_limits.CONSTANT.excess(self._checked.constant_bytes)
            + card_limits.PARAMETERS.excess(parameter_bytes),
        )
        self._examined: set[object] = set()
        self._noted: set[str] = set()

    def launch(self, launch: Launch) -> None:
        static, limit = self._checked.shared_bytes, card_limits.MAX_SHARED_BYTES
        if static + launch.shared_bytes > limit:
            raise LaunchError(
                f"{self.name}: shared_mem={launch.shared_bytes} and its {static:,} bytes of static shared memory are "
                f"more than any card has for a block. Use at most {limit - static}."
            )
        examination = Examination(self.name, self._checked, launch, buffers_of(launch))
        if not _watches:
            run = self._unwatched(examination)
        elif _watches[-1].other_contraction:
            run = self._run(self._checked, examination)
        else:
            run, _ = self._examine(examination, _watches[-1])
            self._noted.update(_watches[-1].notes)
        for buffer, contents in zip(examination.buffers, run.contents, strict=True):
            self._deliver(buffer, contents)

    def _run(self, library: HostLibrary, examination: Examination) -> LaunchResult:
        run = library.run(examination.launch, examination.buffers, Schedule())
        library.keep_variables(run)
        return run

    def _unwatched(self, examination: Examination) -> LaunchResult:
        """Examines the first launch of each shape. Later ones only have their bounds checked, which is quicker."""
        launch, watch = examination.launch, Watch()
        arguments = (a if isinstance(a, bytes) else (a.end - a.begin, a.address % 16) for a in launch.arguments)
        shape = (launch.grid, launch.block, launch.shared_bytes, *arguments)
        if shape in self._examined:
            run = self._run(self._fused or self._checked, examination)
            if all(event.kind == EventKind.UNMODELLED for event in run.events):
                return run
        run, is_fatal = self._examine(examination, watch)
        if is_fatal:
            raise LaunchError(" ".join(map(_sentence, watch.findings)))
        for message in [*map(_sentence, watch.findings), *(note for note in watch.notes if note not in self._noted)]:
            warnings.warn(message, KernelWarning, stacklevel=4)
        self._noted.update(watch.notes)
        self._examined.add(shape)
        return run

    def _examine(self, examination: Examination, watch: Watch) -> tuple[LaunchResult, bool]:
        """The run to deliver, and whether it left its bounds or did not end."""
        checked = examination.run(Schedule(tracking=True))
        self._raise_if_abandoned(examination, checked)
        findings = examination.findings(checked)
        watch.findings += findings
        watch.notes += self._notes(checked)
        if not findings and examination.depends_on_atomics(checked):
            watch.atomic.append(self.name)
        self._checked.keep_variables(checked)
        is_fatal = bool(checked.of_kind(EventKind.OUT_OF_BOUNDS, *_ENDS_THE_LAUNCH))
        if is_fatal or self._fused is None:
            return checked, is_fatal
        fused = self._run(self._fused, examination)
        if examination.changed(checked, fused):
            watch.contracting.append(self.name)
        return fused, False

    def _raise_if_abandoned(self, examination: Examination, run: LaunchResult) -> None:
        for event in run.of_kind(EventKind.TOO_MANY_THREADS):
            block = examination.launch.block
            raise LaunchError(
                f"{self.name}: a block of {block} has {math.prod(block)} threads, and its __launch_bounds__ allow "
                f"{event.limit}. No card takes that launch."
            )
        if run.of_kind(EventKind.OUT_OF_BOUNDS):
            return  # whatever followed came of that
        for event in run.of_kind(EventKind.TRAP, EventKind.ENDLESS_WAIT):
            where = examination.line(event.place) or self.name
            who = f"{where}: thread {event.thread} of block {event.block} of {self.name}"
            if event.kind == EventKind.TRAP:
                raise LaunchError(f"{who} {event.text.decode()}.")
            raise LaunchError(
                f"{who} polls without end. The host runs one block at a time, so none can wait for a later one."
            )

    def _notes(self, run: LaunchResult) -> list[str]:
        notes = []
        if functions := sorted(event.text.decode() for event in run.of_kind(EventKind.UNMODELLED)):
            notes.append(f"{self.name} calls {', '.join(functions)}, whose bits on a GPU are not modelled.")
        if self._fused and not can_fuse():
            notes.append("This processor has no fused multiply-add, so contraction was not checked.")
        return notes

    def _deliver(self, buffer: Buffer, contents: np.ndarray) -> None:
        if np.array_equal(buffer.contents, contents):
            return
        if not any(array.writable for _, array in buffer.arrays):
            raise LaunchError(f"{self.name} writes to {buffer.name}, which is a read-only array.")
        buffer.contents[:] = contents
