"""Differences in rounding that were seen on other inputs, on a simpler call or on a probe, though not proven here.

A mechanism is named only with the evidence that a proof needs. Otherwise a sentence says what a probe showed.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from harness.arithmetic.choices import Assignment, Choice
from harness.arithmetic.program import differences
from harness.arithmetic.trees import MOST_TERMS
from harness.compare import unequal
from harness.diagnose.changes import key_of
from harness.diagnose.differences import described
from harness.diagnose.draws import probes_of, simpler_models
from harness.diagnose.families.rows import ANOTHER_ORDER
from harness.diagnose.hints.width import other_widths
from harness.diagnose.lab import Lab, OverBudget, Trial
from harness.diagnose.model import AnyModel, Inconclusive, Probe
from harness.diagnose.recovery.replay import Replay, established
from harness.diagnose.samples import is_gross, observe
from harness.findings import Finding
from harness.ops import Call, Inputs
from harness.ops.dtypes import HALVES, Array


def switches(
    trial: Trial, replay: Replay, names: list[str], assignments: Sequence[Assignment]
) -> dict[Choice, Finding]:
    """The differences between two programs that move these outputs of the case."""
    theirs, ours = (replay.model.program(each, names) for each in assignments)
    base, own = theirs.assignment | ours.assignment, replay.on_case[1].only(names)
    sample = replace(own, outputs=own.replay(ours))
    values = {choice: pair[0] for choice, pair in differences(theirs, ours).items()}
    return {choice: finding for choice, finding in described(trial, base, values, [sample]).items() if finding.outputs}


def _in_the_same_call(lab: Lab, trial: Trial, replay: Replay) -> list[Finding]:
    proof = replay.proof or (established(lab, replay.model) if replay.replayed else None)
    if not proof:
        return []
    experiment = (
        f"a replay gives both sides' {' and '.join(replay.replayed)} on ordinary inputs, and needs each of these"
    )
    moving = switches(trial, replay, replay.replayed, proof.assignments)
    found = []
    for choice, finding in proof.findings.items():
        if choice.kind == "order" and replay.model.classes > MOST_TERMS and not replay.proof:
            finding = finding._replace(candidate=ANOTHER_ORDER, reference="")  # it may be wrong about a row's ends
        if choice in moving:
            found.append(
                finding._replace(evidence="indicated", experiment=experiment, outputs=moving[choice].outputs, detail="")
            )
    return found


def _lineage(lab: Lab, model: AnyModel) -> list[AnyModel]:
    """The model and the simpler ones behind it that have its number of classes, nearest first."""
    models = [model]
    for each in models:  # the list grows
        known = {key_of(other.call) for other in models}
        models += [simpler for simpler in simpler_models(lab, each) if key_of(simpler.call) not in known]
    return [each for each in models if each.classes == model.classes]


def _how_it_differs(simpler: Call, call: Call) -> str:
    ways = [f"in {simpler.dtype}"] if simpler.dtype != call.dtype else []
    if simpler.input.shape != call.input.shape:
        ways.append(f"at the shape {list(simpler.input.shape)}")
    if getattr(simpler, "soft", False) != getattr(call, "soft", False):
        ways.append("with class indices as labels")
    return " and ".join(ways) or "with fewer options"


def _in_a_simpler_call(lab: Lab, call: Call, model: AnyModel) -> dict[Choice, Finding]:
    how, proof = _how_it_differs(model.call, call), established(lab, model)
    experiment, detail = f"a replay needs it for the same call {how}", f"That was shown {how}."
    return {
        choice: finding._replace(evidence="indicated", experiment=experiment, detail=detail)
        for choice, finding in (proof.findings.items() if proof else ())
        if finding.cause not in ("semantics", "non_finite")
    }


def _results(lab: Lab, model: AnyModel, probe: Probe, draws: list[Inputs]) -> list[Array]:
    return [observe(lab, side, model, draws).outputs[probe.output] for side in (lab.candidate, lab.reference)]


def _shows(lab: Lab, model: AnyModel, probe: Probe) -> bool:
    theirs, ours = _results(lab, model, probe, probe.draws)
    may_be_gross = probe.choice.cause == "formula" or model.call.dtype in HALVES
    count = unequal(probe.lens(theirs), probe.lens(ours)).sum()
    if not count or (not may_be_gross and is_gross(theirs, ours, "float16")):
        return False
    anyway = unequal(*map(probe.lens, _results(lab, model, probe, probe.control()))).sum() if probe.control else 0
    return bool(anyway < count / 4)


def _on_probes(lab: Lab, model: AnyModel) -> dict[Choice, Finding]:
    found: dict[Choice, Finding] = {}
    experiment = f"the sides differ on {model.call.dtype} inputs where nothing else can round"
    with suppress(Inconclusive):
        for probe in probes_of(lab, model):
            if probe.seen_through not in found and _shows(lab, model, probe):
                choice, outputs = probe.choice, (probe.output,)
                found[choice] = Finding(choice.cause, choice.stage, probe.seen, "", outputs, experiment=experiment)
    return found


def _elsewhere(lab: Lab, model: AnyModel) -> Iterator[tuple[Choice, Finding]]:
    """What the nearest simpler call's programs differ in, and then what probes show."""
    call, lineage = model.call, _lineage(lab, model)
    yield from next(filter(None, (_in_a_simpler_call(lab, call, simpler) for simpler in lineage[1:])), {}).items()
    for each in lineage:
        if each.call.dtype == call.dtype:
            detail = "" if each is model else f"That was seen {_how_it_differs(each.call, call)}."
            found = lab.remember(("probes", key_of(each.call)), partial(_on_probes, lab, each))
            yield from ((choice, finding._replace(detail=detail)) for choice, finding in found.items())


def within_rounding(lab: Lab, trial: Trial, replay: Replay) -> list[Finding]:
    model, found = replay.model, list[Finding]()

    def unexplained() -> list[str]:
        return [name for name in trial.failing if not any(name in finding.outputs for finding in found)]

    def add(finding: Finding, outputs: list[str]) -> None:
        if outputs and all((f.cause, f.stage) != (finding.cause, finding.stage) for f in found):
            found.append(finding._replace(outputs=tuple(outputs)))

    with suppress(OverBudget):
        found += _in_the_same_call(lab, trial, replay)
        with suppress(Inconclusive):
            found += other_widths(lab, model, trial, unexplained(), replay.assignments[1])
        names = unexplained()
        reach = {name: model.program(replay.assignments[1], [name]).decisions for name in names}
        elsewhere = []
        for choice, finding in _elsewhere(lab, model) if names else ():
            elsewhere.append((choice, finding))
            add(finding, [name for name in finding.outputs if choice in reach.get(name, ())])
        # A loss can agree by chance, where the gradient shows the same sum's last bit in every element.
        for choice, finding in elsewhere if not found else ():
            detail = f"{finding.detail} It showed in {' and '.join(finding.outputs)}, on other inputs.".strip()
            add(finding._replace(detail=detail), [name for name in names if choice in reach[name]])
    return sorted(found, key=lambda finding: trial.call.outputs.keys().isdisjoint(finding.outputs))  # forward first
