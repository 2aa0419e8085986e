"""A gate's baseline: what passed and what is accepted, for each reference environment and mode."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from harness.cases.text import read_text
from harness.errors import UsageError
from harness.files import check_format, replacing, validated
from harness.store.folder import Run
from harness.store.results import Result

KIND, FORMAT = "zeroulp-baseline", 1


@dataclass(frozen=True)
class Standing:
    strict_pass: int  # the number in `passing`
    passing: list[str]
    accepted: dict[str, dict[str, str]]  # id to status and cause
    unstable: list[str]  # either side's bits are no fixed target, so a pass here is never required
    backing: dict[str, str] = field(default_factory=dict)  # by id, where the reference is a prediction

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Standing":
        results = sorted(results, key=lambda result: result.case_id)
        passing = [r.case_id for r in results if r.status == "strict_pass" and not r.unstable]
        accepted = {r.case_id: {"status": r.status, "cause": r.cause} for r in results if r.status != "strict_pass"}
        backing = {r.case_id: r.backing for r in results if r.backing}
        return cls(len(passing), passing, accepted, [r.case_id for r in results if r.unstable], backing)


@dataclass
class _Stored:
    kind: Literal["zeroulp-baseline"]
    environments: dict[str, dict[str, Standing]]


def _fields(standing: Standing) -> dict[str, object]:
    return {name: value for name, value in asdict(standing).items() if value or name != "backing"}


def environment_of(run: Run) -> str:
    """What a baseline is tied to. Versions of the candidate are not part of it: they are what is judged."""
    environment = run.info.environment
    reference = environment["reference"]
    release = ".".join(reference["torch"].split(".")[:2])
    meaning = ", Paddle's meaning" * (reference["meaning"] == "paddle")
    switches = [f"{name}={value}" for name, value in (reference.get("switches") or {}).items()]
    place = f"{reference['device']} ({', '.join([reference['processor'], *switches])})"
    return f"torch {release} on {place}{meaning}, candidate on {environment['device']}"


@dataclass
class Baseline:
    path: Path
    environments: dict[str, dict[str, Standing]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        if not path.exists():
            raise UsageError(f"The baseline {path} does not exist. Add --update to create it from this run.")
        try:
            fields = json.loads(read_text(path))
            check_format(path, fields, FORMAT)
            environments = validated(_Stored, fields).environments
        except ValueError as error:
            raise UsageError(
                f"{path} is not a baseline, or is damaged ({error}). Restore it, or give another file."
            ) from error
        return cls(path, environments)

    def write(self) -> None:
        environments = {
            name: {mode: _fields(s) for mode, s in modes.items()} for name, modes in self.environments.items()
        }
        with replacing(self.path) as file:
            json.dump({"kind": KIND, "format": FORMAT, "environments": environments}, file, indent=1)
            file.write("\n")
