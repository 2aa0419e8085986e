"""A source's real tensors, as a call of the operation that it computes."""

from collections import ChainMap
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from harness.diagnose.lab import Trial
from harness.errors import ZeroulpError
from harness.ops import OPERATIONS, Call, Inputs
from harness.ops.call import gradient_name
from harness.ops.cutting import fitted
from harness.ops.dtypes import NUMPY, Array
from harness.ops.exact import exact
from harness.ops.seeded import draw_upstream, seeded
from harness.sides.base import Side
from harness.sides.functional import pytorch_side
from harness.sides.given import bind_given, values_of
from harness.tracing.models.intercepting import uncompiled
from harness.tracing.models.nesting import named_arguments, visible_in
from harness.tracing.models.own_code import FUSED_ATTENTION
from harness.tracing.models.records import Value
from harness.tracing.models.snapshots import Snapshot
from harness.tracing.models.values import tensor_of
from harness.tracing.sources.comparing import Comparer
from harness.tracing.sources.differences import Difference
from harness.tracing.sources.gaps import numbers
from harness.tracing.sources.live import LiveModule
from harness.tracing.sources.operands import ROLES
from harness.tracing.sources.pairing import Paired
from harness.tracing.sources.recognising import Recipe, misfit, recognise


@dataclass(frozen=True)
class Evidence:
    op: str
    call: Call
    inputs: Inputs
    trial: Trial | None = None  # with both runs' outputs, if all of them are known
    live: Side | None = None

    def exact(self, name: str) -> Array:
        """An output or gradient, in float64."""
        if self.op != FUSED_ATTENTION:
            return exact(self.call, self.inputs, work=np.float64).values[name]
        # PyTorch's is several times quicker than ours, which counts where every layer has tokens^2 scores.
        floats = {role: array for role, array in self.inputs.arrays.items() if array.dtype != bool}
        inputs = self.inputs.changed(**{role: array.astype(np.float64) for role, array in floats.items()})
        return pytorch_side("cpu", "torch").run(fitted(self.call, inputs), inputs)[name]


def _array(call: Call, name: str, data: Array) -> Array:
    spec = call.spec(name)
    return data.view(NUMPY[spec.dtype]).reshape(spec.shape)


def _inputs(call: Call, tensors: dict[str, torch.Tensor], upstream: Array | None) -> Inputs:
    values = {role: values_of(tensor) for role, tensor in tensors.items()}
    return Inputs(tensors=values, upstream=draw_upstream(seeded(0), call) if upstream is None else upstream)


class Gatherer:
    def __init__(self, model: nn.Module, comparer: Comparer) -> None:
        self._model, self._comparer, self._data = model, comparer, comparer.reference.data
        self._recipes: dict[object, Recipe | None] = {}  # the latest, for modules that are alike
        self._forward = {d.at: d for d in comparer.differences if d.boundary == "output" and d.ours is not None}

    def upstream_of(self, pair: Paired) -> tuple[Value, Array] | None:
        """Which both runs had, if the step has one output with a gradient and that came once."""
        series = [
            self._comparer.backward.theirs.get((pair.theirs.id, "upstream", path)) for path in pair.theirs.outputs
        ]
        values = [each.value for own in series for each in own or ()]
        if pair.lines_up and len(values) == 1 and values[0].digest in self._data:
            return values[0], self._data[values[0].digest]
        return None

    def _outputs(self, pair: Paired) -> tuple[Value, Array, Array] | None:
        if len(pair.step.outputs) != 1:
            return None
        (value,) = pair.step.outputs.values()
        if (difference := self._forward.get(pair)) and difference.ours is not None and difference.theirs is not None:
            return value, difference.ours, difference.theirs
        return (value, self._data[value.digest], self._data[value.digest]) if value.digest in self._data else None

    def of_module(self, pair: Paired, snapshot: Snapshot, differences: list[Difference]) -> Evidence | None:
        """`differences` are this step's, of one direction."""
        module = self._model.get_submodule(pair.step.module)
        if (outputs := self._outputs(pair)) is None or any(child.theirs is not pair.theirs for child in pair.children):
            return None
        inputs = visible_in(named_arguments(type(uncompiled(module)), *snapshot.arguments))
        parameters = dict(module.named_parameters())
        settings = {
            key: value
            for each in module.modules()
            for key, value in vars(each).items()
            if type(value) in (bool, int, float, str)
        }
        both = [numbers(outputs[0], each) for each in outputs[1:]]
        key = (
            type(uncompiled(module)),
            tuple(each.shape for each in (*inputs.values(), *parameters.values())),
            repr(settings),
        )
        known = self._recipes.get(key)
        if key not in self._recipes or (known and misfit(known, inputs, parameters, both) > 1):
            known = self._recipes[key] = recognise(inputs, parameters, settings | pair.step.options, both)
        if known is None:
            return None
        call, tensors = known.bind(inputs, parameters)
        call, trial = call.made(usage="no_grad"), None
        if differences[0].is_backward:
            return self._with_gradients(pair, known, tensors, call, differences, outputs[1:], snapshot)
        given = _inputs(call, tensors, None)
        if differences[0].paired is None and differences[0].their_dtype == outputs[0].dtype == call.dtype:
            trial = Trial(
                call, given, *({call.main_output: _array(call, call.main_output, each)} for each in outputs[1:])
            )
        return Evidence(known.op, call, given, trial, LiveModule(module, snapshot, known, call))

    def _with_gradients(
        self,
        pair: Paired,
        recipe: Recipe,
        tensors: dict[str, torch.Tensor],
        call: Call,
        differences: list[Difference],
        outputs: tuple[Array, Array],
        snapshot: Snapshot,
    ) -> Evidence:
        prefix = f"{pair.step.module}." if pair.step.module else ""
        origins = {
            prefix * o.is_parameter + o.path: (OPERATIONS[recipe.op].role_of(word), o) for word, o in recipe.origins
        }
        known = [
            d for d in differences if d.path in origins and d.ours is not None and not origins[d.path][1].is_transposed
        ]
        known = [d for d in known if d.is_whole and d.their_dtype == d.value.dtype]
        call = call.made(usage="plain", gradients="+".join(dict.fromkeys(origins[d.path][0] for d in known)) or "input")
        upstream = self.upstream_of(pair)
        if upstream is None or upstream[0].dtype != call.dtype:
            return Evidence(recipe.op, call, _inputs(call, tensors, None))
        given = _inputs(call, tensors, _array(call, call.main_output, upstream[1]))
        both = [{call.main_output: _array(call, call.main_output, each)} for each in outputs]
        for difference in known:
            name = gradient_name(origins[difference.path][0])
            for side, data in zip(both, (difference.ours, difference.theirs), strict=True):
                side[name] = _array(call, name, np.asarray(data))
        live = LiveModule(self._model.get_submodule(pair.step.module), snapshot, recipe, call)
        return Evidence(recipe.op, call, given, Trial(call, given, *both) if known else None, live)

    def of_attention(self, pair: Paired) -> Evidence | None:
        """As the run that made a fused call made it, if both got the same query, key and value."""
        fused = next((a for a in (pair.step.attention, pair.theirs.attention) if a and a.options is not None), None)
        theirs, ours = pair.theirs.attention, pair.attention_result
        if fused is None or theirs is None or ours is None or FUSED_ATTENTION not in OPERATIONS:
            return None
        if any(pair.operands.get(role, True) for role in ROLES):
            return None
        # The reference has the operands' values, if perhaps with more heads. Only a fused call has a mask.
        values = {role: theirs.values[role] for role in ROLES} | {"attn_mask": fused.values.get("mask")}
        data = ChainMap(self._comparer.masks, self._data)  # type: ignore[arg-type]
        if any(value and value.digest not in data for value in values.values()):
            return None
        arguments = {word: tensor_of(value, data[value.digest]) for word, value in values.items() if value}
        try:
            call, tensors = bind_given(OPERATIONS[FUSED_ATTENTION].torch[0], (), arguments | (fused.options or {}))
        except ZeroulpError:
            return None
        call = call.made(usage="no_grad", placements=())  # the trace has them packed, wherever they lie in its file
        given, result = _inputs(call, tensors, None), theirs.values["result"]
        if result.dtype != call.dtype or ours.size != self._data[result.digest].size:
            return Evidence(FUSED_ATTENTION, call, given)
        both = ({call.main_output: _array(call, call.main_output, each)} for each in (ours, self._data[result.digest]))
        return Evidence(FUSED_ATTENTION, call, given, Trial(call, given, *both))
