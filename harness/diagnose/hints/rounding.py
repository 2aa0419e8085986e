"""Differences in rounding that were seen on other inputs, on a simpler call or on a probe, though not proven here."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from harness.arithmetic.choices import Choice
from harness.arithmetic.describe import deed
from harness.arithmetic.program import differences
from harness.compare import unequal
from harness.diagnose.changes import key_of
from harness.diagnose.differences import described
from harness.diagnose.draws import probes_of, simpler_models
from harness.diagnose.lab import Lab, OverBudget, Trial
from harness.diagnose.model import AnyModel, Inconclusive
from harness.diagnose.recovery.recover import recover
from harness.diagnose.recovery.replay import Replay
from harness.diagnose.samples import is_gross, observe
from harness.findings import Finding
from harness.ops import Call
from harness.ops.dtypes import HALVES


def switches(trial: Trial, replay: Replay, names: list[str], experiment: str) -> list[Finding]:
    """The differences between the two programs that move these outputs of the case."""
    model = replay.model
    theirs, ours = (model.program(each, names) for each in replay.assignments)
    base, own = theirs.assignment | ours.assignment, replay.on_case[1].only(names)
    sample = replace(own, outputs=own.replay(ours))
    values = {choice: pair[0] for choice, pair in differences(theirs, ours).items()}
    return [f._replace(experiment=experiment) for f in described(trial, base, values, [sample]) if f.outputs]


def _lineage(lab: Lab, model: AnyModel) -> list[AnyModel]:
    """The model and the simpler ones behind it that have its number of classes, nearest first."""
    models = [model]
    for each in models:  # the list grows
        known = {key_of(other.call) for other in models}
        models += [simpler for simpler in simpler_models(lab, each) if key_of(simpler.call) not in known]
    return [each for each in models if each.classes == model.classes]


def _in_a_simpler_call(lab: Lab, call: Call, model: AnyModel) -> dict[Choice, Finding]:
    simpler, pair = model.call, [recover(lab, side, model) for side in (lab.candidate, lab.reference)]
    names = [name for name in model.outputs if all(name in each.replayed for each in pair)]
    how = f"in {simpler.dtype}" if simpler.dtype != call.dtype else "with fewer options"
    experiment = f"a replay has it for the same call {how}"
    return {
        choice: Finding(choice.cause, choice.stage, deed(choice, theirs), deed(choice, ours), experiment=experiment)
        for choice, (theirs, ours) in differences(*(model.program(each.assignment, names) for each in pair)).items()
        if choice.cause != "semantics"
    }


def _on_probes(lab: Lab, model: AnyModel) -> dict[Choice, Finding]:
    found: dict[Choice, Finding] = {}
    experiment = f"the sides differ on {model.call.dtype} inputs where nothing else can round"
    with suppress(Inconclusive):
        for probe in probes_of(lab, model):
            sides = (lab.candidate, lab.reference)
            theirs, ours = (observe(lab, side, model, probe.draws).outputs[probe.output] for side in sides)
            may_be_gross = probe.choice.cause == "formula" or model.call.dtype in HALVES
            is_fair = (may_be_gross or not is_gross(theirs, ours, "float16")) and probe.seen_through not in found
            if is_fair and unequal(probe.lens(theirs), probe.lens(ours)).any():
                found[probe.choice] = Finding(probe.choice.cause, probe.choice.stage, probe.seen, experiment=experiment)
    return found


def _elsewhere(lab: Lab, model: AnyModel) -> Iterator[tuple[Choice, Finding]]:
    """What the nearest simpler call's programs differ in, and then what probes show."""
    call, lineage = model.call, _lineage(lab, model)
    yield from next(filter(None, (_in_a_simpler_call(lab, call, simpler) for simpler in lineage[1:])), {}).items()
    for each in lineage:
        if each.call.dtype == call.dtype:
            yield from lab.remember(("probes", key_of(each.call)), partial(_on_probes, lab, each)).items()


def within_rounding(lab: Lab, trial: Trial, replay: Replay) -> list[Finding]:
    model, own = replay.model, list[Finding]()
    if names := replay.replayed:
        experiment = f"a replay gives both sides' {' and '.join(names)} on ordinary inputs, but not all of this case"
        own = switches(trial, replay, names, experiment)
    explained = [name for name in trial.failing if any(name in finding.outputs for finding in own)]
    if explained == trial.failing:
        return own

    def choices_affecting(outputs: list[str]) -> set[Choice]:
        return set(model.program(replay.assignments[1], outputs).decisions if outputs else ())

    relevant = choices_affecting([*model.totals, *trial.failing]) - choices_affecting(explained)
    forward = [name for name in trial.failing if name in trial.call.outputs]
    # A difference in the forward pass comes first, unless the case's own findings have one.
    leading = choices_affecting(forward) if set(forward).isdisjoint(explained) else set()
    before, after = list[Finding](), list[Finding]()  # findings from elsewhere, around the case's own
    with suppress(OverBudget):
        for choice, finding in _elsewhere(lab, model):
            is_new = all((f.cause, f.stage) != (finding.cause, finding.stage) for f in (*before, *own, *after))
            if choice in relevant and is_new:
                (before if choice in leading else after).append(finding)
    return [*before, *own, *after]
