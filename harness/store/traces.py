"""A trace's folder, and the result of a trace that was made against another."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from harness.errors import UsageError
from harness.files import check_format, replacing, validated
from harness.findings import Diagnosis, Finding

TRACE_FORMAT = 1
INDEX, RESULT, CASES = "trace.jsonl", "sources.json", "cases"
_WRITTEN = (RESULT, "report.html", "*.safetensors", f"{CASES}/cases.txt", f"{CASES}/*.safetensors", INDEX)
_LAYER = re.compile(r"(?:.*?\.)??\d+(?![^.])")  # up to the first number in a name
# Beside findings.CAUSES. The first four say that the runs were given different things.
TRACE_CAUSES = {
    "weight": "a parameter has other values",
    "buffer": "a buffer has other values",
    "input": "the model was given other values",
    "random_state": "other random numbers were drawn",
    "rounding": "both runs are within rounding of the same value in float64",
}


class Gap(NamedTuple):
    """How far the candidate's tensor is from the reference's."""

    differing: int = 0
    size: int = 0  # 0 where only digests were compared
    relative: float = 0.0  # the norm of the difference over the reference's norm
    factor: float = 1.0  # where one is a multiple of the other


@dataclass(frozen=True)
class Source:
    """A place in a model where two runs get equal inputs and give unequal outputs, or first get unequal ones."""

    module: str  # as named_modules() has it: the innermost whose own code differs
    kind: str  # its class
    operation: str  # the zeroulp operation that it computes there, or ""
    backward: bool
    place: str  # where in the module it shows, such as "the input of o_proj"
    gap: Gap  # the largest
    calls: int  # in which it differs
    findings: tuple[Finding, ...]
    case: str = ""  # its id in the folder's cases/

    @property
    def cause(self) -> str:
        return Diagnosis(self.findings).cause

    @property
    def evidence(self) -> str:
        return Diagnosis(self.findings).evidence if self.cause != "unexplained" else "none"

    @property
    def group(self) -> tuple[object, ...]:
        """What the same source has in common over all layers."""
        return self.kind, self.operation, self.backward, *(finding.key for finding in self.findings[:1])


class Remark(NamedTuple):
    module: str
    reason: str  # a verb phrase


def layers_among(modules: Sequence[str]) -> list[str]:
    """The numbered modules, and the innermost ones beside them, such as the embedding and the head."""
    outer = {name[:at] for name in modules for at in range(len(name)) if not at or name[at] == "."}
    layers = (match[0] if (match := _LAYER.match(name)) else name for name in modules)
    return list(dict.fromkeys(name for name in layers if name not in outer or _LAYER.fullmatch(name)))


class ModuleRow(NamedTuple):
    name: str
    kind: str
    compared: int  # calls
    first_step: int  # for the order in which they ran; -1 if it never did
    is_compiled: bool
    carried: float | None  # its output's relative difference in a run without replacements


@dataclass(frozen=True)
class Parting:
    """The content of sources.json."""

    against: str
    machines: tuple[str, str]  # the candidate's and the reference's
    modules: tuple[ModuleRow, ...]
    gradients: int  # that were compared
    sources: tuple[Source, ...]  # in the order in which they ran
    unpaired: tuple[Remark, ...]
    untold: tuple[Remark, ...]  # differences that may be inherited
    notes: tuple[str, ...]
    final: float | None = None  # the relative difference of the model's result, without replacements
    shares: tuple[float | None, ...] = ()  # of it, for each of `groups`

    @property
    def groups(self) -> list[list[Source]]:
        groups: dict[object, list[Source]] = {}
        for source in self.sources:
            groups.setdefault(source.group, []).append(source)
        return list(groups.values())

    @property
    def agrees(self) -> bool:
        return any(row.compared for row in self.modules) and not (self.sources or self.unpaired or self.untold)

    def write(self, folder: Path) -> None:
        with replacing(folder / RESULT) as file:
            json.dump({"format": TRACE_FORMAT, **asdict(self)}, file)

    @classmethod
    def read(cls, folder: Path) -> "Parting":
        path = folder / RESULT
        if not path.exists():
            raise UsageError(
                f"{folder} has no verdict: it is a plain trace, or its run did not end. "
                "Trace the other run with against=, or give two plain traces to `zeroulp diff`."
            )
        try:
            fields = json.loads(path.read_text("utf-8"))
            check_format(path, fields, TRACE_FORMAT)
            return validated(cls, fields, strict=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"{path} is damaged ({error}). Trace that run again.") from None


def is_trace(folder: Path) -> bool:
    return (folder / INDEX).is_file()


def forget_verdict(folder: Path) -> None:
    """A run that is refused must not leave an earlier one's verdict for the gate."""
    if is_trace(folder):
        for name in (RESULT, "report.html"):
            with suppress(OSError):
                (folder / name).unlink()


@contextmanager
def emptied_for_a_trace(folder: Path) -> Iterator[None]:
    """An earlier trace goes, its verdict first, so that a run which dies leaves none behind."""
    try:
        written = [path for pattern in _WRITTEN for path in sorted(folder.glob(pattern))]
        if not is_trace(folder) and (others := [*written, *folder.glob("run.json"), *folder.glob("cases.txt")]):
            raise UsageError(f"{folder} holds {others[0].name}, and is no trace. Use another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".tracing").acquire(blocking=False)
    except Timeout:
        raise UsageError(f"Another trace is using {folder}. Give each process a folder of its own.") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from error
    with lock:
        for path in written:
            with suppress(FileNotFoundError):
                path.unlink()
        yield
