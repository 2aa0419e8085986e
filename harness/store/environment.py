"""What run.json and a recording say of the machine. They are kept as plain mappings, and checked against these."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class TorchEnvironment:
    """All that decides PyTorch's bits."""

    torch: str
    device: Literal["cpu", "cuda"]
    meaning: Literal["torch", "paddle"]
    processor: str
    capacity: tuple[int, int] | None = None  # a GPU's multiprocessors, and the threads of each
    switches: dict[str, str] | None = None  # variables and packages that change its CUDA kernels
    predicted: bool = False  # by our kernels; no PyTorch ran

    def __post_init__(self) -> None:
        if self.device == "cuda" and self.capacity is None:
            raise ValueError("a GPU has no capacity")


@dataclass
class RunEnvironment:
    device: str
    gpu: str | None
    reference: TorchEnvironment
    recording: str | None  # its fingerprint
    candidate_version: str
    versions: dict[str, str]
    # Format 1 has none of these.
    reference_version: str = ""  # of a module as the reference
    offers: tuple[str, ...] = ()
    borrowed: tuple[str, ...] = ()  # those of them that are PyTorch's own; from format 3 on
    caveats: tuple[str, ...] = ()
