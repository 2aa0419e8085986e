"""What can still be said when there is no proof. Each finding here rests on something that was seen."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from harness.arithmetic.describe import deed
from harness.arithmetic.program import Choice, differences
from harness.compare import unequal
from harness.diagnose.differences import described
from harness.diagnose.draws import probes_of, simpler_calls
from harness.diagnose.hints import gross
from harness.diagnose.lab import Inconclusive, Lab, OverBudget, Trial, key_of
from harness.diagnose.model import AnyModel
from harness.diagnose.recovery.recover import recover
from harness.diagnose.recovery.replay import Replay
from harness.diagnose.samples import is_gross, observe
from harness.findings import Finding
from harness.ops import Call
from harness.ops.dtypes import HALVES
from harness.ops.exact import Exact


def _switches(trial: Trial, replay: Replay, names: list[str], experiment: str) -> list[Finding]:
    """The differences between the two programs that move these outputs of the case."""
    model = replay.on_case[0].model
    theirs, ours = (model.program(each, names) for each in replay.assignments)
    base, own = theirs.assignment | ours.assignment, replay.on_case[1].only(names)
    sample = replace(own, outputs=own.replay(ours))
    switches = {choice: values[0] for choice, values in differences(theirs, ours).items()}
    return [f._replace(experiment=experiment) for f in described(trial, base, switches, [sample]) if f.outputs]


def _named_meanings(trial: Trial, replay: Replay) -> list[Finding]:
    """For a large error: the choices under which both programs come within rounding of their sides."""
    model = replay.on_case[0].model
    names = [name for name in trial.failing if name in model.outputs]
    pairs = zip(replay.on_case, replay.assignments, strict=True)
    if not names or any(sample.only(names).far_from(model.program(each, names)) for sample, each in pairs):
        return []
    found = _switches(trial, replay, names, "with that, a replay comes within rounding of each side")
    return [finding for finding in found if finding.cause in ("semantics", "non_finite")]


def _lineage(lab: Lab, call: Call) -> list[Call]:
    """The call and the simpler ones behind it, nearest first."""
    calls = {key_of(call): call}
    for each in (waiting := [call]):
        waiting += [c for c in simpler_calls(lab, each.model()) if calls.setdefault(key_of(c), c) is c]
    return list(calls.values())


def _on_probes(lab: Lab, model: AnyModel) -> list[tuple[Choice, Finding]]:
    found = []
    with suppress(Inconclusive):
        for probe in probes_of(lab, model):
            samples = [observe(lab, side, model, probe.draws) for side in (lab.candidate, lab.reference)]
            values = [sample.outputs[probe.output] for sample in samples]
            is_fair = (
                probe.choice.cause == "formula"
                or model.call.dtype in HALVES
                or not is_gross(values[0], values[1], "float16")
            )
            if is_fair and unequal(*map(probe.lens, values)).any():
                experiment = f"the sides differ on {model.call.dtype} inputs where nothing else can round"
                finding = Finding(probe.choice.cause, probe.choice.stage, probe.seen, experiment=experiment)
                found.append((probe.choice, finding))
    return found


def _on_simpler_calls(lab: Lab, trial: Trial) -> Iterator[tuple[Choice, Finding]]:
    """Differences that show on the same rows under fewer options or in float32."""
    lineage = [call for call in _lineage(lab, trial.call) if call.model().classes == trial.call.model().classes]
    for call in lineage:
        model, pair = call.model(), [recover(lab, side, call) for side in (lab.candidate, lab.reference)]
        names = [name for name in model.outputs if all(name in each.replayed for each in pair)]
        theirs, ours = (model.program(each.assignment, names).assignment for each in pair)
        found = [choice for choice in theirs if choice in ours and theirs[choice] != ours[choice]]
        if found and call is not trial.call:
            simpler = f"in {call.dtype}" if call.dtype != trial.call.dtype else "with fewer options"
            experiment = f"a replay has it for the same call {simpler}"
            for c in found:
                if c.cause != "semantics":
                    yield c, Finding(c.cause, c.stage, deed(c, theirs[c]), deed(c, ours[c]), experiment=experiment)
            break
    for call in lineage:
        if call.dtype == trial.call.dtype:
            yield from lab.remember(("probes", key_of(call)), lambda call=call: _on_probes(lab, call.model()))  # type: ignore[misc]


def _within_rounding(lab: Lab, trial: Trial, replay: Replay) -> list[Finding]:
    findings: list[Finding] = []
    if names := replay.replayed:
        experiment = f"a replay gives both sides' {' and '.join(names)} on ordinary inputs, but not all of this case"
        findings = _switches(trial, replay, names, experiment)
    if set(trial.failing) <= {name for finding in findings for name in finding.outputs}:
        return findings

    def choices_behind(outputs: list[str]) -> set[Choice]:
        return set(replay.on_case[0].model.program(replay.assignments[1], outputs).decisions if outputs else ())

    explained = [name for name in trial.failing if any(name in finding.outputs for finding in findings)]
    forward = [name for name in trial.failing if name in trial.call.outputs]
    relevant = choices_behind([*replay.on_case[0].model.totals, *trial.failing]) - choices_behind(explained)
    leading, ahead = choices_behind(forward) if set(forward).isdisjoint(explained) else set(), 0
    with suppress(OverBudget):
        for choice, finding in _on_simpler_calls(lab, trial):
            if choice in relevant and all(finding[:2] != other[:2] for other in findings):
                findings.insert(ahead if choice in leading else len(findings), finding)
                ahead += choice in leading
    return findings


def indicate(lab: Lab, model: AnyModel | None, trial: Trial, replay: Replay | None, truth: Exact) -> list[Finding]:
    """A large error is never put down to rounding: where there is one, nothing else is listed."""
    large = gross.non_finite(lab, model, trial, truth) + gross.beyond(lab, model, trial, truth)
    named = _named_meanings(trial, replay) if replay else []
    if large and not named:
        return large
    if replay is None or not set(trial.failing) <= set(replay.on_case[0].model.outputs):
        return named
    return named + [f for f in _within_rounding(lab, trial, replay) if all(f[:4] != other[:4] for other in named)]
