"""Running a side again, for the experiments on how a call is made."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.compare import compare
from harness.diagnose.verify import observed
from harness.findings import Diagnosis, Finding
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import FLOATS, epsilon, name_of, widen
from harness.sides.base import Side

_ROUNDING = 64  # epsilons of an output's largest value


def unrepeatable(who: str, outputs: Sequence[str]) -> Finding:
    """For two runs of the "candidate" or the "reference" that were seen to differ."""
    deed = "gives other bits from run to run on the same inputs"
    deeds = (deed, "") if who == "candidate" else ("", deed)
    experiment = f"the {who} differs from itself"
    return observed(Finding("nondeterministic", "Result", *deeds, tuple(outputs), experiment=experiment))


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


def _reruns(side: Side, call: Call, inputs: Inputs) -> Iterator[Outputs | None]:
    return (attempt(side, call, inputs) for _ in range(6 if call.input.size <= 20_000 else 1))


def repeats_itself(side: Side, call: Call, inputs: Inputs, outputs: Outputs) -> bool:
    return all(again and not changed(outputs, again) for again in _reruns(side, call, inputs))


def differs_from_itself(side: Side, call: Call, inputs: Inputs, outputs: Outputs) -> bool:
    """Not the opposite of `repeats_itself`: a run that raises shows neither."""
    return any(again and changed(outputs, again) for again in _reruns(side, call, inputs))


def passing_error(candidate: Side, call: Call, inputs: Inputs) -> Diagnosis | None:
    """For a candidate that raised: does the very same call run when it is made again?"""
    if all(again is None for again in _reruns(candidate, call, inputs)):
        return None
    deed, experiment = "raises an error in one run and none in another, on the same inputs", "it was run again"
    return Diagnosis((observed(Finding("nondeterministic", "Result", deed, experiment=experiment)),))
