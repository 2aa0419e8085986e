"""The result of one case in one mode, and its line in the journal."""

import json
import math
import sys
from typing import Any, NamedTuple

from harness.arithmetic.storing import pseudo_code_of
from harness.cases.case import Case
from harness.files import validated
from harness.findings import Diagnosis, Finding
from harness.ops.manner import PLAIN

JOURNAL_FORMAT = 3  # format 1 ends at `experiments`, and format 2 at `unstable_ulp`
STATUSES = (
    "strict_pass",
    "within_tolerance",
    "mismatch",
    "candidate_error",
    "reference_error",
    "invalid_config",
    "crash",
    "timeout",
    "skipped",
)
COMPUTED = ("strict_pass", "within_tolerance", "mismatch")  # both sides gave outputs
ULP_EDGES = (0, 1, 2, 4, 16, 256, 65536, 2**64 - 1, math.inf)  # the top of each class of distance; the last is NaN


class OutputError(NamedTuple):
    """Each side's worst distance from the exact value, in epsilons of its scale (see ops/values.py).

    It is infinite for a NaN or infinity that neither the exact value nor the other side has, and for a changed input.
    """

    name: str
    candidate: float
    reference: float | None  # None where only a recording's digests are known


class DifferenceMap(NamedTuple):
    """An output as a small grid: its last axis across, and all others down."""

    name: str
    shape: tuple[int, ...]
    rows: tuple[str, ...]  # a digit for each cell: its worst distance, as a place in ULP_EDGES


class Result(NamedTuple):
    case_id: str
    api: str
    config: str
    mode: str
    status: str
    cause: str = ""
    causes: str = ""  # joined by +
    evidence: str = ""
    max_ulp: int | float | None = None
    max_abs_diff: float | None = None
    mismatched: int | None = None
    bit_identical: bool | None = None
    closer: str = ""
    message: str = ""  # all of the below, in words
    candidate_error_ulp: float | None = None  # each side's distance from the exact value, where the two differ
    reference_error_ulp: float | None = None
    unstable: str = ""  # why these bits are no fixed target
    dtype: str = ""
    shape: str = ""
    options: str = ""  # key=value, for grouping
    source: str = ""
    experiments: tuple[str, ...] = ()
    observed: str = ""  # the message without its diagnosis, if it has one
    findings: tuple[Finding, ...] = ()
    programs: str | tuple[tuple[str, str], ...] = ""  # as in Diagnosis. Format 2 has only their pseudo-code
    errors: tuple[OutputError, ...] = ()  # of a result that is not strict
    former_id: str = ""  # see Case
    files_read: tuple[tuple[str, str], ...] = ()  # by the candidate, beyond those in its version; with digests
    maps: tuple[DifferenceMap, ...] = ()  # of the outputs that differ, scalars aside
    forward_only: bool = False  # the case has gradients, and they were not compared
    backing: str = ""  # what a predicted reference rests on here: recorded, headers or restatement
    unstable_ulp: int | float = 0  # how far contraction moves the candidate's own outputs
    old_unit: bool = False  # format 2 measured errors against a larger scale, so they cannot be compared with ours
    error_dtypes: tuple[tuple[str, str], ...] = ()  # of each output whose error is in another's epsilons than `dtype`'s
    bits: tuple[tuple[str, str], ...] = ()  # a digest of each output of the candidate's
    reference_bits: str = ""  # one digest of all the reference's, where they may depend on the processor

    @property
    def key(self) -> tuple[str, str]:
        return self.case_id, self.mode

    @property
    def aligned(self) -> bool:
        """A strict pass that was not luck."""
        return self.status == "strict_pass" and self.unstable not in ("atomics", "contraction")

    @property
    def pseudo_code(self) -> tuple[tuple[str, str], ...]:
        """The candidate's and the reference's, line by line."""
        return pseudo_code_of(self.programs) if isinstance(self.programs, str) else self.programs

    def dtype_of(self, output: str) -> str:
        """In whose epsilons that output's error is counted."""
        return dict(self.error_dtypes).get(output, self.dtype)

    def diagnosed(self, diagnosis: Diagnosis) -> "Result":
        observed = self.observed if self.cause else self.message
        return self._replace(
            cause=diagnosis.cause,
            causes="+".join(diagnosis.causes),
            evidence=diagnosis.evidence,
            observed=observed,
            message=f"{observed} {diagnosis}".strip(),
            experiments=diagnosis.experiments,
            findings=diagnosis.findings,
            programs=diagnosis.programs,
        )

    def to_line(self) -> str:
        fields: dict[str, Any] = {"format": JOURNAL_FORMAT, **dict(zip(_FIRST_FIELDS, self, strict=False))}
        for name in ("max_ulp", "max_abs_diff", "candidate_error_ulp", "reference_error_ulp"):
            fields[name] = _stored(fields[name])
        later = zip(self._fields[len(_FIRST_FIELDS) :], self[len(_FIRST_FIELDS) :], strict=True)
        return json.dumps(fields | {name: _stored(value) for name, value in later if value}) + "\n"

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Result":
        """Raises KeyError, TypeError or ValueError if these are not a result's."""
        written_as = fields.pop("format")
        if written_as == 2 and fields.get("errors"):
            fields["old_unit"] = True
        if written_as not in range(1, JOURNAL_FORMAT + 1) or fields["status"] not in STATUSES:
            raise ValueError("unknown format or status")
        return validated(cls, fields, strict=False).compacted()

    def compacted(self) -> "Result":
        """With its texts shared with other results: most repeat across a long run."""
        return Result._make(map(_shared, self))


_FIRST_FIELDS = Result._fields[: Result._fields.index("experiments") + 1]


def _stored(value: Any) -> Any:
    if hasattr(value, "_fields"):
        return {name: _stored(part) for name, part in value._asdict().items()}
    if isinstance(value, tuple):
        return [_stored(part) for part in value]
    return "inf" if value == math.inf else value  # JSON has no such number


def _shared(value: Any) -> Any:
    if type(value) is str:
        return sys.intern(value)
    if isinstance(value, tuple) and value:
        return getattr(type(value), "_make", tuple)(map(_shared, value))
    return value


def _options(case: Case) -> str:
    call = case.call
    assert call is not None
    options = call.facets | {"values": "file" if case.saved else case.variation.values}
    if case.variation.loss_scale != 1:
        options["loss_scale"] = case.variation.loss_scale
    if call.manner != PLAIN:
        options["layout"] = "strides" if call.manner.placements else call.manner.layout
        options |= {"usage": call.manner.usage, "gradients": call.manner.gradients or call.operation.gradients}
    return " ".join(f"{name}={value}" for name, value in options.items()).lower()


def result_of(case: Case, mode: str, status: str, message: str = "", **fields: Any) -> Result:
    if case.call is not None:
        fields |= {"dtype": case.call.input.dtype, "shape": str(list(case.call.input.shape)), "options": _options(case)}
    fields |= {"message": message, "source": case.source, "former_id": case.former_id}
    return Result(case.id, case.api, case.config, mode, status, **fields)
