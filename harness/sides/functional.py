"""A side made of functions with PyTorch's signatures: PyTorch's own, or a user's.

Both go through the family's one mapping, so they are asked the same question.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import torch

from harness.devices.user.inspection import inspected
from harness.errors import MalformedOutput, MissingFunction, UsageError, ZeroulpError, brief, suggest
from harness.ops import OPERATIONS, Call, Inputs, Outputs
from harness.ops.manner import PLAIN
from harness.ops.seeded import generate
from harness.sides import autograd, foreign
from harness.sides.as_paddle import put_as_paddle
from harness.sides.base import Script, Side, Traces
from harness.sides.plan import other_values, plan_of
from harness.sides.references import COMPOSED, TORCH_FUNCTIONS, TORCH_NAMES
from harness.sides.signatures import fitted_arguments, fitted_options, parameters_of
from harness.sides.tensors import from_tensor, to_tensor
from harness.sides.usage import use

Functions = Mapping[str, Callable[..., Any]]

FUNCTION_NAMES = tuple(TORCH_FUNCTIONS)
ARRAYS = ("torch", "numpy", "jax", "tensorflow")
_ADAPTERS = {"numpy": foreign.over_numpy, "jax": foreign.over_jax, "tensorflow": foreign.over_tensorflow}
_ADVICE = (
    "Build it from torch operators or a torch.autograd.Function, return a backward function with the result, "
    "or check it with --forward-only."
)


def _tensor_names(name: str) -> tuple[list[str], dict[str, str]]:
    """The roles of a function's tensors in PyTorch's order, and the role behind each word for one."""
    operation = OPERATIONS[name]
    places = [role for word in operation.torch[0].parameters if (role := operation.role_of(word))]
    return places, {word: role for word in operation.keywords if (role := operation.role_of(word))}


class _Library:
    """A side's functions, for one call."""

    def __init__(self, side: "FunctionalSide", call: Call, functions: Functions) -> None:
        self._side, self._rank, self._functions = side, len(call.input.shape), functions
        self._given: set[int] = set()
        self._derived: list[tuple[str, torch.Tensor, torch.Tensor]] = []  # a role, the tensor, and what it held

    def watching(self, tensors: dict[str, torch.Tensor]) -> "_Library":
        """A call's mapping hands over copies of some of these tensors, and a write to a copy counts too."""
        if not self._side.trusted:
            self._given = {tensor.untyped_storage().data_ptr() for tensor in tensors.values()}
        return self

    def overwritten(self) -> list[str]:
        return [role for role, tensor, before in self._derived if not autograd.same_bits(tensor, before)]

    def _note_derived(self, name: str, tensors: tuple[Any, ...], options: dict[str, Any]) -> None:
        operation = OPERATIONS[name]
        for word, value in (dict(zip(operation.torch[0].parameters, tensors, strict=False)) | options).items():
            if isinstance(value, torch.Tensor) and value.untyped_storage().data_ptr() not in self._given:
                self._derived.append((operation.role_of(word), value, value.detach().clone()))

    def dtype(self, name: str | None) -> Any:
        return name and getattr(torch, name)

    def call(self, name: str, shape: tuple[int, ...], /, *tensors: Any, **options: Any) -> Any:
        side, arguments = self._side, list(tensors)
        if self._given:
            self._note_derived(name, tensors, options)
        if (parameters := side.parameters.get(name)) is not None:
            arguments = list(fitted_arguments(name, parameters, arguments))
            options, assumed = fitted_options(
                name, parameters, len(arguments), options, self._rank, side.arrays != "torch", side.built_in
            )
            side.assumed.update(assumed)
        result = self._functions[name](*arguments, **options)
        # Checked before any reshape, which would hide a wrong shape.
        if isinstance(result, torch.Tensor) and tuple(result.shape) != shape:
            raise MalformedOutput(
                f"{name} returned the shape {list(result.shape)}, where PyTorch returns {list(shape)}."
            )
        if not isinstance(result, torch.Tensor | torch.fx.Proxy):
            raise MalformedOutput(f"{name} returned a {type(result).__name__}, where PyTorch returns a tensor.")
        return result


class FunctionalSide(Side):
    def __init__(
        self, device: str, functions: Functions, meaning: str = "torch", trusted: bool = True, arrays: str = "torch"
    ) -> None:
        """Functions that are not `trusted` get copies, in case they write to their arguments."""
        if arrays not in ARRAYS:
            raise UsageError(f"{brief(arrays)} is not a kind of array. {suggest(arrays, ARRAYS)}")
        self.device, self.meaning, self.trusted, self.arrays = device, meaning, trusted, arrays
        self.parameters = {} if trusted else {name: parameters_of(function) for name, function in functions.items()}
        self.functions = functions
        self._gives_backward: dict[str, bool] = {}  # of each NumPy function that has returned
        try:
            self._adapted = {name: self._adapt(name, function) for name, function in functions.items()}
        except ImportError as error:
            raise UsageError(f"Arrays of the kind {arrays} need that package: {error}.") from error
        self.built_in: Mapping[str, Any] = {}  # options that a function with no parameter for them applies by itself
        self.assumed: set[str] = set()  # those of them that it has come to
        self.overwrites: Collection[str] = ()  # the roles of the tensors that its functions are meant to write to
        self._overwritten: list[str] = []

    def _adapt(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """As a function of torch tensors that autograd can go back through."""
        if self.trusted and self.arrays == "torch":
            return function
        adapted = _ADAPTERS[self.arrays](function) if self.arrays in _ADAPTERS else function

        def noting_backward(*arguments: Any, **options: Any) -> Any:
            result = adapted(*arguments, **options)
            gives_backward = foreign.is_pair(result)
            if self._gives_backward.setdefault(name, gives_backward) != gives_backward:
                raise ZeroulpError(f"{name} returns a backward function on some calls only. Return one on all or none.")
            return result

        return foreign.with_backward(noting_backward if self.arrays == "numpy" else adapted, *_tensor_names(name))

    def _is_forward_only(self, call: Call) -> bool:
        """NumPy has no gradients, unless the function returns a backward function. One early call shows whether."""
        if self.arrays != "numpy":
            return False
        name, plain = call.functions[0], call.made(**PLAIN._replace(gradients="none")._asdict())
        if call.gradients and name not in self._gives_backward:
            with suppress(Exception):  # the case's own call reports it
                inspected(partial(self.run, plain, generate(plain, "normal", 0)))  # a kernel's fault must not end it
        return not (call.gradients and self._gives_backward.get(name, True))

    def begin_case(self, call: Call) -> Call:
        for name in call.functions:
            if name not in self.functions:
                raise MissingFunction(f"has no {name}, which this {call.op} call needs.")
        return call.made(gradients="none") if self._is_forward_only(call) else call

    def _tensors(self, arrays: Mapping[str, Any]) -> dict[str, torch.Tensor]:
        return {role: to_tensor(array, self.device) for role, array in arrays.items()}

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        library = _Library(self, call, self._adapted)
        put = call.put if self.meaning == "torch" else partial(put_as_paddle, call)
        others = other_values(call, inputs)
        try:
            results, overwritten = autograd.differentiate(
                lambda tensors: put(library.watching(tensors), tensors),
                self._tensors(inputs.tensors),
                to_tensor(inputs.upstream, self.device),
                plan_of(call),
                self._tensors(others) if others else None,
                copies=not self.trusted,
                overwrites=self.overwrites,
            )
        except autograd.MissingGradient as error:
            raise ZeroulpError(f"{error}. {_ADVICE}") from None
        written = dict.fromkeys([*overwritten, *library.overwritten()])
        self._overwritten = [role for role in written if role not in self.overwrites]
        return {name: from_tensor(result) for name, result in results.items()}

    def traces(self) -> Traces:
        return Traces(self._overwritten)

    def fingerprint(self) -> str:
        return str(torch.__version__)

    def script_for(self, call: Call, loading: str, sources: Mapping[str, str]) -> Script:
        """`loading` is code after which each of `sources` is an expression for the function of that name."""
        graph = torch.fx.Graph()
        tracer = torch.fx.proxy.GraphAppendingTracer(graph)
        functions = {name: torch.fx.Proxy(graph.placeholder(f"{name}_function"), tracer) for name in call.functions}
        tensors = {role: torch.fx.Proxy(graph.placeholder(f"{role}_tensor"), tracer) for role in call.tensors}
        outputs = call.put(_Library(self, call, functions), tensors)
        graph.output({name: output.node for name, output in outputs.items()})
        traced = graph.python_code("self").src.strip()
        adapter = f"over_{self.arrays}({{}})" if self.arrays in _ADAPTERS else "{}"
        arguments = [adapter.format(sources[name]) for name in functions]
        if not self.trusted:
            pairs = zip(arguments, functions, strict=True)
            arguments = [f"with_backward({source}, *{_tensor_names(name)})" for source, name in pairs]
        arguments += [f"t[{role!r}]" for role in tensors]
        body = f"{loading}\n{traced}\n\nput = lambda t: forward(None, {', '.join(arguments)})\n"
        declared = f", overwrites={list(self.overwrites)}" if self.overwrites else ""
        body += f"results, written = differentiate(put, VALUES, UPSTREAM, PLAN, OTHER_VALUES{declared})\n"
        body += 'return results | ({"overwritten": written} if written else {})'
        carried: list[Any] = [
            use,
            autograd.MissingGradient,
            autograd.Placed,
            autograd.same_bits,
            autograd.gradients_of,
            autograd.differentiate,
        ]
        if not self.trusted:
            carried += [foreign.is_pair, foreign.named_gradients, foreign.GivenBackward, foreign.with_backward]
        if self.arrays in _ADAPTERS:
            carried += [foreign.as_numpy, foreign.as_torch, _ADAPTERS[self.arrays]]
        return Script([inspect.getsource(each) for each in carried], body.lstrip())

    def script(self, call: Call) -> Script | None:
        if not self.trusted or self.meaning != "torch":
            return None
        script = self.script_for(call, "", TORCH_NAMES)
        composed = [inspect.getsource(COMPOSED[name]) for name in call.functions if name in COMPOSED]
        return script._replace(definitions=[*script.definitions, *composed])


def pytorch_side(device: str, meaning: str) -> FunctionalSide:
    return FunctionalSide(device, TORCH_FUNCTIONS, meaning)
