"""What a family of operations tells the diagnosis. `Call.model()` gives one, and only `write` is required."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from harness.arithmetic.orders import Order
from harness.arithmetic.program import Assignment, Choice, Program, SumSite
from harness.arithmetic.trees import Questions
from harness.arithmetic.writing import Value, Writer
from harness.diagnose.changes import resized, retyped
from harness.diagnose.lab import Inconclusive, key_of, rows_in
from harness.findings import Finding
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import HALVES, Array, widen

LARGE = 1 << 17  # elements. A larger case is first recovered on a part of its batch
_ALLOWANCE = 1 << 28
_MOST_PROGRAMS = 512  # kept for one call. A search that fails writes thousands

Ask: TypeAlias = Callable[[Call, Inputs], Outputs]  # runs the side that is being recovered
Lens: TypeAlias = Callable[[Array], Array]
_Call = TypeVar("_Call", bound=Call)


class Probe(NamedTuple):
    """Inputs on which only one choice can move an output."""

    choice: Choice
    output: str
    draws: list[Inputs]
    seen: str  # what it means if two sides differ on it, as the candidate's verb phrase
    lens: Lens = lambda values: values  # keeps what no other choice can move, of (draws, samples, classes)
    fits: bool = True  # otherwise it only tells whether two sides differ there
    seen_through: Choice | None = None  # an earlier probe's. If the sides differ in that, this one says nothing


class Variation(NamedTuple):
    """The case with one thing taken out, to see whether an error goes with it."""

    stage: str
    words: str  # completes "It goes away ..."
    call: Call
    inputs: Inputs


@lru_cache(maxsize=16)
def _programs_of(model: type, call: Hashable) -> dict[Hashable, Program]:
    """Neighbouring cases often differ only in their values, and need the same programs."""
    return {}


class Model(ABC, Generic[_Call]):
    """Programs see every tensor as (samples, classes), where the classes are the call's reduced axes."""

    def __init__(self, call: _Call) -> None:
        self.call, self.samples = call, rows_in(call)
        self.classes = math.prod(call.input.shape[axis] for axis in call.reduced_axes)
        # The interpreter's work that searches may still ask for, so that a failing one on a large call ends soon.
        self.allowance = _ALLOWANCE // (4 if call.dtype in HALVES else 1)
        self.dtypes = {name: call.spec(name).dtype for name in (*call.outputs, *call.gradients)}
        self._programs = _programs_of(type(self), key_of(call))

    @abstractmethod
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        """The steps to some of `self.outputs`, from the inputs that `arrays` names."""

    @property
    def outputs(self) -> list[str]:
        """Those that `write` knows, the forward ones first."""
        return [*self.call.outputs, *self.call.gradients]

    @property
    def totals(self) -> list[str]:
        """The outputs that are one sum over the samples."""
        return [name for name in self.outputs if self.call.spec(name).size == 1 < self.samples]

    @property
    def is_wide(self) -> bool:
        """Whether a total costs so much that its order is better recovered with few classes."""
        return self.call.input.size > 1 << 14 and self.classes > 256

    @property
    def inner(self) -> int:
        """The distance in memory between neighbouring classes."""
        return math.prod(self.call.input.shape[max(self.call.reduced_axes, default=0) + 1 :])

    def view(self, name: str, array: Array) -> Array:
        """A tensor, output or gradient as (samples, classes), where either may be 1."""
        call, array = self.call, widen(array)
        if array.shape == call.input.shape:
            return array.transpose(*call.sample_axes, *call.reduced_axes).reshape(self.samples, self.classes)
        return array.reshape((1, -1) if name.removesuffix("_grad") in ("weight", "bias") else (-1, 1))

    def tensor(self, rows: Array) -> Array:
        """The inverse of `view`, for an array with the input's shape."""
        order = (*self.call.sample_axes, *self.call.reduced_axes)
        return np.array(rows.reshape([self.call.input.shape[a] for a in order]).transpose(np.argsort(order)), order="C")

    def arrays(self, inputs: Inputs) -> dict[str, Array]:
        """The program's inputs: x, the upstream gradient g, and the other tensors by role."""
        names = {"input": "x", "upstream": "g"}
        return {names.get(role, role): self.view(role, array) for role, array in inputs.arrays.items()}

    def simpler(self) -> list[Call]:
        """Calls to recover first. Their programs are this one's first guess, and the last has the last word."""
        call, shape = self.call, self.call.input.shape
        if call.input.size > LARGE and self.samples > 16:
            axis = max(call.sample_axes, key=lambda axis: shape[axis])
            size = max(shape[axis] * LARGE // call.input.size, -(-shape[axis] * 8 // self.samples))
            if 2 * size <= shape[axis]:
                return [resized(call, axis, size)]
        if call.dtype != call.input.dtype:
            return [retyped(call, call.dtype)]
        return [retyped(call, "float32")] if call.dtype in HALVES else []

    def by_other_calls(self, ask: Ask, inputs: Inputs) -> Outputs:
        """This call's outputs from a side that refuses it, pieced together from calls that it may take."""
        raise Inconclusive("no other call gives these outputs")

    def prerequisites(self, output: str) -> Sequence[str]:
        """The outputs without whose bits it is futile to search for this one's."""
        return ()

    def other_starts(self) -> Iterator[Assignment]:
        """Formulas to search from when a large error stays, since they have choices that the default lacks."""
        yield from ()

    def ordinary_values(self, inputs: Inputs) -> str:
        """The family to draw from, for a case with these inputs. It must suit the simpler calls too."""
        return "normal"

    def telling_draws(self, rng: np.random.Generator) -> list[Inputs]:
        """More inputs to fit to, which show what ordinary ones rarely do."""
        return []

    def sharp_draws(self, rng: np.random.Generator) -> list[Inputs]:
        """Inputs on which a wrong function is unlikely to pass. A proof must hold on them too."""
        return []

    def probes(self, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
        yield from ()

    def guesses(self, choice: Choice, site: SumSite) -> Iterator[Order]:
        """Orders that only this call suggests."""
        yield from ()

    def questions(self, choice: Choice, ask: Ask) -> Iterator[Questions]:
        """Ways to ask a side about the tree of one sum, the cheapest first."""
        yield from ()

    def tables(self, choice: Choice, ask: Ask, known: Assignment) -> Iterator[Callable[[Array], Array]]:
        """Ways to read a function's values from a side, with no use of the inputs that will be replayed."""
        yield from ()

    def variations(self, inputs: Inputs) -> Iterator[Variation]:
        yield from ()

    def crude_functions(self, ask: Ask) -> Iterator[tuple[Choice, float]]:
        """Functions that are far off when they are read alone, each with its relative error."""
        yield from ()

    def structural_faults(self, ask: Ask) -> Iterator[Finding]:
        """What is wrong even on inputs where nothing can round."""
        yield from ()

    def mechanism(self, cure: Variation, ask: Ask) -> Finding | None:
        """A known fault that this variation would end, if a probe of its own shows that the side has it."""
        return None

    def row_groups(self, inputs: Inputs) -> dict[str, Array]:
        """Rows that a fault may single out, as masks by their plural name."""
        return {}

    def program(self, assignment: Assignment, outputs: Sequence[str]) -> Program:
        key: Hashable = frozenset(assignment.items()), tuple(outputs)
        if key not in self._programs:
            if len(self._programs) == _MOST_PROGRAMS:
                self._programs.clear()
            w = Writer(assignment)
            for name, value in self.write(w, outputs).items():
                w.program.outputs[name] = value.cast(self.dtypes[name]).step
            self._programs[key] = w.program
        return self._programs[key]


AnyModel: TypeAlias = Model[Any]
