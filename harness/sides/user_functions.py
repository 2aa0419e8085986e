"""A user's functions as a side, in this process."""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from harness.errors import UsageError, brief, suggest
from harness.ops import OPERATIONS, Call, Inputs, Outputs
from harness.ops.manner import UPSTREAM
from harness.sides.floats import FloatEnvironment, use_standard_floats
from harness.sides.functional import FUNCTION_NAMES, FunctionalSide, Functions
from harness.sides.poison import poisoned_arrays, poisoned_tensors
from harness.sides.wiring import is_altered, is_pytorchs_own

# Left alone, torch.compile turns to dynamic shapes at the second shape and to eager PyTorch at the ninth.
_EACH_SHAPE_ALIKE = {"automatic_dynamic_shapes": False, "recompile_limit": 2**30, "accumulated_recompile_limit": 2**30}
_INTERPRETER = (
    "Triton ran under its interpreter, which computes with NumPy. These are NumPy's bits, not a GPU's: "
    "the formula is the kernel's, but the order of its sums and its exp and log are not."
)


def _compiling_each_shape() -> AbstractContextManager[Any]:
    dynamo = sys.modules.get("torch._dynamo")
    return dynamo.config.patch(_EACH_SHAPE_ALIKE) if dynamo else nullcontext()


def declared_roles(words: object) -> list[str]:
    """From a module's OVERWRITES or the API's overwrites=, which name tensors as the signatures do."""
    roles = {
        word: role
        for name in FUNCTION_NAMES
        for word in OPERATIONS[name].torch[0].parameters
        if (role := OPERATIONS[name].role_of(word))
    }
    roles |= {role: role for role in (*roles.values(), UPSTREAM)}
    given: list[Any] = list(words) if isinstance(words, list | tuple | set | frozenset) else [words]
    for word in given:
        if not isinstance(word, str) or word not in roles:
            raise UsageError(f"{brief(word)} is no tensor that a function could overwrite. {suggest(word, roles)}")
    return sorted({roles[word] for word in given})


class UserFunctions(FunctionalSide):
    def __init__(
        self, device: str, functions: Functions, arrays: str, floats: FloatEnvironment, overwrites: object = ()
    ) -> None:
        """A library built with fast math turns on flush-to-zero as it loads. The user keeps that; we do not."""
        super().__init__(device, functions, trusted=False, arrays=arrays)
        self._floats, self.overwrites = floats, declared_roles(overwrites)
        self._borrowed: list[str] = []

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        self._floats.restore()
        try:
            with _compiling_each_shape(), poisoned_tensors(self.device), poisoned_arrays():
                return super().run(call, inputs)
        finally:
            self._floats = FloatEnvironment()
            use_standard_floats()

    def fingerprint(self) -> str:
        return ""

    def offers(self) -> Sequence[str]:
        return list(self.functions)

    def note_borrowed(self) -> None:
        """For a module, once it is loaded. One that replaces PyTorch's kernels offers its own by PyTorch's names."""
        self._borrowed = [name for name, function in self.functions.items() if is_pytorchs_own(function)]
        if self._borrowed and is_altered():
            self._borrowed = []

    def borrowed(self) -> Sequence[str]:
        return self._borrowed

    def caveats(self) -> Sequence[str]:
        interpreted = os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")
        return [_INTERPRETER] if interpreted and "triton" in sys.modules else []
