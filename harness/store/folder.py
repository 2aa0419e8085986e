"""A run's folder: run.json, the planned cases, and the journal of results."""

import gzip
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from harness.cases.case import Case, rejected_case
from harness.cases.lines import read_stored_line
from harness.cases.paddleapitest import FULL_LINES
from harness.errors import UsageError
from harness.files import check_format, replacing, validated
from harness.store import superseded
from harness.store.environment import RunEnvironment
from harness.store.results import JOURNAL_FORMAT, Result
from harness.store.settings import MODES, Settings

RUN_FORMAT = 3  # each format adds fields to the one before, with defaults
_CONFIG_LINES = ("api_config_*.txt", "checkpoint.txt", FULL_LINES)
_UNSUPPORTED = "unsupported.txt.gz"
_REPORTS = ("results.csv", "summary.csv", "summary.md", "junit.xml", "report.html", *_CONFIG_LINES)
_WRITTEN = ("cases.jsonl", _UNSUPPORTED, *_REPORTS, *(f"fast/{pattern}" for pattern in _CONFIG_LINES))


@dataclass(frozen=True)
class RunInfo:
    """The content of run.json."""

    settings: Settings
    environment: dict[str, Any]
    cases: int
    started: str
    summary: str = ""  # of the inputs
    finished: bool = False
    seconds: float = 0.0
    earlier_candidates: tuple[str, ...] = ()  # versions whose results a retest left in the journal
    uncalled: tuple[str, ...] = ()  # functions that the candidate offers and no case called
    only_pytorchs: tuple[str, ...] = ()  # the functions that were compared, if all of them are PyTorch's own
    # Lines of unsupported operations, by name, where they were too many to be cases. They have no results.
    unsupported: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    info: RunInfo
    results: list[Result]  # one for each case and mode, in the order of the plan
    superseded: str = ""  # why this is not the run that was last asked for, if it is not

    @property
    def missing(self) -> int:
        return self.info.cases * len(self.info.settings.modes) - len(self.results)

    @property
    def complete(self) -> bool:
        return self.info.finished and not self.missing

    def unsupported_lines(self) -> Iterator[str]:
        return RunFolder(self.folder).unsupported_lines() if self.info.unsupported else iter(())


def _checked_info(fields: object) -> RunInfo:
    info = validated(RunInfo, fields)
    validated(RunEnvironment, info.environment)
    if info.settings.modes not in (MODES, MODES[:1], MODES[1:]):
        raise ValueError("settings.modes: these are not modes")
    if info.settings.meaning not in ("torch", "paddle"):
        raise ValueError("settings.meaning: this is not a meaning")
    return info


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal, self._info, self._plan = path / "results.jsonl", path / "run.json", path / "cases.jsonl"

    @property
    def holds_a_run(self) -> bool:
        return self._info.exists() or self.journal.exists()

    def files_in_the_way(self) -> list[Path]:
        """Those that a run or its reports would replace."""
        return sorted(path for pattern in _WRITTEN for path in self.path.glob(pattern))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock with its process, so a killed run never leaves a stale one."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise UsageError(f"Another run is using {self.path}. Wait for it, or give another --out.") from None
        except OSError as error:
            raise UsageError(f"Cannot use {self.path} as a run's folder: {error.strerror}.") from error
        with lock:
            yield

    def write_info(self, info: RunInfo) -> None:
        with replacing(self._info) as file:
            json.dump({"format": RUN_FORMAT, **asdict(info)}, file, indent=2)
            file.write("\n")

    def read_info(self) -> RunInfo:
        try:
            fields = json.loads(self._info.read_text("utf-8-sig"))
            check_format(self._info, fields, RUN_FORMAT)
            del fields["format"]
            return _checked_info(fields)
        except OSError as error:
            raise UsageError(
                f"{self.path} is not a run's folder (run.json: {error.strerror}). Give a run's --out."
            ) from error
        except ValueError as error:
            raise UsageError(f"{self._info} is damaged ({error}). Run again into a new folder.") from error

    def start(self, info: RunInfo, cases: Sequence[Case], unsupported_lines: Iterable[str] = ()) -> None:
        """run.json goes first and comes back last, so that no stop in between leaves a run that looks whole."""
        earlier = [path for path in self.files_in_the_way() if path.name in _REPORTS or path.name == _UNSUPPORTED]
        try:
            for path in (self._info, self.journal, *earlier):
                path.unlink(missing_ok=True)
            if info.unsupported:
                self._write_unsupported(unsupported_lines)
        except OSError as error:
            raise UsageError(f"Cannot write {error.filename or self.path}: {error.strerror}.") from error
        with replacing(self._plan) as file:
            file.writelines(
                json.dumps([c.id, c.api, c.config, c.source, c.rejection, c.required, c.quick]) + "\n" for c in cases
            )
        self.write_info(info)

    def _write_unsupported(self, lines: Iterable[str]) -> None:
        with (self.path / _UNSUPPORTED).open("wb") as file:
            with gzip.open(file, "wt", compresslevel=1, encoding="utf-8", newline="\n") as text:
                text.writelines(line + "\n" for line in lines)
            file.flush()
            os.fsync(file.fileno())

    def unsupported_lines(self) -> Iterator[str]:
        """Those that `RunInfo.unsupported` counts."""
        path = self.path / _UNSUPPORTED
        try:
            with gzip.open(path, "rt", encoding="utf-8", newline="\n") as lines:
                yield from (line[:-1] for line in lines)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise UsageError(f"Cannot read the run's unsupported lines from {path}: {error}") from error

    def _planned(self) -> Iterator[list[Any]]:
        try:
            with self._plan.open(encoding="utf-8") as lines:
                for case_id, api, config, source, rejection, *flags in map(json.loads, lines):
                    yield [case_id, api, config, source, rejection, *(flags or (False, False))]  # from format 3 on
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(f"Cannot read the run's cases from {self._plan}: {error}") from error

    def planned_ids(self) -> list[str]:
        return [entry[0] for entry in self._planned()]

    def planned_cases(self) -> list[Case]:
        return [
            rejected_case(api, config, source, *rejection)
            if rejection
            else read_stored_line(case_id, config, source)._replace(required=required, quick=quick)
            for case_id, api, config, source, rejection, required, quick in self._planned()
        ]

    def read_journal(self) -> dict[tuple[str, str], Result]:
        """A later line replaces an earlier one for the same case. A torn line is passed over: its case is missing."""
        results = {}
        if self.journal.exists():
            with self.journal.open("rb") as lines:
                for line in lines:
                    try:
                        fields = json.loads(line)
                        if fields["format"] > JOURNAL_FORMAT:
                            raise UsageError(f"{self.journal} is from a later zeroulp. Upgrade to read it.")
                        result = Result.from_fields(fields)
                    except (ValueError, KeyError, TypeError):
                        continue
                    results[result.key] = result
        return results

    def rewrite_journal(self, results: Sequence[Result]) -> None:
        with replacing(self.journal) as file:
            file.writelines(result.to_line() for result in results)

    def append(self, results: Sequence[Result]) -> None:
        try:
            with self.journal.open("a", encoding="utf-8") as file:
                file.write("".join(result.to_line() for result in results))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise UsageError(
                f"Cannot write {self.journal}: {error.strerror}. Free space, then use --resume."
            ) from error

    def read(self) -> StoredRun:
        info = self.read_info()
        results = in_planned_order(self.planned_ids(), info.settings.modes, self.read_journal())
        return StoredRun(self.path, info, results, superseded.reason(self.path))


def in_planned_order(ids: Sequence[str], modes: Sequence[str], results: dict[tuple[str, str], Result]) -> list[Result]:
    return [results[key] for case_id in ids for mode in modes if (key := (case_id, mode)) in results]
