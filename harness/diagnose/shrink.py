"""Shrinking a failing case to the smallest shape and fewest options that fail for the same cause."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress

import numpy as np

from harness.compare import compare
from harness.diagnose.calls.reruns import attempt, differ_grossly
from harness.diagnose.changes import key_of
from harness.diagnose.lab import Trial
from harness.errors import InvalidCall, Unsupported
from harness.findings import Diagnosis
from harness.ops import Call, Inputs, Outputs, TensorSpec
from harness.ops.cutting import simplified, take
from harness.ops.dtypes import widen
from harness.ops.manner import UPSTREAM
from harness.ops.seeded import draw_upstream, generate, seeded
from harness.sides.base import Side

_MAX_TRIALS, _MAX_DIAGNOSES = 3000, 12
_REDRAWS, _REDRAWN_ELEMENTS = 16, 1 << 17

Smaller = Iterator[tuple[Call, Inputs]]


def _smaller_axes(call: Call, inputs: Inputs, family: str | None) -> Smaller:
    """Runs of the case's own values first. Then fresh values, since few small inputs show a rounding."""
    for axis, size in sorted(enumerate(call.axes.sizes), key=lambda item: item[0] in call.reduced_axes):
        for count in sorted(
            {c for c in (1, 2, 3, 4, size // 8, size // 2, size - size // 4, size - 1) if 0 < c < size}
        ):
            with suppress(InvalidCall):
                for start in sorted({*range(0, size - count + 1, max(count, size // 8)), size - count}):
                    smaller, values = take(call, inputs, axis, np.arange(start, start + count))
                    smaller.check_values(family or "normal")
                    yield smaller, values
                if family and smaller.input.size <= _REDRAWN_ELEMENTS:
                    yield from ((smaller, generate(smaller, family, seed)) for seed in range(_REDRAWS))


def _simpler(call: Call, inputs: Inputs) -> Smaller:
    for simpler, values in simplified(call, inputs):
        if TensorSpec.of(values.upstream) != simpler.spec(UPSTREAM):
            values = values.changed(upstream=draw_upstream(seeded(0), simpler))
        yield simpler, values
    for key, plain in call.manner._field_defaults.items():
        if key != "gradients" and (simpler := call.made(**{key: plain})) != call:
            yield simpler, inputs


def _signature(diagnosis: Diagnosis) -> tuple[str, ...]:
    """A tiny case fits several meanings, so there the one that was named must stay too."""
    if not diagnosis.findings:
        return ()
    main = diagnosis.findings[0]
    return main.cause, main.stage, main.candidate if main.cause == "semantics" else ""


def _all_finite(outputs: Outputs) -> bool:
    return all(np.isfinite(widen(values)).all() for values in outputs.values())


def _failing(candidate: Side, reference: Side, call: Call, inputs: Inputs) -> Trial | None:
    try:
        reference.begin_case(call)
    except Unsupported:
        return None
    actual, expected = attempt(candidate, call, inputs), attempt(reference, call, inputs)
    failing = compare(actual, expected).failing if actual and expected else []
    if actual and expected and failing and not any(difference.malformed for difference in failing):
        return Trial(call, inputs, actual, expected)
    return None


def _steps(trial: Trial, family: str | None) -> Smaller:
    """Each has fewer elements, axes or options than `trial`, so no chain of them goes on for ever."""
    yield from _smaller_axes(trial.call, trial.inputs, family)
    yield from _simpler(trial.call, trial.inputs)


def shrink(
    candidate: Side,
    reference: Side,
    explain: Callable[[Trial], Diagnosis],
    trial: Trial,
    diagnosis: Diagnosis,
    family: str | None,
) -> tuple[Trial, Diagnosis]:
    """With no `family` the case keeps to its own values.

    A diagnosis costs thousands of runs. So the case first shrinks while it merely fails, and that chain is bisected
    for the last one with the same cause. Only the few steps from there are each diagnosed.
    """
    wanted, gross, trials_left = _signature(diagnosis), differ_grossly(trial.actual, trial.expected), _MAX_TRIALS

    def failing_alike(current: Trial) -> Iterator[Trial]:
        nonlocal trials_left
        for call, inputs in _steps(current, family):
            if trials_left <= 0:
                return
            trials_left -= 1 + call.input.size // 20_000
            smaller = _failing(candidate, reference, call, inputs)
            # A mean over nothing is the smallest case of many faults, and shows none of them well.
            if smaller is None or _all_finite(smaller.expected) < _all_finite(current.expected):
                continue
            if not gross or differ_grossly(smaller.actual, smaller.expected):
                yield smaller

    chain = [trial]
    while smaller := next(failing_alike(chain[-1]), None):
        chain.append(smaller)
    same, other, middle = 0, len(chain), len(chain) - 1
    while middle > same:
        if _signature(found := explain(chain[middle])) == wanted:
            same, trial, diagnosis = middle, chain[middle], found
        else:
            other = middle
        middle = (same + other) // 2

    tried: set[Hashable] = {key_of(each.call) for each in chain}
    for _ in range(_MAX_DIAGNOSES):
        smaller = next((each for each in failing_alike(trial) if key_of(each.call) not in tried), None)
        if smaller is None:
            break
        tried.add(key_of(smaller.call))
        if _signature(found := explain(smaller)) == wanted:
            trial, diagnosis = smaller, found
    return trial, diagnosis
