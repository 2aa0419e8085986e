"""From the options of `zeroulp run` or `zeroulp.run` to a request for a run."""

import math
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from harness.errors import UsageError, brief, suggest
from harness.runner.attempt import LATEST, noting_refusal
from harness.store.folder import RunFolder
from harness.store.results import STATUSES
from harness.store.settings import BUILT_IN_CANDIDATES, FLAG, MODES, Settings

_FLAG_MODES = {"compatible": ("1", "true", "t", "yes", "y", "on"), "fast": ("0", "false", "f", "no", "n", "off")}
_CHOICES = {"mode": (*MODES, "both"), "device": ("auto", "cuda", "cpu"), "meaning": ("torch", "paddle")}
_LEAST = {"seed": 0, "max_elements": 0, "probe_budget": 0, "workers": 1}


@dataclass(frozen=True)
class Request:
    settings: Settings
    folder: RunFolder
    inputs: Sequence[Path] = ()
    lines: Sequence[str] = ()
    resume: bool = False
    retest: Collection[str] = ()
    overwrite: bool = False
    workers: int | None = None
    ray: str | None = None
    links_latest: bool = False

    @property
    def continues(self) -> bool:
        return (self.resume or bool(self.retest)) and self.folder.holds_a_run

    def link_latest(self) -> None:
        with suppress(OSError):  # a convenience: some file systems have no links
            if self.links_latest:
                if LATEST.is_symlink():
                    LATEST.unlink()
                LATEST.symlink_to(self.folder.path.name)


def _default_modes(candidate: str) -> tuple[str, ...]:
    if candidate not in BUILT_IN_CANDIDATES:
        return ("compatible",)
    flag = os.environ.get(FLAG, "").strip()
    modes = tuple(mode for mode, words in _FLAG_MODES.items() if flag.lower() in words)
    if flag and not modes:
        raise UsageError(f"{FLAG}={brief(flag)} is not a flag's value. Use 1 or 0, or unset it.")
    return modes or MODES


def check_options(given: dict[str, Any]) -> None:
    for name, value in given.items():
        flag = "--" + name.replace("_", "-")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise UsageError(f"{flag} {brief(value)} is not known. {suggest(value, _CHOICES[name])}")
        if name in _LEAST and (type(value) is not int or not _LEAST[name] <= value < 2**63):
            raise UsageError(f"{flag} {brief(value)} is out of range. Use a whole number from {_LEAST[name]} up.")
        if name in ("atol", "rtol", "timeout"):
            is_number = isinstance(value, int | float)
            if not is_number or not (0 < value <= 1e8 if name == "timeout" else 0 <= value < math.inf):
                raise UsageError(f"{flag} {value} is out of range. Use a positive number.")


def _settings(stored: Settings | None, given: dict[str, Any]) -> Settings:
    """An option that is not given keeps the value of the run that is being continued, or else its default."""
    mode = given.pop("mode", None)
    for side in ("candidate", "reference"):
        name = given.get(side, "")
        if name.endswith(".py") or (side == "reference" and name and Settings(reference=name).recorded):
            given[side] = str(Path(name).resolve())
    settings = replace(stored or Settings(), **given)
    if settings.meaning == "paddle" and not (settings.reference == "torch" or settings.recorded):
        raise UsageError(
            f"--meaning paddle changes PyTorch as the reference, not {settings.reference}. Use one of them."
        )
    modes = (MODES if mode == "both" else (mode,)) if mode else stored.modes if stored else None
    modes = modes or _default_modes(settings.candidate)
    return replace(settings, modes=modes if settings.candidate in BUILT_IN_CANDIDATES else modes[-1:])


def _statuses(retest: str | Collection[str] | None) -> list[str]:
    statuses = [word.strip() for word in retest.split(",")] if isinstance(retest, str) else list(retest or ())
    for status in statuses:
        if status not in STATUSES:
            raise UsageError(f"--retest: {brief(status)} is not a status. {suggest(status, STATUSES)}")
    return statuses


def _new_folder() -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}"
    folders = (LATEST.with_name(f"{stem}-{count}" if count else stem) for count in range(10**6))
    return next(folder for folder in folders if not folder.exists())


def request_of(
    inputs: Sequence[Path],
    lines: Sequence[str],
    *,
    out: Path | None = None,
    resume: bool = False,
    retest: str | Collection[str] | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    **options: Any,
) -> Request:
    """`options` are `mode`, `workers` and the fields of Settings. None stands for one that was not given."""
    with noting_refusal(out, overwrite, continues=bool(resume or retest)):
        given: dict[str, Any] = {
            name: str(v) if isinstance(v, str | Path) else v for name, v in options.items() if v is not None
        }
        check_options(given)
        workers, statuses = given.pop("workers", None), _statuses(retest)
        continues = resume or bool(statuses)
        if overwrite and continues:
            raise UsageError("--overwrite starts again, and --resume and --retest continue. Use one or the other.")
        if continues and not out and not LATEST.exists():
            raise UsageError("There is no reports/latest to continue. Give the run's folder with --out.")
        folder = RunFolder(out or (LATEST if continues else _new_folder()))
        if resume and not folder.holds_a_run and not (inputs or lines):
            raise UsageError(
                f"{folder.path} holds no run to resume. Give the --out of an earlier run, or the inputs too."
            )
        settings = _settings(folder.read_info().settings if continues and folder.holds_a_run else None, given)
        return Request(
            settings, folder, inputs, lines, resume, statuses, overwrite, workers, ray, not (out or continues)
        )
