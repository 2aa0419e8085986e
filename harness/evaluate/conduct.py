"""Faults that one run of the candidate shows, even where its results equal the reference's."""

import numpy as np

from harness.compare import Comparison
from harness.diagnose.calls.manner import overwrites
from harness.diagnose.verify import observed
from harness.errors import counted, one_of
from harness.findings import Finding
from harness.ops import Outputs
from harness.sides.base import Traces
from harness.sides.poison import is_poison


def _unwritten(actual: Outputs, expected: Outputs | None, comparison: Comparison) -> list[Finding]:
    counts = {}
    for difference in comparison.differences:
        name = difference.name
        if not difference.malformed and (difference.max_ulp == np.inf or difference.other_nans):
            poisoned = is_poison(actual[name])
            counts[name] = int(np.count_nonzero(poisoned & ~is_poison(expected[name]) if expected else poisoned))
    places = [f"{counted(count, 'element')} of {name}" for name, count in counts.items() if count]
    if not places:
        return []
    finding = Finding(
        "memory",
        "Uninitialised memory",
        "gives what a buffer held before it was written",
        outputs=tuple(name for name, count in counts.items() if count),
        experiment="new buffers were filled with a marked NaN",
        detail=f"It shows in {one_of(places, 'and')}.",
    )
    return [observed(finding)]


def misconduct(traces: Traces, actual: Outputs, expected: Outputs | None, comparison: Comparison) -> list[Finding]:
    written = [overwrites(traces.overwritten)] if traces.overwritten else []
    return [*_unwritten(actual, expected, comparison), *written]
