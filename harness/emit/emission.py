"""Cases in, kernels out: recover each call's program, write it, and keep what passes the checks."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.arithmetic.choices import Assignment
from harness.cases.case import Case
from harness.cases.inputs import inputs_of
from harness.diagnose.changes import resized
from harness.diagnose.families import model_of
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel
from harness.diagnose.recovery.recover import expected_of
from harness.emit.builds import Builds
from harness.emit.checks import check, draws_of_each_family, fresh_draws
from harness.emit.empty import plan_for_nothing
from harness.emit.launcher import Plan
from harness.emit.module import CANDIDATE, kernels_of, write_files
from harness.emit.plans import plan_for
from harness.emit.programs import choices_of
from harness.emit.requests import Request, requests_of
from harness.emit.source import Missing, Source
from harness.errors import InvalidCall, Unsupported, UsageError, brief, error_text, one_of
from harness.ops import Call, Inputs
from harness.ops.dtypes import HALVES
from harness.ops.losses import LossCall
from harness.ops.seeded import generate
from harness.sides.base import Side
from harness.sides.environment import reference_environment, take_device
from harness.sides.functional import FUNCTION_NAMES
from harness.sides.named import reference_named
from harness.sides.user_module import UserModule
from harness.store.settings import Settings

_MOST_ELEMENTS = 1 << 19  # of a call at a larger batch size than the case's
_MOST_ROWS = 1 << 12


class Outcome(NamedTuple):
    shown: dict[str, list[str]]  # by case id: the calls for which its kernels hold, the case's own first
    left: dict[str, str]  # by case id: what is missing
    kernels: int


class _Draft(NamedTuple):
    plan: Plan
    call: Call
    model: AnyModel | None  # none if the input is empty
    assignment: Assignment
    values: str  # the family of its ordinary draws


class _Written(NamedTuple):
    case: Case
    call: Call  # as the target takes it
    keys: list[str]  # of the drafts that it needs


class _Emitted(NamedTuple):
    on_the_device: Side
    on_the_host: Side  # only there are races seen


def _rounds_outside_the_module(call: Call) -> bool:
    """In a way that depends on the device: a wide log, or smoothing's sums. A total could hide that from the checks."""
    if not isinstance(call, LossCall) or call.input_kind != "probabilities":
        return False
    return call.dtype not in HALVES or bool(call.smoothing)


@dataclass
class Emission:
    target: Side
    name: str  # of the target
    device: str
    is_on_cuda: bool  # the target is PyTorch on a GPU, or its prediction
    forward_only: bool = False
    tries_other_calls: bool = True  # other batch sizes, and the forward pass alone. No case's verdict rests on them
    source: Source = field(default_factory=Source)
    builds: Builds = field(default_factory=Builds)
    _drafts: dict[str, _Draft] = field(default_factory=dict)  # by the module's key
    _verdicts: dict[str, str] = field(default_factory=dict)  # what is missing, or nothing

    def __post_init__(self) -> None:
        self.lab = Lab(self.target, self.target, self.device)

    def _call_of(self, case: Case) -> Call:
        if case.call is None:
            raise Missing(case.rejection.message.rstrip(".") if case.rejection else "it is no valid call")
        if not case.call.manner.is_packed:
            raise Missing("kernels are written only for packed tensors")
        if self.is_on_cuda and case.call.instability(cuda=True) == "atomics":
            raise Missing("PyTorch adds it by atomics, so its bits are no fixed target")
        if self.is_on_cuda and self.device == "cpu" and _rounds_outside_the_module(case.call):
            raise Missing("part of it is computed outside the module, by PyTorch on a CPU, which lacks a GPU's bits")
        try:
            return self.target.begin_case(case.call.made(gradients="none") if self.forward_only else case.call)
        except Unsupported as error:
            raise Missing(f"the target {str(error).rstrip('.')}") from None

    def _draft(self, request: Request, case: Case) -> _Draft:
        call = request.call
        if not call.input.size:
            outputs = self.target.run(call, generate(call, "normal", 0))
            return _Draft(plan_for_nothing(self.source, request, outputs), call, None, {}, "normal")
        if (model := model_of(call)) is None:
            raise Missing(f"kernels are written for operations on rows, and {call.op} is none")
        if unknown := [name for name in call.gradients if name not in model.outputs]:
            raise Missing(f"zeroulp has no program for the {one_of(unknown, 'and')} of {call.op}")
        values = model.ordinary_values(inputs_of(case)) if case.call and case.call.tensors == call.tensors else "normal"
        self.lab.start_case(values)
        assignment = choices_of(self.lab, model)
        return _Draft(plan_for(self.source, request, model, assignment), call, model, assignment, values)

    def _variations(self, call: Call) -> Iterator[Call]:
        if call.gradients:
            yield call.made(gradients="none")
        if call.sample_axes:
            axis = call.sample_axes[0]
            size = call.input.shape[axis]
            for other in dict.fromkeys([1, size // 2, 2 * size + 1]):
                is_cheap = call.input.size // size * other <= _MOST_ELEMENTS and other <= _MOST_ROWS
                if 0 < other != size and is_cheap:
                    with suppress(InvalidCall):
                        yield resized(call, axis, other)

    def _others_like(self, draft: _Draft) -> Iterator[str]:
        """Drafts the calls that the same kernels may serve: other batch sizes, and the forward pass alone."""
        if draft.model is None or not self.tries_other_calls:
            return
        is_as_expected = draft.assignment == expected_of(self.lab, self.target, draft.model)
        for call in self._variations(draft.call):
            with suppress(Missing):
                (request,), model = requests_of(call), draft.model.for_call(call)
                assignment = expected_of(self.lab, self.target, model) if is_as_expected else draft.assignment
                if call.dtype in HALVES and not is_as_expected:  # another order could pass the checks unseen
                    self.lab.start_case(draft.values)
                    assignment = choices_of(self.lab, model)
                plan = plan_for(self.source, request, model, assignment)
                if not call.gradients and draft.call.gradients:
                    plan = draft.plan._replace(backward=[])
                if kernels_of([draft.plan, plan]) == kernels_of([draft.plan]) and not call.instability(self.is_on_cuda):
                    self._drafts.setdefault(request.key, _Draft(plan, call, model, assignment, draft.values))
                    yield request.key

    def _write(self, case: Case) -> _Written:
        call = self._call_of(case)
        try:
            self.target.run(call, inputs_of(case))
            requests = requests_of(call)
        except Exception as error:
            raise Missing(f"the call is refused: {error_text(error, 200).rstrip('.')}") from error
        if not requests:
            raise Missing("it is computed by PyTorch's own operators, and by no function that a module offers")
        for request in requests:
            if request.key not in self._drafts:
                self._drafts[request.key] = self._draft(request, case)
        return _Written(case, call, [request.key for request in requests])

    def _loaded(self, folder: Path, functions: list[str]) -> _Emitted:
        write_files(folder, self.source, self.name, {key: each.plan for key, each in self._drafts.items()}, functions)
        on_the_host = self.builds.side(folder)
        if self.device == "cpu":
            return _Emitted(on_the_host, on_the_host)
        return _Emitted(UserModule(str(folder / CANDIDATE), self.device), on_the_host)

    def _holds(self, key: str, emitted: _Emitted) -> bool:
        if key not in self._verdicts:
            _, call, model, assignment, self.lab.values = self._drafts[key]
            draws = fresh_draws(self.lab, model, assignment) if model else draws_of_each_family(call)
            try:
                check(emitted.on_the_host, self.target, call, *next(draws), for_faults=True)
                for words, inputs in draws:
                    check(emitted.on_the_device, self.target, call, words, inputs)
                self._verdicts[key] = ""
            except Missing as missing:
                self._verdicts[key] = str(missing)
        return not self._verdicts[key]

    def _own_draws(self, case: Case, call: Call, keys: list[str]) -> Iterator[tuple[str, Inputs]]:
        """A case that is more than one function's call gets all the checks again, as a whole."""
        yield "the case's own values", inputs_of(case)
        draft = self._drafts[keys[0]]
        is_composed = (draft.call.op, draft.call.tensors) != (call.op, call.tensors)
        if is_composed and draft.model and (model := model_of(call)):
            self.lab.start_case(model.ordinary_values(inputs_of(case)))
            yield from fresh_draws(self.lab, model, draft.assignment)

    def _check(self, written: _Written, emitted: _Emitted) -> str:
        """A failure strikes the case's calls for all cases, unless it may lie outside the module. Gives that one."""
        _, call, keys = written
        try:
            if all(self._holds(key, emitted) for key in keys):
                for words, inputs in self._own_draws(*written):
                    check(emitted.on_the_device, self.target, call, words, inputs)
        except Missing as missing:
            if isinstance(call, LossCall) and call.input_kind == "probabilities":
                return f"PyTorch's own operators take its log, outside the module, and {missing}"
            self._verdicts |= dict.fromkeys(keys, str(missing))
        return ""

    def run(self, cases: Sequence[Case], folder: Path, progress: Callable[[int, int], None]) -> Outcome:
        """The folder gets its files only once they are checked. A later run reuses only programs and builds."""
        self._drafts, self._verdicts = {}, {}
        written, left, shown = list[_Written](), dict[str, str](), dict[str, list[str]]()
        functions = [name for name in FUNCTION_NAMES if any(c.call and name in c.call.functions for c in cases)]
        with np.errstate(all="ignore"), tempfile.TemporaryDirectory() as scratch:
            for done, case in enumerate(cases, 1):
                try:
                    written.append(self._write(case))
                except Missing as missing:
                    left[case.id] = str(missing)
                progress(done, 2 * len(cases))
            if not written:
                return Outcome(shown, left, 0)
            others = {key: list(self._others_like(draft)) for key, draft in list(self._drafts.items())}
            emitted = self._loaded(Path(scratch), functions)
            for done, each in enumerate(written, 1):
                if outside := self._check(each, emitted):
                    left[each.case.id] = outside
                progress(len(cases) + done * len(cases) // len(written), 2 * len(cases))
            for case, _, keys in written:
                if missing_part := next(filter(None, map(self._verdicts.get, keys)), ""):
                    left[case.id] = missing_part
                elif case.id not in left:
                    shown[case.id] = [*keys, *(k for key in keys for k in others[key] if self._holds(k, emitted))]
        plans = {key: self._drafts[key].plan for keys in shown.values() for key in keys}
        if plans:
            write_files(folder, self.source, self.name, plans, functions)
        return Outcome(shown, left, len(kernels_of(plans.values())))


def emission_for(like: str, device: str = "auto", forward_only: bool = False) -> Emission:
    """Pins PyTorch for this whole process, as a run does."""
    import harness.backends.pinned_torch  # noqa: F401

    settings = Settings(reference=like)
    if like == "rowwise" or settings.recorded:
        raise UsageError(f"--like {brief(like)} cannot be run. Use torch, torch-cuda, paddle, or a module's .py file.")
    device = take_device(device, 0)
    target = reference_named(like, device, reference_environment(device, "torch"))
    return Emission(target, like, device, like == "torch-cuda" or (like, device) == ("torch", "cuda"), forward_only)
