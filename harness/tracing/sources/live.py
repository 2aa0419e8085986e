"""A module of the candidate as a side, which the diagnosis may ask about other values."""

from contextlib import ExitStack

import torch
from torch import nn

from harness.diagnose.changes import key_of
from harness.errors import Unsupported
from harness.ops import OPERATIONS, Call, Inputs, Outputs
from harness.ops.dtypes import Array
from harness.sides.base import Side
from harness.sides.tensors import from_tensor, to_tensor
from harness.tracing.models.intercepting import describe, uncompiled
from harness.tracing.models.nesting import named_arguments, swapped, visible_in
from harness.tracing.models.snapshots import Snapshot
from harness.tracing.sources.recognising import Origin, Recipe
from harness.tracing.sources.reruns import as_it_ran, left_as_it_is


def _manner_of(call: Call) -> object:
    """All of a call but its tensors' shapes and dtypes."""
    kinds = {name: argument.kind for name, argument in call.operation.arguments.items()}
    options = {name: value for name, value in call.options.items() if kinds[name] not in ("shape", "axis", "axes")}
    return call.op, list(call.tensors), options, [axis - len(call.input.shape) for axis in call.reduced_axes]


class LiveModule(Side):
    """A compiled module takes only the call that the model made, since any other would compile it again."""

    def __init__(self, module: nn.Module, snapshot: Snapshot, recipe: Recipe, call: Call) -> None:
        self._module, self._snapshot, self._call = module, snapshot, call
        self._origins = {OPERATIONS[recipe.op].role_of(word): origin for word, origin in recipe.origins}
        self._is_compiled = any(info.is_compiled for info in describe(module).values())

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        is_the_models = key_of(call) == key_of(self._call)
        if not is_the_models and (self._is_compiled or _manner_of(call) != _manner_of(self._call)):
            raise Unsupported("the module does not take this call.")
        parameters = dict(self._module.named_parameters())
        with ExitStack() as stack:
            for origin in self._origins.values():
                if origin.is_parameter:
                    stack.callback(setattr, parameters[origin.path], "data", parameters[origin.path].data)
            stack.enter_context(left_as_it_is(self._module))
            for role, origin in self._origins.items():
                if origin.is_parameter:
                    parameters[origin.path].data = _like(parameters[origin.path].data, inputs.tensors[role], origin)
            arguments = stack.enter_context(as_it_ran(self._snapshot))
            given = visible_in(named_arguments(type(uncompiled(self._module)), *arguments))
            new = {}
            for role, origin in self._origins.items():
                if not origin.is_parameter:
                    old = given[origin.path]
                    new[id(old)] = given[origin.path] = _like(old, inputs.tensors[role], origin)
                    new[id(old)].requires_grad_(old.requires_grad)
            args, kwargs = swapped(arguments, new)
            result = next(iter(visible_in(self._module(*args, **kwargs), "output").values()))
            outputs = {call.main_output: result}
            if call.gradients:
                origins = [self._origins[role] for role in call.gradients.values()]
                leaves = [(parameters if each.is_parameter else given)[each.path] for each in origins]
                upstream = to_tensor(inputs.upstream).to(result.device).reshape(result.shape)
                found = zip(call.gradients, origins, torch.autograd.grad(result, leaves, upstream), strict=True)
                outputs |= {name: each.mT if origin.is_transposed else each for name, origin, each in found}
            return {name: from_tensor(each).reshape(call.spec(name).shape).copy() for name, each in outputs.items()}


def _like(old: torch.Tensor, values: Array, origin: Origin) -> torch.Tensor:
    """On the old tensor's device, and with its strides if it has its shape."""
    new = to_tensor(values).mT if origin.is_transposed else to_tensor(values)
    if new.shape == old.shape:
        return torch.empty_like(old, dtype=new.dtype, requires_grad=False).copy_(new)
    return new.to(old.device, copy=True).contiguous()
