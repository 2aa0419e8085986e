"""One case from inputs to results: run the reference, run the candidate, compare, diagnose."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from harness.cases.case import Case
from harness.cases.inputs import inputs_of
from harness.compare import Comparison, Tolerance, compare, digest
from harness.devices.user.inspection import Inspection, inspected
from harness.diagnose.hints.gross import shared_fault
from harness.diagnose.lab import Trial
from harness.diagnose.model import WHOLE_ELEMENTS
from harness.diagnose.verify import observed
from harness.errors import (
    InvalidCall,
    MalformedOutput,
    MissingFunction,
    NoCounterpart,
    Unsupported,
    UsageError,
    error_text,
)
from harness.evaluate.accuracy import Accuracy, measure
from harness.evaluate.causes import explain_error, explain_residual
from harness.evaluate.conduct import misconduct
from harness.evaluate.maps import difference_map
from harness.evaluate.sides import Sides
from harness.findings import Diagnosis, Finding
from harness.ops import Call, Inputs, Outputs
from harness.ops.exact import error_dtype
from harness.ops.indices import check_inputs
from harness.sides.base import Side, Traces
from harness.sides.environment import build_of
from harness.sides.gpu_health import is_out_of_memory, settle_gpu
from harness.sides.paddle_meaning import paddle_meaning
from harness.sides.prediction import backing, backing_sentence
from harness.sides.recording import compare_with_digests
from harness.sides.stability import EXPLANATIONS
from harness.sides.usage import AFTER, AGAIN
from harness.store.results import COMPUTED, Result, result_of

OWN_FAULT = "The experiments stopped at a fault of zeroulp's:"
_ATOMICS_REPEATS = 5
_NOT_THEIRS = tuple(f"{folder}/" for folder in (Path(__file__).parents[1], Path(torch.__file__).parent))
_OTHER_SHAPE = Finding(
    "shape_or_dtype",
    "Outputs",
    "gives another shape or dtype",
    experiment="the outputs' shapes and dtypes were compared",
)
_LACKS_OPTION = Finding("api_mapping", "Signature", "lacks an option of the call", experiment="its signature was read")
_NOT_HELD = "It is not held against the candidate."
_NO_FORM = Finding("api_mapping", "Call", "", "has no form for it", experiment="the call was mapped", detail=_NOT_HELD)
_REJECTED = Finding(
    "reference_limit", "Call", "", "rejects it", experiment="it raises on a valid call", detail=_NOT_HELD
)


class Step(NamedTuple):
    result: Result
    final: bool = True  # otherwise experiments follow, and this stands only if they never end


def _seen(result: Result, finding: Finding) -> Result:
    """For a cause that one run of each side already shows."""
    return result.diagnosed(Diagnosis((observed(finding),)))


def _after(seen: Sequence[Finding], result: Result, diagnosis: Diagnosis) -> Result:
    """The result with its diagnosis, after the faults that were `seen` directly. Any of those fails it."""
    others = [finding for finding in diagnosis.findings if finding.key not in {each.key for each in seen}]
    failed = result._replace(status="mismatch") if seen else result
    return failed.diagnosed(diagnosis._replace(findings=(*seen, *others)))


def _with_inspection(result: Result, inspection: Inspection) -> Result:
    """Adds what the candidate's own CUDA kernels showed on the host."""
    if inspection.notes and not result.cause:
        result = result._replace(message=" ".join([result.message, *inspection.notes]).strip())
    if inspection.findings:
        luck = "The bits are equal here, but only by luck." if result.status == "strict_pass" else ""
        # Without errors no limit of the gate accepts it: those of one order bound nothing on a GPU.
        failed = result._replace(status="mismatch", errors=(), message=f"{luck} {result.message}".strip())
        return failed.diagnosed(Diagnosis(tuple(map(observed, inspection.findings))))
    if inspection.unstable and result.unstable != "atomics":
        return result._replace(unstable=inspection.unstable, unstable_ulp=inspection.unstable_ulp)
    return result


def _unless_fatal(error: Exception) -> None:
    """Raises if the error is more than one side declining a call."""
    if isinstance(error, UsageError) or is_out_of_memory(error):
        raise error
    settle_gpu()


def _guarded(explain: Callable[[], Diagnosis | None]) -> Diagnosis | None:
    """A verdict stands even where the experiments trip over a kernel that we did not foresee."""
    try:
        diagnosis = explain()
    except Exception as error:
        _unless_fatal(error)
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        return Diagnosis(experiments=(f"{OWN_FAULT} {error_text(error, 200)} (at {place})",))
    settle_gpu()  # experiments swallow errors
    return diagnosis


def _place_of(error: Exception) -> str:
    """The innermost line that is the candidate's own."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_NOT_THEIRS)
    ]
    return f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""


class _Declined(Unsupported):
    def __init__(self, who: str, error: Unsupported) -> None:
        super().__init__(f"the {who} {error}")
        self.who, self.lacks_function = who, isinstance(error, MissingFunction)

    def result(self, case: Case, mode: str) -> Result:
        if not (self.lacks_function and case.required):
            return result_of(case, mode, "skipped", str(self))
        remedy = "To skip such calls, define it and raise zeroulp.Unsupported."
        return result_of(case, mode, f"{self.who}_error", f"{self} {remedy}")


def agreed_call(sides: Sides, call: Call, mode: str) -> Call:
    """The call with the gradients that both sides give. Raises Unsupported."""
    if sides.settings.forward_only:
        call = call.made(gradients="none")
    for who, side in (("candidate", sides.candidates[mode]), ("reference", sides.references[mode])):
        try:
            call = side.begin_case(call)
        except Unsupported as error:
            raise _Declined(who, error) from None
    return call


@dataclass
class _Evaluation:
    sides: Sides
    case: Case
    call: Call
    inputs: Inputs
    reference: Side
    expected: Outputs | None = None  # None where only a recording's digests are known
    digests: dict[str, Any] | None = None
    unstable: str = field(init=False)

    def __post_init__(self) -> None:
        on_cuda = self.sides.target["device"] == "cuda"
        self.unstable = self.call.instability(on_cuda) if self.sides.settings.reference_kind == "pytorch" else ""

    def result(self, mode: str, status: str, message: str = "", **fields: Any) -> Result:
        message = f"{message} {EXPLANATIONS[self.unstable]}".strip() if self.unstable else message
        fields["forward_only"] = bool(self.case.call and self.case.call.gradients) and not self.call.gradients
        if status in COMPUTED and self.sides.target.get("predicted"):
            fields["backing"] = backing(self.call, build_of(self.sides.target))
            message = f"{message} {backing_sentence(fields['backing'])}".strip()
        return result_of(self.case, mode, status, message, unstable=self.unstable, **fields)

    def _run_reference(self) -> Result | None:
        try:
            self.expected = self.reference.run(self.call, self.inputs)
            settle_gpu()
        except Unsupported as error:
            return self.result("", "skipped", f"The reference declines it: {error_text(error)}")
        except Exception as error:
            _unless_fatal(error)
            if self.sides.settings.reference == "rowwise":  # this is the candidate's own error
                return self.result("", "candidate_error", f"On one sample: {error_text(error)}{_place_of(error)}")
            if self.sides.settings.reference_kind == "other":
                return self.result("", "reference_error", f"The reference raised: {error_text(error)}")
            return self._refused(error_text(error), isinstance(error, NoCounterpart))
        return None

    def _refused(self, message: str, no_counterpart: bool) -> Result:
        return _seen(self.result("", "reference_error", message), _NO_FORM if no_counterpart else _REJECTED)

    def consult_reference(self) -> Result | None:
        """A result that stands whatever the candidate does, if there is nothing to compare with."""
        recording, whole = self.sides.recording, self.case.call
        try:
            if self.case.saved:
                check_inputs(self.call, self.inputs)
        except InvalidCall as error:
            return self.result("", "invalid_config", f"{self.case.source}: {error}")
        if recording is None or whole is None:
            return self._run_reference()
        entry = recording.entry(self.case.id, self.inputs) or recording.entry(self.case.former_id, self.inputs)
        if entry is None:
            return self.result("", "skipped", f"The recording {recording.path.name} lacks this case.")
        if "error" in entry:
            return self._refused(entry["error"], entry["no_counterpart"])
        unwanted = whole.gradients.keys() - self.call.gradients.keys()
        self.digests = {name: d for name, d in entry["outputs"].items() if name.removesuffix(AGAIN) not in unwanted}
        return None

    def _compare(self, actual: Outputs) -> Comparison:
        tolerance = Tolerance(self.sides.settings.atol, self.sides.settings.rtol)
        if self.expected is None:
            assert self.digests is not None
            comparison = compare_with_digests(actual, self.digests)
            # If PyTorch here gives the recorded values, it can stand in for the measurements and experiments.
            if comparison.failing and self._run_reference() is None and self.expected is not None:
                if not compare_with_digests(self.expected, self.digests).failing:
                    return compare(actual, self.expected, tolerance)
                self.expected = None
            return comparison
        comparison = compare(actual, self.expected, tolerance)
        if self.digests is None and self.unstable == "atomics" and self.sides.device == "cuda":
            for _ in range(_ATOMICS_REPEATS):  # a pass must hold against every run of the reference
                if not comparison.failing:
                    self.expected = self.reference.run(self.call, self.inputs)
                    comparison = compare(actual, self.expected, tolerance)
        return comparison

    def _declined(self, mode: str, error: Exception) -> Iterator[Step]:
        _unless_fatal(error)
        if isinstance(error, Unsupported):
            yield Step(self.result(mode, "skipped", error_text(error) or "The candidate declines it."))
        elif isinstance(error, MalformedOutput):
            yield Step(_seen(self.result(mode, "mismatch", error_text(error), bit_identical=False), _OTHER_SHAPE))
        elif isinstance(error, NoCounterpart):
            yield Step(_seen(self.result(mode, "candidate_error", error_text(error)), _LACKS_OPTION))
        else:
            result = self.result(mode, "candidate_error", error_text(error) + _place_of(error))
            if self.sides.settings.diagnose:
                yield Step(result, final=False)
                diagnosis = _guarded(lambda: explain_error(self.sides, mode, self.call, self.inputs))
                result = result.diagnosed(diagnosis) if diagnosis else result
            yield Step(result)

    def _accuracy(self, actual: Outputs) -> Accuracy:
        settings = self.sides.settings
        as_paddle = settings.meaning == "paddle"
        meaning = paddle_meaning(self.call, self.sides.target["device"] == "cpu") if as_paddle else None
        return measure(self.call, self.inputs, actual, self.expected, meaning, settings.reference_kind != "itself")

    def _residual(self, mode: str, actual: Outputs, comparison: Comparison) -> Result:
        failing = comparison.failing
        if malformed := [str(difference) for difference in failing if difference.malformed]:
            return _seen(self.result(mode, "mismatch", " ".join(malformed), bit_identical=False), _OTHER_SHAPE)
        accuracy = self._accuracy(actual)
        if self.expected is None:
            names = " and ".join(difference.name for difference in failing)
            message = f"{names}: other values than the recorded ones, which PyTorch here does not give either."
            return self.result(mode, "mismatch", message, bit_identical=False, errors=accuracy.errors)
        return self.result(
            mode,
            comparison.status,
            f"{comparison} {accuracy}",
            max_ulp=max(difference.max_ulp for difference in failing),
            max_abs_diff=max(difference.max_abs_diff for difference in failing),
            mismatched=sum(difference.mismatched for difference in failing),
            bit_identical=False,
            closer=accuracy.closer,
            candidate_error_ulp=accuracy.candidate_ulp,
            reference_error_ulp=accuracy.reference_ulp,
            errors=accuracy.errors,
            maps=tuple(
                difference_map(d.name, actual[d.name], self.expected[d.name]) for d in failing if actual[d.name].ndim
            ),
        )

    def _passed(self, mode: str, actual: Outputs, comparison: Comparison) -> Result:
        remark, fields = "", dict[str, Any](max_ulp=0, max_abs_diff=0.0, mismatched=0)
        if self.expected and self.call.largest_size <= WHOLE_ELEMENTS and self.sides.settings.diagnose:
            outputs = {name: self.expected[name] for name in (*self.call.outputs, *self.call.gradients)}
            remark = shared_fault(self.call, self.inputs, outputs)
        if self.sides.settings.reference_kind == "itself":  # agreeing with itself says nothing of its accuracy
            fields["errors"] = self._accuracy(actual).errors
        return self.result(mode, "strict_pass", remark, bit_identical=comparison.bit_identical, **fields)

    def _with_records(self, result: Result, actual: Outputs, traces: Traces) -> Result:
        """What later runs and the gate need of this one."""
        dtypes = {name: error_dtype(self.call, name) for name in (*self.call.outputs, *self.call.gradients)}
        errors = ((error.name, dtypes.get(error.name.removesuffix(AGAIN), result.dtype)) for error in result.errors)
        theirs = self.expected if self.unstable == "processor" and self.digests is None else None
        return result._replace(
            files_read=tuple(traces.files),
            error_dtypes=tuple((name, dtype) for name, dtype in errors if dtype != result.dtype),
            bits=tuple((name, digest(array)) for name, array in actual.items() if not name.endswith(AFTER)),
            reference_bits=" ".join(map(digest, theirs.values())) if theirs else "",
        )

    def _as_first_call(self, actual: Outputs) -> Outputs:
        """A module with a memory must also pass alone, or its verdict would depend on the cases before it."""
        if self.sides.afresh is None:
            return actual
        try:
            return self.sides.afresh.run(self.call, self.inputs)
        except Unsupported:
            return actual

    def steps(self, mode: str) -> Iterator[Step]:
        candidate = self.sides.candidate(self.case, mode)
        try:
            actual, inspection = inspected(lambda: candidate.run(self.call, self.inputs))
            settle_gpu()
            traces, comparison = candidate.traces(), self._compare(actual)
            if traces.keeps_state and not comparison.failing:
                actual = self._as_first_call(actual)
                comparison = self._compare(actual)
        except Exception as error:
            yield from self._declined(mode, error)
            return
        failing = comparison.failing
        result = self._residual(mode, actual, comparison) if failing else self._passed(mode, actual, comparison)
        result = self._with_records(_with_inspection(result, inspection), actual, traces)
        seen = misconduct(traces, actual, self.expected, comparison)
        is_explained = bool(result.cause) or any(finding.cause == "memory" for finding in seen)
        diagnosis = Diagnosis(result.findings)
        if failing and not is_explained and self.sides.settings.diagnose:
            if self.expected is not None:
                yield Step(_after(seen, result, diagnosis), final=False)
                trial = Trial(self.call, self.inputs, actual, self.expected)
                diagnosis = (
                    _guarded(partial(explain_residual, self.sides, mode, trial, result.errors, self.case.quick))
                    or diagnosis
                )
            result = _after(seen, result, diagnosis)
        elif seen:
            result = _after(seen, result, diagnosis)
        yield Step(result)


def evaluate(sides: Sides, case: Case, modes: Sequence[str], inputs: Inputs | None = None) -> Iterator[Step]:
    """Yields each mode's result as soon as it is known, so that a later crash cannot take it along."""
    assert case.call is not None
    evaluation = verdict = None
    for mode in modes:
        try:
            call = agreed_call(sides, case.call, mode)
        except _Declined as error:
            yield Step(error.result(case, mode))
            continue
        if evaluation is None or evaluation.reference is not sides.references[mode] or evaluation.call != call:
            inputs = inputs or inputs_of(case)
            evaluation = _Evaluation(sides, case, call, inputs, sides.references[mode])
            verdict = evaluation.consult_reference()
        yield from [Step(verdict._replace(mode=mode))] if verdict else evaluation.steps(mode)
