"""Running a side again, for the experiments on how a call is made."""

import numpy as np

from harness.backends.base import Side
from harness.compare import compare
from harness.findings import Finding
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import FLOATS, epsilon, name_of, widen

_ROUNDING = 64  # epsilons of an output's largest value

UNREPEATABLE = Finding(
    "nondeterministic",
    "Repeated runs",
    "gives other bits on the same inputs",
    experiment="the candidate differs from itself",
)


def attempt(side: Side, call: Call, inputs: Inputs) -> Outputs | None:
    """None if the side raises, which leaves an experiment with nothing to show."""
    try:
        return side.run(call, inputs)
    except Exception:
        return None


def changed(first: Outputs, second: Outputs) -> tuple[str, ...]:
    """Those that both have, with other values."""
    shared = [name for name in first if name in second]
    comparison = compare({name: first[name] for name in shared}, {name: second[name] for name in shared})
    return tuple(difference.name for difference in comparison.failing)


def differ_grossly(first: Outputs, second: Outputs) -> bool:
    """By more than another order of adding could explain."""
    for name in changed(first, second):
        if (dtype := name_of(first[name].dtype)) not in FLOATS or first[name].shape != second[name].shape:
            return True
        a, b = widen(first[name]), widen(second[name])
        finite = np.isfinite(a) & np.isfinite(b)
        if changed({name: a[~finite]}, {name: b[~finite]}):
            return True
        allowed = min(_ROUNDING * epsilon(dtype), 0.02) * np.abs(b[finite]).max(initial=0)
        with np.errstate(over="ignore"):
            if np.abs(a[finite] - b[finite]).max(initial=0) > allowed:
                return True
    return False


def repeats_itself(side: Side, call: Call, inputs: Inputs, outputs: Outputs) -> bool:
    repeats = 6 if call.input.size <= 20_000 else 1
    return all((again := attempt(side, call, inputs)) and not changed(outputs, again) for _ in range(repeats))
