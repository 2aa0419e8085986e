"""Tracing a model, alone or against an earlier trace."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import nn

from harness.api.results import Printable
from harness.errors import UsageError, brief, counted, error_text
from harness.report.trace_page import write_trace_page
from harness.report.trace_text import paragraphs
from harness.store.traces import CASES, Parting, Remark, Source, emptied_for_a_trace, forget_verdict
from harness.tracing.models.files import Ending, StoredTrace, TraceWriter
from harness.tracing.models.follower import Follower
from harness.tracing.models.intercepting import describe
from harness.tracing.models.records import ModuleInfo
from harness.tracing.models.snapshots import Snapshots
from harness.tracing.models.state import BUFFER, state_names
from harness.tracing.sources.comparing import Comparer
from harness.tracing.sources.names import NameMap, Names
from harness.tracing.sources.weights import tensor_names
from harness.tracing.store import MAX_BYTES, check_limit
from harness.tracing.unseen import unseen


class Trace(Printable):
    """What `trace` gives. One that was made against another is true if the two runs agree."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._parting: Parting | None = None
        self._summary = f"A trace in {folder} that has not ended."

    @property
    def _result(self) -> Parting:
        if self._parting is None:
            raise UsageError("Only a trace with against= has a result, and only after its `with` has ended.")
        return self._parting

    @property
    def sources(self) -> list[Source]:
        """In the order in which they ran."""
        return list(self._result.sources)

    @property
    def unpaired(self) -> list[Remark]:
        """What only one run has, or what does not line up: each a module and a reason."""
        return list(self._result.unpaired)

    @property
    def untold(self) -> list[Remark]:
        """Modules that differ, but may only have inherited it."""
        return list(self._result.untold)

    def __bool__(self) -> bool:
        return self._result.agrees

    def __str__(self) -> str:
        return self._summary

    def __repr__(self) -> str:
        count = f": {counted(len(self.sources), 'source')}" if self._parting else ""
        return f"<Trace in {self.folder}{count}>"


def _device_of(model: nn.Module) -> torch.device:
    with unseen():
        return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))


def _ending(model: nn.Module, infos: dict[str, ModuleInfo], follower: Follower) -> Ending:
    device = _device_of(model)
    processor = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    if device.type == "cpu":
        processor += f" ({torch.backends.cpu.get_cpu_capability()}, {counted(torch.get_num_threads(), 'thread')})"
    faults = list(dict.fromkeys(error_text(fault, 200) for fault in follower.faults))
    return Ending(infos, follower.last_state(), [], f"PyTorch {torch.__version__} on {processor}", faults)


@contextmanager
def _recording(model: nn.Module, infos: dict[str, ModuleInfo], state: Trace, max_bytes: int) -> Iterator[None]:
    writer = TraceWriter(state.folder, max_bytes)
    follower = Follower(model, infos, writer)
    with follower.following():
        yield
    writer.end(ending := _ending(model, infos, follower))
    remarks = [f"Some were not followed: {fault}" for fault in ending.faults[:1]]
    if writer.left_out:
        remarks.append(
            f"Past the limit of {max_bytes:,} bytes it kept only digests, of {counted(writer.left_out, 'tensor')}. "
            "Those can show a first difference, but not its size or cause, nor the sources after it. Raise max_bytes."
        )
    state._summary = " ".join([f"Traced {counted(writer.steps, 'call')} of modules in {state.folder}.", *remarks])
    if remarks:
        print(f"zeroulp: {state}", file=sys.stderr)  # a warning could be turned into an exception


@contextmanager
def _comparing(
    model: nn.Module, infos: dict[str, ModuleInfo], state: Trace, comparer: Comparer, diagnose: bool, max_bytes: int
) -> Iterator[None]:
    from harness.tracing.sources.concluding import conclude  # the diagnosis takes a while to load
    from harness.tracing.sources.explaining import LiveModel

    TraceWriter(state.folder, max_bytes)  # marks the folder as a trace's, though it gets no records
    snapshots = Snapshots(comparer.wants) if diagnose else None
    follower = Follower(model, infos, comparer, snapshots)
    with follower.following():
        yield
    for fault in follower.faults:
        if isinstance(fault, UsageError):
            raise fault
    ending = _ending(model, infos, follower)
    updated = [name for name in follower.state.updated if not name.startswith(BUFFER)]
    live = (
        LiveModel(model, snapshots, updated, _device_of(model).type, state.folder / CASES, max_bytes)
        if snapshots
        else None
    )
    with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
        parting = conclude(comparer, ending, live)
    write_trace_page(state.folder, parting)
    parting.write(state.folder)
    state._parting = parting
    state._summary = "\n".join([*paragraphs(state.folder, parting), f"Report: {state.folder / 'report.html'}"])


def _folder(name: str, path: object) -> Path:
    if isinstance(path, Trace):
        return path.folder
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"{name}={brief(path)} is no path. Give a trace's folder.")
    return Path(path).absolute()


@contextmanager
def trace(
    model: nn.Module,
    folder: str | os.PathLike[str],
    *,
    against: str | os.PathLike[str] | None = None,
    names: NameMap | None = None,
    offset: int | None = None,
    diagnose: bool = True,
    max_bytes: int = MAX_BYTES,
) -> Iterator[Trace]:
    """Records each module's inputs and outputs inside the `with`, forward and backward, and changes no result.

    With `against`, each is compared with that trace's instead, and then replaced by it, so that one run finds every
    place where the two part. The model's results are then not its own.

    Args:
        model: Its modules go by the names of `named_modules()`.
        folder: It is made if need be. An earlier trace there is replaced.
        against: The folder of a plain trace.
        names: For another implementation: this model's names, or parts of them, each with the earlier trace's; or a
            function from one to the other.
        offset: The place of this run's first token among the earlier run's, where the tokens alone do not tell.
        diagnose: Look for each source's cause and share, which calls the model and its modules again.
        max_bytes: The most that the folder's tensors may take. Past it, only digests are kept.
    """
    state = Trace(_folder("folder", folder))
    forget_verdict(state.folder)
    if not isinstance(model, nn.Module):
        raise UsageError(f"{brief(model)} is no torch.nn.Module. Give the model, and call it inside the `with`.")
    if offset is not None and type(offset) is not int:
        raise UsageError(f"offset={brief(offset)} is not a whole number.")
    check_limit(max_bytes)
    infos = describe(model)
    if against is None:
        if names is not None or offset is not None:
            raise UsageError("names= and offset= say how to pair two runs, so they need against=.")
        following = _recording(model, infos, state, max_bytes)
    else:
        if (earlier := _folder("against", against)).resolve() == state.folder.resolve():
            raise UsageError(f"against= names the trace's own folder, {state.folder}. Give each run its own.")
        reference = StoredTrace.read(earlier)
        paired = Names(infos, reference.ending.modules, (state_names(model), tensor_names(reference)), names)
        following = _comparing(model, infos, state, Comparer(reference, paired, offset, True), diagnose, max_bytes)
    with emptied_for_a_trace(state.folder), following:
        yield state
