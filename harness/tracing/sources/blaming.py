"""From the differences that were seen to the places that made them. What the runs were given comes first."""

from dataclasses import dataclass, field
from typing import Literal

from harness.diagnose.verify import observed
from harness.findings import Finding
from harness.store.traces import Remark
from harness.tracing.models.records import ModuleInfo, Values
from harness.tracing.sources.comparing import Comparer
from harness.tracing.sources.differences import Difference
from harness.tracing.sources.names import is_within, parent_of
from harness.tracing.sources.narrowing import Part, part_of
from harness.tracing.sources.pairing import Paired
from harness.tracing.sources.weights import Unequal

_BY_DIGEST = "their digests were compared"


@dataclass(eq=False)
class Suspect:
    """A source before its diagnosis."""

    module: str
    backward: bool
    part: Part | Literal["given"]  # given: the runs got different things there
    order: float
    differences: list[Difference] = field(default_factory=list)
    findings: dict[Finding, None] = field(default_factory=dict)  # those that need no experiment
    place: str = ""


def _weight_finding(unequal: Unequal, owner: str) -> Finding:
    ours, theirs = unequal.values
    stage = f"{'Buffer' if unequal.is_buffer else 'Parameter'} {unequal.name.removeprefix(owner).lstrip('.')}"
    deeds = "has other values", ""
    if ours.shape != theirs.shape:
        deeds = f"has it as {ours}", f"has it as {theirs}"
    elif ours.dtype != theirs.dtype:
        deeds = f"has it in {ours.dtype}", f"has it in {theirs.dtype}"
    detail = "It was equal at first, so the runs updated it differently." if unequal.is_updated else ""
    return observed(
        Finding("buffer" if unequal.is_buffer else "weight", stage, *deeds, experiment=_BY_DIGEST, detail=detail)
    )


def _reads(pair: Paired, name: str) -> bool:
    """Whether the step's own code may have read this parameter or buffer."""
    if any(name in call.weights for call in pair.step.calls):
        return True
    return is_within(name, pair.step.module) and not any(is_within(name, each.step.module) for each in pair.children)


def _lone_mask(pair: Paired) -> str:
    """A mask that only one run gave the model, if this step has a mask that could not be compared."""
    call = pair.outermost
    lone = sorted(path for path in call.step.inputs.keys() ^ call.theirs.inputs.keys() if "mask" in path)
    return lone[0] if lone and call.masks_differ and any("mask" in path for path in pair.uncompared) else ""


class Blame:
    def __init__(self, comparer: Comparer, infos: dict[str, ModuleInfo]) -> None:
        self.untold: dict[Remark, None] = {}
        self._comparer, self._infos = comparer, infos
        self._suspects: dict[tuple[str, bool, str], Suspect] = {}
        self._gradients_differ = any(each.is_backward for each in comparer.differences)
        self._other_cache = next((d for d in comparer.differences if d.boundary == "held" and not d.blamed), None)
        self._operands_differ = {each.at.step.module for each in comparer.differences if each.boundary == "operand"}

    def suspects(self, last_state: Values) -> list[Suspect]:
        for order, difference in enumerate(self._comparer.differences):
            self._place(order, difference)
        for call, unequal in self._comparer.weights.unequal.items():
            for each in unequal:
                if each.counts_alone and not self._follows_from_gradients(each):
                    self._weight(each, self._order_of(call, each))
        calls = self._comparer.weights.unequal
        if not self._suspects and not self.untold and all(call.lines_up for call in calls):
            for each in self._comparer.weights.left_unequal(last_state):
                self._weight(each, 0)
        return sorted(self._suspects.values(), key=lambda suspect: suspect.order)

    def _follows_from_gradients(self, unequal: Unequal) -> bool:
        return unequal.is_updated and self._gradients_differ

    def _order_of(self, call: Paired, unequal: Unequal) -> float:
        steps = self._comparer.pairing.steps.values()
        first = next((step.id for step in steps if step.module == self._owner(unequal)), call.step.id)
        later = (
            order
            for order, each in enumerate(self._comparer.differences)
            if each.at.step.id > first or each.is_backward
        )
        return next(later, len(self._comparer.differences)) - 1 / (2 + first)

    def _owner(self, unequal: Unequal) -> str:
        name = parent_of(unequal.name)
        while name and not (name in self._infos and self._infos[name].is_followed):
            name = parent_of(name)
        return name

    def _suspect(self, module: str, backward: bool, part: Part | Literal["given"], order: float) -> Suspect:
        return self._suspects.setdefault((module, backward, part), Suspect(module, backward, part, order))

    def _weight(self, unequal: Unequal, order: float) -> Suspect:
        suspect = self._suspect(owner := self._owner(unequal), False, "given", order)
        suspect.findings[_weight_finding(unequal, owner)] = None
        return suspect

    def _given(self, module: str, order: int, difference: Difference, finding: Finding) -> None:
        suspect = self._suspect(module, difference.is_backward and finding.cause == "input", "given", order)
        suspect.findings[finding] = None
        suspect.differences.append(difference)

    def _inherited(self, pair: Paired, why: str) -> None:
        self.untold[Remark(pair.step.module, f"differs, but {why}")] = None

    def _place(self, order: int, difference: Difference) -> None:
        pair = difference.blamed
        unequal = (
            [each for each in self._comparer.weights.unequal[pair.outermost] if _reads(pair, each.name)] if pair else []
        )
        if pair and unequal and not all(map(self._follows_from_gradients, unequal)):
            for suspect in {self._weight(each, order) for each in unequal}:
                suspect.differences.append(difference)
        elif pair and unequal:
            self._inherited(pair, "its weights were updated with gradients that differ")
        elif pair and pair.step.takes_objects and self._other_cache and self._other_cache.at.step.id <= pair.step.id:
            self._suspects[self._other_cache.at.step.module, False, "given"].differences.append(difference)
        elif difference.may_be_inherited:
            self._inherited(pair or difference.at, "it was given values that differ and could not be replaced")
        elif pair is None:
            stage = f"Gradient of {difference.path}" if difference.is_backward else f"Argument {difference.path}"
            finding = Finding("input", stage, "was given other values", experiment="both were compared")
            self._given(difference.at.step.module, order, difference, observed(finding))
        elif difference.boundary == "random" or (pair.has_other_random_state and pair.step.draws == "itself"):
            finding = Finding("random_state", "Random numbers", "draws them from another state", experiment=_BY_DIGEST)
            if not pair.lines_up:
                finding = finding._replace(
                    candidate="draws them for a call of another shape", experiment="its state moved"
                )
            self._given(pair.step.module, order, difference, observed(finding))
        elif mask := _lone_mask(pair):
            deeds = ("was given it", "was not") if mask in pair.outermost.step.inputs else ("was not given it", "was")
            finding = Finding(
                "input",
                f"Argument {mask}",
                *deeds,
                experiment="the arguments were compared",
                detail="It masks some tokens.",
            )
            self._given(pair.outermost.step.module, order, difference, observed(finding))
        else:
            self._own_code(order, difference, pair)

    def _own_code(self, order: int, difference: Difference, pair: Paired) -> None:
        part, attention = part_of(difference), pair.step.attention
        if (
            part == "attention"
            and attention
            and attention.has_earlier_keys
            and pair.step.module in self._operands_differ
        ):
            self._inherited(pair, "its attention read keys from a cache, and those may differ")
        else:
            self._suspect(pair.step.module, difference.is_backward, part, order).differences.append(difference)
