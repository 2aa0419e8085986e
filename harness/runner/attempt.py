"""Marking the run that a new one is to replace, so that a failure to start cannot pass the gate as that run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.errors import UsageError, error_text
from harness.store import superseded
from harness.store.folder import RunFolder

LATEST = Path("reports/latest")


def _note(folder: RunFolder | None) -> Path | None:
    """`folder` is the one to be overwritten. None stands for a new folder that is to become reports/latest."""
    if folder is None:
        return superseded.note_beside(LATEST) if RunFolder(LATEST).holds_a_run else None
    return superseded.note_in(folder.path) if folder.holds_a_run else None


def note_refusal(out: Path | None, overwrite: bool, continues: bool, failure: str) -> None:
    """For options that were refused before there was a run to start."""
    if out is None:
        if not continues and (note := _note(None)):
            superseded.write(note, failure)
    elif overwrite and (note := _note(RunFolder(out))):
        with suppress(UsageError), RunFolder(out).locked():  # a run that is still going is not an earlier one
            superseded.write(note, failure)


@contextmanager
def noting_refusal(out: Path | None, overwrite: bool, continues: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        note_refusal(out, overwrite, continues, error_text(error))
        raise


@contextmanager
def starting(folder: RunFolder, overwrite: bool, links_latest: bool) -> Iterator[None]:
    """Around all that comes before a run's first case. The note is written first, so that `kill -9` leaves it too."""
    note = _note(None) if links_latest else _note(folder) if overwrite else None
    if note:
        superseded.write(note, "it was stopped before its first case")
    try:
        yield
    except Exception as error:
        if note:
            superseded.write(note, error_text(error))
        raise
    superseded.clear(folder.path)
    if LATEST.resolve() == folder.path.resolve():
        superseded.clear(LATEST)
    elif links_latest and note:
        superseded.write(note, f"it is in {folder.path}, and could not be linked")
