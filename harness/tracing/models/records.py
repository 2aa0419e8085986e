"""What a trace says of a run. Tensors appear as digests, and their bits travel beside the records."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from harness.ops.dtypes import Array


class Value(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    digest: str  # of its packed bytes. Empty if they could not be read

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    def __str__(self) -> str:
        return f"{self.dtype} {list(self.shape)}"


Values: TypeAlias = dict[str, Value]  # by a path such as "hidden_states" or "output.0"
Bytes: TypeAlias = Mapping[str, Array]  # by digest
Replacements: TypeAlias = dict[str, Array]  # by path


class ModuleInfo(NamedTuple):
    kind: str  # its class
    is_followed: bool  # false inside a compiled module
    is_compiled: bool
    settings: dict[str, bool | int | float | str]  # its plain attributes, such as eps and training


class OwnCall(NamedTuple):
    """A function or an operator that a module's own code called."""

    name: str
    is_operator: bool
    given: str  # the digest of the first tensor that one of our operations took
    results: tuple[str, ...]  # digests
    weights: tuple[str, ...]  # the names of the parameters among its arguments


@dataclass
class Attention:
    """The first attention in a step's own code: one fused call, or two products with a softmax between them."""

    start: int  # the place of its first operator among the step's calls
    has_earlier_keys: bool  # from a cache
    end: int = -1  # of its last, once that has run
    values: Values = field(default_factory=dict)  # query, key, value, result and mask; only the newest keys
    scale: float | None = None  # of a fused call
    options: dict[str, bool | float] | None = None  # of a fused call that had no earlier keys


@dataclass(eq=False)
class Step:
    """One call of a module."""

    id: int  # in the order in which they began
    module: str
    parent: int  # -1 for a call from outside the model
    place: int  # how many calls its parent's own code had made
    last: int = -1  # the id of the last step inside it
    inputs: Values = field(default_factory=dict)
    options: dict[str, bool | int | float] = field(default_factory=dict)  # the arguments that are plain numbers
    takes_objects: bool = False  # such as a cache, whose tensors are not among the inputs
    outputs: Values = field(default_factory=dict)
    written: Values = field(default_factory=dict)  # the inputs that it changed or added to
    calls: list[OwnCall] = field(default_factory=list)
    attention: Attention | None = None
    random: Values = field(default_factory=dict)  # the generators' states as it began
    draws: Literal["no", "inside", "itself"] = "no"  # random numbers
    # Only a call from outside has these, and only as digests.
    state: Values = field(default_factory=dict)  # the parameters and buffers that are new or changed
    held_before: Values = field(default_factory=dict)  # in objects among its arguments that no earlier call had
    held_after: Values = field(default_factory=dict)  # in objects among its arguments and results


class Gradient(NamedTuple):
    """A gradient that crossed a step's boundary.

    upstream: the whole gradient of an output.
    input, parameter: one of the `parts` in which the step's graph gives it.
    total: a parameter's, from all steps.
    cut: no gradient, but a note that the step's graph does not reach an input that wants one.
    """

    step: int
    kind: Literal["upstream", "input", "parameter", "total", "cut"]
    path: str
    value: Value
    parts: int = 1
    hooked_by: int = -1  # the step that put a hook of the program's on this tensor


class Listener:
    """Is told of a run as it goes. The bytes that it returns take the place of a tensor's."""

    attentions: Collection[str] = ()  # the modules whose operands it needs, even if it follows only boundaries

    def entered(self, step: Step, data: Bytes) -> Replacements:
        """For the inputs and the random states."""
        return {}

    def attended(self, step: Step, operands: Values, data: Bytes) -> Replacements:
        return {}

    def wrote(self, step: Step, data: Bytes) -> Replacements:
        return {}

    def left(self, step: Step, data: Bytes) -> Replacements:
        return {}

    def differentiated(self, gradient: Gradient, data: Bytes) -> Array | None:
        return None
