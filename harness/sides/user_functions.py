"""A user's functions as a side, in this process."""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from harness.ops import Call, Inputs, Outputs
from harness.sides.floats import FloatEnvironment, use_standard_floats
from harness.sides.functional import FunctionalBackend, Functions

# Left alone, torch.compile turns to dynamic shapes at the second shape and to eager PyTorch at the ninth.
_EACH_SHAPE_ALIKE = {"automatic_dynamic_shapes": False, "recompile_limit": 2**30, "accumulated_recompile_limit": 2**30}
_INTERPRETER = (
    "Triton ran under its interpreter, which computes with NumPy. These are NumPy's bits, not a GPU's: "
    "the formula is the kernel's, but the order of its sums and its exp and log are not."
)


def _compiling_each_shape() -> AbstractContextManager[Any]:
    dynamo = sys.modules.get("torch._dynamo")
    return dynamo.config.patch(_EACH_SHAPE_ALIKE) if dynamo else nullcontext()


class UserFunctions(FunctionalBackend):
    def __init__(self, device: str, functions: Functions, arrays: str, floats: FloatEnvironment) -> None:
        """A library built with fast math turns on flush-to-zero as it loads. The user keeps that; we do not."""
        super().__init__(device, functions, trusted=False, arrays=arrays)
        self._floats = floats

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        self._floats.restore()
        try:
            with _compiling_each_shape():
                return super().run(call, inputs)
        finally:
            self._floats = FloatEnvironment()
            use_standard_floats()

    def fingerprint(self) -> str:
        return ""

    def offers(self) -> Sequence[str]:
        return list(self.functions)

    def caveats(self) -> Sequence[str]:
        interpreted = os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")
        return [_INTERPRETER] if interpreted and "triton" in sys.modules else []
