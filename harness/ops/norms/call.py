"""A call of layer_norm, rms_norm or fused_rms_norm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.errors import InvalidCall
from harness.ops import samples
from harness.ops.arguments import TensorSpec
from harness.ops.call import Call, Library, Tensor, check_scores
from harness.ops.draws import bell
from harness.ops.dtypes import Array, accumulator, convert, epsilon
from harness.ops.inputs import Inputs
from harness.ops.norms import contract
from harness.ops.norms.exact import NormMeaning, exact_norm
from harness.ops.registry import REQUIRED, Operation
from harness.ops.values import Value

PARAMETERS = ("weight", "bias", "input_bias")  # the roles that have one value for each place in a sample
_FUSED_EPSILON = 1e-6  # of a sweep that gives none


@dataclass(frozen=True)
class NormCall(Call):
    """out = normalised(input + input_bias + residual) * weight + bias. Only fused_rms_norm adds to the input."""

    first_axis: int  # of those that are normalised; never negative
    epsilon: float

    VALUES = (*samples.VALUES, "zero_weights")

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        x = arguments[operation.roles["input"]]
        check_scores(operation.roles["input"], x)
        first_axis, outputs = contract.first_axis_of(x, arguments), {"out": x}
        for role, name in operation.roles.items():
            if role in PARAMETERS and arguments[name]:
                contract.check_parameter(name, arguments[name], x.shape[first_axis:])
        if operation.name == "layer_norm":
            contract.check_layer_norm_dtypes(x, arguments["weight"], arguments["bias"])
        elif operation.name == "fused_rms_norm":
            contract.check_fused(x, arguments)
            outputs |= {"residual_out": x} if arguments["residual"] else {}
        given = arguments[operation.keywords["eps"]]
        if given is not None and given < 0:
            raise InvalidCall(f"{operation.keywords['eps']}={given} is negative. Use one such as 1e-5.")
        return cls(
            operation, arguments, x, outputs, first_axis, epsilon(accumulator(x.dtype)) if given is None else given
        )

    @classmethod
    def from_torch(cls, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
        arguments.pop("cudnn_enable", None)
        return {"eps": None, **arguments} if operation.name == "rms_norm" else arguments

    @classmethod
    def from_sweep(cls, operation: Operation, x: TensorSpec, keys: Mapping[str, Any]) -> dict[str, Any]:
        check_scores("input", x)
        if operation.name == "fused_rms_norm":
            arguments = {
                "begin_norm_axis": keys.get("begin_norm_axis", -1),
                "epsilon": keys.get("epsilon", _FUSED_EPSILON),
            }
            normalised = x.shape[arguments["begin_norm_axis"] :]
        else:
            given = keys.get("normalized_shape", x.shape[-1])
            normalised = (given,) if isinstance(given, int) else tuple(given)
            arguments = {"normalized_shape": normalised}
        wide = x.dtype if keys.get("weight_dtype", "same") == "same" else keys["weight_dtype"]
        axes = operation.signature.placed(x.shape, tuple(range(len(x.shape)))[-len(normalised) :])
        for role, name in operation.roles.items():
            if role != "input" and (keys.get(name) or operation.arguments[name].default is REQUIRED):
                arguments[name] = TensorSpec(axes.shape(role), wide if role in ("weight", "bias") else x.dtype)
        return arguments

    @property
    def centred(self) -> bool:
        return self.op == "layer_norm"

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return tuple(range(self.first_axis, len(self.input.shape)))

    @property
    def normalised_shape(self) -> tuple[int, ...]:
        return self.input.shape[self.first_axis :]

    @property
    def functions(self) -> Sequence[str]:
        return ["layer_norm" if self.centred else "rms_norm"]

    def check_values(self, values: str) -> None:
        if values == "zero_weights" and "weight" not in self.tensors:
            raise InvalidCall("values=zero_weights needs a weight.")

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        drawn = {"input": samples.as_input(self, samples.draw_rows(rng, self, values))}
        for role, spec in list(self.tensors.items())[1:]:
            array = bell(rng, (spec.size,), spec.dtype, 0.5)
            if role == "weight":
                array += 1
                array[: spec.size if values == "zero_weights" else 0 : 3] = 0
            drawn[role] = convert(array, spec.dtype).reshape(spec.shape)
        return drawn

    def exact(self, inputs: Inputs, work: type, meaning: Any = None) -> dict[str, Value]:
        return exact_norm(self, inputs, work, meaning or NormMeaning())

    def put(self, library: Library, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        given = {
            role: tensor if self.spec(role).shape == self.axes.shape(role) else tensor.reshape(self.axes.shape(role))
            for role, tensor in tensors.items()
        }
        x, shape = given["input"], self.input.shape
        options = {"weight": given.get("weight"), "eps": self.arguments[self.operation.keywords["eps"]]}
        if self.centred:
            return {
                "out": library.call("layer_norm", shape, x, self.normalised_shape, bias=given.get("bias"), **options)
            }
        for role in ("input_bias", "residual"):
            x = x + given[role] if role in given else x
        total = {"residual_out": x.detach().clone()} if "residual_out" in self.outputs else {}  # it may overwrite x
        out = library.call("rms_norm", shape, x, self.normalised_shape, **options)
        if "bias" in given:
            out = (out + given["bias"]).to(library.dtype(self.dtype))
        return {"out": out, **total}

    @property
    def facets(self) -> dict[str, object]:
        return {role: role in self.tensors for role in ("weight", "bias") if role in self.operation.roles}
