"""A step while it runs, and what its own code is seen to do."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import torch

from harness.ops import OPERATIONS
from harness.ops.dtypes import Array
from harness.tracing.models.gradients import Entry
from harness.tracing.models.nesting import tensors_in
from harness.tracing.models.own_code import FUSED_ATTENTION, PRODUCTS
from harness.tracing.models.records import Attention, OwnCall, Step, Values
from harness.tracing.models.values import bytes_of, read, read_all, standing_for, tensor_of
from harness.tracing.unseen import unseen

if TYPE_CHECKING:
    from harness.tracing.models.follower import Follower

_FUSED_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale", "enable_gqa")
_Operands: TypeAlias = dict[str, tuple[int, bool]]  # by role: its place among the arguments, and if it is transposed


def _newest(keys: torch.Tensor, count: int) -> slice:
    """Of a cache's keys or values, those that this call added. Keeping all of them at each token would take n^2."""
    end = keys.shape[-2]
    if end > count and not keys[..., -1, :].any():  # a cache of a fixed size, filled from the front
        filled = keys.ne(0).any(-1).reshape(-1, end).any(0).nonzero()
        end = int(filled[-1]) + 1 if len(filled) else end
    return slice(max(end - count, 0), end)


@dataclass(eq=False)
class Running:
    follower: "Follower"
    step: Step
    is_recomputed: bool  # by checkpointing. It is no new step, and only repeats its first run's replacements
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    given: Values = field(default_factory=dict)  # the inputs, after any replacement
    originals: dict[int, torch.Tensor] = field(default_factory=dict)  # of the replaced inputs, by their stand-ins' ids
    entry: Entry | None = None
    _has_softmax: bool = False
    _lead: str = ""

    def _guarded(self, action: Callable[[], Any]) -> Any:
        """Own calls only narrow a difference down, so one that cannot be read is left out."""
        if self.is_recomputed or torch._C._current_graph_task_id() == -1:
            with suppress(Exception):
                return action()
        return None

    def before_operator(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        return self._guarded(lambda: self._before(name, args, kwargs)) or args

    def after_operator(self, name: str, args: tuple[Any, ...], result: Any) -> None:
        self._guarded(lambda: self._after(name, args, result))

    def after_function(self, name: str, result: Any) -> None:
        if not self.is_recomputed and not torch.compiler.is_compiling() and (tensors := tensors_in(result)):
            self._guarded(lambda: self._note(OwnCall(name, False, "", (), ()), tensors))

    def _note(self, call: OwnCall, results: dict[str, torch.Tensor]) -> None:
        with unseen():
            self.step.calls.append(call._replace(results=tuple(read(each).digest for each in results.values())))

    def _weights_among(self, args: tuple[Any, ...]) -> tuple[str, ...]:
        names = self.follower.state.names_by_address
        tensors = [each for each in args if type(each) in (torch.Tensor, torch.nn.Parameter) and not each.is_sparse]
        return tuple(names[address] for each in tensors if (address := each.data_ptr()) in names)

    def _operands(self, name: str, args: tuple[Any, ...]) -> _Operands:
        attention = self.step.attention
        if name == FUSED_ATTENTION:
            is_first = attention is None or attention.end < 0
            return {"query": (0, False), "key": (1, False), "value": (2, False)} if is_first else {}
        if name not in PRODUCTS or (attention and attention.end >= 0) or self._weights_among(args):
            return {}
        first = PRODUCTS[name]
        if min(args[first].dim(), args[first + 1].dim()) < 2:
            return {}
        return (
            {"value": (first + 1, False)} if self._has_softmax else {"query": (first, False), "key": (first + 1, True)}
        )

    def _before(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        step = self.step
        data: dict[str, Array] = {}
        with unseen():
            self._lead = read(args[0]).digest if name in OPERATIONS and name != FUSED_ATTENTION else ""
            self._has_softmax |= step.attention is not None and name in ("softmax", "exp")
            if not (operands := self._operands(name, args)):
                return args
            whole = {role: args[at].mT if is_turned else args[at] for role, (at, is_turned) in operands.items()}
            count = whole["query"].shape[-2] if "query" in whole else args[operands["value"][0] - 1].shape[-2]
            if "query" in operands:
                step.attention, self._has_softmax = Attention(len(step.calls), whole["key"].shape[-2] > count), False
            assert step.attention is not None
            rows = {role: _newest(tensor, count) for role, tensor in whole.items()}
            values = read_all(
                {role: t if t.shape[-2] == count else t[..., rows[role], :] for role, t in whole.items()}, data
            )
            if name == FUSED_ATTENTION:
                step.attention.scale = kwargs.get("scale") or whole["query"].shape[-1] ** -0.5
            if name == FUSED_ATTENTION and whole["key"].shape[-2] == count:
                values |= self._fused_options(dict(zip(_FUSED_PARAMETERS, args, strict=False)) | kwargs, data)
            step.attention.values |= values
            if "value" in operands:
                step.attention.end = len(step.calls)
            others = self.follower.replacements(self, "attended", values, data)
            filled = {role: whole[role].clone(memory_format=torch.contiguous_format) for role in others}
            for role, tensor in filled.items():
                tensor[..., rows[role], :] = tensor_of(values[role], others[role])
            filled = {role: tensor.mT if operands[role][1] else tensor for role, tensor in filled.items()}
            new = {operands[role][0]: (read(tensor), bytes_of(tensor)) for role, tensor in filled.items()}
        return tuple(standing_for(each, *new[place]) if place in new else each for place, each in enumerate(args))

    def _fused_options(self, named: dict[str, Any], data: dict[str, Array]) -> Values:
        assert self.step.attention is not None
        if not named.get("dropout_p"):
            self.step.attention.options = {key: named[key] for key in _FUSED_PARAMETERS[5:] if named.get(key)}
        return {} if named.get("attn_mask") is None else {"mask": read(named["attn_mask"], data)}

    def _after(self, name: str, args: tuple[Any, ...], result: Any) -> None:
        step = self.step
        data: dict[str, Array] = {}
        with unseen():
            value = read(result, data)
            if step.attention and step.attention.end == len(step.calls):
                step.attention.values["result"] = value
                self.follower.replacements(self, "attended", {"result": value}, data)
            step.calls.append(OwnCall(name, True, self._lead, (value.digest,), self._weights_among(args)))
