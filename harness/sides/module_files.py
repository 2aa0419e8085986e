"""The files that make up a user's module. Their hash is its version."""

import hashlib
import os
import re
import sys
import sysconfig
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
_OURS = Path(__file__).resolve().parents[2]
# Nothing in these is a user's source, unless the module lies there itself.
_SYSTEM = [
    *map(Path, ("/proc", "/sys", "/dev", "/etc", "/run", "/lib", "/usr/lib", "/usr/lib64", "/usr/share", "/System")),
    *(Path(sysconfig.get_path(name)).resolve().parent for name in ("stdlib", "platstdlib")),
    *(_OURS / name for name in ("harness", "zeroulp")),
]
_INSTALLED_OR_BUILT = re.compile(r"(site|dist)-packages|\.cache|\.triton|\.cupy|\.nv|torchinductor_.*|cuda-[0-9.]+")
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


def loaded_libraries() -> set[str]:
    """The shared libraries in this process, on Linux. These are how ctypes and JIT extensions arrive."""
    with suppress(OSError):
        lines = Path("/proc/self/maps").read_text("utf-8", "surrogateescape").splitlines()
        return {line.split(maxsplit=5)[-1] for line in lines if line.endswith(".so")}
    return set()


def _named_in_imports(file: Path) -> list[str | None]:
    """Includes imports inside functions, which have not run yet."""
    folders = [Path(entry).resolve() for entry in sys.path]
    finder = ModuleFinder(
        [str(file.parent), *(str(each) for each in folders if _is_users(each, file.resolve()))],
        excludes=["harness", "zeroulp"],
    )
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


def _is_users(path: Path, module: Path) -> bool:
    """Whether it may be the user's work, and is no part of the system, of an installed package or of a cache."""
    below_both = path.parts[len(Path(os.path.commonpath([path, module.parent])).parts) :]
    if any(map(_INSTALLED_OR_BUILT.fullmatch, below_both)) or path.is_relative_to(cache_dir().resolve()):
        return False
    if "site-packages" in module.parts:  # its neighbours are other people's packages
        return path.is_relative_to(module.parent)
    return not any(path.is_relative_to(folder) and not module.is_relative_to(folder) for folder in _SYSTEM)


def users_files(module: ModuleType, names: Iterable[object]) -> list[Path]:
    """Those of the named files that count towards the module's version."""
    paths = {Path(name).resolve() for name in names if isinstance(name, str | Path)}
    if not paths or not (own := getattr(module, "__file__", None)):
        return []
    return sorted(path for path in paths if _is_users(path, Path(own).resolve()) and path.is_file())


def _file_of(name: str) -> object:
    return getattr(sys.modules[name], "__dict__", {}).get("__file__")


def own_modules(module: ModuleType, imported: Iterable[str]) -> list[ModuleType]:
    """Those of the imported modules that are the user's, and not installed."""
    files = {name: file for name in imported if isinstance(file := _file_of(name), str) and "site-packages" not in file}
    return [sys.modules[name] for name, file in sorted(files.items()) if users_files(module, [file])]


def own_files(module: ModuleType, imported: Iterable[str], opened: Iterable[str]) -> list[Path]:
    """The module's file, and the user's files that it imports, has read or names, wherever they lie."""
    own = getattr(module, "__file__", None)
    if not own:
        return []
    others = [own, *opened, *map(_file_of, imported)]
    if "site-packages" in Path(own).parts:  # the searches below would read every installed package
        return users_files(module, others)
    files = users_files(module, [*others, *_named_in_imports(Path(own))])
    return sorted({*files, *_named_sources(files)})
