"""What probes need of a model whose first stage is a softmax."""

from abc import abstractmethod
from typing import Any, TypeAlias, TypeVar

from harness.diagnose.families.rows import RowModel
from harness.ops import Inputs
from harness.ops.dtypes import Array
from harness.ops.slices import SliceCall

_Call = TypeVar("_Call", bound=SliceCall)


class TakesLogits(RowModel[_Call]):
    @property
    def log(self) -> bool:
        """Whether its main output is a log-probability, or minus one."""
        return self.call.op != "softmax"

    @abstractmethod
    def inputs(self, x: Array, focus: Array, g: Array | None = None) -> Inputs:
        """From logits as (samples, classes). `focus` is the class of each row whose result will be read."""


Logits: TypeAlias = TakesLogits[Any]
