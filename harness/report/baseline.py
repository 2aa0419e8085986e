"""A gate's baseline: what passed and what is accepted, for each reference environment and mode."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic reads typing's own only from Python 3.12 on

from harness.cases.text import read_text
from harness.errors import UsageError, brief
from harness.files import check_format, replacing, validated
from harness.store.results import STATUSES, Result

KIND, FORMAT = "zeroulp-baseline", 3
_CASE_DEPTH = 5  # environments, an environment, a mode, its list, and then a case: each on one line
_CONFLICT_MARKS = ("<<<<<<<", "=======", ">>>>>>>")


class Accepted(TypedDict):
    """A result that is not strict. Format 1 has only its status and cause."""

    status: str
    cause: str
    causes: NotRequired[str]  # if there is more than one
    errors: NotRequired[dict[str, float]]  # the candidate's, in epsilons, by output
    old_unit: NotRequired[bool]  # the errors are format 2's, and cannot be compared with later ones
    error_ulp: NotRequired[float]  # in their place, from a run of format 1
    max_ulp: NotRequired[int | float]
    mismatched: NotRequired[int]


def accepted_from(result: Result) -> Accepted:
    entry = Accepted(status=result.status, cause=result.cause)
    if result.causes != result.cause:
        entry["causes"] = result.causes
    if result.errors:
        entry["errors"] = {error.name: error.candidate for error in result.errors}
    elif result.candidate_error_ulp is not None:
        entry["error_ulp"] = result.candidate_error_ulp
    if result.old_unit:
        entry["old_unit"] = True
    if result.max_ulp is not None:
        entry["max_ulp"] = result.max_ulp
    if result.mismatched is not None:
        entry["mismatched"] = result.mismatched
    return entry


def bits_text(result: Result) -> str:
    return " ".join(f"{name}={digest}" for name, digest in result.bits)


def _check_entry(case_id: str, entry: Accepted) -> None:
    if entry["status"] not in STATUSES[1:]:
        raise ValueError(f"{case_id} has the status {brief(entry['status'])}, which no accepted case can have")
    sizes = [*entry.get("errors", {}).values(), entry.get("error_ulp", 0), entry.get("max_ulp", 0)]
    if not all(size >= 0 for size in (*sizes, entry.get("mismatched", 0))):
        raise ValueError(f"{case_id} has an error or a distance that is not a number from 0 up")


@dataclass(frozen=True)
class Standing:
    strict_pass: int  # the number in `passing`
    passing: list[str]
    accepted: dict[str, Accepted]
    unstable: list[str]  # their bits are no fixed target, so a pass there may move by a rounding
    backing: dict[str, str] = field(default_factory=dict)  # by id, where the reference is a prediction
    bits: dict[str, str] = field(default_factory=dict)  # by id: a digest of each of the candidate's outputs
    reference_bits: dict[str, str] = field(default_factory=dict)  # by id, where they may depend on the processor

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Standing":
        results = sorted(results, key=lambda result: result.case_id)
        passing = [r.case_id for r in results if r.status == "strict_pass" and not r.unstable]
        accepted = {r.case_id: accepted_from(r) for r in results if r.status != "strict_pass"}
        backing = {r.case_id: r.backing for r in results if r.backing}
        bits = {r.case_id: bits_text(r) for r in results if r.bits}
        reference_bits = {r.case_id: r.reference_bits for r in results if r.reference_bits}
        unstable = [r.case_id for r in results if r.unstable]
        return cls(len(passing), passing, accepted, unstable, backing, bits, reference_bits)

    def check(self) -> None:
        """Raises ValueError for what a bad merge or edit leaves."""
        for case_id, entry in self.accepted.items():
            _check_entry(case_id, entry)
        for case_id, count in Counter([*self.passing, *self.accepted]).most_common(1):
            if count > 1:
                raise ValueError(f"the case {brief(case_id)} is listed twice in one mode")


@dataclass
class _Stored:
    environments: dict[str, dict[str, Standing]]


def _fields(standing: Standing) -> dict[str, object]:
    return {name: value for name, value in vars(standing).items() if value != {} or name == "accepted"}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep the last, and a merge could then drop a whole list of passes."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {brief(key, 120)} is repeated")
    return fields


def _whole_number(digits: str) -> int:
    if len(digits) > 30:
        raise ValueError(f"it holds a number of {len(digits):,} digits")
    return int(digits)


def _parsed(text: str) -> Any:
    """Raises a ValueError that says in plain words why this is not JSON."""
    if not text.strip():
        raise ValueError("it is empty")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_int=_whole_number)
    except RecursionError:
        raise ValueError("its brackets are nested too deeply") from None
    except json.JSONDecodeError as error:
        rest = text[error.pos :].strip()
        if rest.startswith(_CONFLICT_MARKS):
            raise ValueError(f"line {error.lineno} holds the mark of a merge conflict") from None
        problem = f"line {error.lineno} is not JSON from column {error.colno} on" if rest else "it is cut short"
        raise ValueError(problem) from None


def _spelled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spelled(part) for key, part in value.items()}
    return "inf" if value == math.inf else value  # JSON has no such number


def _json_text(value: Any, depth: int = 0) -> Iterator[str]:
    """Indented JSON, but with one line for each case, so that a diff shows which cases changed."""
    if depth == _CASE_DEPTH or not value or not isinstance(value, dict | list):
        yield json.dumps(_spelled(value))
        return
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    for place, key in enumerate(value):
        yield f"{',' if place else opening}\n{' ' * (depth + 1)}{json.dumps(key)}"
        if isinstance(value, dict):
            yield ": "
            yield from _json_text(value[key], depth + 1)
    yield f"\n{' ' * depth}{closing}"


@dataclass
class Baseline:
    path: Path
    environments: dict[str, dict[str, Standing]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, may_be_new: bool = False) -> "Baseline":
        try:
            exists = path.exists()
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
        if not exists:
            if may_be_new:
                return cls(path)
            raise UsageError(f"The baseline {path} does not exist. Add --update to create it from this run.")
        try:
            fields = _parsed(read_text(path))
            if not isinstance(fields, dict) or fields.get("kind") != KIND:
                raise ValueError(f'it does not say "kind": "{KIND}"')
            check_format(path, fields, FORMAT)
            environments = validated(_Stored, fields, strict=False).environments
            for modes in environments.values():
                for standing in modes.values():
                    standing.check()
                    for entry in standing.accepted.values() if fields["format"] == 2 else ():
                        entry.update({"old_unit": True} if "errors" in entry else {})
        except ValueError as error:
            raise UsageError(
                f"{path} is not a baseline, or is damaged ({error}). Restore it, or give another file."
            ) from error
        return cls(path, environments)

    def write(self) -> None:
        environments = {
            name: {mode: _fields(standing) for mode, standing in modes.items()}
            for name, modes in self.environments.items()
        }
        with replacing(self.path) as file:
            file.writelines(_json_text({"kind": KIND, "format": FORMAT, "environments": environments}))
            file.write("\n")
