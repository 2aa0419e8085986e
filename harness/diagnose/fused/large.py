"""An error in a product's results that no rounding explains: where it is, and without which option it goes away."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from harness.diagnose.changes import in_dtype
from harness.diagnose.distance import epsilons_off
from harness.diagnose.hints import gross
from harness.diagnose.lab import Lab, OverBudget, Trial
from harness.diagnose.locate import along, some, steady_ratio
from harness.diagnose.model import Inconclusive
from harness.errors import InvalidCall
from harness.findings import Finding
from harness.ops import Call, Outputs
from harness.ops.cutting import simplified
from harness.ops.dtypes import HALVES, Array, accumulator, convert, epsilon, widen
from harness.ops.exact import Exact, exact

_ROOM = 4  # times an error that rounding is known to cause


def exact_of(trial: Trial) -> Exact:
    return exact(trial.call, trial.inputs, work=np.longdouble if trial.call.dtype == "float64" else np.float64)


def _errors(outputs: Outputs, truth: Exact, name: str) -> Array:
    return epsilons_off(outputs[name], truth.values[name], truth.scales[name])


def _far_off(trial: Trial, truth: Exact, rounded: Outputs, chunks: Mapping[str, int]) -> dict[str, Array]:
    """Beyond the reference's error, that of the `rounded` program, and what its longest sum or its chunks can lose."""
    call, masks = trial.call, dict[str, Array]()
    of_a_chain = 16 * math.sqrt(max(call.axes.sizes)) * epsilon(accumulator(call.dtype)) / epsilon(call.dtype)
    for name in trial.failing:
        known = [trial.expected]
        if name in rounded:
            known.append({name: convert(np.reshape(rounded[name], call.spec(name).shape), call.dtype)})
        usual = max(float(np.nan_to_num(_errors(each, truth, name), posinf=0).max(initial=1)) for each in known)
        mask = _errors(trial.actual, truth, name) > _ROOM * usual + of_a_chain + chunks.get(name, 0)
        masks |= {name: mask} if mask.any() else {}
    return masks


def _where(call: Call, name: str, mask: Array, trial: Trial) -> str:
    if mask.size == 1:
        actual, expected = (widen(outputs[name]).item() for outputs in (trial.actual, trial.expected))
        return f"It makes {name} {actual:.6g} in place of {expected:.6g}."
    names = {axis: word.lstrip("*") for word, axes in reversed(list(call.axes.numbers.items())) for axis in axes}
    places = [
        some(f"{names[axis]} index", f"{names[axis]} indices", along(mask, place))
        for place, axis in enumerate(call.axes_of(name))
        if axis is not None and not along(mask, place).all()
    ]
    ratio = steady_ratio(widen(trial.actual[name])[mask], widen(trial.expected[name])[mask], call.dtype)
    scaled = "" if ratio is None else f", which are {ratio:.3g} times the reference's"
    return f"In {name} it touches {' and '.join(places) or 'elements throughout'}{scaled}."


def _cures(lab: Lab, trial: Trial) -> list[str]:
    call, changes, cures = trial.call, [], []
    for simpler, inputs in simplified(call, trial.inputs):
        dropped = [name for name in call.arguments if call.arguments[name] != simpler.arguments[name]]
        if simpler.outputs == call.outputs and dropped != ["reduction"]:
            changes.append((f"without {dropped[0]}", simpler, inputs))
    if call.dtype in HALVES:
        with suppress(InvalidCall):
            changes.append(("in float32", *in_dtype(call, trial.inputs, "float32")))
    for words, changed, inputs in changes:
        with suppress(Inconclusive, OverBudget):
            other = lab.trial(changed, inputs)
            if gross.all_finite(other.actual) and not _far_off(other, exact_of(other), {}, {}):
                cures.append(words)
    return cures


def another_function(
    lab: Lab, trial: Trial, truth: Exact, rounded: Outputs, chunks: Mapping[str, int]
) -> list[Finding]:
    masks = _far_off(trial, truth, rounded, chunks)
    findings = gross.beyond(lab, None, trial.differing_only_in(list(masks)), truth) if masks else []
    if not findings:
        return []
    sentences = [_where(trial.call, name, mask, trial) for name, mask in masks.items()]
    sentences += [f"It goes away {', or '.join(cures)}."] if (cures := _cures(lab, trial)) else []
    return [findings[0]._replace(detail=" ".join(sentences))]
