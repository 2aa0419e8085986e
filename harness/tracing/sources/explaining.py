"""The order of the experiments on each suspect, which make it a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import nn

from harness.diagnose.changes import key_of
from harness.errors import ZeroulpError, error_text
from harness.findings import Finding
from harness.ops.dtypes import widen
from harness.store.traces import Gap, Source
from harness.tracing.folder import CaptureFolder
from harness.tracing.models.records import ModuleInfo
from harness.tracing.models.snapshots import Snapshots
from harness.tracing.models.values import tensor_of
from harness.tracing.sources.blaming import Suspect
from harness.tracing.sources.comparing import Comparer
from harness.tracing.sources.differences import Difference
from harness.tracing.sources.evidence import Evidence, Gatherer
from harness.tracing.sources.gaps import gap_between, numbers
from harness.tracing.sources.names import is_within
from harness.tracing.sources.narrowing import operation_in
from harness.tracing.sources.proving import proven_findings
from harness.tracing.sources.reruns import in_float64
from harness.tracing.sources.standing_in import by_stand_ins
from harness.tracing.sources.wording import Distances, indication, observation, place_of

_IN_FLOAT64 = ("input", "output", "operand", "gradient")  # the boundaries that a rerun can reach


@dataclass(frozen=True)
class LiveModel:
    """What lets the candidate be run again."""

    model: nn.Module
    snapshots: Snapshots
    updated: Sequence[str]  # the parameters that have changed since the first call
    device: str  # cpu or cuda
    cases: Path
    max_bytes: int


def _main(suspect: Suspect) -> Difference:
    """The largest of those whose values were kept."""
    pool = [each for each in suspect.differences if each.boundary == "cut"] or suspect.differences
    calls = list(dict.fromkeys(each.blamed for each in pool))[:2]
    return max(
        (each for each in pool if each.blamed in calls),
        key=lambda d: (not d.through, d.ours is not None, d.boundary != "parameter", d.path != "key", d.gap.size),
    )


class Explainer:
    def __init__(self, comparer: Comparer, infos: dict[str, ModuleInfo], live: LiveModel | None) -> None:
        self.notes: dict[str, None] = {}
        self._comparer, self._infos, self._live = comparer, infos, live
        self._gatherer = Gatherer(live.model, comparer) if live else None
        self._cases: CaptureFolder | None = None

    def sources(self, suspects: Sequence[Suspect]) -> list[Source]:
        evidence = {suspect: found for suspect in suspects if (found := self._evidence(suspect))}
        diagnosed, saved, sources = self._diagnosed(evidence), dict[object, str](), []
        for suspect in suspects:
            findings = list(suspect.findings) or diagnosed.get(suspect, [])
            if not findings or (suspect in diagnosed and findings[0].evidence != "proven"):
                findings.append(self._without_proof(suspect, evidence.get(suspect)))
            first = suspect.differences[0] if suspect.differences else None
            operation, case = "", ""
            if found := evidence.get(suspect):
                key = found.op, key_of(found.call), suspect.backward, findings[0].key
                operation, case = found.op, "" if key in saved else saved.setdefault(key, self._save(found))
            elif first and first.blamed and suspect.part != "given" and not suspect.backward:
                operation = operation_in(first.blamed, suspect.part)
            gaps = [each.gap for each in suspect.differences if first and each.place == first.place]
            sources.append(
                Source(
                    suspect.module,
                    self._infos[suspect.module].kind,
                    operation,
                    suspect.backward,
                    place_of(first, suspect.module) if first else "",
                    max(gaps, key=lambda gap: gap.relative, default=Gap()),
                    len({each.blamed or each.at for each in suspect.differences}),
                    tuple(findings),
                    case,
                )
            )
        return sources

    def _infos_of(self, difference: Difference) -> tuple[ModuleInfo, ModuleInfo]:
        pair = difference.blamed or difference.at
        return self._infos[pair.step.module], self._comparer.reference.ending.modules[pair.theirs.module]

    def _cannot_rerun(self, difference: Difference) -> str:
        pair, live = difference.blamed, self._live
        if live is None or pair is None:
            return ""
        if any(is_within(name, pair.step.module) for name in live.updated):
            return "its weights have changed since"
        return "" if pair.step.id in live.snapshots.kept else "its arguments were not kept"

    def _evidence(self, suspect: Suspect) -> Evidence | None:
        if not (self._live and self._gatherer) or suspect.part == "given":
            return None
        main = _main(suspect)
        if main.blamed is None or main.through or main.boundary == "cut":
            return None
        try:
            if suspect.part == "attention":
                return self._gatherer.of_attention(main.blamed)
            if self._cannot_rerun(main) or main.at is not main.blamed:
                return None
            own = [each for each in suspect.differences if each.blamed is main.blamed]
            return self._gatherer.of_module(main.blamed, self._live.snapshots.kept[main.blamed.step.id], own)
        except Exception as error:  # a verdict stands even where a module trips the experiments up
            self.notes[f"A module's operation could not be looked for: {error_text(error, 200)}"] = None
            return None

    def _diagnosed(self, evidence: dict[Suspect, Evidence]) -> dict[Suspect, list[Finding]]:
        """Modules that are alike are diagnosed together, since each one's values are evidence for the others."""
        groups: dict[object, list[Suspect]] = {}
        for suspect, found in evidence.items():
            if found.trial:
                key = self._infos[suspect.module][:3], key_of(found.call), suspect.backward
                groups.setdefault(key, []).append(suspect)
        diagnosed = {}
        for group in groups.values():
            try:
                all_findings = self._findings([evidence[each] for each in group], _main(group[0]))
            except Exception as error:
                self.notes[f"A diagnosis stopped at a fault of zeroulp's: {error_text(error, 200)}"] = None
                continue
            for suspect, findings in zip(group, all_findings, strict=True):
                others = evidence[suspect].call.outputs.keys() if suspect.backward else set()
                diagnosed[suspect] = [each for each in findings if not (each.outputs and others >= set(each.outputs))]
        return diagnosed

    def _findings(self, group: list[Evidence], first: Difference) -> list[Sequence[Finding]]:
        trials, sides = [each.trial for each in group if each.trial], [each.live for each in group]
        proven = proven_findings(trials, sides)
        is_known = observation(first, *self._infos_of(first)) is not None
        if any(proven) or is_known or not first.at.lines_up or self._live is None:  # a stand-in gets only one shape
            return proven
        return by_stand_ins(trials, sides[0], self._live.device)

    def _without_proof(self, suspect: Suspect, evidence: Evidence | None) -> Finding:
        main = _main(suspect)
        assert main.blamed is not None and suspect.part != "given"
        infos = self._infos_of(main)
        if seen := observation(main, *infos):
            return seen
        distances, why_not = None, self._cannot_rerun(main)
        try:
            distances = self._from_the_exact_value(evidence) or (None if why_not else self._from_float64(main))
        except Exception as error:
            why_not = error_text(error, 120)
        largest = max(each.gap.relative for each in suspect.differences if each.place == main.place)
        return indication(main, suspect.part, infos, distances, why_not, largest)

    def _from_the_exact_value(self, evidence: Evidence | None) -> Distances | None:
        if evidence is None or (trial := evidence.trial) is None:
            return None
        name = next((name for name in trial.failing if name in trial.call.gradients), trial.failing[0])
        truth = evidence.exact(name)
        ours, theirs = (gap_between(widen(side[name]), truth).relative for side in (trial.actual, trial.expected))
        return Distances(ours, theirs, True) if min(ours, theirs) < 0.05 else None

    def _from_float64(self, difference: Difference) -> Distances | None:
        pair, live, upstream = difference.blamed, self._live, None
        if not (pair and live and self._gatherer) or difference.ours is None or difference.theirs is None:
            return None
        if difference.boundary not in _IN_FLOAT64 or not difference.value.is_float:
            return None
        if difference.boundary == "operand" and difference.path != "query":
            return None
        if difference.is_backward:
            if (
                pair.children
                or difference.at is not pair
                or not difference.is_whole
                or (found := self._gatherer.upstream_of(pair)) is None
            ):
                return None
            upstream = tensor_of(*found)
        steps = self._comparer.pairing.steps
        children = [steps[at] for at in range(pair.step.id + 1, pair.step.last + 1) if steps[at].parent == pair.step.id]
        truth = in_float64(live.model, children, live.snapshots.kept[pair.step.id], difference, upstream)
        where = slice(None) if difference.paired is None else difference.paired
        wide = np.reshape(truth.numpy(force=True), -1)[where]
        both = (numbers(difference.value, each).reshape(-1)[where] for each in (difference.ours, difference.theirs))
        ours, theirs = (gap_between(each, wide).relative for each in both)
        return Distances(ours, theirs, False)

    def _save(self, evidence: Evidence) -> str:
        """Gives the case's id, or nothing if it does not fit."""
        assert self._live is not None
        arrays = evidence.inputs.arrays if evidence.call.gradients else evidence.inputs.tensors
        try:
            self._cases = self._cases or CaptureFolder(self._live.cases, self._live.max_bytes)
            return self._cases.add_case(evidence.call, arrays)
        except (ZeroulpError, OSError) as error:
            self.notes[f"A case was not saved: {error_text(error, 200)}"] = None
            return ""
