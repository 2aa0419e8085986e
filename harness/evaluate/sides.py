"""Setting up the sides that a run's settings name. This imports torch, so only workers do it early."""

import platform
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

import harness
from harness.cases.case import Case
from harness.devices.compiler import find_compiler
from harness.devices.nvrtc import nvrtc_version
from harness.diagnose.lab import Lab
from harness.errors import UsageError, one_of
from harness.findings import Diagnosis
from harness.sides.apart import Afresh, Apart
from harness.sides.base import Side
from harness.sides.environment import (
    fallback_caveats,
    kernel_device,
    reference_environment,
    take_device,
    target_environment,
)
from harness.sides.gpu_health import usable_gpu_memory
from harness.sides.module_files import fingerprint_of
from harness.sides.named import candidate_named, reference_named
from harness.sides.own_kernels import OwnKernels
from harness.sides.recording import Recording
from harness.store.settings import BUILT_IN_CANDIDATES, Settings


def _device_of(settings: Settings, slot: int) -> str:
    return take_device(settings.device, slot, settings.runs_our_kernels)


def _named_reference(settings: Settings, slot: int) -> Side:
    """Behind a recording stands the PyTorch of this machine."""
    device = _device_of(settings, slot)
    name = "torch" if settings.recorded else settings.reference
    return reference_named(name, device, reference_environment(device, settings.meaning))


def _named_candidate(settings: Settings, slot: int) -> Side:
    return candidate_named(settings.candidate, settings.modes[-1], _device_of(settings, slot), {})


@cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system, and faults it in again, until it has seen a larger block freed.

    That took half the time of measuring a large case.
    """
    np.empty(30 << 20, np.uint8)


@dataclass(frozen=True)
class Sides:
    settings: Settings
    device: str
    candidates: dict[str, Side]  # by mode
    references: dict[str, Side]  # by mode; one and the same, unless it is the candidate row by row
    target: dict[str, Any]  # the environment of the PyTorch that is being matched
    recording: Recording | None = None
    afresh: Side | None = None  # the candidate, as if each call were its first
    labs: dict[str, Lab] = field(init=False)
    small_diagnoses: dict[Hashable, Diagnosis | None] = field(default_factory=dict)  # see smaller.py

    def __post_init__(self) -> None:
        _keep_freed_memory()
        options = self.device, self.settings.meaning == "paddle", self.settings.probe_budget
        vars(self)["labs"] = {
            mode: Lab(side, self.references[mode], *options) for mode, side in self.candidates.items()
        }

    @classmethod
    def set_up(cls, settings: Settings, slot: int = 0) -> "Sides":
        """Pins PyTorch for this whole process. Workers take the visible GPUs in turn, by `slot`."""
        import harness.backends.pinned_torch  # noqa: F401

        if (settings.candidate, settings.reference) == ("kernels", "torch-cuda") and "compatible" in settings.modes:
            raise UsageError(
                "--reference torch-cuda is our compatible kernels themselves, so that check cannot fail. "
                "Give a --candidate of your own, or use --mode fast."
            )
        foreign, rowwise = settings.candidate not in BUILT_IN_CANDIDATES, settings.reference == "rowwise"
        reference = Apart(lambda: _named_reference(settings, slot)) if foreign and not rowwise else None
        afresh = Afresh(lambda: _named_candidate(settings, slot)) if foreign else None
        device = _device_of(settings, slot)
        recording = Recording.read(Path(settings.reference)) if settings.recorded else None
        target = recording.reference if recording else target_environment(settings.reference, device, settings.meaning)
        if target["meaning"] != settings.meaning:
            raise UsageError(f"{settings.reference} was recorded with --meaning {target['meaning']}. Use the same.")
        candidates = {mode: candidate_named(settings.candidate, mode, device, target) for mode in settings.modes}
        if rowwise:
            references = {mode: reference_named("rowwise", device, target, side) for mode, side in candidates.items()}
        else:
            references = dict.fromkeys(settings.modes, reference or _named_reference(settings, slot))
        # A fork cannot take CUDA along, and a new context for each case would cost a second.
        return cls(settings, device, candidates, references, target, recording, afresh if device == "cpu" else None)

    @property
    def reference(self) -> Side:
        return self.references[self.settings.modes[-1]]

    def candidate(self, case: Case, mode: str) -> Side:
        """Experiments rerun a case many times, so they keep to ranks as threads."""
        candidate = self.candidates[mode]
        if case.variation.ranks == "processes" and isinstance(candidate, OwnKernels):
            return replace(candidate, processes=True, timeout=self.settings.timeout)
        return candidate

    def caveats(self) -> list[str]:
        candidate = self.candidates[self.settings.modes[-1]]
        caveats = fallback_caveats(self.settings.device, self.settings.runs_our_kernels)
        caveats += [*candidate.caveats(), *self.reference.caveats()]
        if self.settings.candidate == self.settings.reference and not self.settings.candidate.startswith("<"):
            caveats.append("The candidate is its own reference, so a pass shows only that it repeats itself.")
        if borrowed := candidate.borrowed():
            caveats.append(
                f"The candidate offers PyTorch's own {one_of(borrowed, 'and')}, which is no kernel of yours."
            )
        return list(dict.fromkeys(caveats))

    def describe(self) -> dict[str, Any]:
        """What run.json keeps, and what a resumed run must still match."""
        settings, on_gpu, candidate = self.settings, self.device == "cuda", self.candidates[self.settings.modes[-1]]
        tools = {"zeroulp": harness.__version__, "python": platform.python_version(), "numpy": np.__version__}
        tools["torch"] = str(torch.__version__)
        if on_gpu:
            with suppress(UsageError):  # only our kernels and a user's CUDA source need them
                tools |= {"cupy": kernel_device("cuda").xp.__version__, "nvrtc": nvrtc_version()}
        elif settings.candidate == "kernels":
            tools["compiler"] = find_compiler().version
        environment = {
            "device": self.device,
            "gpu": torch.cuda.get_device_name() if on_gpu else None,
            "reference": self.target,
            "recording": self.recording and fingerprint_of([self.recording.path]),
            "candidate_version": candidate.fingerprint(),
            "versions": tools,
            "offers": list(candidate.offers()),
            "borrowed": list(candidate.borrowed()),
            "caveats": self.caveats(),
        }
        if settings.reference_kind == "other":
            environment["reference_version"] = self.reference.fingerprint()
        return environment

    def gpus(self) -> list[int]:
        """The memory that cases may take on each visible GPU, in bytes."""
        count = torch.cuda.device_count() if self.device == "cuda" else 0
        return [usable_gpu_memory(torch.cuda.get_device_properties(index).total_memory) for index in range(count)]
