"""Does the candidate's answer depend on earlier calls? A copy that has had none tells."""

from harness.diagnose.calls.reruns import attempt, changed, differ_grossly, repeats_itself
from harness.diagnose.lab import Trial
from harness.diagnose.verify import observed
from harness.findings import Diagnosis, Finding
from harness.ops import Call, Inputs
from harness.sides.base import Side

_STAGE = "Earlier calls"


def explain(candidate: Side, afresh: Side, trial: Trial) -> Diagnosis | None:
    call, inputs = trial.call, trial.inputs
    first, later = attempt(afresh, call, inputs), attempt(candidate, call, inputs)
    if first is None or later is None:
        return None
    used = trial.actual if changed(first, trial.actual) else later
    if not (names := changed(first, used)):
        return None
    if not differ_grossly(first, used) and not repeats_itself(candidate, call, inputs, used):
        return None  # as with atomic adds
    if (second := attempt(afresh, call, inputs)) is None or changed(first, second):
        return None
    alone = "still differs from the reference" if changed(first, trial.expected) else "equals the reference"
    finding = Finding(
        "side_effect",
        _STAGE,
        "gives an answer that depends on them",
        outputs=names,
        experiment="two fresh processes agree with each other, and not with the one that ran other calls first",
        detail=f"As a process's first call it {alone}.",
    )
    return Diagnosis((observed(finding),), (f"As a first call the candidate gives another {' and '.join(names)}.",))


def explain_error(candidate: Side, afresh: Side, call: Call, inputs: Inputs) -> Diagnosis | None:
    if not candidate.traces().keeps_state or attempt(afresh, call, inputs) is None:
        return None
    finding = Finding("side_effect", _STAGE, "raises only after them", experiment="it runs as a process's first call")
    return Diagnosis((observed(finding),))
