"""A side: anything that computes a case. Candidate and reference are the same type."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from harness.ops import Call, Inputs, Outputs


class Script(NamedTuple):
    """A side's part of a reproducer."""

    definitions: Sequence[str]  # the source of what its body calls
    body: str  # of a function that gives the results as tensors, from VALUES, UPSTREAM, PLAN and DEVICE


class Traces(NamedTuple):
    """What a side's last run did, beside giving its results."""

    overwritten: Sequence[str] = ()  # roles of its inputs, other than those that it declares
    files: Sequence[tuple[str, str]] = ()  # each that it read for the first time, with its digest
    keeps_state: bool = False  # some run has changed its variables


class Side(ABC):
    def begin_case(self, call: Call) -> Call:
        """Called before each case. Gives the call without the gradients that it never gives, or raises Unsupported."""
        return call

    @abstractmethod
    def run(self, call: Call, inputs: Inputs) -> Outputs:
        """The outputs in Paddle's shapes and the wanted gradients, as usage.py has them. Leaves `inputs` unchanged."""

    def traces(self) -> Traces:
        return Traces()

    def fingerprint(self) -> str:
        """Changes whenever its results may."""
        return ""

    def offers(self) -> Sequence[str]:
        """The functions that a user wrote, so that a run can name those that it never called."""
        return ()

    def borrowed(self) -> Sequence[str]:
        """Those of its `offers` that are PyTorch's own functions, unchanged."""
        return ()

    def caveats(self) -> Sequence[str]:
        """Sentences on what its bits do not stand for."""
        return ()

    def script(self, call: Call) -> Script | None:
        """None if a reproducer needs zeroulp itself to run this side."""
        return None
