"""A plain trace on disk: trace.jsonl has its records, and .safetensors files have the bytes by digest."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file

from harness.errors import UsageError
from harness.files import check_format, validated
from harness.ops.dtypes import Array
from harness.store.traces import INDEX, RESULT, TRACE_FORMAT
from harness.tracing.models.records import Bytes, Gradient, Listener, ModuleInfo, Replacements, Step, Values
from harness.tracing.models.values import digest
from harness.tracing.store import Store, StoreFull
from harness.tracing.unseen import unseen

_BATCH_BYTES = 1 << 22  # of one file. A file for each tensor would cost more than the model
_BATCH_RECORDS = 4096
_SMALL_GRADIENT = 1 << 16  # bytes. Those of larger parameters would double a model's size, and are kept as digests


@dataclass
class Batch:
    """A line of the index."""

    file: str = ""
    steps: list[Step] = field(default_factory=list)
    gradients: list[Gradient] = field(default_factory=list)


@dataclass
class Ending:
    """Its last line."""

    modules: dict[str, ModuleInfo]
    state: Values  # the parameters and buffers that changed after the last call began
    files: list[str]  # those that fitted
    machine: str
    faults: list[str]


def _line(record: object) -> str:
    return json.dumps(record, default=vars, check_circular=False, separators=(",", ":"))


class TraceWriter(Listener):
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.steps = self.left_out = 0
        self._store = Store(folder / INDEX, json.dumps({"zeroulp": "trace", "format": TRACE_FORMAT}), max_bytes)
        self._batch, self._files = Batch(), dict[str, int]()  # each file with its number of tensors
        self._waiting: dict[str, Array] = {}
        self._buffer = np.empty(int(min(_BATCH_BYTES, max_bytes / 16)), np.uint8)  # reused, so it stays in the cache
        self._waiting_bytes, self._is_full, self._digests = 0, False, set[str]()

    def _keep(self, values: Values, data: Bytes) -> Replacements:
        for value in values.values():
            if value.digest not in self._digests and value.digest in data:
                self._digests.add(value.digest)
                self._add(value.digest, data[value.digest])
        if len(self._batch.steps) + len(self._batch.gradients) > _BATCH_RECORDS:
            self._flush()
        return {}

    def _add(self, key: str, array: Array) -> None:
        start = self._waiting_bytes
        if self._is_full:
            self.left_out += 1
        elif start + array.size > self._buffer.size:
            self._waiting[key] = array
            self._flush()
        else:
            self._waiting_bytes += array.size
            self._waiting[key] = self._buffer[start : self._waiting_bytes]
            self._waiting[key][:] = array

    def _flush(self) -> None:
        batch, waiting = self._batch, self._waiting
        self._batch, self._waiting, self._waiting_bytes = Batch(), {}, 0
        if waiting:
            batch.file = f"{len(self._files):05}.safetensors"
            try:
                self._store.add_file(_line(batch), batch.file, waiting)
                self._files[batch.file] = len(waiting)
                return
            except StoreFull:
                batch.file, self._is_full = "", True
                self.left_out += len(waiting)
        self._store.add_beyond_the_limit(_line(batch))

    def entered(self, step: Step, data: Bytes) -> Replacements:
        return self._keep(step.inputs | step.random, data)

    def attended(self, step: Step, operands: Values, data: Bytes) -> Replacements:
        return self._keep(operands, data)

    def wrote(self, step: Step, data: Bytes) -> Replacements:
        return self._keep(step.written, data)

    def left(self, step: Step, data: Bytes) -> Replacements:
        self.steps += 1
        self._batch.steps.append(step)
        return self._keep(step.outputs, data)

    def differentiated(self, gradient: Gradient, data: Bytes) -> None:
        self._batch.gradients.append(gradient)
        is_large = any(each.nbytes > _SMALL_GRADIENT for each in data.values())
        self._keep({} if is_large and gradient.kind in ("parameter", "total") else {"": gradient.value}, data)

    def end(self, ending: Ending) -> None:
        """The records come first: if they need the room, the latest tensors go."""
        self._flush()
        ending.files = list(self._files)
        while ending.files and not self._store.has_room(len(_line(ending)) + 1):
            self.left_out += self._files[ending.files[-1]]
            self._store.remove(ending.files.pop())
        self._store.add_beyond_the_limit(_line(ending))


class _KeptBytes(Mapping[str, Array]):
    """The files are mapped, not read, so a slice of a tensor costs no more than its size."""

    def __init__(self, paths: list[Path]) -> None:
        self._arrays: dict[str, Array] = {}
        self._unchecked: dict[str, Path] = {}
        for path in paths:
            with unseen():
                arrays = {name: tensor.numpy() for name, tensor in load_file(path).items()}
            self._arrays |= arrays
            self._unchecked |= dict.fromkeys(arrays, path)

    def __getitem__(self, key: str) -> Array:
        if key in self._unchecked:
            if digest(self._arrays[key]) != key:
                raise UsageError(f"{self._unchecked[key]} is damaged. Trace that run again.")
            del self._unchecked[key]
        return self._arrays[key]

    def __contains__(self, key: object) -> bool:
        return key in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


@dataclass(frozen=True)
class StoredTrace:
    folder: Path
    steps: dict[int, Step]  # by id, in that order
    gradients: list[Gradient]
    ending: Ending
    data: Bytes

    @classmethod
    def read(cls, folder: Path) -> "StoredTrace":
        index = folder / INDEX
        if (folder / RESULT).exists():
            raise UsageError(f"{folder} was made with against=, so it holds no run of its own. Give a plain trace.")
        if not index.is_file():
            raise UsageError(f"{folder} is not a trace. Make one with zeroulp.trace(model, folder).")
        try:
            with index.open("rb") as file:
                check_format(index, json.loads(next(file, b"{}")), TRACE_FORMAT)
                return cls._of(folder, map(json.loads, file))
        except (OSError, ValueError, SafetensorError) as error:
            raise UsageError(f"The trace in {folder} is damaged ({error}). Trace that run again.") from None

    @classmethod
    def _of(cls, folder: Path, lines: Iterator[Any]) -> "StoredTrace":
        batches, ending = [], None
        for line in lines:
            if isinstance(line, dict) and "modules" in line:
                ending = validated(Ending, line, strict=False)
            else:
                batches.append(validated(Batch, line, strict=False))
        if ending is None:
            raise UsageError(f"The trace in {folder} has not ended, or its run raised an error. Trace that run again.")
        steps = {step.id: step for step in sorted((s for each in batches for s in each.steps), key=lambda s: s.id)}
        gradients = [gradient for batch in batches for gradient in batch.gradients]
        known = {step.parent for step in steps.values()} | {gradient.step for gradient in gradients}
        if not ending.faults and known - steps.keys() - {-1}:
            raise ValueError("some of its steps are missing")
        return cls(folder, steps, gradients, ending, _KeptBytes([folder / Path(name).name for name in ending.files]))

    @cached_property
    def children(self) -> dict[int, list[Step]]:
        """By their parent's id; the calls from outside are under -1."""
        children: dict[int, list[Step]] = {-1: [], **{step: [] for step in self.steps}}
        for step in self.steps.values():
            children.setdefault(step.parent, []).append(step)
        return children

    def replay(self, listener: Listener) -> None:
        """Tells a listener of the run, which can no longer take its replacements."""
        for step in self.children[-1]:
            self._replay(step, listener)
        for gradient in self.gradients:
            listener.differentiated(gradient, self.data)

    def _replay(self, step: Step, listener: Listener) -> None:
        listener.entered(step, self.data)
        attention = step.attention
        for child in [*self.children[step.id], None]:
            if attention and (child is None or child.place > attention.start):
                listener.attended(step, attention.values, self.data)
                attention = None
            if child:
                self._replay(child, listener)
        if step.written:
            listener.wrote(step, self.data)
        listener.left(step, self.data)
