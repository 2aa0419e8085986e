"""An error that no rounding explains, or a NaN or infinity in error: where it is, and what ends it."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from harness.compare import index_text, number, unequal
from harness.diagnose.distance import beyond_rounding, epsilons_off, wrongly_non_finite
from harness.diagnose.lab import Lab, OverBudget, Trial
from harness.diagnose.locate import steady_ratio, where
from harness.diagnose.model import CRUDEST, Ablation, AnyModel, Inconclusive
from harness.findings import Finding
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import HALVES, Array, convert, epsilon, widen
from harness.ops.exact import Exact, exact
from harness.sides.base import Side

_LEAST, _LEAST_IN_HALVES = 1000, 16  # epsilons


def all_finite(outputs: Outputs) -> bool:
    return all(np.count_nonzero(np.isfinite(widen(values))) == values.size for values in outputs.values())


def _first_non_finite(outputs: Outputs, truth: Exact, other: Outputs | None = None) -> str | None:
    """In words. With `other`, only where the two sides differ."""
    for name, values in outputs.items():
        wrong = wrongly_non_finite(values, truth.values[name])
        if other is not None:
            wrong &= unequal(values, other[name])
        if wrong.any():
            place = int(wrong.argmax())
            at = f" at {index_text(place, values.shape)}" if values.shape else ""
            found, wanted = number(values.flat[place]), truth.values[name].flat[place]
            return f"{name}{at} is {found} where the exact value is {wanted:.6g}"
    return None


def shared_fault(call: Call, inputs: Inputs, expected: Outputs) -> str:
    """For a case that passed: says so if the reference, and so the candidate too, is non-finite in error."""
    if all_finite(expected):
        return ""
    with np.errstate(all="ignore"):
        seen = _first_non_finite(expected, exact(call, inputs, work=np.float64))
    return (
        f"The reference is non-finite where the exact value is not, and the candidate matches it: {seen}."
        if seen
        else ""
    )


def _cures(
    lab: Lab, side: Side, model: AnyModel | None, inputs: Inputs, is_wrong: Callable[[Trial, Exact], bool]
) -> list[Ablation]:
    cures = []
    with suppress(OverBudget):
        for ablation in model.ablations(inputs) if model else ():
            _, words, call, varied, _ = ablation
            with suppress(Inconclusive):
                outputs = lab.run(side, call, varied)
                wrong = is_wrong(Trial(call, varied, outputs, outputs), exact(call, varied, lab.meaning(call)))
                lab.notes.append(f"The error {'stays' if wrong else 'goes away'} {words}.")
                if not wrong:
                    cures.append(ablation)
    return cures


def _cured(cures: list[Ablation]) -> str:
    return f" It goes away {', or '.join(cure.words for cure in cures)}." if cures else ""


def _with_known_fault(finding: Finding, lab: Lab, cures: list[Ablation]) -> Finding:
    with suppress(Inconclusive, OverBudget):
        for cure in cures:
            if known := cure.known_fault(lab.ask):
                cause = finding.cause if finding.cause == "non_finite" else known.cause
                return known._replace(cause=cause, outputs=finding.outputs, detail=finding.detail)
    return finding


def non_finite(lab: Lab, model: AnyModel | None, trial: Trial, truth: Exact) -> list[Finding]:
    findings, deed = [], "gives NaN or infinity where the exact value has none"
    sides = (lab.candidate, trial.actual, trial.expected), (lab.reference, trial.expected, trial.actual)
    for is_reference, (side, outputs, other) in enumerate(sides):
        if seen := _first_non_finite(outputs, truth, other):
            cures = _cures(lab, side, model, trial.inputs, lambda t, e: bool(_first_non_finite(t.actual, e)))
            names = tuple(name for name in outputs if _first_non_finite({name: outputs[name]}, truth, other))
            deeds = ("", deed) if is_reference else (deed, "")
            detail = f"Its {seen}.{_cured(cures)}"
            experiment = "the exact value was computed"
            finding = Finding("non_finite", "Result", *deeds, names, experiment=experiment, detail=detail)
            findings.append(_with_known_fault(finding, lab, cures) if side is lab.candidate else finding)
    return findings


def _far_off(trial: Trial, truth: Exact, case: Inputs) -> dict[str, Array]:
    """Where outputs are beyond rounding, or a steady factor from the exact ones, by the case's own bound."""
    masks = {}
    for name, values in trial.actual.items():
        mask = beyond_rounding(trial.call, case, values, truth.values[name], truth.scales[name])
        if not mask.any() and steady_ratio(widen(values), truth.values[name], trial.call.spec(name).dtype):
            mask = np.ones(values.shape, bool)
        if mask.any():
            masks[name] = mask
    return masks


def _narrower_grid(values: Array, dtype: str) -> str | None:
    """A type narrower than `dtype` that holds every one of many values."""
    if dtype in HALVES or len(np.unique(values)) < 8:
        return None
    narrower = (*HALVES[::-1], "float32") if dtype == "float64" else HALVES[::-1]
    return next((each for each in narrower if not unequal(convert(values, each), values).any()), None)


def _another_function(
    lab: Lab, model: AnyModel | None, trial: Trial, masks: dict[str, Array], experiment: str
) -> Finding:
    cures = _cures(lab, lab.candidate, model, trial.inputs, lambda t, e: bool(_far_off(t, e, trial.inputs)))
    detail = ""
    if model:
        pairs = {n: (model.view(n, trial.actual[n]), model.view(n, trial.expected[n])) for n in masks}
        detail = where(model, trial.inputs, pairs, {name: model.view(name, mask) for name, mask in masks.items()})
    stage, deed = cures[0].stage if cures else "Result", "computes another function"
    if masks.keys().isdisjoint(trial.call.outputs):
        deed = "gives a gradient that is not the derivative"
        # A forward pass that differs at all may be behind it, unless the case shows otherwise.
        stage = "Backward pass" if set(trial.failing).isdisjoint(trial.call.outputs) else "Gradient"
    detail = (detail + _cured(cures)).strip()
    finding = Finding("semantics", stage, deed, "", tuple(masks), experiment=experiment, detail=detail)
    return _with_known_fault(finding, lab, cures)


def _also_off(trial: Trial, truth: Exact) -> dict[str, Array]:
    """Forward outputs that are far worse than the reference's. Beside a gross error, that is no rounding."""
    masks = {}
    for name in trial.call.outputs:
        own, theirs = (
            epsilons_off(side[name], truth.values[name], truth.scales[name]) for side in (trial.actual, trial.expected)
        )
        least = _LEAST_IN_HALVES if trial.call.spec(name).dtype in HALVES else _LEAST
        if (mask := own > max(least, 4 * theirs.max(initial=0))).any():
            masks[name] = mask
    return masks


def beyond(lab: Lab, model: AnyModel | None, trial: Trial, truth: Exact) -> list[Finding]:
    """Says what was seen, and names a mechanism only if a probe showed it."""
    call, inputs, actual, expected = trial
    far_off = _far_off(trial, truth, inputs)
    masks = {name: mask for name, mask in far_off.items() if (mask & unequal(actual[name], expected[name])).any()}
    if not masks:
        return []
    masks = _also_off(trial, truth) | masks
    names = tuple(masks)
    errors = (np.abs(widen(actual[n]) - truth.values[n])[m] / truth.scales[n][m] for n, m in masks.items())
    worst = max(float(np.nan_to_num(each, nan=1, posinf=1).max()) for each in errors)
    experiment = f"it is {worst:.2g} (relative) from the exact value, far beyond rounding in {call.dtype}"
    if not any(beyond_rounding(call, inputs, actual[n], truth.values[n], truth.scales[n]).any() for n in names):
        experiment = "nearly all its values are off by one factor, which no rounding does"
    grid = _narrower_grid(actual[names[0]], call.spec(names[0]).dtype)
    if grid and worst < min(1024 * epsilon(grid), CRUDEST):
        deed = f"gives only values that {grid} holds"
        return [Finding("precision", "Result", deed, "", names, experiment=experiment)]
    # A crude log would move each row by a constant of its own, and not scale every value alike.
    is_scaled = steady_ratio(widen(actual[names[0]]), truth.values[names[0]], call.spec(names[0]).dtype)
    with suppress(Inconclusive, OverBudget):
        if model and not is_scaled and (fault := model.gross_fault(lab.ask, names, worst)):
            return [fault._replace(outputs=names, experiment=fault.experiment or experiment)]
    return [_another_function(lab, model, trial, masks, experiment)]
