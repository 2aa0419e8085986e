"""What a family of operations tells the diagnosis. families/__init__.py finds the model of a call."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, SumSite
from harness.arithmetic.orders import Order
from harness.arithmetic.program import Axes, Program
from harness.arithmetic.trees import MOST_TERMS, Questions
from harness.arithmetic.writing import Value, Writer
from harness.diagnose.changes import key_of, resized, retyped
from harness.findings import Finding
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import HALVES, Array, widen
from harness.ops.manner import UPSTREAM
from harness.ops.signature import Shape
from harness.sides.cuda_orders import CudaOrders

LARGE = 1 << 17  # elements. A larger case is first recovered on a part of its batch
CHEAP = 1 << 14  # elements. A call of no more can be drawn many times over
WHOLE_ELEMENTS = 1 << 22  # a larger case is diagnosed on a slice, and replayed in pieces
CRUDEST = 0.05  # relative. No function or number format in use is further off
_ALLOWANCE, _FOR_LONG_ROWS = 1 << 28, 8
_MOST_PROGRAMS = 512  # kept for one call. A search that fails writes thousands
_INPUT_NAMES = {"input": "x", UPSTREAM: "g"}

Ask: TypeAlias = Callable[[Call, Inputs], Outputs]  # runs the side that is being recovered
Lens: TypeAlias = Callable[[Array], Array]
_Call = TypeVar("_Call", bound=Call)


class Inconclusive(Exception):
    """A side refused an experiment's call, so that experiment shows nothing."""


class Probe(NamedTuple):
    """Inputs on which only one choice can move an output."""

    choice: Choice
    output: str
    draws: list[Inputs]
    seen: str  # what it means if two sides differ on it, as the candidate's verb phrase
    lens: Lens = lambda values: values  # keeps what no other choice can move
    fits: bool = True  # whether programs are fitted to it. If not, it only shows whether the sides differ
    seen_through: Choice | None = None  # if the sides differ on that choice's probe, this one is ignored
    # The same sums from two terms, which no order can change. If those differ too, the probe does not show an order.
    control: Callable[[], list[Inputs]] | None = None


class Ablation(NamedTuple):
    """The case with one thing taken out, to see whether an error goes with it."""

    stage: str
    words: str  # completes "It goes away ..."
    call: Call
    inputs: Inputs
    # Probes for a known fault that this ablation would end, and names it if the side has it.
    known_fault: Callable[[Ask], Finding | None] = lambda ask: None


@lru_cache(maxsize=16)
def _programs_of(model: type, call: Hashable) -> dict[Hashable, Program]:
    """Neighbouring cases often differ only in their values, and need the same programs."""
    return {}


class Model(ABC, Generic[_Call]):
    """A family must give `write`. That proves every order and function that is among the first guesses.

    A program's axes are the names in the signature, the first output's first. Its first axis counts as the rows.
    """

    def __init__(self, call: _Call) -> None:
        self.call = call
        signature = call.operation.signature
        names = dict.fromkeys([*signature.form(call.main_output), *call.axes.numbers])
        self._groups = {name.lstrip("*"): call.axes.numbers[name] for name in names}  # the call's axes under each name
        self._views: dict[str, tuple[Shape, list[int], list[int]]] = {}
        self.sizes = self._sizes()
        lengths = list(self.sizes.values())
        self.samples: int = lengths[0]
        self.classes: int = lengths[-1]  # the terms of a sum along the last axis
        # The interpreter's work that searches may still ask for, so that a failing one on a large call ends soon.
        self.allowance = _ALLOWANCE // (4 if call.dtype in HALVES else 1)
        self.allowance *= _FOR_LONG_ROWS if self.classes > MOST_TERMS else 1
        self.dtypes = {name: call.spec(name).dtype for name in (*call.outputs, *call.gradients)}
        self._programs = _programs_of(type(self), key_of(call))

    @abstractmethod
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        """The steps to these outputs and gradients, with a choice wherever kernels differ."""

    # What follows from that.

    def _sizes(self) -> dict[str, int]:
        return {name: math.prod(self.call.axes.sizes[axis] for axis in group) for name, group in self._groups.items()}

    def _axes_of(self, name: str) -> Axes:
        return tuple(each.lstrip("*") for each in self.call.operation.signature.form(*self.call.entry_of(name)))

    def read(self, w: Writer, role: str) -> Value:
        """For `write`: one of the call's tensors, or "upstream" for the gradient of its main output."""
        return w.input(_INPUT_NAMES.get(role, role), self.call.spec(role).dtype, self._axes_of(role))

    def view(self, name: str, array: Array) -> Array:
        """`shaped`, in the type that it is computed in."""
        return self.shaped(name, widen(array))

    def shaped(self, name: str, array: Array) -> Array:
        """A tensor, output or gradient over the program's axes, with a length of 1 along those that it lacks."""
        if name not in self._views:
            entry, names = self.call.entry_of(name), self._axes_of(name)
            own = self.call.axes.of(*entry)
            order = [own.index(axis) for group in self._groups.values() for axis in group if axis in own]
            lengths = [
                size if each in names else 1 for each, size in zip(self._groups, self.sizes.values(), strict=True)
            ]
            self._views[name] = self.call.axes.shape(*entry), order, lengths
        shape, order, lengths = self._views[name]
        return array.reshape(shape).transpose(order).reshape(lengths)

    def arrays(self, inputs: Inputs) -> dict[str, Array]:
        """The program's inputs: x, the upstream gradient g, and the other tensors by role."""
        return {_INPUT_NAMES.get(role, role): self.view(role, array) for role, array in inputs.arrays.items()}

    @property
    def inner(self) -> int:
        """The distance in memory between neighbours along the last axis."""
        return 1

    @property
    def outputs(self) -> list[str]:
        """Those that `write` knows, the forward ones first."""
        return list(self.dtypes)

    @cached_property
    def totals(self) -> list[str]:
        """The outputs that are one sum over the samples."""
        return [name for name in self.outputs if self.call.spec(name).size == 1 < self.samples]

    def program(self, assignment: Assignment, outputs: Sequence[str]) -> Program:
        key: Hashable = frozenset(assignment.items()), tuple(outputs)
        if key not in self._programs:
            if len(self._programs) == _MOST_PROGRAMS:
                self._programs.clear()
            w = Writer(assignment, self.sizes)
            for name, value in self.write(w, outputs).items():
                w.program.outputs[name] = value.cast(self.dtypes[name]).step
            self._programs[key] = w.program
        return self._programs[key]

    def for_call(self, call: Any) -> Self:
        """The model of another call of the same operation."""
        return type(self)(call)

    # What a family may add, so that more programs are recovered.

    def simpler(self) -> list[Call]:
        """Calls to recover first. Their programs are this one's first guess. Later calls override earlier ones."""
        call, shape = self.call, self.call.input.shape
        if call.input.size > LARGE and self.samples > 16 and call.sample_axes:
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
        """The outputs that a program must match before a search for this one can succeed."""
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

    def sharpened(self, choice: Choice, inputs: Inputs, way: int, rng: np.random.Generator) -> Inputs:
        """Ordinary inputs, changed so that this choice is likely to decide an output. `way` is 1 or 2."""
        return inputs

    def draws_against_lookalikes(self, choice: Choice, inputs: Inputs, rng: np.random.Generator) -> list[Inputs]:
        """Ordinary inputs, changed so that what only resembles the named meaning or function gives other results."""
        return []

    def on_cuda(self, orders: CudaOrders) -> Assignment:
        """The choices of PyTorch's CUDA build, where they are not its CPU build's."""
        return {}

    def probes(self, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
        yield from ()

    def guesses(self, choice: Choice, site: SumSite) -> Iterator[Order]:
        """Orders to try for this call, before the general ones."""
        yield from ()

    def questions(self, choice: Choice, ask: Ask) -> Iterator[Questions]:
        """Ways to ask a side about the tree of one sum, the cheapest first."""
        yield from ()

    def tables(self, choice: Choice, ask: Ask, known: Assignment) -> Iterator[Callable[[Array], Array]]:
        """Ways to read a function's values from a side, with no use of the inputs that will be replayed."""
        yield from ()

    # What a family may add, so that more is said without a proof.

    def ablations(self, inputs: Inputs) -> Iterator[Ablation]:
        yield from ()

    def gross_fault(self, ask: Ask, outputs: Sequence[str], error: float) -> Finding | None:
        """What probes show to be behind so large a relative error in these outputs."""
        return None

    def row_groups(self, inputs: Inputs) -> dict[str, Array]:
        """Rows that a fault may single out, as masks by their plural name."""
        return {}


AnyModel: TypeAlias = Model[Any]


def is_wide(model: AnyModel) -> bool:
    """Whether a total costs so much that its order is better recovered with few classes."""
    return model.call.input.size > CHEAP and model.classes > 256
