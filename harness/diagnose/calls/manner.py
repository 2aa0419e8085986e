"""Does a residual come from how the call was made? Each experiment makes the same call more plainly."""

import json
from collections.abc import Callable, Sequence

from harness.diagnose.calls.reruns import attempt, changed, differ_grossly, repeats_itself, unrepeatable
from harness.diagnose.lab import Trial
from harness.diagnose.verify import observed
from harness.errors import one_of
from harness.findings import Diagnosis, Finding
from harness.ops import GRADIENT, Call, Inputs, Outputs
from harness.ops.manner import UPSTREAM
from harness.sides.base import Side
from harness.sides.usage import AFTER, AGAIN

_WORDS = {UPSTREAM: "upstream gradient"}


def _once(call: Call) -> Call:
    return call.made(usage="plain") if call.manner.usage == "twice" else call


def _packed(call: Call) -> Call:
    usage = call.manner.usage
    return call.made(layout="packed", placements=(), usage="plain" if usage == "sum_backward" else usage)


def _with_gradient(call: Call) -> Call:
    return call.made(usage="plain") if call.manner.usage == "no_grad" else call


def _input_gradient_only(call: Call) -> Call:
    return call.made(gradients="input") if call.gradients.keys() - {GRADIENT} else call


def _roles(roles: Sequence[str]) -> str:
    return one_of([_WORDS.get(role, role) for role in roles], "and")


def overwrites(roles: Sequence[str]) -> Finding:
    finding = Finding(
        "side_effect",
        "Inputs",
        f"overwrites its {_roles(roles)}",
        outputs=tuple(role + AFTER for role in roles),
        experiment="they were compared with their values before",
        detail=f"If that is meant, declare it: OVERWRITES = {json.dumps(roles)} in a module, or overwrites= in Python.",
    )
    return observed(finding)


def _again(outputs: Outputs) -> Outputs:
    return {name.removesuffix(AGAIN): array for name, array in outputs.items() if name.endswith(AGAIN)}


def _second_use(candidate: Side, trial: Trial) -> list[Finding]:
    """What `twice` shows by itself."""
    call, inputs, actual, _ = trial
    after = {name.removesuffix(AFTER): array for name, array in actual.items() if name.endswith(AFTER)}
    if written := list(changed(after, inputs.arrays)):
        return [overwrites(written)]
    again = _again(actual)
    once = attempt(candidate, _once(call), inputs) or actual
    first, second = changed(once, actual), changed(once, again)
    if not (first or second):
        return []
    gross = differ_grossly(once, actual) or differ_grossly(once, again)
    if not gross and not repeats_itself(candidate, _once(call), inputs, once):
        return []  # as with atomic adds
    finding = Finding(
        "side_effect",
        "Second use",
        f"gives another {one_of(dict.fromkeys(first + second), 'and')} than when it is called once",
        outputs=(*first, *(name + AGAIN for name in second)),
        experiment="it was called several times, with other values in between",
    )
    return [observed(finding)]


def _sensitive_roles(side: Side, call: Call, inputs: Inputs, packed: Outputs) -> list[str]:
    """Those whose place alone changes the side's results."""
    roles = []
    for role, array in inputs.arrays.items():
        if placement := call.manner.placement(role, array.shape):
            outputs = attempt(side, _packed(call).made(placements=((role, placement),)), inputs)
            if outputs is None or changed(outputs, packed):
                roles.append(role)
    return roles


def _layout(candidate: Side, reference: Side, trial: Trial, packed: Trial) -> list[Finding]:
    moved = changed(trial.actual, packed.actual), changed(trial.expected, packed.expected)
    if not any(moved) or not repeats_itself(candidate, packed.call, packed.inputs, packed.actual):
        return []
    side, outputs = (candidate, packed.actual) if moved[0] else (reference, packed.expected)
    roles = _sensitive_roles(side, trial.call, trial.inputs, outputs)
    places = [trial.call.manner.placement(role, trial.call.spec(role).shape) for role in roles]
    details = [
        f"The {_roles([role])} alone shows it, at strides {list(place.strides)} and offset {place.offset}."
        for role, place in zip(roles, places, strict=True)
        if place
    ]
    if not changed(packed.actual, packed.expected):
        details.append("On packed tensors the two sides agree.")
    size = "values" if differ_grossly(trial.actual, packed.actual) else "bits"
    finding = Finding(
        "layout",
        "Strides",
        f"gives other {size} than on packed tensors" if moved[0] else "gives the same bits as on packed tensors",
        "gives other bits there" if moved[1] else "does not",
        tuple(dict.fromkeys(moved[0] + moved[1])),
        experiment="the same values were given packed",
        detail=" ".join(details),
    )
    return [observed(finding)]


def _wanted_gradient(candidate: Side, reference: Side, trial: Trial, plain: Trial) -> list[Finding]:
    names = changed(trial.actual, plain.actual)
    if not names or not repeats_itself(candidate, plain.call, plain.inputs, plain.actual):
        return []
    deed, experiment = "gives another result when none is wanted", "the same call was made with a gradient wanted"
    return [observed(Finding("side_effect", "Gradient mode", deed, outputs=names, experiment=experiment))]


def _first_use(candidate: Side, twice: Trial) -> tuple[list[Finding], Trial | None]:
    """What a second use shows, and the call made once. None if the candidate can no longer be read."""
    findings, call = _second_use(candidate, twice), _once(twice.call)
    names = [name for name in twice.expected if not name.endswith((AGAIN, AFTER))]
    actual, expected = ({name: side[name] for name in names} for side in (twice.actual, twice.expected))
    if findings and (once := attempt(candidate, call, twice.inputs)):
        is_readable = repeats_itself(candidate, call, twice.inputs, once)
        return findings, Trial(call, twice.inputs, once, expected) if is_readable else None
    if not findings and not changed(actual, expected):  # only the second uses differ, by chance
        sides = {"candidate": twice.actual, "reference": twice.expected}
        findings = [unrepeatable(who, moved) for who, side in sides.items() if (moved := changed(_again(side), side))]
    return findings, Trial(call, twice.inputs, actual, expected)


def _made_plainly(candidate: Side, reference: Side, trial: Trial) -> tuple[list[Finding], list[str], Trial]:
    """What packing the tensors and wanting a gradient show, notes on that, and the plainest call that still matters."""
    findings, notes = list[Finding](), []
    for simpler, experiment, words in (
        (_packed, _layout, "on packed tensors"),
        (_with_gradient, _wanted_gradient, "with a gradient wanted"),
    ):
        call = simpler(trial.call)
        if call == trial.call or not changed(trial.actual, trial.expected):
            continue
        actual, expected = (attempt(side, call, trial.inputs) for side in (candidate, reference))
        if actual is None or expected is None:
            continue
        plain = Trial(call, trial.inputs, actual, expected)
        found = experiment(candidate, reference, trial, plain)
        notes.append(f"Called {words}, the sides give {'other' if found else 'the same'} bits.")
        if found or experiment is _layout:
            findings, trial = findings + found, plain
    return findings, notes, trial


def explain(candidate: Side, reference: Side, trial: Trial, arithmetic: Callable[[Trial], Diagnosis]) -> Diagnosis:
    """`arithmetic` explains what is left, on a packed call that is made once."""
    is_twice = trial.call.manner.usage == "twice"
    findings, once = _first_use(candidate, trial) if is_twice else ([], trial)
    if once is None:
        return Diagnosis(tuple(findings))
    more, notes, plain = _made_plainly(candidate, reference, once)
    findings += more
    if not changed(plain.actual, plain.expected):
        return Diagnosis(tuple(findings), tuple(notes))
    rest = arithmetic(plain)
    others = list(rest.findings)
    if changed(trial.actual, plain.actual) or changed(trial.expected, plain.expected):  # a replay of other bits
        others = [finding.only_indicated("on the plain call") for finding in others]
    if findings and not others:
        findings[0] = findings[0]._replace(evidence="indicated")  # it is not all that differs
    ordered = findings + others if is_twice or differ_grossly(trial.actual, plain.actual) else others + findings
    return rest._replace(findings=tuple(ordered), experiments=(*notes, *rest.experiments))


_PLAINER = (
    (_once, "side_effect", "Second use", "raises", "it runs when it is used once"),
    (_packed, "layout", "Strides", "raises unless its tensors are packed", "it runs when they are"),
    (_with_gradient, "side_effect", "Gradient mode", "raises when none is wanted", "it runs when one is"),
    (_input_gradient_only, "api_mapping", "Gradients", "gives only the input's", "it runs when no other is wanted"),
)


def explain_error(candidate: Side, call: Call, inputs: Inputs) -> Diagnosis | None:
    """For a candidate that raised: does it run once the call is plainer?"""
    for simpler, cause, stage, deed, experiment in _PLAINER:
        if (plain := simpler(call)) != call and attempt(candidate, plain, inputs) is not None:
            return Diagnosis((observed(Finding(cause, stage, deed, experiment=experiment)),))
        call = plain
    return None
