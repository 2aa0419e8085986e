"""Recordings: digests of the reference's results, for checking against on another machine.

A recording is JSON Lines. The first line says what made it; each other line is a case.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from harness.compare import Comparison, Difference, bits
from harness.errors import UsageError
from harness.files import check_format, replacing, validated
from harness.ops import Inputs, Outputs
from harness.ops.dtypes import Array, name_of, widen
from harness.store.environment import TorchEnvironment

KIND, FORMAT = "zeroulp-recording", 2


def _digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(bits(array)).data)
    return digest.hexdigest()[:24]


def digest_of_inputs(inputs: Inputs) -> str:
    others = (array for role, array in sorted(inputs.tensors.items()) if role != "input")
    return _digest(inputs.x, inputs.upstream, *others)


def digest_of_output(array: Array) -> dict[str, str]:
    """`values` is the same for arrays that compare equal; `signs` tells -0 from +0, and `nans` one NaN from another."""
    wide = widen(array)
    with np.errstate(invalid="ignore"):
        values = np.where(np.isnan(wide), wide.dtype.type(np.nan), wide + 0) if wide.dtype.kind == "f" else wide
    signs = np.flatnonzero((wide == 0) & np.signbit(wide))
    digests = {"tensor": f"{name_of(array.dtype)} {list(array.shape)}", "values": _digest(values)}
    digests["signs"] = _digest(signs)[:8]
    nans = array[np.isnan(wide)]
    return digests | {"nans": _digest(nans)[:8]} if nans.size else digests


def compare_with_digests(actual: Outputs, digests: dict[str, dict[str, str]]) -> Comparison:
    differences = []
    for name in digests.keys() | actual.keys():
        own, recorded = digest_of_output(actual[name]) if name in actual else {}, digests.get(name, {})
        if own.get("tensor") != recorded.get("tensor"):
            malformed = f"the candidate gives {own.get('tensor')}, the recording {recorded.get('tensor')}"
            differences.append(Difference(name, 0, malformed=malformed))
        else:
            differs = int(own["values"] != recorded["values"])
            signs, nans = (own.get(part) != recorded.get(part) for part in ("signs", "nans"))
            differences.append(Difference(name, actual[name].size, differs, differs, signs, other_nans=nans))
    return Comparison(tuple(sorted(differences, key=lambda difference: difference.name)))


@dataclass
class _Digest:
    tensor: str
    values: str
    signs: str
    nans: str = ""  # format 1 has none


@dataclass
class _Entry:
    case_id: str
    inputs: str
    outputs: dict[str, _Digest] | None = None
    error: str | None = None
    no_counterpart: bool | None = None

    def __post_init__(self) -> None:
        if self.outputs is None and None in (self.error, self.no_counterpart):
            raise ValueError("a case has neither outputs nor an error")


@dataclass
class _Header:
    kind: Literal["zeroulp-recording"]
    cases: int
    reference: TorchEnvironment


@dataclass(frozen=True)
class Recording:
    path: Path
    reference: dict[str, Any]  # the environment of the PyTorch that was recorded
    cases: dict[str, dict[str, Any]]  # by id: `inputs`, and `outputs` or `error`

    @classmethod
    def read(cls, path: Path) -> "Recording":
        remedy = "Use torch, or a file made by `zeroulp record`."
        try:
            with path.open(encoding="utf-8-sig") as lines:
                header = json.loads(next(lines, "{}"))
                check_format(path, header, FORMAT)
                validated(_Header, header)
                entries = [json.loads(line) for line in lines if line.strip()]
            cases = {validated(_Entry, entry).case_id: entry for entry in entries}
            if len(cases) != header["cases"]:
                raise UsageError(f"{path} holds {len(cases)} of its {header['cases']} cases. Copy or record it again.")
            return cls(path, header["reference"], cases)
        except OSError as error:
            raise UsageError(f"Cannot read the reference {path}: {error.strerror}. {remedy}") from error
        except ValueError as error:
            raise UsageError(f"{path} is not a recording, or is damaged. {remedy}") from error

    def entry(self, case_id: str, inputs: Inputs) -> dict[str, Any] | None:
        entry = self.cases.get(case_id)
        if entry is not None and entry.get("inputs") != digest_of_inputs(inputs):
            raise UsageError(f"{self.path} was made from other inputs than case {case_id} has here. Record it again.")
        return entry


def write_recording(path: Path, reference: dict[str, Any], entries: Iterable[dict[str, Any]]) -> int:
    lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries]
    with replacing(path) as file:
        file.write(json.dumps({"kind": KIND, "format": FORMAT, "cases": len(lines), "reference": reference}) + "\n")
        file.writelines(lines)
    return len(lines)
