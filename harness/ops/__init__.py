"""What each operation is: its arguments, its shapes and dtypes, its inputs and its exact value."""

from harness.ops.arguments import TensorSpec
from harness.ops.call import GRADIENT, Call
from harness.ops.infer import bind
from harness.ops.inputs import Inputs, Outputs
from harness.ops.registry import OPERATIONS
from harness.ops.slices import Slices

__all__ = ["GRADIENT", "OPERATIONS", "Call", "Inputs", "Outputs", "Slices", "TensorSpec", "bind"]
