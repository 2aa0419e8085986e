"""A module of the candidate as a side, which the diagnosis may ask about other values."""

from contextlib import ExitStack

import torch
from torch import nn

from harness.diagnose.changes import key_of
from harness.errors import Unsupported
from harness.ops import OPERATIONS, Call, Inputs, Outputs
from harness.sides.base import Side
from harness.sides.tensors import from_tensor, to_tensor
from harness.tracing.models.intercepting import uncompiled
from harness.tracing.models.nesting import named_arguments, visible_in
from harness.tracing.models.snapshots import Snapshot
from harness.tracing.sources.recognising import Recipe
from harness.tracing.sources.reruns import as_it_ran, left_as_it_is


class LiveModule(Side):
    """It takes only the call that the model made. Another shape or dtype could run another kernel, or compile one."""

    def __init__(self, module: nn.Module, snapshot: Snapshot, recipe: Recipe, call: Call) -> None:
        self._module, self._snapshot, self._call = module, snapshot, call
        self._origins = {OPERATIONS[recipe.op].role_of(word): origin for word, origin in recipe.origins}

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        if key_of(call) != key_of(self._call):
            raise Unsupported("a module is asked only the call that its model made.")
        parameters = dict(self._module.named_parameters())
        with ExitStack() as stack:
            for origin in self._origins.values():
                if origin.is_parameter:
                    parameter = parameters[origin.path]
                    stack.callback(setattr, parameter, "data", parameter.data)
                    parameter.data = parameter.data.clone()
            stack.enter_context(left_as_it_is(self._module))
            args, kwargs = stack.enter_context(as_it_ran(self._snapshot))
            given = visible_in(named_arguments(type(uncompiled(self._module)), args, kwargs))
            with torch.no_grad():
                for role, origin in self._origins.items():
                    origin.of(given, parameters).copy_(to_tensor(inputs.tensors[role]))
            result = next(iter(visible_in(self._module(*args, **kwargs), "output").values()))
            outputs = {call.main_output: result}
            if call.gradients:
                origins = [self._origins[role] for role in call.gradients.values()]
                leaves = [origin._replace(is_transposed=False).of(given, parameters) for origin in origins]
                upstream = to_tensor(inputs.upstream).to(result.device).reshape(result.shape)
                found = zip(call.gradients, origins, torch.autograd.grad(result, leaves, upstream), strict=True)
                outputs |= {name: each.mT if origin.is_transposed else each for name, origin, each in found}
            return {name: from_tensor(each).reshape(call.spec(name).shape).copy() for name, each in outputs.items()}
