"""How far the last call's result is from the reference's when nothing is replaced, and each group's share of that.

The reference's code is not at hand, so no group can be taken out. Instead the candidate is run once as it is, and once
for each group with that group's differences subtracted where they arose. A group's share is the square of how far
that moves the result, over the sum of those squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from harness.ops.dtypes import Array
from harness.tracing.models.follower import Follower
from harness.tracing.models.records import Bytes, Listener, ModuleInfo, Replacements, Step, Value, Values
from harness.tracing.models.snapshots import Snapshot
from harness.tracing.models.values import bytes_of, tensor_of
from harness.tracing.sources.comparing import Comparer
from harness.tracing.sources.differences import Difference
from harness.tracing.sources.gaps import gap_between, numbers
from harness.tracing.sources.reruns import as_it_ran

_MOST_GROUPS = 8  # each costs a call of the model


def _less(difference: Difference, value: Value, data: Array) -> Array:
    assert difference.ours is not None and difference.theirs is not None
    now, ours, theirs = (tensor_of(value, each) for each in (data, difference.ours, difference.theirs))
    moved = (now.double() + (theirs.double() - ours.double())).to(now.dtype)
    return bytes_of(torch.where(now == ours, theirs, torch.where(ours == theirs, now, moved)))


class _Rerun(Listener):
    def __init__(self, comparer: Comparer, first_step: int, subtracted: Sequence[Difference], measures: bool) -> None:
        self.carried: dict[str, float] = {}  # by module
        self.seen: dict[tuple[int, str, str], Value] = {}
        self.result: Array = np.empty(0)
        self._comparer, self._first_step, self._measures = comparer, first_step, measures
        self._subtracted = {(each.at.step.id, each.boundary, each.path): each for each in subtracted}

    def _at(self, step: Step, boundary: str, values: Values, data: Bytes) -> Replacements:
        others = {}
        for path, value in values.items():
            key = step.id + self._first_step, boundary, path
            self.seen[key] = value
            if (difference := self._subtracted.get(key)) and difference.value[:2] == value[:2]:  # type: ignore[arg-type]
                others[path] = _less(difference, value, data[value.digest])
        return others

    def entered(self, step: Step, data: Bytes) -> Replacements:
        return self._at(step, "input", step.inputs, data)

    def attended(self, step: Step, operands: Values, data: Bytes) -> Replacements:
        return self._at(step, "operand", operands, data)

    def wrote(self, step: Step, data: Bytes) -> Replacements:
        return self._at(step, "written", step.written, data)

    def left(self, step: Step, data: Bytes) -> Replacements:
        others, pairing = self._at(step, "output", step.outputs, data), self._comparer.pairing
        pair = pairing.paired.get(step.id + self._first_step)
        floats = [path for path, value in step.outputs.items() if value.is_float and value.digest]
        if pair is None or pair.step.module != step.module or not floats:
            return others
        path = next((path for path in floats if step.outputs[path].shape), floats[0])  # the logits, not the loss
        if self._measures and (found := pairing.match(replace(pair, step=step), lambda each: each.outputs, path, data)):
            self.carried[step.module] = found.gap.relative if found.gap else 0.0
        if pair is self._comparer.latest:
            value = step.outputs[path]
            self.result = numbers(value, others.get(path, data[value.digest]).copy())
        return others


@dataclass(frozen=True)
class Shares:
    carried: dict[str, float]
    final: float | None
    shares: tuple[float | None, ...]


def measure_shares(
    model: nn.Module,
    infos: dict[str, ModuleInfo],
    comparer: Comparer,
    snapshot: Snapshot,
    groups: Sequence[Sequence[Difference]],
) -> Shares | None:
    """None if the call does not repeat itself up to its first difference."""
    first_step = snapshot.step.id
    groups = [
        [d for d in group if d.at.step.id >= first_step and not d.is_backward and d.ours is not None]
        for group in groups
    ]

    def run(subtracted: Sequence[Difference], measures: bool) -> _Rerun:
        rerun = _Rerun(comparer, first_step, subtracted, measures)
        module = model.get_submodule(snapshot.step.module)
        with as_it_ran(module, snapshot) as (args, kwargs), Follower(model, infos, rerun).following():
            module(*args, **kwargs)
        return rerun

    members = {id(each) for group in groups for each in group}
    first = next((each for each in comparer.differences if id(each) in members), None)
    if first is None or comparer.latest is None:
        return None
    free = run((), True)
    if free.seen.get((first.at.step.id, first.boundary, first.path)) != first.value:
        return None
    moving = [group for group in groups if group]
    squares = [float(bool(group)) for group in groups]
    if len(moving) > 1:
        reach = [
            gap_between(run(g, False).result, free.result).relative if g and len(moving) <= _MOST_GROUPS else 0
            for g in groups
        ]
        squares = [each * each for each in reach]
    total = sum(squares)
    shares = (
        each / total if group and 0 < total < np.inf else None for each, group in zip(squares, groups, strict=True)
    )
    return Shares(free.carried, free.carried.get(comparer.latest.step.module), tuple(shares))
