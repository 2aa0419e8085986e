"""Shrinking a failing case to the smallest shape and fewest options that fail for the same cause."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from harness.backends.base import Side
from harness.cases.inputs import draw_upstream, generate, seeded
from harness.compare import compare
from harness.diagnose.lab import Trial
from harness.diagnose.reruns import attempt
from harness.errors import InvalidCall, Unsupported
from harness.findings import Diagnosis
from harness.ops import Call, Inputs, Outputs, TensorSpec
from harness.ops.dtypes import widen
from harness.ops.manner import UPSTREAM

_MAX_TRIALS, _MAX_DIAGNOSES = 3000, 120
_REDRAWS, _REDRAWN_ELEMENTS = 16, 1 << 17

Smaller = Iterator[tuple[Call, Inputs]]


def _smaller_axes(call: Call, inputs: Inputs, family: str | None) -> Smaller:
    """Runs of the case's own values first. Then fresh values, since few small inputs show a rounding."""
    for axis, size in sorted(enumerate(call.input.shape), key=lambda item: item[0] in call.reduced_axes):
        for count in sorted(
            {c for c in (1, 2, 3, 4, size // 8, size // 2, size - size // 4, size - 1) if 0 < c < size}
        ):
            with suppress(InvalidCall):
                for start in sorted({*range(0, size - count + 1, max(count, size // 8)), size - count}):
                    smaller, values = call.take(inputs, axis, np.arange(start, start + count))
                    smaller.check_values(family or "normal")
                    yield smaller, values
                if family and smaller.input.size <= _REDRAWN_ELEMENTS:
                    yield from ((smaller, generate(smaller, family, seed)) for seed in range(_REDRAWS))


def _simpler(call: Call, inputs: Inputs) -> Smaller:
    for simpler, values in call.simplified(inputs):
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


def shrink(
    candidate: Side,
    reference: Side,
    explain: Callable[[Trial], Diagnosis],
    trial: Trial,
    diagnosis: Diagnosis,
    family: str | None,
) -> tuple[Trial, Diagnosis]:
    """Every step has fewer elements, axes or options than the last, so this ends; the limits end it sooner.

    With no `family` the case keeps to its own values.
    """
    wanted, trials, diagnoses = _signature(diagnosis), 0, 0

    def steps(current: Trial) -> Smaller:
        yield from _smaller_axes(current.call, current.inputs, family)
        yield from _simpler(current.call, current.inputs)

    while True:
        refuted: dict[object, int] = {}
        for call, inputs in steps(trial):
            key = (call.manner, *call.arguments.items())
            if trials >= _MAX_TRIALS or diagnoses >= _MAX_DIAGNOSES:
                return trial, diagnosis
            if refuted.get(key, 0) >= 3:
                continue
            trials += 1 + call.input.size // 20_000
            smaller = _failing(candidate, reference, call, inputs)
            # A mean over nothing is the smallest case of many faults, and shows none of them well.
            if smaller and _all_finite(smaller.expected) >= _all_finite(trial.expected):
                diagnoses += 1
                if _signature(found := explain(smaller)) == wanted:
                    trial, diagnosis = smaller, found
                    break
                refuted[key] = refuted.get(key, 0) + 1
        else:
            return trial, diagnosis
