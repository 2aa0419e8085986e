"""How far the model's results are from the reference's when nothing is replaced, and each group's share of that.

The reference's code is not at hand, so no group can be taken out. Instead the candidate is run once as it is, and once
for each group with that group's differences subtracted where they arose. A group's share is the square of how far
that moves the results, over the sum of those squares.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from harness.ops.dtypes import Array
from harness.store.traces import layers_among
from harness.tracing.models.follower import Follower
from harness.tracing.models.records import Bytes, Listener, ModuleInfo, Replacements, Step, Value, Values
from harness.tracing.models.snapshots import Snapshot, carried_on, resolved
from harness.tracing.models.values import bytes_of, tensor_of
from harness.tracing.sources.comparing import PARTS, Comparer
from harness.tracing.sources.differences import Boundary, Difference
from harness.tracing.sources.gaps import gap_between, numbers
from harness.tracing.sources.reruns import as_it_ran, left_as_it_is

_MOST_GROUPS = 8  # each costs a run of the model


def _less(difference: Difference, value: Value, data: Array) -> Array:
    assert difference.ours is not None and difference.theirs is not None
    now, ours, theirs = (tensor_of(value, each) for each in (data, difference.ours, difference.theirs))
    moved = (now.double() + (theirs.double() - ours.double())).to(now.dtype)
    return bytes_of(torch.where(now == ours, theirs, torch.where(ours == theirs, now, moved)))


class _Rerun(Listener):
    """It follows only some modules, and knows each step by how many calls of its module came before."""

    def __init__(self, comparer: Comparer, subtracted: Sequence[Difference], measures: bool) -> None:
        self.squares: dict[str, list[float]] = defaultdict(list)  # of each output's relative difference, by module
        self.seen: dict[tuple[Step, str, str], Value] = {}
        self.results: list[Array] = []
        self._pairing, self._measures = comparer.pairing, measures
        self._subtracted = {(each.at.step, each.boundary, each.path): each for each in subtracted}
        self.attentions = {each.at.step.module for each in comparer.differences if each.boundary == "operand"}
        self._waiting: dict[str, list[Step]] = defaultdict(list)
        self._first: dict[Step, Step] = {}  # each step's first run
        for step in reversed(comparer.pairing.steps.values()):
            self._waiting[step.module].append(step)

    def _at(self, step: Step, boundary: Boundary, values: Values, data: Bytes) -> Replacements:
        others = {}
        for path, value in values.items():
            self.seen[key := (self._first[step], boundary, path)] = value
            if (difference := self._subtracted.get(key)) and difference.value[:2] == value[:2]:
                others[path] = _less(difference, value, data[value.digest])
        return others

    def entered(self, step: Step, data: Bytes) -> Replacements:
        self._first[step] = self._waiting[step.module].pop()
        return self._at(step, "input", step.inputs, data)

    def attended(self, step: Step, operands: Values, data: Bytes) -> Replacements:
        return self._at(step, "operand", operands, data)

    def wrote(self, step: Step, data: Bytes) -> Replacements:
        return self._at(step, "written", step.written, data)

    def left(self, step: Step, data: Bytes) -> Replacements:
        others, pair = self._at(step, "output", step.outputs, data), self._pairing.paired.get(self._first[step].id)
        floats = [path for path, value in step.outputs.items() if value.is_float and value.digest]
        if pair is None or not floats:
            return others
        path = next((path for path in floats if step.outputs[path].shape), floats[0])  # the logits, not the loss
        if self._measures and (found := self._pairing.match(replace(pair, step=step), PARTS["output"], path, data)):
            self.squares[step.module].append(found.gap.relative**2 if found.gap else 0.0)
        if pair.parent is None:
            value = step.outputs[path]
            self.results.append(numbers(value, others.get(path, data[value.digest]).copy()).reshape(-1))
        return others


class Shares(NamedTuple):
    carried: dict[str, float]  # by module: the root mean square over its calls
    final: float | None
    shares: tuple[float | None, ...]


def measure_shares(
    model: nn.Module,
    infos: dict[str, ModuleInfo],
    comparer: Comparer,
    calls: Sequence[Snapshot],
    groups: Sequence[Sequence[Difference]],
) -> Shares | None:
    """None if the run does not repeat itself up to its first difference."""
    groups = [[each for each in group if not each.is_backward and each.ours is not None] for group in groups]
    members = {each for group in groups for each in group}
    if (first := next((each for each in comparer.differences if each in members), None)) is None:
        return None
    roots = [pair.step.module for pair in comparer.weights.unequal]

    def run(subtracted: Sequence[Difference], names: Iterable[str], measures: bool) -> _Rerun:
        rerun, earlier = _Rerun(comparer, subtracted, measures), dict[str, Any]()
        follower = Follower(model, {name: infos[name] for name in (*roots, *names)}, rerun, only_boundaries=True)
        with left_as_it_is(model), follower.following():
            for call in calls:
                with as_it_ran(call) as given:
                    args, kwargs = resolved(given, earlier)
                    earlier = carried_on((args, kwargs), model.get_submodule(call.step.module)(*args, **kwargs))
        if follower.faults:
            raise follower.faults[0]
        return rerun

    layers = layers_among([name for name, info in infos.items() if info.is_followed])
    free = run((), [*layers, first.at.step.module], True)
    if free.seen.get((first.at.step, first.boundary, first.path)) != first.value or not free.results:
        return None
    squares = [float(bool(group)) for group in groups]
    if sum(squares) > 1:
        are_few, results = sum(squares) <= _MOST_GROUPS, np.concatenate(free.results)
        moved = (run(g, {d.at.step.module for d in g}, False).results if g and are_few else None for g in groups)
        squares = [gap_between(np.concatenate(each), results).relative ** 2 if each else 0.0 for each in moved]
    carried, total = {name: math.sqrt(fmean(own)) for name, own in free.squares.items()}, sum(squares)
    shares = (each / total if g and 0 < total < math.inf else None for each, g in zip(squares, groups, strict=True))
    return Shares(carried, carried.get(roots[-1]), tuple(shares))
