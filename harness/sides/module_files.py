"""The files that make up a user's module. Their hash is its version."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from modulefinder import ModuleFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.devices.cache import cache_dir

_NATIVE = r"[\w./-]*\.(?:cu|cuh|c|cc|cpp|h|hpp|ptx|cubin|onnx)"
_NATIVE_NAME = re.compile(rf"""({_NATIVE})["'>]""")
_watches: list["FileWatch"] = []


def fingerprint_of(files: Sequence[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if _watches and event == "open" and not isinstance(arguments[0], int):
        writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)
        (_watches[-1].written if writes else _watches[-1].read).add(os.fsdecode(arguments[0]))


@cache
def _install_hook() -> None:
    sys.addaudithook(_note_opening)


class FileWatch:
    """Notes the files that Python opens inside a `with`. One that is also written is a log or a cache."""

    def __init__(self) -> None:
        self.read: set[str] = set()
        self.written: set[str] = set()
        _install_hook()

    def __enter__(self) -> None:
        _watches.append(self)

    def __exit__(self, *error: object) -> None:
        _watches.remove(self)

    def take(self) -> list[str]:
        names, self.read = self.read - self.written, set()
        return [name for name in names if not name.endswith(".pyc")]

    def take_near(self, module: ModuleType) -> list[Path]:
        return _near(module, self.take()) if self.read else []


def loaded_libraries() -> set[str]:
    """The shared libraries in this process, on Linux. These are how ctypes and JIT extensions arrive."""
    with suppress(OSError):
        lines = Path("/proc/self/maps").read_text("utf-8", "surrogateescape").splitlines()
        return {line.split(maxsplit=5)[-1] for line in lines if line.endswith(".so")}
    return set()


def _named_in_imports(file: Path) -> list[str | None]:
    """Includes imports inside functions, which have not run yet."""
    finder = ModuleFinder([str(file.parent)])
    with suppress(Exception):  # it reads files that may never be imported, and need not be valid
        finder.run_script(str(file))
    return [getattr(module, "__file__", None) for module in finder.modules.values()]


def _named_sources(files: Iterable[Path]) -> set[Path]:
    """C and CUDA files that these name, and their includes. A compiler reads those, later and out of sight."""
    pending = [file for file in files if re.fullmatch(rf"{_NATIVE}|.*\.py", file.name)]
    found: set[Path] = set()
    while pending:
        file = pending.pop()
        for name in _NATIVE_NAME.findall(file.read_text("utf-8", "replace")):
            # A bare suffix is the end of a name that is put together at run time.
            named = file.parent.glob(f"*{name}") if name.count(".") == 1 and name[0] == "." else [file.parent / name]
            fresh = {path.resolve() for path in named if path.is_file()} - found
            found |= fresh
            pending += fresh
    return found


def _near(module: ModuleType, names: Iterable[object]) -> list[Path]:
    """Those that are files beside or below the module, installed packages and hidden folders aside."""
    own = getattr(module, "__file__", None)
    if not own:
        return []
    folder = Path(own).resolve().parent
    paths = {Path(name).resolve() for name in names if isinstance(name, str | Path)}
    paths = {path for path in paths if not path.is_relative_to(cache_dir().resolve())}  # built kernels are no source
    below = {path: path.relative_to(folder).parts for path in paths if path.is_relative_to(folder) and path.is_file()}
    return sorted(path for path, parts in below.items() if "site-packages" not in parts and parts[0] != ".cache")


def own_files(module: ModuleType, imported: Iterable[str], opened: Iterable[str]) -> list[Path]:
    """The module's file, and what it imports, has read or names from beside or below it."""
    own = getattr(module, "__file__", None)
    if not own:
        return []
    others = [own, *opened, *(getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in imported)]
    if "site-packages" in Path(own).parts:  # the searches below would read every installed package
        return _near(module, others)
    files = _near(module, [*others, *_named_in_imports(Path(own))])
    return sorted({*files, *_named_sources(files)})
