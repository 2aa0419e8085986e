"""A checked call. Each family of operations is one subclass, and nothing outside it asks which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np

from harness.errors import InvalidCall
from harness.ops.arguments import TensorSpec
from harness.ops.draws import bell
from harness.ops.dtypes import FLOATS, Array, convert
from harness.ops.inputs import Inputs
from harness.ops.manner import PLAIN, UPSTREAM, Manner
from harness.ops.registry import REQUIRED, Operation
from harness.ops.values import Value

Tensor: TypeAlias = Any  # a torch.Tensor, or a proxy for one while a reproducer is written

GRADIENT = "grad"  # the name of the input's gradient among a side's outputs


def gradient_name(role: str) -> str:
    return GRADIENT if role == "input" else f"{role}_grad"


class Library(Protocol):
    """PyTorch, or a module with its signatures."""

    def call(self, name: str, shape: tuple[int, ...], /, *tensors: Any, **options: Any) -> Tensor:
        """One of the functions that a module may offer. Its result must have `shape`."""

    def dtype(self, name: str | None) -> Any: ...


@dataclass(frozen=True)
class Call(ABC):
    operation: Operation
    arguments: Mapping[str, Any]  # by Paddle's names, tensors as TensorSpec
    input: TensorSpec
    outputs: Mapping[str, TensorSpec]  # in the order that Paddle returns them
    manner: Manner = field(default=PLAIN, kw_only=True)

    VALUES: ClassVar[tuple[str, ...]] = ("normal",)  # the families of input values that `draw` knows
    # Names the fields of `paddle_meaning` where no replay proves them: a stage, Paddle's deed, and PyTorch's.
    PADDLE_WORDS: ClassVar[Mapping[str, tuple[str, str, str]]] = {}

    # What a family must say.

    @classmethod
    @abstractmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        """The contract: checks shapes and dtypes against one another, and gives the outputs'. Raises InvalidCall."""

    @property
    @abstractmethod
    def reduced_axes(self) -> tuple[int, ...]:
        """The input's axes that one sample spans."""

    @abstractmethod
    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        """Every output and wanted gradient, unrounded, computed in the NumPy type `work`."""

    @abstractmethod
    def put(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Puts the call to PyTorch or to a module, and gives the outputs in Paddle's shapes.

        It is also traced to write reproducers, so it takes sizes from the call and never from a tensor.
        """

    # What a family may change.

    @classmethod
    def from_paddle(
        cls, operation: Operation, positional: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """A call's arguments before any check, for forms that Paddle takes beside its signature."""
        return positional, keywords

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        """Paddle's keywords for a call that was given by PyTorch's."""
        return arguments

    @classmethod
    def sweep_keys(cls, operation: Operation) -> dict[str, tuple[str, ...]]:
        """A sweep's keys that are not the operation's arguments, each with the words that it takes."""
        return {}

    @classmethod
    def from_sweep(cls, operation: Operation, x: TensorSpec, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The other tensors of a sweep's case, by argument. An optional one is there if its key is true."""
        declared = (operation.arguments[name] for role, name in operation.roles.items() if role != "input")
        return {each.name: x if each.default is REQUIRED or keys.get(each.name) else None for each in declared}

    def check_values(self, values: str) -> None:
        """Raises InvalidCall if this call can be no case with that one of VALUES."""
        return

    def check_inputs(self, inputs: Inputs) -> None:
        """Raises InvalidCall for given values that break the contract."""
        return

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        """Each tensor's values, by role. Recordings rest on the order of the draws, so it may never change."""
        specs = self.tensors.items()
        return {role: convert(bell(rng, (s.size,), s.dtype), s.dtype).reshape(s.shape) for role, s in specs}

    @property
    def functions(self) -> Sequence[str]:
        """Those that `put` asks of its library."""
        return [self.op]

    @property
    def main_output(self) -> str:
        """The output that receives the upstream gradient."""
        return next(iter(self.outputs))

    @property
    def differentiable_roles(self) -> Sequence[str]:
        """The tensors for which PyTorch gives a gradient."""
        return [role for role, spec in self.tensors.items() if spec.dtype in FLOATS]

    @property
    def facets(self) -> dict[str, object]:
        """What reports group cases by, beside the operation, dtype and shape."""
        return {}

    def instability(self, cuda: bool) -> str:
        """`atomics` or `processor`, where PyTorch's own bits are no fixed target."""
        return ""

    def paddle_meaning(self, on_cpu: bool) -> Any:
        """The `meaning` for `exact` where Paddle computes another function."""
        return None

    def for_paddle(self, on_cpu: bool) -> Self:
        """The same computation in the shapes that Paddle itself takes. Raises Unsupported where it has none."""
        return self

    def put_as_paddle(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Paddle's meaning of the call, in PyTorch's operators."""
        return self.put(library, tensors)

    def axes_of(self, name: str) -> tuple[int | None, ...]:
        """For each axis of a tensor, output or gradient: the input's axis that it runs along, if any."""
        shape, whole = self.spec(name).shape, self.input.shape
        if name.removesuffix("_grad") in ("weight", "bias") and shape != whole:
            return self.reduced_axes if len(shape) == len(self.reduced_axes) else (None,) * len(shape)
        if len(shape) == len(whole):
            return tuple(axis if size == whole[axis] else None for axis, size in enumerate(shape))
        return self.sample_axes if len(shape) == len(self.sample_axes) else (None,) * len(shape)

    def take(self, inputs: Inputs, axis: int, places: Array) -> tuple[Self, Inputs]:
        """The case cut down to, or reordered by, `places` along one axis of the input. Raises InvalidCall."""
        taken = {}
        for name, array in inputs.arrays.items():
            axes = self.axes_of(name)
            taken[name] = array.take(places, axes.index(axis)) if axis in axes else array
        inputs = inputs.changed(**taken)
        return self.fitted(inputs), inputs

    def fitted(self, inputs: Inputs, **options: Any) -> Self:
        """The call with its tensors' shapes and dtypes taken from `inputs`."""
        specs = {name: None if a is None else TensorSpec.of(a) for name, a in inputs.by_argument(self).items()}
        return self.rebind(**specs, **options)

    def simplified(self, inputs: Inputs) -> Iterator[tuple[Self, Inputs]]:
        """For shrinking: the case with one option or tensor less. The caller fits the upstream gradient."""
        for name, argument in self.operation.arguments.items():
            optional = argument.default is not REQUIRED and argument.kind not in ("axis", "axes", "ignored")
            if optional and self.arguments[name] != argument.default:
                with suppress(InvalidCall):
                    values = inputs.changed(**{argument.role: None}) if argument.role else inputs
                    yield self.rebind(**{name: argument.default}), values

    def as_sum(self, inputs: Inputs) -> tuple[Self, Any]:
        """A call whose results add up over groups of samples, and what divides them to give this call's."""
        return self, 1

    # What follows from the above.

    @property
    def op(self) -> str:
        return self.operation.name

    @property
    def dtype(self) -> str:
        """That the operation runs in."""
        return self.outputs[self.main_output].dtype

    @property
    def tensors(self) -> dict[str, TensorSpec]:
        """Those that are given, by role."""
        return {role: spec for role, name in self.operation.roles.items() if (spec := self.arguments[name])}

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that are not tensors and differ from their defaults."""
        declared = self.operation.arguments
        return {
            name: value
            for name, value in self.arguments.items()
            if declared[name].role is None and value != declared[name].default
        }

    @property
    def sample_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(len(self.input.shape)) if axis not in self.reduced_axes)

    @property
    def differentiable(self) -> bool:
        return self.input.dtype in FLOATS

    @property
    def gradients(self) -> dict[str, str]:
        """The gradients that are wanted: each one's name among the outputs, and its tensor's role."""
        wanted = self.manner.gradients or self.operation.gradients
        if self.manner.usage == "no_grad":
            return {}
        if wanted == "input":
            return {GRADIENT: "input"} if self.differentiable else {}
        roles = self.differentiable_roles
        chosen = {"all": roles, "others": [role for role in roles if role != "input"]}.get(wanted, wanted.split("+"))
        return {gradient_name(role): role for role in roles if role in chosen}

    def spec(self, name: str) -> TensorSpec:
        """Of a tensor by its role, an output, a gradient, or the upstream gradient."""
        if name == UPSTREAM or name in self.outputs:
            return self.outputs[self.main_output if name == UPSTREAM else name]
        return self.input if name == GRADIENT else self.tensors[name.removesuffix("_grad")]

    def rebind(self, **changes: Any) -> Self:
        """The same call with some arguments changed. Raises InvalidCall."""
        call = self.bind(self.operation, self.operation.check_arguments((), {**self.arguments, **changes}))
        return call if self.manner == PLAIN else replace(call, manner=self.manner)

    def made(self, **manner: Any) -> Self:
        """The same call, made in another manner."""
        changed = self.manner._replace(**manner)
        return self if changed == self.manner else replace(self, manner=changed)


def checked_axis(x: TensorSpec, axis: int) -> int:
    rank = max(len(x.shape), 1)
    if not -rank <= axis < rank:
        raise InvalidCall(f"axis={axis} is out of range for the shape {list(x.shape)}. Use {-rank} to {rank - 1}.")
    return axis % rank
