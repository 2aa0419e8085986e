"""A checked call. Each family of operations is one subclass, and nothing outside it asks which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np

from harness.errors import InvalidCall, one_of
from harness.ops.arguments import TensorSpec
from harness.ops.draws import bell
from harness.ops.dtypes import FLOATS, Array, convert
from harness.ops.inputs import Inputs
from harness.ops.manner import PLAIN, UPSTREAM, Manner
from harness.ops.registry import REQUIRED, Operation
from harness.ops.signature import Axes
from harness.ops.values import Piece, Value

Tensor: TypeAlias = Any  # a torch.Tensor, or a proxy for one while a reproducer is written

GRADIENT = "grad"  # the name of the input's gradient among a side's outputs
_USUAL_SIZE = 5  # of an axis that the input lacks, where a sweep gives none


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
    HAS_PRODUCTS: ClassVar[bool] = False  # we ship no kernel for an operation with a matrix product

    # What a family must say.

    @abstractmethod
    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        """Every output and wanted gradient, unrounded, computed in the NumPy type `work`."""

    # What follows from the signature, unless the family's arguments change it.

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        """The contract: checks shapes and dtypes against one another, and gives the outputs'. Raises InvalidCall."""
        x = arguments[operation.roles["input"]]
        check_scores(operation.roles["input"], x, min_rank=0)
        specs = {role: arguments[name] for role, name in operation.roles.items() if arguments[name]}
        axes = operation.signature.matched({role: spec.shape for role, spec in specs.items()})
        return cls(
            operation, arguments, x, {n: TensorSpec(axes.shape(n), x.dtype) for n in operation.signature.outputs}
        )

    @classmethod
    def from_sweep(cls, operation: Operation, x: TensorSpec, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The other tensors of a sweep's case, by argument. An optional one is there if its key is true."""
        if len(operation.roles) == 1:
            return {}
        axes = operation.signature.matched({"input": x.shape})
        for name in operation.signature.other_names:
            size = keys.get(name.lstrip("*"), _USUAL_SIZE)
            axes = axes._replace(numbers={**axes.numbers, name: (len(axes.sizes),)}, sizes=(*axes.sizes, size))
        return {
            name: TensorSpec(axes.shape(role), "int64" if operation.arguments[name].indexes else x.dtype)
            for role, name in operation.roles.items()
            if operation.arguments[name].default is REQUIRED or keys.get(name)
        }

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        """The input's axes that one sample spans. A family with `along` takes them from its arguments."""
        kept = self.axes.of(self.main_output)
        return tuple(axis for axis in range(len(self.input.shape)) if axis not in kept)

    def _form_of(self, name: str) -> int:
        """Which of its forms in the signature a tensor or output has."""
        return 0

    def put(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Puts the call to PyTorch or to a module, and gives the outputs in Paddle's shapes.

        It is also traced to write reproducers, so it takes sizes from the call and never from a tensor.
        """
        operation, positional, options = self.operation, [], {}
        for word, default in operation.torch[0].parameters.items():
            role = operation.role_of(word)
            if role and default is REQUIRED:
                positional.append(tensors[role])
            elif word in operation.keywords:
                options[word] = tensors.get(role) if role else self.arguments[operation.keywords[word]]
        return {self.main_output: library.call(self.op, self.spec(UPSTREAM).shape, *positional, **options)}

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        """Each tensor's values, by role. Recordings rest on the order of the draws, so it may never change."""

        def drawn(role: str, spec: TensorSpec) -> Array:
            if indexed := self.operation.arguments[self.operation.roles[role]].indexes:
                return (rng.random(spec.size) * self.axes.sizes[self.axes.numbers[indexed][0]]).astype(spec.dtype)
            return convert(bell(rng, (spec.size,), spec.dtype), spec.dtype)

        return {role: drawn(role, spec).reshape(spec.shape) for role, spec in self.tensors.items()}

    # What a family may add.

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

    def check_values(self, values: str) -> None:
        """Raises InvalidCall if this call can be no case with that one of VALUES."""
        return

    @property
    def functions(self) -> Sequence[str]:
        """Those that `put` asks of its library."""
        return [self.op]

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

    def as_sum(self, inputs: Inputs) -> tuple[Self, Any]:
        """A call whose results add up over groups of samples, and what divides them to give this call's."""
        return self, 1

    def pieces(self, inputs: Inputs, work: type) -> Iterator[Piece] | None:
        """The exact value in pieces of its own, where groups of samples would not do."""
        return None

    @property
    def largest_size(self) -> int:
        """The elements of its largest tensor or intermediate, by which its cost is judged."""
        return self.input.size

    @property
    def batch_axes(self) -> tuple[int, ...]:
        """Those before the first reduced axis, so that an image stays one sample. If there are none, all the others."""
        leading = tuple(axis for axis in self.sample_axes if axis < min(self.reduced_axes, default=0))
        return leading or self.sample_axes

    def as_sample(self, inputs: Inputs, axis: int, place: int) -> tuple[Self, Inputs]:
        """For a call that was cut to one place of a batch axis: the call that gives the results of that place."""
        return self, inputs

    # What no family changes.

    @property
    def op(self) -> str:
        return self.operation.name

    @property
    def main_output(self) -> str:
        """The one that receives the upstream gradient."""
        return next(iter(self.operation.signature.outputs))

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

    @cached_property
    def axes(self) -> Axes:
        signature = self.operation.signature
        if signature.along:
            return signature.placed(self.input.shape, self.reduced_axes)
        return signature.matched({role: spec.shape for role, spec in self.tensors.items()})

    def entry_of(self, name: str) -> tuple[str, int]:
        """For a tensor, output or gradient: the name that the signature has for it, and which form it takes."""
        role = {GRADIENT: "input", UPSTREAM: self.main_output}.get(name, name.removesuffix("_grad"))
        return role, self._form_of(role)

    def axes_of(self, name: str) -> tuple[int | None, ...]:
        """For each axis of a tensor, output or gradient: which of the call's it is. None if kept at 1, or flat."""
        shape = self.spec(name).shape
        for keepdim in (False, True):
            if self.axes.shape(*self.entry_of(name), keepdim) == shape:
                return self.axes.of(*self.entry_of(name), keepdim)
        return (None,) * len(shape)

    @property
    def gradients(self) -> dict[str, str]:
        """The gradients that are wanted: each one's name among the outputs, and its tensor's role."""
        wanted = self.manner.gradients or self.operation.gradients
        if self.manner.usage == "no_grad":
            return {}
        if wanted == "input":
            return {GRADIENT: "input"} if self.input.dtype in FLOATS else {}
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


def check_scores(name: str, x: TensorSpec, min_rank: int = 1) -> None:
    if x.dtype not in FLOATS:
        raise InvalidCall(f"{name} has the dtype {x.dtype}. Use {one_of(FLOATS)}.")
    if len(x.shape) < min_rank:
        raise InvalidCall(f"{name} has the shape {list(x.shape)}. Use {min_rank} or more dimensions.")
