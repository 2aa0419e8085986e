"""What can be said of a source without a proof: where it shows, what each run calls there, and how far each is off."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from harness.diagnose.verify import observed
from harness.errors import one_of
from harness.findings import Finding
from harness.tracing.models.records import ModuleInfo
from harness.tracing.sources.differences import Difference
from harness.tracing.sources.gaps import epsilon_of
from harness.tracing.sources.narrowing import Part, calls_alike, deeds_in, unequal_operands
from harness.tracing.sources.operands import ROLES
from harness.tracing.sources.pairing import Paired

_FAR = 0.05  # relative. No rounding in a common dtype goes further
_TIMES = 16  # a run that is this many times further from float64 than the other does not just round differently
_ROUNDINGS = 2  # epsilons that a half type's roundings may come to. In a wider type long sums give more
_HALVES = 1e-4  # their epsilons are above this


class Distances(NamedTuple):
    """From float64, as the norm of the error over the norm of the value."""

    candidate: float
    reference: float
    is_exact: bool  # from the operation's exact value. Otherwise from the candidate's own code in float64


def place_of(difference: Difference, module: str) -> str:
    child = difference.at.step.module.removeprefix(f"{module}." if module else "")
    is_own = difference.at.step.module == module
    path = difference.path.removeprefix(f"{module}." if difference.boundary == "parameter" else "")
    return {
        "input": f"its {path}" if is_own else f"the {path} that it gives {child}",
        "output": f"its {path}" if is_own else f"the {path} of {child or 'the model'}",
        "written": f"what it leaves in {path}",
        "held": f"its {path}",
        "operand": f"the {path} of its attention",
        "random": "its random numbers",
        "upstream": f"the gradient of its {path}" if is_own else f"the gradient of the {path} of {child}",
    }.get(difference.boundary, f"the gradient of its {path}")


def _matters(name: str, values: tuple[object, object], pair: Paired, ours: ModuleInfo) -> bool:
    """Flags such as use_cache seldom do, nor the many attributes of a module that has others inside it."""
    if name == "training":
        return any(step.draws != "no" for step in (pair.step, pair.theirs)) or "momentum" in ours.settings
    kinds = set(map(type, values))
    return float in kinds or (bool not in kinds and pair.step.last == pair.step.id)


def _settings(pair: Paired, ours: ModuleInfo, theirs: ModuleInfo) -> Finding | None:
    """An argument or attribute that differs and is likely to matter."""
    sides: list[tuple[str, Mapping[str, object], Mapping[str, object]]] = []
    if pair.lines_up:
        sides.append(("Arguments", pair.step.options, pair.theirs.options))
    for stage, own, others in (*sides, ("Attributes", ours.settings, theirs.settings)):
        unequal = (name for name in own if name in others and own[name] != others[name] and own[name] == own[name])
        if names := [name for name in unequal if _matters(name, (own[name], others[name]), pair, ours)]:
            first, second = (one_of([f"{name}={side[name]}" for name in names], "and") for side in (own, others))
            cause = "input" if stage == "Arguments" else "semantics"
            return Finding(cause, stage, f"has {first}", f"has {second}", experiment="they were compared")
    return None


def observation(difference: Difference, ours: ModuleInfo, theirs: ModuleInfo) -> Finding | None:
    """A cause that the records show without any experiment."""
    pair = difference.blamed
    assert pair is not None
    if difference.boundary == "cut":
        deeds = ("gives none", "gives one") if difference.is_the_candidates else ("gives one", "gives none")
        return observed(
            Finding("semantics", f"Gradient of {difference.path}", *deeds, experiment="both graphs were walked")
        )
    if difference.through == "writing":
        deeds = ("changes it", "leaves it") if pair.step.written else ("leaves it", "changes it")
        return Finding("side_effect", "Its input", *deeds, experiment="it was read again, and its next user differs")
    if difference.through == "parts":
        experiment = "its edges in the graph were counted, and the sum around it differs by no more than rounding"
        return Finding(
            "reduction_order", "Its input's gradient", "hands it to autograd in other parts", experiment=experiment
        )
    if difference.their_dtype not in ("", difference.value.dtype):
        deeds = f"gives {difference.value.dtype}", f"gives {difference.their_dtype}"
        return observed(Finding("shape_or_dtype", "Dtype", *deeds, experiment="the dtypes were compared"))
    scales = [step.attention.scale if step.attention else None for step in (pair.step, pair.theirs)]
    if (
        scales[0]
        and scales[1]
        and pair.operands.get("result")
        and not pair.operands.get("query")
        and not math.isclose(scales[0], scales[1], rel_tol=1e-6)
    ):
        deeds = f"scales the scores by {scales[0]:.6g}", f"scales them by {scales[1]:.6g}"
        return Finding("semantics", "Attention", *deeds, experiment="the calls' arguments were compared")
    return _settings(pair, ours, theirs)


def _is_rounding(near: float, far: float, unit: float, largest: float) -> bool:
    """`largest` is the difference in any call, of which only one was held against float64."""
    usual = unit * (_ROUNDINGS if unit > _HALVES else 32 * _ROUNDINGS)
    is_small = far <= usual or (far <= min(_FAR, 4 * near) and largest >= near / 4)
    return is_small and largest <= max(usual, 4 * far)


def _cause(difference: Difference, distances: Distances | None, is_the_same_code: bool, largest: float) -> str:
    gap, unit = difference.gap, epsilon_of(difference.value.dtype)
    if gap.size and (not unit or (gap.factor != 1 and gap.relative > unit)):
        return "semantics"
    if gap.relative == math.inf:
        return "non_finite" if distances and min(distances[:2]) < math.inf == max(distances[:2]) else "unexplained"
    if distances is None:
        return "semantics" if gap.relative > 4 * _FAR else "unexplained"
    near, far = sorted(distances[:2])
    if _is_rounding(near, far, unit, largest):
        return "batch_dependence" if is_the_same_code else "rounding"
    if far > _TIMES * near and far == distances.candidate and not distances.is_exact:
        return "precision"  # with more digits, its own code gives the reference's values
    return "semantics" if far > max(_FAR, 4 * near) else "unexplained"


def _sentences(difference: Difference, part: Part, distances: Distances | None, why_not: str) -> list[str]:
    pair, gap, sentences = difference.blamed, difference.gap, []
    assert pair is not None
    if part == "attention" and all(role in pair.operands and not pair.operands[role] for role in ROLES):
        is_cached = any(
            step.attention and step.attention.has_earlier_keys for _, step in [(None, pair.step), *pair.partners]
        )
        what = "queries, and the same keys and values for the new tokens" if is_cached else "query, key and value"
        sentences.append(f"Both runs give it the same {what}.")
    if part == "before attention":
        sentences.append(f"The attention then gets another {one_of(unequal_operands(pair), 'and')}.")
    if gap.factor != 1:
        sentences.append(f"The candidate's values are about {gap.factor:.4g} times the reference's.")
    if distances and (unit := epsilon_of(difference.value.dtype)):
        what = "the exact value" if distances.is_exact else "the candidate's own code in float64"
        ours, theirs = (f"{each / unit:,.{2 if each < 100 * unit else 0}f}" for each in distances[:2])
        sentences.append(f"From {what}, the candidate is {ours} epsilons away and the reference {theirs}.")
    elif why_not:
        sentences.append(f"It was not run in float64: {why_not.rstrip('.')}.")
    if difference.is_backward and pair.has_forward_difference:
        sentences.append("Its forward pass differs too.")
    if pair.has_unpaired_children:
        sentences.append("Its code includes the modules inside it that could not be paired.")
    if pair.uncompared and pair.lines_up:
        sentences.append(
            f"The runs pass {one_of(dict.fromkeys(pair.uncompared), 'and')} in forms that were not compared."
        )
    return sentences


def indication(
    difference: Difference,
    part: Part,
    infos: tuple[ModuleInfo, ModuleInfo],
    distances: Distances | None,
    why_not: str,
    largest: float,
) -> Finding:
    pair, (ours, theirs) = difference.blamed, infos
    assert pair is not None
    is_the_same_code = not pair.lines_up and ours[:3] == theirs[:3] and calls_alike(pair)
    is_the_same_code &= part == "attention" or pair.step.last == pair.step.id  # no other code is seen well enough
    deeds = ("", "") if difference.is_backward else deeds_in(pair, part)
    if ours.is_compiled != theirs.is_compiled:
        deeds = ("is compiled", "is not") if ours.is_compiled else ("is not compiled", "is")
    elif ours.kind != theirs.kind and not all(deeds):
        deeds = f"is of the class {ours.kind}", f"is of the class {theirs.kind}"
    elif not any(deeds):
        deeds = "gives other values", ""
    sentences = _sentences(difference, part, distances, why_not)
    if not pair.lines_up:
        sentences.insert(0, "The runs take these tokens in calls of different shapes.")
    stage = "Backward pass" if difference.is_backward else "Its own code" if part == "rest" else part.capitalize()
    cause = _cause(difference, distances, is_the_same_code, largest)
    if cause == "semantics" and "itself" in (pair.step.draws, pair.theirs.draws) and difference.gap.factor == 1:
        cause = "random_state"
        sentences.insert(0, "It draws random numbers, which it may do in another way.")
    experiment = "it was held against float64" if distances else "both runs' values were compared"
    evidence = "none" if cause == "unexplained" else "indicated"
    return Finding(cause, stage, *deeds, evidence=evidence, experiment=experiment, detail=" ".join(sentences))
