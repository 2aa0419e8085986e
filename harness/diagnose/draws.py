"""The inputs that a side is asked about, and how many of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from harness.arithmetic.trees import MOST_TERMS
from harness.diagnose.lab import Lab, Trial
from harness.diagnose.model import LARGE, AnyModel, Probe, is_wide
from harness.diagnose.samples import is_gross
from harness.errors import InvalidCall
from harness.ops import Inputs
from harness.ops.dtypes import Array, convert, name_of, widen
from harness.ops.seeded import generate
from harness.sides.cuda_orders import cuda_orders_of

_ROWS, _FEWEST_ROWS, _ELEMENTS, _MOST_DRAWS = 192, 12, 1 << 14, 12
_LONG_ROWS, _ROWS_WITH_ENDS = 24, 48  # of a probe. Unaligned ends show in few of them
_BUDGET_SHARE = 12  # a case takes about this many samples
_FITTING = 0  # the series of draws that programs are fitted to


def draw_count(lab: Lab, model: AnyModel, outputs: Sequence[str]) -> int:
    """Enough that a wrong program is unlikely to pass: many rows, or many totals where an output is one number."""
    size = model.call.input.size
    if size > 4 * LARGE:  # its simpler calls were already fitted to many draws
        return 1
    rows = max(_FEWEST_ROWS // (2 if model.classes > _ELEMENTS else 1), min(_ROWS, _ELEMENTS // model.classes))
    count = min(-(-lab.affordable(rows, _BUDGET_SHARE) // model.samples), _MOST_DRAWS)
    if set(model.totals).isdisjoint(outputs):
        return max(count, 1)
    if is_wide(model):
        return max(count, 3)
    return max(count, _MOST_DRAWS if size <= LARGE and lab.probe_budget is None else 8)


def times_for_totals(lab: Lab, model: AnyModel) -> int:
    """A total agrees under two orders more often than not, so choosing among hundreds takes more draws."""
    is_cheap = lab.probe_budget is None and model.call.input.size <= LARGE and not is_wide(model)
    return 4 if model.totals and is_cheap else 1


def ordinary_draws(lab: Lab, model: AnyModel, count: int, series: int) -> list[Inputs]:
    """Each series has seeds of its own."""
    return [generate(model.call, lab.values, 1000 * series + draw) for draw in range(count)]


def fitting_draws(lab: Lab, model: AnyModel, times: int = 1) -> list[Inputs]:
    draws = ordinary_draws(lab, model, times * draw_count(lab, model, model.outputs), _FITTING)
    return draws + model.telling_draws(np.random.default_rng(_FITTING))


def alike(inputs: Inputs, seed: int) -> Inputs:
    """Other values with the case's own signs, sizes, masks and labels."""
    rng = np.random.default_rng(seed)

    def shaken(array: Array) -> Array:
        if array.dtype.kind in "iub":
            return array
        return np.asarray(convert(widen(array) * (1 - rng.random(array.shape, np.float32) / 64), name_of(array.dtype)))

    return inputs.changed(input=shaken(inputs.x), upstream=shaken(inputs.upstream))


def like_the_case(model: AnyModel, trial: Trial, series: int) -> list[Inputs]:
    """A draw like the case. After a large error, its ablations too, which tell apart faults that look alike."""
    draw, spec = alike(trial.inputs, series), model.call.spec
    if not any(is_gross(widen(trial.actual[n]), widen(trial.expected[n]), spec(n).dtype) for n in trial.failing):
        return [draw]
    return [draw, *(each.inputs for each in model.ablations(draw) if each.call is model.call)]


def fresh_draws(lab: Lab, model: AnyModel, trial: Trial, series: int) -> list[Inputs]:
    """For the verifier. No program was fitted to them."""
    ordinary = ordinary_draws(lab, model, draw_count(lab, model, trial.failing), series)
    return [*like_the_case(model, trial, series), *ordinary, *model.sharp_draws(np.random.default_rng(series))]


def probes_of(lab: Lab, model: AnyModel) -> Iterator[Probe]:
    count = draw_count(lab, model, model.outputs)
    if model.classes > MOST_TERMS and lab.probe_budget is None:
        count = max(count, -(-(_ROWS_WITH_ENDS if model.classes % 8 else _LONG_ROWS) // model.samples))
    has_few_rows = count * model.samples < 48 and model.classes <= 1 << 13 and lab.probe_budget is None
    return model.probes(np.random.default_rng(0), count * max(times_for_totals(lab, model), 3 if has_few_rows else 1))


def _brings_atomics(lab: Lab, model: AnyModel, simpler: AnyModel) -> bool:
    """As hard labels for soft ones can on a GPU. Such a call has no fixed bits, and its prediction can take minutes."""
    is_on_cuda = cuda_orders_of(lab.reference, is_pytorch_on_a_gpu=lab.device != "cpu") is not None
    return is_on_cuda and simpler.call.instability(cuda=True) == "atomics" != model.call.instability(cuda=True)


def simpler_models(lab: Lab, model: AnyModel) -> list[AnyModel]:
    """Of the simpler calls, except those that have more rows than this call and too many for the budget."""
    with suppress(InvalidCall):
        models = (each for each in map(model.for_call, model.simpler()) if not _brings_atomics(lab, model, each))
        return [each for each in models if each.samples <= max(model.samples, lab.affordable(each.samples, 32))]
    return []
