"""A run's options, as workers get them and run.json keeps them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

MODES = ("fast", "compatible")
FLAG = "FLAGS_use_accuracy_compatible_kernel"
BUILT_IN_CANDIDATES = ("kernels", "paddle")
BUILT_IN_REFERENCES = ("torch", "torch-cuda", "rowwise", *BUILT_IN_CANDIDATES)

ReferenceKind: TypeAlias = Literal["pytorch", "itself", "other"]


@dataclass(frozen=True)
class Settings:
    candidate: str = "kernels"
    modes: tuple[str, ...] = MODES
    device: str = "auto"
    reference: str = "torch"
    meaning: str = "torch"
    atol: float = 0.0
    rtol: float = 0.0
    seed: int | None = None  # overrides the inputs' own
    timeout: float = 300.0
    max_elements: int | None = None
    diagnose: bool = True
    forward_only: bool = False
    probe_budget: int | None = None  # rows that one diagnosis may put to the candidate

    @property
    def recorded(self) -> bool:
        """Whether the reference is a recording. Any other file is a module, and so is a dotted name."""
        name = self.reference
        if name in BUILT_IN_REFERENCES or name.endswith((".py", ">")):  # "<name>" stands for a function
            return False
        is_dotted = all(part.isidentifier() for part in name.split("."))
        return not is_dotted or name.endswith((".jsonl", ".json")) or Path(name).is_file()

    @property
    def runs_our_kernels(self) -> bool:
        return self.candidate == "kernels" or self.reference in ("kernels", "torch-cuda")

    @property
    def reference_kind(self) -> ReferenceKind:
        """Only PyTorch, a recording of it or a prediction of it is right by definition."""
        if self.reference in ("torch", "torch-cuda") or self.recorded:
            return "pytorch"
        return "itself" if self.reference == "rowwise" else "other"


# Results made under different values of these must not share a folder.
DECISIVE = ("candidate", "modes", "reference", "meaning", "atol", "rtol", "seed", "forward_only")
