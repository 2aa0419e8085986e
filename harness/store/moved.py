"""A run names its files by absolute paths, and is often read in another checkout, such as after a download from CI."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.store.settings import Settings

_TENSOR_FILE = re.compile(r'(?<= values=)(/[^\s,]*|"/(?:[^"\\]|\\.)*")')


def _is_file(path: Path) -> bool:
    with suppress(OSError):  # another user's home may be closed to us
        return path.is_file()
    return False


def found_here(name: str) -> str:
    """For a file that is gone, the longest end of its path that exists under the current folder."""
    path = Path(name)
    if not path.is_absolute() or _is_file(path):
        return name
    ends = (Path(*path.parts[start:]) for start in range(1, len(path.parts)))
    return next((str(end.resolve()) for end in ends if _is_file(end)), name)


def from_here(name: str) -> str:
    """A file under the current folder, named so that it is found from the same place in any checkout."""
    path = Path(name)
    return f"./{path.relative_to(Path.cwd())}" if path.is_absolute() and path.is_relative_to(Path.cwd()) else name


def with_tensor_file(config: str, rename: Callable[[str], str]) -> str:
    """The config line, with its file of tensors renamed if it has one."""

    def renamed(match: re.Match[str]) -> str:
        with suppress(ValueError):  # a line that was rejected may hold anything
            old = json.loads(match[0]) if match[0].startswith('"') else match[0]
            if (new := rename(old)) != old:
                return json.dumps(new)
        return match[0]

    return _TENSOR_FILE.sub(renamed, config) if " values=" in config else config


def settings_here(settings: Settings) -> Settings:
    return replace(settings, candidate=found_here(settings.candidate), reference=found_here(settings.reference))
