"""Narrowing a difference in a step's own code down to the calls there."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from harness.errors import one_of
from harness.ops import OPERATIONS
from harness.tracing.models.own_code import FUSED_ATTENTION
from harness.tracing.models.records import OwnCall, Step
from harness.tracing.sources.differences import Difference
from harness.tracing.sources.operands import ROLES, ROUNDING
from harness.tracing.sources.pairing import Paired

Part: TypeAlias = Literal["before attention", "attention", "rest"]
_MOST_NAMED = 5


def _is_after_the_attention(difference: Difference) -> bool:
    pair = difference.blamed
    assert pair is not None and pair.step.attention is not None
    return difference.at is pair or difference.at.step.place > pair.step.attention.end


def unequal_operands(pair: Paired) -> list[str]:
    """Not one that is only scaled, since runs apply the attention's scale at different points."""
    gaps = ((role, pair.operands.get(role)) for role in ROLES)
    return [role for role, gap in gaps if gap and (gap.factor == 1 or gap.relative <= ROUNDING)]


def part_of(difference: Difference) -> Part:
    pair = difference.blamed
    if difference.boundary == "operand":
        return "before attention"
    if pair is None or difference.is_backward or difference.through or not pair.operands:
        return "rest"
    is_a_cache = difference.boundary == "written" or difference.path not in ("output", "output.0")
    if difference.at is pair and is_a_cache and unequal_operands(pair):
        return "before attention"
    if not _is_after_the_attention(difference):
        return "rest"
    if any((gap := pair.operands[role]) and gap.relative > ROUNDING for role in unequal_operands(pair)):
        return "before attention"
    return "attention" if pair.operands.get("result") else "rest"


def _calls_in(step: Step, part: Part) -> list[OwnCall]:
    """A function is noted as it returns, so the one around the attention comes just after it."""
    attention = step.attention
    if attention is None or attention.end < 0 or part == "rest":
        return step.calls
    if part == "before attention":
        return step.calls[: attention.start]
    around = [call for call in step.calls[attention.end + 1 : attention.end + 2] if not call.is_operator]
    return [*step.calls[attention.start : attention.end + 1], *around]


def _differing(pair: Paired, part: Part) -> tuple[list[OwnCall], list[OwnCall]]:
    """Each run's calls that give what no call of the other gives. All, if the runs' digests cannot be compared."""
    sides = pair.step, pair.theirs
    known = [{result for call in step.calls for result in call.results} for step in sides]
    ours, theirs = (
        [
            call
            for call in _calls_in(step, part)
            if part == "attention" or not pair.lines_up or not others >= set(call.results)
        ]
        for step, others in zip(sides, known[::-1], strict=True)
    )
    return ours, theirs


def _listed(calls: Sequence[OwnCall], part: Part) -> str:
    if part == "attention":
        within = [f" in {call.name}" for call in calls if not call.is_operator]
        return "".join([one_of([call.name for call in calls if call.is_operator], "and"), *within])
    names = list(dict.fromkeys(call.name for call in calls))
    return one_of(names[:_MOST_NAMED] + ["more"] * (len(names) > _MOST_NAMED), "and")


def deeds_in(pair: Paired, part: Part) -> tuple[str, str]:
    """What each run calls there, as verb phrases. Empty where no call was seen."""
    ours, theirs = (_listed(calls, part) if calls else "" for calls in _differing(pair, part))
    if ours and ours == theirs:
        is_known = part == "attention" or pair.lines_up
        return f"gets other values from {ours}" if is_known else f"calls {ours} there, as the reference does", ""
    return ours and f"calls {ours}", theirs and f"calls {theirs}"


def calls_alike(pair: Paired) -> bool:
    ours, theirs = ([call.name for call in step.calls if call.is_operator] for step in (pair.step, pair.theirs))
    return ours == theirs


def operation_in(pair: Paired, part: Part) -> str:
    """One of ours, if both runs first part in a call of it."""
    if part == "attention":
        return FUSED_ATTENTION if FUSED_ATTENTION in OPERATIONS else ""
    ours, theirs = _differing(pair, part)
    if pair.lines_up and ours and theirs and ours[0].given and ours[0][:3] == theirs[0][:3]:
        return ours[0].name
    return ""
