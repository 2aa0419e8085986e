"""A note on a run that a later one set out to replace, and did not.

Bad input must lose nothing, so the earlier run keeps its files. The note stops the gate from taking them for the later
run's.
"""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from harness.errors import UsageError


def note_in(folder: Path) -> Path:
    """For a run that --overwrite was to replace."""
    return folder / "superseded.txt"


def note_beside(link: Path) -> Path:
    """For a link that was to point at the later run. The earlier run stays good under its own name."""
    return link.parent / f"{link.name}.superseded"


def write(note: Path, failure: str) -> None:
    with suppress(OSError):  # on a full disk the note stays empty, which is enough
        note.write_text(f"{datetime.now():%Y-%m-%d %H:%M:%S}: {failure}\n", "utf-8", "backslashreplace")


def clear(folder: Path) -> None:
    """The run in `folder` is now the one that was asked for."""
    for note in filter(Path.is_file, (note_in(folder), note_beside(folder))):
        try:
            note.unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot remove {note}: {error.strerror}.") from error


def reason(folder: Path) -> str:
    """Empty if there is no note."""
    for note in filter(Path.is_file, (note_in(folder), note_beside(folder))):
        failure = note.read_text("utf-8", "replace").strip().rstrip(".") or "no reason was written down"
        return (
            f"A later run was to replace {folder} and did not ({failure}). These are the earlier run's results. "
            f"Run again, or delete {note} to accept them."
        )
    return ""
