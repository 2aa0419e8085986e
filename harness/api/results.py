"""Results as Python programs see them."""

import html
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.findings import Finding
from harness.report.gate import judge
from harness.report.text import printable
from harness.store import results
from harness.store.folder import StoredRun
from harness.store.results import OutputError

if TYPE_CHECKING:
    import pandas


class Printable:
    """A notebook shows what `print` would."""

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(str(self))}</pre>'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


@dataclass(frozen=True, repr=False)
class Result(Printable):
    """One case's verdict. It is true only for a strict pass that was not luck."""

    case_id: str
    api: str
    config: str  # the call, as a config line
    mode: str
    status: str  # strict_pass, mismatch, candidate_error, skipped, ...
    cause: str  # the main one
    causes: tuple[str, ...]
    evidence: str  # proven, indicated or none
    findings: tuple[Finding, ...]
    max_ulp: float | None  # between the two sides, over all outputs
    max_abs_diff: float | None
    mismatched: int | None  # elements
    bit_identical: bool | None
    closer: str  # to the exact value: candidate, reference or tie
    candidate_error_ulp: float | None
    reference_error_ulp: float | None
    errors: tuple[OutputError, ...]  # each side's, for each output, in epsilons
    unstable: str  # why these bits are no fixed target: atomics, processor or contraction
    backing: str  # of a torch-cuda prediction: recorded, headers or restatement
    dtype: str
    shape: str
    message: str
    notes: tuple[str, ...]  # on what the bits stand for
    record: results.Result = field(compare=False)  # as the journal has it

    @classmethod
    def of(cls, record: results.Result, notes: Sequence[str] = ()) -> "Result":
        own = {"causes": tuple(filter(None, record.causes.split("+"))), "notes": tuple(notes), "record": record}
        stored: dict[str, Any] = record._asdict() | own
        return cls(**{each.name: stored[each.name] for each in fields(cls)})

    @property
    def programs(self) -> tuple[tuple[str, str], ...]:
        """Both sides' arithmetic, line by line, where it is known."""
        return self.record.pseudo_code

    def __bool__(self) -> bool:
        return self.record.aligned

    def __repr__(self) -> str:
        distance = f", {self.max_ulp:,} ULP" if self.max_ulp else ""
        cause = f", {'+'.join(self.causes)} ({self.evidence})" if self.causes else ""
        return f"<{self.api} {self.dtype} {self.shape}: {self.status}{distance}{cause}>"

    def __str__(self) -> str:
        lines = [self.record.observed if self.findings else self.message]
        for (evidence, experiment), findings in groupby(self.findings, lambda each: (each.evidence, each.experiment)):
            group = list(findings)
            lines.append(f"Cause: {'+'.join(dict.fromkeys(each.cause for each in group))} ({evidence}: {experiment}).")
            lines += [f"  {each.sentence}" for each in group]
        details = [f"  {line}" for line in (*lines, *self.notes) if line]
        return printable("\n".join([f"{self.status}: {self.api}, {self.dtype} {self.shape}", *details]))


@dataclass(frozen=True, repr=False)
class Run(Printable):
    """A finished run. Its reports are in `folder`. It is true if it passes the gate with no options."""

    folder: Path
    results: list[Result]  # one for each case and mode
    failures: tuple[str, ...] = ()  # why it does not, in the gate's words

    @classmethod
    def of(cls, run: StoredRun) -> "Run":
        notes = run.info.environment.get("caveats", ())
        failures = judge(run, run.info.settings.modes[-1:], None, None).failures
        return cls(run.folder, [Result.of(record, notes) for record in run.results], tuple(failures))

    def __bool__(self) -> bool:
        return not self.failures

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each result, with the columns of results.csv and the records behind them. Needs pandas."""
        import pandas

        rows = [each.record._asdict() | {"causes": each.causes, "programs": each.programs} for each in self.results]
        return pandas.DataFrame(rows, columns=list(results.Result._fields))

    def _counts(self) -> dict[str, str]:
        by_mode: dict[str, Counter[str]] = {}
        for result in self.results:
            by_mode.setdefault(result.mode, Counter())[result.status] += 1
        return {mode: ", ".join(f"{n:,} {status}" for status, n in c.most_common()) for mode, c in by_mode.items()}

    def __repr__(self) -> str:
        return f"<Run in {self.folder}: {'; '.join(self._counts().values())}>"

    def __str__(self) -> str:
        lines = [f"{mode}: {counts}" for mode, counts in self._counts().items()]
        causes = Counter(cause for result in self.results for cause in result.causes)
        if causes:
            lines.append("Causes: " + ", ".join(f"{cause} ({count:,})" for cause, count in causes.most_common()))
        return printable("\n".join([*lines, f"Report: {self.folder / 'report.html'}"]))
