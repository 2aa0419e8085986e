"""A difference that was seen at a boundary, before it is explained."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from harness.ops.dtypes import Array
from harness.store.traces import Gap
from harness.tracing.models.records import Bytes, Value
from harness.tracing.sources.gaps import Match
from harness.tracing.sources.pairing import Paired

Boundary: TypeAlias = Literal[
    "input",  # of a step, which its parent made
    "output",
    "written",  # an input after the step
    "operand",  # of the attention in a step's own code
    "random",  # a step drew from another random state
    "held",  # in a cache or the like
    "upstream",  # the gradient of a step's output, which its parent made
    "gradient",  # of a step's input
    "parameter",  # a parameter's gradient
    "cut",  # an input gets a gradient in only one run
]
BACKWARD = ("upstream", "gradient", "parameter", "cut")


@dataclass(eq=False)
class Difference:
    blamed: Paired | None  # the step whose own code made it. None for the code around the model
    at: Paired
    boundary: Boundary
    path: str
    value: Value  # the candidate's
    gap: Gap
    their_dtype: str = ""
    ours: Array | None = None  # bytes, which only some differences keep
    theirs: Array | None = None  # as the candidate's, with the reference's values
    paired: Array | None = None  # which of the elements have a counterpart, unless all do
    may_be_inherited: bool = False
    is_whole: bool = True  # a gradient may be one of several parts
    is_the_candidates: bool = True  # the graph that is cut
    through: Literal["", "writing", "parts"] = ""  # how `blamed` makes a difference that shows outside it

    @classmethod
    def of(
        cls, blamed: Paired | None, at: Paired, boundary: Boundary, path: str, value: Value, found: Match, data: Bytes
    ) -> "Difference":
        assert found.gap is not None
        ours = data[value.digest].copy() if found.target is not None else None
        return cls(blamed, at, boundary, path, value, found.gap, found.their_dtype, ours, found.target, found.paired)

    @property
    def place(self) -> tuple[str, str, str]:
        return self.at.step.module, self.boundary, self.path

    @property
    def is_backward(self) -> bool:
        return self.boundary in BACKWARD
