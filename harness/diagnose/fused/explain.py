"""The order of the experiments on a plain call of linear, a fused head or attention.

1. Run each side again.
2. For linear, recover both sides' orders and put them to the verifier.
3. Look for another function, for sums that round on their way, and for intermediates that are rounded.
4. Report an error that these do not explain, or else go on to the orders of the sums and to the softmax stage.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from harness.compare import unequal
from harness.diagnose.calls.reruns import unrepeatable
from harness.diagnose.changes import key_of
from harness.diagnose.families.products.linear import LinearModel
from harness.diagnose.fused import holding, large, meanings, proof, sums
from harness.diagnose.fused.attention import AttentionParts
from harness.diagnose.fused.head import HeadParts
from harness.diagnose.fused.linear import LinearParts
from harness.diagnose.fused.parts import Parts, Roundings, Shaping
from harness.diagnose.fused.scale import scale_place
from harness.diagnose.fused.stages import stage_findings
from harness.diagnose.hints import gross
from harness.diagnose.lab import Lab, OverBudget, Trial, differing
from harness.diagnose.model import Inconclusive
from harness.errors import InvalidCall
from harness.findings import Diagnosis, Finding
from harness.ops import Call
from harness.ops.cutting import take
from harness.ops.dtypes import HALVES
from harness.ops.products import AttentionCall, HeadCall, LinearCall
from harness.ops.seeded import generate

_PARTS: dict[type, Callable[[Any], Parts[Any]]] = {
    LinearCall: LinearParts,
    HeadCall: HeadParts,
    AttentionCall: AttentionParts,
}
_WHOLE_ELEMENTS = 1 << 23  # a larger case is held against the exact value on a slice, and its orders are not read
_OWN_SHAPE_ELEMENTS = 1 << 16  # up to here, a case whose small call shows no rounding is searched in its own shape
_MANY = 0.1  # of a half output's elements. Steps in float32 move about one in a thousand
_SLICE = 256  # places of each axis


def parts_of(call: Call) -> Parts[Any]:
    return _PARTS[type(call)](call)


class _Held(NamedTuple):
    roundings: Roundings  # the candidate's
    placed: list[Finding]
    unplaced: Finding | None


def _held(lab: Lab, parts: Parts[Any], shapings: list[Shaping]) -> _Held:
    inputs, dtype = generate(parts.call, "normal", 0), parts.call.dtype
    trial = lab.trial(parts.call, inputs)
    if not trial.failing:
        return _Held({}, [], None)
    held = map(partial(holding.Held, parts, inputs), (trial.actual, trial.expected), shapings)
    theirs, ours = map(holding.Reading.of, held)
    many = [name for name in trial.failing if unequal(trial.actual[name], trial.expected[name]).mean() > _MANY]
    unplaced = holding.unplaced(dtype, theirs, ours, many) if dtype in HALVES else None
    return _Held(theirs.roundings, holding.differences(parts, theirs, ours), unplaced)


def _shapings(lab: Lab, parts: Parts[Any]) -> list[Shaping]:
    inputs = generate(parts.call, "peaked", 0)  # a cap hardly moves small values
    trial = lab.trial(parts.call, inputs)
    return [
        meanings.shaping_of(holding.Held(parts, inputs, each, Shaping())) for each in (trial.actual, trial.expected)
    ]


class _Investigation:
    def __init__(self, lab: Lab, trial: Trial) -> None:
        self.lab, self.trial, self.parts = lab, trial, parts_of(trial.call)
        self.failing, self.findings = trial.failing, list[Finding]()
        self.shapings = [Shaping(), Shaping()]
        self.roundings: Roundings = {}  # the candidate's
        self.unplaced: Finding | None = None
        self.chunks: dict[str, int] = {}  # the candidate's, by output
        self.sums = [inner for inner in self.parts.sums() if set(inner.outputs) & set(self.failing)]

    @contextmanager
    def trying(self, what: str) -> Iterator[None]:
        """A side may refuse one experiment's call, and take the next."""
        before = len(self.findings)
        try:
            yield
            self.lab.notes.append(f"Looked for {what}: {'found' if self.findings[before:] else 'no difference'}.")
        except (Inconclusive, InvalidCall) as error:
            self.lab.notes.append(f"Could not look for {what}: {error}")
        except OverBudget:
            self.lab.notes.append(
                f"The probe budget ran out in looking for {what}. A larger --probe-budget may show more."
            )

    def add(self, finding: Finding | None, shown_on: Call | None = None) -> None:
        """Keeps a finding that touches an output which differs. One that names no output touches all."""
        outputs = finding and tuple(name for name in self.failing if name in (finding.outputs or self.failing))
        if finding and outputs:
            if shown_on and shown_on.tensors != self.trial.call.tensors:
                finding = finding.only_indicated(f"on the same call of {list(shown_on.input.shape)}")
            self.findings.append(finding._replace(outputs=outputs))

    def is_explained(self) -> bool:
        return set(self.failing) <= {name for finding in self.findings for name in finding.outputs}

    def other_meanings(self) -> None:
        lab, parts, small = self.lab, self.parts, parts_of(self.parts.small())
        if parts.SHAPED:
            with self.trying("a temperature or a soft cap"):
                self.shapings = lab.remember(("shapings", key_of(small.call)), partial(_shapings, lab, small))
                if self.shapings[0] != self.shapings[1]:
                    self.add(meanings.shaping_finding(parts.SHAPED, *self.shapings), small.call)
        if isinstance(parts, HeadParts) and parts.call.gradients:
            with self.trying("dropped gradients"):
                key = "dropped", parts.call.dtype, parts.call.loss.reduction, tuple(parts.call.gradients)
                self.add(lab.remember(key, partial(meanings.dropped_gradients, lab, parts)))

    def _add_of_a_sum(self, finding: Finding | None) -> None:
        """Two ways to see one sum mostly show the same."""
        if finding and all((f.candidate, f.outputs) != (finding.candidate, finding.outputs) for f in self.findings):
            self.add(finding)

    def rounded_sums(self) -> None:
        is_large = self.trial.call.largest_size > _WHOLE_ELEMENTS
        for inner in (inner for inner in self.sums if inner.shape[0] > 1 or not is_large):  # or it takes too many calls
            with self.trying(f"chunks in {inner.stage.lower()}"):
                finding, count = sums.chunks(self.lab, inner)
                self.chunks |= {name: max(count, self.chunks.get(name, 0)) for name in inner.outputs}
                self._add_of_a_sum(finding)

    def rounded_intermediates(self) -> None:
        call, before = self.parts.call, len(self.findings)
        own = [call] if call.largest_size <= _OWN_SHAPE_ELEMENTS else []
        for parts in map(parts_of, [self.parts.small(), *own]):
            with self.trying(f"rounded intermediates at {list(parts.call.input.shape)}"):
                key = "held", key_of(parts.call), tuple(self.shapings)
                held = self.lab.remember(key, partial(_held, self.lab, parts, self.shapings))
                self.roundings, self.unplaced = held.roundings or self.roundings, held.unplaced or self.unplaced
                for finding in held.placed:
                    self.add(finding, parts.call)
            if self.findings[before:]:
                return

    def _slice(self) -> Trial:
        call, inputs = self.trial.call, self.trial.inputs
        for axis, size in sorted(enumerate(call.axes.sizes), key=lambda item: -item[1]):
            if size > (count := 1 if axis in call.axes.numbers.get("*batch", ()) else _SLICE):
                call, inputs = take(call, inputs, axis, np.arange(count))
        return self.lab.trial(call, inputs)

    def large_errors(self, only_non_finite: bool) -> list[Finding]:
        """Those that nothing so far explains."""
        trial = self.trial if self.trial.call.largest_size <= _WHOLE_ELEMENTS else self._slice()
        truth = large.exact_of(trial)
        found = gross.non_finite(self.lab, None, trial, truth)
        if not only_non_finite:
            rounded = parts_of(trial.call).run(trial.inputs, self.roundings, Shaping()) if self.roundings else {}
            found += large.another_function(self.lab, trial, truth, rounded, self.chunks)
        return found if trial is self.trial else [finding.only_indicated("on a slice") for finding in found]

    def scale(self) -> None:
        call = self.parts.call
        if isinstance(self.parts, AttentionParts):
            with self.trying("where the scale is applied"):
                key = "scale", call.dtype, call.input.shape[-1], call.arguments["scale"]
                self.add(self.lab.remember(key, partial(scale_place, self.lab, self.parts)))

    def orders(self) -> None:
        call = self.trial.call
        for name in self.failing if isinstance(call, LinearCall) else ():
            with self.trying(f"the order of {name}, on a corner"):
                assert isinstance(call, LinearCall)
                self.add(proof.sampled(self.lab, LinearModel(call), name))
        for inner in self.sums if call.largest_size <= _WHOLE_ELEMENTS else ():
            if inner.shape[0] > 1 and not any(
                f.stage == inner.stage or f.outputs == inner.outputs for f in self.findings
            ):
                with self.trying(f"the order of {inner.stage.lower()}"):
                    self._add_of_a_sum(sums.order(self.lab, inner))

    def stage(self, causes: tuple[str, ...] | None = None) -> None:
        if stage := self.parts.stage():
            with self.trying(f"differences in its {stage.call.op}"):
                for finding in stage_findings(self.lab, stage):
                    is_forward = not finding.outputs or stage.call.main_output in finding.outputs
                    outputs = (*self.trial.call.outputs,) * is_forward + tuple(self.trial.call.gradients)
                    if (causes is None or finding.cause in causes) and finding.stage != "Result":
                        self.add(finding._replace(outputs=outputs))

    def run(self) -> list[Finding]:
        self.other_meanings()
        self.rounded_sums()
        self.rounded_intermediates()
        known, self.findings = self.findings, []
        has_other_function = any(finding.cause == "semantics" for finding in known)
        with self.trying("an error beyond rounding"):
            self.findings += self.large_errors(only_non_finite=has_other_function)
        if any(finding.cause == "semantics" for finding in self.findings):
            unnamed, self.findings = self.findings, []
            self.stage(("semantics",))
            return self.findings + unnamed
        self.findings += known
        if has_other_function:
            return self.findings
        if self.trial.call.dtype not in HALVES:
            self.scale()
            self.orders()
            if not self.roundings:  # a rounding to a half type would hide the rest of the stage
                self.stage()
        elif not self.is_explained():
            self.stage()
            if self.unplaced and not self.is_explained():
                self.add(self.unplaced)
            if not self.is_explained():  # an order moves few half results, so it comes last
                self.orders()
        if self.trial.call.dtype in HALVES:
            self.findings.sort(key=lambda finding: finding.cause not in ("non_finite", "precision"))
        return self.findings


def _diagnosis(lab: Lab, trial: Trial) -> Diagnosis:
    call, investigation = trial.call, _Investigation(lab, trial)
    with investigation.trying("results that change from run to run"):
        for who, side, first in (
            ("candidate", lab.candidate, trial.actual),
            ("reference", lab.reference, trial.expected),
        ):
            if changed := differing(lab.run(side, call, trial.inputs), first):
                investigation.findings.append(unrepeatable(who, changed))
    if investigation.findings:
        return Diagnosis(tuple(investigation.findings))
    if isinstance(call, LinearCall):
        with investigation.trying("a proof of the orders"):
            if found := proof.proven(lab, LinearModel(call), trial):
                investigation.findings += found.findings
                return found
    return Diagnosis(tuple(investigation.run()))


def diagnose_product(lab: Lab, trial: Trial) -> Diagnosis:
    """Why two sides' outputs differ, given that their shapes and dtypes agree."""
    lab.start_case()
    with np.errstate(all="ignore"):
        if all(trial.call.axes.sizes):
            diagnosis = _diagnosis(lab, trial)
        else:
            truth = large.exact_of(trial)
            diagnosis = Diagnosis((*gross.non_finite(lab, None, trial, truth), *gross.beyond(lab, None, trial, truth)))
    return diagnosis._replace(experiments=(*lab.notes, f"The candidate was asked for {lab.rows_spent:,} rows."))
