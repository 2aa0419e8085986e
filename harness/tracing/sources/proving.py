"""Proving why the calls of one operation differ, when the reference is only its recorded values.

The reference cannot be asked about fresh inputs. So its program is fitted to a few of the recorded calls, and the
others stand for the fresh inputs: other layers' calls, or else the other half of one call's rows. The verifier
names a choice only if it decides enough of those.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from harness.arithmetic.choices import Assignment
from harness.arithmetic.program import differences
from harness.compare import unequal
from harness.diagnose.draws import fresh_draws
from harness.diagnose.families import model_of
from harness.diagnose.lab import Lab, Trial, differing
from harness.diagnose.model import WHOLE_ELEMENTS, AnyModel, Inconclusive
from harness.diagnose.recovery.alternatives import Effort
from harness.diagnose.recovery.recover import recover
from harness.diagnose.recovery.search import Search
from harness.diagnose.samples import Sample, interpreter_for
from harness.diagnose.verify import Claim, Contest, prove, replayed_in_pieces
from harness.errors import counted
from harness.findings import Finding
from harness.ops import Outputs
from harness.ops.cutting import take
from harness.sides.base import Side

_MOST_FITTED, _MOST_KINDS = 4, 3  # calls that one program is fitted to, and pairs of programs for one group
_HELD_OUT_ELEMENTS = 1 << 21
_CANDIDATE, _REFERENCE = 0, 1
_STRAYS = 200  # a program may miss one element in this many of those in which the two runs differ
_THE_REST = Finding(
    "unexplained",
    "The rest",
    "differs in a few more elements, too few to show why",
    evidence="none",
    experiment="the named choices were replayed",
)


def _sample(model: AnyModel, trials: Sequence[Trial], side: int) -> Sample:
    outputs = [trial.expected if side else trial.actual for trial in trials]
    return Sample.of(model, interpreter_for(model, [trial.inputs for trial in trials]), outputs)


def _misses(model: AnyModel, assignment: Assignment, trial: Trial, side: int) -> int:
    sample = _sample(model, [trial], side)
    replayed = sample.replay(model.program(assignment, model.outputs))
    return sum(int(unequal(replayed[name], each).sum()) for name, each in sample.outputs.items())


class _NoMoreEvidence:
    """For the verifier, which would ask both sides about further inputs."""

    def sharpen(self, contests: Sequence[Contest]) -> bool:
        return False

    def is_won_elsewhere(self, contest: Contest) -> bool:
        return False


def _halves(trial: Trial) -> list[Trial]:
    """Two calls of the same shape, each with half of the rows twice. None if an output is a sum over the rows."""
    call = trial.call
    axis = max(call.sample_axes, key=lambda axis: call.input.shape[axis], default=None)
    if axis is None or (size := call.input.shape[axis]) < 2 or any(axis not in call.axes_of(n) for n in trial.actual):
        return []

    def half(rows: Sequence[int]) -> Trial:
        indices = np.resize(rows, size)

        def cut(outputs: Outputs) -> Outputs:
            return {name: np.take(each, indices, call.axes_of(name).index(axis)) for name, each in outputs.items()}

        return Trial(call, take(call, trial.inputs, axis, indices)[1], cut(trial.actual), cut(trial.expected))

    return [half(range(size // 2)), half(range(size // 2, size))]


class _Programs:
    """Both sides' programs for the first of some calls, and for as many of the others as they can be made to give."""

    def __init__(self, model: AnyModel, trials: Sequence[Trial], start: Assignment) -> None:
        self.model, self.trials, self.fitted = model, trials, {0}
        self.assignments = [start, {}]
        self.given = set(range(len(trials)))
        for side in (_CANDIDATE, _REFERENCE):
            self.given &= self._fit(side) if 0 in self.given else set()

    def gives(self, side: int, trial: Trial) -> bool:
        return not _misses(self.model, self.assignments[side], trial, side)

    def _fit(self, side: int) -> set[int]:
        fitted, tried = list[int](), set[int]()
        given = {at for at, trial in enumerate(self.trials) if self.gives(side, trial)}
        while len(tried) < _MOST_FITTED and (missed := sorted(self.given - given - tried)):
            tried.add(missed[0])
            own = list(dict.fromkeys([0, *fitted, missed[0]]))
            samples = [_sample(self.model.for_call(self.model.call), [self.trials[at] for at in own], side)]
            fit = Search(samples).run(self.assignments[side], Effort.COMMON)
            if fit.misfit and missed[0] == 0:
                fit = Search(samples, last_resorts=True).run(self.assignments[side], Effort.THOROUGH)
            if not fit.misfit:
                fitted, self.assignments[side] = own, fit.assignment
                given = {at for at, trial in enumerate(self.trials) if self.gives(side, trial)}
            elif missed[0] == 0:
                break
        self.fitted.update(fitted)
        return given


class _Proof:
    def __init__(self, model: AnyModel, trials: Sequence[Trial], live: Side | None) -> None:
        self.model, self.asked = model, list[Trial]()
        start = self._ask(live, trials[0]) if live else {}
        self.programs = programs = _Programs(model, trials, start)
        if not all(programs.gives(_CANDIDATE, trial) for trial in self.asked):
            self.asked = []
        self.fitted = [trials[at] for at in sorted(programs.fitted)]
        held_out = [trials[at] for at in sorted(programs.given - programs.fitted)]
        self.held_out = held_out[: max(_HELD_OUT_ELEMENTS // model.call.input.size, 1)]

    def _ask(self, live: Side, trial: Trial) -> Assignment:
        """Recovers the candidate's program from the module itself, and keeps its answers to fresh draws."""
        lab = Lab(live, live)
        lab.start_case(self.model.ordinary_values(trial.inputs))
        with suppress(Inconclusive):
            if not differing(lab.ask(trial.call, trial.inputs), trial.actual):
                assignment = recover(lab, live, self.model).assignment
                draws = fresh_draws(lab, self.model, trial, 1)
                self.asked = [Trial(trial.call, draw, lab.ask(trial.call, draw), {}) for draw in draws]
                return assignment
        return {}

    def findings(self) -> dict[int, list[Finding]]:
        """For each call that the named choices give, but for a few elements at most."""
        model, programs = self.model, self.programs
        if 0 not in programs.given or not self.held_out:
            return {}
        fresh = [*self.held_out, *self.asked], self.held_out
        candidate, reference = (
            Claim(assignment, _sample(model, self.fitted, side), [_sample(model, fresh[side], side)], list)
            for side, assignment in enumerate(programs.assignments)
        )
        if (proof := prove(self.fitted[0], candidate, reference, _NoMoreEvidence())) is None or not proof.findings:
            return {}
        named = [replayed_in_pieces(each)._replace(experiment=self._experiment()) for each in proof.findings.values()]
        unequal_choices = differences(*(model.program(each, model.outputs) for each in proof.assignments))
        unnamed = {choice: pair[_REFERENCE] for choice, pair in unequal_choices.items() if choice not in proof.findings}
        assignments = {**proof.assignments[_CANDIDATE], **unnamed}, proof.assignments[_REFERENCE]
        found = {}
        for at, trial in enumerate(programs.trials):
            misses = sum(_misses(model, assignment, trial, side) for side, assignment in enumerate(assignments))
            apart = sum(int(unequal(trial.actual[name], each).sum()) for name, each in trial.expected.items())
            if misses * _STRAYS <= apart:
                but = f"{self._experiment()}; in this module it misses {counted(misses, 'element')}"
                found[at] = [*(each._replace(experiment=but) for each in named), _THE_REST] if misses else named
        return found

    def _experiment(self) -> str:
        rows = len(self.held_out) * self.model.samples
        asked = f", and the module's on {counted(len(self.asked), 'fresh draw')}" if self.asked else ""
        return (
            f"a replay gives each run's recorded bits, also in {counted(rows, 'row')} that it was not fitted to{asked}"
        )


def proven_findings(trials: Sequence[Trial], sides: Sequence[Side | None]) -> list[Sequence[Finding]]:
    """For each of the calls, which are alike but for their values. `sides` compute the candidate's."""
    found: list[Sequence[Finding]] = [() for _ in trials]
    waiting = list(range(len(trials)))
    for _ in range(_MOST_KINDS):
        if not waiting or (model := model_of(trials[waiting[0]].call)) is None:
            break
        if math.prod(model.sizes.values()) > WHOLE_ELEMENTS:  # a search replays it hundreds of times
            break
        own, live = [trials[at] for at in waiting], sides[waiting[0]]
        with np.errstate(all="ignore"):
            proof = _Proof(model, own, live) if len(own) > 1 else None
            findings = proof.findings() if proof else {}
            if (proof is None or (0 in proof.programs.given and not proof.held_out)) and (halves := _halves(own[0])):
                by_half = _Proof(model, halves, live).findings()
                findings = {0: max(by_half.values(), key=len)} if len(by_half) == 2 else {}
        for at, each in findings.items():
            found[waiting[at]] = each
        if not findings:  # the others are likely to be as hard
            break
        waiting = [at for at in waiting[1:] if not found[at]]
    return found
