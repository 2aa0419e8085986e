"""How much evidence a named choice has: the independent results on which it beats a rival, and the side agrees.

A program that fitted by accident gets each such result right at most half of the time.
"""

from collections.abc import Hashable
from functools import cache

import numpy as np

from harness.arithmetic.program import Program
from harness.diagnose.model import AnyModel
from harness.diagnose.samples import is_gross
from harness.ops import Outputs
from harness.ops.dtypes import Array

ENOUGH = 16  # so an accidental fit passes one attempt at a proof at most once in 65,536 times


def _steps_of_each_element(program: Program, name: str) -> Hashable:
    """An output's steps, without those that several of its elements share."""
    axes = program.steps[program.outputs[name]].axes

    @cache
    def outline(number: int) -> int:
        step = program.steps[number]
        return hash((step.op, step.details, *map(outline, step.operands))) if step.axes == axes else 0

    return outline(program.outputs[name])


def _unequal(first: Array, second: Array) -> Array:
    return np.asarray((first != second) & ~(np.isnan(first) & np.isnan(second)))


def _distinct(values: Array, differs: Array) -> Array:
    """For each draw. A half type has few values, and equal ones in a row come from equal steps."""
    return np.array([len(np.unique(draw[marks][: 64 * ENOUGH])) for draw, marks in zip(values, differs, strict=True)])


def decided(model: AnyModel, named: Program, rival: Program, results: Outputs, rivals: Outputs) -> Array:
    """For each draw, the independent results in which two programs differ. `results` are the named program's.

    One other sum moves its whole row, so a row counts once, unless each element has a differing step of its own.
    """
    counts: list[Array] = []
    for name in sorted(results, key=lambda name: results[name].shape[1] < model.samples):  # outputs with rows first
        differs = _unequal(results[name], rivals[name])
        if not differs.any():
            continue
        by_draw = differs.reshape(len(differs), -1).sum(1)
        if differs.shape[1] < model.samples:  # a sum over the rows: one other row moves all its elements
            counts.append(np.minimum(by_draw, 1) if counts else by_draw)
        elif _steps_of_each_element(named, name) != _steps_of_each_element(rival, name):
            counts.append(_distinct(results[name], differs))
        else:
            counts.append(differs.reshape(*differs.shape[:2], -1).any(2).sum(1))
        if is_gross(rivals[name], results[name], model.dtypes[name], max(model.sizes.values())):
            counts.append(np.minimum(by_draw, 1) * ENOUGH // 2)  # it got far more than the last bit right
    return np.max(counts, 0) if counts else np.zeros(len(next(iter(results.values()))), int)
