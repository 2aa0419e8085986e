"""Sides in the caller's own process, which is left as it was found."""

import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import torch

from harness.errors import UsageError, brief, one_of, suggest
from harness.evaluate.sides import Sides
from harness.ops import Call, Inputs, Outputs
from harness.sides.base import Side
from harness.sides.environment import target_environment
from harness.sides.floats import FloatEnvironment, restore_settings, use_standard_floats
from harness.sides.functional import FUNCTION_NAMES, Functions
from harness.sides.named import reference_named
from harness.sides.recording import Recording
from harness.sides.torch_modules import ModuleFunction
from harness.sides.user_functions import UserFunctions
from harness.sides.wiring import replaced_in_torch
from harness.store.settings import Settings

Kernel: TypeAlias = Callable[..., Any] | ModuleType | Mapping[str, Callable[..., Any]]

_one_at_a_time = threading.RLock()  # PyTorch's number of threads is the whole process's


@dataclass(frozen=True)
class _OnOwnThread(Side):
    """Dispatch and function modes, autocast and the grad mode belong to a thread, so a new one has none."""

    side: Side
    thread: ThreadPoolExecutor

    def begin_case(self, call: Call) -> Call:
        return self.side.begin_case(call)

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        def run() -> Outputs:
            restore_settings()
            return self.side.run(call, inputs)

        return self.thread.submit(run).result()

    def fingerprint(self) -> str:
        return self.side.fingerprint()

    def caveats(self) -> Sequence[str]:
        return self.side.caveats()


@contextmanager
def _borrowed_process() -> Iterator[FloatEnvironment]:
    """PyTorch on one thread. Gives the caller's floating-point settings, for the caller's own functions."""
    threads, floats = torch.get_num_threads(), FloatEnvironment()
    states = random.getstate(), np.random.get_state()
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []  # type: ignore[no-untyped-call]
    try:
        with torch.random.fork_rng(list(gpus)), torch.inference_mode(False):
            restore_settings()
            yield floats
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        random.setstate(states[0])
        np.random.set_state(states[1])
        floats.restore()


def functions_of(kernel: Kernel, op: str | None) -> Functions:
    """A lone function stands for `op`."""
    if isinstance(kernel, Mapping):
        for name, function in kernel.items():
            if name not in FUNCTION_NAMES or not callable(function):
                raise UsageError(f"{brief(name)} does not name a function to compare. {suggest(name, FUNCTION_NAMES)}")
        return kernel
    if callable(kernel):
        name = op or getattr(kernel, "__name__", "")
        if name not in FUNCTION_NAMES:
            raise UsageError("The cases have several operations. Say which the function is: {'softmax': function}.")
        return {name: kernel}
    found = {name: getattr(kernel, name) for name in FUNCTION_NAMES if callable(getattr(kernel, name, None))}
    if not found:
        raise UsageError(f"{brief(kernel)} is no function, and has none called {one_of(FUNCTION_NAMES)}.")
    return found


def name_of(kernel: Kernel | str | Path) -> str:
    """As a run's settings keep it. The brackets say that it cannot be loaded again."""
    if isinstance(kernel, str | Path):
        return str(kernel)
    return f"<{', '.join(kernel) if isinstance(kernel, Mapping) else getattr(kernel, '__name__', 'function')}>"


def _arrays_of(kernel: Kernel, arrays: str | None) -> str:
    return str(getattr(kernel, "ARRAYS", arrays or "torch"))


def _overwrites_of(kernel: Kernel, overwrites: object) -> object:
    return getattr(kernel, "OVERWRITES", ()) if overwrites is None else overwrites


def _reference_arrays(reference: Kernel, arrays: str | None) -> str:
    """The candidate's kind, unless it is a module, which says its own, or one of PyTorch's functions."""
    is_pytorchs = str(getattr(reference, "__module__", "")).partition(".")[0] == "torch"
    return _arrays_of(reference, None if is_pytorchs or isinstance(reference, ModuleType | ModuleFunction) else arrays)


def instruction_set_note(sides: Sides) -> list[str]:
    capability = torch.backends.cpu.get_cpu_capability()
    if capability == "AVX2" or sides.device != "cpu" or sides.settings.reference != "torch":
        return []
    return [
        f"PyTorch runs its {capability} kernels in this process, so those are the reference. "
        "`zeroulp run` uses AVX2 on x86-64; ATEN_CPU_CAPABILITY=avx2 does the same here."
    ]


@contextmanager
def sides_here(
    settings: Settings,
    candidate: Kernel,
    reference: Kernel | None,
    op: str | None,
    arrays: str | None,
    overwrites: object = None,
) -> Iterator[Sides]:
    """With no `reference`, the settings name it."""
    device, mode = settings.device, settings.modes[-1]
    if settings.reference == "torch" and (replaced := replaced_in_torch()):
        raise UsageError(
            f"This process has replaced {', '.join(replaced)} inside PyTorch, so PyTorch here is no reference. "
            "Put the kernel in a file and use zeroulp.run or `zeroulp run`, which keep the two apart."
        )
    with _one_at_a_time, _borrowed_process() as floats, ThreadPoolExecutor(1) as thread:
        ours = UserFunctions(
            device,
            functions_of(candidate, op),
            _arrays_of(candidate, arrays),
            floats,
            _overwrites_of(candidate, overwrites),
        )
        if isinstance(candidate, ModuleType) and candidate.__name__.partition(".")[0] != "torch":
            ours.note_borrowed()
        recording = Recording.read(Path(settings.reference)) if reference is None and settings.recorded else None
        target = recording.reference if recording else target_environment(settings.reference, device, settings.meaning)
        theirs: Side
        if reference is not None:
            theirs = UserFunctions(
                device,
                functions_of(reference, op),
                _reference_arrays(reference, arrays),
                floats,
                _overwrites_of(reference, overwrites),
            )
        else:
            theirs = reference_named("torch" if recording else settings.reference, device, target, ours)
        if reference is None and settings.reference != "rowwise":
            theirs = _OnOwnThread(theirs, thread)
        use_standard_floats()
        yield Sides(settings, device, {mode: ours}, {mode: theirs}, target, recording)
