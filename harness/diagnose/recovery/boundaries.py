"""Seeing a kernel's float32 arithmetic through its half-type results, on rows that land beside a rounding boundary."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from harness.arithmetic.choices import Assignment, Choice
from harness.arithmetic.rounding import DIGITS
from harness.diagnose.changes import key_of, resized
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel, Inconclusive
from harness.diagnose.recovery.alternatives import Effort
from harness.diagnose.recovery.reading import readings
from harness.diagnose.recovery.search import Search
from harness.diagnose.samples import Sample, observe
from harness.errors import InvalidCall
from harness.ops import Inputs
from harness.ops.cutting import take
from harness.ops.dtypes import HALVES, Array, smallest_normal
from harness.ops.seeded import generate
from harness.sides.base import Side

_POOL = 1 << 22  # elements to choose the rows from
_ROWS, _FEWEST_ROWS, _MOST_ELEMENTS = 192, 24, 1 << 20
_NEAR = 1.5  # float32 ULP
_FIRST_SEED = 7000


def _beside_a_boundary(values: Array, dtype: str) -> Array:
    """How many different such values each row of float64 values has."""
    step, near = 1 << DIGITS["float64"] - DIGITS[dtype], int(_NEAR * (1 << DIGITS["float64"] - DIGITS["float32"]))
    rows, columns = np.nonzero((values.view(np.int64) + (near - step // 2)) & (step - 1) < 2 * near)
    found = values[rows, columns]
    is_normal = np.isfinite(found) & (np.abs(found) > smallest_normal(dtype))
    distinct = np.unique(np.stack([rows[is_normal], found[is_normal]], 1), axis=0)
    return np.bincount(distinct[:, 0].astype(int), minlength=len(values))


def _draws(lab: Lab, model: AnyModel, names: Sequence[str], series: int) -> list[Inputs]:
    call, size = model.call, model.call.input.size
    if not call.sample_axes or call.sample_axes[0] or lab.probe_budget is not None:
        return []
    rows = call.input.shape[0]
    tall = resized(call, 0, max(_POOL // size, 1) * rows)
    pool = generate(tall, lab.values, _FIRST_SEED + series)
    truth = tall.exact(pool, np.float64, lab.meaning(tall))
    by_rows = [name for name in names if call.axes_of(name)[:1] == (0,) and call.spec(name).dtype in HALVES]
    values = {name: truth[name].exact.reshape(tall.input.shape[0], -1) for name in by_rows}
    counts = [_beside_a_boundary(each, call.spec(name).dtype) for name, each in values.items()]
    found = np.flatnonzero(np.sum(counts, 0))
    if len(found) < _FEWEST_ROWS:
        return []
    found = found[np.argsort(-np.sum(counts, 0)[found], kind="stable")]
    draws = max(min(min(len(found), _ROWS) // rows, _MOST_ELEMENTS // size), 1)
    return [take(tall, pool, 0, each)[1] for each in np.resize(found, (draws, rows))]


def boundary_draws(lab: Lab, model: AnyModel, names: Sequence[str], series: int = 0) -> list[Inputs]:
    """Programs are fitted to series 0. There are none where too few rows can be found."""
    with suppress(InvalidCall):
        key = "boundaries", key_of(model.call), tuple(names), series
        return lab.remember(key, partial(_draws, lab, model, names, series))
    return []


def fitted_on_boundaries(
    lab: Lab, side: Side, samples: Sequence[Sample], start: Assignment, known_trees: frozenset[Choice] = frozenset()
) -> Assignment | None:
    """For a half type whose program misses a few elements of `samples`. None unless it then gives them all."""
    model, names = samples[0].model, tuple(samples[0].outputs)
    with suppress(Inconclusive):
        if draws := boundary_draws(lab, model, names):
            sharp = observe(lab, side, model.for_call(model.call), draws).only(names)
            sharp.model.allowance *= 4
            read = partial(readings, lab, side, model)
            # A wider type is near every kernel on such rows, and would fit by chance.
            search = Search(
                [sharp, *samples], lambda choice: choice.cause != "precision", read, known_trees, is_sharp=True
            )
            fit = search.run(start, Effort.COMMON)
            return None if fit.misfit else fit.assignment
    return None
